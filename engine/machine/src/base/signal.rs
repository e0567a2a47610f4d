//! The numbers and the names of Linux's signals on RISC-V. A set of signals is a `u64`, whose bit 0 is signal 1.

use std::borrow::Cow;

pub const SIGHUP: u8 = 1;
pub const SIGILL: u8 = 4;
pub const SIGTRAP: u8 = 5;
pub const SIGABRT: u8 = 6;
pub const SIGBUS: u8 = 7;
pub const SIGFPE: u8 = 8;
pub const SIGKILL: u8 = 9;
pub const SIGSEGV: u8 = 11;
pub const SIGPIPE: u8 = 13;
pub const SIGALRM: u8 = 14;
pub const SIGCHLD: u8 = 17;
pub const SIGCONT: u8 = 18;
pub const SIGSTOP: u8 = 19;
pub const SIGTSTP: u8 = 20;
pub const SIGTTIN: u8 = 21;
pub const SIGTTOU: u8 = 22;
pub const SIGURG: u8 = 23;
pub const SIGXCPU: u8 = 24;
pub const SIGXFSZ: u8 = 25;
pub const SIGVTALRM: u8 = 26;
pub const SIGPROF: u8 = 27;
pub const SIGWINCH: u8 = 28;
pub const SIGSYS: u8 = 31;
/// The real-time signals start here. Each one that is sent is queued, where the others only set a bit.
pub const FIRST_REAL_TIME: u8 = 32;
pub const LAST_SIGNAL: u8 = 64;

/// No thread can block, handle or ignore these.
pub const UNBLOCKABLE: u64 = bit(SIGKILL) | bit(SIGSTOP);
/// By default, these stop a process.
pub const STOPPING: u64 = bit(SIGSTOP) | bit(SIGTSTP) | bit(SIGTTIN) | bit(SIGTTOU);
/// By default, these do nothing when they are delivered.
pub const HARMLESS: u64 = bit(SIGCHLD) | bit(SIGCONT) | bit(SIGURG) | bit(SIGWINCH);
/// An instruction can raise these, so they are delivered before any other.
pub const SYNCHRONOUS: u64 = bit(SIGILL) | bit(SIGTRAP) | bit(SIGBUS) | bit(SIGFPE) | bit(SIGSEGV) | bit(SIGSYS);

/// Gives the set of one signal.
pub const fn bit(signal: u8) -> u64 {
    1 << (signal - 1)
}

/// Says whether a number is that of a signal.
pub fn is_signal(number: u8) -> bool {
    (1..=LAST_SIGNAL).contains(&number)
}

/// Gives a signal's name, such as `SIGSEGV`. A real-time signal is named by its number, as in `SIG34`.
pub fn signal_name(signal: u8) -> Cow<'static, str> {
    #[rustfmt::skip]
    const NAMES: [&str; 31] = [
        "SIGHUP", "SIGINT", "SIGQUIT", "SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE", "SIGKILL", "SIGUSR1",
        "SIGSEGV", "SIGUSR2", "SIGPIPE", "SIGALRM", "SIGTERM", "SIGSTKFLT", "SIGCHLD", "SIGCONT", "SIGSTOP", "SIGTSTP",
        "SIGTTIN", "SIGTTOU", "SIGURG", "SIGXCPU", "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGIO", "SIGPWR",
        "SIGSYS",
    ];
    match NAMES.get(usize::from(signal).wrapping_sub(1)) {
        Some(&name) => name.into(),
        None => format!("SIG{signal}").into(),
    }
}
