//! Reads and writes the program's memory for the editor's hex view.

use base64::prelude::{BASE64_STANDARD, Engine};
use kscript_api::Session;
use kscript_debugger::{Address, CoreId, Debugger};
use serde_json::{Value, json};

use super::variables::Variables;
use crate::protocol::{Answer, Fields, Result};

/// The most bytes that one request reads.
const MAX_BYTES: u64 = 4 << 20;
/// Memory is mapped in pages of this size.
const PAGE_SIZE: u64 = 4096;

/// An address as the editor holds it. It is written `ADDRESS`, or `ADDRESS@CORE` if it is in that core's local memory.
#[derive(Debug, PartialEq)]
pub(crate) struct MemoryReference {
    address: Address,
    core: Option<i64>,
}

impl MemoryReference {
    /// Reads the reference in the field `name`, and adds the field `offset` to it.
    pub fn read(arguments: &Value, name: &str) -> Result<Self> {
        let text = arguments.text(name)?;
        let (number, core) = match text.split_once('@') {
            Some((number, core)) => (number, core.parse().ok()),
            None => (text, None),
        };
        let base = match number.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => number.parse(),
        };
        let base = base.map_err(|_| format!("`{}` is not an address", text.escape_debug()))?;
        Ok(Self { address: Address(base.wrapping_add_signed(arguments["offset"].as_i64().unwrap_or(0))), core })
    }

    pub fn address(&self) -> Address {
        self.address
    }

    /// Returns the core whose memory is meant, which is the one in focus if the reference names none.
    fn core(&self, debugger: &Debugger) -> Result<CoreId> {
        match self.core {
            Some(number) => Ok(debugger.core(number)?),
            None => Ok(debugger.focus()),
        }
    }
}

/// Answers `readMemory` with the bytes up to the first that is not mapped.
pub(crate) fn read(session: &Session, arguments: &Value) -> Answer {
    let reference = MemoryReference::read(arguments, "memoryReference")?;
    let core = reference.core(&session.debugger())?;
    let count = arguments.unsigned("count")?.min(MAX_BYTES);
    let bytes = session.debugger().read_mapped(core, reference.address, count);
    // The editor skips the bytes that are said to be unreadable. The next page may be mapped, so it is not among them.
    let end = reference.address.0.wrapping_add(bytes.len() as u64);
    let unreadable = (count - bytes.len() as u64).min(PAGE_SIZE - end % PAGE_SIZE);
    Ok(json!({
        "address": reference.address.to_string(),
        "data": BASE64_STANDARD.encode(bytes),
        "unreadableBytes": (unreadable > 0).then_some(unreadable),
    }))
}

/// Answers `writeMemory`. The write may change any of the `variables` that the editor shows.
pub(crate) fn write(session: &Session, arguments: &Value, variables: &Variables) -> Answer {
    let reference = MemoryReference::read(arguments, "memoryReference")?;
    let core = reference.core(&session.debugger())?;
    let bytes = BASE64_STANDARD.decode(arguments.text("data")?)?;
    let count = bytes.len();
    session.debugger().write_bytes(core, reference.address, bytes.into())?;
    variables.report_write()?;
    Ok(json!({ "bytesWritten": count }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::crew;

    #[test]
    fn a_reference_may_have_a_core_and_an_offset() {
        let parse = |text: &str| MemoryReference::read(&json!({ "at": text, "offset": -1 }), "at").ok();
        assert_eq!(parse("0x20@3"), Some(MemoryReference { address: Address(31), core: Some(3) }));
        assert_eq!(parse("20"), Some(MemoryReference { address: Address(19), core: None }));
        assert_eq!(parse("main"), None);
    }

    #[test]
    fn unmapped_memory_is_unreadable_to_the_end_of_its_page() {
        let answer = read(&crew(), &json!({ "memoryReference": "0x10", "count": 10000 })).unwrap();
        assert_eq!((&answer["data"], &answer["unreadableBytes"]), (&json!(""), &json!(4080)));
    }
}
