//! What a process has asked to be done with each signal. This module does not deliver any.

use std::collections::BTreeMap;

use crate::base::signal::{HARMLESS, LAST_SIGNAL, STOPPING, UNBLOCKABLE, bit};

/// The handler that stands for a signal's default action.
const SIG_DFL: u64 = 0;
/// The handler that stands for ignoring a signal.
const SIG_IGN: u64 = 1;

pub const SA_NOCLDSTOP: u64 = 1;
pub const SA_NOCLDWAIT: u64 = 2;
const SA_SIGINFO: u64 = 4;
const SA_EXPOSE_TAGBITS: u64 = 0x800;
pub const SA_ONSTACK: u64 = 0x0800_0000;
pub const SA_RESTART: u64 = 0x1000_0000;
pub const SA_NODEFER: u64 = 0x4000_0000;
pub const SA_RESETHAND: u64 = 0x8000_0000;
/// Linux drops any other flag, so that a program can read the action back to see which flags it knows.
const KNOWN_FLAGS: u64 =
    SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_EXPOSE_TAGBITS | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND;

/// A `struct sigaction`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    /// The signals that are blocked, besides the thread's own, while the handler runs.
    pub mask: u64,
}

impl Action {
    pub fn has(self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// Says whether the process has asked to ignore the signal, which the default action may do too.
    pub fn is_ignore(self) -> bool {
        self.handler == SIG_IGN
    }
}

/// What taking a signal does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disposition {
    Ignore,
    Stop,
    Kill,
    Handle(Action),
}

/// The actions of one process.
#[derive(Clone, Default, PartialEq)]
pub struct Actions {
    by_signal: BTreeMap<u8, Action>,
}

impl Actions {
    /// Makes the actions of a program that starts by ignoring a set of signals.
    pub fn ignoring(set: u64) -> Self {
        let ignored = (1..=LAST_SIGNAL).filter(|&signal| bit(signal) & set & !UNBLOCKABLE != 0);
        Self { by_signal: ignored.map(|signal| (signal, Action { handler: SIG_IGN, ..Action::default() })).collect() }
    }

    pub fn get(&self, signal: u8) -> Action {
        self.by_signal.get(&signal).copied().unwrap_or_default()
    }

    pub fn set(&mut self, signal: u8, Action { handler, flags, mask }: Action) {
        self.by_signal.insert(signal, Action { handler, flags: flags & KNOWN_FLAGS, mask: mask & !UNBLOCKABLE });
    }

    /// Gives a signal its default action again. It keeps its flags and its mask.
    pub fn reset(&mut self, signal: u8) {
        self.set(signal, Action { handler: SIG_DFL, ..self.get(signal) });
    }

    /// Drops the handlers, as `execve` does. A signal that is ignored stays so.
    pub fn drop_handlers(&mut self) {
        *self = Self::ignoring(self.ignored());
    }

    pub fn disposition(&self, signal: u8) -> Disposition {
        let action = self.get(signal);
        match action.handler {
            SIG_IGN => Disposition::Ignore,
            SIG_DFL if bit(signal) & HARMLESS != 0 => Disposition::Ignore,
            SIG_DFL if bit(signal) & STOPPING != 0 => Disposition::Stop,
            SIG_DFL => Disposition::Kill,
            _ => Disposition::Handle(action),
        }
    }

    fn with_handler(&self, wanted: impl Fn(u64) -> bool) -> u64 {
        self.by_signal.iter().filter(|(_, action)| wanted(action.handler)).map(|(&signal, _)| bit(signal)).sum()
    }

    /// Gives the set of the signals that the process has asked to ignore.
    pub fn ignored(&self) -> u64 {
        self.with_handler(|handler| handler == SIG_IGN)
    }

    /// Gives the set of the signals that have a handler.
    pub fn handled(&self) -> u64 {
        self.with_handler(|handler| handler > SIG_IGN)
    }

    /// Gives the set of the signals that kill the process.
    pub fn fatal(&self) -> u64 {
        !(HARMLESS | STOPPING | self.ignored() | self.handled())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_program_keeps_what_is_ignored_and_loses_its_handlers() {
        let mut actions = Actions::ignoring(bit(1) | bit(9));
        actions.set(2, Action { handler: 0x1000, flags: SA_RESTART | 0x400, mask: u64::MAX });
        assert_eq!(actions.get(2), Action { handler: 0x1000, flags: SA_RESTART, mask: !0x4_0100 });
        actions.drop_handlers();
        use Disposition::*;
        assert_eq!([1, 2, 9, 17, 20].map(|signal| actions.disposition(signal)), [Ignore, Kill, Kill, Ignore, Stop]);
    }
}
