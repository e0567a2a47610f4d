//! The views of memory and of assembly.

use base64::prelude::{BASE64_STANDARD, Engine};
use kscript_debugger::{Address, CoreId, Instruction, Where, printable};
use serde_json::{Value, json};

use crate::adapter::Adapter;
use crate::request::{Answer, Fields, Result};

const MAX_BYTES: u64 = 4 << 20;
const MAX_INSTRUCTIONS: u64 = 10_000;
/// The size of the pieces in which memory is mapped.
const PAGE: u64 = 4096;

/// An address with its `offset` and, after an `@`, the core whose local memory it is in.
pub(crate) fn reference(arguments: &Value, name: &str) -> Result<(Address, Option<i64>)> {
    let text = arguments.text(name)?;
    let (address, core) = text.split_once('@').map_or((text, None), |(address, core)| (address, core.parse().ok()));
    let address = address.strip_prefix("0x").map_or(address.parse(), |digits| u64::from_str_radix(digits, 16));
    let address = address.map_err(|_| format!("`{}` is no address", text.escape_debug()))?;
    Ok((Address(address.wrapping_add_signed(arguments["offset"].as_i64().unwrap_or(0))), core))
}

impl Adapter {
    fn memory(&self, arguments: &Value) -> Result<(Address, CoreId)> {
        let ((address, core), debugger) = (reference(arguments, "memoryReference")?, self.session.debugger());
        Ok((address, core.map_or(Ok(debugger.focus()), |core| debugger.core(core))?))
    }

    pub fn read_memory(&mut self, arguments: &Value) -> Answer {
        let ((address, core), count) = (self.memory(arguments)?, arguments.count("count")?.min(MAX_BYTES));
        let bytes = self.session.debugger().read_mapped(core, address, count);
        let (read, end) = (bytes.len() as u64, address.0.wrapping_add(bytes.len() as u64));
        let unreadable = (count - read).min(PAGE - end % PAGE);
        Ok(
            json!({ "address": address.to_string(), "data": BASE64_STANDARD.encode(bytes), "unreadableBytes": (unreadable > 0).then_some(unreadable) }),
        )
    }

    pub fn write_memory(&mut self, arguments: &Value) -> Answer {
        let ((address, core), bytes) = (self.memory(arguments)?, BASE64_STANDARD.decode(arguments.text("data")?)?);
        let count = bytes.len();
        self.session.debugger().write_bytes(core, address, bytes.into())?;
        self.notice_change()?;
        self.invalidate();
        Ok(json!({ "bytesWritten": count }))
    }

    fn decode(&self, address: Address) -> Option<Instruction> {
        self.session.debugger().disassemble(Some(Where::Address(address)), Some(1)).ok()?.pop()
    }

    fn instruction(&mut self, address: Address) -> Value {
        let Some(Instruction { size, text, symbol, line, .. }) = self.decode(address) else {
            return json!({ "address": address.to_string(), "instruction": "??", "presentationHint": "invalid" });
        };
        let focus = self.session.debugger().focus();
        let bytes: Vec<_> = self
            .session
            .debugger()
            .read_mapped(focus, address, size)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let (source, line) =
            line.map(|(file, line)| (self.source(&file), line.saturating_sub(self.client.shifts[0]))).unzip();
        let symbol = symbol.map(|(name, _)| printable(&name));
        json!({ "address": address.to_string(), "instruction": printable(&text), "instructionBytes": bytes.join(" "), "symbol": symbol, "location": source, "line": line })
    }

    /// The start of the instruction so many before this one. Lengths can be read only forwards, so it starts well before,
    /// and keeps to any function's start on the way.
    fn go_back(&mut self, from: Address, count: u64) -> Address {
        let (mut starts, mut at) = (Vec::new(), from.0.wrapping_sub(4 * count + 64));
        while from.0.wrapping_sub(at) as i64 > 0 {
            starts.push(at);
            at = at.wrapping_add(self.size_at(Address(at), from));
        }
        Address(starts[starts.len() - count as usize])
    }

    /// It never reaches over `anchor` or a function's start.
    fn size_at(&mut self, address: Address, anchor: Address) -> u64 {
        let middle = Address(address.0.wrapping_add(2));
        let is_start =
            middle == anchor || self.decode(middle).is_some_and(|inner| matches!(inner.symbol, Some((_, 0))));
        self.decode(address).filter(|_| !is_start).map_or(2, |instruction| instruction.size)
    }

    pub fn disassemble(&mut self, arguments: &Value) -> Answer {
        let (anchor, _) = reference(arguments, "memoryReference")?;
        let (skipped, count) =
            (arguments["instructionOffset"].as_i64().unwrap_or(0), arguments.count("instructionCount")?);
        if count.max(skipped.unsigned_abs()) > MAX_INSTRUCTIONS {
            return Err(format!("at most {MAX_INSTRUCTIONS} instructions are disassembled at once").into());
        }
        let mut address = if skipped < 0 { self.go_back(anchor, skipped.unsigned_abs()) } else { anchor };
        let instructions = (0..skipped.max(0) as u64 + count).map(|_| {
            let instruction = self.instruction(address);
            address.0 = address.0.wrapping_add(self.size_at(address, anchor));
            instruction
        });
        Ok(json!({ "instructions": instructions.skip(skipped.max(0) as usize).collect::<Vec<_>>() }))
    }
}
