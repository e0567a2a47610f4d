//! Reads an [`Image`] from an ELF file. The file is untrusted, so every size and address in it is checked.
//!
//! It reads only segments, a few sections and a few symbols, and knows no DWARF.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Architecture, Endianness, FileKind, Object, ObjectSection, ObjectSymbol, elf};

use super::image::{
    HtifSymbols, Image, ImageError, Locals, ProgramHeaders, ProgramKind, Segment, SwbrkForm, ThreadLocal,
};
use crate::base::{Address, Xlen};
use crate::memory::{Region, RegionKind};

/// The section in which `kscript cc` puts the `KS_LOCAL` variables.
const LOCAL_SECTION: &str = ".ks_local";
/// The names of the sections that hold single `KS_LOCAL` variables contain this, until `kscript cc` gathers them.
const UNGATHERED_LOCAL_SECTION: &str = ".ks_local.";
/// The section in which `kscript cc` puts its runtime.
const RUNTIME_SECTION: &str = ".ks_runtime";
/// The runtime names itself so in `.comment`, except in the first release.
const RUNTIME_COMMENT: &str = "kscript runtime";
/// The bits of `e_flags` that name the float ABI.
const EF_RISCV_FLOAT_ABI: u32 = 0x6;
/// The bit of `e_flags` that asks for total store order.
const EF_RISCV_TSO: u32 = 0x10;

impl From<object::Error> for ImageError {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl Image {
    /// Reads a statically linked RISC-V executable.
    pub fn parse(bytes: Arc<[u8]>) -> Result<Self, ImageError> {
        match FileKind::parse(&*bytes) {
            Ok(FileKind::Elf32) => Reader::<elf::FileHeader32<Endianness>>::new(&bytes, Xlen::Rv32)?.image(),
            Ok(FileKind::Elf64) => Reader::<elf::FileHeader64<Endianness>>::new(&bytes, Xlen::Rv64)?.image(),
            _ => Err(ImageError::NotElf),
        }
    }
}

/// An ELF file of either width that is known to be a static, little-endian RISC-V executable.
struct Reader<'a, Header: FileHeader> {
    bytes: &'a Arc<[u8]>,
    file: ElfFile<'a, Header>,
    xlen: Xlen,
}

impl<'a, Header: FileHeader<Endian = Endianness>> Reader<'a, Header> {
    fn new(bytes: &'a Arc<[u8]>, xlen: Xlen) -> Result<Self, ImageError> {
        let file = ElfFile::<Header>::parse(&**bytes)?;
        match file.architecture() {
            Architecture::Riscv32 | Architecture::Riscv64 => {}
            Architecture::Unknown => return Err(ImageError::OtherArchitecture("an unknown processor".into())),
            other => return Err(ImageError::OtherArchitecture(format!("{other:?}"))),
        }
        if !file.is_little_endian() {
            return Err(ImageError::BigEndian);
        }
        let endian = file.endian();
        let has_interpreter = file.elf_program_headers().iter().any(|header| header.p_type(endian) == elf::PT_INTERP);
        match file.elf_header().e_type(endian) {
            elf::ET_REL => Err(ImageError::NotLinked),
            elf::ET_EXEC if !has_interpreter => Ok(Self { bytes, file, xlen }),
            _ => Err(ImageError::Dynamic),
        }
    }

