//! Reads an ELF's file header and program headers, which is all that Linux reads to load one.
//!
//! The file is untrusted, so every size and address is checked. Nothing else of it is touched, so the cost does not
//! grow with its size.

use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, elf};

use crate::base::{Address, Xlen};
use crate::memory::{FileContents, PAGE_SIZE, Region, RegionKind};

const PAGE: u64 = PAGE_SIZE as u64;
/// The longest path of a loader, with its terminator. It is Linux's `PATH_MAX`.
const MAX_PATH: u64 = 4096;
/// The bits of `e_flags` that name the float ABI.
const EF_RISCV_FLOAT_ABI: u32 = 0x6;

/// The reason that a file cannot be run.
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
    #[error("it is an ELF that holds no program, such as a core dump")]
    NotExecutable,
    #[error("it is a shared library, which has no entry point: run a program that uses it")]
    Library,
    #[error("its segments do not fit in the address space")]
    TooLarge,
    #[error("the ELF is damaged: {0}")]
    Damaged(String),
}

impl From<object::Error> for ImageError {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// A loadable segment.
#[derive(Clone)]
pub(in crate::loader) struct Segment {
    pub region: Region,
    /// The part of the file that holds the segment's first bytes. The rest are zeros.
    pub contents: Range<u64>,
    /// The address at which a board's loader would put the contents, which ELF calls `p_paddr`.
    pub load_address: u64,
}

impl Segment {
    /// Gives the whole pages that the segment touches.
    pub fn pages(&self) -> Range<u64> {
        self.region.start.0 - self.region.start.0 % PAGE..self.region.end().0.next_multiple_of(PAGE)
    }
}

/// The table of program headers, which a C library reads as it starts.
#[derive(Clone)]
pub(in crate::loader) struct ProgramHeaders {
    /// The table's address in memory, if a segment holds it.
    pub address: Option<u64>,
    pub entry_size: u64,
    pub count: u64,
}

/// What the headers say of a little-endian RISC-V executable or shared object.
#[derive(Clone)]
pub(crate) struct Headers {
    pub xlen: Xlen,
    /// Whether the file may be loaded at any address.
    pub is_position_independent: bool,
    pub(in crate::loader) flags: u32,
    pub(in crate::loader) entry: u64,
    /// The loadable segments, sorted by address. No two overlap.
    pub(in crate::loader) segments: Vec<Segment>,
    /// The alignment that the segments need in memory, which is a power of two and at least a page.
    pub align: u64,
    pub(in crate::loader) thread_local: Option<(Segment, u64)>,
    pub(in crate::loader) table: ProgramHeaders,
    /// The path of the dynamic loader, which ELF calls the interpreter.
    pub loader: Option<Vec<u8>>,
    pub(in crate::loader) needs_executable_stack: bool,
}

fn damaged<T>(what: impl Into<String>) -> Result<T, ImageError> {
    Err(ImageError::Damaged(what.into()))
}

fn read(file: &FileContents, offset: u64, size: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    file.read(offset, &mut bytes).then_some(bytes)
}

impl Headers {
    pub fn read(file: &FileContents) -> Result<Self, ImageError> {
        Self::read_without(file, None)
    }

    /// Reads the headers as if no segment started at the address `left_out`.
    pub(in crate::loader) fn read_without(file: &FileContents, left_out: Option<u64>) -> Result<Self, ImageError> {
        const LONGEST_HEADER: u64 = 64;
        let start = read(file, 0, LONGEST_HEADER.min(file.size())).unwrap_or_default();
        match start[..] {
            [0x7f, b'E', b'L', b'F', 1, ..] => {
                Self::parse::<elf::FileHeader32<Endianness>>(file, &start, Xlen::Rv32, left_out)
            }
            [0x7f, b'E', b'L', b'F', 2, ..] => {
                Self::parse::<elf::FileHeader64<Endianness>>(file, &start, Xlen::Rv64, left_out)
            }
            _ => Err(ImageError::NotElf),
        }
    }

