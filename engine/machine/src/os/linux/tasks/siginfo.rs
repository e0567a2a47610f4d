//! One signal on its way to a thread, and the queue in which it waits. Nothing here knows what a signal does.

use crate::base::Xlen;
use crate::base::signal::{FIRST_REAL_TIME, SYNCHRONOUS, bit};
use crate::os::host::Message;

pub const SI_USER: i32 = 0;
pub const SI_KERNEL: i32 = 0x80;
pub const SI_TIMER: i32 = -2;
pub const SI_TKILL: i32 = -6;

/// The size of a `siginfo_t`.
pub const SIGINFO_SIZE: usize = 128;
/// Linux keeps only this many bytes of one.
pub const KEPT_SIZE: usize = 48;

/// What a `siginfo_t` tells of a signal.
#[derive(Clone, Debug, PartialEq)]
pub struct Siginfo {
    pub signal: u8,
    pub code: i32,
    pub source: Source,
    /// What the sender has done before, which the guest cannot read but the race check follows.
    pub message: Option<Message>,
}

/// The part of a `siginfo_t` that depends on where the signal came from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Kernel,
    Sender {
        pid: u32,
        user: u32,
    },
    /// A child has changed its state. `ticks` is its processor time.
    Child {
        pid: u32,
        user: u32,
        status: u8,
        ticks: u64,
    },
    Fault {
        address: u64,
    },
    Timer {
        id: u32,
        overruns: u32,
        value: u64,
    },
    /// The sender has filled in the structure itself.
    Queued([u8; KEPT_SIZE]),
}

impl Siginfo {
    pub fn new(signal: u8, code: i32, source: Source) -> Self {
        Self { signal, code, source, message: None }
    }

    pub fn from_kernel(signal: u8) -> Self {
        Self::new(signal, SI_KERNEL, Source::Kernel)
    }

    /// Gives the structure as the guest sees it.
    pub fn bytes(&self, xlen: Xlen) -> [u8; SIGINFO_SIZE] {
        const INT: usize = 4;
        let word = xlen.bytes();
        let mut bytes = [0; SIGINFO_SIZE];
        if let Source::Queued(given) = &self.source {
            bytes[..KEPT_SIZE].copy_from_slice(given);
        }
        let mut put =
            |at: usize, size: usize, value: u64| bytes[at..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        put(0, INT, self.signal.into());
        put(2 * INT, INT, self.code as u64);
        let union = (3 * INT).next_multiple_of(word);
        match self.source {
            Source::Kernel | Source::Queued(_) => {}
            Source::Sender { pid, user } => {
                put(union, INT, pid.into());
                put(union + INT, INT, user.into());
            }
            Source::Child { pid, user, status, ticks } => {
                put(union, INT, pid.into());
                put(union + INT, INT, user.into());
                put(union + 2 * INT, INT, status.into());
                put(union + (3 * INT).next_multiple_of(word), word, ticks);
            }
            Source::Fault { address } => put(union, word, address),
            Source::Timer { id, overruns, value } => {
                put(union, INT, id.into());
                put(union + INT, INT, overruns.into());
                put(union + 2 * INT, word, value);
            }
        }
        bytes
    }

    fn timer(&self) -> Option<u32> {
        if let Source::Timer { id, .. } = self.source { Some(id) } else { None }
    }
}

/// The signals that have been sent to a thread or a process, and that it has not taken yet.
#[derive(Clone, Default, PartialEq)]
pub struct Pending {
    /// The signals, oldest first.
    queue: Vec<Siginfo>,
    set: u64,
}

impl Pending {
    pub const EMPTY: Self = Self { queue: Vec::new(), set: 0 };

    pub fn set(&self) -> u64 {
        self.set
    }

    pub fn count(&self) -> usize {
        self.queue.len()
    }

    /// Adds a signal. A timer has one place in the queue, and so has each signal that is not a real-time one.
    pub fn add(&mut self, info: Siginfo) {
        let is_there = match info.timer() {
            Some(id) => self.queue.iter().any(|queued| queued.timer() == Some(id)),
            None => info.signal < FIRST_REAL_TIME && self.set & bit(info.signal) != 0,
        };
        if !is_there {
            self.set |= bit(info.signal);
            self.queue.push(info);
        }
    }

    /// Gives the signal of a set that is to be taken first: one that an instruction can raise, or else the lowest.
    pub fn next(&self, allowed: u64) -> Option<u8> {
        let open = self.set & allowed;
        let first = if open & SYNCHRONOUS != 0 { open & SYNCHRONOUS } else { open };
        (first != 0).then(|| first.trailing_zeros() as u8 + 1)
    }

    /// Removes the oldest of the signals with this number.
    pub fn take(&mut self, signal: u8) -> Option<Siginfo> {
        let index = self.queue.iter().position(|info| info.signal == signal)?;
        let info = self.queue.remove(index);
        if !self.queue[index..].iter().any(|info| info.signal == signal) {
            self.set &= !bit(signal);
        }
        Some(info)
    }

    /// Drops all the signals of a set.
    pub fn discard(&mut self, set: u64) {
        self.queue.retain(|info| bit(info.signal) & set == 0);
        self.set &= !set;
    }

    /// Drops the signals of the timers whose ids `is_gone` picks.
    pub fn discard_timers(&mut self, is_gone: impl Fn(u32) -> bool) {
        self.queue.retain(|info| !info.timer().is_some_and(&is_gone));
        self.set = self.queue.iter().fold(0, |set, info| set | bit(info.signal));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_come_first_and_only_real_time_signals_are_counted() {
        let mut pending = Pending::default();
        for signal in [34, 10, 34, 10, 11, 2] {
            pending.add(Siginfo::from_kernel(signal));
        }
        let next = || pending.next(!bit(2)).and_then(|signal| pending.take(signal)).map(|info| info.signal);
        assert_eq!(std::iter::from_fn(next).collect::<Vec<_>>(), [11, 10, 34, 34]);
        assert_eq!(pending.set(), 0b10);
    }

    #[test]
    fn a_childs_status_lies_where_linuxs_headers_put_it() {
        let info = Siginfo::new(17, 1, Source::Child { pid: 5, user: 6, status: 7, ticks: 8 });
        let ints = |xlen| info.bytes(xlen).chunks(4).take(9).map(|int| int[0]).collect::<Vec<_>>();
        assert_eq!(ints(Xlen::Rv64), [17, 0, 1, 0, 5, 6, 7, 0, 8]);
        assert_eq!(ints(Xlen::Rv32), [17, 0, 1, 5, 6, 7, 8, 0, 0]);
    }
}