    fn image(&self) -> Result<Image, ImageError> {
        let locals = self.locals();
        let (segments, thread_local) = self.segments(locals.as_ref())?;
        // Linker scripts for bare metal often leave a segment's permissions unset, so they do not count here.
        let is_loaded = |address: &Address| {
            segments.iter().any(|Segment { region, .. }| (region.start..region.end()).contains(address))
        };
        let entry = Some(Address(self.file.entry())).filter(is_loaded);
        let program_headers = self.program_headers(&segments);
        let attributes = self.section_text(".riscv.attributes").unwrap_or_default();
        let flags = self.file.elf_header().e_flags(self.file.endian()).0;
        Ok(Image {
            xlen: self.xlen,
            entry,
            kind: self.kind(entry, &program_headers),
            swbrk_form: self.swbrk_form(),
            program_headers,
            least_vlen: least_vlen(&attributes),
            needs_store_order: flags & EF_RISCV_TSO != 0 || attributes.contains("_ztso"),
            htif: self.htif(),
            // The float ABIs are soft, single, double and quad.
            float_abi_bytes: [0, 4, 8, 16][(flags & EF_RISCV_FLOAT_ABI) as usize >> 1],
            bytes: self.bytes.clone(),
            segments,
            locals,
            has_shared_locals: self.has_shared_locals(),
            thread_local,
            global_pointer: self.symbol("__global_pointer$").unwrap_or(0),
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

    /// Reads the loadable segments, but for that of the `locals`, and the thread-local block.
    fn segments(&self, locals: Option<&Locals>) -> Result<(Vec<Segment>, Option<ThreadLocal>), ImageError> {
        let endian = self.file.endian();
        let mut segments = Vec::new();
        let mut thread_local = None;
        for header in self.file.elf_program_headers() {
            let start: u64 = header.p_vaddr(endian).into();
            let size: u64 = header.p_memsz(endian).into();
            let kind = header.p_type(endian);
            let is_local = locals.is_some_and(|locals| locals.start.0 == start);
            if size == 0 || is_local || (kind != elf::PT_LOAD && kind != elf::PT_TLS) {
                continue;
            }
            let damaged = |what| ImageError::Damaged(format!("the segment at {start:#x} {what}"));
            let data = header.data(endian, &**self.bytes).map_err(|_| damaged("reaches past the end of the file"))?;
            let is_addressable = start.checked_add(size).is_some_and(|end| self.xlen.unsigned(end - 1) == end - 1);
            if data.len() as u64 > size || !is_addressable {
                return Err(damaged("has an impossible size"));
            }
            if kind == elf::PT_TLS {
                thread_local = Some(ThreadLocal { template: data.into(), size, align: header.p_align(endian).into() });
                continue;
            }
            let flags = header.p_flags(endian).0;
            let kind = RegionKind::Segment { write: flags & elf::PF_W.0 != 0, execute: flags & elf::PF_X.0 != 0 };
            let offset = if data.is_empty() { 0 } else { header.file_range(endian).0 as usize };
            segments.push(Segment {
                region: Region { start: Address(start), size, kind },
                contents: offset..offset + data.len(),
                load_address: header.p_paddr(endian).into(),
            });
        }
        segments.sort_by_key(|segment| segment.region.start);
        if let Some(pair) = segments.windows(2).find(|pair| pair[0].region.end() > pair[1].region.start) {
            return Err(ImageError::Damaged(format!("two segments overlap at {}", pair[1].region.start)));
        }
        Ok((segments, thread_local))
    }

    fn program_headers(&self, segments: &[Segment]) -> ProgramHeaders {
        let (endian, header) = (self.file.endian(), self.file.elf_header());
        let offset: u64 = header.e_phoff(endian).into();
        let holder = segments.iter().find(|segment| segment.contents.contains(&(offset as usize)));
        ProgramHeaders {
            address: holder.map_or(0, |segment| segment.region.start.0 + (offset - segment.contents.start as u64)),
            entry_size: header.e_phentsize(endian).into(),
            count: self.file.elf_program_headers().len() as u64,
        }
    }

    fn kind(&self, entry: Option<Address>, program_headers: &ProgramHeaders) -> ProgramKind {
        let runtime = self.runtime();
        let names_c_library =
            self.symbol("__libc_start_main").is_some() || self.file.section_by_name(".note.ABI-tag").is_some();
        // Stripped, musl leaves no mark. But a C library reads the program headers, which firmware does not load.
        let is_stripped = self.file.symbols().next().is_none();
        let is_stripped_musl = runtime.is_none() && is_stripped && program_headers.address != 0;
        if names_c_library || is_stripped_musl {
            ProgramKind::Linux
        } else if runtime.is_some_and(|runtime| entry.is_none_or(|entry| runtime.contains(&entry.0))) {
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
        assert_eq!(parse_with_byte(16, 3), Some(ImageError::Dynamic));
        assert_eq!(parse_with_byte(18, 62), Some(ImageError::OtherArchitecture("X86_64".into())));
        assert!(matches!(parse_with_byte(64 + 40, 1), Some(ImageError::Damaged(_))));
    }

    #[test]
    fn the_least_vlen_is_the_largest_that_the_attributes_name() {
        assert_eq!(least_vlen("rv64i2p1_v1p0_zvl128b1p0_zvl512b1p0_zvl64b1p0"), 512);
        assert_eq!(least_vlen("rv64i2p1_m2p0"), 0);
    }
}