    fn parse<Header: FileHeader<Endian = Endianness>>(
        file: &FileContents,
        start: &[u8],
        xlen: Xlen,
        left_out: Option<u64>,
    ) -> Result<Self, ImageError> {
        let header = Header::parse(start)?;
        let endian = header.endian()?;
        let machine = header.e_machine(endian);
        if machine != elf::EM_RISCV {
            return Err(ImageError::OtherArchitecture(processor_name(machine).into()));
        }
        if endian != Endianness::Little {
            return Err(ImageError::BigEndian);
        }
        let is_position_independent = match header.e_type(endian) {
            elf::ET_EXEC => false,
            elf::ET_DYN => true,
            elf::ET_REL => return Err(ImageError::NotLinked),
            _ => return Err(ImageError::NotExecutable),
        };
        let (offset, count) = (header.e_phoff(endian).into(), u64::from(header.e_phnum(endian)));
        let entry_size = size_of::<Header::ProgramHeader>() as u64;
        if count > 0 && u64::from(header.e_phentsize(endian)) != entry_size {
            return damaged("its program headers have the wrong size");
        }
        let Some(table) = read(file, offset, count * entry_size) else {
            return damaged("its program headers reach past the end of the file");
        };
        let mut headers = Self {
            xlen,
            is_position_independent,
            flags: header.e_flags(endian).0,
            entry: header.e_entry(endian).into(),
            segments: Vec::new(),
            align: PAGE,
            thread_local: None,
            table: ProgramHeaders { address: None, entry_size, count },
            loader: None,
            needs_executable_stack: false,
        };
        for entry in object::pod::slice_from_all_bytes::<Header::ProgramHeader>(&table).unwrap_or_default() {
            let address: u64 = entry.p_vaddr(endian).into();
            if left_out != Some(address) {
                headers.add(file, entry, endian)?;
            }
        }
        headers.segments.sort_by_key(|segment| segment.region.start);
        if let Some(pair) = headers.segments.windows(2).find(|pair| pair[0].region.end() > pair[1].region.start) {
            return damaged(format!("two segments overlap at {}", pair[1].region.start));
        }
        let holder = headers.segments.iter().find(|segment| segment.contents.contains(&offset));
        headers.table.address = holder.map(|segment| segment.region.start.0 + (offset - segment.contents.start));
        Ok(headers)
    }

