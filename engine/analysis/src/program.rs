//! What the checks are told about a program.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::registers::A0;

#[derive(Clone, Default)]
pub struct Program {
    /// The user's code, sorted and disjoint. The rest is the C library's or the runtime's.
    pub own: Vec<Range<u64>>,
    pub has_library: bool,
    /// By the function's entry.
    pub roles: FxHashMap<u64, Role>,
    /// The memory that the ELF gives a value to.
    pub extents: Vec<Range<u64>>,
    /// The unused bytes between variables.
    pub gaps: Vec<Range<u64>>,
}

/// A function of the C library that the checks must know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It may touch the allocator's memory. `first` is the register of its first argument.
    Allocator { job: Job, first: u8 },
    /// It copies, fills or sorts its caller's memory.
    Move,
    /// It searches or compares, perhaps a word at a time and so past the end.
    Scan,
    /// It takes a stream's lock, which orders nothing that a program may rely on. A `printf` has its format in this register.
    Stream { format: Option<u8> },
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
    pub fn of(name: &str) -> Option<Self> {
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

    fn of_other(name: &str, first: u8) -> Option<Self> {
        let is_in = |names: &str| names.split(' ').any(|known| known == name);
        Some(match name {
            _ if is_in("memcpy memmove memset mempcpy bcopy bzero wmemcpy wmemmove wmemset qsort") => Self::Move,
            _ if is_in(SCANS) => Self::Scan,
            "printf" => Self::Stream { format: Some(first) },
            "fprintf" | "sprintf" | "dprintf" => Self::Stream { format: Some(first + 1) },
            "snprintf" => Self::Stream { format: Some(first + 2) },
            _ if is_in(STREAMS) => Self::Stream { format: None },
            _ => return None,
        })
    }
}

const SCANS: &str = "strlen strnlen strchr strchrnul strrchr strcmp strncmp strcpy stpcpy strncpy stpncpy strlcpy \
    strcat strncat strlcat strstr strspn strcspn strpbrk strcasecmp strncasecmp memchr memrchr rawmemchr memccpy \
    memcmp bcmp memmem wcslen wcsnlen wcschr wcscmp";
const STREAMS: &str = "vprintf vfprintf puts fputs putchar putc fputc fwrite fflush perror";

impl Program {
    #[inline]
    pub(crate) fn is_own(&self, pc: u64) -> bool {
        self.own.get(self.own.partition_point(|code| code.end <= pc)).is_some_and(|code| code.start <= pc)
    }
}
