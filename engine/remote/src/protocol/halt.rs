//! Parses stop replies, the packets in which a stub says why its target has halted. It does no I/O.

use crate::packet::parse_hex;
use crate::protocol::point::Point;
use crate::protocol::thread::Thread;

/// A shell reports a program that a signal killed as this number plus the signal's.
const KILLED_BY_SIGNAL: i32 = 128;

/// Why a target is not running.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    /// The target has stopped, and can be resumed.
    Stopped {
        /// The signal that stopped it, by GDB's numbering.
        signal: u8,
        thread: Option<Thread>,
        /// The kind and the address of the watchpoint that was hit.
        watch: Option<(Point, u64)>,
    },
    /// The program has ended, with this exit code as a shell would report it.
    Exited(i32),
}

impl Halt {
    /// Returns `None` if the packet is not a valid stop reply.
    pub(crate) fn parse(packet: &[u8]) -> Option<Self> {
        let (kind, rest) = str::from_utf8(packet).ok()?.split_at_checked(1)?;
        match kind {
            "W" => Some(Self::Exited(exit_status(rest)?)),
            "X" => Some(Self::Exited(KILLED_BY_SIGNAL + exit_status(rest)?)),
            "S" | "T" => Self::parse_stop(rest),
            _ => None,
        }
    }

    /// Parses a signal's two digits, and the `NAME:VALUE;` fields after them.
    fn parse_stop(text: &str) -> Option<Self> {
        let (signal, fields) = text.split_at_checked(2)?;
        let mut thread = None;
        let mut watch = None;
        for (name, value) in fields.split(';').filter_map(|field| field.split_once(':')) {
            if name == "thread" {
                thread = Some(Thread::parse(value)?);
            } else if let Some(point) = Point::from_watch_field(name) {
                watch = Some((point, parse_hex(value)?));
            }
        }
        Some(Self::Stopped { signal: parse_hex(signal)? as u8, thread, watch })
    }
}

/// Parses the byte that follows `W` or `X`. A `;process:ID` may follow it.
fn exit_status(text: &str) -> Option<i32> {
    let digits = text.split(';').next()?;
    Some(i32::from(parse_hex(digits)? as u8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_names_its_signal_thread_and_watchpoint() {
        let watch = Some((Point::Read, 0x8000_1000));
        let expected = Halt::Stopped { signal: 5, thread: Thread::parse("p1.2"), watch };
        assert_eq!(Halt::parse(b"T0520:00000000;thread:p01.02;rwatch:80001000;"), Some(expected));
        assert_eq!(Halt::parse(b"S0b"), Some(Halt::Stopped { signal: 11, thread: None, watch: None }));
    }

    #[test]
    fn an_ending_has_a_shells_exit_code() {
        assert_eq!(Halt::parse(b"W2a;process:1"), Some(Halt::Exited(42)));
        assert_eq!(Halt::parse(b"X09"), Some(Halt::Exited(137)));
    }

    #[test]
    fn other_packets_are_no_stop_replies() {
        for packet in ["", "OK", "T5", "W", "T05thread:zz;", "T05watch:;"] {
            assert_eq!(Halt::parse(packet.as_bytes()), None, "{packet}");
        }
    }
}
