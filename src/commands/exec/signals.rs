//! The host's signals: those that are caught to be passed on to the program, and the one that kscript dies by.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kscript_debugger::{LinuxConfig, OutsideSignal};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{
    SIGABRT, SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGPIPE, SIGPROF, SIGQUIT, SIGTERM, SIGURG, SIGUSR1, SIGUSR2, SIGVTALRM,
    SIGWINCH, SIGXCPU,
};
use signal_hook::{flag, low_level};

/// A terminal sends these to every process of its foreground job.
const FROM_TERMINAL: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGWINCH];
/// These are meant for the first process alone. A signal that stops a job is left to stop kscript as a whole.
const FROM_PROCESSES: [i32; 10] =
    [SIGTERM, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGURG, SIGCONT];
/// While the program only waits for a signal, kscript looks for one this often.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A shell reports death by a signal as this number plus the signal's.
const KILLED_BY_SIGNAL: u8 = 128;

/// Holds the flags that the signal handlers set.
pub struct HostSignals {
    /// Every signal sets this, which stops the run.
    interrupt: Arc<AtomicBool>,
    caught: Vec<(OutsideSignal, Arc<AtomicBool>)>,
}

impl HostSignals {
    /// From now on, a signal no longer ends kscript, and waits to be taken.
    pub fn catch() -> std::io::Result<Self> {
        let interrupt = Arc::<AtomicBool>::default();
        let mut caught = Vec::new();
        for number in FROM_TERMINAL.into_iter().chain(FROM_PROCESSES) {
            let has_arrived = Arc::<AtomicBool>::default();
            flag::register(number, has_arrived.clone())?;
            flag::register(number, interrupt.clone())?;
            let send = if FROM_TERMINAL.contains(&number) {
                OutsideSignal::ToForeground
            } else {
                OutsideSignal::ToFirstProcess
            };
            caught.push((send(number as u8), has_arrived));
        }
        Ok(Self { interrupt, caught })
    }

    pub fn interrupt(&self) -> Arc<AtomicBool> {
        self.interrupt.clone()
    }

    pub fn has_arrived(&self) -> bool {
        self.interrupt.load(Ordering::SeqCst)
    }

    /// Returns once a signal has arrived.
    pub fn wait(&self) {
        while !self.has_arrived() {
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Takes the signals that have arrived, so that the run can go on.
    pub fn take(&self) -> Vec<OutsideSignal> {
        self.interrupt.store(false, Ordering::SeqCst);
        let arrived = self.caught.iter().filter(|(_, has_arrived)| has_arrived.swap(false, Ordering::SeqCst));
        arrived.map(|&(signal, _)| signal).collect()
    }
}

/// Has the program start with the signals ignored and blocked that kscript started with, as under `nohup`.
pub fn inherit(linux: &mut LinuxConfig) {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
    let mask = |field| status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix(field)?.trim(), 16).ok());
    // Rust's runtime ignores SIGPIPE in every program.
    linux.ignored_signals = mask("SigIgn:").unwrap_or(0) & !(1 << (SIGPIPE - 1));
    linux.blocked_signals = mask("SigBlk:").unwrap_or(0);
}

/// Ends kscript by a signal. If that signal cannot end it, this gives the exit code that a shell would report.
pub fn die_by(signal: u8) -> u8 {
    // A core dump would be of kscript, and not of the program.
    _ = setrlimit(Resource::Core, Rlimit { current: Some(0), ..getrlimit(Resource::Core) });
    _ = low_level::emulate_default_handler(signal.into());
    // That knows only the standard signals. The others were never caught.
    _ = low_level::raise(signal.into());
    KILLED_BY_SIGNAL.wrapping_add(signal)
}
