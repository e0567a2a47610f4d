//! Reads the list of registers from a target description, the XML files in which a stub describes its target.
//!
//! This module does not know how the files are fetched.

use quick_xml::events::{BytesStart, Event};

use crate::error::{Error, Result};

/// The most files in one description. The limit also ends a file that includes itself.
const MAX_FILES: usize = 64;
const MAX_REGISTERS: usize = 1 << 14;
const MAX_BITS: u32 = 1 << 16;

/// A register of the target's.
#[derive(Clone, Debug, PartialEq)]
pub struct Register {
    pub name: String,
    /// The number by which `p` and `P` packets name the register.
    pub number: u32,
    pub bytes: usize,
}

/// Lists the registers in the order of the text. `root` is the text of `target.xml`, and `fetch` gets an included file.
pub(crate) fn read_registers(root: &[u8], fetch: impl FnMut(&str) -> Result<Vec<u8>>) -> Result<Vec<Register>> {
    let mut parser = Parser { fetch, registers: Vec::new(), files_read: 1 };
    parser.parse(root)?;
    Ok(parser.registers)
}

struct Parser<F> {
    fetch: F,
    registers: Vec<Register>,
    files_read: usize,
}

impl<F: FnMut(&str) -> Result<Vec<u8>>> Parser<F> {
    fn parse(&mut self, text: &[u8]) -> Result<()> {
        let mut reader = quick_xml::Reader::from_reader(text);
        loop {
            match reader.read_event().map_err(unreadable)? {
                Event::Eof => return Ok(()),
                _ if self.registers.len() > MAX_REGISTERS => {
                    return Err(unreadable(format!("it has more than {MAX_REGISTERS}")));
                }
                Event::Start(element) | Event::Empty(element) => match element.local_name().as_ref() {
                    b"reg" => self.add_register(&element)?,
                    b"include" => self.include(&attribute(&element, "href")?.unwrap_or_default())?,
                    _ => {}
                },
                _ => {}
            }
        }
    }

    fn include(&mut self, file: &str) -> Result<()> {
        self.files_read += 1;
        if self.files_read > MAX_FILES {
            return Err(unreadable(format!("it has more than {MAX_FILES} files")));
        }
        let text = (self.fetch)(file)?;
        self.parse(&text)
    }

    /// Adds a `<reg>`. One that gives no number has the number after the previous register's.
    fn add_register(&mut self, element: &BytesStart) -> Result<()> {
        let name = attribute(element, "name")?;
        let bits = numeric_attribute(element, "bitsize")?;
        let (Some(name), Some(bits @ 1..=MAX_BITS)) = (name, bits) else {
            return Err(unreadable(format!("a register needs a name, and a size of 1 to {MAX_BITS} bits")));
        };
        let next_number = self.registers.last().map_or(0, |previous| previous.number.saturating_add(1));
        let number = numeric_attribute(element, "regnum")?.unwrap_or(next_number);
        self.registers.push(Register { name, number, bytes: bits.div_ceil(8) as usize });
        Ok(())
    }
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::Protocol(format!("its description of the registers cannot be read: {why}"))
}

fn attribute(element: &BytesStart, name: &str) -> Result<Option<String>> {
    let found = element.try_get_attribute(name).map_err(unreadable)?;
    Ok(found.map(|found| String::from_utf8_lossy(&found.value).into_owned()))
}

/// Reads an attribute that is a decimal number, or a hexadecimal one after `0x`.
fn numeric_attribute(element: &BytesStart, name: &str) -> Result<Option<u32>> {
    let Some(text) = attribute(element, name)? else { return Ok(None) };
    let number = match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    };
    number.map(Some).map_err(|_| unreadable(format!("a `{name}` is not a number")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_go_on_from_the_previous_register_across_files() {
        let root =
            br#"<target><reg name="a" bitsize="64"/><xi:include href="more.xml"/><reg name="c" bitsize="9"/></target>"#;
        let fetch = |file: &str| {
            assert_eq!(file, "more.xml");
            Ok(br#"<reg name="b" bitsize="32" regnum="0x41"></reg>"#.to_vec())
        };
        let registers = read_registers(root, fetch).unwrap();
        let summary: Vec<_> =
            registers.iter().map(|register| (&*register.name, register.number, register.bytes)).collect();
        assert_eq!(summary, [("a", 0, 8), ("b", 65, 4), ("c", 66, 2)]);
    }

    #[test]
    fn a_bad_description_says_what_is_wrong() {
        for (text, cause) in [
            (r#"<include href="itself"/>"#, "more than 64 files"),
            (r#"<reg name="a" bitsize="0"/>"#, "a size of 1 to"),
            (r#"<reg bitsize="8"/>"#, "needs a name"),
            (r#"<reg name="a" bitsize="8" regnum="one"/>"#, "a `regnum` is not a number"),
        ] {
            let error = read_registers(text.as_bytes(), |_| Ok(text.into())).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
