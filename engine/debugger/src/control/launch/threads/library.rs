//! Reads and writes a C library's data in the guest's memory. It does not know which library that is.

use kscript_machine::{Address, CoreId, THREAD_RECORD};
use kscript_symbols::Symbols;

use crate::error::Result;
use crate::target::State;

/// The first core has run the library's start-up code, so it is the main thread.
pub(super) const MAIN: CoreId = CoreId(0);
/// The size of a C `int` in bytes.
pub(super) const INT: u64 = 4;
/// The most streams that are read from the C library's list. A damaged list may have no end.
const MAX_STREAMS: usize = 1024;

/// A core that is to become a thread. The [`THREAD_RECORD`] bytes below its thread pointer are zeros, and are the
/// library's to use.
#[derive(Clone, Copy)]
pub(super) struct Thread {
    core: CoreId,
    pointer: u64,
}

impl Thread {
    pub fn new(core: CoreId, pointer: u64) -> Self {
        Self { core, pointer }
    }

    pub fn pointer(self) -> u64 {
        self.pointer
    }

    /// Returns the id that `gettid` gives. Recursive mutexes and read-write locks know their owners by it.
    pub fn id(self) -> u64 {
        kscript_machine::thread_id(self.core) as u64
    }

    /// Returns the lowest of the library's bytes, where its tables for this thread go.
    pub fn tables(self) -> u64 {
        self.pointer - THREAD_RECORD
    }
}

pub(super) struct Library<'a> {
    target: &'a mut dyn State,
    symbols: &'a Symbols,
    main: Thread,
}

impl<'a> Library<'a> {
    pub fn new(target: &'a mut dyn State, symbols: &'a Symbols, main_pointer: u64) -> Self {
        Self { target, symbols, main: Thread::new(MAIN, main_pointer) }
    }

    /// Returns the size of a pointer in bytes.
    pub fn word(&self) -> u64 {
        self.target.xlen().bytes() as u64
    }

    pub fn main(&self) -> Thread {
        self.main
    }

    /// Returns a global's address, or a thread-local variable's offset.
    pub fn symbol(&self, name: &str) -> Option<u64> {
        self.symbols.symbol(name).map(|symbol| symbol.address)
    }

    /// Reads an integer of `size` bytes. Returns `None` where no memory is.
    pub fn load(&mut self, address: u64, size: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.target.read(MAIN, Address(address), &mut bytes[..size as usize]).ok()?;
        Some(u64::from_le_bytes(bytes))
    }

    pub fn store(&mut self, address: u64, size: u64, value: u64) -> Result<()> {
        self.store_all(address, size, &[value])
    }

    /// Writes integers of `size` bytes each, one after another.
    pub fn store_all(&mut self, address: u64, size: u64, values: &[u64]) -> Result<()> {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(size as usize));
        self.target.write(MAIN, Address(address), Vec::from_iter(bytes).into())
    }

    /// Lists the streams in the list that the global `head` starts. `link` is the offset of each one's pointer to the
    /// next.
    pub fn streams(&mut self, head: &str, link: u64) -> Vec<u64> {
        let mut streams = Vec::new();
        let mut pointer = self.symbol(head);
        while streams.len() < MAX_STREAMS
            && let Some(stream @ 1..) = pointer.and_then(|pointer| self.load(pointer, self.word()))
        {
            streams.push(stream);
            pointer = stream.checked_add(link);
        }
        streams
    }
}
