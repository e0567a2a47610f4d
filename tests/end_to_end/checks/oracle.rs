//! Compares the race check with a brute-force oracle, which has no vector clocks and computes happens-before in full.

use std::collections::BTreeSet;
use std::ops::Range;

use kscript_debugger::{BufferOptions, Config, Contents, Data, Debugger, Kind, Motion, Options, Reason};
use kscript_tensor::{DType, Number, Tensor};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

const CORES: u8 = 3;
/// The addresses from this one up are in local memory, so each core has its own bytes there.
const LOCAL: u8 = 128;

/// One thing that the kernel `actor.c` can be told to do.
#[derive(Clone, Copy, Debug)]
enum Step {
    Access {
        core: u8,
        writes: bool,
        at: u8,
        size: u8,
    },
    Transfer {
        core: u8,
        to: u8,
        from: u8,
        size: u8,
        tag: u8,
    },
    Await {
        core: u8,
        tag: u8,
    },
    Barrier,
    /// One core signals another through a flag that no other step uses. The flag is the device's, or an atomic.
    Message {
        from: u8,
        to: u8,
        is_atomic: bool,
    },
}

fn step() -> impl Strategy<Value = Step> {
    let core = 0..CORES;
    let size = select(vec![1u8, 3, 4, 6]);
    let place = (select(vec![0, 0, LOCAL]), 0..14u8).prop_map(|(space, offset)| space + offset);
    prop_oneof![
        8 => (core.clone(), any::<bool>(), place.clone(), size.clone()).prop_map(|(core, writes, at, size)| Step::Access { core, writes, at, size }),
        3 => (core.clone(), place.clone(), place, size, 0..2u8).prop_map(|(core, to, from, size, tag)| Step::Transfer { core, to, from, size, tag }),
        6 => (core.clone(), 0..2u8).prop_map(|(core, tag)| Step::Await { core, tag }),
        2 => Just(Step::Barrier),
        6 => (core.clone(), core, any::<bool>()).prop_map(|(from, to, is_atomic)| Step::Message { from, to, is_atomic }),
    ]
}

struct Access {
    /// The event at which the access begins.
    begins: usize,
    /// The event at which the access ends. A transfer that nothing waits for never ends.
    ends: Option<usize>,
    writes: bool,
    bytes: Range<u32>,
    /// The core and the tag of the transfer that makes the access, if a transfer does.
    transfer: Option<(u8, u8)>,
}

/// Returns the kinds of finding that a perfect check could report for these steps.
fn oracle(steps: &[Step]) -> BTreeSet<&'static str> {
    // `before` holds, for each event, all that happen before it. The steps are in an order that could happen, so those
    // are known when it is added.
    let mut before = Vec::<BTreeSet<usize>>::new();
    let mut latest = [None::<usize>; CORES as usize];
    let mut event = |cores: &[u8], after: Option<usize>| {
        let causes = cores.iter().filter_map(|&core| latest[usize::from(core)]).chain(after);
        before.push(causes.flat_map(|cause| before[cause].iter().copied().chain([cause])).collect());
        for &core in cores {
            latest[usize::from(core)] = Some(before.len() - 1);
        }
        before.len() - 1
    };
    let bytes = |core: u8, at: u8, size: u8| {
        let start = u32::from(at) + if at >= LOCAL { 1000 * u32::from(core) } else { 0 };
        start..start + u32::from(size)
    };
    let mut accesses = Vec::<Access>::new();
    for &step in steps {
        match step {
            Step::Access { core, writes, at, size } => {
                let begins = event(&[core], None);
                accesses.push(Access {
                    begins,
                    ends: Some(begins),
                    writes,
                    bytes: bytes(core, at, size),
                    transfer: None,
                });
            }
            Step::Transfer { core, to, from, size, tag } => {
                let begins = event(&[core], None);
                let transfer = Some((core, tag));
                accesses.extend([(false, from), (true, to)].map(|(writes, at)| Access {
                    begins,
                    ends: None,
                    writes,
                    bytes: bytes(core, at, size),
                    transfer,
                }));
            }
            Step::Await { core, tag } => {
                let now = event(&[core], None);
                for access in accesses.iter_mut().filter(|access| access.transfer == Some((core, tag))) {
                    _ = access.ends.get_or_insert(now);
                }
            }
            Step::Barrier => _ = event(&Vec::from_iter(0..CORES), None),
            Step::Message { from, to, .. } => {
                let sent = event(&[from], None);
                event(&[to], Some(sent));
            }
        }
    }
    let precedes = |a: &Access, b: &Access| a.ends.is_some_and(|end| before[b.begins].contains(&end));
    let pairs = accesses.iter().flat_map(|a| accesses.iter().map(move |b| (a, b)));
    let conflicts = pairs.filter(|(a, b)| {
        a.begins != b.begins && (a.writes || b.writes) && a.bytes.clone().any(|byte| b.bytes.contains(&byte))
    });
    let races = conflicts.filter(|(a, b)| !precedes(a, b) && !precedes(b, a));
    let mut kinds: BTreeSet<_> =
        races.map(|(a, b)| if a.transfer.or(b.transfer).is_some() { "dma-race" } else { "race" }).collect();
    if accesses.iter().any(|access| access.ends.is_none()) {
        kinds.insert("dma-pending");
    }
    kinds
}

