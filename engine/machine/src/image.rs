//! Reads what the machine needs from an ELF: its segments and a few addresses.

use std::ops::Range;
use std::sync::Arc;

use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Architecture, Endianness, FileKind, Object, ObjectSection, ObjectSymbol, elf};

use crate::os::{Htif, SwbrkForm};
use crate::{Address, Region, RegionKind, Xlen};

/// The section in which `kscript cc` puts the `KS_LOCAL` variables.
const LOCAL_SECTION: &str = ".ks_local";
/// The section in which it puts its runtime.
const RUNTIME_SECTION: &str = ".ks_runtime";
/// How the runtime names itself in `.comment`. That of the first release does not.
const RUNTIME_COMMENT: &str = "kscript runtime";
/// The psABI's `EF_RISCV_TSO`.
const TSO_FLAG: u32 = 0x10;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it is an ELF for {0}, not for RISC-V")]
    OtherArchitecture(String),
    #[error("it is big-endian, but the device is little-endian")]
    BigEndian,
    #[error("it is an object file: link it first, for example with `kscript cc`")]
    NotLinked,
    #[error("it is dynamically linked or position-independent: relink it with `-static`")]
    Dynamic,
    #[error("the ELF is damaged: {0}")]
    Damaged(String),
}

impl From<object::Error> for ImageError {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

pub(crate) struct Segment {
    pub region: Region,
    /// Where the file holds the first bytes. The rest are zeros.
    pub contents: Range<usize>,
    /// `p_paddr`.
    pub load_address: u64,
}

/// What a program expects of the machine around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// It has the C library's start-up code, and starts as one thread.
    Linux,
    /// `kscript cc` built it, with no start-up code of its own.
    Kernel,
    /// It brings its own start-up code, and takes memory to be plain RAM.
    Bare,
}

/// The first contents of each thread's own variables.
#[derive(Clone, PartialEq)]
pub(crate) struct ThreadLocal {
    pub template: Arc<[u8]>,
    pub size: u64,
    pub align: u64,
}

pub(crate) struct Locals {
    pub start: Address,
    /// With the gaps between the variables, and without.
    pub span: u64,
    pub used: u64,
}

pub struct Image {
    pub xlen: Xlen,
    /// `None` if the entry point is in no segment, as in a kernel without `main`.
    pub entry: Option<Address>,
    /// The widest float, in bytes, that the ABI passes in a float register.
    pub float_abi_bytes: u64,
    pub swbrk_form: SwbrkForm,
    /// Whether it was built for Ztso, so that it relies on the order of its loads and stores without fences.
    pub needs_store_order: bool,
    pub(crate) bytes: Arc<[u8]>,
    pub(crate) segments: Vec<Segment>,
    pub(crate) locals: Option<Locals>,
    /// Whether another link than that of `kscript cc` has left `KS_LOCAL` variables in global memory.
    pub(crate) has_shared_locals: bool,
    pub(crate) thread_local: Option<ThreadLocal>,
    pub(crate) global_pointer: u64,
    pub(crate) kind: Kind,
    /// Their address, the size of one, and their count.
    pub(crate) program_headers: [u64; 3],
    pub(crate) least_vlen: u64,
    pub(crate) htif: Option<Htif>,
}

/// The largest `zvl…b` in the architecture string among the ELF's attributes.
fn least_vlen(attributes: &str) -> u64 {
    attributes.split("_zvl").skip(1).filter_map(|rest| rest.split('b').next()?.parse().ok()).max().unwrap_or(0)
}

impl Image {
    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether it has a C library whose start-up code must run before any other.
    pub fn has_c_library(&self) -> bool {
        self.kind == Kind::Linux
    }

