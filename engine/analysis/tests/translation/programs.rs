//! Makes random programs that are full of bugs: they use unwritten frames, agnostic lanes, NaNs and bytes that are not
//! theirs, and on several cores they race.

use fastrand::Rng;
use kscript_isa::opcode::{Addressing, Configure, Vector};
use kscript_isa::{Opcode, Operand, Row, Xlen};

/// The instructions in each function. The first calls the others for ever, and the last is a library's.
pub const FUNCTION_LENGTH: usize = 48;
pub const FUNCTIONS: usize = 4;

const RA: u32 = 1;
const SP: u32 = 2;
/// No instruction writes these registers, which hold addresses in an input, in an output and in plain memory.
pub const POINTERS: [u32; 3] = [28, 29, 30];
/// This register holds a short length, and the next a small stride.
pub const LENGTH: u32 = 26;
pub const STRIDE: u32 = 27;
/// The registers that programs compute in. A function must restore the first two, and seldom does.
const INTEGERS: [u32; 6] = [8, 9, 10, 11, 12, 13];
const FRAME: i32 = 96;

pub const NOP: u32 = 0x13;
const RETURN: u32 = 0x8067;

/// The lowest bit of each field of an instruction.
const RD: u32 = 7;
const FUNCT3: u32 = 12;
const RS1: u32 = 15;
const RS2: u32 = 20;
const UNMASKED: u32 = 1 << 25;
const RS3: u32 = 27;

fn with_field(word: u32, field: u32, value: u32) -> u32 {
    word & !(31 << field) | value << field
}

fn addi(rd: u32, rs1: u32, value: i32) -> u32 {
    NOP | rd << RD | rs1 << RS1 | (value as u32) << RS2
}

fn load_offset(offset: i32) -> u32 {
    (offset as u32) << RS2
}

fn store_offset(offset: i32) -> u32 {
    (offset as u32 & 31) << RD | (offset as u32 >> 5) << 25
}

fn jal(rd: u32, instructions: i32) -> u32 {
    let offset = 4 * instructions;
    0x6f | rd << RD
        | ((offset >> 20 & 1) << 31 | (offset >> 1 & 1023) << 21 | (offset >> 11 & 1) << 20 | offset & 0xff000) as u32
}

/// How one program is made.
struct Maker {
    rng: Rng,
    /// The share of the instructions that are vector ones, in hundredths.
    vector_share: u32,
    /// The share of those that are masked.
    masked_share: u32,
    /// The share of the instructions that give a register a defined value. Translated code stops at a tainted one.
    defining_share: u32,
    /// Whether the function leaves the callee-saved registers alone, so that its return need not be shown.
    is_careful: bool,
    /// The few `vtype`s that the program uses.
    vtypes: [u32; 3],
}

pub fn program(mut rng: Rng) -> Vec<u32> {
    let vtypes = [(); 3].map(|()| {
        let (lmul, sew) = (rng.choice([0, 0, 0, 1, 1, 2, 3, 7, 6]).unwrap(), rng.u32(0..4));
        lmul | sew << 3 | rng.choice([0xc0, 0xc0, 0x40, 0]).unwrap()
    });
    let (vector_share, masked_share) = (rng.choice([0, 30, 70]).unwrap(), rng.choice([0, 5, 30]).unwrap());
    let defining_share = rng.choice([0, 25, 50]).unwrap();
    let mut maker = Maker { rng, vector_share, masked_share, defining_share, is_careful: false, vtypes };
    (0..FUNCTIONS).flat_map(|index| maker.function(index)).collect()
}

impl Maker {
    fn chance(&mut self, hundredths: u32) -> bool {
        self.rng.u32(0..100) < hundredths
    }

    fn one_of<const N: usize>(&mut self, values: [u32; N]) -> u32 {
        values[self.rng.usize(0..N)]
    }

    fn scalar_register(&mut self) -> u32 {
        INTEGERS[self.rng.usize(if self.is_careful { 2 } else { 0 }..INTEGERS.len())]
    }

    fn function(&mut self, index: usize) -> Vec<u32> {
        const SAVE_RA: u32 = 0x3023 | SP << RS1 | RA << RS2;
        const RESTORE_RA: u32 = 0x3003 | SP << RS1 | RA << RD;
        let mut code = vec![addi(SP, SP, -FRAME), SAVE_RA | store_offset(FRAME - 8), self.configure()];
        // Translated code hides the call of a function in which nothing is shown, which a short one often is.
        self.is_careful = index > 0 && self.chance(60);
        let body_end = if self.is_careful { self.rng.usize(3..12) } else { FUNCTION_LENGTH - 3 };
        code.truncate(if self.is_careful { 2 } else { 3 });
        while code.len() < body_end {
            let word = match self.rng.u32(0..100) {
                chance if chance < if self.is_careful { 20 } else { 6 } && index + 1 < FUNCTIONS => {
                    let callee = self.rng.usize(index + 1..FUNCTIONS);
                    jal(RA, ((callee - index) * FUNCTION_LENGTH - code.len()) as i32)
                }
                6..12 => {
                    let skipped = self.rng.usize(0..3).min(body_end - code.len() - 1) as u32;
                    let word = self.scalar(|row| matches!(row.opcode, Opcode::Branch(_)));
                    word & 0x01ff_f07f | (2 * (skipped + 1)) << 8
                }
                _ if self.chance(self.defining_share) => self.definition(),
                _ if self.rng.u32(0..100) < self.vector_share => self.vector(),
                12..40 => self.scalar_access(),
                40..55 => self.scalar(|row| matches!(row.opcode, Opcode::Float(..))),
                55..57 => self.atomic(),
                _ => self.scalar(|row| matches!(row.opcode, Opcode::Integer(_))),
            };
            code.push(word);
        }
        let last = if index == 0 { jal(0, 1 - FUNCTION_LENGTH as i32) } else { RETURN };
        code.extend([RESTORE_RA | load_offset(FRAME - 8), addi(SP, SP, FRAME), last]);
        code.resize(FUNCTION_LENGTH, NOP);
        code
    }

