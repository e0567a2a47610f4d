//! Translated code against the interpreter, on random loops that fault, overwrite themselves and are paused anywhere.

use std::sync::Arc;

use kscript_machine::isa::{self, Flow, Immediate, Operand, Row};
use kscript_machine::{
    Address, Config, CoreId, Event, Image, Input, Launch, Machine, Register, Run, Snapshot, Time, Translate, Watch,
    WatchId, Xlen,
};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::case::{DATA, PC};

const LENGTH: usize = 40;
/// Where the program lies: within one page, or half in each of two.
const STARTS: [u64; 2] = [PC - 0x100, PC - PC % 4096 - 2 * LENGTH as u64];
/// Holds that address. Nothing writes it.
const CODE_POINTER: u32 = 31;
/// One of these holds the address of the data, just below a page's end. The back end takes the last two for the stack's.
const DATA_POINTERS: [u32; 3] = [30, 2, 8];
/// `csrwi vxrm`, `addi`, `bnez` and `j`, with zeros for their operands.
const SET_VXRM: u32 = 0x00a0_5073;
const ADD: u32 = 0x13;
const LOOP: u32 = 0x1063;
const JUMP: u32 = 0x6f;

fn offset_bits(kind: Immediate, offset: u32) -> u32 {
    match kind {
        Immediate::B => {
            (offset >> 12 & 1) << 31 | (offset >> 5 & 63) << 25 | (offset >> 1 & 15) << 8 | (offset >> 11 & 1) << 7
        }
        _ => (offset >> 20 & 1) << 31 | (offset >> 1 & 1023) << 21 | (offset >> 11 & 1) << 20 | offset & 0xff000,
    }
}

/// What a program mostly has, besides integer instructions.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mix {
    Integers,
    Floats,
    Vectors,
}

#[derive(Clone, Copy, Debug)]
struct Kind {
    xlen: Xlen,
    mix: Mix,
    /// The bits that its registers lack.
    spare: u32,
    pointer: u32,
    /// With this, the program is short loops of this length, most of which walk through the data.
    round: Option<usize>,
}

