//! musl's record of a thread ends at the thread pointer, and starts with a pointer to itself.

use super::{Library, Thread};
use crate::Result;

/// The most words that a record is taken to have.
const MAX_RECORD: u64 = 64;
/// What `__tls_get_addr` expects to have been added to the address of a thread's variables.
const TLS_BIAS: u64 = 0x800;
/// The words of the table that it reads. The values of `pthread_getspecific` follow it.
const TLS_TABLE: u64 = 2;

/// The index of the word that points at the values of `pthread_getspecific`. Four `int`s come before it.
fn specific_index(word: u64) -> u64 {
    12 + 16 / word
}

/// The words of the main thread's record.
pub(super) fn main_record(library: &mut Library) -> Option<Vec<u64>> {
    let (word, main) = (library.word, library.main);
    // The page size lies elsewhere before version 1.2.1, whose `__libc` has other fields.
    let page_size = library.symbol("__libc")?.checked_add(8 + 5 * word)?;
    library.load(page_size, word).filter(|&size| size == 4096)?;
    let mut starts = (specific_index(word) + 2..=MAX_RECORD).filter_map(|length| main.checked_sub(length * word));
    let start = starts.find(|&start| {
        library.load(start, word) == Some(start)
            && library.load(start + 4 * word, 4) == Some(kscript_machine::thread_id(super::MAIN) as u64)
    })?;
    (start..main).step_by(word as usize).map(|address| library.load(address, word)).collect()
}

/// A launch never exits, so nothing would flush standard output. With this flag, which `setvbuf` sets, the library keeps
/// to its first choice of writing each line as it ends, as glibc does here.
pub(super) fn print_by_lines(library: &mut Library) -> Result<()> {
    const HAS_CHOSEN: u64 = 64;
    let Some(stdout) = library.symbol("__stdout_FILE") else { return Ok(()) };
    match library.load(stdout, 1) {
        Some(flags) if flags & HAS_CHOSEN == 0 => library.store(stdout, 1, flags | HAS_CHOSEN),
        _ => Ok(()),
    }
}

/// A stream whose lock is -1 is never locked.
fn lock_streams(library: &mut Library) -> Result<()> {
    let word = library.word;
    let mut streams = library.streams("ofl_head", 14 * word);
    streams.extend(["__stdin_FILE", "__stdout_FILE", "__stderr_FILE"].iter().filter_map(|name| library.symbol(name)));
    for lock in streams.into_iter().map(|stream| stream.wrapping_add(16 * word + 12)) {
        if library.load(lock, 4) == Some(u32::MAX.into()) {
            library.store(lock, 4, 0)?;
        }
    }
    Ok(())
}

pub(super) fn add_threads(library: &mut Library, record: &[u64], threads: &[Thread]) -> Result<()> {
    let (word, specific) = (library.word, specific_index(library.word));
    let size = record.len() as u64 * word;
    let main = library.main - size..library.main;
    if let Some(globals) = library.symbol("__libc") {
        // These say that there are threads, that locks are needed, and how many other threads there are.
        library.store(globals + 1, 1, 1)?;
        library.store(globals + 3, 1, 1)?;
        library.store(globals + 4, 4, threads.len() as u64)?;
    }
    lock_streams(library)?;
    if let Some(values) = library.symbol("__pthread_tsd_main") {
        library.store(main.start + specific * word, word, values)?;
    }

    for thread in threads {
        let start = thread.pointer - size;
        let moved = |&value: &u64| if main.contains(&value) { value - main.start + start } else { value };
        let mut own: Vec<_> = record.iter().map(moved).collect();
        // It is alone in its ring of threads.
        own[..3].fill(start);
        own[specific as usize] = thread.tables() + TLS_TABLE * word;
        own[record.len() - 1] = thread.tables();
        library.store_all(start, word, &own)?;
        // Its `errno` follows its id.
        library.store_all(start + 4 * word, 4, &[thread.id(), 0])?;
        library.store_all(thread.tables(), word, &[1, thread.pointer + TLS_BIAS])?;
    }
    Ok(())
}