    /// Makes an instruction of one of the wanted rows, with random operands.
    fn any(&mut self, is_wanted: impl Fn(&Row) -> bool) -> (&'static Row, u32) {
        let rows: Vec<_> = kscript_isa::table(Xlen::Rv64).rows().iter().filter(|row| is_wanted(row)).collect();
        let (row, mut word) = (rows[self.rng.usize(0..rows.len())], self.rng.u32(..));
        for (operand, field) in [(row.form.rd, RD), (row.form.rs1, RS1), (row.form.rs2, RS2), (row.form.rs3, RS3)] {
            word = match operand {
                Operand::None => word,
                Operand::X | Operand::F => with_field(word, field, self.scalar_register()),
                _ => with_field(word, field, self.one_of([0, 8, 8, 16, 16, 24, 24, 9, 18])),
            };
        }
        if row.form.rounds {
            word |= 7 << FUNCT3;
        }
        if row.is_vector() {
            word = if self.chance(self.masked_share) { word & !UNMASKED } else { word | UNMASKED };
        }
        (row, row.encoding.bits | word & !row.encoding.mask)
    }

    fn scalar(&mut self, is_wanted: impl Fn(&Row) -> bool) -> u32 {
        self.any(is_wanted).1
    }

    /// Makes an instruction that defines a scalar register, a group of vector registers or a word of the frame.
    fn definition(&mut self) -> u32 {
        const FCVT_S_W: u32 = 0xd000_7053;
        const VMV_V_X: u32 = 0x5e00_4057;
        const SD: u32 = 0x3023;
        match self.rng.u32(0..if self.vector_share == 0 { 3 } else { 4 }) {
            0 => addi(self.scalar_register(), LENGTH, self.rng.i32(-8..8)),
            1 => FCVT_S_W | self.scalar_register() << RD | LENGTH << RS1,
            2 => SD | SP << RS1 | LENGTH << RS2 | store_offset(8 * self.rng.i32(0..FRAME / 8 - 1)),
            _ => VMV_V_X | self.one_of([0, 8, 16, 24]) << RD | LENGTH << RS1,
        }
    }

    fn scalar_access(&mut self) -> u32 {
        let (row, word) =
            self.any(|row| matches!(row.opcode, Opcode::Load(_) | Opcode::Store(_)) && row.form.bytes <= 8);
        let base = if self.chance(50) { SP } else { self.one_of(POINTERS) };
        let mut offset = if base == SP { self.rng.i32(-4..FRAME - 16) } else { self.rng.i32(-16..80) };
        if self.chance(95) {
            offset &= -i32::from(row.form.bytes);
        }
        let word = with_field(word, RS1, base);
        match row.opcode {
            Opcode::Load(_) => word & 0x000f_ffff | load_offset(offset),
            _ => word & 0x01ff_f07f | store_offset(offset),
        }
    }

    fn atomic(&mut self) -> u32 {
        let word = self.scalar(|row| matches!(row.opcode, Opcode::Atomic(_)));
        with_field(word, RS1, POINTERS[2])
    }

    fn configure(&mut self) -> u32 {
        let vtype = self.one_of(self.vtypes) << RS2;
        let bits_of = |opcode| {
            let mut rows = kscript_isa::table(Xlen::Rv64).rows().iter();
            rows.find(|row| row.opcode == Opcode::Configure(opcode)).unwrap().encoding.bits
        };
        match self.rng.u32(0..4) {
            0 => bits_of(Configure::Vsetivli) | vtype | self.rng.u32(0..20) << RS1,
            1 => bits_of(Configure::Vsetvli) | vtype | LENGTH << RS1,
            _ => bits_of(Configure::Vsetvli) | vtype | INTEGERS[5] << RD,
        }
    }

    fn vector(&mut self) -> u32 {
        let addressing = |row: &Row| match row.opcode {
            Opcode::Vector(Vector::Load(addressing) | Vector::Store(addressing)) => Some(addressing),
            _ => None,
        };
        let (row, word) = match self.rng.u32(0..100) {
            0..10 => return self.configure(),
            10..40 => self.any(|row| addressing(row) == Some(Addressing::UnitStride) && row.form.fields == 1),
            40..46 => self.any(|row| addressing(row).is_some() && row.form.fields <= 3),
            46..60 => self.any(|row| matches!(row.opcode, Opcode::Vector(Vector::Permute(_)))),
            60..66 => self.any(|row| matches!(row.opcode, Opcode::Vector(Vector::Mask(_) | Vector::Reduce(_)))),
            _ => self.any(|row| matches!(row.opcode, Opcode::Vector(Vector::Integer(_) | Vector::Float(_)))),
        };
        let Some(addressing) = addressing(row) else { return word };
        let base = if row.effects.reads_memory && self.chance(10) { SP } else { self.one_of(POINTERS) };
        let word = with_field(word, RS1, base);
        if addressing == Addressing::Strided { with_field(word, RS2, self.one_of([0, STRIDE])) } else { word }
    }
}
