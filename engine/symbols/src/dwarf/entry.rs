//! Short names for gimli's types, and readers for the attributes of one debugging information entry (DIE).

use gimli::{DwAt, UnitOffset};

pub(crate) type Reader = gimli::EndianRcSlice<gimli::LittleEndian>;
pub(crate) type Entry = gimli::DebuggingInformationEntry<Reader>;
pub(crate) type Attribute = gimli::AttributeValue<Reader>;
/// The code of a DWARF expression, which is a program for a stack machine.
pub(crate) type Bytecode = gimli::Expression<Reader>;

/// Identifies one debugging information entry within an ELF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Die {
    pub unit: usize,
    pub offset: UnitOffset,
}

impl Die {
    /// Identifies an entry that was read from `unit`.
    pub fn of(unit: usize, entry: &Entry) -> Self {
        Self { unit, offset: entry.offset() }
    }
}

/// Reads an attribute that holds an unsigned number.
pub(crate) fn unsigned(entry: &Entry, name: DwAt) -> Option<u64> {
    entry.attr(name)?.udata_value()
}

/// Returns a constant's bits, whether it is stored as signed or as unsigned.
pub(crate) fn constant(value: &Attribute) -> Option<u64> {
    value.udata_value().or_else(|| Some(value.sdata_value()? as u64))
}

/// Reads an attribute of DWARF 5, or else the GNU extension that stood for it in earlier versions.
pub(crate) fn standard_or_gnu(entry: &Entry, standard: DwAt, gnu: DwAt) -> Option<Attribute> {
    entry.attr_value(standard).or_else(|| entry.attr_value(gnu))
}
