//! Compares translated code with the interpreter, on random loops that fault, overwrite themselves and are paused
//! anywhere. Both must pause at the same times, for the same reasons and in the same state.

use std::cell::Cell;
use std::sync::Arc;

use kscript_isa::opcode::{Float, Precision, Vector};
use kscript_isa::{Opcode, Operand, Row, Xlen};
use kscript_machine::{
    Address, Agnostic, Config, CoreId, Event, Image, Input, Launch, Machine, Register, Run, Snapshot, Time, Translate,
    Watch, WatchId,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use crate::case::{DATA, PC};

const CORE: CoreId = CoreId(0);
const PAGE: u64 = 4096;
/// The instructions in a program. A jump back to the first follows them.
const LENGTH: usize = 40;
/// A program lies either within one page, or half in each of two.
const STARTS: [u64; 2] = [PC - 0x100, PC - PC % PAGE - 2 * LENGTH as u64];

const RA: u32 = 1;
/// This register holds the program's address. No instruction writes it.
const CODE_POINTER: u32 = 31;
/// One of these registers holds an address in the data, just below the end of a page. The JIT takes the last two for
/// pointers to the stack.
const DATA_POINTERS: [u32; 3] = [30, 2, 8];

/// The lowest bit of each field of an instruction.
const RD: u32 = 7;
const FUNCT3: u32 = 12;
const RS1: u32 = 15;
const RS2: u32 = 20;
const FUNCT7: u32 = 25;
const RS3: u32 = 27;

/// The encodings of `csrwi vxrm`, `addi`, `bne` and `jal`, with zeros for their operands.
const SET_VXRM: u32 = 0x00a0_5073;
const ADDI: u32 = 0x13;
const BNE: u32 = 0x1063;
const JAL: u32 = 0x6f;

/// The bits of a branch that goes this many instructions forwards.
fn branch_offset(instructions: i32) -> u32 {
    let offset = 4 * instructions;
    ((offset >> 12 & 1) << 31 | (offset >> 5 & 63) << 25 | (offset >> 1 & 15) << 8 | (offset >> 11 & 1) << 7) as u32
}

/// The bits of a `jal` that goes this many instructions forwards.
fn jump_offset(instructions: i32) -> u32 {
    let offset = 4 * instructions;
    ((offset >> 20 & 1) << 31 | (offset >> 1 & 1023) << 21 | (offset >> 11 & 1) << 20 | offset & 0xff000) as u32
}

/// Replaces the five bits of a word that start at `field`.
fn with_field(word: u32, field: u32, value: u32) -> u32 {
    word & !(31 << field) | value << field
}

/// One random number, from which all the choices for one instruction are drawn.
struct Dice(u128);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        let drawn = self.0 % limit as u128;
        self.0 /= limit as u128;
        drawn as usize
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    fn word(&mut self) -> u32 {
        self.below(1 << 32) as u32
    }
}

/// What a program mostly has, besides integer instructions.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mix {
    Integers,
    Floats,
    Vectors,
}

const MIXES: [Mix; 3] = [Mix::Integers, Mix::Floats, Mix::Vectors];

/// The rules by which a program's instructions are made.
#[derive(Clone, Copy, Debug)]
struct Style {
    xlen: Xlen,
    mix: Mix,
    /// The program computes in this many scalar registers of each bank. With few, instructions depend on each other.
    registers: u32,
    data_pointer: u32,
    /// If this is set, the program is short loops of this length, most of which walk through the data.
    loop_length: Option<usize>,
}

fn accesses_memory(row: &Row) -> bool {
    row.effects.reads_memory || row.effects.writes_memory
}

fn is_scalar_access(row: &Row) -> bool {
    matches!(row.opcode, Opcode::Load(_) | Opcode::Store(_))
}

fn is_control(row: &Row) -> bool {
    matches!(row.opcode, Opcode::Branch(_) | Opcode::Jal | Opcode::Jalr)
}

fn moves_float(row: &Row) -> bool {
    is_scalar_access(row) && [row.form.rd, row.form.rs2].contains(&Operand::F)
}

fn is_integer(row: &Row) -> bool {
    matches!(row.opcode, Opcode::Integer(_)) || is_control(row) || is_scalar_access(row) && !moves_float(row)
}

fn is_single_or_double(row: &Row) -> bool {
    matches!(row.opcode, Opcode::Float(_, Precision::Single | Precision::Double)) || moves_float(row)
}

