//! The buffer of a pipe, which also serves as one direction of a pair of sockets. It does not know who waits for it.

use std::collections::VecDeque;

/// A write of up to this many bytes is never split.
pub(in crate::os::linux::files) const PIPE_BUF: usize = 4096;
/// A socket holds at most this many messages, however short they are.
const MAX_MESSAGES: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::os::linux::files) struct Pipe {
    bytes: VecDeque<u8>,
    /// The length of each message, if their boundaries are kept.
    messages: Option<VecDeque<usize>>,
    capacity: usize,
    /// The number of open files that refer to the pipe, some of which may neither read nor write it.
    openings: u32,
    readers: u32,
    writers: u32,
    /// A FIFO has no end until it has had a writer.
    has_had_writer: bool,
    is_shut_down: bool,
    /// The number of bytes that have been read.
    taken: u64,
    /// This counts everything that happens to the pipe, for `epoll` to see an edge by.
    changes: u64,
}

impl Pipe {
    pub const DEFAULT_CAPACITY: usize = 64 << 10;
    /// This is Linux's default for `net.core.wmem_default`.
    pub const SOCKET_CAPACITY: usize = 208 << 10;
    /// This is Linux's default for `fs.pipe-max-size`.
    pub const MAX_CAPACITY: usize = 1 << 20;

    pub fn new(capacity: usize, keeps_messages: bool) -> Self {
        Self {
            bytes: VecDeque::new(),
            messages: keeps_messages.then(VecDeque::new),
            capacity,
            openings: 0,
            readers: 0,
            writers: 0,
            has_had_writer: false,
            is_shut_down: false,
            taken: 0,
            changes: 0,
        }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn set_capacity(&mut self, capacity: usize) {
        self.capacity = capacity;
    }

    pub fn held(&self) -> usize {
        self.bytes.len()
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn changes(&self) -> u64 {
        self.changes
    }

    pub fn keeps_messages(&self) -> bool {
        self.messages.is_some()
    }

    /// Gives the length of the next message, or of all the bytes. It gives `None` if there is nothing to read.
    pub fn next_length(&self) -> Option<usize> {
        match &self.messages {
            Some(messages) => messages.front().copied(),
            None => Some(self.held()).filter(|&held| held > 0),
        }
    }

    /// Says whether this many bytes can be written at once.
    pub fn has_room(&self, size: usize) -> bool {
        size <= self.capacity - self.held()
            && self.messages.as_ref().is_none_or(|messages| messages.len() < MAX_MESSAGES)
    }

    /// Says whether nothing more can come.
    pub fn is_ended(&self) -> bool {
        self.is_shut_down || self.writers == 0 && self.has_had_writer
    }

    /// Says whether nobody could read what is written.
    pub fn is_broken(&self) -> bool {
        self.is_shut_down || self.readers == 0
    }

    pub fn has_writers(&self) -> bool {
        self.writers > 0
    }

    pub(super) fn is_unused(&self) -> bool {
        self.openings == 0
    }

    /// Counts an open file that has come, or with a `change` of -1 gone.
    pub(super) fn count_end(&mut self, change: i32, reads: bool, writes: bool) {
        for (count, is_counted) in [(&mut self.openings, true), (&mut self.readers, reads), (&mut self.writers, writes)]
        {
            *count = count.saturating_add_signed(if is_counted { change } else { 0 });
        }
        self.has_had_writer |= writes;
        self.changes += 1;
    }

    pub fn shut_down(&mut self) {
        self.is_shut_down = true;
        self.changes += 1;
    }

    /// Adds as many of some bytes as fit, as one message, and gives their number.
    pub fn put(&mut self, bytes: &[u8]) -> usize {
        let count = bytes.len().min(self.capacity - self.held());
        self.bytes.extend(&bytes[..count]);
        if let Some(messages) = &mut self.messages {
            messages.push_back(count);
        }
        self.changes += 1;
        count
    }

    /// Copies up to `size` bytes of what comes next.
    pub fn peek(&self, size: usize) -> Vec<u8> {
        let count = size.min(self.next_length().unwrap_or(0));
        let (front, back) = self.bytes.as_slices();
        [&front[..count.min(front.len())], &back[..count.saturating_sub(front.len())]].concat()
    }

    /// Drops some bytes that have been read, and the rest of their message with them.
    pub fn consume(&mut self, count: usize) {
        let count = self.messages.as_mut().map_or(count, |messages| messages.pop_front().unwrap_or(0));
        self.bytes.drain(..count);
        self.taken += count as u64;
        self.changes += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_out_in_order_across_the_end_of_the_buffer() {
        let mut pipe = Pipe::new(8, false);
        assert_eq!(pipe.put(b"0123456789"), 8);
        pipe.consume(6);
        assert_eq!((pipe.has_room(6), pipe.has_room(7), pipe.put(b"abcd")), (true, false, 4));
        assert_eq!((pipe.peek(5), pipe.taken()), (b"67abc".into(), 6));
    }

    #[test]
    fn a_short_read_of_a_message_drops_its_rest_and_an_empty_message_counts() {
        let mut pipe = Pipe::new(8, true);
        for message in [&b"abc"[..], b"", b"de"] {
            pipe.put(message);
        }
        let mut read = |size| (pipe.next_length(), pipe.peek(size), pipe.consume(0));
        assert_eq!(
            [2, 9, 9, 9].map(&mut read).map(|(length, bytes, ())| (length, bytes.len())),
            [(Some(3), 2), (Some(0), 0), (Some(2), 2), (None, 0)]
        );
    }
}
