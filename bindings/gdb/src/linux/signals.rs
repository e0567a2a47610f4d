//! Keeps what one client wants done with the program's signals, and which signal each stop has left waiting.
//!
//! Signals have Linux's numbers here, apart from those that come from or go to the client.

use kscript_debugger::{CoreId, Debugger, OutsideSignal, Result, Time};
use kscript_remote::signal;

/// The signals by which a stop that is no real signal is reported.
pub(crate) mod number {
    pub const NONE: u8 = 0;
    pub const SIGINT: u8 = 2;
    pub const SIGILL: u8 = 4;
    pub const SIGTRAP: u8 = 5;
    pub const SIGABRT: u8 = 6;
    pub const SIGBUS: u8 = 7;
    pub const SIGSEGV: u8 = 11;
    pub const SIGSTOP: u8 = 19;
    pub const SIGXCPU: u8 = 24;
}

/// What comes of a signal that the client lets through.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Handled,
    /// The signal has no handler, and ends the program.
    Fatal,
    /// The signal only stands for a stop of kscript's own, such as a deadlock, so the program never gets it.
    Ignored,
}

/// A signal that the client has been told of, and whose fate it decides when it resumes.
#[derive(Clone, Copy)]
pub(crate) struct Waiting {
    pub core: CoreId,
    pub signal: u8,
    pub fate: Fate,
    pub time: Time,
}

#[derive(Default)]
pub(crate) struct Signals {
    /// LLDB takes a Linux program's signals by Linux's numbers, where GDB has its own.
    has_linux_numbers: bool,
    /// The client does not want to hear of these, which have its own numbers.
    passed: Vec<u8>,
    waiting: Option<Waiting>,
    /// The client has just sent this signal to this core, or let it through, and so is not told of it again.
    sent: Option<(CoreId, u8)>,
}

impl Signals {
    pub fn use_linux_numbers(&mut self) {
        self.has_linux_numbers = true;
    }

    pub fn to_client(&self, linux: u8) -> u8 {
        if self.has_linux_numbers || linux == number::NONE { linux } else { signal::from_linux(linux) }
    }

    /// Returns Linux's number for one of the client's, if that names a signal.
    pub fn to_linux(&self, client: u8) -> Option<u8> {
        if self.has_linux_numbers { (1..=64).contains(&client).then_some(client) } else { signal::to_linux(client) }
    }

    pub fn set_passed(&mut self, signals: Vec<u8>) {
        self.passed = signals;
    }

    /// Tells whether the client has itself asked for this signal to reach the core. Each request counts once.
    pub fn take_sent(&mut self, core: CoreId, signal: u8) -> bool {
        self.sent.take_if(|sent| *sent == (core, signal)).is_some()
    }

    pub fn is_passed(&self, signal: u8) -> bool {
        self.passed.contains(&self.to_client(signal))
    }

    pub fn note_stop(&mut self, waiting: Waiting) {
        self.waiting = Some(waiting);
    }

    /// Carries out a client's choice on resuming: the waiting signal is delivered if it is the `wanted` one, and is
    /// otherwise dropped. If the program is to die of it, this returns that signal.
    pub fn resume(&mut self, debugger: &mut Debugger, wanted: Option<(CoreId, u8)>) -> Result<Option<u8>> {
        let waiting = self.waiting.take().filter(|waiting| waiting.time == debugger.time());
        self.sent = wanted;
        match waiting {
            Some(Waiting { core, signal, fate, .. }) if wanted == Some((core, signal)) => {
                self.sent = None;
                return Ok((fate == Fate::Fatal).then_some(signal));
            }
            Some(Waiting { core, signal, fate: Fate::Handled, .. }) => {
                debugger.send_signal(OutsideSignal::Discard(core, signal))?
            }
            Some(Waiting { fate: Fate::Fatal | Fate::Ignored, .. }) | None => {}
        }
        if let Some((core, signal)) = wanted {
            debugger.send_signal(OutsideSignal::ToThread(core, signal))?;
        }
        Ok(None)
    }
}
