//! Sets up threads as musl lays them out. Its record of a thread ends at the thread pointer, and starts with a pointer
//! to itself.

use super::library::{INT, Library, Thread};
use crate::error::Result;

/// A record is taken to have at most this many words.
const MAX_RECORD_WORDS: u64 = 64;
/// A record's first words point at itself, and at the previous and the next record in the ring of threads.
const POINTER_WORDS: usize = 3;
/// A record has its thread's id in this word, followed by its `errno`.
const ID_WORD: u64 = 4;
/// `__tls_get_addr` expects this to have been added to the address of a thread's variables.
const TLS_BIAS: u64 = 0x800;
/// The table that it reads has this many words. The values of `pthread_getspecific` are put after it.
const TLS_TABLE_WORDS: u64 = 2;
/// A `FILE` has its link to the next in this word.
const STREAM_LINK_WORD: u64 = 14;
/// A stream whose lock has this value, -1, is never locked.
const NEVER_LOCKED: u64 = u32::MAX as u64;
/// These are the offsets in `__libc` of the fields that say that there are threads, that locks are needed, and how many
/// other threads there are.
const THREADED: u64 = 1;
const NEED_LOCKS: u64 = 3;
const OTHER_THREADS: u64 = 4;

/// Returns the index of the record's word that points at the values of `pthread_getspecific`. Twelve words and four
/// `int`s come before it.
fn specific_word(word: u64) -> u64 {
    12 + 4 * INT / word
}

/// Returns the words of the main thread's record, or `None` if the library is not a musl that is understood.
pub(super) fn main_record(library: &mut Library) -> Option<Vec<u64>> {
    let (word, main) = (library.word(), library.main());
    // The page size lies elsewhere before version 1.2.1, whose `__libc` has other fields.
    let page_size = library.symbol("__libc")?.checked_add(2 * INT + 5 * word)?;
    library.load(page_size, word).filter(|&size| size == 4096)?;
    let lengths = specific_word(word) + 2..=MAX_RECORD_WORDS;
    let start = lengths.filter_map(|length| main.pointer().checked_sub(length * word)).find(|&start| {
        library.load(start, word) == Some(start) && library.load(start + ID_WORD * word, INT) == Some(main.id())
    })?;
    (start..main.pointer()).step_by(word as usize).map(|address| library.load(address, word)).collect()
}

/// Has standard output written a line at a time, as glibc does here. A launch never exits, so nothing would flush it.
pub(super) fn print_by_lines(library: &mut Library) -> Result<()> {
    /// With this flag, which `setvbuf` sets, the library keeps to its first choice of buffering, which is by lines.
    const HAS_CHOSEN_BUFFERING: u64 = 64;
    let Some(stdout) = library.symbol("__stdout_FILE") else { return Ok(()) };
    match library.load(stdout, 1) {
        Some(flags) if flags & HAS_CHOSEN_BUFFERING == 0 => library.store(stdout, 1, flags | HAS_CHOSEN_BUFFERING),
        _ => Ok(()),
    }
}

fn lock_streams(library: &mut Library) -> Result<()> {
    let word = library.word();
    let mut streams = library.streams("ofl_head", STREAM_LINK_WORD * word);
    streams.extend(["__stdin_FILE", "__stdout_FILE", "__stderr_FILE"].iter().filter_map(|name| library.symbol(name)));
    // Sixteen words and three `int`s come before a stream's lock.
    for lock in streams.into_iter().map(|stream| stream.wrapping_add(16 * word + 3 * INT)) {
        if library.load(lock, INT) == Some(NEVER_LOCKED) {
            library.store(lock, INT, 0)?;
        }
    }
    Ok(())
}

/// Gives each thread a copy of the main thread's `record`.
pub(super) fn add_threads(library: &mut Library, record: &[u64], threads: &[Thread]) -> Result<()> {
    let word = library.word();
    let specific = specific_word(word);
    let size = record.len() as u64 * word;
    let main = library.main().pointer() - size..library.main().pointer();
    if let Some(globals) = library.symbol("__libc") {
        library.store(globals + THREADED, 1, 1)?;
        library.store(globals + NEED_LOCKS, 1, 1)?;
        library.store(globals + OTHER_THREADS, INT, threads.len() as u64)?;
    }
    lock_streams(library)?;
    if let Some(values) = library.symbol("__pthread_tsd_main") {
        library.store(main.start + specific * word, word, values)?;
    }

    for thread in threads {
        let start = thread.pointer() - size;
        let relocated = |&value: &u64| if main.contains(&value) { value - main.start + start } else { value };
        let mut own: Vec<_> = record.iter().map(relocated).collect();
        // It is alone in its ring of threads.
        own[..POINTER_WORDS].fill(start);
        own[specific as usize] = thread.tables() + TLS_TABLE_WORDS * word;
        // The last word points at the TLS table, which has one module: the program.
        own[record.len() - 1] = thread.tables();
        library.store_all(start, word, &own)?;
        library.store_all(start + ID_WORD * word, INT, &[thread.id(), 0])?;
        library.store_all(thread.tables(), word, &[1, thread.pointer() + TLS_BIAS])?;
    }
    Ok(())
}
