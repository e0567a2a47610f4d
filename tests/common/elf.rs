//! Writes a tiny ELF without a compiler. The unit tests of several crates include this file.

/// Writes an RV64 executable with no sections. Its one segment is at `address`, starts with `code`, and takes
/// `memory_size` bytes. It can be read and executed, and written too if it is larger than the code.
pub fn minimal_elf(address: u64, code: &[u32], memory_size: u64) -> Vec<u8> {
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
    put(8, &[address, HEADER_SIZE, 0]); // The entry point, and the offsets of the two tables
    put(2, &[0, 0, HEADER_SIZE, PROGRAM_HEADER_SIZE, 1, 64, 0, 0]); // No flags, and the tables' sizes
    put(4, &[1, if memory_size > code_size { 7 } else { 5 }]); // PT_LOAD, and its permissions
    put(8, &[HEADER_SIZE + PROGRAM_HEADER_SIZE, address, address, code_size, memory_size, 4]);
    bytes.extend(code.iter().flat_map(|word| word.to_le_bytes()));
    bytes
}
