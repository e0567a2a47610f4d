//! glibc's record of a thread, `struct pthread`, ends at the thread pointer.

use kscript_machine::THREAD_RECORD;

use super::{Library, Thread};
use crate::Result;

/// The words of the record's header. Its links in the list of threads come next, and then its id.
const HEADER: u64 = 24;
/// The words of the table that `__tls_get_addr` reads: two for its generation, and two for the program's variables.
const TLS_TABLE: u64 = 4;
/// `_IO_FLAGS2_NEED_LOCK`, without which `putc` and its relatives take no lock.
const NEEDS_LOCK: u64 = 128;
/// `isalpha` and its relatives read these thread-local variables, which a thread's start-up code sets.
const CHARACTER_TABLES: [&str; 3] = ["__libc_tsd_CTYPE_B", "__libc_tsd_CTYPE_TOUPPER", "__libc_tsd_CTYPE_TOLOWER"];

/// The main thread is the last in the list of those whose stacks the library did not allocate.
pub(super) fn record_size(library: &mut Library) -> Option<u64> {
    let word = library.word;
    let list = library.symbol("_dl_stack_user").or_else(|| library.symbol("__stack_user"))?;
    let links = library.load(list.checked_add(word)?, word)?;
    let size = library.main.checked_sub(links)?.checked_add(HEADER * word)?;
    ((HEADER + 5) * word..=THREAD_RECORD - TLS_TABLE * word).contains(&size).then_some(size)
}

fn lock_streams(library: &mut Library) -> Result<()> {
    // A `FILE` has its link in word 13, then a descriptor, and then these flags.
    let link = 13 * library.word;
    for stream in library.streams("_IO_list_all", link) {
        let flags = stream.wrapping_add(link + library.word + 4);
        if let Some(old) = library.load(flags, 1).filter(|old| old & NEEDS_LOCK == 0) {
            library.store(flags, 1, old | NEEDS_LOCK)?;
        }
    }
    library.symbol("stdio_needs_locking").map_or(Ok(()), |for_new_streams| library.store(for_new_streams, 4, 1))
}

pub(super) fn add_threads(library: &mut Library, record_size: u64, threads: &[Thread]) -> Result<()> {
    let word = library.word;
    if let Some(is_alone) = library.symbol("__libc_single_threaded") {
        library.store(is_alone, 1, 0)?;
    }
    lock_streams(library)?;
    // Up to version 2.36, a record's first field also says that there are other threads.
    library.store(library.main.wrapping_sub(record_size), 4, 1)?;

    let inherit = |name| {
        let offset = library.symbol(name)?;
        Some((offset, library.load(library.main.checked_add(offset)?, word)?))
    };
    let inherited: Vec<_> = CHARACTER_TABLES.into_iter().filter_map(inherit).collect();
    for thread in threads {
        let record = thread.pointer - record_size;
        library.store(record, 4, 1)?;
        library.store(record + (HEADER + 2) * word, 4, thread.id())?;
        library.store(thread.tables() + 2 * word, word, thread.pointer)?;
        library.store(thread.pointer - 2 * word, word, thread.tables())?;
        for &(offset, table) in &inherited {
            library.store(thread.pointer.wrapping_add(offset), word, table)?;
        }
    }
    Ok(())
}
