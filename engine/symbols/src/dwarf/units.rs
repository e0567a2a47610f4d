//! Lists an ELF's compilation units, reads their entries, and follows the references between entries.
//!
//! This module knows how entries are stored, and not what they describe.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use gimli::{AttributeValue, DwAt, DwTag, Reader as _, UnitRef};
use rustc_hash::FxHashMap;

use super::entry::{Attribute, Die, Entry, ObjectId, Reader, UnitId};
use crate::base::error::Result;
use crate::base::spelling::file_name;
use crate::elf::file::Elf;

/// A chain of origins is an instance, a clone, its abstract form and that one's declaration. Only damage makes it
/// longer.
const MAX_ORIGINS: usize = 6;

/// One run of a compiler, and the code that it gave.
pub struct CompiledUnit {
    /// The compiler ran in this folder.
    pub folder: PathBuf,
    /// The compiler was given this source file.
    pub path: PathBuf,
    /// The ranges are sorted, and there is at least one.
    pub code: Vec<Range<u64>>,
}

pub(crate) struct Units {
    object: ObjectId,
    bias: u64,
    dwarf: gimli::Dwarf<Reader>,
    /// The units of `.debug_info` come first, in their order there, and then those of `.debug_types`.
    units: Vec<gimli::Unit<Reader>>,
    /// This finds each type that has a unit of its own.
    type_signatures: FxHashMap<gimli::DebugTypeSignature, Die>,
    /// Each range of code is paired with its unit. They are sorted by address.
    code: Vec<(Range<u64>, UnitId)>,
}

impl Units {
    /// Makes the list for an ELF whose debug information cannot be read.
    pub fn none(object: ObjectId, elf: &Elf) -> Self {
        let Ok(dwarf) = gimli::Dwarf::load(|_| Ok::<_, Infallible>(Reader::new(Rc::from([]), gimli::LittleEndian)));
        Self::without_units(object, elf, dwarf)
    }

    fn without_units(object: ObjectId, elf: &Elf, dwarf: gimli::Dwarf<Reader>) -> Self {
        let type_signatures = FxHashMap::default();
        Self { object, bias: elf.bias(), dwarf, units: Vec::new(), type_signatures, code: Vec::new() }
    }

    /// Reads the header and the root entry of each unit.
    pub fn read(object: ObjectId, elf: &Elf) -> Result<Self> {
        let contents = elf.contents()?;
        let section =
            |id: gimli::SectionId| contents.bytes(id.name()).map(|bytes| Reader::new(bytes, gimli::LittleEndian));
        let dwarf = gimli::Dwarf::load(section)?;
        let mut headers = dwarf.units();
        let mut type_headers = dwarf.type_units();
        let mut units = Self::without_units(object, elf, dwarf);
        while let Some(header) = headers.next()? {
            units.add(elf, header)?;
        }
        while let Some(header) = type_headers.next()? {
            units.add(elf, header)?;
        }
        units.code.sort_by_key(|(range, _)| range.start);
        Ok(units)
    }

