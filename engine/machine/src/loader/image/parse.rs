//! Reads an [`Image`] from an ELF file. The file is untrusted, so every size and address in it is checked.
//!
//! It reads only segments, a few sections and a few symbols, and knows no DWARF.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use object::read::elf::{ElfFile, FileHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, elf};

use super::{HtifSymbols, Image, Locals, ProgramKind, SwbrkForm, ThreadLocal};
use crate::base::{Address, Xlen};
use crate::loader::elf::{Headers, ImageError};
use crate::loader::layout::Layout;
use crate::loader::linux::executable::{Executable, PlacedElf};
use crate::memory::FileContents;

/// The section in which `kscript cc` puts the `KS_LOCAL` variables.
const LOCAL_SECTION: &str = ".ks_local";
/// The names of the sections that hold single `KS_LOCAL` variables contain this, until `kscript cc` gathers them.
const UNGATHERED_LOCAL_SECTION: &str = ".ks_local.";
/// The section in which `kscript cc` puts its runtime.
const RUNTIME_SECTION: &str = ".ks_runtime";
/// The runtime names itself so in `.comment`, except in the first release.
const RUNTIME_COMMENT: &str = "kscript runtime";
/// The bit of `e_flags` that asks for total store order.
const EF_RISCV_TSO: u32 = 0x10;

impl Image {
    /// Reads a RISC-V executable. If it is a position-independent Linux program, it is given its place in memory.
    pub fn parse(bytes: Arc<[u8]>) -> Result<Self, ImageError> {
        let contents = FileContents::in_memory(bytes.clone(), None);
        // Local memory is mapped apart from the segments, and a linker script may make its own segment overlap them.
        let headers = Headers::read_without(&contents, start_of_locals(&bytes))?;
        match headers.xlen {
            Xlen::Rv32 => Reader::<elf::FileHeader32<Endianness>>::new(&bytes)?.image(contents, headers),
            Xlen::Rv64 => Reader::<elf::FileHeader64<Endianness>>::new(&bytes)?.image(contents, headers),
        }
    }
}

fn start_of_locals(bytes: &[u8]) -> Option<u64> {
    let file = object::File::parse(bytes).ok()?;
    let section = file.section_by_name(LOCAL_SECTION)?;
    (section.size() > 0).then(|| section.address())
}

/// An ELF file of either width whose headers have been checked.
struct Reader<'a, Header: FileHeader> {
    bytes: &'a Arc<[u8]>,
    file: ElfFile<'a, Header>,
}

impl<'a, Header: FileHeader<Endian = Endianness>> Reader<'a, Header> {
    fn new(bytes: &'a Arc<[u8]>) -> Result<Self, ImageError> {
        Ok(Self { bytes, file: ElfFile::parse(&**bytes)? })
    }

    fn image(&self, contents: FileContents, mut headers: Headers) -> Result<Image, ImageError> {
        let locals = self.locals();
        if headers.is_position_independent && locals.is_some() {
            return Err(ImageError::Damaged("it is position-independent, but has KS_LOCAL variables".into()));
        }
        if headers.is_position_independent && !headers.has_entry() {
            return Err(ImageError::Library);
        }
        let kind = self.kind(&headers);
        // Firmware that can relocate itself also runs where it was linked.
        headers.is_position_independent &= kind == ProgramKind::Linux;
        let first_place =
            |_: &_, headers: &Headers| Layout::of(headers.xlen).objects.start.checked_next_multiple_of(headers.align);
        let program = PlacedElf::new([].into(), contents, headers, first_place)?;
        let (headers, bias) = (&program.headers, program.bias);
        let attributes = self.section_text(".riscv.attributes").unwrap_or_default();
        Ok(Image {
            xlen: headers.xlen,
            entry: headers.has_entry().then_some(Address(headers.entry)),
            kind,
            swbrk_form: self.swbrk_form(),
            least_vlen: least_vlen(&attributes),
            needs_store_order: headers.flags & EF_RISCV_TSO != 0 || attributes.contains("_ztso"),
            htif: self.htif().filter(|_| bias == 0),
            float_abi_bytes: headers.float_abi_bytes(),
            bytes: self.bytes.clone(),
            has_shared_locals: self.has_shared_locals(),
            locals,
            thread_local: self.thread_local(headers),
            global_pointer: self.symbol("__global_pointer$").map_or(0, |address| address.wrapping_add(bias)),
            search_place: "".into(),
            executable: Executable::new(b"", program),
        })
    }

    fn symbol(&self, name: &str) -> Option<u64> {
        self.file.symbol_by_name(name).filter(|symbol| !symbol.is_undefined()).map(|symbol| symbol.address())
    }

