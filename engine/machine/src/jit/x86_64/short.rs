//! Encodes the commonest integer instructions in their shortest forms. For a register that is known only at run time,
//! dynasm gives the longest, which makes large programs a third larger and their address arithmetic slower.
//!
//! This module knows nothing of the guest.

use dynasmrt::DynasmApi;

use super::assembler::Assembler;

/// A register, or the memory at the sum of one or two registers and a displacement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Register(u8),
    Memory { base: u8, index: Option<u8>, displacement: i32 },
}

impl Place {
    pub fn at(base: u8, displacement: i32) -> Self {
        Self::Memory { base, index: None, displacement }
    }
}

/// The size of an instruction's operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Byte,
    Dword,
    Qword,
}

/// The arithmetic that has one family of opcodes, with its number in that family.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add = 0,
    Or = 1,
    And = 4,
    Subtract = 5,
    Xor = 6,
    Compare = 7,
}

pub const STORE_BYTE: &[u8] = &[0x88];
pub const STORE: &[u8] = &[0x89];
pub const LOAD: &[u8] = &[0x8b];
pub const LEA: &[u8] = &[0x8d];
pub const TEST: &[u8] = &[0x85];
pub const IMUL: &[u8] = &[0x0f, 0xaf];
pub const MOVSXD: &[u8] = &[0x63];
pub const MOVZX_BYTE: &[u8] = &[0x0f, 0xb6];
pub const MOVZX_WORD: &[u8] = &[0x0f, 0xb7];
pub const MOVSX_BYTE: &[u8] = &[0x0f, 0xbe];
pub const MOVSX_WORD: &[u8] = &[0x0f, 0xbf];

/// Emits an instruction with a register and a place. A place that is one byte wide must be in memory.
pub fn instruction(asm: &mut Assembler, opcode: &[u8], size: Size, register: u8, place: Place) {
    const HAS_INDEX: u8 = 4;
    const NEEDS_DISPLACEMENT: u8 = 5;
    let (low, index) = match place {
        Place::Register(low) => (low, None),
        Place::Memory { base, index, .. } => (base, index),
    };
    let rex = u8::from(size == Size::Qword) << 3 | register >> 3 << 2 | index.unwrap_or(0) >> 3 << 1 | low >> 3;
    let buffer = asm.buffer();
    // Without the prefix, the numbers 4 to 7 name the second bytes of the first four registers.
    if rex != 0 || size == Size::Byte && register >= 4 {
        buffer.push(0x40 | rex);
    }
    buffer.extend(opcode);
    let (register, low) = ((register & 7) << 3, low & 7);
    let Place::Memory { displacement, .. } = place else { return buffer.push(0xc0 | register | low) };
    let (mode, length) = match i8::try_from(displacement) {
        Ok(0) if low != NEEDS_DISPLACEMENT => (0, 0),
        Ok(_) => (0x40, 1),
        Err(_) => (0x80, 4),
    };
    if index.is_some() || low == HAS_INDEX {
        buffer.extend([mode | register | HAS_INDEX, (index.unwrap_or(HAS_INDEX) & 7) << 3 | low]);
    } else {
        buffer.push(mode | register | low);
    }
    buffer.extend(&displacement.to_le_bytes()[..length]);
}

/// Emits `to = to OPERATION from`.
pub fn arithmetic(asm: &mut Assembler, operation: Arithmetic, size: Size, to: u8, from: Place) {
    instruction(asm, &[(operation as u8) << 3 | 3], size, to, from);
}

/// Emits `to = to OPERATION value`.
pub fn arithmetic_with(asm: &mut Assembler, operation: Arithmetic, size: Size, to: Place, value: i32) {
    let (opcode, length) = if i8::try_from(value).is_ok() { (0x83, 1) } else { (0x81, 4) };
    instruction(asm, &[opcode], size, operation as u8, to);
    asm.buffer().extend(&value.to_le_bytes()[..length]);
}

/// Sets a register to another plus a displacement, and leaves the host's flags alone.
pub fn sum(asm: &mut Assembler, size: Size, to: u8, from: u8, displacement: i32) {
    match displacement {
        0 => instruction(asm, LOAD, size, to, Place::Register(from)),
        _ => instruction(asm, LEA, size, to, Place::at(from, displacement)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_registers_that_encodings_treat_apart_get_their_extra_bytes() {
        let encode = |size, register, place| {
            let mut asm = Assembler::new();
            instruction(&mut asm, if size == Size::Byte { STORE_BYTE } else { LOAD }, size, register, place);
            asm.finish().unwrap()
        };
        assert_eq!(encode(Size::Dword, 0, Place::at(1, 0)), [0x8b, 0x01], "mov eax, [rcx]");
        assert_eq!(encode(Size::Qword, 8, Place::at(13, 0)), [0x4d, 0x8b, 0x45, 0], "mov r8, [r13]");
        assert_eq!(encode(Size::Qword, 0, Place::at(12, -8)), [0x49, 0x8b, 0x44, 0x24, 0xf8], "mov rax, [r12 - 8]");
        let indexed = Place::Memory { base: 2, index: Some(9), displacement: 0 };
        assert_eq!(encode(Size::Byte, 6, indexed), [0x42, 0x88, 0x34, 0x0a], "mov [rdx + r9], sil");
    }
}
