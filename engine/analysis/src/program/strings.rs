//! The C library's string and memory functions, and the bytes that the C standard has each of them examine.
//!
//! Their implementations read whole words, and so reach past both ends of their data. Knowing the examined bytes lets
//! the checks be exact about those and ignore the others. This module must not know the checks themselves.

use std::ops::Range;

use crate::guest::bytes::span;

/// The position of an argument, counted from 0.
type Position = u8;

/// How a string function goes through its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StringFunction {
    /// The function reads as many bytes as its third argument says, and their values decide nothing.
    Copy { from: Position, may_overlap: bool },
    /// The function reads its second argument as a search does, and writes those bytes to its first.
    CopyUntil { sought: Option<Position>, limit: Option<Position>, is_text: bool },
    /// The function reads up to the first byte that is `sought` or that ends the text, and no more than `limit` bytes.
    Search { from: Position, sought: Option<Position>, limit: Option<Position>, is_text: bool },
    /// The function reads backwards from the end of a block, up to a byte that equals its second argument.
    SearchBackwards,
    /// The function reads its first two arguments up to their first difference.
    Compare { limit: Option<Position>, is_text: bool },
    /// The function reads its first text for as long as the bytes are members of its second, or for as long as they
    /// are not.
    Span { of_members: bool },
    /// The function reads all of its first text, and its second up to `limit`.
    Append { limit: Option<Position> },
}

impl StringFunction {
    /// Looks a function up by its name. Those such as `strstr` are absent, since they go byte by byte or call one of
    /// these.
    pub(super) fn named(name: &str) -> Option<Self> {
        let text = |from, limit| Self::Search { from, sought: None, limit, is_text: true };
        let block = |from, sought, limit| Self::Search { from, sought: Some(sought), limit, is_text: false };
        Some(match name {
            "memcpy" | "mempcpy" => Self::Copy { from: 1, may_overlap: false },
            "memmove" => Self::Copy { from: 1, may_overlap: true },
            "bcopy" => Self::Copy { from: 0, may_overlap: true },
            "strlen" | "strrchr" => text(0, None),
            "strnlen" => text(0, Some(1)),
            "strlcpy" => text(1, None),
            "strcpy" | "stpcpy" => Self::CopyUntil { sought: None, limit: None, is_text: true },
            "strncpy" | "stpncpy" => Self::CopyUntil { sought: None, limit: Some(2), is_text: true },
            "strchr" | "strchrnul" => Self::Search { from: 0, sought: Some(1), limit: None, is_text: true },
            "memchr" => block(0, 1, Some(2)),
            "rawmemchr" => block(0, 1, None),
            "memccpy" => Self::CopyUntil { sought: Some(2), limit: Some(3), is_text: false },
            "memrchr" => Self::SearchBackwards,
            "memcmp" | "bcmp" => Self::Compare { limit: Some(2), is_text: false },
            "strcmp" => Self::Compare { limit: None, is_text: true },
            "strncmp" => Self::Compare { limit: Some(2), is_text: true },
            "strspn" => Self::Span { of_members: true },
            "strcspn" | "strpbrk" => Self::Span { of_members: false },
            "strcat" => Self::Append { limit: None },
            "strncat" => Self::Append { limit: Some(2) },
            _ => return None,
        })
    }

    /// Says whether the values of the examined bytes decide what the function does.
    pub(crate) fn depends_on_values(self) -> bool {
        !matches!(self, Self::Copy { .. })
    }

    /// Returns the one or two runs of bytes that a call examines. `peek` reads a byte of memory, if it is mapped.
    pub(crate) fn examined(self, arguments: [u64; 4], peek: &impl Fn(u64) -> Option<u8>) -> [Range<u64>; 2] {
        let call = Call { arguments, peek };
        match self {
            Self::Copy { from, .. } => [span(call.argument(from), call.argument(2)), 0..0],
            Self::CopyUntil { sought, limit, is_text } => [call.search(1, sought, limit, is_text), 0..0],
            Self::Search { from, sought, limit, is_text } => [call.search(from, sought, limit, is_text), 0..0],
            Self::SearchBackwards => [call.search_backwards(), 0..0],
            Self::Compare { limit, is_text } => call.compare(limit, is_text),
            Self::Span { of_members } => call.span(of_members),
            Self::Append { limit } => [call.search(0, None, None, true), call.search(1, None, limit, true)],
        }
    }

    /// Returns the positions of the arguments at which the runs from [`Self::examined`] start.
    pub(crate) fn sources(self) -> [Option<usize>; 2] {
        match self {
            Self::Copy { from, .. } | Self::Search { from, .. } => [Some(from.into()), None],
            Self::CopyUntil { .. } => [Some(1), None],
            Self::SearchBackwards => [None, None],
            Self::Compare { .. } | Self::Span { .. } | Self::Append { .. } => [Some(0), Some(1)],
        }
    }

    /// Returns the position of the argument that the function writes through, if it has one.
    pub(crate) fn destination(self) -> Option<usize> {
        match self {
            Self::Copy { from, .. } => Some(usize::from(from == 0)),
            Self::CopyUntil { .. } | Self::Append { .. } => Some(0),
            Self::Search { .. } | Self::SearchBackwards | Self::Compare { .. } | Self::Span { .. } => None,
        }
    }

