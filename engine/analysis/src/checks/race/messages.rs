//! The vector clocks that have been sent through the kernel, by pipes, locks, signals and the ends of processes.
//!
//! This module must not know which core sends or receives them.

use std::collections::VecDeque;

use kscript_machine::observe::{Medium, Message};
use rustc_hash::FxHashMap;

use super::vector_clock::VectorClock;

/// The most memory that the clocks may take.
const MAX_BYTES: usize = 256 << 20;

/// What has been sent through one medium.
#[derive(Default)]
struct Sent {
    /// What every later receiver comes after.
    passed: VectorClock,
    /// The clocks that no receiver has reached yet, in the order of their positions.
    waiting: VecDeque<(u64, VectorClock)>,
    /// The join of all the clocks.
    all: VectorClock,
}

fn bytes_of_entry(clock: &VectorClock) -> usize {
    size_of::<(u64, VectorClock)>() + clock.bytes()
}

impl Sent {
    /// Returns the memory that this takes, without the waiting clocks.
    fn bytes(&self) -> usize {
        size_of::<Self>() + 2 * self.all.bytes()
    }
}

/// The clocks of all the media.
#[derive(Default)]
pub struct Messages {
    media: FxHashMap<Medium, Sent>,
    bytes: usize,
    /// What was sent when there was no room. Every receiver comes after it, which can hide a race but not invent one.
    overflow: Option<VectorClock>,
}

impl Messages {
    pub fn has_overflowed(&self) -> bool {
        self.overflow.is_some()
    }

    pub fn send(&mut self, Message { medium, position }: Message, clock: &VectorClock) {
        if self.bytes > MAX_BYTES {
            return self.overflow.get_or_insert_default().join(clock);
        }
        self.bytes -= self.media.get(&medium).map_or(0, Sent::bytes);
        let sent = self.media.entry(medium).or_default();
        sent.all.join(clock);
        self.bytes += sent.bytes();
        match position {
            0 => sent.passed.join(clock),
            Message::LAST => {}
            _ => {
                self.bytes += bytes_of_entry(clock);
                sent.waiting.push_back((position, clock.clone()));
            }
        }
    }

    /// Lists the clocks that the receiver of a message comes after.
    pub fn receive(&mut self, Message { medium, position }: Message) -> impl Iterator<Item = &VectorClock> {
        let clock = self.media.get_mut(&medium).map(|sent| {
            if position == Message::LAST {
                return &sent.all;
            }
            while let Some((_, clock)) = sent.waiting.pop_front_if(|(at, _)| *at <= position) {
                self.bytes -= bytes_of_entry(&clock);
                sent.passed.join(&clock);
            }
            &sent.passed
        });
        clock.into_iter().chain(&self.overflow)
    }

    /// Drops a medium that is gone.
    pub fn forget(&mut self, medium: Medium) {
        if let Some(sent) = self.media.remove(&medium) {
            self.bytes -= sent.bytes() + sent.waiting.iter().map(|(_, clock)| bytes_of_entry(clock)).sum::<usize>();
        }
    }
}

#[cfg(test)]
mod tests {
    use kscript_machine::{Access, CoreId};

    use super::*;

    const PIPE: Medium = Medium::File(3);

    #[test]
    fn a_receiver_comes_after_the_senders_up_to_its_position_and_no_others() {
        let mut messages = Messages::default();
        for (core, position) in [(0, 0), (1, 4), (2, 8), (3, Message::LAST)] {
            let mut clock = VectorClock::default();
            clock.set(CoreId(core), Access::Write, 1);
            messages.send(Message { medium: PIPE, position }, &clock);
        }
        let mut senders = |position| {
            let clock = messages.receive(Message { medium: PIPE, position }).next().unwrap();
            [0, 1, 2, 3].map(|core| clock.epoch(CoreId(core), Access::Write))
        };
        assert_eq!([3, 4, Message::LAST, 7].map(&mut senders), [[1, 0, 0, 0], [1, 1, 0, 0], [1; 4], [1, 1, 0, 0]]);
        messages.forget(PIPE);
        assert_eq!(messages.bytes, 0);
    }
}
