//! Schedules one core's transfers on its two DMA pipes.
//!
//! A pipe streams one transfer's bytes at a time, and the latencies of its transfers overlap. This module must not know
//! the core's other pipes.

use std::ops::Range;

use crate::profile::timeline::Pipe;

/// Transfers beyond this many that have not been waited for get no arrow.
const MAX_UNAWAITED: usize = 256;
/// The number of tags that a core's transfers can have.
const TAGS: usize = 32;

/// The pipe for one direction.
#[derive(Clone, Copy, Default)]
struct DmaPipe {
    /// The cycle from which the pipe can stream more bytes.
    free_at: u64,
    /// The cycle at which the pipe's last transfer ends.
    done_at: u64,
}

/// A transfer that has not been waited for, and that an arrow will start from.
#[derive(Clone)]
struct Unawaited {
    tag: u8,
    pipe: Pipe,
    start: u64,
}

/// One core's inward and outward DMA pipes.
#[derive(Clone, Default)]
pub(super) struct DmaPipes {
    pipes: [DmaPipe; 2],
    /// For each tag, the cycle at which its last transfer ends.
    tag_done_at: [u64; TAGS],
    unawaited: Vec<Unawaited>,
}

/// Returns 0 for the inward pipe and 1 for the outward one.
pub(super) fn direction(pipe: Pipe) -> usize {
    usize::from(pipe == Pipe::DmaOut)
}

impl DmaPipes {
    /// Queues a transfer at the cycle `now`, and returns the cycles that it adds to its pipe's busy time.
    pub fn start(&mut self, pipe: Pipe, tag: u8, now: u64, streaming_cycles: u64, latency: u64) -> Range<u64> {
        let state = &mut self.pipes[direction(pipe)];
        let begin = now.max(state.free_at);
        let busy = begin.max(state.done_at)..begin + streaming_cycles + latency;
        *state = DmaPipe { free_at: begin + streaming_cycles, done_at: busy.end };
        let tag_done_at = &mut self.tag_done_at[usize::from(tag)];
        *tag_done_at = busy.end.max(*tag_done_at);
        if self.unawaited.len() < MAX_UNAWAITED && !busy.is_empty() {
            self.unawaited.push(Unawaited { tag, pipe, start: busy.start });
        }
        busy
    }

    /// Returns the cycle at which all the transfers so far have ended.
    pub fn all_done_at(&self) -> u64 {
        self.pipes[0].done_at.max(self.pipes[1].done_at)
    }

    pub fn pipe_done_at(&self, pipe: Pipe) -> u64 {
        self.pipes[direction(pipe)].done_at
    }

    pub fn tag_done_at(&self, tag: u8) -> u64 {
        self.tag_done_at[usize::from(tag)]
    }

    /// Notes a wait for a tag, and returns the pipe and the first cycle of each transfer that it is the first wait for.
    pub fn take_awaited(&mut self, tag: u8) -> impl Iterator<Item = (Pipe, u64)> {
        self.unawaited.extract_if(.., move |it| it.tag == tag).map(|it| (it.pipe, it.start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfers_in_one_direction_queue_their_bytes_and_share_their_latency() {
        let mut pipes = DmaPipes::default();
        assert_eq!(pipes.start(Pipe::DmaIn, 0, 0, 10, 200), 0..210);
        assert_eq!(pipes.start(Pipe::DmaIn, 1, 1, 10, 200), 210..220);
        assert_eq!(pipes.start(Pipe::DmaOut, 0, 2, 10, 200), 2..212);
        assert_eq!((pipes.tag_done_at(0), pipes.all_done_at()), (212, 220));
        assert_eq!(pipes.take_awaited(0).collect::<Vec<_>>(), [(Pipe::DmaIn, 0), (Pipe::DmaOut, 2)]);
    }
}