    fn add(&mut self, elf: &Elf, header: gimli::UnitHeader<Reader>) -> Result<()> {
        let unit = UnitId::new(self.object, self.units.len());
        if let gimli::UnitType::Type { type_signature, type_offset } = header.type_() {
            self.type_signatures.insert(type_signature, Die { unit, offset: type_offset });
        }
        self.units.push(self.dwarf.unit(header)?);
        let ranges = self.live_ranges(elf, unit, self.get(unit).unit_ranges()?)?;
        self.code.extend(ranges.into_iter().map(|range| (range, unit)));
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.units.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = UnitId> + Clone {
        (0..self.units.len()).map(|index| UnitId::new(self.object, index))
    }

    /// Turns an address in the debug information into the address at run time.
    #[inline]
    pub fn relocate(&self, address: u64) -> u64 {
        address.wrapping_add(self.bias)
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    /// Tells whether some debug information was left in `.dwo` files, which are not read.
    pub fn any_is_split(&self) -> bool {
        self.units.iter().any(|unit| unit.dwo_id.is_some())
    }

    pub fn get(&self, unit: UnitId) -> UnitRef<'_, Reader> {
        self.units[unit.index()].unit_ref(&self.dwarf)
    }

    /// Finds the unit whose code holds `pc`.
    pub fn containing(&self, pc: u64) -> Option<UnitId> {
        let (range, unit) = self.code[..self.code.partition_point(|(range, _)| range.start <= pc)].last()?;
        range.contains(&pc).then_some(*unit)
    }

    /// Yields the code that has debug information, in order of address.
    pub fn code(&self) -> impl Iterator<Item = Range<u64>> {
        self.code.iter().map(|(range, _)| range.clone())
    }

    /// Describes each unit that has code in the program.
    pub fn compiled(&self) -> Vec<CompiledUnit> {
        let path =
            |text: &Option<Reader>| PathBuf::from(&*String::from_utf8_lossy(text.as_deref().unwrap_or_default()));
        let mut compiled = BTreeMap::new();
        for (range, id) in &self.code {
            let unit = compiled.entry(id).or_insert_with(|| {
                let unit = &self.units[id.index()];
                let folder = path(&unit.comp_dir);
                CompiledUnit { path: folder.join(path(&unit.name)), folder, code: Vec::new() }
            });
            unit.code.push(range.clone());
        }
        compiled.into_values().collect()
    }

    /// Collects some of a unit's ranges, leaving out the code that the linker discarded.
    pub fn live_ranges(
        &self,
        elf: &Elf,
        unit: UnitId,
        mut ranges: gimli::RangeIter<Reader>,
    ) -> Result<Vec<Range<u64>>> {
        let mut live = Vec::new();
        while let Some(range) = ranges.next()? {
            let code = self.relocate(range.begin)..self.relocate(range.end);
            if elf.is_live(&code, || self.is_assembly(unit)) {
                live.push(code);
            }
        }
        Ok(live)
    }

    fn root_attribute(&self, unit: UnitId, name: DwAt) -> Option<Attribute> {
        let unit = self.get(unit);
        unit.entry(unit.header.root_offset()).ok()?.attr_value(name)
    }

    /// Tells whether a unit came from an assembler. Assemblers for every machine use the language code of MIPS.
    pub fn is_assembly(&self, unit: UnitId) -> bool {
        self.root_attribute(unit, gimli::DW_AT_language)
            == Some(AttributeValue::Language(gimli::DW_LANG_Mips_Assembler))
    }

    /// Returns the name of the compiler that made a unit. GCC adds its flags.
    pub fn producer(&self, unit: UnitId) -> Option<String> {
        self.string(unit, self.root_attribute(unit, gimli::DW_AT_producer)?)
    }

    /// Returns the name, without its folder, of the file that a unit was compiled from.
    pub fn file_name(&self, unit: UnitId) -> Option<String> {
        let path = String::from_utf8_lossy(self.units[unit.index()].name.as_ref()?);
        Some(file_name(&path).to_owned())
    }

    pub fn entry(&self, die: Die) -> Result<Entry> {
        Ok(self.get(die.unit).entry(die.offset)?)
    }

    pub fn has_tag(&self, die: Die, tag: DwTag) -> bool {
        self.entry(die).is_ok_and(|entry| entry.tag() == tag)
    }

    pub fn children(&self, die: Die) -> Result<Vec<Entry>> {
        let unit = self.get(die.unit);
        let mut tree = unit.entries_tree(Some(die.offset))?;
        let mut nodes = tree.root()?.children();
        let mut children = Vec::new();
        while let Some(node) = nodes.next()? {
            children.push(node.entry().clone());
        }
        Ok(children)
    }

    pub fn child_named(&self, parent: Die, tag: DwTag, name: &str) -> Option<Die> {
        let is_wanted =
            |child: &&Entry| child.tag() == tag && self.name_of(parent.unit, child).as_deref() == Some(name);
        self.children(parent).ok()?.iter().find(is_wanted).map(|child| Die::of(parent.unit, child))
    }

    /// Finds the entry that `reference` refers to. The reference is an attribute of some entry in `unit`.
    pub fn follow(&self, unit: UnitId, reference: Attribute) -> Option<Die> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(Die { unit, offset }),
            AttributeValue::DebugInfoRef(offset) => self.at_section_offset(offset),
            AttributeValue::DebugTypesRef(signature) => self.type_signatures.get(&signature).copied(),
            _ => None,
        }
    }

    /// Finds the entry at an offset in `.debug_info`.
    pub fn at_section_offset(&self, offset: gimli::DebugInfoOffset) -> Option<Die> {
        let starts_before =
            |unit: &gimli::Unit<Reader>| unit.header.debug_info_offset().is_some_and(|start| start <= offset);
        let unit = UnitId::new(self.object, self.units.partition_point(starts_before).checked_sub(1)?);
        Some(Die { unit, offset: offset.to_unit_offset(&self.units[unit.index()].header)? })
    }

    /// Finds an entry's origin, which is the declaration, the abstract entry or the type unit that it stands for.
    fn origin(&self, unit: UnitId, entry: &Entry) -> Option<Die> {
        let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_signature];
        self.follow(unit, links.into_iter().find_map(|link| entry.attr_value(link))?)
    }

    /// Yields the entry itself, then its origin, and so on up to its declaration.
    pub fn origins(&self, die: Die) -> impl Iterator<Item = Die> {
        std::iter::successors(Some(die), |&die| self.origin(die.unit, &self.entry(die).ok()?)).take(MAX_ORIGINS)
    }

    /// Reads an attribute from an entry, or else from the nearest of its origins that has it. The result includes the
    /// unit that holds the attribute, since its value may be relative to that unit.
    pub fn inherited(&self, unit: UnitId, entry: &Entry, name: DwAt) -> Option<(UnitId, Attribute)> {
        if let Some(value) = entry.attr_value(name) {
            return Some((unit, value));
        }
        let mut origin = self.origin(unit, entry)?;
        for _ in 1..MAX_ORIGINS {
            let entry = self.entry(origin).ok()?;
            if let Some(value) = entry.attr_value(name) {
                return Some((origin.unit, value));
            }
            origin = self.origin(origin.unit, &entry)?;
        }
        None
    }

    /// Tells whether an entry, or one of its origins, has an attribute.
    pub fn inherits(&self, die: Die, name: DwAt) -> bool {
        self.entry(die).is_ok_and(|entry| self.inherited(die.unit, &entry, name).is_some())
    }

    /// Reads the text of a string attribute of an entry in `unit`.
    pub fn string(&self, unit: UnitId, value: Attribute) -> Option<String> {
        Some(self.get(unit).attr_string(value).ok()?.to_string_lossy().ok()?.into_owned())
    }

    /// Returns the name, without scopes, of an entry that has already been read from `unit`.
    pub fn name_of(&self, unit: UnitId, entry: &Entry) -> Option<String> {
        let (unit, name) = self.inherited(unit, entry, gimli::DW_AT_name)?;
        self.string(unit, name)
    }

    /// Reads an entry, and returns its name without scopes.
    pub fn name(&self, die: Die) -> Option<String> {
        self.name_of(die.unit, &self.entry(die).ok()?)
    }

    /// Returns an entry's mangled name, if it has one.
    pub fn linkage_name(&self, die: Die) -> Option<String> {
        let (unit, name) = self.inherited(die.unit, &self.entry(die).ok()?, gimli::DW_AT_linkage_name)?;
        self.string(unit, name)
    }

    /// Finds the entry of another entry's type. The result is `None` for `void`.
    pub fn type_die(&self, unit: UnitId, entry: &Entry) -> Option<Die> {
        let (unit, reference) = self.inherited(unit, entry, gimli::DW_AT_type)?;
        self.follow(unit, reference)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::elf_bytes;

    #[test]
    fn code_leads_to_the_unit_that_it_was_compiled_in() {
        let elf = Elf::read(&elf_bytes("values.elf"), 0).unwrap();
        let units = Units::read(ObjectId::EXECUTABLE, &elf).unwrap();
        let pc = elf.symbols().named("scalars").unwrap().address;
        let unit = units.containing(pc).unwrap();
        assert_eq!(units.file_name(unit).as_deref(), Some("values.c"));
        assert!(units.producer(unit).unwrap().contains("clang"));
        assert!(!units.is_assembly(unit));
        assert_eq!(units.containing(elf.symbols().named("grid").unwrap().address), None);

        let compiled = units.compiled();
        let own = compiled.iter().find(|unit| unit.path.ends_with("values.c")).unwrap();
        assert!(own.code.iter().any(|code| code.contains(&pc)));
    }
}
