//! The protocol's thread ids. This module does not know that the debugger takes a thread for a core.

use std::fmt;

use crate::packet::parse_hex;

/// The id of one of a stub's threads. It is written `THREAD` or `pPROCESS.THREAD`, in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    process: Option<u64>,
    id: u64,
}

impl Thread {
    /// The id that lets the stub choose a thread. It also stands for the only thread of a stub that lists none.
    pub const ANY: Self = Self { process: None, id: 0 };

    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.strip_prefix('p').and_then(|both| both.split_once('.')) {
            Some((process, id)) => Some(Self { process: Some(parse_hex(process)?), id: parse_hex(id)? }),
            None => Some(Self { process: None, id: parse_hex(text)? }),
        }
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(process) = self.process {
            write!(f, "p{process:x}.")?;
        }
        write!(f, "{:x}", self.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_keeps_its_process_and_loses_its_leading_zeros() {
        assert_eq!(Thread::parse("p01.1f").unwrap().to_string(), "p1.1f");
        assert_eq!(Thread::parse("0a").unwrap().to_string(), "a");
    }

    #[test]
    fn an_id_that_names_no_single_thread_is_refused() {
        for text in ["", "-1", "p1", "p1.-1", "x"] {
            assert_eq!(Thread::parse(text), None, "{text}");
        }
    }
}
