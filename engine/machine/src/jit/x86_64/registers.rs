//! Which of the guest's registers a region keeps in the host's.

use dynasmrt::DynasmApi;

use super::{Emitter, Part, RAX};
use crate::hart::{Core, DISCARD};
use crate::interpreter::{Flow, Immediate, Op, Operand};

/// Vector code takes the last two for scratch.
const INTEGERS: [u8; 9] = [8, 9, 10, 11, 13, 14, 15, 7, 6];
/// What compilers use most: `sp`, `s0`, `s1` and `a0` to `a5`.
const COMMON: [usize; 9] = [2, 8, 9, 10, 11, 12, 13, 14, 15];
/// The first vector register that is no scratch, in a region with vector code and in one without.
const FIRST_FLOAT: [u8; 2] = [7, 3];

pub(super) struct Registers {
    /// The host's number for each, by bank.
    homes: [[Option<u8>; 33]; 2],
    /// Whether the region may write it.
    changes: [[bool; 33]; 2],
}

impl Registers {
    pub fn common() -> Self {
        let mut homes = [[None; 33]; 2];
        COMMON.into_iter().zip(INTEGERS).for_each(|(n, host)| homes[0][n] = Some(host));
        Self { homes, changes: [[true; 33]; 2] }
    }

    /// `None` if the common choice will do, which saves more at the region's borders than another could within them.
    pub fn choose(parts: &[Part]) -> Option<Self> {
        let (mut uses, mut changes) = ([[0; 33]; 2], [[false; 33]; 2]);
        for (op, weight) in parts.iter().flat_map(|part| part.ops.iter().map(|op| (op, part.weight))) {
            let form = &op.row.form;
            let fields = [(form.rd, op.rd), (form.rs1, op.rs1), (form.rs2, op.rs2), (form.rs3, (op.word >> 27) as u8)];
            for (index, (operand, register)) in fields.into_iter().enumerate() {
                if let Some(bank) = [Operand::X, Operand::F].iter().position(|&bank| bank == operand) {
                    uses[bank][usize::from(register)] += weight;
                    changes[bank][usize::from(register)] |= index == 0;
                }
            }
        }
        (uses[0][0], uses[0][usize::from(DISCARD)]) = (0, 0);
        let has_vectors = parts.iter().any(|part| part.ops.iter().any(|op| op.row.is_vector()));
        let free: [Vec<u8>; 2] = [
            INTEGERS[..if has_vectors { 7 } else { 9 }].into(),
            (FIRST_FLOAT[usize::from(!has_vectors)]..16).collect(),
        ];
        let homes = [0, 1].map(|bank| {
            let (mut busiest, mut homes): (Vec<_>, _) = ((0..32).filter(|&n| uses[bank][n] > 0).collect(), [None; 33]);
            busiest.sort_by_key(|&n| std::cmp::Reverse(uses[bank][n]));
            busiest.into_iter().zip(&free[bank]).for_each(|(n, &host)| homes[n] = Some(host));
            homes
        });
        let served = |homes: &[[Option<u8>; 33]; 2]| -> u64 {
            homes.as_flattened().iter().zip(uses.as_flattened()).filter_map(|(home, uses)| home.and(Some(uses))).sum()
        };
        let closes_loop = |op: &Op| {
            let is_jump = op.row.flow == Flow::Branch || op.row.form.immediate == Immediate::J && op.rd == DISCARD;
            is_jump && op.immediate < 0 && parts.iter().any(|part| part.ops[0].pc == op.pc.wrapping_add(op.immediate()))
        };
        let gains = 8 * served(&homes) > 9 * served(&Self::common().homes);
        (has_vectors || gains && parts.iter().any(|part| part.ops.iter().any(closes_loop)))
            .then_some(Self { homes, changes })
    }

    pub fn x(&self, register: u8) -> Option<u8> {
        self.homes[0][usize::from(register)]
    }

    pub fn f(&self, register: u8) -> Option<u8> {
        self.homes[1][usize::from(register)]
    }

