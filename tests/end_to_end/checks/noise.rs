//! Runs random instructions from every row of the instruction table, on defined and undefined operands.
//!
//! They must leave the same state with the checks as without them,
//! and give the same findings with the checks' fast paths as without them.

use kscript_debugger::{Address, Agnostic, Config, CoreId, Debugger, Kinds, Motion, Options, Reason, Stride};
use kscript_isa::{Flow, Xlen};
use kscript_machine::{Input, Register, Snapshot};
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// The code and the data lie in the RAM beyond the program, which nothing has written.
const CODE: u64 = 0x8100_0000;
const DATA: u64 = 0x8200_0000;
const CORE: CoreId = CoreId(0);

/// Makes an instruction that does not jump or trap from a random row of the table and random operand `bits`.
fn word(xlen: Xlen, only_vector: bool, row: &Index, bits: u32) -> u32 {
    let rows: Vec<_> = kscript_isa::table(xlen)
        .rows()
        .iter()
        .filter(|row| !matches!(row.flow, Flow::Jump | Flow::Branch | Flow::System))
        .filter(|row| !only_vector || row.is_vector())
        .collect();
    let row = *row.get(&rows);
    if bits.is_multiple_of(7) {
        // One word in seven is a `vsetivli`, with a `vtype` that is mostly legal.
        const VSETIVLI: u32 = 0xc000_7057;
        const FIXED_BITS: u32 = 0xf240_707f;
        const TAIL_AND_MASK_POLICY: u32 = 0x0c00_0000;
        let operands = bits | ((bits << 3) & TAIL_AND_MASK_POLICY);
        return VSETIVLI | (operands & !FIXED_BITS);
    }
    // Clearing the low two bits of each register's number makes it suit most sizes of register group.
    const LOW_REGISTER_BITS: u32 = 0x0031_8180;
    row.encoding.bits | (bits & !LOW_REGISTER_BITS & !row.encoding.mask)
}

fn load(xlen: Xlen, device: Config, words: &[u32], checks: Kinds, stop_on_finding: bool) -> Debugger {
    let name = if xlen == Xlen::Rv32 {
        "tests/fixtures/kernels/boards/bare32.elf"
    } else {
        "tests/fixtures/kernels/boards/bare.elf"
    };
    let options = Options { device, checks, stop_on_finding, ..Options::default() };
    let mut dbg = Debugger::load(&[crate::common::root().join(name)], options).unwrap();
    dbg.restart().unwrap();
    write(&mut dbg, CODE, words.iter().flat_map(|word| word.to_le_bytes()).collect());
    dbg
}

fn apply(dbg: &mut Debugger, input: Input) {
    dbg.machine_mut("the test").unwrap().apply(input).unwrap();
}

fn write(dbg: &mut Debugger, address: u64, bytes: Vec<u8>) {
    apply(dbg, Input::Write { core: CORE, address: Address(address), bytes: bytes.into() });
}

/// Runs the instruction `word`, which lies at `index` in the code. If it accesses memory, it does so at `base`.
fn step(dbg: &mut Debugger, index: usize, word: u32, base: u64) {
    apply(dbg, Input::Register { core: CORE, register: Register::Pc, value: CODE + 4 * index as u64 });
    // These are the major opcodes of integer, floating-point and atomic accesses, without the bit that marks a store.
    if matches!(word & 0x5f, 0x03 | 0x07 | 0x0f) {
        let rs1 = ((word >> 15) & 31).max(1) as u8;
        apply(dbg, Input::Register { core: CORE, register: Register::X(rs1), value: base });
    }
    // A stop at a finding may come before the instruction has run.
    let before = dbg.time();
    while dbg.go(Motion::Step { stride: Stride::Instruction, alone: false }).unwrap().reason == Reason::Finding
        && dbg.time() == before
    {}
}

fn run(xlen: Xlen, device: Config, words: &[u32], checks: Kinds, stop_on_finding: bool) -> Snapshot {
    let mut dbg = load(xlen, device, words, checks, stop_on_finding);
    for (index, &word) in words.iter().enumerate() {
        step(&mut dbg, index, word, DATA + u64::from(word >> 24));
    }
    assert!(dbg.findings().unwrap().iter().all(|finding| !finding.text().is_empty()));
    dbg.machine_mut("the test").unwrap().snapshot()
}

/// Runs vector code three times, and then branches on each word of the registers that it uses, to show which are
/// undefined and why. The checks take no short cut while a scalar register is undefined, even one that nothing reads.
fn findings(code: &[u32], has_short_cuts: bool) -> Vec<String> {
    const LOAD_X31: u32 = 0x000f_3f83;
    const STORE_EIGHT: u32 = 0xe28f_0027;
    const LOAD_X29: u32 = 0x000f_3e83;
    const BRANCH_ON_X29: u32 = 0x000e_8263;
    const REGISTERS: usize = 32 * 16;
    const SPARE: u64 = DATA + 0x10000;
    let stores = (0..4).map(|group| STORE_EIGHT | group << 10);
    let probes = [LOAD_X29, BRANCH_ON_X29].repeat(REGISTERS / 8);
    let words: Vec<_> = [LOAD_X31].into_iter().chain(code.iter().copied()).chain(stores).chain(probes).collect();
    let mut dbg = load(Xlen::Rv64, Config { vlen: 128, ..Config::default() }, &words, Kinds::ALL, false);
    write(&mut dbg, DATA, (0..=255).collect());
    apply(&mut dbg, Input::Vector { core: CORE, register: 0, bytes: vec![0x35; REGISTERS * 7 / 8].into() });
    step(&mut dbg, 0, LOAD_X31, if has_short_cuts { DATA } else { SPARE });
    for (index, &word) in [code; 3].into_iter().flat_map(|code| (1..).zip(code)) {
        step(&mut dbg, index, word, DATA + u64::from(word >> 24 & !7));
    }
    let offsets = (0..REGISTERS).step_by(REGISTERS / 4).chain((0..REGISTERS).step_by(8).flat_map(|at| [at; 2]));
    for (index, offset) in (1 + code.len()..).zip(offsets) {
        step(&mut dbg, index, words[index], SPARE + offset as u64);
    }
    dbg.findings().unwrap().iter().map(|finding| finding.text()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn checks_leave_random_code_unchanged(
        xlen in select(vec![Xlen::Rv32, Xlen::Rv64]), vlen in select(vec![128u64, 256, 1024]),
        agnostic in select(vec![Agnostic::Keep, Agnostic::Ones]), stops: bool, choices in prop::collection::vec(any::<(Index, u32)>(), 300),
    ) {
        let words: Vec<_> = choices.iter().map(|(row, bits)| word(xlen, false, row, *bits)).collect();
        let device = Config { vlen, agnostic, ..Config::default() };
        prop_assert!(run(xlen, device.clone(), &words, Kinds::ALL, stops) == run(xlen, device, &words, Kinds::default(), false));
    }

    #[test]
    fn short_cuts_change_no_finding(choices in prop::collection::vec(any::<(Index, u32)>(), 24)) {
        // `vsetivli` for four lanes of 32 bits.
        let code = [0xcd02_7057].into_iter().chain(choices.iter().map(|(row, bits)| word(Xlen::Rv64, true, row, *bits)));
        let code: Vec<_> = code.collect();
        prop_assert_eq!(findings(&code, true), findings(&code, false));
    }
}
