//! Finds the user's vector functions, and says whether any has run. A vector function is one that sets `vl` and `vtype`.

use kscript_isa::{Xlen, decode, length};
use kscript_machine::Address;
use kscript_symbols::Object;

use crate::program::Program;

/// The vector functions of one executable or shared library.
#[derive(Clone, Debug)]
pub struct VectorCode {
    /// The path by which the program knows the file.
    pub file: String,
    /// The functions' names, in the order of their addresses. There is at least one.
    pub functions: Vec<String>,
    /// Whether any of them has run.
    pub has_run: bool,
}

/// Lists the offsets in `code` of the instructions that set `vl` and `vtype`.
fn vsetvl_offsets(xlen: Xlen, code: &[u8]) -> Vec<u64> {
    // Only these instructions have this major opcode and `funct3`. Decoding all of a large library takes too long.
    const MASK: u32 = 0x707f;
    const OPCFG: u32 = 0x7057;
    let mut offsets = Vec::new();
    let mut offset = 0;
    while let Some(&bytes) = code.get(offset..).and_then(<[u8]>::first_chunk) {
        let word = u32::from_le_bytes(bytes);
        if word & MASK == OPCFG && decode(xlen, word).is_some() {
            offsets.push(offset as u64);
        }
        offset += usize::from(length(word as u16));
    }
    offsets
}

fn of_object(program: &Program, object: &Object, ran: &[Address]) -> Option<VectorCode> {
    let symbols = program.symbols().only(object.id());
    let mut functions = Vec::new();
    for (_, section) in symbols.code_sections() {
        let code = symbols.code_at(section.start).unwrap_or_default();
        for pc in vsetvl_offsets(program.image().xlen, code).into_iter().map(|it| section.start.wrapping_add(it)) {
            // What lies in no function is a table among the code.
            let name = match symbols.symbol_at(pc) {
                Some(symbol) => symbol.is_code.then(|| symbol.name().to_string()),
                None => symbols.function_range(pc).map(|code| Address(code.start).to_string()),
            };
            functions.extend(name.filter(|_| program.libraries().is_own(pc)));
        }
    }
    functions.dedup();
    let has_run = ran.iter().any(|pc| object.range().contains(&pc.0) && program.libraries().is_own(pc.0));
    (!functions.is_empty()).then(|| VectorCode { file: object.path().to_owned(), functions, has_run })
}

/// Describes each of a program's objects that has vector functions. `ran` has the address of each `vsetvl` that has run.
pub(crate) fn vector_code(program: &Program, ran: &[Address]) -> Vec<VectorCode> {
    program.symbols().objects().filter_map(|object| of_object(program, object, ran)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vsetvl_is_found_after_a_compressed_instruction_and_not_across_two_others() {
        // These are `c.nop`, `vsetvli a0,a0,e8,m1,ta,ma`, `lui a0,0x70570` and `c.nop`.
        let code = [0x01, 0x00, 0x57, 0x75, 0x05, 0x0c, 0x37, 0x05, 0x57, 0x70, 0x01, 0x00];
        assert_eq!(vsetvl_offsets(Xlen::Rv64, &code), [2]);
    }
}
