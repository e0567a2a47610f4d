//! What an ELF tells the dynamic linker: its name, its loader, and the slots that the linker is to fill in.
//!
//! This module knows where each slot is, and never what a run has put there.

use std::rc::Rc;

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, elf};

/// What the dynamic linker puts in a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotKind {
    /// The slot is in the global offset table (GOT), and gets a symbol's address.
    Address,
    /// A stub of the procedure linkage table (PLT) jumps through the slot.
    Jump,
    /// The slot gets the result of the IFUNC resolver at the addend.
    Resolved,
    /// The slot gets the number by which the dynamic thread vector (DTV) knows an object's thread-local block.
    TlsModule,
    /// The slot gets a variable's offset from the thread pointer.
    TlsOffset,
    /// The slot is a TLS descriptor, which is a function and its argument.
    TlsDescriptor,
}

/// One dynamic relocation.
pub(crate) struct Slot {
    pub address: u64,
    pub kind: SlotKind,
    /// A slot with no symbol refers to its own object.
    pub symbol: Option<Rc<str>>,
    pub addend: u64,
}

/// Lists the slots of the kinds in [`SlotKind`], sorted by address.
pub(super) fn slots(file: &object::File, bias: u64) -> Vec<Slot> {
    use object::ObjectSymbolTable;
    let symbols = file.dynamic_symbol_table();
    let got = file.section_by_name(".got").map_or(0..0, |got| got.address()..got.address().saturating_add(got.size()));
    let slot = |(address, relocation): (u64, object::Relocation)| {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { return None };
        let kind = match r_type {
            // Outside the GOT this relocation initialises a pointer, which the program may since have changed.
            elf::R_RISCV_32 | elf::R_RISCV_64 if got.contains(&address) => SlotKind::Address,
            elf::R_RISCV_JUMP_SLOT => SlotKind::Jump,
            elf::R_RISCV_IRELATIVE => SlotKind::Resolved,
            elf::R_RISCV_TLS_DTPMOD32 | elf::R_RISCV_TLS_DTPMOD64 => SlotKind::TlsModule,
            elf::R_RISCV_TLS_TPREL32 | elf::R_RISCV_TLS_TPREL64 => SlotKind::TlsOffset,
            elf::R_RISCV_TLSDESC => SlotKind::TlsDescriptor,
            _ => return None,
        };
        let symbol = match relocation.target() {
            RelocationTarget::Symbol(index) => Some(symbols.as_ref()?.symbol_by_index(index).ok()?.name().ok()?.into()),
            _ => None,
        };
        Some(Slot { address: address.wrapping_add(bias), kind, symbol, addend: relocation.addend() as u64 })
    };
    let mut slots: Vec<_> = file.dynamic_relocations().into_iter().flatten().filter_map(slot).collect();
    slots.sort_by_key(|slot| slot.address);
    slots
}

/// Returns a section's bytes as the file has them. A section that the file lacks is empty.
pub(super) fn section_bytes<'a>(file: &object::File<'a>, name: &str) -> &'a [u8] {
    file.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default()
}

fn c_string(bytes: &[u8]) -> Option<String> {
    Some(std::ffi::CStr::from_bytes_until_nul(bytes).ok()?.to_string_lossy().into_owned())
}

/// Returns the path of the loader that an executable asks for.
pub(super) fn interpreter(file: &object::File) -> Option<String> {
    c_string(section_bytes(file, ".interp"))
}

/// Returns the name by which other objects ask for a library.
pub(super) fn soname(file: &object::File) -> Option<String> {
    const DT_SONAME: u64 = 14;
    let word = if file.is_64() { 8 } else { 4 };
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
    let entry = section_bytes(file, ".dynamic").chunks_exact(2 * word).find(|it| number(&it[..word]) == DT_SONAME)?;
    c_string(section_bytes(file, ".dynstr").get(number(&entry[word..]) as usize..)?)
}

/// Tells whether the entry of `.dynsym` at `index` is an old version of its name, which only old programs get.
/// `versions` is the section `.gnu.version`.
pub(super) fn is_old_version(versions: &[u8], index: usize) -> bool {
    // Each entry has 16 bits, of which the top one hides the version.
    versions.get(2 * index + 1).is_some_and(|high| high & 0x80 != 0)
}
