//! The C library's string and memory functions, which read whole words and so reach past both ends of their data.
//!
//! Each call is held to the bytes that the C standard has it examine. Those are checked exactly, and the other bytes
//! of their words are neither out of bounds, undefined nor a race.

use std::ops::Range;

use kscript_machine::Access;
use kscript_machine::observe::{Then, View};

use crate::access::Strip;
use crate::registers::{A0, result_slot};
use crate::scalar_memory::loaded_shade;
use crate::shade::{PLANES, UNDEFINED};
use crate::shadow::{mark, span};
use crate::{Checker, Style, Use};

/// String functions call each other only a few deep, and a loop of tail calls must not take unbounded memory.
const MAX_NESTING: u8 = 8;

/// What a function reads. Each `u8` is the position of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    /// As many bytes as the third argument says, whose values decide nothing.
    Copy { from: u8 },
    /// The bytes up to the first that is `sought` or that ends the text, and no more than `limit`.
    Search { from: u8, sought: Option<u8>, limit: Option<u8>, is_text: bool },
    /// The bytes from the last that is the second argument to the end of the block.
    SearchBackwards,
    /// The first two arguments, up to the first difference.
    Compare { limit: Option<u8>, is_text: bool },
    /// The text in the first argument for as long as its bytes are in the second, or are not.
    Span { of_members: bool },
    /// The text in the first argument, and that in the second up to `limit`.
    Append { limit: Option<u8> },
}

