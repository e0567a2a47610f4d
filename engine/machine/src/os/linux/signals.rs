//! Signals. None is ever delivered: one that the process does not ignore stops the run as a fault.

use std::collections::BTreeMap;

use super::result::{SysResult, fail};
use super::threads::PROCESS_ID;
use crate::base::{Fault, Xlen};
use crate::os::context::Context;
use crate::os::host::errno::{EINVAL, ESRCH};

/// The handler that stands for a signal's default action.
const SIG_DFL: u64 = 0;
/// The handler that stands for ignoring a signal.
const SIG_IGN: u64 = 1;

/// Sending this number sends no signal, and only tests that the receiver exists.
const NO_SIGNAL: u64 = 0;
pub(super) const SIGPIPE: u8 = 13;
pub(super) const SIGXFSZ: u8 = 25;
const SIGCHLD: u64 = 17;
const SIGCONT: u64 = 18;
const SIGURG: u64 = 23;
const SIGWINCH: u64 = 28;
const LAST_SIGNAL: u64 = 64;
/// A set of signals takes this many bytes.
const MASK_SIZE: usize = 8;

/// What the process has asked to be done with each signal.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Signals {
    /// The handler of each signal that has been given one.
    handlers: BTreeMap<u64, u64>,
}

/// Checks that a signal is sent to the only process that there is, by its id or as its own group.
pub(super) fn check_process(pid: u64) -> SysResult<()> {
    if pid == 0 || pid == PROCESS_ID { Ok(()) } else { fail(ESRCH) }
}

/// Gives the address that handlers return to. It lies just above all that the machine places.
pub(crate) fn signal_trampoline(xlen: Xlen) -> u64 {
    match xlen {
        Xlen::Rv32 => 0xfff0_0000,
        Xlen::Rv64 => 1 << 40,
    }
}

impl Signals {
    fn handler(&self, signal: u64) -> u64 {
        self.handlers.get(&signal).copied().unwrap_or(SIG_DFL)
    }

    /// Sends a signal to the process.
    pub fn raise(&self, signal: u64) -> SysResult<u64> {
        let is_ignored_by_default = matches!(signal, NO_SIGNAL | SIGCHLD | SIGCONT | SIGURG | SIGWINCH);
        match self.handler(signal) {
            SIG_IGN => Ok(0),
            SIG_DFL if is_ignored_by_default => Ok(0),
            _ => Err(Fault::Signal(signal).into()),
        }
    }

    /// Serves `rt_sigaction`. An action is a handler, flags and a mask, of which only the handler is kept. Either of
    /// the addresses of the `new` and the `old` action may be null.
    pub fn set_action(&mut self, cx: &mut Context, signal: u64, new: u64, old: u64) -> SysResult<u64> {
        if !(1..=LAST_SIGNAL).contains(&signal) {
            return fail(EINVAL);
        }
        let new_action = if new == 0 { None } else { Some(cx.read_words(new)?) };
        if old != 0 {
            let mut action = vec![self.handler(signal), 0];
            action.resize(action.len() + MASK_SIZE / cx.xlen().bytes(), 0);
            cx.write_words(old, &action)?;
        }
        if let Some([handler]) = new_action {
            self.handlers.insert(signal, handler);
        }
        Ok(0)
    }

    /// Serves `rt_sigprocmask`. There is nothing to block, so no mask is kept, and the `old` one is always empty.
    pub fn set_mask(&self, cx: &mut Context, old: u64) -> SysResult<u64> {
        if old != 0 {
            cx.write_fields(old, MASK_SIZE, &[0])?;
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    #[test]
    fn a_signal_stops_the_run_unless_it_is_ignored() {
        const SIGPIPE: u64 = 13;
        let mut bench = Bench::new();
        let mut cx = bench.context();
        let mut signals = Signals::default();
        assert_eq!(signals.raise(SIGCHLD), Ok(0));
        assert_eq!(signals.raise(SIGPIPE), Err(Fault::Signal(SIGPIPE).into()));

        cx.write_words(DATA, &[SIG_IGN]).unwrap();
        signals.set_action(&mut cx, SIGPIPE, DATA, DATA).unwrap();
        assert_eq!(cx.read_words(DATA), Ok([SIG_DFL]));
        assert_eq!(signals.raise(SIGPIPE), Ok(0));
    }
}