/// Runs of these let the JIT leave a NaN as the host made it.
fn is_common_float_arithmetic(row: &Row) -> bool {
    use Float::{Fadd, Fdiv, Fmadd, Fmul, Fsub};
    matches!(
        row.opcode,
        Opcode::Float(Fadd | Fmul | Fdiv | Fmadd, Precision::Single) | Opcode::Float(Fsub, Precision::Double)
    )
}

impl Style {
    /// Makes the instruction at a position in the program.
    fn instruction(self, position: usize, dice: &mut Dice) -> u32 {
        let pointer = self.data_pointer;
        if let Some(length) = self.loop_length
            && position % length == length - 1
        {
            return BNE | pointer << RS1 | branch_offset(1 - length as i32);
        }
        if dice.one_in(if self.loop_length.is_some() { 5 } else { 90 }) {
            let stride = dice.below(64) as i32 - 32;
            return ADDI | pointer << RD | pointer << RS1 | (stride << RS2) as u32;
        }
        if dice.one_in(90) {
            return JAL | jump_offset(1);
        }
        if self.mix == Mix::Vectors && dice.one_in(90) {
            // Most programs use the rounding mode 0.
            let mode = if dice.one_in(2) { 0 } else { dice.below(4) as u32 };
            return SET_VXRM | mode << RS1;
        }
        let row = self.row(dice);
        row.encoding.bits | self.operands(row, position, dice) & !row.encoding.mask
    }

    fn row(self, dice: &mut Dice) -> &'static Row {
        let is_wanted: fn(&Row) -> bool = match (self.mix, dice.below(8)) {
            (_, 0) => |row| !matches!(row.opcode, Opcode::Vector(_) | Opcode::Configure(_) | Opcode::System(_)),
            (_, 1) if self.loop_length.is_some() => is_scalar_access,
            (_, 1) => is_control,
            (Mix::Integers, _) => is_integer,
            (Mix::Floats, 2) => is_common_float_arithmetic,
            (Mix::Floats, _) => is_single_or_double,
            (Mix::Vectors, 2) => |row| matches!(row.opcode, Opcode::Configure(_)),
            // These are mostly the unit-stride accesses and the moves.
            (Mix::Vectors, 3) => |row| row.is_vector() && row.form.rs2 == Operand::None && row.form.fields == 1,
            (Mix::Vectors, 4) if dice.one_in(2) => {
                |row| row.is_vector() && accesses_memory(row) && row.form.fields <= 4
            }
            (Mix::Vectors, 4) => |row| matches!(row.opcode, Opcode::Vector(Vector::Permute(_))),
            (Mix::Vectors, _) => |row| row.is_vector() && !accesses_memory(row),
        };
        let rows: Vec<_> = kscript_isa::table(self.xlen).rows().iter().filter(|row| is_wanted(row)).collect();
        rows[dice.below(rows.len())]
    }

    /// Makes random operands that are mostly legal, and that keep a jump in the program and an access near it.
    fn operands(self, row: &Row, position: usize, dice: &mut Dice) -> u32 {
        let mut word = self.register_fields(row, dice.word());
        if row.form.rounds && !dice.one_in(8) {
            const DYNAMIC_ROUNDING: u32 = 7;
            word |= DYNAMIC_ROUNDING << FUNCT3;
        }
        if let Opcode::Configure(_) = row.opcode {
            // This leaves the bits for the four legal widths and for the policies, and mostly an LMUL of 1 or 2.
            let unwanted = if dice.one_in(3) { 0x720 } else { 0x726 };
            word &= !(unwanted << RS2);
        }
        if is_control(row) {
            word = aim_jump(row, word, position, dice);
        }
        if accesses_memory(row) && !dice.one_in(16) {
            word = self.aim_access(row, word, dice);
        }
        if row.form.rd == Operand::X && word >> RD & 31 == self.data_pointer {
            word ^= 1 << RD;
        }
        word
    }

    /// Limits the scalar registers to the style's number, and aligns the vector registers for groups of four.
    fn register_fields(self, row: &Row, mut word: u32) -> u32 {
        for (operand, field) in [(row.form.rd, RD), (row.form.rs1, RS1), (row.form.rs2, RS2), (row.form.rs3, RS3)] {
            let register = word >> field & 31;
            word = match operand {
                Operand::None => word,
                Operand::X | Operand::F => with_field(word, field, register % self.registers),
                _ => with_field(word, field, register & !3),
            };
        }
        word
    }

    /// Points an access to within 32 bytes of the data pointer or, rarely, at the program's own first instructions.
    fn aim_access(self, row: &Row, word: u32, dice: &mut Dice) -> u32 {
        let base = if dice.one_in(30) { CODE_POINTER } else { self.data_pointer };
        let word = with_field(word, RS1, base);
        if row.is_vector() {
            // A stride is then mostly zero, and the indices are in `v0`.
            return if dice.one_in(4) { word } else { with_field(word, RS2, 0) };
        }
        let sign_bits = u32::MAX << FUNCT7;
        if base != CODE_POINTER && dice.one_in(2) { word | sign_bits } else { word & !sign_bits }
    }
}

