//! One instruction on one core, as an observer sees it.

use std::ops::Range;

use super::{Arguments, Op, Operands};
use crate::hart::Core;
use crate::interpreter::vector::{self, agnostic};
use crate::memory::Memory;
use crate::{Time, Xlen};

pub struct View<'a> {
    pub op: &'a Op,
    /// The instructions that ran before it.
    pub time: Time,
    pub(crate) core: &'a Core,
    pub(crate) memory: &'a Memory,
}

impl View<'_> {
    #[inline(always)]
    pub fn xlen(&self) -> Xlen {
        self.core.xlen
    }

    /// The instructions that its own core ran before it.
    #[inline(always)]
    pub fn retired(&self) -> u64 {
        self.core.retired + u64::from(self.op.index)
    }

    /// Sign-extended on RV32.
    #[inline(always)]
    pub fn x(&self, register: u8) -> u64 {
        self.core.x(register)
    }

    #[inline(always)]
    pub fn f(&self, register: u8) -> u64 {
        self.core.f[usize::from(register) % 32]
    }

    /// All 32, one after another.
    #[inline(always)]
    pub fn vectors(&self) -> &[u8] {
        self.core.v.registers()
    }

    /// The value of a CSR, if the device has it.
    pub fn csr(&self, number: u16) -> Option<u64> {
        self.core.csr(number, self.retired())
    }

    /// SEW.
    pub fn element_bits(&self) -> usize {
        8 << self.core.v.vtype.sew()
    }

    #[inline(always)]
    pub fn vl(&self) -> usize {
        self.core.v.vl
    }

    pub fn vlmax(&self) -> usize {
        self.core.v.length().map_or(0, |(_, vlmax)| vlmax as usize)
    }

    /// That of a scalar access, or the base of a vector one.
    #[inline(always)]
    pub fn address(&self) -> u64 {
        self.xlen().unsigned(self.x(self.op.rs1).wrapping_add(self.op.immediate()))
    }

    /// Whether a store-conditional would succeed.
    pub fn is_reserved(&self) -> bool {
        self.core.reservation == Some(self.address())
    }

    /// Up to eight bytes of memory, if they are mapped.
    pub fn peek(&self, address: u64, size: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        self.memory.peek(self.core.id, address, &mut bytes[..size]).ok().map(|()| u64::from_le_bytes(bytes))
    }

    /// The registers that decide what the machine does for an `ecall` or an `ebreak`.
    pub fn deciding_arguments(&self) -> Arguments {
        const SEMIHOSTING_EXIT: u64 = 0x18;
        let (is_ecall, number) = (self.op.row.name == "ecall", self.x(17));
        if !self.gives_result() {
            Arguments::System(0)
        } else if is_ecall && crate::os::is_device_call(number) {
            Arguments::Device(crate::os::deciding_arguments(number))
        } else if is_ecall {
            crate::os::deciding_linux_arguments(self.xlen(), number)
        } else if self.x(10) == SEMIHOSTING_EXIT && self.xlen() == Xlen::Rv32 {
            Arguments::ExitCode { register: 1 }
        } else {
            Arguments::System(1)
        }
    }

    /// Whether it is an `ecall` or an `ebreak` that the machine answers in `a0`.
    pub fn gives_result(&self) -> bool {
        const SEMIHOSTING_ENTRY: u64 = 0x01f0_1013;
        match self.op.row.name.as_str() {
            "ecall" => self.core.trap_vector().is_none() || crate::os::is_device_call(self.x(17)),
            "ebreak" => self.peek(self.op.pc.wrapping_sub(4), 4) == Some(SEMIHOSTING_ENTRY),
            _ => false,
        }
    }

    /// Whether an `ecall` only gives up the turn, or asks what never changes.
    pub fn is_idle_call(&self) -> bool {
        crate::os::is_query(self.x(17)) || self.x(17) == syscalls::riscv64::Sysno::sched_yield as u64
    }

    /// It is the same wherever a vector instruction's operands and tail are.
    #[inline(always)]
    pub fn layout_key(&self) -> u64 {
        let unit = &self.core.v;
        u64::from(self.op.word) << 32
            | u64::from(unit.vstart >= unit.vl) << 31
            | (unit.vl as u64) << 9
            | unit.vtype.code()
    }

    /// `None` if it is no vector instruction, or an illegal one.
    #[inline]
    pub fn operands(&self) -> Option<Operands> {
        vector::operands(self.core, self.op)
    }

    /// Each run of bits, counted through all the registers, that a legal vector instruction will leave agnostic.
    /// Those of a tail come with `true`.
    #[inline]
    pub fn each_agnostic(&self, visit: impl FnMut(Range<usize>, bool)) {
        agnostic::Before::note(self.core, self.op).each(&self.core.v, self.op, false, visit);
    }
}
