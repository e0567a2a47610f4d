//! Makes tiny programs for unit tests, without a compiler.

#[path = "../../../../tests/common/elf.rs"]
mod elf_file;

use super::Image;

/// The address at which a test's code is loaded. The RAM of a bare-metal program follows it.
pub const CODE: u64 = 0x1_0000;

pub const NOP: u32 = 0x0000_0013;
pub const RET: u32 = 0x0000_8067;

/// Writes an RV64 executable that has these instructions as its only segment, and no sections.
pub fn elf(code: &[u32]) -> Vec<u8> {
    elf_file::minimal_elf(CODE, code, size_of_val(code) as u64)
}

/// Makes the image of a bare-metal RV64 program with these instructions.
pub fn image(code: &[u32]) -> Image {
    Image::parse(elf(code).into()).unwrap()
}
