//! Linux's system calls, as far as static programs use them. Threads are cores, and time and random bytes are simulated.

mod arguments;
mod clock;
mod descriptors;
mod files;
mod mapping;
mod paths;
mod processors;
mod renaming;
mod shared_files;
mod start;
mod threads;

use std::collections::{BTreeMap, BTreeSet};

use rangemap::RangeSet;
use syscalls::riscv64::Sysno;

pub(crate) use arguments::deciding_arguments;
pub(super) use clock::{EPOCH, NANOSECONDS};
pub(super) use descriptors::Kind;
pub use threads::thread_id;

use super::errno::{EFAULT, EINVAL, ENOMEM, ENOSYS, ENOTTY, ESRCH};
use super::{After, Served};
use crate::scheduler::Random;
use crate::{CoreId, Event, Fault, Machine, Xlen};

const PROCESS_ID: i64 = 1000;
const USER_ID: i64 = 1000;
const SIG_DFL: u64 = 0;
const SIG_IGN: u64 = 1;
/// Past this many different unknown calls, the rest get no warning.
const MAX_WARNINGS: usize = 100;

/// What the guest's operating system knows. It outlives launches, as the C library's own state does.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Process {
    pub(super) files: descriptors::Descriptors,
    /// Relative to the host's, if it is relative.
    directory: Vec<u8>,
    /// From the first break to the present one, once it has been asked for.
    heap: Option<std::ops::Range<u64>>,
    threads: threads::Threads,
    /// The nanoseconds that passed while every core slept.
    pub slept: u64,
    /// The same for every seed, so that a sweep changes nothing but the schedule.
    random: Random,
    warned: BTreeSet<u64>,
    affinities: processors::Affinities,
    /// The handler of each signal that has been given one.
    handlers: BTreeMap<u64, u64>,
    /// The pages that a file or shared memory lies behind, so that dropping them loses nothing.
    backed_pages: RangeSet<u64>,
    shared_files: shared_files::SharedFiles,
    /// For semihosting.
    pub command_line: String,
    pub(super) last_error: i64,
}

impl Process {
    fn handler(&self, signal: u64) -> u64 {
        self.handlers.get(&signal).copied().unwrap_or(SIG_DFL)
    }

    /// By default these are ignored: no signal, and those for a child, going on, urgent data and a window.
    fn ignores(&self, signal: u64) -> bool {
        matches!((self.handler(signal), signal), (SIG_IGN, _) | (SIG_DFL, 0 | 17 | 18 | 23 | 28))
    }
}

/// RV32 has its own numbers for the calls that take a 64-bit time, with the same layouts as RV64's.
fn named(xlen: Xlen, number: u64) -> Option<Sysno> {
    match (xlen, number) {
        (Xlen::Rv32, 403) => Some(Sysno::clock_gettime),
        (Xlen::Rv32, 406) => Some(Sysno::clock_getres),
        (Xlen::Rv32, 407) => Some(Sysno::clock_nanosleep),
        (Xlen::Rv32, 422) => Some(Sysno::futex),
        _ => Sysno::new(number.try_into().ok()?),
    }
}

