//! What the checks are told about one ELF object, at the addresses where it is mapped. It must not know any process.

use std::ops::Range;
use std::rc::Rc;

use rangemap::RangeMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::roles::Role;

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

/// Whose code an instruction is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    #[default]
    User,
    Library,
    /// The code is the allocator's, in a library that has no symbols for its inner functions.
    Allocator,
    /// The code has string functions and an allocator that no symbol names, as the dynamic loader does. So what it
    /// reads is taken to be right.
    Nameless,
    /// The code is a stub of a procedure linkage table (PLT), through which a call passes on its way.
    Stub,
}

/// A variable with its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: Rc<str>,
    pub bytes: Range<u64>,
    /// The size of its elements, if it is known to be an array.
    pub element_size: Option<u64>,
}

/// The facts about an executable or a shared library.
#[derive(Default)]
pub struct Object {
    /// The addresses from its first segment to its last.
    pub span: Range<u64>,
    /// The owner of all the code that is not the user's.
    pub owners: RangeMap<u64, Owner>,
    /// The role of each known library function, by the address of its entry.
    pub roles: FxHashMap<u64, Role>,
    /// The roles of the indirect functions (IFUNCs), by the entry of the resolver that returns each one's address.
    pub indirect_roles: FxHashMap<u64, Role>,
    pub operators: Operators,
    /// Whether the object has the program's own allocator, some of whose calls the compiler may have inlined.
    pub may_inline_allocator: bool,
    /// Whether the object has a C library linked in, and no symbols to tell that from the user's code.
    pub is_stripped: bool,
    /// The global variables, sorted and disjoint.
    pub variables: Vec<Variable>,
    /// The runs of variables that the linker has given a label, such as `__bss_start`. Each may be used as one object.
    pub labelled_runs: Vec<Range<u64>>,
    /// The memory in which the C library's allocator may keep pointers to its own records.
    pub allocator_data: Option<Range<u64>>,
    /// The addresses of the loads and stores that the compiler has listed as atomic.
    pub atomics: FxHashSet<u64>,
    /// The entries of the functions that take or return vectors in vector registers.
    pub vector_functions: FxHashSet<u64>,
}

impl Object {
    pub(super) fn owner_of(&self, pc: u64) -> Owner {
        self.owners.get(&pc).copied().unwrap_or_default()
    }
}
