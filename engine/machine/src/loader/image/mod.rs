//! What the machine needs to know of an executable. Only `parse.rs` knows how an ELF file spells those facts.

mod parse;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::elf::Segment;
use super::launch::Launch;
use super::linux::executable::{Executable, LoaderError};
use super::linux::initial_stack;
use crate::base::{Address, Xlen};
use crate::memory::FileContents;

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
    pub(super) executable: Executable,
    /// The words that say where the loader and the libraries are looked for.
    pub(super) search_place: Arc<str>,
    pub(super) locals: Option<Locals>,
    /// Whether another link than that of `kscript cc` has left `KS_LOCAL` variables in global memory.
    pub(super) has_shared_locals: bool,
    pub(super) thread_local: Option<ThreadLocal>,
    pub(super) global_pointer: u64,
    pub(super) kind: ProgramKind,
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
        let own = self.executable.program.headers.segments.iter().flat_map(
            move |Segment { region, contents, load_address }| {
                [range(region.start.0, region.size), range(*load_address, contents.end - contents.start)]
            },
        );
        let loader = self.executable.loader.iter().flat_map(|loader| &loader.headers.segments);
        own.chain(loader.map(Segment::pages))
    }

    /// Gives what is added to an address in the file to get its address in memory. It is 0 unless the executable is
    /// position-independent. Every address that an image gives includes it.
    pub fn bias(&self) -> u64 {
        self.executable.program.bias
    }

    /// Sets the path by which the program is started, and its file's absolute path on the host if it has one.
    pub fn set_path(&mut self, name: &[u8], host_path: Option<PathBuf>) {
        let Executable { name: own_name, program, .. } = &mut self.executable;
        *own_name = name.into();
        program.path = host_path.as_ref().map_or(name, |path| path.as_os_str().as_encoded_bytes()).into();
        program.file = FileContents::in_memory(self.bytes.clone(), host_path);
    }

    /// Has the program start as Linux would start it, whatever kind of program it looks like.
    pub fn treat_as_linux(&mut self) {
        self.kind = ProgramKind::Linux;
        self.htif = None;
    }

    /// Gives the path of the dynamic loader that the program names. Such a program cannot start until
    /// [`Self::set_loader`] is given that file.
    pub fn loader_path(&self) -> Option<&[u8]> {
        self.executable.loader_path()
    }

    pub fn set_loader(&mut self, file: FileContents) -> Result<(), LoaderError> {
        let span = self.executable.span();
        self.executable.set_loader(file, |_, loader| Executable::first_place_for_loader(&span, loader))
    }

    /// Sets the words that tell the user where a loader or a library that is missing was looked for.
    pub fn set_search_place(&mut self, text: &str) {
        self.search_place = text.into();
    }

    /// Describes a start at the entry point, or gives `None` if there is none. A Linux program has one thread at first,
    /// and any other starts on all `cores`. `arguments` begins with the program's name, and each variable of the
    /// `environment` is `NAME=value`.
    pub fn program_launch(&self, cores: u32, arguments: &[Vec<u8>], environment: &[Vec<u8>]) -> Option<Launch> {
        let launch = initial_stack::launch(&self.executable, arguments, environment)?;
        Some(if self.kind == ProgramKind::Linux { launch } else { Launch { cores: 0..cores, ..launch } })
    }

    pub(crate) fn executable(&self) -> &Executable {
        &self.executable
    }

    pub(crate) fn search_place(&self) -> &Arc<str> {
        &self.search_place
    }

    /// Gives the addresses of Spike's host interface, if the program uses it.
    pub(crate) fn htif(&self) -> Option<HtifSymbols> {
        self.htif
    }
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
    /// The address of those bytes in memory, if start-up code relocates the pointers among them there.
    pub relocated_template: Option<u64>,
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
