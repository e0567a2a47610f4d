//! One compilation unit's functions, scopes, variables and type names.

use std::ops::Range;
use std::rc::Rc;

use gimli::{AttributeValue, EntriesTreeNode};

use crate::symbols::{Die, Entry, constant, number};
use crate::{Error, Reader, Result, Symbols, elf};

/// How deeply entries may nest.
const MAX_DEPTH: usize = 200;

pub(crate) struct Variable {
    pub name: Rc<str>,
    pub die: Die,
    pub is_parameter: bool,
    /// Made up by the compiler, like the length of a variable-length array.
    pub is_artificial: bool,
}

/// A function, an inlined call or a block.
pub(crate) struct Block {
    pub die: Die,
    /// The function's name with its scopes. `None` for a plain block.
    pub name: Option<Rc<str>>,
    pub ranges: Vec<Range<u64>>,
    pub entry: u64,
    /// For an inlined call, its file's index and its line.
    pub call: Option<(u64, u32)>,
    pub variables: Vec<Variable>,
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

#[derive(Default)]
pub(crate) struct Contents {
    pub functions: Vec<Block>,
    /// Each function's code, sorted.
    by_address: Vec<(Range<u64>, usize)>,
    pub globals: Vec<Variable>,
    pub types: Vec<(Rc<str>, Die)>,
    /// Each with its enumeration and its value.
    pub enumerators: Vec<(Rc<str>, Die, u64)>,
}

impl Contents {
    pub fn read(symbols: &Symbols, unit: usize) -> Result<Self> {
        let mut walk = Walk { symbols, unit, contents: Self::default() };
        let raw = symbols.unit(unit);
        walk.children(raw.entries_tree(None)?.root()?, "", None, 0)?;
        let mut contents = walk.contents;
        let functions = contents.functions.iter().enumerate();
        contents.by_address = functions
            .flat_map(|(index, function)| function.ranges.iter().map(move |range| (range.clone(), index)))
            .collect();
        contents.by_address.sort_by_key(|(range, _)| range.start);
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

impl Walk<'_> {
    /// `prefix` is the enclosing namespaces and classes, and `block` the enclosing code, if any.
    fn children(
        &mut self,
        node: EntriesTreeNode<Reader>,
        prefix: &str,
        mut block: Option<&mut Block>,
        depth: usize,
    ) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::Damaged(format!("entries nest more than {MAX_DEPTH} deep")));
        }
        let mut children = node.children();
        while let Some(child) = children.next()? {
            let entry = child.entry();
            let die = Die { unit: self.unit, offset: entry.offset() };
            match entry.tag() {
                gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_lexical_block => {
                    let is_function = entry.tag() == gimli::DW_TAG_subprogram;
                    let mut inner = self.block(die, entry)?;
                    self.children(child, prefix, Some(&mut inner), depth + 1)?;
                    match &mut block {
                        _ if inner.ranges.is_empty() => {}
                        Some(outer) if !is_function => outer.children.push(inner),
                        _ => self.contents.functions.push(inner),
                    }
                }
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    self.variable(die, entry, prefix, block.as_deref_mut())
                }
                gimli::DW_TAG_enumeration_type => self.enumeration(die, entry, prefix)?,
                gimli::DW_TAG_typedef | gimli::DW_TAG_base_type => self.named_type(die, entry, prefix),
                gimli::DW_TAG_structure_type
                | gimli::DW_TAG_class_type
                | gimli::DW_TAG_union_type
                | gimli::DW_TAG_namespace => {
                    if entry.tag() != gimli::DW_TAG_namespace {
                        self.named_type(die, entry, prefix);
                    }
                    let name = self.symbols.name_of(self.unit, entry);
                    self.children(
                        child,
                        &name.map_or_else(|| prefix.to_owned(), |name| format!("{prefix}{name}::")),
                        None,
                        depth + 1,
                    )?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The name with its scopes, which only the linkage name has when a definition stands apart from its declaration.
    fn full_name(&self, entry: &Entry, prefix: &str) -> Option<Rc<str>> {
        let linkage = self.symbols.inherited(self.unit, entry, gimli::DW_AT_linkage_name);
        let demangled = linkage.and_then(|(unit, name)| elf::demangle(&self.symbols.text(unit, name)?));
        demangled.or_else(|| Some(format!("{prefix}{}", self.symbols.name_of(self.unit, entry)?))).map(Rc::from)
    }

    fn block(&self, die: Die, entry: &Entry) -> Result<Block> {
        let raw = self.symbols.unit(self.unit);
        let ranges = self.symbols.live_ranges(raw.die_ranges(entry)?)?;
        let is_named = !ranges.is_empty() && entry.tag() != gimli::DW_TAG_lexical_block;
        let stated = entry.attr_value(gimli::DW_AT_entry_pc).and_then(|address| raw.attr_address(address).ok()?);
        let file = match entry.attr_value(gimli::DW_AT_call_file) {
            Some(AttributeValue::FileIndex(index)) => Some(index),
            _ => None,
        };
        Ok(Block {
            die,
            name: is_named.then(|| self.full_name(entry, "").unwrap_or_else(|| "?".into())),
            entry: stated.or(ranges.first().map(|range| range.start)).unwrap_or(0),
            ranges,
            call: file.map(|file| (file, number(entry, gimli::DW_AT_call_line).unwrap_or(0) as u32)),
            variables: Vec::new(),
            children: Vec::new(),
        })
    }

    fn variable(&mut self, die: Die, entry: &Entry, prefix: &str, block: Option<&mut Block>) {
        let is_parameter = entry.tag() == gimli::DW_TAG_formal_parameter;
        let only_declared = entry.has_attr(gimli::DW_AT_declaration) && !entry.has_attr(gimli::DW_AT_const_value);
        if only_declared || block.as_ref().is_some_and(|block| block.ranges.is_empty()) {
            return;
        }
        let name = if block.is_some() {
            self.symbols.name_of(self.unit, entry).map(Rc::from)
        } else {
            self.full_name(entry, prefix)
        };
        // A parameter without a name still takes its place in a call.
        let Some(name) = name.or_else(|| is_parameter.then(|| "".into())) else { return };
        let is_artificial =
            *name != *"this" && self.symbols.inherited(self.unit, entry, gimli::DW_AT_artificial).is_some();
        block.map_or(&mut self.contents.globals, |block| &mut block.variables).push(Variable {
            name,
            die,
            is_parameter,
            is_artificial,
        });
    }

    fn named_type(&mut self, die: Die, entry: &Entry, prefix: &str) {
        if let Some(name) = self.symbols.name_of(self.unit, entry).filter(|_| !entry.has_attr(gimli::DW_AT_declaration))
        {
            self.contents.types.push((format!("{prefix}{name}").into(), die));
        }
    }

    fn enumeration(&mut self, die: Die, entry: &Entry, prefix: &str) -> Result<()> {
        self.named_type(die, entry, prefix);
        let scope = self.symbols.name_of(self.unit, entry).map_or_else(String::new, |name| name + "::");
        let scope = if entry.has_attr(gimli::DW_AT_enum_class) { &scope } else { "" };
        for child in self.symbols.children(die)? {
            let value = child.attr_value(gimli::DW_AT_const_value).and_then(|value| constant(&value));
            if let Some((name, value)) = self.symbols.name_of(self.unit, &child).zip(value) {
                self.contents.enumerators.push((format!("{prefix}{scope}{name}").into(), die, value));
            }
        }
        Ok(())
    }
}