    /// The memory that the ELF gives a value to, where it runs and where it is loaded.
    pub fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        let places = |segment: &Segment| {
            [(segment.region.start.0, segment.region.size), (segment.load_address, segment.contents.len() as u64)]
        };
        self.segments.iter().flat_map(places).map(|(start, size)| start..start.saturating_add(size))
    }

    pub fn parse(bytes: Arc<[u8]>) -> Result<Self, ImageError> {
        match FileKind::parse(&*bytes) {
            Ok(FileKind::Elf32) => Self::read::<elf::FileHeader32<Endianness>>(&bytes, Xlen::Rv32),
            Ok(FileKind::Elf64) => Self::read::<elf::FileHeader64<Endianness>>(&bytes, Xlen::Rv64),
            _ => Err(ImageError::NotElf),
        }
    }

    fn read<Header: FileHeader<Endian = Endianness>>(bytes: &Arc<[u8]>, xlen: Xlen) -> Result<Self, ImageError> {
        let file = ElfFile::<Header>::parse(&**bytes)?;
        let (endian, header) = (file.endian(), file.elf_header());
        match file.architecture() {
            Architecture::Riscv32 | Architecture::Riscv64 => {}
            Architecture::Unknown => return Err(ImageError::OtherArchitecture("an unknown processor".into())),
            other => return Err(ImageError::OtherArchitecture(format!("{other:?}"))),
        }
        let interpreted = file.elf_program_headers().iter().any(|segment| segment.p_type(endian) == elf::PT_INTERP);
        match header.e_type(endian) {
            _ if !file.is_little_endian() => return Err(ImageError::BigEndian),
            elf::ET_REL => return Err(ImageError::NotLinked),
            kind if kind != elf::ET_EXEC || interpreted => return Err(ImageError::Dynamic),
            _ => {}
        }

        let locals = file.section_by_name(LOCAL_SECTION).filter(|section| section.size() > 0).map(|section| {
            let variables = file.symbols().filter(|symbol| symbol.section_index() == Some(section.index()));
            let used = variables.fold(0u64, |sum, symbol| sum.saturating_add(symbol.size()));
            Locals { start: Address(section.address()), span: section.size(), used }
        });
        let (mut segments, mut thread_local) = (Vec::new(), None);
        for segment in file.elf_program_headers() {
            let (start, size): (u64, u64) = (segment.p_vaddr(endian).into(), segment.p_memsz(endian).into());
            let kind = segment.p_type(endian);
            let is_local = locals.as_ref().is_some_and(|locals| locals.start.0 == start);
            if size == 0 || is_local || (kind != elf::PT_LOAD && kind != elf::PT_TLS) {
                continue;
            }
            let damaged = |what| ImageError::Damaged(format!("the segment at {start:#x} {what}"));
            let data = segment.data(endian, &**bytes).map_err(|_| damaged("reaches past the end of the file"))?;
            if data.len() as u64 > size || start.checked_add(size).is_none_or(|end| xlen.unsigned(end - 1) != end - 1) {
                return Err(damaged("has an impossible size"));
            }
            if kind == elf::PT_TLS {
                thread_local = Some(ThreadLocal { template: data.into(), size, align: segment.p_align(endian).into() });
                continue;
            }
            let flags = segment.p_flags(endian).0;
            let kind = RegionKind::Segment { write: flags & elf::PF_W.0 != 0, execute: flags & elf::PF_X.0 != 0 };
            let offset = if data.is_empty() { 0 } else { segment.file_range(endian).0 as usize };
            segments.push(Segment {
                region: Region { start: Address(start), size, kind },
                contents: offset..offset + data.len(),
                load_address: segment.p_paddr(endian).into(),
            });
        }
        segments.sort_by_key(|segment| segment.region.start);
        if let Some(pair) = segments.windows(2).find(|pair| pair[0].region.end() > pair[1].region.start) {
            return Err(ImageError::Damaged(format!("two segments overlap at {}", pair[1].region.start)));
        }

        let entry = Address(file.entry());
        // Linker scripts for bare metal often leave a segment's permissions unset, so they do not count here.
        let entry = segments
            .iter()
            .any(|Segment { region, .. }| (region.start..region.end()).contains(&entry))
            .then_some(entry);
        let symbol =
            |name| file.symbol_by_name(name).filter(|symbol| !symbol.is_undefined()).map(|symbol| symbol.address());
        let runtime = file
            .section_by_name(RUNTIME_SECTION)
            .map(|section| section.address()..section.address().saturating_add(section.size()));
        let headers_at: u64 = header.e_phoff(endian).into();
        let headers = segments.iter().find(|segment| segment.contents.contains(&(headers_at as usize)));
        let headers = headers.map_or(0, |segment| segment.region.start.0 + headers_at - segment.contents.start as u64);
        let comments = file.section_by_name(".comment").and_then(|section| section.data().ok());
        let is_first_release = runtime.is_some()
            && comments.is_some_and(|comments| !String::from_utf8_lossy(comments).contains(RUNTIME_COMMENT));
        let kind = match runtime {
            // Stripped, musl leaves no mark. But a C library reads the program headers, which firmware does not load.
            None if file.symbols().next().is_none() && headers != 0 => Kind::Linux,
            _ if symbol("__libc_start_main").is_some() || file.section_by_name(".note.ABI-tag").is_some() => {
                Kind::Linux
            }
            Some(runtime) if entry.is_none_or(|entry| runtime.contains(&entry.0)) => Kind::Kernel,
            _ => Kind::Bare,
        };
        let attributes = file.section_by_name(".riscv.attributes").and_then(|section| section.data().ok());
        let attributes = String::from_utf8_lossy(attributes.unwrap_or_default());
        Ok(Self {
            xlen,
            entry,
            kind,
            swbrk_form: if is_first_release { SwbrkForm::Plain } else { SwbrkForm::Hinted },
            program_headers: [headers, header.e_phentsize(endian).into(), file.elf_program_headers().len() as u64],
            least_vlen: least_vlen(&attributes),
            needs_store_order: header.e_flags(endian).0 & TSO_FLAG != 0 || attributes.contains("_ztso"),
            htif: symbol("tohost")
                .filter(|tohost| tohost.checked_add(8).is_some())
                .map(|tohost| Htif { tohost, fromhost: symbol("fromhost") }),
            float_abi_bytes: [0, 4, 8, 16][(header.e_flags(endian).0 >> 1 & 3) as usize],
            bytes: bytes.clone(),
            segments,
            locals,
            has_shared_locals: file
                .sections()
                .any(|section| section.name().is_ok_and(|name| name.contains(".ks_local."))),
            thread_local,
            global_pointer: symbol("__global_pointer$").unwrap_or(0),
        })
    }
}