    fn section_text(&self, name: &str) -> Option<Cow<'a, str>> {
        self.file.section_by_name(name)?.data().ok().map(String::from_utf8_lossy)
    }

    /// Gives the addresses of kscript's runtime, if `kscript cc` linked the program.
    fn runtime(&self) -> Option<Range<u64>> {
        let section = self.file.section_by_name(RUNTIME_SECTION)?;
        Some(section.address()..section.address().saturating_add(section.size()))
    }

    fn locals(&self) -> Option<Locals> {
        let section = self.file.section_by_name(LOCAL_SECTION).filter(|section| section.size() > 0)?;
        let variables = self.file.symbols().filter(|symbol| symbol.section_index() == Some(section.index()));
        let used = variables.map(|symbol| symbol.size()).fold(0, u64::saturating_add);
        Some(Locals { start: Address(section.address()), span: section.size(), used })
    }

    fn has_shared_locals(&self) -> bool {
        self.file.sections().any(|section| section.name().is_ok_and(|name| name.contains(UNGATHERED_LOCAL_SECTION)))
    }

    fn thread_local(&self, headers: &Headers) -> Option<ThreadLocal> {
        let (segment, align) = headers.thread_local.as_ref()?;
        let is_relocated = headers.is_position_independent || headers.loader.is_some();
        Some(ThreadLocal {
            template: self.bytes[segment.contents.start as usize..segment.contents.end as usize].into(),
            relocated_template: is_relocated.then_some(segment.region.start.0),
            size: segment.region.size,
            align: *align,
        })
    }

    fn kind(&self, headers: &Headers) -> ProgramKind {
        let runtime = self.runtime();
        let names_c_library = headers.loader.is_some()
            || self.symbol("__libc_start_main").is_some()
            || self.file.section_by_name(".note.ABI-tag").is_some();
        // Neither stripped musl nor a dynamic loader leaves a mark. But they read the program headers, which firmware
        // does not load.
        let may_be_unmarked = self.file.symbols().next().is_none() || headers.is_position_independent;
        if names_c_library || runtime.is_none() && may_be_unmarked && headers.table.address.is_some() {
            ProgramKind::Linux
        } else if runtime.is_some_and(|runtime| !headers.has_entry() || runtime.contains(&headers.entry)) {
            ProgramKind::Kernel
        } else {
            ProgramKind::Bare
        }
    }

    fn swbrk_form(&self) -> SwbrkForm {
        let lacks_comment = self.section_text(".comment").is_some_and(|comments| !comments.contains(RUNTIME_COMMENT));
        let is_first_release = self.runtime().is_some() && lacks_comment;
        if is_first_release { SwbrkForm::Plain } else { SwbrkForm::Hinted }
    }

    fn htif(&self) -> Option<HtifSymbols> {
        // All eight bytes of `tohost` must lie within the address space.
        let tohost = self.symbol("tohost").filter(|tohost| tohost.checked_add(8).is_some())?;
        Some(HtifSymbols { tohost, fromhost: self.symbol("fromhost") })
    }
}

/// Gives the largest `zvl…b` in the architecture string among the ELF's attributes, or 0 if there is none.
fn least_vlen(attributes: &str) -> u64 {
    let after_each_zvl = attributes.split("_zvl").skip(1);
    after_each_zvl.filter_map(|rest| rest.split('b').next()?.parse().ok()).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loader::testing::{CODE, NOP, elf};

    fn parse_with_byte(offset: usize, byte: u8) -> Option<ImageError> {
        let mut bytes = elf(&[NOP]);
        bytes[offset] = byte;
        Image::parse(bytes.into()).err()
    }

    #[test]
    fn an_executable_with_no_library_is_bare_metal() {
        let image = Image::parse(elf(&[NOP, NOP]).into()).unwrap();
        assert_eq!((image.xlen, image.entry, image.kind), (Xlen::Rv64, Some(Address(CODE)), ProgramKind::Bare));
        assert_eq!(image.extents().next(), Some(CODE..CODE + 8));
    }

    #[test]
    fn a_file_that_cannot_run_says_why() {
        // The offsets are those of the magic number, `e_type` twice, `e_machine`, and the segment's `p_memsz`.
        assert_eq!(parse_with_byte(0, 0), Some(ImageError::NotElf));
        assert_eq!(parse_with_byte(16, 1), Some(ImageError::NotLinked));
        assert_eq!(parse_with_byte(16, 4), Some(ImageError::NotExecutable));
        assert_eq!(parse_with_byte(18, 62), Some(ImageError::OtherArchitecture("X86_64".into())));
        assert!(matches!(parse_with_byte(64 + 40, 1), Some(ImageError::Damaged(_))));
    }

    #[test]
    fn the_least_vlen_is_the_largest_that_the_attributes_name() {
        assert_eq!(least_vlen("rv64i2p1_v1p0_zvl128b1p0_zvl512b1p0_zvl64b1p0"), 512);
        assert_eq!(least_vlen("rv64i2p1_m2p0"), 0);
    }
}
