//! Opens an ELF, and finds the compilation units. Each is read only when something in it is asked for.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use gimli::{AttributeValue, DwAt, Reader as _, UnitOffset, UnitRef};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use crate::elf::{self, Section, Symbol};
use crate::lines::LineTable;
use crate::unit::Contents;
use crate::unwind::Unwinder;
use crate::{Error, Reader, Result, SourceFile, Type, spelling};

pub(crate) type Entry = gimli::DebuggingInformationEntry<Reader>;
pub(crate) type Attribute = AttributeValue<Reader>;

/// A chain is an instance, a clone, its abstract form and that one's declaration. Only damage makes it longer.
const MAX_ORIGINS: usize = 6;
/// For a compressed section: its bytes, and their multiple of the whole file's.
const MAX_SECTION: u64 = 2 << 30;
const MAX_PACKING: u64 = 1000;

/// Names one debugging information entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Die {
    pub unit: usize,
    pub offset: UnitOffset,
}

pub(crate) struct Unit {
    raw: gimli::Unit<Reader>,
    contents: OnceCell<Result<Contents>>,
    files: OnceCell<Vec<Option<Rc<SourceFile>>>>,
    lines: OnceCell<Result<LineTable>>,
}

/// One run of a compiler, and the code that it gave.
pub struct CompiledUnit {
    /// Where the compiler ran.
    pub folder: PathBuf,
    /// The source that it was given.
    pub path: PathBuf,
    /// Sorted, and never empty.
    pub code: Vec<Range<u64>>,
}

pub struct Symbols {
    /// Bytes in an address.
    pub(crate) address_size: u64,
    pub(crate) float_abi_size: u64,
    dwarf: gimli::Dwarf<Reader>,
    /// Those of `.debug_info` in their order there, and then those of `.debug_types`.
    units: Vec<Unit>,
    /// The types that have a unit of their own.
    signatures: FxHashMap<gimli::DebugTypeSignature, Die>,
    /// Each unit's code, sorted.
    unit_ranges: Vec<(Range<u64>, usize)>,
    sections: Vec<Section>,
    pub(crate) table: Vec<Symbol>,
    object_starts: Vec<(u64, bool)>,
    pub(crate) unwinder: Unwinder,
    pub(crate) types: RefCell<FxHashMap<Die, Rc<Type>>>,
    pub(crate) names: RefCell<FxHashMap<Die, Rc<str>>>,
    pub(crate) search: RefCell<crate::calls::Search>,
}

impl Symbols {
    /// `float_abi_size` is the widest float, in bytes, that the program passes in a float register.
    pub fn read(elf: &[u8], float_abi_size: u64) -> Result<Self> {
        let (file, most) = (object::File::parse(elf)?, (elf.len() as u64 * MAX_PACKING).min(MAX_SECTION));
        let section = |name: &str| -> Result<Reader> {
            let packed = file.section_by_name(name).map(|section| section.compressed_data()).transpose()?;
            // The size is the file's own word, and is allocated before anything bears it out.
            if let Some(size) = packed.map(|packed| packed.uncompressed_size).filter(|&size| size > most) {
                let cause = format!("`{name}` claims to unpack to {size} bytes, and the limit for this file is {most}");
                return Err(crate::Error::Damaged(cause));
            }
            let bytes = packed.map(|packed| packed.decompress()).transpose()?;
            Ok(Reader::new(Rc::from(&*bytes.unwrap_or_default()), gimli::LittleEndian))
        };
        let address_size = if file.is_64() { 8 } else { 4 };
        let eh_frame_address = file.section_by_name(".eh_frame").map_or(0, |section| section.address());
        let mut symbols = Self {
            address_size,
            float_abi_size,
            dwarf: gimli::Dwarf::load(|id| section(id.name()))?,
            units: Vec::new(),
            signatures: FxHashMap::default(),
            unit_ranges: Vec::new(),
            sections: elf::sections(&file),
            table: elf::symbols(&file),
            object_starts: elf::object_starts(&file),
            unwinder: Unwinder::new(
                section(".debug_frame")?,
                section(".eh_frame")?,
                eh_frame_address,
                address_size as u8,
            ),
            types: RefCell::default(),
            names: RefCell::default(),
            search: RefCell::default(),
        };
        let (mut headers, mut type_headers) = (symbols.dwarf.units(), symbols.dwarf.type_units());
        while let Some(header) = headers.next()?.map_or_else(|| type_headers.next(), |header| Ok(Some(header)))? {
            if let gimli::UnitType::Type { type_signature, type_offset } = header.type_() {
                symbols.signatures.insert(type_signature, Die { unit: symbols.units.len(), offset: type_offset });
            }
            let raw = symbols.dwarf.unit(header)?;
            let ranges = symbols.live_ranges(raw.unit_ref(&symbols.dwarf), symbols.dwarf.unit_ranges(&raw)?)?;
            symbols.unit_ranges.extend(ranges.into_iter().map(|range| (range, symbols.units.len())));
            symbols.units.push(Unit { raw, contents: OnceCell::new(), files: OnceCell::new(), lines: OnceCell::new() });
        }
        symbols.unit_ranges.sort_by_key(|(range, _)| range.start);
        Ok(symbols)
    }

