//! The indexes of all the units, each built on first use, and the searches by address that go through them.

use std::cell::OnceCell;
use std::rc::Rc;

use super::block::Block;
use super::scope::Scope;
use super::unit::{Category, Named, UnitIndex};
use super::walk;
use crate::base::error::{Error, Result};
use crate::dwarf::entry::UnitId;
use crate::dwarf::units::Units;
use crate::elf::file::Elf;

pub(crate) struct Index {
    elf: Rc<Elf>,
    units: Rc<Units>,
    indexes: Vec<OnceCell<Result<UnitIndex>>>,
}

impl Index {
    pub fn new(elf: &Rc<Elf>, units: &Rc<Units>) -> Self {
        let indexes = (0..units.count()).map(|_| OnceCell::new()).collect();
        Self { elf: elf.clone(), units: units.clone(), indexes }
    }

    pub fn of_unit(&self, unit: UnitId) -> Result<&UnitIndex> {
        let build = || walk::declarations(&self.elf, &self.units, unit).map(UnitIndex::new);
        self.indexes[unit.index()].get_or_init(build).as_ref().map_err(Error::clone)
    }

    /// Returns the index of the unit whose code holds `pc`, unless that unit is damaged.
    pub fn unit_at(&self, pc: u64) -> Option<&UnitIndex> {
        self.of_unit(self.units.containing(pc)?).ok()
    }

    /// Yields the index of each unit that is not damaged. The unit at `near` comes first, so that a search which
    /// succeeds there builds no other index.
    pub fn all_units(&self, near: Option<u64>) -> impl Iterator<Item = &UnitIndex> {
        let first = near.and_then(|pc| self.units.containing(pc));
        let others = self.units.ids().filter(move |&unit| Some(unit) != first);
        first.into_iter().chain(others).filter_map(|unit| self.of_unit(unit).ok())
    }

    /// Yields everything of one category in the program, starting with the unit at `near`.
    pub fn all_named(&self, category: Category, near: Option<u64>) -> impl Iterator<Item = &Named> {
        self.all_units(near).flat_map(move |unit| unit.named(category))
    }

    pub fn all_functions(&self) -> impl Iterator<Item = &Block> {
        self.all_units(None).flat_map(UnitIndex::functions)
    }

    /// Finds the function whose own code holds `pc`. Code that was inlined counts as its caller's.
    pub fn function_at(&self, pc: u64) -> Option<&Block> {
        self.unit_at(pc)?.function_at(pc)
    }

    pub fn function_starting_at(&self, entry: u64) -> Option<&Block> {
        self.function_at(entry).filter(|function| function.entry == entry)
    }

    /// Returns the blocks that hold `pc`, from the function inwards.
    pub fn blocks_at(&self, pc: u64) -> Vec<&Block> {
        self.function_at(pc).map(|function| function.path(pc)).unwrap_or_default()
    }

    /// Returns the blocks of one frame, innermost first. The last is the frame's function or inlined call.
    pub fn blocks_of(&self, scope: &Scope) -> Vec<&Block> {
        let mut blocks = self.blocks_at(scope.source_pc);
        blocks.reverse();
        blocks.split_inclusive(|block| block.is_frame).nth(scope.inlined).unwrap_or_default().to_vec()
    }

    /// Finds the function or inlined call that a scope's frame belongs to.
    pub fn frame_of(&self, scope: &Scope) -> Option<&Block> {
        self.blocks_of(scope).pop()
    }

    /// Returns the scope at `pc` of the frame that holds a block. `depth` is the block's position in
    /// [`Self::blocks_at`], and `None` stands for the innermost.
    pub fn scope_at_depth(&self, pc: u64, depth: Option<usize>) -> Scope {
        let blocks = self.blocks_at(pc);
        let within = depth.and_then(|depth| blocks.get(depth + 1..)).unwrap_or_default();
        Scope { inlined: within.iter().filter(|block| block.is_frame).count(), ..Scope::at(pc) }
    }

    /// Returns the position of a block in [`Self::blocks_at`] of its own entry.
    pub fn depth_at_entry(&self, block: &Block) -> Option<usize> {
        self.blocks_at(block.entry).iter().position(|other| other.die == block.die)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{entry_of, object, scope_of};

    #[test]
    fn a_function_has_the_code_of_its_symbol() {
        let object = object("calls.elf");
        let code = object.elf().symbols().named("factorial").unwrap().range();
        let function = object.index().function_at(code.end - 1).unwrap();
        assert_eq!(function.entry, code.start);
        assert_eq!(function.ranges, std::slice::from_ref(&code));
        assert!(object.index().function_starting_at(code.start + 2).is_none());
    }

    #[test]
    fn an_inlined_call_is_a_frame_within_its_caller() {
        let object = object("calls.elf");
        let inner = scope_of(&object, "calls.c", "int area =");
        let frame = |inlined| object.index().frame_of(&Scope { inlined, ..inner });
        assert_eq!(object.units().name(frame(0).unwrap().die).as_deref(), Some("squared"));
        assert_eq!(frame(1).unwrap().entry, entry_of(&object, "walk"));
        assert!(frame(2).is_none());
    }

    #[test]
    fn a_static_local_is_a_global_and_an_automatic_one_is_not() {
        let object = object("values.elf");
        let global = |name: &str| object.index().all_named(Category::Global, None).find(|item| *item.name == *name);
        assert!(!global("grid").unwrap().is_local);
        assert!(global("calls").unwrap().is_local);
        assert!(global("third").is_none());
    }
}
