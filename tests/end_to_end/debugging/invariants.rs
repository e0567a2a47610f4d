//! Tests of the architecture's invariants, on a kernel whose result depends on every part of the schedule.

use std::collections::BTreeSet;

use kscript_debugger::{
    At, BufferOptions, Config, Contents, CoreId, Data, Debugger, Finding, Kinds, Motion, Options, Reason, Stride,
    Trigger, Watched, Where,
};
use kscript_machine::{Machine, Position, Snapshot, Time, Translate};
use kscript_tensor::{DType, Number, Tensor};
use proptest::prelude::*;
use proptest::sample::select;

const CORES: u32 = 4;
const KERNELS: [&str; 2] = ["tests/fixtures/kernels/device/mix.elf", "tests/fixtures/kernels/device/mix_optimised.elf"];
const RESUME: Motion = Motion::Resume;

fn device(seed: u64, translate: Translate) -> Config {
    Config { groups: vec![CORES.into()], seed, translate, ..Config::default() }
}

fn launched(kernel: &str, device: Config) -> Debugger {
    launched_with(kernel, Options { device, ..Options::default() })
}

fn launched_with(kernel: &str, options: Options) -> Debugger {
    let mut dbg = Debugger::load(&[crate::common::root().join(kernel)], options).unwrap();
    let tensor = Tensor::filled(DType::F32, vec![CORES as usize, 48], Number::Float(1.1)).unwrap();
    let data = dbg.add_buffer("data", Contents::Both(tensor), BufferOptions::default()).unwrap();
    dbg.launch("mix", &[Data::Address(data.address.0), Data::Number(Number::Integer(3))], None).unwrap();
    dbg
}

/// The state of the whole device at the end of a run, and what it printed.
#[derive(PartialEq)]
struct End {
    state: Snapshot,
    printed: Vec<u8>,
}

fn end(machine: &mut Machine) -> End {
    End { state: machine.snapshot(), printed: machine.output().printed(0).to_vec() }
}

fn finish(dbg: &mut Debugger) -> End {
    loop {
        let stop = dbg.go(RESUME).unwrap();
        match stop.reason {
            Reason::Done => return end(dbg.machine_mut("the test").unwrap()),
            Reason::Breakpoint | Reason::Watchpoint | Reason::Finding => {}
            _ => panic!("{}", stop.message),
        }
    }
}

#[derive(Clone, Debug)]
enum Action {
    Break {
        line: u32,
        core: Option<u32>,
        condition: bool,
        ignore: u64,
        once: bool,
    },
    /// Sets a breakpoint at the focused core's pc, which may lie between a load-reserved and its store-conditional.
    BreakHere,
    Watch {
        what: &'static str,
        reads: bool,
        once: bool,
    },
    Resume,
    Step {
        core: u32,
        stride: Stride,
        times: usize,
        alone: bool,
    },
    Inspect,
    Profile,
    Write(i64),
    Restart,
}

fn step(alone: bool) -> impl Strategy<Value = Action> {
    let strides = select(vec![Stride::Instruction, Stride::Instruction, Stride::Into, Stride::Over, Stride::Out]);
    (0..CORES, strides, 1..40usize).prop_map(move |(core, stride, times)| Action::Step { core, stride, times, alone })
}

/// Generates an action that must not change the run.
fn observing_action() -> impl Strategy<Value = Action> {
    prop_oneof![
        3 => (14..48u32, prop::option::of(0..CORES), any::<bool>(), 0..3u64, any::<bool>())
            .prop_map(|(line, core, condition, ignore, once)| Action::Break { line, core, condition, ignore, once }),
        1 => Just(Action::BreakHere),
        2 => (select(vec!["racy", "tickets", "tile", "tile[47]", "early", "total"]), any::<bool>(), any::<bool>())
            .prop_map(|(what, reads, once)| Action::Watch { what, reads, once }),
        3 => Just(Action::Resume),
        5 => step(false),
        2 => select(vec![Action::Inspect, Action::Profile]),
    ]
}

/// Generates an action that may also change the run, by a write, a restart or a step of one core alone.
fn any_action() -> impl Strategy<Value = Action> {
    prop_oneof![6 => observing_action(), 3 => step(true), 2 => (0..1000i64).prop_map(Action::Write), 1 => Just(Action::Restart)]
}

