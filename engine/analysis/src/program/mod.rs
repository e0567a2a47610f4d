//! What the checks are told about a program before it runs: which code is the user's, and what its library functions
//! do.
//!
//! The debugger works this out from the ELF. Nothing here may know DWARF, or change during a run.

mod arithmetic;
mod roles;
mod strings;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use arithmetic::{Number, QUAD, Routine, top_word};
pub(crate) use roles::AllocatorFunction;
pub use roles::{Family, Role};
pub(crate) use strings::StringFunction;

/// Whose global `operator new` and `operator delete` a program has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operators {
    #[default]
    Library,
    /// The ELF does not tell.
    Unknown,
    /// At least one of them is the program's own.
    Replaced,
}

/// The facts about a program that its instructions do not show.
#[derive(Clone, Default)]
pub struct Program {
    /// The ranges of the user's code, sorted and disjoint. The rest is the C library's or the runtime's.
    pub own: Vec<Range<u64>>,
    /// Whether the program is linked with a C library.
    pub has_library: bool,
    pub operators: Operators,
    /// Whether the program has its own allocator, some of whose calls the compiler may have inlined.
    pub may_inline_allocator: bool,
    /// The size of the widest float that is passed in a float register.
    pub float_abi_bytes: usize,
    /// The role of each known library function, by the address of its entry.
    pub roles: FxHashMap<u64, Role>,
    /// The memory that the ELF gives a value to.
    pub extents: Vec<Range<u64>>,
    /// The unused bytes between variables.
    pub gaps: Vec<Range<u64>>,
    /// The addresses at which global variables start, sorted.
    pub variables: Vec<u64>,
    /// The addresses of the loads and stores that the compiler has listed as atomic.
    pub atomics: FxHashSet<u64>,
    /// The entries of the functions that take or return vectors in vector registers.
    pub vector_functions: FxHashSet<u64>,
    /// Whether a core's accesses take effect in program order, so that every load acquires and every store releases.
    pub is_in_order: bool,
}

impl Program {
    /// Says whether an instruction belongs to the user's code.
    #[inline]
    pub(crate) fn is_user_code(&self, pc: u64) -> bool {
        let first_ending_later = self.own.partition_point(|code| code.end <= pc);
        self.own.get(first_ending_later).is_some_and(|code| code.start <= pc)
    }
}