/// The numbers by which `actor.c` knows what a record asks for.
mod verb {
    pub const READ: u8 = 0;
    pub const WRITE: u8 = 1;
    pub const TRANSFER: u8 = 2;
    pub const AWAIT: u8 = 3;
    pub const BARRIER: u8 = 4;
    pub const SIGNAL_FLAG: u8 = 5;
    pub const WAIT_FOR_FLAG: u8 = 6;
    pub const STORE_ATOMIC: u8 = 7;
    pub const WAIT_FOR_ATOMIC: u8 = 8;
}

/// Has `actor.c` perform the steps under the real checks, and returns the kinds of their findings.
fn found(steps: &[Step], seed: u64) -> BTreeSet<&'static str> {
    // A record is a core, a verb, an address, a size, a source address, and a tag or a flag.
    let records = steps.iter().zip(0..).flat_map(|(&step, flag)| match step {
        Step::Access { core, writes: false, at, size } => vec![[core, verb::READ, at, size, 0, 0]],
        Step::Access { core, writes: true, at, size } => vec![[core, verb::WRITE, at, size, 0, 0]],
        Step::Transfer { core, to, from, size, tag } => vec![[core, verb::TRANSFER, to, size, from, tag]],
        Step::Await { core, tag } => vec![[core, verb::AWAIT, 0, 0, 0, tag]],
        Step::Barrier => vec![[0, verb::BARRIER, 0, 0, 0, 0]],
        Step::Message { from, to, is_atomic: false } => {
            vec![[from, verb::SIGNAL_FLAG, 0, 0, 0, flag], [to, verb::WAIT_FOR_FLAG, 0, 0, 0, flag]]
        }
        Step::Message { from, to, is_atomic: true } => {
            vec![[from, verb::STORE_ATOMIC, 0, 0, 0, flag], [to, verb::WAIT_FOR_ATOMIC, 0, 0, 0, flag]]
        }
    });
    let bytes: Vec<u8> = records.flatten().collect();
    let mut list = Tensor::zeros(DType::U8, vec![bytes.len()]).unwrap();
    for (index, &byte) in bytes.iter().enumerate() {
        list.set(index, Number::Integer(byte.into())).unwrap();
    }
    let device = Config { groups: vec![CORES.into()], seed, ..Config::default() };
    let checks = [Kind::Race, Kind::DmaRace, Kind::DmaPending, Kind::Deadlock].into_iter().collect();
    let mut dbg = Debugger::load(
        &[crate::common::root().join("tests/fixtures/kernels/checks/actor.elf")],
        Options { device, checks, ..Options::default() },
    )
    .unwrap();
    let list = dbg.add_buffer("steps", Contents::Input(list), BufferOptions::default()).unwrap();
    dbg.launch("act", &[Data::Address(list.address.0), Data::Number(Number::Integer(bytes.len() as i64 / 6))], None)
        .unwrap();
    assert_eq!(dbg.go(Motion::Resume).unwrap().reason, Reason::Done);
    let findings = dbg.findings().unwrap();
    assert!(findings.iter().all(|finding| finding.other.is_some()), "each has its second place");
    findings.iter().map(|finding| finding.kind.name()).collect()
}

/// A write replaces what it races with, so of several races on one byte only the first is sure to be reported.
#[test]
fn a_race_is_reported_exactly_when_there_is_one() {
    let verdicts = std::cell::RefCell::new([0; 2]);
    let mut runner =
        TestRunner::new(ProptestConfig { cases: 1500, failure_persistence: None, ..ProptestConfig::default() });
    let checked = runner.run(&(prop::collection::vec(step(), 4..30), 0..1000u64), |(steps, seed)| {
        let expected = oracle(&steps);
        let found = found(&steps, seed);
        let has_race = |kinds: &BTreeSet<&str>| kinds.iter().any(|kind| kind.ends_with("race"));
        verdicts.borrow_mut()[usize::from(has_race(&expected))] += 1;
        prop_assert!(found.is_subset(&expected), "{found:?} against {expected:?}");
        prop_assert_eq!(
            (has_race(&found), found.contains("dma-pending")),
            (has_race(&expected), expected.contains("dma-pending"))
        );
        Ok(())
    });
    checked.unwrap();
    assert!(verdicts.borrow().iter().all(|&count| count > 300), "both verdicts must be common: {verdicts:?}");
}
