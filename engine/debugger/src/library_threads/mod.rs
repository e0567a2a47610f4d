//! Makes a launch's cores into threads of the program's C library.
//!
//! The library has not started those cores, so it would take no locks, and they would have no thread ids. This sets up
//! what its `pthread_create` would have. It is the only place that knows the private layouts of glibc and musl, and it
//! leaves alone a library that it does not recognise.

mod glibc;
mod musl;

use kscript_machine::{Address, CoreId, Register, THREAD_RECORD};

use crate::{Debugger, Result};

/// The first core's start-up code has run the library, so it is the main thread.
const MAIN: CoreId = CoreId(0);
/// A damaged list of streams may have no end.
const MAX_STREAMS: usize = 1024;

/// A core that is to become a thread. The [`THREAD_RECORD`] bytes below its thread pointer are zeros, and the library's.
#[derive(Clone, Copy)]
struct Thread {
    core: CoreId,
    pointer: u64,
}

impl Thread {
    /// As `gettid` gives it. Recursive mutexes and read-write locks know their owners by this.
    fn id(self) -> u64 {
        kscript_machine::thread_id(self.core) as u64
    }

    /// The lowest of the library's bytes, where its tables for this thread go.
    fn tables(self) -> u64 {
        self.pointer - THREAD_RECORD
    }
}

/// The library's data in the guest's memory.
struct Library<'a> {
    debugger: &'a mut Debugger,
    /// The bytes in a pointer.
    word: u64,
    /// The main thread's thread pointer.
    main: u64,
}

impl Library<'_> {
    /// A global's address, or a thread-local variable's offset.
    fn symbol(&self, name: &str) -> Option<u64> {
        self.debugger.symbols.symbol(name).map(|symbol| symbol.address)
    }

    /// It is `None` where no memory is.
    fn load(&mut self, address: u64, size: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.debugger.target.read(MAIN, Address(address), &mut bytes[..size as usize]).ok()?;
        Some(u64::from_le_bytes(bytes))
    }

    fn store(&mut self, address: u64, size: u64, value: u64) -> Result<()> {
        self.store_all(address, size, &[value])
    }

    fn store_all(&mut self, address: u64, size: u64, values: &[u64]) -> Result<()> {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(size as usize));
        self.debugger.write_bytes(MAIN, Address(address), Vec::from_iter(bytes).into())
    }

    /// The streams in the list that a global starts. `link` is the offset of each one's pointer to the next.
    fn streams(&mut self, head: &str, link: u64) -> Vec<u64> {
        let (mut streams, mut pointer) = (Vec::new(), self.symbol(head));
        while streams.len() < MAX_STREAMS
            && let Some(stream @ 1..) = pointer.and_then(|pointer| self.load(pointer, self.word))
        {
            streams.push(stream);
            pointer = stream.checked_add(link);
        }
        streams
    }
}

impl Debugger {
    /// For the cores of the launch that has just been readied.
    pub(crate) fn share_library(&mut self) -> Result<()> {
        let Some((main, _)) = self.program.library else { return Ok(()) };
        let machine = self.machine("a launch")?;
        let word = machine.xlen().bytes() as u64;
        let cores: Vec<_> = machine.team().filter(|&core| core != MAIN).collect();
        let thread = |core| Ok(Thread { core, pointer: self.target.register(core, Register::X(4))? });
        let threads = cores.into_iter().map(thread).collect::<Result<Vec<_>>>()?;
        let mut library = Library { debugger: self, word, main };
        musl::print_by_lines(&mut library)?;
        if threads.is_empty() {
            return Ok(());
        }
        if let Some(size) = glibc::record_size(&mut library) {
            glibc::add_threads(&mut library, size, &threads)
        } else if let Some(record) = musl::main_record(&mut library) {
            musl::add_threads(&mut library, &record, &threads)
        } else {
            Ok(())
        }
    }
}