    /// Returns the bytes from a call's destination to the last that it writes.
    pub(crate) fn written(self, arguments: [u64; 4], peek: &impl Fn(u64) -> Option<u8>) -> Range<u64> {
        match self {
            Self::Copy { from, .. } => span(arguments[usize::from(from == 0)], arguments[2]),
            // `strncpy` pads its destination with zeros.
            Self::CopyUntil { limit: Some(limit), is_text: true, .. } => {
                span(arguments[0], arguments[usize::from(limit)])
            }
            _ => self.disjoint_bytes(arguments, peek).map_or(0..0, |[destination, _]| destination),
        }
    }

    /// Returns the destination and the source of a call, if the function copies and they must not overlap.
    pub(crate) fn disjoint_bytes(
        self,
        arguments: [u64; 4],
        peek: &impl Fn(u64) -> Option<u8>,
    ) -> Option<[Range<u64>; 2]> {
        let [to, from, ..] = arguments;
        match self {
            // Compilers call `memcpy` with equal pointers for a struct that is assigned to itself.
            Self::Copy { may_overlap, .. } if may_overlap || to == from => None,
            Self::Copy { .. } | Self::CopyUntil { .. } => {
                let [source, _] = self.examined(arguments, peek);
                Some([span(to, source.end - source.start), source])
            }
            // The destination is the old text and the new. A source that a limit cuts short is given a terminator.
            Self::Append { .. } => {
                let [old_text, source] = self.examined(arguments, peek);
                let has_terminator = !source.is_empty() && peek(source.end - 1) == Some(0);
                let added = source.end - source.start - u64::from(has_terminator);
                Some([to..old_text.end.saturating_add(added), source])
            }
            Self::Search { .. } | Self::SearchBackwards | Self::Compare { .. } | Self::Span { .. } => None,
        }
    }
}

/// The arguments of one call, with the memory that they point at.
struct Call<Peek> {
    arguments: [u64; 4],
    peek: Peek,
}

impl<Peek: Fn(u64) -> Option<u8>> Call<Peek> {
    fn argument(&self, position: Position) -> u64 {
        self.arguments[usize::from(position)]
    }

    #[inline(always)]
    fn byte(&self, pointer: Position, offset: u64) -> Option<u8> {
        (self.peek)(self.argument(pointer).wrapping_add(offset))
    }

    /// Counts the bytes up to and including the first at which the function stops, but no more than the limit.
    fn length(&self, limit: Option<Position>, stops_at: impl Fn(u64) -> bool) -> u64 {
        let limit = limit.map_or(u64::MAX, |position| self.argument(position));
        (0..limit).find(|&offset| stops_at(offset)).map_or(limit, |last| last + 1)
    }

    fn search(&self, from: Position, sought: Option<Position>, limit: Option<Position>, is_text: bool) -> Range<u64> {
        let sought = sought.map(|position| self.argument(position) as u8);
        let is_last = |byte: u8| Some(byte) == sought || is_text && byte == 0;
        span(self.argument(from), self.length(limit, |offset| self.byte(from, offset).is_none_or(is_last)))
    }

    fn search_backwards(&self) -> Range<u64> {
        let [start, sought, size, _] = self.arguments;
        let length = self.length(Some(2), |back| self.byte(0, size - 1 - back).is_none_or(|byte| byte == sought as u8));
        span(start.wrapping_add(size - length), length)
    }

    fn compare(&self, limit: Option<Position>, is_text: bool) -> [Range<u64>; 2] {
        let length = self.length(limit, |offset| match (self.byte(0, offset), self.byte(1, offset)) {
            (Some(left), Some(right)) => left != right || is_text && left == 0,
            _ => true,
        });
        [span(self.argument(0), length), span(self.argument(1), length)]
    }

    fn span(&self, of_members: bool) -> [Range<u64>; 2] {
        let set = self.search(1, None, None, true);
        let mut is_member = [false; 256];
        for byte in set.clone().filter_map(&self.peek) {
            is_member[usize::from(byte)] = true;
        }
        let is_last = |byte: u8| byte == 0 || is_member[usize::from(byte)] != of_members;
        let length = self.length(None, |offset| self.byte(0, offset).is_none_or(is_last));
        [span(self.argument(0), length), set]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Memory holds "abcd" at 0 and "abx" at 5, and nothing is mapped from 9 on.
    fn examined(name: &str, arguments: [u64; 4]) -> [Range<u64>; 2] {
        let peek = |address: u64| b"abcd\0abx\0".get(address as usize).copied();
        StringFunction::named(name).unwrap().examined(arguments, &peek)
    }

    #[test]
    fn a_search_includes_the_byte_that_ends_it() {
        assert_eq!(examined("strlen", [0; 4])[0], 0..5);
        assert_eq!(examined("strnlen", [0, 2, 0, 0])[0], 0..2);
        assert_eq!(examined("memchr", [0, b'x'.into(), 100, 0])[0], 0..8);
        assert_eq!(examined("memrchr", [0, b'b'.into(), 9, 0])[0], 6..9);
    }

    #[test]
    fn a_search_ends_at_the_first_unmapped_byte() {
        assert_eq!(examined("rawmemchr", [0, b'z'.into(), 0, 0])[0], 0..10);
    }

    #[test]
    fn functions_of_two_texts_examine_both() {
        assert_eq!(examined("strcmp", [0, 5, 0, 0]), [0..3, 5..8]);
        assert_eq!(examined("strspn", [0, 5, 0, 0]), [0..3, 5..9]);
        assert_eq!(examined("strncat", [0, 5, 2, 0]), [0..5, 5..7]);
    }
}
