//! Sets up threads as glibc lays them out. Its record of a thread, `struct pthread`, ends at the thread pointer.

use kscript_machine::{CoreId, THREAD_RECORD};

use super::library::{INT, Library, Thread};
use crate::error::Result;

/// The record's header has this many words. Its two links in the list of threads come next, and then its id.
const HEADER_WORDS: u64 = 24;
const ID_WORD: u64 = HEADER_WORDS + 2;
/// A record has at least this many words.
const MIN_RECORD_WORDS: u64 = HEADER_WORDS + 5;
/// The table that `__tls_get_addr` reads has two words for its generation, and two for the program's variables.
const TLS_TABLE_WORDS: u64 = 4;
/// A `FILE` has its link to the next in this word. A descriptor comes after that, and then its second set of flags.
const STREAM_LINK_WORD: u64 = 13;
/// This is `_IO_FLAGS2_NEED_LOCK`, without which `putc` and its relatives take no lock.
const NEEDS_LOCK: u64 = 128;
/// `isalpha` and its relatives read these thread-local variables, which a thread's start-up code sets.
const CHARACTER_TABLES: [&str; 3] = ["__libc_tsd_CTYPE_B", "__libc_tsd_CTYPE_TOUPPER", "__libc_tsd_CTYPE_TOLOWER"];

/// Returns the size of a thread's record, or `None` if the library is not a glibc that is understood.
///
/// The main thread is the last in the list of those whose stacks the library did not allocate. That list points into
/// its record, and so shows where the record starts.
pub(super) fn record_size(library: &mut Library) -> Option<u64> {
    let word = library.word();
    let list = library.symbol("_dl_stack_user").or_else(|| library.symbol("__stack_user"))?;
    let links = library.load(list.checked_add(word)?, word)?;
    let size = library.main().pointer().checked_sub(links)?.checked_add(HEADER_WORDS * word)?;
    (MIN_RECORD_WORDS * word..=THREAD_RECORD - TLS_TABLE_WORDS * word).contains(&size).then_some(size)
}

/// Gives a core's id to the record of a thread that has ended, if the library is glibc. Its end cleared the old one.
pub(super) fn revive(library: &mut Library, record: u64, core: CoreId) -> Result<()> {
    if library.symbol("gnu_get_libc_version").is_none() {
        return Ok(());
    }
    library.store(record.wrapping_add(ID_WORD * library.word()), INT, Thread::new(core, record).id())
}

fn lock_streams(library: &mut Library) -> Result<()> {
    let link = STREAM_LINK_WORD * library.word();
    for stream in library.streams("_IO_list_all", link) {
        let flags = stream.wrapping_add(link + library.word() + INT);
        if let Some(old) = library.load(flags, 1).filter(|old| old & NEEDS_LOCK == 0) {
            library.store(flags, 1, old | NEEDS_LOCK)?;
        }
    }
    match library.symbol("stdio_needs_locking") {
        Some(for_new_streams) => library.store(for_new_streams, INT, 1),
        None => Ok(()),
    }
}

pub(super) fn add_threads(library: &mut Library, record_size: u64, threads: &[Thread]) -> Result<()> {
    let (word, main) = (library.word(), library.main().pointer());
    if let Some(is_alone) = library.symbol("__libc_single_threaded") {
        library.store(is_alone, 1, 0)?;
    }
    lock_streams(library)?;
    // Up to version 2.36, the first field of each record also says that there are other threads.
    library.store(main.wrapping_sub(record_size), INT, 1)?;

    let offset_and_value = |name| {
        let offset = library.symbol(name)?;
        Some((offset, library.load(main.checked_add(offset)?, word)?))
    };
    let character_tables: Vec<_> = CHARACTER_TABLES.into_iter().filter_map(offset_and_value).collect();
    for thread in threads {
        let record = thread.pointer() - record_size;
        library.store(record, INT, 1)?;
        library.store(record + ID_WORD * word, INT, thread.id())?;
        // The TLS table points at the thread's variables, and the record's last two words start with that table's
        // address.
        library.store(thread.tables() + 2 * word, word, thread.pointer())?;
        library.store(thread.pointer() - 2 * word, word, thread.tables())?;
        for &(offset, table) in &character_tables {
            library.store(thread.pointer().wrapping_add(offset), word, table)?;
        }
    }
    Ok(())
}
