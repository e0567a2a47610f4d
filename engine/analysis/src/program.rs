//! What the checks are told about a program.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::registers::A0;
use crate::routine_names::Routine;
use crate::strings::Scan;

#[derive(Clone, Default)]
pub struct Program {
    /// The user's code, sorted and disjoint. The rest is the C library's or the runtime's.
    pub own: Vec<Range<u64>>,
    pub has_library: bool,
    /// The widest float that is passed in a float register.
    pub float_abi_bytes: usize,
    /// By the function's entry.
    pub roles: FxHashMap<u64, Role>,
    /// The memory that the ELF gives a value to.
    pub extents: Vec<Range<u64>>,
    /// The unused bytes between variables.
    pub gaps: Vec<Range<u64>>,
    /// Where each global variable starts, sorted.
    pub variables: Vec<u64>,
    /// The loads and stores that the compiler has listed as atomic.
    pub atomics: FxHashSet<u64>,
    /// The entries of the functions that take or return vectors in their registers.
    pub vector_functions: FxHashSet<u64>,
    /// Whether a core's accesses take effect in their order, so that every load acquires and every store releases.
    pub is_in_order: bool,
}

/// A function of the C library that the checks must know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It may touch the allocator's memory. `first` is the register of its first argument.
    Allocator { job: Job, first: u8 },
    /// It works only on its caller's memory, and reads only what it needs.
    Move,
    /// It copies, searches or compares, perhaps a word at a time and so past either end.
    Scan(Scan),
    /// It is an atomic operation on a variable of so many bytes, whose address is its first argument.
    Atomic { size: u8 },
    /// It takes a read-write lock if it returns 0.
    Lock { to_write: bool },
    /// It gives one up.
    Unlock,
    /// Its locks order nothing that a program may rely on. If it `starts` a thread, what it calls by a pointer is exempt.
    Muffled { starts: bool },
    /// The same for a function that puts its caller's text on a stream.
    Puts,
    /// The same for a `printf`, which has its format in this register, and perhaps a `va_list` in the next.
    Printf { format: u8, has_list: bool, is_to_string: bool },
    /// It starts an exception, whose unwinding is the library's own business.
    Throw,
    /// It computes numbers from numbers.
    Arithmetic(Routine),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Malloc,
    Calloc,
    Realloc,
    Aligned,
    PosixAligned,
    Free,
    UsableSize,
    Upkeep,
}

impl Role {
    /// For a global function in the user's code, which stands in for the C library's only by its exact standard name.
    pub fn of_replacement(name: &str) -> Option<Self> {
        let is_internal = name.starts_with('_') || INTERNAL.contains(&name);
        Self::of(name)
            .filter(|role| !is_internal && matches!(role, Self::Allocator { .. } | Self::Scan(_) | Self::Printf { .. }))
    }

    /// For a function without debug information. The maths library and libgcc have nothing else to tell them by.
    pub fn of_arithmetic(name: &str) -> Option<Self> {
        Self::of(name).filter(|role| matches!(role, Self::Arithmetic(_)))
    }

    /// For a function of the toolchain's libraries.
    pub fn of(name: &str) -> Option<Self> {
        // A fortified `printf` takes a flag before its format, and one for a string takes the room too.
        if let Some(plain) = name.strip_prefix("__").and_then(|name| name.strip_suffix("_chk"))
            && let Some(position) = format_position(plain)
        {
            let more = if plain.trim_start_matches('v').starts_with('s') { 2 } else { 1 };
            return Some(Self::printf(plain, A0 + position + more));
        }
        // Newlib's inner functions take the thread's record first.
        let (name, first) = match name.strip_prefix('_').and_then(|name| name.strip_suffix("_r")) {
            Some(name) => (name, A0 + 1),
            None => (name.trim_start_matches("__libc_").trim_start_matches("__").trim_end_matches("_chk"), A0),
        };
        let job = match name {
            "malloc" | "malloc_impl" | "valloc" | "pvalloc" => Job::Malloc,
            "calloc" => Job::Calloc,
            "realloc" => Job::Realloc,
            "memalign" | "aligned_alloc" => Job::Aligned,
            "posix_memalign" => Job::PosixAligned,
            "free" => Job::Free,
            "malloc_usable_size" => Job::UsableSize,
            "malloc_arena_thread_freeres"
            | "malloc_trim"
            | "malloc_stats"
            | "malloc_info"
            | "mallinfo"
            | "mallinfo2"
            | "mallopt"
            | "malloc_donate" => Job::Upkeep,
            _ => return Self::of_other(name, first),
        };
        Some(Self::Allocator { job, first })
    }