    /// Takes in one program header.
    fn add(
        &mut self,
        file: &FileContents,
        entry: &impl ProgramHeader<Endian = Endianness>,
        endian: Endianness,
    ) -> Result<(), ImageError> {
        let (start, size): (u64, u64) = (entry.p_vaddr(endian).into(), entry.p_memsz(endian).into());
        let (offset, file_size) = entry.file_range(endian);
        let (flags, align): (_, u64) = (entry.p_flags(endian).0, entry.p_align(endian).into());
        let (write, execute) = (flags & elf::PF_W.0 != 0, flags & elf::PF_X.0 != 0);
        let segment = || {
            let offset = if file_size == 0 { 0 } else { offset };
            let Some(end) = offset.checked_add(file_size).filter(|&end| end <= file.size()) else {
                return damaged(format!("the segment at {start:#x} reaches past the end of the file"));
            };
            let last = start.checked_add(size).filter(|&end| end <= u64::MAX - PAGE).map(|end| end - 1);
            if file_size > size || last.is_none_or(|last| self.xlen.unsigned(last) != last) {
                return damaged(format!("the segment at {start:#x} has an impossible size"));
            }
            let region = Region { start: Address(start), size, kind: RegionKind::Segment { write, execute } };
            Ok(Segment { region, contents: offset..end, load_address: entry.p_paddr(endian).into() })
        };
        match entry.p_type(endian) {
            elf::PT_LOAD if size > 0 => {
                self.segments.push(segment()?);
                self.align = self.align.max(if align.is_power_of_two() { align } else { 0 });
            }
            elf::PT_TLS if size > 0 => self.thread_local = Some((segment()?, align)),
            elf::PT_GNU_STACK => self.needs_executable_stack = execute,
            elf::PT_INTERP if self.loader.is_none() => {
                let bytes = read(file, offset, file_size.min(MAX_PATH)).unwrap_or_default();
                match bytes.iter().position(|&byte| byte == 0) {
                    Some(length @ 1..) if file_size <= MAX_PATH => self.loader = Some(bytes[..length].into()),
                    _ => return damaged("the path of its loader (PT_INTERP) is empty, too long or cut off"),
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives the whole pages from the first segment to the last.
    pub fn span(&self) -> Range<u64> {
        self.segments.first().map_or(0, |first| first.pages().start)
            ..self.segments.last().map_or(0, |last| last.pages().end)
    }

    /// Says whether the entry point lies in a segment. Linker scripts for bare metal often leave a segment's
    /// permissions unset, so they do not count. A library's entry point of 0 is where its own headers are loaded.
    pub(in crate::loader) fn has_entry(&self) -> bool {
        self.segments.iter().any(|Segment { region, contents, .. }| {
            let is_file_header = self.is_position_independent && contents.start == 0 && region.start.0 == self.entry;
            (region.start.0..region.end().0).contains(&self.entry) && !is_file_header
        })
    }

    /// Gives the size in bytes of the widest float that the ABI passes in a float register.
    pub(in crate::loader) fn float_abi_bytes(&self) -> u64 {
        // The float ABIs are soft, single, double and quad.
        [0, 4, 8, 16][(self.flags & EF_RISCV_FLOAT_ABI) as usize >> 1]
    }

    /// Gives the bias at which the file is loaded, if these pages map it from `offset` on and have some of its code.
    pub fn bias_of_code(&self, pages: &Range<u64>, offset: u64) -> Option<u64> {
        let mapped = offset..offset.saturating_add(pages.end - pages.start);
        let is_mapped_code = |Segment { region, contents, .. }: &&Segment| {
            matches!(region.kind, RegionKind::Segment { execute: true, .. }) && mapped.contains(&contents.start)
        };
        let code = self.segments.iter().find(is_mapped_code)?;
        let bias = (pages.start + (code.contents.start - offset)).wrapping_sub(code.region.start.0);
        let span = self.span();
        let is_in_order = span.start.wrapping_add(bias).checked_add(span.end - span.start).is_some();
        (is_in_order && bias.is_multiple_of(PAGE) && (self.is_position_independent || bias == 0)).then_some(bias)
    }

    /// Moves the file so that its [`Self::span`] starts at an address, and gives the bias. It gives `None` if the
    /// segments would leave the address space.
    pub(in crate::loader) fn move_to(&mut self, start: u64) -> Option<u64> {
        let span = self.span();
        start.checked_add(span.end - span.start).filter(|&end| end <= self.xlen.unsigned(u64::MAX) - PAGE)?;
        let bias = start.wrapping_sub(span.start);
        for segment in self.segments.iter_mut().chain(self.thread_local.as_mut().map(|(segment, _)| segment)) {
            segment.region.start = segment.region.start.offset(bias);
            segment.load_address = segment.region.start.0;
        }
        self.entry = self.entry.wrapping_add(bias);
        self.table.address = self.table.address.map(|address| address.wrapping_add(bias));
        Some(bias)
    }
}

/// Names the processors whose programs are the likeliest to be met by mistake.
fn processor_name(machine: elf::Machine) -> &'static str {
    match machine {
        elf::EM_X86_64 => "X86_64",
        elf::EM_386 => "I386",
        elf::EM_AARCH64 => "Aarch64",
        elf::EM_ARM => "Arm",
        elf::EM_PPC | elf::EM_PPC64 => "PowerPC",
        elf::EM_MIPS => "MIPS",
        elf::EM_S390 => "s390",
        elf::EM_LOONGARCH => "LoongArch",
        _ => "an unknown processor",
    }
}