/// An instruction with its branch or its access kept near the program.
fn instruction(
    Kind { xlen, mix, spare, pointer, round }: Kind,
    position: usize,
    (row, bits, target): (Index, u32, Index),
) -> u32 {
    match target.index(89) {
        0 if mix == Mix::Vectors => return SET_VXRM | (bits & bits >> 2 & 3) << 15,
        _ if round.is_some_and(|round| position % round == round - 1) => {
            return LOOP
                | pointer << 15
                | offset_bits(Immediate::B, (4 * (position % round.unwrap()) as u32).wrapping_neg());
        }
        pick if pick == 1 || round.is_some() && pick > 72 => {
            return ADD | pointer << 7 | pointer << 15 | (bits % 64).wrapping_sub(32) << 20;
        }
        2 => return JUMP | offset_bits(Immediate::J, 4),
        _ => {}
    }
    let all = isa::table(xlen).rows();
    let integers = all.iter().position(|row| row.flow == Flow::Atomic).unwrap();
    let is_wanted = |(index, row): &(usize, &Row)| match (mix, target.index(97) % 8) {
        (_, 0) => !row.name.starts_with('v') && row.flow != Flow::System,
        (Mix::Floats, 3..) => row.name.starts_with('f') && !row.name.contains('h'),
        (Mix::Vectors, 2) => row.flow == Flow::Configure,
        (Mix::Vectors, 3) => row.is_vector() && row.form.rs2 == Operand::None && row.form.fields == 1,
        (Mix::Vectors, 4..) => row.is_vector() && !matches!(row.flow, Flow::Load | Flow::Store),
        (_, 1) if round.is_some() => !row.is_vector() && matches!(row.flow, Flow::Load | Flow::Store),
        (Mix::Floats, 2) => ["fadd.s", "fmul.s", "fdiv.s", "fmadd.s", "fsub.d"].contains(&&*row.name),
        (_, 1) => matches!(row.flow, Flow::Branch | Flow::Jump),
        _ => *index < integers,
    };
    let row = *row.get(&all.iter().enumerate().filter(is_wanted).map(|(_, row)| row).collect::<Vec<_>>());
    // A short branch is made without one.
    let target = 4 * if bits & 3 == 0 { (position + 2) % LENGTH } else { target.index(LENGTH) } as u32;
    let (form, field) = (row.form, |operand, low: u32| match operand {
        Operand::None => 0,
        Operand::X | Operand::F => spare << low,
        _ => 3 << low,
    });
    let mut open = bits & !(field(form.rd, 7) | field(form.rs1, 15) | field(form.rs2, 20) | field(form.rs3, 27));
    if form.rounds && bits & 0x70 != 0 {
        open |= 7 << 12;
    }
    if row.flow == Flow::Configure {
        open &= !(0x7a6 << 20) | (bits & 1) << 26;
    }
    match (row.flow, form.immediate) {
        (_, kind @ (Immediate::B | Immediate::J)) => {
            open = open & !offset_bits(kind, u32::MAX) | offset_bits(kind, target.wrapping_sub(4 * position as u32));
        }
        (Flow::Jump, _) if bits & 0x30 == 0 => open = 1 << 15,
        (Flow::Jump, _) => open = open & 0x7fff | CODE_POINTER << 15 | target << 20 | bits & 1 << 20,
        (Flow::Load | Flow::Store | Flow::Atomic, _) if bits & 0xf0 != 0 => {
            let (base, below) = if bits & 0xf8 == 0x18 { (CODE_POINTER, 0) } else { (pointer, bits >> 31) };
            open = base << 15
                | if row.is_vector() { open & 0x0200_7fff } else { open & 0x01f0_7fff | (below * 0x7f) << 25 };
        }
        _ => {}
    }
    if row.flow == Flow::Jump && bits & 0x0c == 0 && open != 1 << 15 {
        open = open & !0xf80 | 1 << 7;
    }
    if form.rd == Operand::X && open >> 7 & 31 == pointer {
        open ^= 1 << 7;
    }
    row.encoding.bits | open & !row.encoding.mask
}

#[derive(Clone, Debug)]
struct Trial {
    kind: Kind,
    start: u64,
    vlen: u64,
    /// For the float and vector registers, and the data.
    floats: Vec<f32>,
    program: Vec<u32>,
    registers: Vec<u64>,
    pauses: Vec<u64>,
    breakpoint: Option<usize>,
    watched: bool,
}