/// Points a branch or a jump at one of the program's instructions, or makes a `jalr` a return.
fn aim_jump(row: &Row, word: u32, position: usize, dice: &mut Dice) -> u32 {
    // The JIT makes a select of a branch over one instruction.
    let target = if dice.one_in(4) { (position + 2) % LENGTH } else { dice.below(LENGTH) };
    let distance = target as i32 - position as i32;
    let rd = if dice.one_in(4) { RA } else { word >> RD & 31 };
    match row.opcode {
        Opcode::Jal => rd << RD | jump_offset(distance),
        Opcode::Jalr if dice.one_in(4) => RA << RS1,
        Opcode::Jalr => {
            // The jump must ignore the lowest bit of its address.
            let offset = 4 * target + dice.below(2);
            rd << RD | CODE_POINTER << RS1 | (offset as u32) << RS2
        }
        _ => word & (31 << RS1 | 31 << RS2) | branch_offset(distance),
    }
}

/// A program, its inputs, and where it is paused.
#[derive(Clone, Debug)]
struct Trial {
    style: Style,
    start: u64,
    program: Vec<u32>,
    vlen: u64,
    translate: Translate,
    smallest_vl: bool,
    agnostic: Agnostic,
    /// The values of `x1` and the registers after it.
    integers: Vec<u64>,
    /// These fill the float registers, the vector registers and the data.
    floats: Vec<f32>,
    /// How many instructions each run may retire.
    budgets: Vec<u64>,
    /// The position of a breakpoint that comes and goes.
    breakpoint: Option<usize>,
    /// Whether a word of the data has a watchpoint, and if so whether that sees reads as well as writes.
    watches_reads: Option<bool>,
}

/// Why and when a run paused. Some pauses have the whole state too.
type Pause = (Event, Time, Option<Snapshot>);

impl Trial {
    /// Makes a machine that is about to run the program.
    fn machine(&self, translate: Translate) -> Machine {
        let image = Image::parse(crate::simulator::elf(self.style.xlen, self.start, true).into()).unwrap();
        let config = Config {
            translate,
            vlen: self.vlen,
            agnostic: self.agnostic,
            smallest_vl: self.smallest_vl,
            history_memory: 0,
            ..Config::default()
        };
        let mut machine = Machine::new(&image, config).unwrap();

        let jump_back = JAL | jump_offset(-(LENGTH as i32));
        let code = self.program.iter().chain([&jump_back]).flat_map(|word| word.to_le_bytes()).collect();
        let floats =
            |count| Arc::new(self.floats.iter().cycle().take(count).flat_map(|float| float.to_le_bytes()).collect());
        let boxed = self.floats.iter().map(|float| u64::from(float.to_bits()) | u64::MAX << 32);
        let mut registers: Vec<_> = (1..).map(Register::X).zip(self.integers.iter().copied()).collect();
        registers.push((Register::X(self.style.data_pointer as u8), DATA + PAGE - self.vlen / 8));
        registers.push((Register::X(CODE_POINTER as u8), self.start));
        registers.extend((0..12).map(Register::F).zip(boxed));
        let launch = Launch { cores: 0..1, entry: Address(self.start), registers, ..Launch::default() };
        for input in [
            Input::Buffer { name: "data".into(), start: Address(DATA), size: 2 * PAGE },
            Input::Write { core: CORE, address: Address(self.start), bytes: Arc::new(code) },
            Input::Launch(launch.into()),
            Input::Write { core: CORE, address: Address(DATA), bytes: floats(2 * PAGE as usize / 4) },
            Input::Vector { core: CORE, register: 0, bytes: floats(self.vlen as usize) },
        ] {
            machine.apply(input).unwrap();
        }
        let watch = |reads| Watch { start: Address(DATA + PAGE), size: 4, reads, writes: true };
        machine.set_watch(WatchId(1), self.watches_reads.map(watch));
        machine
    }

