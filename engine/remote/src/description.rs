//! The registers in a target's description.

use quick_xml::events::{BytesStart, Event};

use crate::{Error, Result};

/// A description may include so many files in all, which also ends one that includes itself.
const MAX_FILES: usize = 64;
const MAX_REGISTERS: usize = 1 << 14;
const MAX_BITS: u32 = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Register {
    pub name: String,
    pub number: u32,
    pub bytes: usize,
}

fn bad(why: impl std::fmt::Display) -> Error {
    Error::Protocol(format!("its description of the registers cannot be read: {why}"))
}

fn attribute(element: &BytesStart, name: &str) -> Result<Option<String>> {
    Ok(element.try_get_attribute(name).map_err(bad)?.map(|found| String::from_utf8_lossy(&found.value).into_owned()))
}

fn register(element: &BytesStart, previous: Option<&Register>) -> Result<Register> {
    let number = |name| -> Result<Option<u32>> {
        let parse =
            |text: String| text.strip_prefix("0x").map_or(text.parse(), |digits| u32::from_str_radix(digits, 16));
        attribute(element, name)?.map(parse).transpose().map_err(|_| bad(format!("a `{name}` is no number")))
    };
    let Some((name, bits @ 1..=MAX_BITS)) = attribute(element, "name")?.zip(number("bitsize")?) else {
        return Err(bad(format!("a register needs a name, and a size of 1 to {MAX_BITS} bits")));
    };
    let next = previous.map_or(0, |previous| previous.number.saturating_add(1));
    Ok(Register { name, number: number("regnum")?.unwrap_or(next), bytes: bits.div_ceil(8) as usize })
}

pub(crate) struct Description<'a> {
    pub fetch: &'a mut dyn FnMut(&str) -> Result<Vec<u8>>,
    pub registers: Vec<Register>,
    pub files: usize,
}

impl Description<'_> {
    pub fn read(&mut self, file: &str) -> Result<()> {
        self.files += 1;
        if self.files > MAX_FILES {
            return Err(bad(format!("it has more than {MAX_FILES} files")));
        }
        let text = (self.fetch)(file)?;
        let mut reader = quick_xml::Reader::from_reader(&text[..]);
        loop {
            match reader.read_event().map_err(bad)? {
                Event::Eof => return Ok(()),
                _ if self.registers.len() > MAX_REGISTERS => {
                    return Err(bad(format!("it has more than {MAX_REGISTERS}")));
                }
                Event::Start(element) | Event::Empty(element) => match element.local_name().as_ref() {
                    b"reg" => self.registers.push(register(&element, self.registers.last())?),
                    b"include" => self.read(&attribute(&element, "href")?.unwrap_or_default())?,
                    _ => {}
                },
                _ => {}
            }
        }
    }
}
