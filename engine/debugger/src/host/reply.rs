//! Turns the result of a file request into the machine's answer, and keeps count of what the log must hold for them. It
//! does not know what was asked.

use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use kscript_machine::file::IN_KERNEL;
use kscript_machine::{Answer, FileContents, Position};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::errno::Errno;
use super::paths::{Failure, Lookup};

/// The answers of one run may take this much of the host's memory.
pub(super) const MAX_LOGGED: u64 = 16 << 30;
/// An entry of the log takes about this many bytes besides the answer's own.
const ENTRY_COST: u64 = 160;
/// Answers of at least this size share their bytes if they are equal. As many bytes are hashed to find the other.
const SHARED_SIZE: usize = 1024;
/// The total is noted for going back each time that it has grown by this much.
const MARK_INTERVAL: u64 = 1 << 20;

/// The result of a request that has succeeded. By default it is a value of 0, with no bytes.
#[derive(Default)]
pub(super) struct Reply {
    pub value: u64,
    pub bytes: Vec<u8>,
    pub file: Option<FileContents>,
}

impl Reply {
    pub fn bytes(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }
}

/// Makes the answers of one run.
#[derive(Default)]
pub(super) struct Answers {
    /// The bytes of earlier answers, so that a program which reads one file again and again costs no more for that.
    earlier: FxHashMap<u64, Weak<Vec<u8>>>,
    total: u64,
    marks: Vec<(Position, u64)>,
}

impl Answers {
    pub fn is_full(&self) -> bool {
        self.total > MAX_LOGGED
    }

    /// Makes the machine's answer. As in Linux, a failure's value is its error number negated.
    pub fn make(&mut self, result: Lookup<Reply>, now: Position) -> Answer {
        let (value, Reply { bytes, file, .. }) = match result {
            Ok(reply) => (reply.value as i64, reply),
            Err(Failure::Errno(Errno(number))) => (-number, Reply::default()),
            Err(Failure::InKernel(path)) => (-IN_KERNEL, Reply::bytes(path)),
        };
        let bytes = self.share(bytes);
        if self.total >= self.marks.last().map_or(0, |(_, total)| *total) + MARK_INTERVAL {
            self.marks.push((now, self.total));
        }
        Answer { value: Some(value), bytes, file, effects: Vec::new() }
    }

    fn share(&mut self, bytes: Vec<u8>) -> Arc<Vec<u8>> {
        self.total += ENTRY_COST;
        let key = bytes.get(..SHARED_SIZE).map(|start| FxBuildHasher.hash_one((start, bytes.len())));
        if let Some(same) = key.and_then(|key| self.earlier.get(&key)?.upgrade()).filter(|earlier| **earlier == bytes) {
            return same;
        }
        self.total += bytes.len() as u64;
        let bytes = Arc::new(bytes);
        self.earlier.extend(key.map(|key| (key, Arc::downgrade(&bytes))));
        bytes
    }

    /// Stops counting the answers from this position on, which the log has dropped.
    pub fn go_back(&mut self, to: Position) {
        self.marks.truncate(self.marks.partition_point(|(at, _)| *at < to));
        self.total = self.marks.last().map_or(0, |(_, total)| *total);
        self.earlier.retain(|_, bytes| bytes.strong_count() > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_answers_share_their_bytes_and_others_do_not() {
        let mut answers = Answers::default();
        let [first, again, other] = [1, 1, 2].map(|last| {
            answers.make(Ok(Reply::bytes([vec![0; 5000], vec![last]].concat())), Position::default()).bytes
        });
        assert!(Arc::ptr_eq(&first, &again));
        assert_eq!((first[5000], other[5000], answers.total), (1, 2, 2 * 5001 + 3 * ENTRY_COST));
    }
}
