//! Walks one unit's tree of entries, and collects what its index needs. It looks at no other unit's index.

use gimli::{AttributeValue, DwAt, EntriesTreeNode, UnitOffset};

use super::block::{Block, CallPlace};
use super::unit::{Call, Declarations, Named};
use crate::base::error::{Error, Result};
use crate::dwarf::entry::{Die, Entry, Reader, UnitId, unsigned};
use crate::dwarf::units::Units;
use crate::elf::file::Elf;

/// Entries may nest this deeply. The limit keeps a damaged file from overflowing the stack.
const MAX_DEPTH: usize = 200;

pub(super) fn declarations(elf: &Elf, units: &Units, unit: UnitId) -> Result<Declarations> {
    let mut walk = Walk { elf, units, unit, found: Declarations::default() };
    walk.children(units.get(unit).entries_tree(None)?.root()?, None, None, 0)?;
    Ok(walk.found)
}

struct Walk<'a> {
    elf: &'a Elf,
    units: &'a Units,
    unit: UnitId,
    found: Declarations,
}

impl Walk<'_> {
    /// Visits a node's children. `parent` is the enclosing namespace, type or function, and `block` the enclosing code.
    fn children(
        &mut self,
        node: EntriesTreeNode<Reader>,
        parent: Option<UnitOffset>,
        mut block: Option<&mut Block>,
        depth: usize,
    ) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::Damaged(format!("entries nest more than {MAX_DEPTH} deep")));
        }
        let mut children = node.children();
        while let Some(child) = children.next()? {
            match (child.entry().tag(), &mut block) {
                (gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_lexical_block, Some(outer)) => {
                    self.nested_block(child, parent, outer, depth + 1)?;
                }
                (gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site, Some(outer)) if !outer.ranges.is_empty() => {
                    self.found.calls.extend(self.call(child.entry()));
                }
                _ => self.declaration(child, parent, block.is_some(), depth + 1)?,
            }
        }
        Ok(())
    }

    /// Adds an inlined call or a lexical block to `outer`, if it has any code.
    fn nested_block(
        &mut self,
        node: EntriesTreeNode<Reader>,
        parent: Option<UnitOffset>,
        outer: &mut Block,
        depth: usize,
    ) -> Result<()> {
        let mut inner = self.block(node.entry(), !outer.ranges.is_empty())?;
        // GCC gives no code to a block whose own is all gone, but what the block holds may have some.
        let holder = if inner.ranges.is_empty() && !inner.is_frame { &mut *outer } else { &mut inner };
        self.children(node, parent, Some(holder), depth)?;
        if !inner.ranges.is_empty() {
            outer.children.push(inner);
        }
        Ok(())
    }

    /// Records a function, a namespace, a type, an enumerator or a variable with a fixed address. Others are skipped.
    fn declaration(
        &mut self,
        node: EntriesTreeNode<Reader>,
        parent: Option<UnitOffset>,
        is_local: bool,
        depth: usize,
    ) -> Result<()> {
        let entry = node.entry();
        let offset = entry.offset();
        let is_defined = !entry.has_attr(gimli::DW_AT_declaration);
        match entry.tag() {
            gimli::DW_TAG_subprogram => {
                let mut function = self.block(entry, true)?;
                self.children(node, Some(offset), Some(&mut function), depth)?;
                if !function.ranges.is_empty() {
                    self.found.functions.push(function);
                }
            }
            gimli::DW_TAG_variable if is_local && !is_static(entry) => return Ok(()),
            // A member that is only declared is a static one. The others belong to their record's type.
            gimli::DW_TAG_member if is_defined => return Ok(()),
            gimli::DW_TAG_variable | gimli::DW_TAG_member => {
                if is_defined || entry.has_attr(gimli::DW_AT_const_value) {
                    self.found.globals.extend(self.named(entry, is_local));
                } else if entry.tag() == gimli::DW_TAG_variable {
                    self.found.externs.extend(self.named(entry, is_local));
                }
            }
            gimli::DW_TAG_enumerator => self.found.enumerators.extend(self.named(entry, is_local)),
            gimli::DW_TAG_typedef | gimli::DW_TAG_base_type => self.found.types.extend(self.named(entry, is_local)),
            gimli::DW_TAG_namespace => self.children(node, Some(offset), None, depth)?,
            gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type => {
                if is_defined {
                    self.found.types.extend(self.named(entry, is_local));
                }
                self.children(node, Some(offset), None, depth)?;
            }
            _ => return Ok(()),
        }
        if let Some(parent) = parent {
            self.found.parents.insert(offset, parent);
        }
        Ok(())
    }

    fn named(&self, entry: &Entry, is_local: bool) -> Option<Named> {
        Some(Named { name: self.units.name_of(self.unit, entry)?.into(), die: Die::of(self.unit, entry), is_local })
    }

    fn address(&self, entry: &Entry, name: DwAt) -> Option<u64> {
        let address = self.units.get(self.unit).attr_address(entry.attr_value(name)?).ok()??;
        Some(self.units.relocate(address))
    }

    /// Reads a block without its children. One within discarded code cannot be live, whatever addresses it claims.
    fn block(&self, entry: &Entry, may_be_live: bool) -> Result<Block> {
        let ranges = if may_be_live {
            self.units.live_ranges(self.elf, self.unit, self.units.get(self.unit).die_ranges(entry)?)?
        } else {
            Vec::new()
        };
        let call = match entry.attr_value(gimli::DW_AT_call_file) {
            Some(AttributeValue::FileIndex(file)) => Some(CallPlace {
                file,
                line: unsigned(entry, gimli::DW_AT_call_line).unwrap_or(0) as u32,
                column: unsigned(entry, gimli::DW_AT_call_column).unwrap_or(0) as u32,
            }),
            _ => None,
        };
        // GCC may state an entry at which the call has no instruction.
        let stated_entry =
            self.address(entry, gimli::DW_AT_entry_pc).filter(|pc| ranges.iter().any(|code| code.contains(pc)));
        Ok(Block {
            die: Die::of(self.unit, entry),
            is_frame: entry.tag() != gimli::DW_TAG_lexical_block,
            entry: stated_entry.or(ranges.first().map(|range| range.start)).unwrap_or(0),
            ranges,
            call,
            children: Vec::new(),
        })
    }

    fn call(&self, entry: &Entry) -> Option<Call> {
        let end = self.address(entry, gimli::DW_AT_call_return_pc).or_else(|| self.address(entry, gimli::DW_AT_low_pc));
        // For a tail call clang gives the jump itself, and any address just past its start will do.
        let end = end.or_else(|| Some(self.address(entry, gimli::DW_AT_call_pc)?.wrapping_add(1)))?;
        let is_tail = entry.has_attr(gimli::DW_AT_call_tail_call) || entry.has_attr(gimli::DW_AT_GNU_tail_call);
        Some(Call { end, die: Die::of(self.unit, entry), is_tail })
    }
}

/// Tells whether a variable has one address for the whole run.
fn is_static(entry: &Entry) -> bool {
    let Some(AttributeValue::Exprloc(location)) = entry.attr_value(gimli::DW_AT_location) else { return false };
    location.0.first().is_some_and(|&first| first == gimli::DW_OP_addr.0 || first == gimli::DW_OP_addrx.0)
        && location.0.last() != Some(&gimli::DW_OP_stack_value.0)
}
