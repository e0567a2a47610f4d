//! Random instructions from every row, on defined and undefined operands, run the same with the checks as without.

use kscript_debugger::{Address, Agnostic, Config, CoreId, Debugger, Kinds, Motion, Options, Reason, Stride};
use kscript_machine::isa::{self, Flow};
use kscript_machine::{Input, Register, Snapshot, Xlen};
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// In the RAM beyond the program, which nothing has written.
const CODE: u64 = 0x8100_0000;
const DATA: u64 = 0x8200_0000;

fn word(xlen: Xlen, row: &Index, bits: u32) -> u32 {
    let rows: Vec<_> = isa::table(xlen)
        .rows()
        .iter()
        .filter(|row| !matches!(row.flow, Flow::Jump | Flow::Branch | Flow::System))
        .collect();
    let (row, is_configuring) = (*row.get(&rows), bits.is_multiple_of(7));
    // `vsetivli` with a `vtype` that is mostly legal, and otherwise registers that mostly suit a group.
    let (mask, fixed) =
        if is_configuring { (0xf240_707f, 0xc000_7057) } else { (row.encoding.mask, row.encoding.bits) };
    let bits = if is_configuring { bits & !0x0040_0000 | bits << 3 & 0x0c00_0000 } else { bits & !0x0031_8180 };
    fixed | bits & !mask
}

fn run(xlen: Xlen, device: Config, words: &[u32], checks: Kinds, stop_on_finding: bool) -> Snapshot {
    let elf = crate::common::root().join(if xlen == Xlen::Rv32 {
        "tests/kernels/bare32.elf"
    } else {
        "tests/kernels/bare.elf"
    });
    let mut dbg = Debugger::load(&[elf], Options { device, checks, stop_on_finding, ..Options::default() }).unwrap();
    dbg.restart().unwrap();
    let (core, bytes) = (CoreId(0), words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>().into());
    dbg.machine_mut("the test").unwrap().apply(Input::Write { core, address: Address(CODE), bytes }).unwrap();
    for (index, word) in words.iter().enumerate() {
        let base = (Register::X((word >> 15 & 31).max(1) as u8), DATA + u64::from(word >> 24));
        let is_access = matches!(word & 0x5f, 0x03 | 0x07 | 0x0f);
        for (register, value) in [(Register::Pc, CODE + 4 * index as u64)].into_iter().chain(is_access.then_some(base))
        {
            dbg.machine_mut("the test").unwrap().apply(Input::Register { core, register, value }).unwrap();
        }
        let before = dbg.time();
        while dbg.go(Motion::Step { stride: Stride::Instruction, alone: false }).unwrap().reason == Reason::Finding
            && dbg.time() == before
        {}
    }
    assert!(dbg.findings().unwrap().iter().all(|finding| !finding.text().is_empty()));
    dbg.machine_mut("the test").unwrap().snapshot()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn checks_leave_random_code_unchanged(
        xlen in select(vec![Xlen::Rv32, Xlen::Rv64]), vlen in select(vec![128u64, 256, 1024]),
        agnostic in select(vec![Agnostic::Keep, Agnostic::Ones]), stops: bool, choices in prop::collection::vec(any::<(Index, u32)>(), 300),
    ) {
        let words: Vec<_> = choices.iter().map(|(row, bits)| word(xlen, row, *bits)).collect();
        let device = Config { vlen, agnostic, ..Config::default() };
        prop_assert!(run(xlen, device.clone(), &words, Kinds::ALL, stops) == run(xlen, device, &words, Kinds::default(), false));
    }
}