    /// Runs the program once for each budget. After a fault, it goes on with the next instruction.
    fn run(&self, machine: &mut Machine) -> Vec<Pause> {
        let mut pauses = Vec::new();
        for (index, &budget) in self.budgets.iter().enumerate() {
            if let Some(position) = self.breakpoint {
                machine.set_breakpoint(Address(self.start + 4 * position as u64), index % 8 >= 6);
            }
            let event = machine.run(Run::until(machine.time().after(budget)));
            let has_faulted = matches!(event, Event::Fault(..));
            // A snapshot empties the TLB, so only some pauses take one.
            pauses.push((event, machine.time(), (index % 4 == 3).then(|| machine.snapshot())));
            if has_faulted {
                let position = machine.register(CORE, Register::Pc).unwrap().wrapping_sub(self.start) / 4;
                let next = self.start + 4 * ((position + 1) % LENGTH as u64);
                machine.apply(Input::Register { core: CORE, register: Register::Pc, value: next }).unwrap();
            }
        }
        pauses
    }

    fn listing(&self) -> Vec<Option<String>> {
        self.program.iter().map(|&word| kscript_isa::disassemble(self.style.xlen, 0, word)).collect()
    }
}

prop_compose! {
    fn style()(
        xlen in select(vec![Xlen::Rv32, Xlen::Rv64]),
        mix in select(MIXES.to_vec()),
        registers in select(vec![4, 8, 16]),
        data_pointer in select(DATA_POINTERS.to_vec()),
        loop_length in prop::option::weighted(0.3, 3..12usize),
    ) -> Style {
        Style { xlen, mix, registers, data_pointer, loop_length }
    }
}

fn integer() -> impl Strategy<Value = u64> {
    prop_oneof![any::<u64>(), select(vec![0, 1, 5, 31, 63, u64::MAX, 1 << 31, 1 << 63, u32::MAX.into()])]
}

fn float() -> impl Strategy<Value = f32> {
    prop_oneof![20 => -4.0..4.0f32, 4 => (-4..4).prop_map(|whole| whole as f32), 1 => prop::num::f32::ANY]
}

prop_compose! {
    fn trial()(
        style in style(),
        start in select(STARTS.to_vec()),
        rolls in prop::collection::vec(any::<u128>(), LENGTH),
        vlen in select(vec![128, 256, 512, 1024]),
        translate in select(vec![Translate::Always, Translate::Always, Translate::AlwaysForBaseline]),
        smallest_vl in prop::bool::weighted(0.2),
        agnostic in select(vec![Agnostic::Keep, Agnostic::Keep, Agnostic::Ones]),
        integers in prop::collection::vec(integer(), 15),
        floats in prop::collection::vec(float(), 37),
        budgets in prop::collection::vec(1..300u64, 48),
        (breakpoint, watches_reads) in (prop::option::of(0..LENGTH), prop::option::of(any::<bool>())),
    ) -> Trial {
        let instruction = |(position, roll)| style.instruction(position, &mut Dice(roll));
        let program = rolls.into_iter().enumerate().map(instruction).collect();
        Trial { style, start, program, vlen, translate, smallest_vl, agnostic, integers, floats, budgets, breakpoint, watches_reads }
    }
}

/// Whether the JIT has a back end for this host. The test finds that out itself, so that it notices a JIT that is off.
fn host_has_jit() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("bmi2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// How many instructions the programs of one mix have retired, and how many of those in translated code.
#[derive(Default)]
struct Tally {
    retired: Cell<u64>,
    translated: Cell<u64>,
}

#[test]
fn translated_code_stops_where_the_interpreter_does_and_in_the_same_state() {
    let tallies = MIXES.map(|_| Tally::default());
    let mut runner = TestRunner::new(ProptestConfig { cases: 3000, failure_persistence: None, ..Default::default() });
    let outcome = runner.run(&trial(), |trial| {
        let (mut translating, mut interpreting) = (trial.machine(trial.translate), trial.machine(Translate::Never));
        for (ours, theirs) in trial.run(&mut translating).iter().zip(&trial.run(&mut interpreting)) {
            let (found, expected) = ((&ours.0, ours.1), (&theirs.0, theirs.1));
            prop_assert!(ours == theirs, "{found:?} and not {expected:?} in {:#?}", trial.listing());
        }
        prop_assert_eq!(interpreting.translated_instructions(), 0);
        let tally = &tallies[trial.style.mix as usize];
        tally.retired.update(|retired| retired + translating.time().0);
        tally.translated.update(|translated| translated + translating.translated_instructions());
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
    // One program may fault all the time, so only the sums show that the comparison was about translated code.
    for (mix, tally) in MIXES.iter().zip(&tallies) {
        let (retired, translated) = (tally.retired.get(), tally.translated.get());
        println!("{mix:?}: {translated} of {retired} instructions ran in translated code");
        assert!(retired > 100_000, "the programs of {mix:?} hardly ran");
        assert!(translated > retired / 3 || !host_has_jit(), "little of {mix:?} ran in translated code");
    }
}
