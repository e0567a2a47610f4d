//! Makes a launch's cores into threads of the program's C library.
//!
//! The library has not started those cores, so it would take no locks, and they would have no thread ids. This sets up
//! what its `pthread_create` would have. It is the only place that knows the private layouts of glibc and musl, and it
//! leaves alone a library that it does not recognise. A library that is a shared object is left to make the threads
//! itself.

mod glibc;
mod library;
mod musl;
mod shared;

use kscript_machine::CoreId;
use kscript_symbols::Symbols;

use super::main_thread::THREAD_POINTER;
use crate::error::Result;
use crate::target::State;
use library::{Library, MAIN, Thread};
pub(super) use shared::SharedThreads;

/// Makes threads of the cores of a static program's launch that has just been readied. `main_pointer` is the main
/// thread's thread pointer.
pub(super) fn adopt(target: &mut dyn State, symbols: &Symbols, main_pointer: u64, cores: &[CoreId]) -> Result<()> {
    let mut threads = Vec::new();
    for &core in cores.iter().filter(|&&core| core != MAIN) {
        threads.push(Thread::new(core, target.register(core, THREAD_POINTER)?));
    }
    let library = &mut Library::new(target, symbols, main_pointer);
    musl::print_by_lines(library)?;
    if threads.is_empty() {
        Ok(())
    } else if let Some(size) = glibc::record_size(library) {
        glibc::add_threads(library, size, &threads)
    } else if let Some(record) = musl::main_record(library) {
        musl::add_threads(library, &record, &threads)
    } else {
        Ok(())
    }
}