    /// Where an integer result is best made.
    pub fn home(&self, register: u8) -> u8 {
        self.x(register).unwrap_or(RAX)
    }
}

pub(super) fn x_at(register: u8) -> i32 {
    Core::X_OFFSET as i32 + 8 * i32::from(register)
}

pub(super) fn f_at(register: u8) -> i32 {
    field!(f) + 8 * i32::from(register)
}

/// None of these changes the host's flags.
impl Emitter<'_> {
    pub(super) fn spill(&mut self) {
        for register in 0..32 {
            let changes = self.registers.changes.map(|bank| bank[usize::from(register)]);
            if let Some(host) = self.registers.x(register).filter(|_| changes[0]) {
                emit!(self; mov [rbx + x_at(register)], Rq(host));
            }
            if let Some(host) = self.registers.f(register).filter(|_| changes[1]) {
                emit!(self; vmovsd [rbx + f_at(register)], Rx(host));
            }
        }
    }

    pub(super) fn reload(&mut self) {
        for register in 0..32 {
            if let Some(host) = self.registers.x(register) {
                emit!(self; mov Rq(host), [rbx + x_at(register)]);
            }
            if let Some(host) = self.registers.f(register) {
                emit!(self; vmovsd Rx(host), [rbx + f_at(register)]);
            }
        }
    }

    pub(super) fn load_constant(&mut self, to: u8, value: u64) {
        match (u32::try_from(value), i32::try_from(value as i64)) {
            (Ok(value), _) => emit!(self; mov Rd(to), value as i32),
            (_, Ok(value)) => emit!(self; mov Rq(to), value),
            _ => emit!(self; mov Rq(to), QWORD value as i64),
        }
    }

    pub(super) fn load_x(&mut self, to: u8, register: u8) {
        match self.registers.x(register) {
            Some(host) if host == to => {}
            Some(host) => emit!(self; mov Rq(to), Rq(host)),
            None if register == 0 => self.load_constant(to, 0),
            None => emit!(self; mov Rq(to), [rbx + x_at(register)]),
        }
    }

    /// The host's register that has it, which is `scratch` if no other does.
    pub(super) fn read_x(&mut self, register: u8, scratch: u8) -> u8 {
        let host = self.registers.x(register).unwrap_or(scratch);
        self.load_x(host, register);
        host
    }

    pub(super) fn write_x(&mut self, register: u8, from: u8) {
        self.facts.places.iter_mut().filter(|place| place.base == register).for_each(|place| place.base = DISCARD);
        match self.registers.x(register) {
            Some(host) if host != from => emit!(self; mov Rq(host), Rq(from)),
            None if register != DISCARD => emit!(self; mov [rbx + x_at(register)], Rq(from)),
            _ => {}
        }
    }

    /// For the end of a block. It may use `rcx`.
    pub(super) fn write_constant(&mut self, register: u8, value: u64) {
        match (self.registers.x(register), i32::try_from(value as i64)) {
            _ if register == DISCARD => {}
            (Some(host), _) => self.load_constant(host, value),
            (None, Ok(value)) => emit!(self; mov QWORD [rbx + x_at(register)], value),
            _ => emit!(self; mov rcx, QWORD value as i64; mov [rbx + x_at(register)], rcx),
        }
    }

    /// All 64 bits, boxed or not.
    pub(super) fn read_f(&mut self, register: u8, scratch: u8) -> u8 {
        self.registers.f(register).unwrap_or_else(|| {
            emit!(self; vmovsd Rx(scratch), [rbx + f_at(register)]);
            scratch
        })
    }

    pub(super) fn write_f(&mut self, register: u8, from: u8, is_single: bool) {
        self.facts.boxed = self.facts.boxed & !(1 << register) | u32::from(is_single) << register;
        match self.registers.f(register) {
            Some(host) if host == from => {}
            Some(host) => emit!(self; vmovaps Rx(host), Rx(from)),
            None => emit!(self; vmovsd [rbx + f_at(register)], Rx(from)),
        }
    }
}