    /// For a global function of a library that has no other role, and these names. The locks of one that is not there to
    /// synchronise order nothing. A reserved name says nothing, since those that do synchronise call such functions.
    pub fn by_default<'a>(mut names: impl Iterator<Item = &'a str> + Clone) -> Option<Self> {
        let synchronises = |name: &str| SYNCHRONISING.split_whitespace().any(|prefix| name.starts_with(prefix));
        (!names.clone().any(synchronises) && names.any(|name| !name.starts_with('_')))
            .then_some(Self::Muffled { starts: false })
    }

    fn printf(name: &str, format: u8) -> Self {
        let is_to_string = matches!(name.trim_start_matches('v'), "sprintf" | "snprintf");
        Self::Printf { format, has_list: name.starts_with('v'), is_to_string }
    }

    fn of_other(name: &str, first: u8) -> Option<Self> {
        let is_in = |names: &str| names.split(' ').any(|known| known == name);
        Some(match name {
            _ if is_in(MOVES) || name.strip_prefix("isoc").is_some_and(|name| name.ends_with("sscanf")) => Self::Move,
            _ if let Some(scan) = Scan::of(name) => Self::Scan(scan),
            _ if let Some(size) = atomic_size(name) => Self::Atomic { size },
            "pthread_rwlock_unlock" => Self::Unlock,
            _ if name.starts_with("pthread_rwlock_") && name.ends_with("lock") => {
                Self::Lock { to_write: name.ends_with("wrlock") }
            }
            _ if let Some(position) = format_position(name) => Self::printf(name, first + position),
            "puts" | "fputs" | "fwrite" => Self::Puts,
            "cxa_allocate_exception" | "cxa_throw" => Self::Throw,
            _ if CONTAINERS.iter().any(|prefix| name.starts_with(prefix)) => Self::Move,
            _ if let Some(routine) = Routine::of(name) => Self::Arithmetic(routine),
            _ if is_in(MUFFLED) => Self::Muffled { starts: name == "start_thread" },
            _ => return None,
        })
    }
}

/// Which argument of a `printf` is its format.
fn format_position(name: &str) -> Option<u8> {
    match name.strip_prefix('v').unwrap_or(name) {
        "printf" => Some(0),
        "fprintf" | "sprintf" | "dprintf" | "asprintf" => Some(1),
        "snprintf" => Some(2),
        _ => None,
    }
}

/// For a function of libatomic or libgcc, such as `__atomic_exchange_1` or `__sync_fetch_and_add_2`.
fn atomic_size(name: &str) -> Option<u8> {
    let operation = name.strip_prefix("atomic_").or(name.strip_prefix("sync_"))?;
    operation.rsplit_once('_')?.1.parse().ok().filter(|size| matches!(size, 1 | 2 | 4 | 8))
}

/// The allocators' inner functions whose names are not reserved.
const INTERNAL: [&str; 3] = ["malloc_impl", "malloc_donate", "malloc_arena_thread_freeres"];
const MOVES: &str = "memset bzero wmemcpy wmemmove wmemset qsort read write pread pwrite strlcat strstr \
    strcasecmp strncasecmp memmem wcslen wcsnlen wcschr wcscmp sscanf vsscanf strtok_r strsep strtol strtoul strtod \
    atoi atol rand_r";
/// How the names start of the parts of C++'s strings, trees and lists that its library does not put in headers.
const CONTAINERS: [&str; 9] = [
    "_ZNSt7__cxx1112basic_string",
    "_ZNKSt7__cxx1112basic_string",
    "_ZNSt3__112basic_string",
    "_ZNKSt3__112basic_string",
    "_ZSt18_Rb_tree_increment",
    "_ZSt18_Rb_tree_decrement",
    "_ZSt28_Rb_tree_rebalance_for_erase",
    "_ZSt29_Rb_tree_insert_and_rebalance",
    "_ZNSt8__detail15_List_node_base",
];
const MUFFLED: &str = "pthread_create pthread_exit start_thread";
/// How the names start of the functions that a program may rely on to order its threads.
const SYNCHRONISING: &str = "pthread_ sem_ mtx_ cnd_ thrd_ tss_ call_once atomic_ libat_ omp_ gomp_ GOMP_ acc_ goacc_ GOACC_ \
    flockfile ftrylockfile funlockfile syscall clone aio_ lio_ timer_ mq_";

impl Program {
    #[inline]
    pub(crate) fn is_own(&self, pc: u64) -> bool {
        self.own.get(self.own.partition_point(|code| code.end <= pc)).is_some_and(|code| code.start <= pc)
    }
}