impl Machine {
    pub(super) fn linux_call(&mut self, id: CoreId, number: u64) -> Served<After> {
        use Sysno::*;
        let args @ [a, b, c, d, ..] = self.arguments::<6>(id);
        let Some(call) = named(self.xlen, number) else { return self.refuse(id, number) };
        let result = match call {
            exit_group => return Ok(self.exit_all(a)),
            exit => return self.exit_thread(id, a),
            futex => return self.futex(id, args),
            nanosleep => return self.sleep(id, None, a),
            clock_nanosleep => return self.sleep(id, (b & 1 != 0).then_some(a), c),
            clone if threads::makes_thread(a) => self.clone_thread(id, args)?,
            set_tid_address => self.state.process.threads.clear_at_exit(id, a),
            gettid => threads::thread_id(id),
            sched_yield => {
                self.state.give_way(id);
                0
            }
            sched_getaffinity => self.get_affinity(id, a, b, c)?,
            sched_setaffinity => self.set_affinity(id, a, b, c)?,
            getcpu => self.get_processor(id, a, b)?,
            kill | tkill | tgkill => match if call == tgkill { c } else { b } {
                _ if call != tkill && a != 0 && a as i64 != PROCESS_ID => -ESRCH,
                signal if self.state.process.ignores(signal) => 0,
                signal => return Err(Fault::Signal(signal).into()),
            },

            brk => self.move_break(a) as i64,
            mmap => self.map_memory(id, args)?,
            munmap | mprotect | madvise => self.change_mapping(call, a, b, c),

            clock_gettime | clock_getres | gettimeofday | times | getrusage => self.read_clock(call, a, b)?,
            getrandom => self.random_bytes(a, b)?,
            getpid => PROCESS_ID,
            getppid => 1,
            getuid | geteuid | getgid | getegid => USER_ID,
            umask => 0o022,
            uname => {
                let names = [
                    "Linux",
                    "kscript",
                    "6.6.0",
                    "#1",
                    if self.xlen == Xlen::Rv32 { "riscv32" } else { "riscv64" },
                    "",
                ];
                self.memory.write(a, names.map(|name| format!("{name:\0<65}")).concat().as_bytes()).map(|()| 0)?
            }
            // The uptime, three loads, the total and the free memory, four more sizes, one process, and pages as the unit.
            sysinfo => {
                let pages = crate::memory::MAX_RESIDENT_BYTES / 4096;
                let fields = [self.state.clock() / NANOSECONDS, 0, 0, 0, pages, pages, 0, 0, 0, 0, 1, 0, 0, 4096];
                self.write_fields(a, self.xlen.bytes(), &fields).map(|()| 0)?
            }
            prlimit64 | getrlimit => self.resource_limit(if call == getrlimit { (a, b) } else { (b, d) })?,

            rt_sigaction => self.signal_action(a, b, c)?,
            // No signal is ever delivered, so there is nothing to set up, and nothing was set before.
            rt_sigprocmask if c != 0 => self.write_fields(c, 8, &[0]).map(|()| 0)?,
            rt_sigprocmask | sigaltstack | set_robust_list | setrlimit => 0,
            // Nothing is cached, reordered or paged out.
            riscv_flush_icache | membarrier | fsync | fdatasync | msync | mlock | munlock | fadvise64 | flock => 0,
            // Files have no owners, permissions or times.
            fchmod | fchmodat | fchown | fchownat | utimensat => 0,
            // C libraries try these and manage without, so they get no warning.
            rseq | clone3 | riscv_hwprobe | faccessat2 | sendfile | copy_file_range => -ENOSYS,
            // Nothing can grow or move, so `realloc` copies. musl finds the stack's end by the other error.
            mremap => self.memory.check(crate::Access::Read, a, b).map_or(-EFAULT, |()| -ENOMEM),
            ioctl => -ENOTTY,
            _ => match self.file_call(id, call, args)? {
                Some(result) => result,
                None => return self.refuse(id, number),
            },
        };
        Ok(self.returning(id, result as u64))
    }

    fn refuse(&mut self, id: CoreId, number: u64) -> Served<After> {
        self.unknown_call(number).map(|()| self.returning(id, -ENOSYS as u64))
    }

    /// Warns of each call once.
    pub(super) fn unknown_call(&mut self, number: u64) -> Served<()> {
        let warned = &mut self.state.process.warned;
        if warned.len() < MAX_WARNINGS && warned.insert(number) {
            let name = named(self.xlen, number).map_or_else(String::new, |call| format!(" (`{}`)", call.name()));
            self.events
                .push_back(Event::Warning(format!("system call {number}{name} is not supported, and returns ENOSYS")));
        }
        Ok(())
    }

    /// Only the handler is kept. An action is a handler, flags, and a mask of 64 bits.
    fn signal_action(&mut self, signal: u64, new: u64, old: u64) -> Served<i64> {
        let width = self.xlen.bytes();
        if !(1..=64).contains(&signal) {
            return Ok(-EINVAL);
        }
        let handler = if new == 0 { None } else { Some(self.read_fields(new, width)?) };
        if old != 0 {
            self.write_fields(old, width, &[self.state.process.handler(signal), 0, 0, 0][..2 + 8 / width])?;
        }
        self.state.process.handlers.extend(handler.map(|[handler]| (signal, handler)));
        Ok(0)
    }

    fn random_bytes(&mut self, address: u64, size: u64) -> Served<i64> {
        let size = size.min(1 << 24);
        self.memory.check(crate::Access::Write, address, size)?;
        let bytes = self.state.process.random.bytes(size as usize);
        Ok(self.memory.write(address, &bytes).map(|()| size as i64)?)
    }

    /// C libraries size their threads' stacks by the first limit.
    fn resource_limit(&mut self, (resource, address): (u64, u64)) -> Served<i64> {
        let limit = match resource {
            3 => self.stacks[0].end - self.stacks[0].start,
            7 => descriptors::MAX_OPEN,
            _ => u64::MAX,
        };
        if address == 0 { Ok(0) } else { self.write_fields(address, 8, &[limit; 2]).map(|()| 0) }
    }
}
