//! Reads which libraries an ELF needs, so that a failure of the guest's loader can be explained.

use object::read::elf::{Dyn, FileHeader};
use object::{Endianness, FileKind, elf};

/// No more of one file's names than this are read.
const MAX_NAMES: usize = 1024;

/// The names in an ELF's dynamic section. A file whose sections are missing or damaged has none.
#[derive(Default)]
pub(crate) struct Needs<'a> {
    /// The name by which other objects need this one, which ELF calls its `SONAME`.
    pub own_name: Option<&'a [u8]>,
    pub libraries: Vec<&'a [u8]>,
}

impl<'a> Needs<'a> {
    pub fn read(bytes: &'a [u8]) -> Self {
        let needs = match FileKind::parse(bytes) {
            Ok(FileKind::Elf32) => Self::parse::<elf::FileHeader32<Endianness>>(bytes),
            _ => Self::parse::<elf::FileHeader64<Endianness>>(bytes),
        };
        needs.unwrap_or_default()
    }

    fn parse<Header: FileHeader<Endian = Endianness>>(bytes: &'a [u8]) -> Option<Self> {
        let endian = Endianness::Little;
        let sections = Header::parse(bytes).ok()?.sections(endian, bytes).ok()?;
        let (entries, strings) = sections.dynamic(endian, bytes).ok()??;
        let strings = sections.strings(endian, bytes, strings).ok()?;
        let names = |tag| {
            let tagged = entries.iter().filter(move |entry| entry.d_tag(endian) == tag);
            tagged.filter_map(|entry| entry.string(endian, strings).ok()).take(MAX_NAMES)
        };
        Some(Self { own_name: names(elf::DT_SONAME).next(), libraries: names(elf::DT_NEEDED).collect() })
    }
}
