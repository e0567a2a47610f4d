//! Gives a launch's cores threads of a C library that is a shared object.
//!
//! Such a library keeps its layouts to itself, and a thread needs storage for every other library as well. So the
//! library makes the threads: `pthread_create` starts one for each core, which ends at once and is never joined. Its
//! record and its thread-local storage stay, and the core takes them over.

use kscript_isa::abi::A0;
use kscript_machine::{Address, CoreId, Launch, Register};
use kscript_symbols::Symbols;

use super::glibc;
use super::library::{Library, MAIN};
use crate::control::launch::main_thread::{MainThread, THREAD_POINTER};
use crate::error::{Result, refuse};
use crate::target::State;

/// The number of the system call that ends one thread.
const SYS_EXIT: u64 = 93;

/// The thread of each core after the first, by the address of its record.
#[derive(Default)]
pub(in crate::control::launch) struct SharedThreads {
    /// The distance from a thread's record to its thread pointer, once that is known.
    record_size: Option<u64>,
    records: Vec<u64>,
    /// Where the call of `pthread_create` that is under way puts the record's address.
    result: Address,
}

fn argument(index: u8) -> Register {
    Register::X(A0 + index)
}

impl SharedThreads {
    /// Returns the next call that the main thread must make for a device of this many cores, if any.
    pub fn next_call(&self, symbols: &Symbols, main: MainThread, cores: u32) -> Result<Option<Launch>> {
        if self.records.len() + 1 >= cores as usize {
            return Ok(None);
        }
        let address_of = |name| match symbols.symbol(name) {
            Some(function) => Ok(function.address),
            None => refuse!("a launch on several cores needs `{name}`: link the program with `-pthread`"),
        };
        let call = Launch { cores: 0..1, library: Some((main.thread_pointer, main.stack_in_use)), ..Launch::default() };
        Ok(Some(if self.record_size.is_none() {
            Launch { entry: Address(address_of("pthread_self")?), ..call }
        } else {
            // This is `pthread_create(&record, NULL, syscall, SYS_exit)`.
            Launch {
                entry: Address(address_of("pthread_create")?),
                registers: (0..).map(argument).zip([0, 0, address_of("syscall")?, SYS_EXIT]).collect(),
                stack: vec![0; size_of::<u64>()],
                pointer_registers: vec![argument(0)],
                ..call
            }
        }))
    }

    /// Takes note that a call is ready to run.
    pub fn note_call(&mut self, target: &mut dyn State) -> Result<()> {
        self.result = Address(target.register(MAIN, argument(0))?);
        Ok(())
    }

    /// Takes the result of the call that has just returned.
    pub fn note_return(&mut self, target: &mut dyn State, main: MainThread) -> Result<()> {
        let returned = target.register(MAIN, argument(0))?;
        if self.record_size.is_none() {
            self.record_size = Some(main.thread_pointer.wrapping_sub(target.xlen().unsigned(returned)));
        } else if returned == 0 {
            let mut record = [0; size_of::<u64>()];
            target.read(MAIN, self.result, &mut record)?;
            self.records.push(u64::from_le_bytes(record));
        } else {
            return refuse!("the C library cannot make a thread for core {}: error {returned}", self.records.len() + 1);
        }
        Ok(())
    }

    /// Hands the threads to the cores of a launch that has just been readied.
    pub fn adopt(&self, target: &mut dyn State, symbols: &Symbols, main: MainThread, cores: &[CoreId]) -> Result<()> {
        for &core in cores {
            let Some(&record) = core.index().checked_sub(1).and_then(|index| self.records.get(index)) else { continue };
            target.set_register(core, THREAD_POINTER, record.wrapping_add(self.record_size.unwrap_or(0)))?;
            glibc::revive(&mut Library::new(target, symbols, main.thread_pointer), record, core)?;
        }
        Ok(())
    }
}
