//! Where each guest register is within a region: in a host register, or in the core.
//!
//! No instruction that this module emits changes the host's flags.

use super::assembler::{Assembler, RAX, RBX};
use super::short::{self, LOAD, Place, STORE, Size};
use crate::base::Xlen;
use crate::hart::DISCARD;
use crate::jit::plan::RegisterBudget;
use crate::jit::plan::ir::{Allocation, Resident};

/// The host registers for the guest's integers: `r8` to `r11`, `r13` to `r15`, `rdi` and `rsi`. Vector code takes the
/// last two for scratch.
const HOST_INTEGERS: [u8; 9] = [8, 9, 10, 11, 13, 14, 15, 7, 6];
const HOST_VECTOR_REGISTERS: u8 = 16;

/// The first of the host's vector registers that is not scratch. The guest's floats get it and those above.
fn first_free_vector_register(has_vectors: bool) -> u8 {
    if has_vectors { 7 } else { 3 }
}

pub fn budget(has_vectors: bool) -> RegisterBudget {
    RegisterBudget {
        integers: if has_vectors { HOST_INTEGERS.len() - 2 } else { HOST_INTEGERS.len() },
        floats: (HOST_VECTOR_REGISTERS - first_free_vector_register(has_vectors)).into(),
    }
}

/// The offset from `rbx` of an integer register in the core.
fn x_offset(register: u8) -> i32 {
    8 * i32::from(register) - 128
}

fn in_core(register: u8) -> Place {
    Place::at(RBX, x_offset(register))
}

/// The host register that a guest register stays in, and whether the region may change it.
#[derive(Clone, Copy)]
struct Home {
    host: u8,
    is_written: bool,
}

/// The home of each register of one bank, if it has one. `DISCARD` never does.
type Homes = [Option<Home>; DISCARD as usize + 1];

fn homes(residents: &[Resident], hosts: impl IntoIterator<Item = u8>) -> Homes {
    let mut homes = [None; _];
    for (&Resident { register, is_written }, host) in residents.iter().zip(hosts) {
        homes[usize::from(register)] = Some(Home { host, is_written });
    }
    homes
}

/// The homes of the guest's registers, which stay the same throughout a region.
pub struct Registers {
    xlen: Xlen,
    integers: Homes,
    floats: Homes,
}

impl Registers {
    pub fn new(allocation: &Allocation, xlen: Xlen) -> Self {
        let host_floats = first_free_vector_register(allocation.has_vectors)..HOST_VECTOR_REGISTERS;
        Self {
            xlen,
            integers: homes(&allocation.integers, HOST_INTEGERS),
            floats: homes(&allocation.floats, host_floats),
        }
    }

    /// The offset from `rbx` of a float register in the core.
    pub fn f_offset(register: u8) -> i32 {
        core_field!(f) + 8 * i32::from(register)
    }

    /// The width of the guest's integer registers.
    pub fn xlen(&self) -> Xlen {
        self.xlen
    }

    /// The host register that an integer register stays in, if any.
    pub fn x(&self, register: u8) -> Option<u8> {
        self.integers[usize::from(register)].map(|home| home.host)
    }

    /// Where an integer register's value is. The core's `x0` is always zero.
    pub fn place_of_x(&self, register: u8) -> Place {
        self.x(register).map_or(in_core(register), Place::Register)
    }

    /// The host register in which a result for an integer register is best computed.
    pub fn x_destination(&self, register: u8) -> u8 {
        self.x(register).unwrap_or(RAX)
    }

    /// The host register in which a result for a float register is best computed.
    pub fn f_destination(&self, register: u8) -> u8 {
        self.f(register).unwrap_or(0)
    }

    fn f(&self, register: u8) -> Option<u8> {
        self.floats[usize::from(register)].map(|home| home.host)
    }

    /// Stores the registers that the region may have changed in the core.
    pub fn spill(&self, asm: &mut Assembler) {
        for register in 0..32 {
            if let Some(Home { host, is_written: true }) = self.integers[usize::from(register)] {
                short::instruction(asm, STORE, Size::Qword, host, in_core(register));
            }
        }
        self.spill_floats(asm, 0..32);
    }

