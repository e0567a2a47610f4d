//! Recognises the library functions that the checks must understand, by their names.
//!
//! This module says what a function is. It must not know what any check does about that.

use kscript_isa::abi::A0;

use super::arithmetic::Routine;
use super::strings::StringFunction;

/// The allocators' inner functions whose names are not reserved, so that a user's function may have the same name.
const ALLOCATOR_INTERNALS: [&str; 7] = [
    "malloc_impl",
    "malloc_donate",
    "malloc_arena_thread_freeres",
    "malloc_fork_lock_parent",
    "malloc_fork_unlock_parent",
    "malloc_fork_unlock_child",
    "malloc_atfork",
];
/// The functions with the role [`Role::CallersMemory`].
const ON_CALLERS_MEMORY: &str = "wmemcpy wmemmove wmemset qsort read write pread pwrite strlcat strstr \
    strcasecmp strncasecmp memmem wcslen wcsnlen wcschr wcscmp sscanf vsscanf strtok_r strsep strtol strtoul strtod \
    atoi atol rand_r";
/// The prefixes of those parts of C++'s strings, trees and lists that its library does not put in headers.
const CONTAINER_PREFIXES: [&str; 9] = [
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
/// The prefixes of the functions that a program may rely on to order its threads.
const SYNCHRONISING_PREFIXES: &str = "pthread_ sem_ mtx_ cnd_ thrd_ tss_ call_once atomic_ libat_ omp_ gomp_ GOMP_ \
    acc_ goacc_ GOACC_ flockfile ftrylockfile funlockfile syscall clone aio_ lio_ timer_ mq_";

/// What a library function does, as far as the checks are concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The function belongs to the allocator, and may touch the allocator's own records.
    Allocator {
        function: AllocatorFunction,
        /// The register of the first argument that the C standard gives the function.
        first_argument: u8,
    },
    /// The function is a global `operator new` or `operator new[]`.
    New(Family),
    /// The function is a global `operator delete` or `operator delete[]`.
    Delete(Family),
    /// The function works only on its caller's memory, and reads only the bytes that it needs.
    CallersMemory,
    /// The function fills its caller's memory, from its first argument on. This register holds the number of bytes.
    Fill { size: u8 },
    /// The function copies, searches or compares. It may read a word at a time, and so past either end of its data.
    String(StringFunction),
    /// The function is an atomic operation on a variable of `size` bytes, whose address is its first argument.
    Atomic { size: u8 },
    /// The function takes a read-write lock, if it returns 0.
    Lock { to_write: bool },
    /// The function gives up a read-write lock.
    Unlock,
    /// The function's locks are private, and order nothing that a program may rely on. If it starts or ends a
    /// thread, the functions that it calls through pointers are the thread's, and their locks count again.
    PrivateLocks { starts_thread: bool },
    /// The function puts its caller's text on a stream. Its locks are private.
    Puts,
    /// The function is one of the `printf` family. Its locks are private.
    Printf {
        /// The register that holds the format.
        format: u8,
        /// Whether the next register holds a `va_list`.
        has_list: bool,
        is_to_string: bool,
    },
    /// The function starts an exception, whose unwinding is the library's own business.
    Throw,
    /// The function computes numbers from numbers.
    Arithmetic(Routine),
    /// The function chooses the code of an indirect function, and returns its address.
    Resolver { entry: u64 },
    /// The function goes on in another context, which may have another stack. It may first save the present one.
    SwitchContext { saves: bool },
    /// The function runs the googletest case that its first argument describes.
    TestCase,
}

/// A set of allocators and deallocators that belong together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// The family is `malloc` and its relatives, with `free`.
    Malloc,
    /// The family is `new` with `delete`.
    New,
    /// The family is `new[]` with `delete[]`.
    NewArray,
    /// The family is an allocator that the program has described with Valgrind's client requests.
    Pool,
}

/// Which of the allocator's functions one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocatorFunction {
    Malloc,
    Calloc,
    Realloc,
    /// The function is `memalign` or `aligned_alloc`.
    AlignedAlloc,
    PosixMemalign,
    Free,
    UsableSize,
    /// The function neither allocates nor frees a block of the program's, as with `malloc_trim`.
    Housekeeping,
}

impl AllocatorFunction {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "malloc" | "malloc_impl" | "valloc" | "pvalloc" => Self::Malloc,
            "calloc" => Self::Calloc,
            "realloc" => Self::Realloc,
            "memalign" | "aligned_alloc" => Self::AlignedAlloc,
            "posix_memalign" => Self::PosixMemalign,
            "free" => Self::Free,
            "malloc_usable_size" => Self::UsableSize,
            "malloc_arena_thread_freeres"
            | "malloc_trim"
            | "malloc_stats"
            | "malloc_info"
            | "mallinfo"
            | "mallinfo2"
            | "mallopt"
            | "malloc_fork_lock_parent"
            | "malloc_fork_unlock_parent"
            | "malloc_fork_unlock_child"
            | "malloc_atfork"
            | "malloc_donate" => Self::Housekeeping,
            _ => return None,
        })
    }

    /// Says whether the function gives up the block that its first argument points at.
    pub(crate) fn frees(self) -> bool {
        matches!(self, Self::Free | Self::Realloc)
    }
}