/// Performs an action. One that does not apply, such as a breakpoint on a blank line, is refused and changes nothing.
fn act(dbg: &mut Debugger, action: &Action) {
    match *action {
        Action::Break { line, core, condition, ignore, once } => {
            let cores = core.map(CoreId).into_iter().collect();
            let condition = condition.then(|| "racy % 3 == 0".to_owned());
            _ = dbg.add_breakpoint(
                Where::Named(&format!("mix.c:{line}")),
                Trigger { cores, condition, ignore, once, has_callback: false },
            );
        }
        Action::BreakHere => {
            if let Some(frame) = dbg.focused_frame().unwrap() {
                dbg.add_breakpoint(Where::Address(frame.pc), Trigger::default()).unwrap();
            }
        }
        Action::Watch { what, reads, once } => {
            _ = dbg.add_watchpoint(Watched::Expression(what), reads, true, Trigger { once, ..Trigger::default() })
        }
        Action::Resume => _ = dbg.go(RESUME).unwrap(),
        Action::Step { core, stride, times, alone } => {
            for _ in 0..times {
                dbg.set_focus(CoreId(core));
                // With the other cores held, a longer step could spin for ever while it waits for one of them.
                _ = dbg.go(Motion::Step { stride: if alone { Stride::Instruction } else { stride }, alone });
            }
        }
        Action::Inspect => {
            for core in dbg.cores().unwrap() {
                dbg.set_focus(core.id);
                let frames = dbg.backtrace().unwrap();
                assert!(
                    frames.last().is_none_or(|outermost| outermost.function() == Some("mix")),
                    "unwound to {}",
                    frames.last().unwrap()
                );
                for frame in &frames {
                    _ = dbg.locals(Some(frame)).unwrap();
                }
                dbg.read(&At::Expression("tile".into()), DType::F32, vec![48]).unwrap();
            }
        }
        Action::Profile => assert_eq!(dbg.profile(false).unwrap().total.instructions, dbg.time().0),
        Action::Write(value) => _ = dbg.evaluate(None, &format!("racy = early = {value}")).unwrap(),
        Action::Restart => _ = dbg.restart().unwrap(),
    }
}

fn translation() -> impl Strategy<Value = Translate> {
    select(vec![Translate::Never, Translate::Hot, Translate::Always])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn looking_never_changes_the_run(
        kernel in select(KERNELS.to_vec()), seed in 0..8u64, translate in translation(), actions in prop::collection::vec(observing_action(), 1..24),
    ) {
        let plain = finish(&mut launched(kernel, Config { host_arithmetic: false, ..device(seed, Translate::Never) }));
        let mut dbg = launched(kernel, device(seed, translate));
        for action in &actions {
            act(&mut dbg, action);
        }
        prop_assert!(finish(&mut dbg) == plain);
    }

    /// The simulator tests a breakpoint's condition without stopping. That must pick the same hits as stopping at
    /// every hit and evaluating the condition there.
    #[test]
    fn a_condition_takes_the_hits_at_which_it_holds(
        kernel in select(KERNELS.to_vec()), seed in 0..8u64, translate in translation(), has_checks: bool, line in 14..48u32, core in 0..CORES,
    ) {
        const CONDITION: &str = "(racy + $a0 + (tile[1] > 0)) % 3 == 0";
        let hits = |trigger: Trigger| {
            let checks = if has_checks { Kinds::ALL } else { Kinds::default() };
            let mut dbg = launched_with(kernel, Options { device: device(seed, translate), checks, ..Options::default() });
            let is_conditional = trigger.condition.is_some();
            let mut times = Vec::new();
            _ = dbg.add_breakpoint(Where::Named(&format!("mix.c:{line}")), trigger);
            loop {
                let stop = dbg.go(RESUME).unwrap();
                if stop.reason == Reason::Done {
                    return times;
                }
                let value = (stop.core.0 <= core).then(|| dbg.evaluate(stop.place.as_ref(), CONDITION).unwrap());
                let holds = matches!(value, Some(Data::Boolean(true)));
                if stop.reason == Reason::Breakpoint && (is_conditional || holds) {
                    times.push(stop.time);
                }
            }
        };
        let conditional = Trigger { cores: (0..=core).map(CoreId).collect(), condition: Some(CONDITION.into()), ..Trigger::default() };
        prop_assert_eq!(hits(conditional), hits(Trigger::default()));
    }

    #[test]
    fn checks_never_change_the_run_and_looking_never_changes_their_findings(
        kernel in select(KERNELS.to_vec()), seed in 0..8u64, stop_on_finding: bool, actions in prop::collection::vec(observing_action(), 0..12),
    ) {
        let device = device(seed, Translate::Hot);
        let checked = |stop_on_finding| Options { device: device.clone(), checks: Kinds::ALL, stop_on_finding, ..Options::default() };
        let [mut straight, mut dbg] = [false, stop_on_finding].map(|stops| launched_with(kernel, checked(stops)));
        for action in &actions {
            act(&mut dbg, action);
        }
        let plain = finish(&mut launched(kernel, device));
        prop_assert!(finish(&mut dbg) == plain && finish(&mut straight) == plain);
        let texts = |dbg: &mut Debugger| dbg.findings().unwrap().iter().map(Finding::text).collect::<Vec<_>>();
        prop_assert!(!texts(&mut dbg).is_empty());
        prop_assert_eq!(texts(&mut dbg), texts(&mut straight));
    }

    #[test]
    fn looking_never_changes_the_profile(kernel in select(KERNELS.to_vec()), seed in 0..8u64, actions in prop::collection::vec(observing_action(), 1..16)) {
        let [mut straight, mut dbg] = [(); 2].map(|()| launched(kernel, device(seed, Translate::Hot)));
        for action in &actions {
            act(&mut dbg, action);
        }
        let [straight, looked] = [&mut straight, &mut dbg].map(|dbg| {
            finish(dbg);
            dbg.profile(false).map(|profile| (profile.summary(), profile.trace())).unwrap()
        });
        prop_assert!(straight == looked, "{}\n{}", straight.0, looked.0);
    }

    #[test]
    fn a_finding_has_its_places_whatever_was_changed_on_the_way(seed in 0..8u64, actions in prop::collection::vec(any_action(), 1..12)) {
        let mut dbg = launched_with(KERNELS[0], Options { device: device(seed, Translate::Hot), checks: Kinds::ALL, ..Options::default() });
        for action in &actions {
            act(&mut dbg, action);
        }
        finish(&mut dbg);
        let findings = dbg.findings().unwrap();
        let race = findings.iter().find(|finding| finding.kind.name() == "race").unwrap();
        prop_assert!(race.message.contains("`racy`") && race.other.as_ref().unwrap().1.frame().line.is_some(), "{}", race.text());
    }

    #[test]
    fn the_log_of_inputs_repeats_the_run(
        kernel in select(KERNELS.to_vec()), seed in 0..8u64, translate in translation(), actions in prop::collection::vec(any_action(), 1..24),
    ) {
        let mut dbg = launched(kernel, Config { history_memory: 0, ..device(seed, translate) });
        for action in &actions {
            act(&mut dbg, action);
        }
        let machine = dbg.machine_mut("the test").unwrap();
        let position = machine.position();
        let first = end(machine);
        machine.seek(Position::default());
        prop_assert_eq!(machine.time(), Time(0));
        machine.seek(position);
        prop_assert!(end(machine) == first);
    }

    #[test]
    fn every_hit_is_reported_once_however_the_cores_are_stepped(
        seed in 0..8u64, actions in prop::collection::vec(prop_oneof![step(false), step(true), Just(Action::Resume)], 0..24),
    ) {
        let mut dbg = launched(KERNELS[0], device(seed, Translate::Hot));
        let call = dbg.add_breakpoint(Where::Named("depth"), Trigger::default()).unwrap();
        let store = dbg.add_watchpoint(Watched::Expression("tickets"), false, true, Trigger::default()).unwrap();
        for action in &actions {
            act(&mut dbg, action);
        }
        finish(&mut dbg);
        // Each of the four cores does three rounds, and each round has four calls and takes one ticket.
        prop_assert_eq!([call, store].map(|id| dbg.breakpoint(id).hits), [48, 12]);
    }
}