    pub fn has_debug_info(&self) -> bool {
        !self.units.is_empty()
    }

    /// Whether some of it was left in `.dwo` files, which are not read.
    pub fn has_split_debug_info(&self) -> bool {
        self.units.iter().any(|unit| unit.raw.dwo_id.is_some())
    }

    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        self.sections.iter().find(|section| section.name == name).map(|section| section.range.clone())
    }

    pub fn code_sections(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.sections.iter().filter(|section| section.is_code).map(|section| (&*section.name, section.range.clone()))
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.sections.iter().any(|section| section.is_code && section.range.contains(&address))
    }

    /// The function or variable that holds this address.
    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        let section = self.sections.iter().find(|section| section.range.contains(&address))?;
        let before = &self.table[..self.table.partition_point(|symbol| symbol.address <= address)];
        let mut near = before
            .iter()
            .rev()
            .take_while(|symbol| symbol.address >= section.range.start)
            .filter(|symbol| !symbol.is_thread_local);
        // A label of hand-written code has no size, and reaches to the next symbol.
        let label = near.clone().next().filter(|symbol| symbol.size == 0 && symbol.is_code);
        near.find(|symbol| symbol.size > 0).filter(|symbol| address - symbol.address < symbol.size).or(label)
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.table.iter().find(|symbol| symbol.answers_to(name, spelling::is_same))
    }

    /// The variables that are neither on a stack nor thread-local.
    pub fn data(&self) -> impl Iterator<Item = &Symbol> {
        self.table.iter().filter(|symbol| !symbol.is_code && !symbol.is_thread_local && symbol.size > 0)
    }

    /// The functions and the labels in code, in order.
    pub fn functions(&self) -> impl Iterator<Item = &Symbol> + Clone {
        self.table.iter().filter(|symbol| symbol.is_code)
    }

    /// Each function's name as the linker has it, and its code, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.functions().map(|symbol| (&*symbol.mangled, symbol.address..symbol.address.saturating_add(symbol.size)))
    }

    /// The code that has debug information, in order.
    pub fn described_code(&self) -> impl Iterator<Item = Range<u64>> {
        self.unit_ranges.iter().map(|(code, _)| code.clone())
    }

    /// Whether the object that this code was linked from names its source file, if the symbols say.
    pub fn names_its_source(&self, pc: u64) -> Option<bool> {
        self.object_starts[..self.object_starts.partition_point(|&(start, _)| start <= pc)]
            .last()
            .map(|&(_, names)| names)
    }

    /// Those that have code in the program.
    pub fn compiled_units(&self) -> Vec<CompiledUnit> {
        let mut units = BTreeMap::new();
        for (code, index) in &self.unit_ranges {
            let unit = units.entry(index).or_insert_with(|| {
                let raw = &self.units[*index].raw;
                let [folder, name] = [&raw.comp_dir, &raw.name]
                    .map(|part| PathBuf::from(&*String::from_utf8_lossy(part.as_deref().unwrap_or_default())));
                CompiledUnit { path: folder.join(name), folder, code: Vec::new() }
            });
            unit.code.push(code.clone());
        }
        units.into_values().collect()
    }

    /// The linker keeps the debug information of code that it discards, and moves it to address 0. Where live code
    /// is there too, only the symbols tell them apart.
    pub(crate) fn is_live(&self, code: &Range<u64>, is_assembly: impl FnOnce() -> bool) -> bool {
        let mut functions = self.table.iter().filter(|symbol| symbol.is_code && symbol.size > 0).peekable();
        match code.start {
            _ if code.is_empty() || !self.is_code(code.start) => false,
            0 if functions.peek().is_some_and(|first| first.address == 0) => {
                functions.any(|symbol| symbol.address.wrapping_add(symbol.size) == code.end)
            }
            0 => is_assembly(),
            _ => true,
        }
    }

    pub(crate) fn live_ranges(
        &self,
        unit: UnitRef<Reader>,
        mut ranges: gimli::RangeIter<Reader>,
    ) -> Result<Vec<Range<u64>>> {
        let mut live = Vec::new();
        while let Some(range) = ranges.next()? {
            live.extend(Some(range.begin..range.end).filter(|code| self.is_live(code, || is_assembly(unit))));
        }
        Ok(live)
    }

    /// The compiler and, with GCC, its flags.
    pub(crate) fn producer(&self, unit: usize) -> Option<String> {
        self.text(unit, root(self.unit(unit))?.attr_value(gimli::DW_AT_producer)?)
    }

    pub(crate) fn unit_count(&self) -> usize {
        self.units.len()
    }

    pub(crate) fn unit_at(&self, pc: u64) -> Option<usize> {
        let (range, unit) =
            self.unit_ranges[..self.unit_ranges.partition_point(|(range, _)| range.start <= pc)].last()?;
        range.contains(&pc).then_some(*unit)
    }

    pub(crate) fn unit(&self, unit: usize) -> UnitRef<'_, Reader> {
        self.units[unit].raw.unit_ref(&self.dwarf)
    }

    pub(crate) fn contents(&self, unit: usize) -> Result<&Contents> {
        self.units[unit].contents.get_or_init(|| Contents::read(self, unit)).as_ref().map_err(Error::clone)
    }

    /// By the index that the unit's entries use.
    pub(crate) fn files(&self, unit: usize) -> &[Option<Rc<SourceFile>>] {
        self.units[unit].files.get_or_init(|| crate::lines::files(self, unit))
    }

    pub(crate) fn file(&self, unit: usize, index: u64) -> Option<Rc<SourceFile>> {
        self.files(unit).get(index as usize)?.clone()
    }

    pub(crate) fn lines(&self, unit: usize) -> Result<&LineTable> {
        self.units[unit].lines.get_or_init(|| LineTable::read(self, unit)).as_ref().map_err(Error::clone)
    }

    pub(crate) fn entry(&self, die: Die) -> Result<Entry> {
        Ok(self.unit(die.unit).entry(die.offset)?)
    }

    /// The entry that an attribute of an entry in `unit` refers to.
    pub(crate) fn follow(&self, unit: usize, reference: Attribute) -> Option<Die> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(Die { unit, offset }),
            AttributeValue::DebugInfoRef(offset) => {
                let unit = self
                    .units
                    .partition_point(|unit| unit.raw.header.debug_info_offset().is_some_and(|start| start <= offset))
                    .checked_sub(1)?;
                Some(Die { unit, offset: offset.to_unit_offset(&self.units[unit].raw.header)? })
            }
            AttributeValue::DebugTypesRef(signature) => self.signatures.get(&signature).copied(),
            _ => None,
        }
    }

    /// The declaration, the abstract entry or the type in a unit of its own that an entry stands for.
    pub(crate) fn origin(&self, unit: usize, entry: &Entry) -> Option<Die> {
        let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_signature];
        self.follow(unit, links.into_iter().find_map(|link| entry.attr_value(link))?)
    }

    /// The entry, its origin, and so on to its declaration.
    pub(crate) fn origins(&self, die: Die) -> impl Iterator<Item = Die> {
        std::iter::successors(Some(die), |&die| self.origin(die.unit, &self.entry(die).ok()?)).take(MAX_ORIGINS)
    }

    /// An attribute of the entry, or of the declaration or abstract entry that it completes, with the unit that holds it.
    pub(crate) fn inherited(&self, unit: usize, entry: &Entry, name: DwAt) -> Option<(usize, Attribute)> {
        let (mut unit, mut entry) = (unit, std::borrow::Cow::Borrowed(entry));
        for _ in 0..MAX_ORIGINS {
            if let Some(value) = entry.attr_value(name) {
                return Some((unit, value));
            }
            let die = self.origin(unit, &entry)?;
            (unit, entry) = (die.unit, std::borrow::Cow::Owned(self.entry(die).ok()?));
        }
        None
    }

    pub(crate) fn text(&self, unit: usize, value: Attribute) -> Option<String> {
        Some(self.unit(unit).attr_string(value).ok()?.to_string_lossy().ok()?.into_owned())
    }

    pub(crate) fn name_of(&self, unit: usize, entry: &Entry) -> Option<String> {
        self.inherited(unit, entry, gimli::DW_AT_name).and_then(|(unit, name)| self.text(unit, name))
    }

    pub(crate) fn type_die(&self, unit: usize, entry: &Entry) -> Option<Die> {
        self.inherited(unit, entry, gimli::DW_AT_type).and_then(|(unit, reference)| self.follow(unit, reference))
    }

    pub(crate) fn children(&self, die: Die) -> Result<Vec<Entry>> {
        let unit = self.unit(die.unit);
        let mut tree = unit.entries_tree(Some(die.offset))?;
        let (mut nodes, mut children) = (tree.root()?.children(), Vec::new());
        while let Some(node) = nodes.next()? {
            children.push(node.entry().clone());
        }
        Ok(children)
    }
}

fn root(unit: UnitRef<Reader>) -> Option<Entry> {
    unit.entry(unit.header.root_offset()).ok()
}

pub(crate) fn is_assembly(unit: UnitRef<Reader>) -> bool {
    let language = root(unit).and_then(|root| root.attr_value(gimli::DW_AT_language));
    language == Some(AttributeValue::Language(gimli::DW_LANG_Mips_Assembler))
}

pub(crate) fn number(entry: &Entry, name: DwAt) -> Option<u64> {
    entry.attr(name)?.udata_value()
}

/// A constant's bits, whether it is stored signed or not.
pub(crate) fn constant(value: &Attribute) -> Option<u64> {
    value.udata_value().or_else(|| Some(value.sdata_value()? as u64))
}
