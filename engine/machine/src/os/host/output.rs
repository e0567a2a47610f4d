//! What the guest has printed and dumped.
//!
//! The output up to the frontier is kept once. Going back in time only moves the mark that says how much of it exists
//! at present, and a replay moves the mark on again without adding anything.
//!
//! What the guest writes to the host's own streams is not kept at all. Only the writes that succeeded in full are
//! counted, so that a replay knows their result without an entry in the log for each.

use std::sync::Arc;

use crate::base::{CoreId, Fault, Time};

/// The limit on all the output that is held at one time. What a front end has taken no longer counts.
const MAX_BYTES: u64 = 1 << 30;

/// A tensor that the guest has handed over with `ks_dump_tensor`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dump {
    pub label: String,
    pub core: CoreId,
    pub time: Time,
    /// The type of the elements as scripts name it, such as `f32`.
    pub dtype: &'static str,
    pub bytes: Arc<Vec<u8>>,
}

impl Dump {
    /// Gives the bytes of the host's memory that the dump takes.
    fn cost(&self) -> u64 {
        (size_of::<Self>() + self.label.len() + self.bytes.len()) as u64
    }
}

/// One stream of text. Its offsets count from the start of the run.
#[derive(Default)]
struct Stream {
    /// The bytes from offset `first` up to the frontier.
    kept: Vec<u8>,
    first: usize,
    /// The offset at which the stream ends at present.
    end: usize,
    /// The offset up to which the stream has been passed on to a front end.
    passed: usize,
}

impl Stream {
    fn present(&self) -> &[u8] {
        &self.kept[..self.end.saturating_sub(self.first)]
    }

    fn is_at_frontier(&self) -> bool {
        self.end == self.first + self.kept.len()
    }
}

/// How much output there is at some moment.
#[derive(Clone, Copy)]
pub(crate) struct OutputMark {
    stream_ends: [usize; 2],
    dumped: usize,
    sent: u64,
}

/// The guest's output. Standard output is stream 0, and standard error is stream 1.
#[derive(Default)]
pub struct Output {
    streams: [Stream; 2],
    /// All the dumps up to the frontier.
    dumps: Vec<Dump>,
    /// For each dump, the cost of it and of all before it.
    costs: Vec<u64>,
    /// How many of the dumps have been made at present.
    dumped: usize,
    /// How many writes to the host's own streams have succeeded in full at present, and up to the frontier.
    sent: u64,
    sent_at_frontier: u64,
}

impl Output {
    /// Records that the host has carried out in full the write that the machine has just asked for. This takes the
    /// place of a logged answer.
    pub fn confirm_sent(&mut self) {
        self.sent_at_frontier = self.sent + 1;
    }

    /// Says whether a write that the host has carried out is still to be claimed. At the frontier, the instruction that
    /// asked for it must then run before anything else changes.
    pub fn has_unclaimed_write(&self) -> bool {
        self.sent < self.sent_at_frontier
    }

    /// Says whether the guest's next write to one of the host's streams has been carried out, and if so counts it.
    pub(crate) fn claim_sent(&mut self) -> bool {
        let is_sent = self.has_unclaimed_write();
        self.sent += u64::from(is_sent);
        is_sent
    }

    /// Gives what a stream holds at present.
    pub fn printed(&self, stream: usize) -> &[u8] {
        self.streams[stream].present()
    }

    /// Calls `pass` with the bytes of a stream that have never been passed on. Unless `keeps` is set, the stream then
    /// forgets all that it has passed.
    pub fn pass_on<T>(&mut self, stream: usize, keeps: bool, pass: impl FnOnce(&[u8]) -> T) -> T {
        let Stream { kept, first, passed, .. } = &mut self.streams[stream];
        let result = pass(&kept[*passed - *first..]);
        *passed = *first + kept.len();
        if !keeps {
            *first = *passed;
            kept.clear();
        }
        result
    }

    /// Gives the dumps that have been made at present.
    pub fn dumps(&self) -> &[Dump] {
        &self.dumps[..self.dumped]
    }

    fn dumped_bytes(&self) -> u64 {
        self.costs[..self.dumped].last().copied().unwrap_or(0)
    }

    /// Checks that `more` bytes would not take the output past its limit.
    pub(crate) fn check_room(&self, more: u64) -> Result<(), Fault> {
        let held = (self.printed(0).len() + self.printed(1).len()) as u64 + self.dumped_bytes();
        if held.saturating_add(more) <= MAX_BYTES {
            Ok(())
        } else {
            Err(Fault::Limit { what: "bytes of guest output", limit: MAX_BYTES })
        }
    }

    pub fn print(&mut self, to_stderr: bool, bytes: &[u8]) -> Result<(), Fault> {
        self.check_room(bytes.len() as u64)?;
        let stream = &mut self.streams[usize::from(to_stderr)];
        if stream.is_at_frontier() {
            stream.kept.extend_from_slice(bytes);
        }
        stream.end += bytes.len();
        Ok(())
    }

    pub(crate) fn dump(&mut self, dump: Dump) -> Result<(), Fault> {
        self.check_room(dump.cost())?;
        if self.dumped == self.dumps.len() {
            self.costs.push(self.dumped_bytes() + dump.cost());
            self.dumps.push(dump);
        }
        self.dumped += 1;
        Ok(())
    }

    pub(crate) fn mark(&self) -> OutputMark {
        OutputMark {
            stream_ends: self.streams.each_ref().map(|stream| stream.end),
            dumped: self.dumped,
            sent: self.sent,
        }
    }

    pub(crate) fn go_to(&mut self, mark: OutputMark) {
        for (stream, end) in self.streams.iter_mut().zip(mark.stream_ends) {
            stream.end = end;
        }
        self.dumped = mark.dumped;
        self.sent = mark.sent;
    }

    /// Forgets the output between the present and the frontier.
    pub(crate) fn drop_future(&mut self) {
        for stream in &mut self.streams {
            stream.kept.truncate(stream.present().len());
            stream.first = stream.first.min(stream.end);
            stream.passed = stream.passed.min(stream.end);
        }
        self.dumps.truncate(self.dumped);
        self.costs.truncate(self.dumped);
        self.sent_at_frontier = self.sent;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Prints two words, passes both on, and goes back to between them.
    fn rewound() -> Output {
        let mut output = Output::default();
        output.print(false, b"one ").unwrap();
        let mark = output.mark();
        output.print(false, b"two").unwrap();
        assert_eq!(output.pass_on(0, true, <[u8]>::to_vec), b"one two");
        output.go_to(mark);
        output
    }

    #[test]
    fn a_replay_passes_nothing_on_twice() {
        let mut output = rewound();
        assert_eq!(output.printed(0), b"one ");
        output.print(false, b"two").unwrap();
        assert_eq!(output.printed(0), b"one two");
        assert_eq!(output.pass_on(0, true, <[u8]>::len), 0);
    }

    #[test]
    fn a_replay_claims_the_writes_that_were_sent_and_a_new_future_does_not() {
        let mut output = Output::default();
        let start = output.mark();
        assert!(!output.claim_sent());
        output.confirm_sent();
        assert_eq!([output.claim_sent(), output.claim_sent()], [true, false]);
        output.go_to(start);
        assert!(output.claim_sent());
        output.go_to(start);
        output.drop_future();
        assert!(!output.claim_sent());
    }

    #[test]
    fn output_after_a_change_in_the_past_is_new() {
        let mut output = rewound();
        output.drop_future();
        output.print(false, b"three").unwrap();
        assert_eq!(output.pass_on(0, false, <[u8]>::to_vec), b"three");
        assert_eq!(output.printed(0), b"");
    }
}