    /// Does the same for some of the float registers.
    pub fn spill_floats(&self, asm: &mut Assembler, registers: impl IntoIterator<Item = u8>) {
        for register in registers {
            if let Some(Home { host, is_written: true }) = self.floats[usize::from(register)] {
                emit!(asm; vmovsd [rbx + Self::f_offset(register)], Rx(host));
            }
        }
    }

    /// Loads all the registers that stay in the host's from the core.
    pub fn reload(&self, asm: &mut Assembler) {
        for register in 0..32 {
            if let Some(host) = self.x(register) {
                short::instruction(asm, LOAD, Size::Qword, host, in_core(register));
            }
            if let Some(host) = self.f(register) {
                emit!(asm; vmovsd Rx(host), [rbx + Self::f_offset(register)]);
            }
        }
    }

    /// Loads those that a Rust function may have overwritten, though it has changed none of the guest's.
    pub fn reload_after_call(&self, asm: &mut Assembler) {
        const FIRST_PRESERVED: u8 = 12;
        for register in 0..32 {
            if let Some(host) = self.x(register).filter(|&host| host < FIRST_PRESERVED) {
                short::instruction(asm, LOAD, Size::Qword, host, in_core(register));
            }
            if let Some(host) = self.f(register) {
                emit!(asm; vmovsd Rx(host), [rbx + Self::f_offset(register)]);
            }
        }
    }

    /// Copies an integer register to a given host register.
    pub fn load_x(&self, asm: &mut Assembler, to: u8, register: u8) {
        match self.x(register) {
            Some(host) if host == to => {}
            Some(host) => emit!(asm; mov Rq(to), Rq(host)),
            None if register == 0 => asm.load_immediate(to, 0),
            None => short::instruction(asm, LOAD, Size::Qword, to, in_core(register)),
        }
    }

    /// Returns a host register with an integer register's value, which is loaded into `scratch` if none has it.
    pub fn read_x(&self, asm: &mut Assembler, register: u8, scratch: u8) -> u8 {
        let host = self.x(register).unwrap_or(scratch);
        self.load_x(asm, host, register);
        host
    }

    /// Returns a host register with an integer register's value as an address, zero-extended. It may use `rax`.
    pub fn read_address(&self, asm: &mut Assembler, register: u8) -> u8 {
        let host = self.read_x(asm, register, RAX);
        if self.xlen == Xlen::Rv64 {
            return host;
        }
        emit!(asm; mov eax, Rd(host));
        RAX
    }

    pub fn write_x(&self, asm: &mut Assembler, register: u8, from: u8) {
        match self.x(register) {
            Some(host) if host == from => {}
            Some(host) => emit!(asm; mov Rq(host), Rq(from)),
            None if register == DISCARD => {}
            None => short::instruction(asm, STORE, Size::Qword, from, in_core(register)),
        }
    }

    /// Sets an integer register to a number. It may use `rcx`, and leaves `rax` alone.
    pub fn write_immediate(&self, asm: &mut Assembler, register: u8, value: u64) {
        match (self.x(register), i32::try_from(value as i64)) {
            (Some(host), _) => asm.load_immediate(host, value),
            (None, _) if register == DISCARD => {}
            (None, Ok(value)) => emit!(asm; mov QWORD [rbx + x_offset(register)], value),
            (None, Err(_)) => emit!(asm; mov rcx, QWORD value as i64; mov [rbx + x_offset(register)], rcx),
        }
    }

    /// Returns a host register with all 64 bits of a float register, which is loaded into `scratch` if none has it.
    pub fn read_f(&self, asm: &mut Assembler, register: u8, scratch: u8) -> u8 {
        if let Some(host) = self.f(register) {
            return host;
        }
        emit!(asm; vmovsd Rx(scratch), [rbx + Self::f_offset(register)]);
        scratch
    }

    /// Sets all 64 bits of a float register.
    pub fn write_f(&self, asm: &mut Assembler, register: u8, from: u8) {
        match self.f(register) {
            Some(host) if host == from => {}
            Some(host) => emit!(asm; vmovaps Rx(host), Rx(from)),
            None => emit!(asm; vmovsd [rbx + Self::f_offset(register)], Rx(from)),
        }
    }
}
