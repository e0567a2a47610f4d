//! One ELF file, with what can be known of it without DWARF.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use object::{Object, ObjectSection, ObjectSegment};

use super::dynamic::{self, Slot, SlotKind};
use super::linked_objects::LinkedObjects;
use super::plt::{self, Stub};
use super::sections::Sections;
use super::symbol::Symbol;
use super::symbol_table::SymbolTable;
use super::xlen::Xlen;
use crate::base::error::{Error, Result};

/// A compressed section may unpack to at most this many bytes.
const MAX_SECTION_SIZE: u64 = 2 << 30;
/// A compressed section may unpack to at most this many times the size of the whole file.
const MAX_COMPRESSION_RATIO: u64 = 1000;

pub(crate) struct Elf {
    bytes: Arc<[u8]>,
    bias: u64,
    xlen: Xlen,
    range: Range<u64>,
    entry: u64,
    is_position_independent: bool,
    has_dwarf: bool,
    soname: Option<String>,
    interpreter: Option<String>,
    sections: Sections,
    // Each of the rest takes a pass over a table, and most libraries are never asked, so they are read on first use.
    symbols: OnceCell<SymbolTable>,
    slots: OnceCell<Vec<Slot>>,
    stubs: OnceCell<Vec<Stub>>,
    linked_objects: OnceCell<LinkedObjects>,
}

impl Elf {
    /// Reads the headers of an ELF that lies `bias` bytes above its own addresses.
    pub fn read(bytes: &Arc<[u8]>, bias: u64) -> Result<Self> {
        let file = object::File::parse(&**bytes)?;
        let start = file.segments().map(|segment| segment.address()).min().unwrap_or(0);
        let end = file.segments().map(|segment| segment.address().saturating_add(segment.size())).max().unwrap_or(0);
        let range = start.wrapping_add(bias)..start.wrapping_add(bias).saturating_add(end - start);
        Ok(Self {
            bytes: bytes.clone(),
            bias,
            xlen: if file.is_64() { Xlen::Rv64 } else { Xlen::Rv32 },
            range,
            entry: file.entry().wrapping_add(bias),
            is_position_independent: file.kind() == object::ObjectKind::Dynamic,
            has_dwarf: file.has_debug_symbols(),
            soname: dynamic::soname(&file),
            interpreter: dynamic::interpreter(&file),
            sections: Sections::read(&file, bias),
            symbols: OnceCell::new(),
            slots: OnceCell::new(),
            stubs: OnceCell::new(),
            linked_objects: OnceCell::new(),
        })
    }

    /// Reads a table from the file, which has been parsed once already.
    fn table<T: Default>(&self, read: impl FnOnce(&object::File) -> T) -> T {
        object::File::parse(&*self.bytes).map(|file| read(&file)).unwrap_or_default()
    }

    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.bytes
    }

    pub fn bias(&self) -> u64 {
        self.bias
    }

    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    pub fn entry(&self) -> u64 {
        self.entry
    }

    pub fn is_position_independent(&self) -> bool {
        self.is_position_independent
    }

    pub fn has_dwarf(&self) -> bool {
        self.has_dwarf
    }

    pub fn soname(&self) -> Option<&str> {
        self.soname.as_deref()
    }

    pub fn interpreter(&self) -> Option<&str> {
        self.interpreter.as_deref()
    }

    /// Returns the file's bytes from an address to the end of its section.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let span = self.sections.file_span(address)?;
        self.bytes.get(span.start as usize..span.end as usize)
    }

    /// Returns the slots that the dynamic linker fills in, in order of address.
    pub fn slots(&self) -> &[Slot] {
        self.slots.get_or_init(|| self.table(|file| dynamic::slots(file, self.bias)))
    }

    /// Finds the slot of one kind that refers to a symbol.
    pub fn slot_for(&self, kind: SlotKind, name: &str) -> Option<&Slot> {
        self.slots().iter().find(|slot| slot.kind == kind && slot.addend == 0 && slot.symbol.as_deref() == Some(name))
    }

    fn stubs(&self) -> &[Stub] {
        self.stubs.get_or_init(|| self.table(|file| plt::stubs(file, self.xlen, self.bias)))
    }

    /// Tells whether `pc` is in the procedure linkage table (PLT), counting its header.
    pub fn is_plt(&self, pc: u64) -> bool {
        plt::SECTIONS.iter().any(|name| self.sections.named(name).is_some_and(|code| code.contains(&pc)))
    }

    /// Returns the address of the slot that the PLT stub at `pc` jumps through.
    pub fn plt_slot(&self, pc: u64) -> Option<u64> {
        let stubs = self.stubs();
        let stub = stubs[..stubs.partition_point(|stub| stub.address <= pc)].last()?;
        (pc - stub.address < plt::STUB_SIZE).then_some(stub.slot)
    }

    #[inline]
    pub fn xlen(&self) -> Xlen {
        self.xlen
    }

    pub fn sections(&self) -> &Sections {
        &self.sections
    }

    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| {
            let slots = if self.stubs().is_empty() { &[] } else { self.slots() };
            self.table(|file| SymbolTable::read(file, self.bias, self.stubs(), slots))
        })
    }

    /// Finds the function or variable that holds this address.
    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        let section = self.sections.containing(address)?;
        self.symbols().containing(address, section)
    }

    /// Tells whether the object that the code at `pc` was linked from names its source file, if the symbols say.
    pub fn names_its_source(&self, pc: u64) -> Option<bool> {
        self.linked_objects.get_or_init(|| self.table(LinkedObjects::read)).names_its_source(pc.wrapping_sub(self.bias))
    }

    /// Tells whether some code that the debug information describes is really in the program.
    ///
    /// The linker keeps the debug information of code that it discards, and moves it to address 0. Where live code is
    /// there too, only the symbols tell them apart. Hand-written assembly may have no symbols with sizes, so it is
    /// trusted when no function starts at 0.
    pub fn is_live(&self, code: &Range<u64>, is_assembly: impl FnOnce() -> bool) -> bool {
        if code.is_empty() || !self.sections.is_code(code.start) {
            return false;
        }
        if code.start != self.bias {
            return true;
        }
        let mut functions = self.symbols().functions().filter(|symbol| symbol.size > 0).peekable();
        if functions.peek().is_some_and(|first| first.address == self.bias) {
            functions.any(|symbol| symbol.address.wrapping_add(symbol.size) == code.end)
        } else {
            is_assembly()
        }
    }

    /// Returns a reader of the sections' contents.
    pub fn contents(&self) -> Result<SectionContents<'_>> {
        let limit = (self.bytes.len() as u64 * MAX_COMPRESSION_RATIO).min(MAX_SECTION_SIZE);
        Ok(SectionContents { file: object::File::parse(&*self.bytes)?, limit })
    }
}

