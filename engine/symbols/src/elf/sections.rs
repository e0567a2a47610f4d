//! The sections of an ELF that take up memory. This module knows their names and addresses, and not their contents.

use std::ops::Range;

use object::{Object, ObjectSection, SectionKind};

struct Section {
    name: String,
    range: Range<u64>,
    is_code: bool,
}

pub(crate) struct Sections {
    loaded: Vec<Section>,
}

impl Sections {
    pub fn read(file: &object::File) -> Self {
        // Sections that are not loaded have address 0, but so may the code of a program for bare metal.
        let loaded = file.sections().filter(|section| section.address() != 0 || section.kind() == SectionKind::Text);
        let loaded = loaded.map(|section| Section {
            name: section.name().unwrap_or_default().to_owned(),
            range: section.address()..section.address().saturating_add(section.size()),
            is_code: section.kind() == SectionKind::Text,
        });
        Self { loaded: loaded.collect() }
    }

    /// Returns the addresses of the section with this name.
    pub fn named(&self, name: &str) -> Option<Range<u64>> {
        self.loaded.iter().find(|section| section.name == name).map(|section| section.range.clone())
    }

    /// Returns the addresses of the section that holds `address`.
    pub fn containing(&self, address: u64) -> Option<&Range<u64>> {
        self.loaded.iter().map(|section| &section.range).find(|range| range.contains(&address))
    }

    /// Yields the name and the addresses of each section of instructions.
    pub fn code(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.loaded.iter().filter(|section| section.is_code).map(|section| (&*section.name, section.range.clone()))
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.loaded.iter().any(|section| section.is_code && section.range.contains(&address))
    }
}
