//! An index of one compilation unit: its functions and their blocks, its calls, and what has a name in it.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use gimli::{AttributeValue, EntriesTreeNode, UnitOffset};
use rustc_hash::FxHashMap;

use crate::symbols::{Die, Entry, number};
use crate::variables::Variable;
use crate::{Error, Reader, Result, Symbols};

/// How deeply entries may nest.
const MAX_DEPTH: usize = 200;

/// Where an inlined call is written.
#[derive(Clone, Copy)]
pub(crate) struct CallPlace {
    pub file: u64,
    pub line: u32,
    pub column: u32,
}

/// A function, an inlined call or a block.
pub(crate) struct Block {
    pub die: Die,
    /// False for a plain block.
    pub is_frame: bool,
    pub ranges: Vec<Range<u64>>,
    pub entry: u64,
    pub call: Option<CallPlace>,
    /// See [`Symbols::variables`].
    pub variables: OnceCell<Vec<Variable>>,
    pub children: Vec<Block>,
}

impl Block {
    pub fn contains(&self, pc: u64) -> bool {
        self.ranges.iter().any(|range| range.contains(&pc))
    }

    /// The blocks that hold `pc`, from this one inwards.
    pub fn path(&self, pc: u64) -> Vec<&Block> {
        std::iter::successors(Some(self), |block| block.children.iter().find(|child| child.contains(pc))).collect()
    }

    /// This block and all those within it.
    pub fn all(&self) -> Vec<&Block> {
        std::iter::once(self).chain(self.children.iter().flat_map(Block::all)).collect()
    }
}

/// An entry with its own name, which has no scopes.
pub(crate) struct Named {
    pub name: Rc<str>,
    pub die: Die,
    /// Declared within a function.
    pub is_local: bool,
}

pub(crate) struct Call {
    /// The address after it.
    pub end: u64,
    pub die: Die,
    pub is_tail: bool,
    pub target: OnceCell<Option<u64>>,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub functions: Vec<Block>,
    /// Each function's code, sorted.
    by_address: Vec<(Range<u64>, usize)>,
    /// With the static members of classes, and the static variables of functions.
    pub globals: Vec<Named>,
    pub types: Vec<Named>,
    pub enumerators: Vec<Named>,
    /// Sorted by address.
    pub calls: Vec<Call>,
    /// The namespace, type or function that each of those is declared in, if any.
    pub parents: FxHashMap<UnitOffset, UnitOffset>,
}

impl Contents {
    pub fn read(symbols: &Symbols, unit: usize) -> Result<Self> {
        let mut walk = Walk { symbols, unit, contents: Self::default() };
        let raw = symbols.unit(unit);
        walk.children(raw.entries_tree(None)?.root()?, None, None, 0)?;
        let mut contents = walk.contents;
        let functions = contents.functions.iter().enumerate();
        contents.by_address = functions
            .flat_map(|(index, function)| function.ranges.iter().map(move |range| (range.clone(), index)))
            .collect();
        contents.by_address.sort_by_key(|(range, _)| range.start);
        contents.calls.sort_by_key(|call| call.end);
        Ok(contents)
    }

    pub fn function_at(&self, pc: u64) -> Option<&Block> {
        let (range, index) =
            self.by_address[..self.by_address.partition_point(|(range, _)| range.start <= pc)].last()?;
        range.contains(&pc).then(|| &self.functions[*index])
    }
}

struct Walk<'a> {
    symbols: &'a Symbols,
    unit: usize,
    contents: Contents,
}

/// Whether a variable has one address for the whole run.
fn is_static(entry: &Entry) -> bool {
    let Some(AttributeValue::Exprloc(location)) = entry.attr_value(gimli::DW_AT_location) else { return false };
    location.0.first().is_some_and(|&first| first == gimli::DW_OP_addr.0 || first == gimli::DW_OP_addrx.0)
        && location.0.last() != Some(&gimli::DW_OP_stack_value.0)
}

