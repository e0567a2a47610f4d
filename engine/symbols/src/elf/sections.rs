//! The sections of an ELF that take up memory. This module knows their names and addresses, and not their contents.

use std::ops::Range;

use object::{Object, ObjectKind, ObjectSection, ObjectSegment, SectionKind};

struct Section {
    name: String,
    range: Range<u64>,
    /// The section starts here in the file, unless it is all zeros.
    offset: Option<u64>,
    is_code: bool,
    /// `.tbss` takes no room, and shares its addresses with the next section.
    takes_room: bool,
}

pub(crate) struct Sections {
    loaded: Vec<Section>,
}

impl Sections {
    pub fn read(file: &object::File, bias: u64) -> Self {
        let range = |address: u64, size| address.wrapping_add(bias)..address.wrapping_add(bias).saturating_add(size);
        // Sections that are not loaded have address 0, but so may the code of a program for bare metal.
        let loaded = file.sections().filter(|section| section.address() != 0 || section.kind() == SectionKind::Text);
        let loaded = loaded.map(|section| Section {
            name: section.name().unwrap_or_default().to_owned(),
            range: range(section.address(), section.size()),
            offset: section.file_range().map(|(offset, _)| offset),
            is_code: section.kind() == SectionKind::Text,
            takes_room: section.kind() != SectionKind::UninitializedTls,
        });
        let mut loaded: Vec<_> = loaded.collect();
        // A library needs no section headers, and then its segments have to say where its code is.
        if loaded.is_empty() && file.kind() == ObjectKind::Dynamic {
            loaded.extend(file.segments().map(|segment| Section {
                name: String::new(),
                range: range(segment.address(), segment.file_range().1),
                offset: Some(segment.file_range().0),
                is_code: segment.permissions().executable(),
                takes_room: true,
            }));
        }
        Self { loaded }
    }

    fn holder(&self, address: u64) -> Option<&Section> {
        self.loaded.iter().find(|section| section.takes_room && section.range.contains(&address))
    }

    /// Returns the offsets in the file from an address to the end of its section.
    pub fn file_span(&self, address: u64) -> Option<Range<u64>> {
        let Section { range, offset, .. } = self.holder(address)?;
        Some((*offset)?.checked_add(address - range.start)?..(*offset)?.checked_add(range.end - range.start)?)
    }

    /// Returns the addresses of the section with this name.
    pub fn named(&self, name: &str) -> Option<Range<u64>> {
        self.loaded.iter().find(|section| section.name == name).map(|section| section.range.clone())
    }

    /// Returns the addresses of the section that holds `address`.
    pub fn containing(&self, address: u64) -> Option<&Range<u64>> {
        self.holder(address).map(|section| &section.range)
    }

    /// Yields the name and the addresses of each section of instructions.
    pub fn code(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.loaded.iter().filter(|section| section.is_code).map(|section| (&*section.name, section.range.clone()))
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.loaded.iter().any(|section| section.is_code && section.range.contains(&address))
    }
}
