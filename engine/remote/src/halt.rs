//! What a stub says when its target has stopped.

use std::fmt;

use crate::packet::number;
use crate::stub::Point;

/// A thread of the stub's, with its process if it names one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread(Option<u64>, u64);

impl Thread {
    /// Whichever the stub likes. It stands for the only one of a stub that has no list of them.
    pub const ANY: Self = Self(None, 0);

    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.strip_prefix('p').and_then(|both| both.split_once('.')) {
            Some((process, thread)) => Some(Self(Some(number(process)?), number(thread)?)),
            None => Some(Self(None, number(text)?)),
        }
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |process| write!(f, "p{process:x}."))?;
        write!(f, "{:x}", self.1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    /// Signals go by GDB's numbers.
    Stopped { signal: u8, thread: Option<Thread>, watch: Option<(Point, u64)> },
    /// A program that a signal ended has 128 more than its number, as in a shell.
    Exited(i32),
}

impl Halt {
    pub(crate) fn parse(packet: &[u8]) -> Option<Self> {
        let (kind, rest) = str::from_utf8(packet).ok()?.split_at_checked(1)?;
        if let "W" | "X" = kind {
            let code = number(rest.split(';').next()?)? as u8;
            return Some(Self::Exited(i32::from(code) + if kind == "X" { 128 } else { 0 }));
        }
        let (signal, fields) = rest.split_at_checked(2).filter(|_| matches!(kind, "S" | "T"))?;
        let (mut thread, mut watch) = (None, None);
        for (name, value) in fields.split(';').filter_map(|field| field.split_once(':')) {
            match name {
                "thread" => thread = Some(Thread::parse(value)?),
                "watch" => watch = Some((Point::Write, number(value)?)),
                "rwatch" => watch = Some((Point::Read, number(value)?)),
                "awatch" => watch = Some((Point::Access, number(value)?)),
                _ => {}
            }
        }
        Some(Self::Stopped { signal: number(signal)? as u8, thread, watch })
    }
}
