//! Linux's system calls, as far as static programs use them. Threads are cores, and time and random bytes are
//! simulated.
//!
//! A [`Kernel`] is made of parts that each own their state, and the table in `table` hands each call to one of
//! them. They reach the machine only through a [`Context`], and the host's files only through logged requests.

mod files;
mod mappings;
mod processors;
mod result;
mod signals;
mod system_info;
mod table;
mod threads;
mod time;

use std::collections::BTreeSet;
use std::ops::Range;

pub(super) use files::{Buffer, FileKind, Files, SEEK_SET, ask_host};
pub(super) use result::{Errno, Failure, SysResult};
pub(crate) use signals::signal_trampoline;
pub(crate) use table::{deciding_arguments, is_yield};
pub use threads::thread_id;

use super::context::{Completion, Context, Deferred, Served, Unserved};
use super::host::errno::{EFAULT, EINVAL, ENOSYS};
use super::host::{Event, Happening};
use super::limits::Limits;
use crate::base::{Config, Xlen};
use crate::hart::Cores;
pub(crate) use mappings::Mappings;
use processors::Processors;
use result::fail;
use signals::Signals;
use threads::Threads;

/// Past this many different unsupported calls, the rest get no warning.
const MAX_WARNINGS: usize = 100;

/// All that Linux knows of the guest's one process.
#[derive(Clone, PartialEq)]
pub(super) struct Kernel {
    files: Files,
    mappings: Mappings,
    threads: Threads,
    signals: Signals,
    processors: Processors,
    /// The size of the main thread's stack.
    stack_size: u64,
    /// The warnings that have been given.
    warned: BTreeSet<String>,
}

impl Kernel {
    pub fn new(_config: &Config, _xlen: Xlen, processors: usize, stack_size: u64) -> Self {
        Self {
            files: Files::new(processors),
            mappings: Mappings::default(),
            threads: Threads::default(),
            signals: Signals::default(),
            processors: Processors::new(processors),
            stack_size,
            warned: BTreeSet::new(),
        }
    }

    /// Serves the system call with this number. One that fails with an error number gives the guest that, negated.
    pub fn serve(&mut self, cx: &mut Context, number: u64) -> Served<Completion> {
        cx.begin_call(
            self.threads.wait_of(cx.caller()).cloned(),
            self.next_alarm(),
            Limits::new(self.stack_size, files::MAX_OPEN).into(),
        );
        let result = match table::find(cx.xlen(), number) {
            Some(syscall) => syscall.run(self, cx),
            None => self.refuse(cx, number),
        };
        if !matches!(result, Err(Failure::Unserved(Unserved::Request(_)))) {
            self.threads.end_wait(cx.caller());
        }
        for deferred in cx.take_deferred() {
            match deferred {
                Deferred::Wake(channel) => self.threads.wake_channel(cx.cores_mut(), channel),
                Deferred::Raise(signal) => {
                    if let Err(Failure::Unserved(reason)) = self.signals.raise(signal.into()) {
                        return Err(reason);
                    }
                }
                Deferred::Warning(text) => self.warn(cx, text),
            }
        }
        let errno = match result {
            Ok(completion) => return Ok(completion),
            Err(Failure::Unserved(Unserved::Blocked(wait))) => return Ok(self.threads.block(cx, wait)),
            Err(Failure::Unserved(Unserved::Fault(fault))) if fault.address().is_some() => {
                cx.tell(Happening::BadPointer(fault));
                Errno(EFAULT)
            }
            Err(Failure::Unserved(reason)) => return Err(reason),
            Err(Failure::Errno(errno)) => errno,
        };
        cx.set_result(errno.as_result());
        Ok(Completion::Next)
    }

    /// Blocks the signals of the set at `address`, in place of the thread's own, until the present call returns.
    fn mask_during_call(&mut self, cx: &mut Context, address: u64, size: u64) -> SysResult<()> {
        if address != 0 {
            if size != 8 {
                return fail(EINVAL);
            }
            cx.read_fields::<1>(address, 8)?;
        }
        Ok(())
    }

    /// Fails a call that is not supported, with a warning.
    fn refuse<T>(&mut self, cx: &mut Context, number: u64) -> SysResult<T> {
        self.warn_unsupported(cx, number);
        fail(ENOSYS)
    }

    /// Warns that a call is not supported, the first time that it is made.
    pub fn warn_unsupported(&mut self, cx: &mut Context, number: u64) {
        let name = table::name(cx.xlen(), number).map_or_else(String::new, |name| format!(" (`{name}`)"));
        self.warn(cx, format!("system call {number}{name} is not supported, and returns ENOSYS"));
    }

    fn warn(&mut self, cx: &mut Context, text: String) {
        if self.warned.len() < MAX_WARNINGS && self.warned.insert(text.clone()) {
            cx.report(Event::Warning(text));
        }
    }

    pub fn mappings(&self) -> &Mappings {
        &self.mappings
    }

    pub fn mappings_mut(&mut self) -> &mut Mappings {
        &mut self.mappings
    }

    /// Lends the open files to semihosting, which shares them.
    pub fn files_mut(&mut self) -> &mut Files {
        &mut self.files
    }

    /// Forgets all threads but those on these cores.
    pub fn keep_threads(&mut self, cores: &Range<u32>) {
        self.threads.keep(cores);
        self.processors.keep(cores);
    }

    /// Gives the reading of the clock at which the next thread wakes by itself.
    #[inline]
    pub fn next_alarm(&self) -> Option<u64> {
        self.threads.next_alarm()
    }

    /// Wakes that thread, and gives the reading of the clock that it waited for.
    pub fn ring_alarm(&mut self, cores: &mut Cores) -> Option<u64> {
        self.threads.ring_alarm(cores)
    }
}

#[cfg(test)]
impl Kernel {
    pub fn for_test() -> Self {
        Self::new(&Config::default(), Xlen::Rv64, 1, 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    #[test]
    fn a_call_gives_its_result_or_a_negated_error_number() {
        const WRITE: u64 = 64;
        let mut bench = Bench::new();
        let mut process = Kernel::for_test();
        for (fd, result) in [(1, 3), (5, -9)] {
            assert_eq!(process.serve(&mut bench.calling(&[fd, DATA, 3]), WRITE), Ok(Completion::Next));
            assert_eq!(bench.result(), result);
        }
    }

    #[test]
    fn an_unsupported_call_is_warned_of_once() {
        const SOCKET: u64 = 198;
        let mut bench = Bench::new();
        let mut process = Kernel::for_test();
        for _ in 0..2 {
            process.serve(&mut bench.context(), SOCKET).unwrap();
            assert_eq!(bench.result(), -38);
        }
        let warning = "system call 198 (`socket`) is not supported, and returns ENOSYS";
        assert_eq!(bench.outbox.take_events(), [Event::Warning(warning.into())]);
    }
}
