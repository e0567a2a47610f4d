//! What the guest has printed and dumped. The guest cannot read it back, so it is no part of the state.

use std::sync::Arc;

use crate::{CoreId, Fault, Time};

/// For all that is held at one time. Output that a front end has taken no longer counts.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dump {
    pub label: String,
    pub core: CoreId,
    pub time: Time,
    /// As scripts name it, such as `f32`.
    pub dtype: &'static str,
    pub bytes: Arc<Vec<u8>>,
}

impl Dump {
    fn cost(&self) -> u64 {
        (size_of::<Self>() + self.label.len() + self.bytes.len()) as u64
    }
}

/// All that there is up to the frontier. Places count from the start of the run.
#[derive(Default)]
struct Stream {
    /// The bytes from `first` on.
    kept: Vec<u8>,
    first: usize,
    /// Where it ends at present.
    end: usize,
    passed: usize,
}

impl Stream {
    fn present(&self) -> &[u8] {
        &self.kept[..self.end.saturating_sub(self.first)]
    }
}

/// Standard output is stream 0, and standard error is stream 1.
#[derive(Default)]
pub struct Output {
    streams: [Stream; 2],
    dumps: Vec<Dump>,
    /// For each dump, the cost of all up to it.
    costs: Vec<u64>,
    dumped: usize,
}

impl Output {
    pub fn printed(&self, stream: usize) -> &[u8] {
        self.streams[stream].present()
    }

    /// Gives `pass` what has never been passed on. Unless it `keeps` that, it is gone afterwards.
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

    pub fn dumps(&self) -> &[Dump] {
        &self.dumps[..self.dumped]
    }

    fn dumped_bytes(&self) -> u64 {
        self.costs[..self.dumped].last().copied().unwrap_or(0)
    }

    pub(super) fn check_room(&self, more: u64) -> Result<(), Fault> {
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
        if stream.end == stream.first + stream.kept.len() {
            stream.kept.extend_from_slice(bytes);
        }
        stream.end += bytes.len();
        Ok(())
    }

    pub(super) fn dump(&mut self, dump: Dump) -> Result<(), Fault> {
        self.check_room(dump.cost())?;
        if self.dumped == self.dumps.len() {
            self.costs.push(self.dumped_bytes() + dump.cost());
            self.dumps.push(dump);
        }
        self.dumped += 1;
        Ok(())
    }

    pub(crate) fn mark(&self) -> [usize; 3] {
        [self.streams[0].end, self.streams[1].end, self.dumped]
    }

    pub(crate) fn go_to(&mut self, mark: [usize; 3]) {
        [self.streams[0].end, self.streams[1].end, self.dumped] = mark;
    }

    pub(crate) fn drop_future(&mut self) {
        for stream in &mut self.streams {
            stream.kept.truncate(stream.present().len());
            (stream.first, stream.passed) = (stream.first.min(stream.end), stream.passed.min(stream.end));
        }
        self.dumps.truncate(self.dumped);
        self.costs.truncate(self.dumped);
    }
}