impl Role {
    /// The role of the allocator's functions that handle no block of the program's.
    pub(crate) const HOUSEKEEPING: Self =
        Self::Allocator { function: AllocatorFunction::Housekeeping, first_argument: A0 };

    /// Returns the role of a test framework's function, which counts as the user's code.
    pub fn of_test_framework(name: &str) -> Option<Self> {
        // GCC may split the function, and give the part that runs the case a suffix.
        let suffix = name.strip_prefix("_ZN7testing8TestInfo3RunEv")?;
        (suffix.is_empty() || suffix.starts_with(".part")).then_some(Self::TestCase)
    }

    /// Returns the role of a function in the toolchain's libraries.
    pub fn of(name: &str) -> Option<Self> {
        // A fortified `printf` takes a flag before its format. One that prints to a string takes the string's size too.
        if let Some(plain) = name.strip_prefix("__").and_then(|name| name.strip_suffix("_chk"))
            && let Some(position) = format_position(plain)
        {
            let added_arguments = if plain.trim_start_matches('v').starts_with('s') { 2 } else { 1 };
            return Some(Self::printf(plain, A0 + position + added_arguments));
        }
        // Newlib's reentrant functions, such as `_malloc_r`, take the thread's record first.
        if let Some(plain) = name.strip_prefix('_').and_then(|name| name.strip_suffix("_r")) {
            return Self::of_plain_name(plain, A0 + 1);
        }
        let plain = name.trim_start_matches("__libc_").trim_start_matches("__").trim_end_matches("_chk");
        Self::of_plain_name(plain, A0)
    }

    /// Returns the role of a global function in the user's code. It stands in for the C library's function only if it
    /// has exactly the standard name.
    pub fn of_replacement(name: &str) -> Option<Self> {
        if name.starts_with('_') || ALLOCATOR_INTERNALS.contains(&name) {
            return None;
        }
        Self::of(name).filter(|role| matches!(role, Self::Allocator { .. } | Self::String(_) | Self::Printf { .. }))
    }

    /// Returns the role of one of C++'s replaceable operators, whether it is the library's or the user's.
    pub fn of_operator(name: &str) -> Option<Self> {
        // The mangled name is the operator and then the types of its parameters. `m` and `j` stand for `size_t`.
        let (operator, parameters) = name.split_at_checked(4)?;
        let after_size = parameters.strip_prefix(['m', 'j']);
        let after_pointer = parameters.strip_prefix("Pv").map(|rest| rest.strip_prefix(['m', 'j']).unwrap_or(rest));
        let (role, rest) = match operator {
            "_Znw" => (Self::New(Family::New), after_size?),
            "_Zna" => (Self::New(Family::NewArray), after_size?),
            "_Zdl" => (Self::Delete(Family::New), after_pointer?),
            "_Zda" => (Self::Delete(Family::NewArray), after_pointer?),
            _ => return None,
        };
        // Any other parameter makes it a placement form, which allocates nothing.
        matches!(rest.trim_start_matches("St11align_val_t"), "" | "RKSt9nothrow_t").then_some(role)
    }

    /// Returns the role of a function without debug information, if it is arithmetic. The maths library and libgcc
    /// have nothing but their names to tell them by.
    pub fn of_arithmetic(name: &str) -> Option<Self> {
        Self::of(name).filter(|role| matches!(role, Self::Arithmetic(_)))
    }

