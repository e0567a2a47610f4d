//! Converts between a target's registers and the numbers that DWARF gives them. It reads no register.

use kscript_machine::Register;
use kscript_symbols::register::{CSR0, F0, PC, V0};

const FLOATS_END: u16 = F0 + 32;
const VECTORS_END: u16 = V0 + 32;
const CSRS_END: u16 = CSR0 + 4096;

/// Returns the register that has this DWARF number, if RISC-V has one.
#[inline]
pub(crate) fn register_numbered(number: u16) -> Option<Register> {
    match number {
        PC => Some(Register::Pc),
        ..F0 => Some(Register::X(number as u8)),
        F0..FLOATS_END => Some(Register::F((number - F0) as u8)),
        V0..VECTORS_END => Some(Register::V((number - V0) as u8)),
        CSR0..CSRS_END => Some(Register::Csr(number - CSR0)),
        _ => None,
    }
}

/// Returns the DWARF number of a register.
pub fn number_of(register: Register) -> u16 {
    match register {
        Register::Pc => PC,
        Register::X(n) => n.into(),
        Register::F(n) => F0 + u16::from(n),
        Register::V(n) => V0 + u16::from(n),
        Register::Csr(number) => CSR0 + number,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_numbers_are_those_of_the_psabi() {
        let expected = [(31, Register::X(31)), (32, Register::F(0)), (127, Register::V(31)), (4097, Register::Csr(1))];
        for (number, register) in expected {
            assert_eq!(number_of(register), number);
            assert_eq!(register_numbered(number), Some(register));
        }
        assert_eq!(register_numbered(128), None);
    }
}
