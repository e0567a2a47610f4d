//! Makes tiny programs for unit tests, without a compiler.

use super::Image;

/// The address at which a test's code is loaded. The RAM of a bare-metal program follows it.
pub const CODE: u64 = 0x1_0000;

pub const NOP: u32 = 0x0000_0013;
pub const RET: u32 = 0x0000_8067;

/// Writes an RV64 executable that has these instructions as its only segment, and no sections.
pub fn elf(code: &[u32]) -> Vec<u8> {
    const HEADER_SIZE: u64 = 64;
    const PROGRAM_HEADER_SIZE: u64 = 56;
    let code_size = size_of_val(code) as u64;
    let mut bytes = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let mut put = |size: usize, values: &[u64]| {
        for value in values {
            bytes.extend(&value.to_le_bytes()[..size]);
        }
    };
    put(2, &[2, 243, 1, 0]); // ET_EXEC, EM_RISCV and version 1
    put(8, &[CODE, HEADER_SIZE, 0]); // The entry point, and the offsets of the two tables
    put(2, &[0, 0, HEADER_SIZE, PROGRAM_HEADER_SIZE, 1, 0, 0, 0]); // No flags, and the tables' sizes
    put(4, &[1, 5]); // PT_LOAD, readable and executable
    put(8, &[HEADER_SIZE + PROGRAM_HEADER_SIZE, CODE, CODE, code_size, code_size, 4]);
    bytes.extend(code.iter().flat_map(|word| word.to_le_bytes()));
    bytes
}

/// Makes the image of a bare-metal RV64 program with these instructions.
pub fn image(code: &[u32]) -> Image {
    Image::parse(elf(code).into()).unwrap()
}
