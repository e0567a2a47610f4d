//! What the machine needs to know of an executable. Nothing here knows how an ELF file spells those facts.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{Address, Xlen};
use crate::memory::Region;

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
    #[error("it is dynamically linked or position-independent: relink it with `-static`")]
    Dynamic,
    #[error("the ELF is damaged: {0}")]
    Damaged(String),
}

/// An executable that has been read and checked, and from which machines can be made.
pub struct Image {
    pub xlen: Xlen,
    /// The entry point. It is `None` if it lies in no segment, as in a kernel without `main`.
    pub entry: Option<Address>,
    /// The size in bytes of the widest float that the ABI passes in a float register.
    pub float_abi_bytes: u64,
    pub swbrk_form: SwbrkForm,
    /// Whether the program was built for Ztso, so that it relies on the order of its loads and stores without fences.
    pub needs_store_order: bool,
    pub(super) bytes: Arc<[u8]>,
    /// The loadable segments, sorted by address. No two overlap.
    pub(super) segments: Vec<Segment>,
    pub(super) locals: Option<Locals>,
    /// Whether another link than that of `kscript cc` has left `KS_LOCAL` variables in global memory.
    pub(super) has_shared_locals: bool,
    pub(super) thread_local: Option<ThreadLocal>,
    pub(super) global_pointer: u64,
    pub(super) kind: ProgramKind,
    pub(super) program_headers: ProgramHeaders,
    /// The smallest VLEN that the program was built for, or 0 if it does not say.
    pub(super) least_vlen: u64,
    pub(super) htif: Option<HtifSymbols>,
}

impl Image {
    /// Gives the whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Says whether the program has a C library whose start-up code must run before any other code.
    pub fn has_c_library(&self) -> bool {
        self.kind == ProgramKind::Linux
    }

    /// Lists the memory that the ELF gives a value to. For each segment, that is where it runs and where it is loaded.
    pub fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        let range = |start: u64, size: u64| start..start.saturating_add(size);
        self.segments.iter().flat_map(move |Segment { region, contents, load_address }| {
            [range(region.start.0, region.size), range(*load_address, contents.len() as u64)]
        })
    }

    /// Gives the addresses of Spike's host interface, if the program uses it.
    pub(crate) fn htif(&self) -> Option<HtifSymbols> {
        self.htif
    }
}

/// A loadable segment.
pub(super) struct Segment {
    pub region: Region,
    /// The part of the file that holds the segment's first bytes. The rest are zeros.
    pub contents: Range<usize>,
    /// The address at which a board's loader would put the contents, which ELF calls `p_paddr`.
    pub load_address: u64,
}

/// What a program expects of the machine around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProgramKind {
    /// The program has a C library's start-up code, and starts as one thread.
    Linux,
    /// `kscript cc` built the program, which has no start-up code of its own.
    Kernel,
    /// The program brings its own start-up code, and takes memory to be plain RAM.
    Bare,
}

/// The block of thread-local variables, of which each core gets a copy.
#[derive(Clone)]
pub(super) struct ThreadLocal {
    /// The block's first bytes. The rest are zeros.
    pub template: Arc<[u8]>,
    pub size: u64,
    pub align: u64,
}

/// The `KS_LOCAL` variables, which lie in each core's local memory.
pub(super) struct Locals {
    pub start: Address,
    /// The bytes that the variables take, with the gaps between them.
    pub span: u64,
    /// The bytes that the variables take, without the gaps.
    pub used: u64,
}

/// The table of program headers, which a C library reads as it starts.
pub(super) struct ProgramHeaders {
    /// The table's address in memory, or 0 if no segment holds it.
    pub address: u64,
    pub entry_size: u64,
    pub count: u64,
}

/// The addresses of the two words through which a program talks to Spike's host interface (HTIF).
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct HtifSymbols {
    pub tohost: u64,
    pub fromhost: Option<u64>,
}

/// How an ELF writes `swbrk()`. Both that and GCC's `__builtin_trap()` are an `ebreak`, so they must be told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwbrkForm {
    /// A hint instruction comes before the `ebreak`.
    Hinted,
    /// The `ebreak` stands alone, as it did in the first release.
    Plain,
}

impl SwbrkForm {
    /// The hint is `slti zero, zero, 0x6b`. The ISA leaves such instructions for custom use.
    const HINT: u32 = 0x06b0_2013;

    /// Says whether an `ebreak` is `swbrk()`, given the four bytes before it.
    pub fn matches(self, before: Option<u32>) -> bool {
        self == Self::Plain || before == Some(Self::HINT)
    }
}