/// Copies sections out of an ELF, and unpacks those that are compressed.
pub(crate) struct SectionContents<'a> {
    file: object::File<'a>,
    /// No section may unpack to more bytes than this.
    limit: u64,
}

impl SectionContents<'_> {
    /// Returns a section's bytes. A section that the file lacks is empty.
    pub fn bytes(&self, name: &str) -> Result<Rc<[u8]>> {
        let Some(section) = self.file.section_by_name(name) else { return Ok(Rc::from([])) };
        let packed = section.compressed_data()?;
        // The size is the file's own claim, and would be allocated before anything bears it out.
        let (size, limit) = (packed.uncompressed_size, self.limit);
        if size > limit {
            let cause = format!("`{name}` claims to unpack to {size} bytes, and the limit for this file is {limit}");
            return Err(Error::Damaged(cause));
        }
        Ok(Rc::from(&*packed.decompress()?))
    }

    /// Returns a section's address in the file, or 0 if the file lacks it.
    pub fn address(&self, name: &str) -> u64 {
        self.file.section_by_name(name).map_or(0, |section| section.address())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::elf_bytes;

    fn read(name: &str) -> Elf {
        Elf::read(&elf_bytes(name), 0).unwrap()
    }

    #[test]
    fn a_symbol_holds_the_addresses_up_to_its_size() {
        let elf = read("values.elf");
        // The source declares `short grid[2][3]`.
        let start = elf.symbols().named("grid").unwrap().address;
        let name_at = |address| elf.symbol_at(address).map(Symbol::linker_name);
        assert_eq!(name_at(start + 11), Some("grid"));
        assert_ne!(name_at(start + 12), Some("grid"));
        assert!(!elf.sections().is_code(start));
    }

    #[test]
    fn the_linked_objects_are_read_only_when_asked_for() {
        let elf = read("values.elf");
        assert!(elf.linked_objects.get().is_none());
        assert_eq!(elf.names_its_source(elf.symbols().named("scalars").unwrap().address), Some(true));
        assert!(elf.linked_objects.get().is_some());
    }

    #[test]
    fn code_that_the_linker_moved_to_zero_is_not_live() {
        let elf = read("values.elf");
        assert!(elf.is_live(&elf.symbols().named("scalars").unwrap().range(), || false));
        assert!(!elf.is_live(&(0..64), || true));
    }

    #[test]
    fn the_class_gives_the_width_of_an_address() {
        assert_eq!(read("abi.elf").xlen(), Xlen::Rv64);
        assert_eq!(read("abi32.elf").xlen(), Xlen::Rv32);
    }

    #[test]
    fn a_file_that_is_cut_short_is_damaged() {
        assert!(matches!(Elf::read(&elf_bytes("abi.elf")[..100].into(), 0), Err(Error::Damaged(_))));
    }
}
