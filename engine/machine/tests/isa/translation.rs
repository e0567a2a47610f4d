//! Translated code against the interpreter, on random loops that fault, overwrite themselves and are paused anywhere.

use std::sync::Arc;

use kscript_machine::isa::{self, Flow, Immediate, Operand};
use kscript_machine::{
    Address, Config, CoreId, Event, Image, Input, Launch, Machine, Register, Run, Snapshot, Time, Translate, Watch,
    WatchId, Xlen,
};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::case::{DATA, PC};

const LENGTH: usize = 40;
/// Clear of the prelude and of the end of the segment.
const CODE: u64 = PC - 0x100;
/// Hold the addresses of the data, just below a page's end, and of the code. Nothing writes them.
const POINTERS: [u32; 2] = [30, 31];

fn offset_bits(kind: Immediate, offset: u32) -> u32 {
    match kind {
        Immediate::B => {
            (offset >> 12 & 1) << 31 | (offset >> 5 & 63) << 25 | (offset >> 1 & 15) << 8 | (offset >> 11 & 1) << 7
        }
        _ => (offset >> 20 & 1) << 31 | (offset >> 1 & 1023) << 21 | (offset >> 11 & 1) << 20 | offset & 0xff000,
    }
}

/// A scalar instruction on a few registers, with its branch or its access kept near the program.
fn instruction(position: usize, (row, bits, target): (Index, u32, Index)) -> u32 {
    let rows: Vec<_> = isa::table(Xlen::Rv64)
        .rows()
        .iter()
        .filter(|row| !row.name.starts_with('v') && row.flow != Flow::System)
        .collect();
    let integers = rows.iter().position(|row| row.flow == Flow::Atomic).unwrap();
    let row = row.get(if bits & 7 == 0 { &rows } else { &rows[..integers] });
    let (form, target) = (row.form, 4 * target.index(LENGTH) as u32);
    let mut open = bits & !(0x18 << 7 | 0x18 << 15 | if form.rs2 == Operand::X { 0x18 << 20 } else { 0 });
    match (row.flow, form.immediate) {
        (_, kind @ (Immediate::B | Immediate::J)) => {
            open = open & !offset_bits(kind, u32::MAX) | offset_bits(kind, target.wrapping_sub(4 * position as u32));
        }
        (Flow::Jump, _) => open = open & 0x7fff | POINTERS[1] << 15 | target << 20 | bits & 1 << 20,
        (Flow::Load | Flow::Store | Flow::Atomic, _) if bits & 0xf0 != 0 => {
            open = open & 0x01f0_7fff | POINTERS[usize::from(bits & 0xf8 == 0x18)] << 15;
        }
        _ => {}
    }
    row.encoding.bits | open & !row.encoding.mask
}

#[derive(Clone, Debug)]
struct Trial {
    program: Vec<u32>,
    registers: Vec<u64>,
    pauses: Vec<u64>,
    breakpoint: Option<usize>,
    watched: bool,
}

/// Each event, with its time and often the whole state.
fn history(trial: &Trial, translate: Translate) -> Vec<(Event, Time, Option<Snapshot>)> {
    let image = Image::parse(crate::simulator::elf(Xlen::Rv64, true).into()).unwrap();
    let mut machine = Machine::new(&image, Config { translate, ..Config::default() }).unwrap();
    let (core, back) = (CoreId(0), 0x6f | offset_bits(Immediate::J, (4 * LENGTH as u32).wrapping_neg()));
    let bytes = Arc::new(trial.program.iter().chain([&back]).flat_map(|word| word.to_le_bytes()).collect());
    let pointers = POINTERS.map(|n| Register::X(n as u8)).into_iter().zip([DATA + 4096 - 16, CODE]);
    let registers = (1..8).map(Register::X).zip(trial.registers.clone()).chain(pointers).collect();
    machine.apply(Input::Buffer { name: "data".into(), start: Address(DATA), size: 8192 }).unwrap();
    machine.apply(Input::Write { core, address: Address(CODE), bytes }).unwrap();
    machine
        .apply(Input::Launch(Launch { cores: 0..1, entry: Address(CODE), registers, ..Launch::default() }.into()))
        .unwrap();
    machine.set_watch(
        WatchId(1),
        trial.watched.then_some(Watch { start: Address(DATA + 4096), size: 4, reads: true, writes: true }),
    );

    let mut history = Vec::new();
    for (index, &pause) in trial.pauses.iter().enumerate() {
        if let Some(at) = trial.breakpoint {
            machine.set_breakpoint(Address(CODE + 4 * at as u64), index % 8 >= 6);
        }
        let event = machine.run(Run::until(machine.time().after(pause)));
        let faulted = matches!(event, Event::Fault(..));
        // A snapshot empties the cache of pages, so only some pauses take one.
        history.push((event, machine.time(), (index % 4 == 3).then(|| machine.snapshot())));
        if faulted {
            let next =
                CODE + (machine.register(core, Register::Pc).unwrap().wrapping_sub(CODE) / 4 + 1) % LENGTH as u64 * 4;
            machine.apply(Input::Register { core, register: Register::Pc, value: next }).unwrap();
        }
    }
    history
}

fn trial() -> impl Strategy<Value = Trial> {
    let program = prop::collection::vec(any::<(Index, u32, Index)>(), LENGTH);
    let program = program
        .prop_map(|picks| picks.into_iter().enumerate().map(|(position, pick)| instruction(position, pick)).collect());
    let value = prop_oneof![any::<u64>(), select(vec![0, 1, 31, 63, u64::MAX, 1 << 31, 1 << 63, u32::MAX.into()])];
    (
        program,
        prop::collection::vec(value, 7),
        prop::collection::vec(1..300u64, 32),
        prop::option::of(0..LENGTH),
        any::<bool>(),
    )
        .prop_map(|(program, registers, pauses, breakpoint, watched)| Trial {
            program,
            registers,
            pauses,
            breakpoint,
            watched,
        })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn translated_code_stops_where_the_interpreter_does_and_in_the_same_state(trial in trial()) {
        prop_assert!(history(&trial, Translate::Always) == history(&trial, Translate::Never));
    }
}