    /// Returns the role of a library's global function that has these names and no other role.
    ///
    /// Its locks are private unless it is there to synchronise. A function with only reserved names gets no role,
    /// since the functions that do synchronise call such functions.
    pub fn by_default<'a>(mut names: impl Iterator<Item = &'a str> + Clone) -> Option<Self> {
        let is_synchronising = |name: &str| SYNCHRONISING_PREFIXES.split_whitespace().any(|it| name.starts_with(it));
        let synchronises = names.clone().any(is_synchronising);
        let is_public = names.any(|name| !name.starts_with('_'));
        (is_public && !synchronises).then_some(Self::PrivateLocks { starts_thread: false })
    }

    /// Looks up a name from which the libraries' prefixes and suffixes have been taken.
    fn of_plain_name(name: &str, first_argument: u8) -> Option<Self> {
        Some(match name {
            _ if let Some(function) = AllocatorFunction::named(name) => Self::Allocator { function, first_argument },
            _ if works_on_callers_memory(name) => Self::CallersMemory,
            "memset" => Self::Fill { size: first_argument + 2 },
            "bzero" | "explicit_bzero" => Self::Fill { size: first_argument + 1 },
            "swapcontext" | "setcontext" => Self::SwitchContext { saves: name == "swapcontext" },
            _ if let Some(function) = StringFunction::named(name) => Self::String(function),
            _ if let Some(size) = atomic_size(name) => Self::Atomic { size },
            "pthread_rwlock_unlock" => Self::Unlock,
            _ if name.starts_with("pthread_rwlock_") && name.ends_with("lock") => {
                Self::Lock { to_write: name.ends_with("wrlock") }
            }
            _ if let Some(position) = format_position(name) => Self::printf(name, first_argument + position),
            "puts" | "fputs" | "fwrite" => Self::Puts,
            "cxa_allocate_exception" | "cxa_throw" => Self::Throw,
            _ if let Some(routine) = Routine::named(name) => Self::Arithmetic(routine),
            "pthread_create" => Self::PrivateLocks { starts_thread: false },
            "start_thread" | "pthread_exit" => Self::PrivateLocks { starts_thread: true },
            _ => return None,
        })
    }

    fn printf(name: &str, format: u8) -> Self {
        let is_to_string = matches!(name.trim_start_matches('v'), "sprintf" | "snprintf");
        Self::Printf { format, has_list: name.starts_with('v'), is_to_string }
    }
}

fn works_on_callers_memory(name: &str) -> bool {
    // glibc has a `sscanf` for each C standard, such as `__isoc99_sscanf`.
    let is_versioned_sscanf = name.starts_with("isoc") && name.ends_with("sscanf");
    ON_CALLERS_MEMORY.split(' ').any(|known| known == name)
        || is_versioned_sscanf
        || CONTAINER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Returns which argument is the format, if the function is one of the `printf` family.
fn format_position(name: &str) -> Option<u8> {
    match name.strip_prefix('v').unwrap_or(name) {
        "printf" => Some(0),
        "fprintf" | "sprintf" | "dprintf" | "asprintf" => Some(1),
        "snprintf" => Some(2),
        _ => None,
    }
}

/// Returns the size of the variable for a function such as `__atomic_exchange_1` or `__sync_fetch_and_add_2`.
fn atomic_size(name: &str) -> Option<u8> {
    let operation = name.strip_prefix("atomic_").or(name.strip_prefix("sync_"))?;
    let (_, size) = operation.rsplit_once('_')?;
    size.parse().ok().filter(|size| matches!(size, 1 | 2 | 4 | 8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn newlibs_reentrant_functions_take_their_arguments_one_register_later() {
        let free = |first_argument| Some(Role::Allocator { function: AllocatorFunction::Free, first_argument });
        assert_eq!(Role::of("__libc_free"), free(10));
        assert_eq!(Role::of("_free_r"), free(11));
    }

    #[test]
    fn a_fortified_printf_has_its_format_after_the_added_arguments() {
        // __snprintf_chk(string, limit, flag, size, format, ...)
        assert_eq!(Role::of("__snprintf_chk"), Some(Role::Printf { format: 14, has_list: false, is_to_string: true }));
        // __vfprintf_chk(stream, flag, format, list)
        assert_eq!(Role::of("__vfprintf_chk"), Some(Role::Printf { format: 12, has_list: true, is_to_string: false }));
    }

    #[test]
    fn the_users_function_replaces_the_librarys_only_by_its_standard_name() {
        assert!(Role::of_replacement("malloc").is_some());
        for name in ["__malloc", "malloc_impl", "qsort", "sin"] {
            assert_eq!(Role::of_replacement(name), None, "{name}");
        }
    }

    #[test]
    fn the_placement_forms_of_the_operators_have_no_role() {
        assert_eq!(Role::of_operator("_ZnajSt11align_val_tRKSt9nothrow_t"), Some(Role::New(Family::NewArray)));
        assert_eq!(Role::of_operator("_ZdlPvm"), Some(Role::Delete(Family::New)));
        assert_eq!([Role::of_operator("_ZnwmPv"), Role::of_operator("_ZdlPvS_")], [None, None]);
    }

    #[test]
    fn only_public_functions_that_do_not_synchronise_have_private_locks() {
        let role = |names: &[&str]| Role::by_default(names.iter().copied());
        assert_eq!(role(&["__fflush", "fflush"]), Some(Role::PrivateLocks { starts_thread: false }));
        assert_eq!(role(&["sem_post"]), None);
        assert_eq!(role(&["__lll_lock_wait"]), None);
    }
}