impl Walk<'_> {
    /// `parent` is the enclosing namespace, type or function, and `block` the enclosing code, if any.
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
            let (entry, offset) = (child.entry(), child.entry().offset());
            let (die, is_defined) = (Die { unit: self.unit, offset }, !entry.has_attr(gimli::DW_AT_declaration));
            let (symbols, is_local) = (self.symbols, block.is_some());
            let named = || Some(Named { name: symbols.name_of(die.unit, entry)?.into(), die, is_local });
            match entry.tag() {
                gimli::DW_TAG_subprogram => {
                    let mut function = self.block(die, entry, true)?;
                    self.children(child, Some(offset), Some(&mut function), depth + 1)?;
                    self.contents.functions.extend((!function.ranges.is_empty()).then_some(function));
                }
                gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_lexical_block => {
                    let Some(outer) = &mut block else { continue };
                    let mut inner = self.block(die, entry, !outer.ranges.is_empty())?;
                    // GCC gives no code to a block whose own is all gone, but what it holds may have some.
                    let holder = if inner.ranges.is_empty() && !inner.is_frame { &mut **outer } else { &mut inner };
                    self.children(child, parent, Some(holder), depth + 1)?;
                    outer.children.extend((!inner.ranges.is_empty()).then_some(inner));
                    continue;
                }
                gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site => {
                    let is_live = block.as_ref().is_some_and(|block| !block.ranges.is_empty());
                    self.contents.calls.extend(self.call(die, entry).filter(|_| is_live));
                    continue;
                }
                gimli::DW_TAG_variable if is_local && !is_static(entry) => continue,
                gimli::DW_TAG_member if is_defined => continue,
                gimli::DW_TAG_variable | gimli::DW_TAG_member => {
                    self.contents
                        .globals
                        .extend(named().filter(|_| is_defined || entry.has_attr(gimli::DW_AT_const_value)));
                }
                gimli::DW_TAG_enumerator => self.contents.enumerators.extend(named()),
                gimli::DW_TAG_typedef | gimli::DW_TAG_base_type => self.contents.types.extend(named()),
                gimli::DW_TAG_namespace => self.children(child, Some(offset), None, depth + 1)?,
                gimli::DW_TAG_structure_type
                | gimli::DW_TAG_class_type
                | gimli::DW_TAG_union_type
                | gimli::DW_TAG_enumeration_type => {
                    self.contents.types.extend(is_defined.then(named).flatten());
                    self.children(child, Some(offset), None, depth + 1)?;
                }
                _ => continue,
            }
            self.contents.parents.extend(parent.map(|parent| (offset, parent)));
        }
        Ok(())
    }

    fn address(&self, entry: &Entry, name: gimli::DwAt) -> Option<u64> {
        self.symbols.unit(self.unit).attr_address(entry.attr_value(name)?).ok()?
    }

    fn block(&self, die: Die, entry: &Entry, may_be_live: bool) -> Result<Block> {
        let raw = self.symbols.unit(self.unit);
        let ranges = if may_be_live { self.symbols.live_ranges(raw, raw.die_ranges(entry)?)? } else { Vec::new() };
        let count = |name| number(entry, name).unwrap_or(0) as u32;
        let call = match entry.attr_value(gimli::DW_AT_call_file) {
            Some(AttributeValue::FileIndex(file)) => {
                Some(CallPlace { file, line: count(gimli::DW_AT_call_line), column: count(gimli::DW_AT_call_column) })
            }
            _ => None,
        };
        // GCC may state an entry at which the call has no instruction.
        let stated =
            self.address(entry, gimli::DW_AT_entry_pc).filter(|pc| ranges.iter().any(|code| code.contains(pc)));
        Ok(Block {
            die,
            is_frame: entry.tag() != gimli::DW_TAG_lexical_block,
            entry: stated.or(ranges.first().map(|range| range.start)).unwrap_or(0),
            ranges,
            call,
            variables: OnceCell::new(),
            children: Vec::new(),
        })
    }

    fn call(&self, die: Die, entry: &Entry) -> Option<Call> {
        let end = self.address(entry, gimli::DW_AT_call_return_pc).or_else(|| self.address(entry, gimli::DW_AT_low_pc));
        // For a tail call clang gives the jump itself, and any address just past its start will do.
        let end = end.or_else(|| Some(self.address(entry, gimli::DW_AT_call_pc)?.wrapping_add(1)))?;
        let is_tail = entry.has_attr(gimli::DW_AT_call_tail_call) || entry.has_attr(gimli::DW_AT_GNU_tail_call);
        Some(Call { end, die, is_tail, target: OnceCell::new() })
    }
}