#[test]
fn seeds_give_different_schedules_and_restarting_gives_the_same() {
    let outputs = (0..8).map(|seed| {
        let mut dbg = launched(KERNELS[0], device(seed, Translate::Hot));
        let first = finish(&mut dbg);
        dbg.restart().unwrap();
        assert!(finish(&mut dbg) == first);
        first.printed
    });
    assert_eq!(outputs.collect::<BTreeSet<_>>().len(), 8);
}

/// A seed means the same schedule on every host and in every release. The ELF is the first release's, and is never
/// rebuilt.
#[test]
fn schedules_stay_as_they_are() {
    let run = |seed| {
        let end = finish(&mut launched("tests/fixtures/verdicts/released/mix.elf", device(seed, Translate::Hot)));
        format!("seed {seed}\n{}", String::from_utf8(end.printed).unwrap())
    };
    insta::assert_snapshot!((0..3).map(run).collect::<String>());
}

/// With the checks on, the scheduler ends a core's turn at every time slice. Without them, a lone core runs on.
#[test]
fn a_lone_core_ends_in_the_same_state_whether_or_not_its_slices_are_turns() {
    for kernel in KERNELS {
        let [mut sliced, mut whole] = [Kinds::ALL, Kinds::default()]
            .map(|checks| launched_with(kernel, Options { checks, ..Options::default() }));
        for time in [4095, 4096, 8192, 8193, 20_000, u64::MAX] {
            let [a, b] = [&mut sliced, &mut whole]
                .map(|dbg| (dbg.go(Motion::Seek(Time(time))).unwrap().time, end(dbg.machine_mut("the test").unwrap())));
            assert!(a == b, "at {time}");
        }
    }
}
