//! The program's code as assembly.

use kscript_machine::isa::{self, Flow, Immediate};
use kscript_machine::{Address, Register};

use crate::error::refuse;
use crate::{Debugger, Result, Where};

const MAX_INSTRUCTIONS: u64 = 1 << 20;
/// How many are given where no symbol says how long the function is.
const UNSIZED: u64 = 16;

pub struct Instruction {
    pub address: Address,
    pub size: u64,
    pub text: String,
    /// The symbol that holds it, and its offset there.
    pub symbol: Option<(String, u64)>,
    pub line: Option<(String, u32)>,
}

impl Debugger {
    /// Such as `0x11234 <main+12>`.
    pub(crate) fn code_name(&self, address: Address) -> String {
        match self.symbols.symbol_at(address.0).map(|symbol| (symbol.name(), address.0 - symbol.address)) {
            Some((name, 0)) => format!("{address} <{name}>"),
            Some((name, offset)) => format!("{address} <{name}+{offset}>"),
            None => address.to_string(),
        }
    }

    /// So many from a place on, or else the whole function there. The default place is the focused frame's.
    pub fn disassemble(&mut self, place: Option<Where>, count: Option<u64>) -> Result<Vec<Instruction>> {
        if count > Some(MAX_INSTRUCTIONS) {
            return refuse!("at most {MAX_INSTRUCTIONS} instructions are disassembled at once");
        }
        let (start, within) = match place {
            Some(Where::Address(address)) => (address.0, address.0),
            Some(Where::Named(name)) if let Ok(entry) = self.symbols.entry_of(name.trim()) => (entry, entry),
            Some(place) => self.resolve(&place).map(|sites| (sites[0].pc, sites[0].pc))?,
            None => match self.focused_frame()? {
                Some(frame) => (frame.pc.0, frame.scope.pc),
                None if self.launches.is_empty() => {
                    return refuse!("nothing has been launched: name a function or an address");
                }
                None => self.target.register(self.focus, Register::Pc).map(|pc| (pc, pc))?,
            },
        };
        let function = self.symbols.symbol_at(within).filter(|symbol| symbol.size > 0 && count.is_none());
        let (code, count) = match function {
            Some(function) => (function.address..function.address.saturating_add(function.size), MAX_INSTRUCTIONS),
            None => (start..u64::MAX, count.unwrap_or(UNSIZED)),
        };
        let (mut address, mut instructions) = (Address(code.start), Vec::new());
        while address.0 < code.end && (instructions.len() as u64) < count {
            match self.instruction(address) {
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

    pub(crate) fn instruction(&mut self, address: Address) -> Result<Instruction> {
        let (mut bytes, xlen) = ([0; 4], self.target.xlen());
        self.target.read(self.focus, address, &mut bytes[..2])?;
        let size = isa::length(u16::from_le_bytes([bytes[0], bytes[1]]));
        self.target.read(self.focus, address, &mut bytes[..size.into()])?;
        let word = u32::from_le_bytes(bytes);
        let mut text = isa::disassemble(xlen, address.0, word).unwrap_or_else(|| format!(".insn {size}, {word:#x}"));
        if let Some(jump) = isa::decode(xlen, word).filter(|jump| {
            matches!(jump.row.flow, Flow::Jump | Flow::Branch)
                && matches!(jump.row.form.immediate, Immediate::B | Immediate::J)
        }) {
            let target = self.code_name(Address(xlen.unsigned(address.0.wrapping_add_signed(jump.immediate.into()))));
            let mut operands = text.split(" #").next().unwrap_or_default().trim_end().rsplitn(2, [' ', ',']);
            text = format!("{}{target}", &text[..operands.nth(1).map_or(0, |before| before.len() + 1)]);
        }
        let symbol =
            self.symbols.symbol_at(address.0).map(|symbol| (symbol.name().to_string(), address.0 - symbol.address));
        let place = &self.places(address.0)[0];
        let line = place.file.as_ref().map(|file| file.name.clone()).zip(place.line);
        Ok(Instruction { address, size: size.into(), text, symbol, line })
    }
}
