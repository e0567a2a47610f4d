//! Judges a program in which no thread can make progress: whether it is deadlocked, or only waits for a signal.

use kscript_debugger::{CoreId, Debugger, Status, Stop};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

use super::recorder::say;
use crate::failure::Failure;

/// These are the signals by which a person or a test runner asks something of a program.
const REQUESTS: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
/// A function waits for a lock if its name has one of these in it. They cover C, C++, OpenMP and Rust.
const LOCK_FUNCTIONS: [&str; 8] = [
    "pthread_mutex_lock",
    "pthread_mutex_timedlock",
    "pthread_rwlock_",
    "mtx_lock",
    "GOMP_critical",
    "omp_set_lock",
    "omp_set_nest_lock",
    "lock_contended",
];

/// The threads that were waiting for locks when the program last came to a stall, each with its program counter.
#[derive(Default)]
pub struct Stall(Vec<(CoreId, u64)>);

fn waits_for_lock(debugger: &mut Debugger, core: CoreId) -> Result<bool, Failure> {
    let focus = debugger.focus();
    debugger.set_focus(core);
    let frames = debugger.backtrace();
    debugger.set_focus(focus);
    let is_lock_function = |name: &str| LOCK_FUNCTIONS.iter().any(|part| name.contains(part));
    Ok(frames?.iter().any(|frame| frame.function().is_some_and(is_lock_function)))
}

fn program_counter(debugger: &mut Debugger, core: CoreId) -> Result<u64, Failure> {
    Ok(debugger.machine("a signal")?.system().register(core, kscript_debugger::Register::Pc).unwrap_or(0))
}

impl Stall {
    /// Describes a stall, unless no signal could end it. Otherwise the program is to wait, as it would under QEMU.
    ///
    /// The checks also stop at a thread that spins. If it has a handler, it may be polling a flag that the handler sets.
    pub fn awaiting_signal(debugger: &mut Debugger, stop: &Stop) -> Result<Option<Self>, Failure> {
        let cores = debugger.cores()?;
        let system = debugger.machine("a signal")?.system();
        let mut spinning = cores.iter().filter(|core| core.status == Status::Ready);
        let may_poll = spinning.any(|core| REQUESTS.iter().any(|&signal| system.catches_signal(core.id, signal as u8)));
        if !may_poll && !cores.iter().any(|core| matches!(core.status, Status::AwaitsSignal | Status::Stopped)) {
            return Ok(None);
        }
        let mut at_locks = Vec::new();
        for core in cores.iter().filter(|core| matches!(core.status, Status::AtFutex(_))) {
            if waits_for_lock(debugger, core.id)? {
                at_locks.push((core.id, program_counter(debugger, core.id)?));
            }
        }
        if may_poll || !at_locks.is_empty() {
            say(&format!("kscript: warning: only a signal can end this wait: {}", stop.message));
        }
        Ok(Some(Self(at_locks)))
    }

    /// Says whether a thread of a program that has ended never got its lock, so that the stall was a deadlock after all.
    pub fn has_left_a_thread_locked_out(&self, debugger: &mut Debugger) -> Result<bool, Failure> {
        for &(core, pc) in &self.0 {
            if program_counter(debugger, core)? == pc {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
