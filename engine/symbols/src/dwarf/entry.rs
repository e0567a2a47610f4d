//! Short names for gimli's types, and readers for the attributes of one debugging information entry (DIE).

use gimli::{DwAt, UnitOffset};

pub(crate) type Reader = gimli::EndianRcSlice<gimli::LittleEndian>;
pub(crate) type Entry = gimli::DebuggingInformationEntry<Reader>;
pub(crate) type Attribute = gimli::AttributeValue<Reader>;
/// The code of a DWARF expression, which is a program for a stack machine.
pub(crate) type Bytecode = gimli::Expression<Reader>;

/// Identifies one of a program's objects. They are numbered in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(u32);

impl ObjectId {
    pub const EXECUTABLE: Self = Self(0);

    pub(crate) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Identifies one compilation unit within a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct UnitId {
    pub object: ObjectId,
    index: u32,
}

impl UnitId {
    pub fn new(object: ObjectId, index: usize) -> Self {
        Self { object, index: index as u32 }
    }

    /// Returns the unit's position among those of its object.
    #[inline]
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// Returns a number that no other unit of the program has.
    pub fn key(self) -> usize {
        self.object.index().rotate_right(16) | self.index()
    }
}

/// Identifies one debugging information entry within a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Die {
    pub unit: UnitId,
    pub offset: UnitOffset,
}

impl Die {
    /// Identifies an entry that was read from `unit`.
    pub fn of(unit: UnitId, entry: &Entry) -> Self {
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
