//! Shows the program's code as assembly, with symbols and lines. It does not choose which code to show.

use std::ops::Range;

use kscript_isa::Opcode;
use kscript_machine::{Address, CoreId};

use crate::error::Result;
use crate::program::Program;
use crate::target::State;

pub struct Instruction {
    pub address: Address,
    pub size: u64,
    pub text: String,
    /// The symbol that holds the instruction, and the instruction's offset in it.
    pub symbol: Option<(String, u64)>,
    /// The name of the source file, and the line in it.
    pub line: Option<(String, u32)>,
}

/// Disassembles at most `count` instructions of `code`. It ends early at unmapped memory, unless that is all there is.
pub(crate) fn disassemble_range(
    target: &mut dyn State,
    program: &Program,
    core: CoreId,
    code: Range<u64>,
    count: u64,
) -> Result<Vec<Instruction>> {
    let mut address = Address(code.start);
    let mut instructions = Vec::new();
    while address.0 < code.end && (instructions.len() as u64) < count {
        match disassemble_one(target, program, core, address) {
            Ok(instruction) => {
                address = address.offset(instruction.size);
                instructions.push(instruction);
            }
            Err(error) if instructions.is_empty() => return Err(error),
            Err(_) => break,
        }
    }
    Ok(instructions)
}

pub(crate) fn disassemble_one(
    target: &mut dyn State,
    program: &Program,
    core: CoreId,
    address: Address,
) -> Result<Instruction> {
    let mut bytes = [0; 4];
    target.read(core, address, &mut bytes[..2])?;
    let size = kscript_isa::length(u16::from_le_bytes([bytes[0], bytes[1]]));
    target.read(core, address, &mut bytes[..size.into()])?;
    Ok(describe(program, address, u32::from_le_bytes(bytes), size))
}

/// Reads the bits and the size of an instruction from the file that has it, which outlasts the processes that ran it.
pub(crate) fn word_in_file(program: &Program, address: u64) -> Option<(u32, u8)> {
    let code = program.symbols().code_at(address)?;
    let size = kscript_isa::length(u16::from_le_bytes(*code.first_chunk()?));
    let mut bytes = [0; 4];
    bytes[..size.into()].copy_from_slice(code.get(..size.into())?);
    Some((u32::from_le_bytes(bytes), size))
}

pub(crate) fn disassemble_in_file(program: &Program, address: Address) -> Option<Instruction> {
    word_in_file(program, address.0).map(|(word, size)| describe(program, address, word, size))
}

fn describe(program: &Program, address: Address, word: u32, size: u8) -> Instruction {
    let xlen = program.image().xlen;
    let mut text =
        kscript_isa::disassemble(xlen, address.0, word).unwrap_or_else(|| format!(".insn {size}, {word:#x}"));
    if let Some(jump) = kscript_isa::decode(xlen, word)
        && matches!(jump.row.opcode, Opcode::Jal | Opcode::Branch(_))
    {
        let destination = Address(xlen.unsigned(address.0.wrapping_add_signed(jump.immediate.into())));
        text = with_last_operand(&text, &program.code_name(destination));
    }
    let symbol = program.symbols().symbol_at(address.0);
    let innermost = &program.frames_at(address.0)[0];
    Instruction {
        address,
        size: size.into(),
        text,
        symbol: symbol.map(|symbol| (symbol.name().to_string(), address.0 - symbol.address)),
        line: innermost.file.as_ref().map(|file| file.name.clone()).zip(innermost.line),
    }
}

/// Replaces the last operand in a line of assembly, and drops any comment after it.
fn with_last_operand(text: &str, operand: &str) -> String {
    let code = text.split(" #").next().unwrap_or_default().trim_end();
    let start = code.rfind([' ', ',']).map_or(0, |separator| separator + 1);
    format!("{}{operand}", &code[..start])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jumps_offset_and_comment_give_way_to_its_destination() {
        assert_eq!(with_last_operand("beq a0,a1,8   # 0x1008", "0x1008 <f>"), "beq a0,a1,0x1008 <f>");
        assert_eq!(with_last_operand("j -4", "0xffc"), "j 0xffc");
    }
}
