//! Lists the instructions around an address for the editor's disassembly view.

use kscript_api::Session;
use kscript_debugger::{Address, Instruction, Where, printable};
use serde_json::{Value, json};

use super::memory::MemoryReference;
use super::sources::Sources;
use crate::protocol::{Answer, Client, Fields};

const MAX_INSTRUCTIONS: u64 = 10_000;
/// The bytes in a compressed instruction, and in a full one.
const SHORTEST: u64 = 2;
const LONGEST: u64 = 4;
/// Decoding that starts in the middle of an instruction nearly always falls into step within this many bytes.
const RUN_UP: u64 = 64;

/// Answers `disassemble` with exactly as many instructions as it asks for, valid or not.
pub(crate) fn list(session: &Session, client: Client, arguments: &Value, sources: &mut Sources) -> Answer {
    let anchor = MemoryReference::read(arguments, "memoryReference")?.address();
    let offset = arguments["instructionOffset"].as_i64().unwrap_or(0);
    let count = arguments.unsigned("instructionCount")?;
    if count.max(offset.unsigned_abs()) > MAX_INSTRUCTIONS {
        return Err(format!("at most {MAX_INSTRUCTIONS} instructions are disassembled at once").into());
    }
    let code = Code { session, anchor };
    let mut address = code.address_at(offset);
    let mut instructions = Vec::new();
    for _ in 0..count {
        instructions.push(code.describe(address, client, sources));
        address = code.next(address);
    }
    Ok(json!({ "instructions": instructions }))
}

/// The program's code, seen from an address at which an instruction is known to start.
struct Code<'a> {
    session: &'a Session,
    anchor: Address,
}

impl Code<'_> {
    fn decode(&self, address: Address) -> Option<Instruction> {
        self.session.debugger().disassemble(Some(Where::Address(address)), Some(1)).ok()?.pop()
    }

    /// Returns where the instruction after this one starts. It never skips the anchor or the start of a function.
    fn next(&self, address: Address) -> Address {
        let middle = Address(address.0.wrapping_add(SHORTEST));
        let starts_function = self.decode(middle).is_some_and(|inner| matches!(inner.symbol, Some((_, 0))));
        match self.decode(address) {
            Some(instruction) if middle != self.anchor && !starts_function => {
                Address(address.0.wrapping_add(instruction.size))
            }
            _ => middle,
        }
    }

    /// Returns the address that lies `offset` instructions after the anchor, or before it if `offset` is negative.
    fn address_at(&self, offset: i64) -> Address {
        if offset >= 0 {
            return (0..offset).fold(self.anchor, |address, _| self.next(address));
        }
        // Lengths can be read only forwards, so this starts well before the anchor and walks up to it.
        let count = offset.unsigned_abs();
        let mut address = Address(self.anchor.0.wrapping_sub(LONGEST * count + RUN_UP));
        let mut starts = Vec::new();
        while self.anchor.0.wrapping_sub(address.0) as i64 > 0 {
            starts.push(address);
            address = self.next(address);
        }
        starts[starts.len() - count as usize]
    }

    /// Describes the instruction at an address as the protocol's `DisassembledInstruction`.
    fn describe(&self, address: Address, client: Client, sources: &mut Sources) -> Value {
        let Some(Instruction { size, text, symbol, line, .. }) = self.decode(address) else {
            return json!({ "address": address.to_string(), "instruction": "??", "presentationHint": "invalid" });
        };
        let focus = self.session.debugger().focus();
        let bytes = self.session.debugger().read_mapped(focus, address, size);
        let digits: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        json!({
            "address": address.to_string(),
            "instruction": printable(&text),
            "instructionBytes": digits.join(" "),
            "symbol": symbol.map(|(name, _)| printable(&name)),
            "location": line.as_ref().map(|(file, _)| sources.describe(file)),
            "line": line.as_ref().map(|&(_, line)| client.editor_line(line)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::crew;

    #[test]
    fn going_back_finds_the_instructions_that_going_forwards_found() {
        let session = crew();
        let mut sources = Sources::new(session.clone(), Client::default());
        let mut listing = |from: &Value, offset: i64| {
            let arguments = json!({ "memoryReference": from, "instructionOffset": offset, "instructionCount": 40 });
            list(&session, Client::default(), &arguments, &mut sources).unwrap()["instructions"].take()
        };
        let forwards = listing(&json!("0x80000000"), 0);
        assert_eq!(forwards[0]["symbol"], "_start");
        assert_eq!(listing(&forwards[30]["address"], -30), forwards);
        assert_eq!(listing(&forwards[0]["address"], 5)[0], forwards[5]);
        assert_eq!(listing(&json!("0"), -1)[0]["presentationHint"], "invalid");
    }
}