impl Scan {
    /// Functions such as `strstr` are not here, since they go byte by byte or call one of these.
    pub(crate) fn of(name: &str) -> Option<Self> {
        let text = |from, limit| Self::Search { from, sought: None, limit, is_text: true };
        let block = |from, sought, limit| Self::Search { from, sought: Some(sought), limit, is_text: false };
        Some(match name {
            "memcpy" | "memmove" | "mempcpy" => Self::Copy { from: 1 },
            "bcopy" => Self::Copy { from: 0 },
            "strlen" | "strrchr" => text(0, None),
            "strnlen" => text(0, Some(1)),
            "strcpy" | "stpcpy" | "strlcpy" => text(1, None),
            "strncpy" | "stpncpy" => text(1, Some(2)),
            "strchr" | "strchrnul" => Self::Search { from: 0, sought: Some(1), limit: None, is_text: true },
            "memchr" => block(0, 1, Some(2)),
            "rawmemchr" => block(0, 1, None),
            "memccpy" => block(1, 2, Some(3)),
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

    /// The bytes that a call with these arguments examines.
    fn examined(self, view: &View, arguments: [u64; 4]) -> [Range<u64>; 2] {
        let argument = |position: u8| arguments[usize::from(position)];
        let byte = |position: u8, offset: u64| view.peek(argument(position).wrapping_add(offset), 1);
        let length = |limit: Option<u8>, is_last: &dyn Fn(u64) -> bool| {
            let limit = limit.map_or(u64::MAX, argument);
            (0..limit).find(|&offset| is_last(offset)).map_or(limit, |last| last + 1)
        };
        let search = |from: u8, sought: Option<u8>, limit: Option<u8>, is_text: bool| {
            let sought = sought.map(|position| argument(position) & 0xff);
            let is_last = |offset| byte(from, offset).is_none_or(|byte| Some(byte) == sought || is_text && byte == 0);
            span(argument(from), length(limit, &is_last))
        };
        match self {
            Self::Copy { from } => [span(argument(from), argument(2)), 0..0],
            Self::Search { from, sought, limit, is_text } => [search(from, sought, limit, is_text), 0..0],
            Self::SearchBackwards => {
                let size = argument(2);
                let is_last = |back: u64| byte(0, size - 1 - back).is_none_or(|byte| byte == argument(1) & 0xff);
                let length = length(Some(2), &is_last);
                [span(argument(0).wrapping_add(size - length), length), 0..0]
            }
            Self::Compare { limit, is_text } => {
                let is_last = |offset| {
                    byte(0, offset)
                        .zip(byte(1, offset))
                        .is_none_or(|(left, right)| left != right || is_text && left == 0)
                };
                let length = length(limit, &is_last);
                [span(argument(0), length), span(argument(1), length)]
            }
            Self::Span { of_members } => {
                let (set, mut is_member) = (search(1, None, None, true), [false; 256]);
                set.clone().filter_map(|at| view.peek(at, 1)).for_each(|byte| is_member[byte as usize] = true);
                let is_last =
                    |offset| byte(0, offset).is_none_or(|byte| byte == 0 || is_member[byte as usize] != of_members);
                [span(argument(0), length(None, &is_last)), set]
            }
            Self::Append { limit } => [search(0, None, None, true), search(1, None, limit, true)],
        }
    }
}

#[derive(Clone)]
struct OpenScan {
    scan: Scan,
    arguments: [u64; 4],
    /// Worked out when a load first needs it, which most calls never do.
    examined: Option<[Range<u64>; 2]>,
}

/// A core's calls of string functions, the outermost first. Its stack of calls says how many are still under way.
#[derive(Clone, Default)]
pub(crate) struct Scans(Vec<OpenScan>);

impl Scans {
    /// Notes a call within `open` others, and gives how many are open then.
    pub fn enter(&mut self, view: &View, scan: Scan, open: u8) -> u8 {
        let arguments = [0, 1, 2, 3].map(|position| view.xlen().unsigned(view.x(A0 + position)));
        self.0.truncate(open.min(MAX_NESTING - 1).into());
        self.0.push(OpenScan { scan, arguments, examined: None });
        self.0.len() as u8
    }
}

impl Checker {
    /// Checks a string function's load. `None` if it reads none of the function's data, as for its own stack frame.
    #[inline(never)]
    pub(crate) fn load_in_scan(&mut self, view: &View) -> Option<Then> {
        let innermost = usize::from(self.thread.calls.top().scans) - 1;
        let OpenScan { scan, arguments, examined } = self.thread.calls.scans.0.get_mut(innermost)?;
        let (word, decides) = (span(view.address(), view.op.row.form.bytes.into()), !matches!(scan, Scan::Copy { .. }));
        let examined = examined.get_or_insert_with(|| scan.examined(view, *arguments));
        // glibc's `strspn` reads the rest of the last word too, but a byte at a time. Zig's `strncmp` reads one more byte.
        let is_near = |bytes: &Range<u64>| {
            !bytes.is_empty()
                && bytes.start / 8 <= (word.end - 1) / 8
                && (word.start / 8 <= (bytes.end - 1) / 8 || word.start == bytes.end)
        };
        if !examined.iter().any(is_near) {
            return None;
        }
        let parts = examined.clone().map(|bytes| bytes.start.max(word.start)..bytes.end.min(word.end));
        self.need([usize::from(view.op.rs1)], Use::Address);
        let mut loaded = Strip::CLEAN;
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            if self.touch(self.side(Access::Read, Style::Bulk), part.clone(), false) & mark::SUSPECT == 0 {
                continue;
            }
            let (at, length) = ((part.start - word.start) as usize, (part.end - part.start) as usize);
            let mut strip = self.load_strip(part);
            // A byte that is only partly undefined may decide nothing, so it is followed like any other.
            if decides
                && strip.bits[UNDEFINED].contains(&0xff)
                && let Some(origin) = strip.origins[UNDEFINED].take()
            {
                self.report_use(UNDEFINED, Use::StringFunction, origin);
            }
            for plane in PLANES.into_iter().filter(|&plane| strip.origins[plane].is_some()) {
                loaded.bits[plane][at..at + length].copy_from_slice(&strip.bits[plane][..length]);
                loaded.origins[plane] = strip.origins[plane];
            }
        }
        if self.reports.is_due {
            return Some(self.pause());
        }
        self.thread.scalars.set(result_slot(view.op), loaded_shade(view.op.row, &loaded));
        Some(Then::Run)
    }
}