/// Each event, with its time and often the whole state.
fn history(trial: &Trial, translate: Translate) -> Vec<(Event, Time, Option<Snapshot>)> {
    let (Kind { xlen, pointer, .. }, code) = (trial.kind, trial.start);
    let image = Image::parse(crate::simulator::elf(xlen, code, true).into()).unwrap();
    let mut machine =
        Machine::new(&image, Config { translate, vlen: trial.vlen, history_memory: 0, ..Config::default() }).unwrap();
    let (core, back) = (CoreId(0), JUMP | offset_bits(Immediate::J, (4 * LENGTH as u32).wrapping_neg()));
    let bytes = Arc::new(trial.program.iter().chain([&back]).flat_map(|word| word.to_le_bytes()).collect());
    let pointers =
        [pointer, CODE_POINTER].map(|n| Register::X(n as u8)).into_iter().zip([DATA + 4096 - trial.vlen / 8, code]);
    let registers = (1..16).map(Register::X).zip(trial.registers.clone()).chain(pointers);
    let boxed = trial.floats.iter().map(|&float| u64::from(float.to_bits()) | u64::MAX << 32);
    let registers = registers.chain((0..12).map(Register::F).zip(boxed)).collect();
    let lanes =
        |count| Arc::new(trial.floats.iter().cycle().take(count).flat_map(|float| float.to_le_bytes()).collect());
    machine.apply(Input::Buffer { name: "data".into(), start: Address(DATA), size: 8192 }).unwrap();
    machine.apply(Input::Write { core, address: Address(code), bytes }).unwrap();
    machine
        .apply(Input::Launch(Launch { cores: 0..1, entry: Address(code), registers, ..Launch::default() }.into()))
        .unwrap();
    machine.apply(Input::Write { core, address: Address(DATA), bytes: lanes(2048) }).unwrap();
    machine.apply(Input::Vector { core, register: 0, bytes: lanes(trial.vlen as usize) }).unwrap();
    machine.set_watch(
        WatchId(1),
        trial.watched.then_some(Watch { start: Address(DATA + 4096), size: 4, reads: true, writes: true }),
    );

    let mut history = Vec::new();
    for (index, &pause) in trial.pauses.iter().enumerate() {
        if let Some(at) = trial.breakpoint {
            machine.set_breakpoint(Address(code + 4 * at as u64), index % 8 >= 6);
        }
        let event = machine.run(Run::until(machine.time().after(pause)));
        let faulted = matches!(event, Event::Fault(..));
        // A snapshot empties the cache of pages, so only some pauses take one.
        history.push((event, machine.time(), (index % 4 == 3).then(|| machine.snapshot())));
        if faulted {
            let next =
                code + (machine.register(core, Register::Pc).unwrap().wrapping_sub(code) / 4 + 1) % LENGTH as u64 * 4;
            machine.apply(Input::Register { core, register: Register::Pc, value: next }).unwrap();
        }
    }
    history
}

fn trial() -> impl Strategy<Value = Trial> {
    let kind = (
        select(vec![Xlen::Rv32, Xlen::Rv64]),
        select(vec![Mix::Integers, Mix::Floats, Mix::Vectors]),
        select(vec![0x10, 0x18, 0x1c]),
    );
    let kind = (kind, select(DATA_POINTERS.to_vec()), prop::option::weighted(0.3, 3..12usize))
        .prop_map(|((xlen, mix, spare), pointer, round)| Kind { xlen, mix, spare, pointer, round });
    let program = (kind, select(STARTS.to_vec()), prop::collection::vec(any::<(Index, u32, Index)>(), LENGTH))
        .prop_map(|(kind, start, picks)| {
            (
                kind,
                start,
                picks.into_iter().enumerate().map(|(position, pick)| instruction(kind, position, pick)).collect(),
            )
        });
    let value = prop_oneof![any::<u64>(), select(vec![0, 1, 5, 31, 63, u64::MAX, 1 << 31, 1 << 63, u32::MAX.into()])];
    let float = prop_oneof![20 => -4.0..4.0f32, 4 => (-4..4).prop_map(|whole| whole as f32), 1 => prop::num::f32::ANY];
    let values = (prop::collection::vec(value, 15), prop::collection::vec(float, 37), select(vec![128, 256, 1024]));
    let stops = (prop::collection::vec(1..300u64, 48), prop::option::of(0..LENGTH), any::<bool>());
    (program, values, stops).prop_map(
        |((kind, start, program), (registers, floats, vlen), (pauses, breakpoint, watched))| Trial {
            kind,
            start,
            vlen,
            floats,
            program,
            registers,
            pauses,
            breakpoint,
            watched,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn translated_code_stops_where_the_interpreter_does_and_in_the_same_state(trial in trial()) {
        let [translated, plain] = [Translate::Always, Translate::Never].map(|translate| history(&trial, translate));
        let listing = || trial.program.iter().map(|&word| isa::disassemble(trial.kind.xlen, 0, word)).collect::<Vec<_>>();
        for (ours, theirs) in translated.iter().zip(&plain) {
            prop_assert!(ours == theirs, "{:?} and not {:?} in {:#?}", (&ours.0, ours.1), (&theirs.0, theirs.1), listing());
        }
    }
}
