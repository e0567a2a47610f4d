//! The index of one compilation unit: its functions, its calls, and what has a name in it. It does not read DWARF.

use std::ops::Range;
use std::rc::Rc;

use gimli::UnitOffset;
use rustc_hash::FxHashMap;

use super::block::Block;
use crate::dwarf::entry::Die;

/// An entry that can be looked up by name.
pub(crate) struct Named {
    /// The name has no scopes.
    pub name: Rc<str>,
    pub die: Die,
    /// A local entry is declared within a function.
    pub is_local: bool,
}

/// The kinds of thing that are looked up by name. Each has its own list.
#[derive(Clone, Copy)]
pub(crate) enum Category {
    /// The globals include the static members of classes, and the static variables of functions.
    Global,
    /// These variables are only declared, as with `extern`. They have a type and no location.
    Extern,
    Type,
    Enumerator,
}

/// A call instruction that the compiler has described.
pub(crate) struct Call {
    /// This is the address after the instruction.
    pub end: u64,
    pub die: Die,
    pub is_tail: bool,
}

/// What a walk over a unit's entries finds, in the order of the entries.
#[derive(Default)]
pub(super) struct Declarations {
    pub functions: Vec<Block>,
    pub globals: Vec<Named>,
    pub externs: Vec<Named>,
    pub types: Vec<Named>,
    pub enumerators: Vec<Named>,
    pub calls: Vec<Call>,
    /// This maps an entry to the namespace, type or function that it is declared in, if there is one.
    pub parents: FxHashMap<UnitOffset, UnitOffset>,
}

pub(crate) struct UnitIndex {
    /// The calls among these are sorted by address.
    declared: Declarations,
    /// Each range of code is paired with the index of its function. They are sorted by address.
    code: Vec<(Range<u64>, usize)>,
}

impl UnitIndex {
    pub(super) fn new(mut declared: Declarations) -> Self {
        let mut code = Vec::new();
        for (index, function) in declared.functions.iter().enumerate() {
            code.extend(function.ranges.iter().map(|range| (range.clone(), index)));
        }
        code.sort_by_key(|(range, _)| range.start);
        declared.calls.sort_by_key(|call| call.end);
        Self { declared, code }
    }

    /// Returns the functions that have code of their own.
    pub fn functions(&self) -> &[Block] {
        &self.declared.functions
    }

    pub fn function_at(&self, pc: u64) -> Option<&Block> {
        let (range, index) = self.code[..self.code.partition_point(|(range, _)| range.start <= pc)].last()?;
        range.contains(&pc).then(|| &self.declared.functions[*index])
    }

    pub fn named(&self, category: Category) -> &[Named] {
        match category {
            Category::Global => &self.declared.globals,
            Category::Extern => &self.declared.externs,
            Category::Type => &self.declared.types,
            Category::Enumerator => &self.declared.enumerators,
        }
    }

    /// Returns the calls, sorted by address.
    pub fn calls(&self) -> &[Call] {
        &self.declared.calls
    }

    /// Finds the namespace, type or function that one of this unit's entries lies in.
    pub fn parent(&self, die: Die) -> Option<Die> {
        self.declared.parents.get(&die.offset).map(|&offset| Die { unit: die.unit, offset })
    }
}
