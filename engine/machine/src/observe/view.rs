//! One instruction on one core, as an observer sees it. A view can change nothing, and sees no other core.

use std::cell::Cell;
use std::ops::Range;

use kscript_isa::Opcode;
use kscript_isa::abi;
use kscript_isa::opcode::{Atomic, System};

use crate::base::{Time, Xlen};
use crate::hart::{Core, DISCARD};
use crate::interpreter::Op;
use crate::interpreter::vector::{self, Operands, agnostic};
use crate::memory::{Memory, PAGE_BITS, PAGE_SIZE};
use crate::os::host::Arguments;
use crate::os::{header, linux, semihosting};
use crate::probe::Sight;

/// The bytes of a scalar access that go to or come from one register. The registers are numbered as in [`Op`].
#[derive(Clone, Copy, Debug)]
pub struct AccessPart {
    pub address: u64,
    pub size: usize,
    pub rd: u8,
    pub rs2: u8,
}

/// The number of a page, with its bytes if they can all be read.
type RecentPage<'a> = Cell<(u64, Option<&'a [u8; PAGE_SIZE]>)>;

/// An instruction, with a read-only view of its core and of memory.
pub struct View<'a> {
    pub op: &'a Op,
    /// The number of instructions that all the cores ran before this one.
    pub time: Time,
    pub(crate) core: &'a Core,
    pub(crate) memory: &'a Memory,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub(super) fn of(Sight { op, time, core, memory }: Sight<'a>) -> Self {
        Self { op, time, core, memory }
    }

    #[inline(always)]
    pub fn xlen(&self) -> Xlen {
        self.core.xlen
    }

    /// Gives the number of instructions that its own core ran before this one.
    #[inline(always)]
    pub fn retired(&self) -> u64 {
        self.core.retired + u64::from(self.op.index)
    }

    /// Reads an integer register. On RV32 the value is sign-extended.
    #[inline(always)]
    pub fn x(&self, register: u8) -> u64 {
        self.core.x(register)
    }

    /// Reads the bits of a float register.
    #[inline(always)]
    pub fn f(&self, register: u8) -> u64 {
        self.core.f[usize::from(register) % 32]
    }

    /// Gives all 32 vector registers, one after another.
    #[inline(always)]
    pub fn vectors(&self) -> &[u8] {
        self.core.v.registers()
    }

    /// Reads a CSR, if the device has it.
    pub fn csr(&self, number: u16) -> Option<u64> {
        self.core.csr(number, self.retired())
    }

    /// Gives the width of a vector element in bits, which is SEW.
    pub fn element_bits(&self) -> usize {
        8 << self.core.v.vtype().sew()
    }

    #[inline(always)]
    pub fn vl(&self) -> usize {
        self.core.v.vl()
    }

    /// Gives VLMAX, or 0 if `vtype` is not set.
    #[inline]
    pub fn vlmax(&self) -> usize {
        self.core.v.length().map_or(0, |(_, vlmax)| vlmax as usize)
    }

    /// Gives the address of a scalar access, or the base address of a vector one.
    #[inline(always)]
    pub fn address(&self) -> u64 {
        self.core.data_address(self.op.row.address(self.x(self.op.rs1), self.op.immediate))
    }

    /// Says whether a store-conditional would succeed.
    pub fn is_reserved(&self) -> bool {
        self.core.reservation == Some(self.address())
    }

    /// Lists the parts of a scalar access, each of which fills one register. Only a compare-and-swap of a pair has two.
    pub fn parts(&self) -> impl Iterator<Item = AccessPart> + use<> {
        let (op, address) = (self.op, self.address());
        let is_pair =
            op.row.opcode == Opcode::Atomic(Atomic::Amocas) && usize::from(op.row.form.bytes) > self.xlen().bytes();
        let count = 1 + u8::from(is_pair);
        let (size, rd, rs2) = (op.row.form.bytes / count, op.rd, op.rs2);
        (0..count).map(move |index| AccessPart {
            address: address.wrapping_add((index * size).into()),
            size: size.into(),
            rd: if rd == DISCARD { rd } else { rd + index },
            rs2: if rs2 == 0 { 0 } else { rs2 + index },
        })
    }

    /// Says whether a compare-and-swap would find the value that it expects.
    pub fn would_swap(&self) -> bool {
        self.parts().all(|part| {
            let expected = if part.rd == DISCARD { 0 } else { self.x(part.rd) };
            self.peek(part.address, part.size) == Some(expected & u64::MAX >> (64 - 8 * part.size))
        })
    }

    /// Reads up to eight bytes of memory, if they are mapped.
    pub fn peek(&self, address: u64, size: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        self.memory.peek(self.core.id, address, &mut bytes[..size]).ok()?;
        Some(u64::from_le_bytes(bytes))
    }

    /// Gives a function that reads single bytes, if they are mapped. It is quick for runs of them in one or two pages.
    pub fn byte_reader(&self) -> impl Fn(u64) -> Option<u8> {
        let recent: [RecentPage; 2] = [(); 2].map(|()| Cell::new((u64::MAX, None)));
        #[inline(always)]
        move |address| {
            let cached = recent.iter().map(Cell::get).find(|&(page, _)| page == address >> PAGE_BITS);
            match cached.and_then(|(_, bytes)| bytes) {
                Some(bytes) => Some(bytes[address as usize % PAGE_SIZE]),
                None => self.read_in_other_page(address, &recent),
            }
        }
    }

    #[inline(never)]
    fn read_in_other_page(&self, address: u64, recent: &[RecentPage<'a>; 2]) -> Option<u8> {
        let bytes = self.memory.readable_page(self.core.id, address).and_then(|bytes| bytes.try_into().ok());
        recent[1].set(recent[0].replace((address >> PAGE_BITS, bytes)));
        bytes.map(|bytes| bytes[address as usize % PAGE_SIZE]).or_else(|| self.peek(address, 1).map(|byte| byte as u8))
    }

    /// Says which registers decide what the machine does for an `ecall` or an `ebreak`.
    pub fn deciding_arguments(&self) -> Arguments {
        if !self.gives_result() {
            Arguments::System(0)
        } else if self.op.row.opcode == Opcode::System(System::Ebreak) {
            semihosting::deciding_arguments(self.xlen(), self.x(abi::A0))
        } else if let Some(call) = self.header_call() {
            call.deciding_arguments()
        } else {
            linux::deciding_arguments(self.xlen(), self.x(abi::A7))
        }
    }

    /// Says whether the instruction is an `ecall` or an `ebreak` that the machine answers in `a0`.
    pub fn gives_result(&self) -> bool {
        match self.op.row.opcode {
            Opcode::System(System::Ecall) => self.core.trap_vector().is_none() || self.header_call().is_some(),
            Opcode::System(System::Ebreak) => {
                self.peek(self.op.pc.wrapping_sub(4), 4) == Some(semihosting::ENTRY_MARKER.into())
            }
            _ => false,
        }
    }

    /// Says whether an `ecall` only gives up the turn, or asks what never changes.
    pub fn is_idle_call(&self) -> bool {
        self.header_call().is_some_and(header::Call::is_query) || linux::is_yield(self.x(abi::A7))
    }

    /// Gives the call of `kscript.h` that an `ecall` makes, if it makes one.
    fn header_call(&self) -> Option<header::Call> {
        header::Call::of(self.x(abi::A7))
    }

    /// Gives a key by which to cache a vector instruction's operands and tail. It packs all that decides where those
    /// lie: the instruction's word, whether any lane is active, `vl` and `vtype`.
    #[inline(always)]
    pub fn layout_key(&self) -> u64 {
        let unit = &self.core.v;
        u64::from(self.op.word) << 32
            | u64::from(unit.vstart >= unit.vl()) << 31
            | (unit.vl() as u64) << 9
            | unit.vtype().code()
    }

    /// Gives the lanes of each vector operand. It gives `None` for a scalar instruction, or an illegal one.
    #[inline]
    pub fn operands(&self) -> Option<Operands> {
        vector::operands(self.core, self.op)
    }

    /// Gives a number that tells each `vl` and `vtype` from the others.
    #[inline(always)]
    pub fn configuration(&self) -> u64 {
        self.core.v.configuration()
    }

    /// Gives `vtype` as a number of nine bits.
    #[inline(always)]
    pub fn vtype_code(&self) -> u64 {
        self.core.v.vtype().code()
    }

    #[inline(always)]
    pub fn vstart(&self) -> usize {
        self.core.v.vstart
    }

    /// Says whether a legal vector instruction leaves its tail agnostic, and whether it does so to masked-off lanes.
    pub fn agnostic_policy(&self) -> [bool; 2] {
        let policy = agnostic::Policy::of(self.op, self.core.v.vtype());
        policy.map_or([false; 2], |policy| [policy.has_agnostic_tail, policy.has_agnostic_masked_lanes])
    }

    /// Calls `visit` with each run of bits that a legal vector instruction will leave agnostic, and with whether the
    /// run is a tail. The bits are counted through all the registers.
    #[inline]
    pub fn each_agnostic(&self, visit: impl FnMut(Range<usize>, bool)) {
        agnostic::Before::note(self.core, self.op).each(&self.core.v, self.op, false, visit);
    }
}
