//! Parses a client's packets into requests. It knows nothing of the program that is being debugged.

use kscript_remote::Point;
use kscript_remote::packet::{parse_hex, parse_hex_list};

/// The thread that a packet names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ThreadId {
    /// The packet says `0` for any thread or `-1` for all of them, or it names none.
    Any,
    Number(u64),
}

/// One action of a `vCont` packet. A signal in it is ignored, since the device has none to deliver.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Action {
    pub steps: bool,
    pub thread: ThreadId,
}

/// A request to let the program run.
#[derive(Debug, PartialEq)]
pub(crate) enum Resume {
    Continue,
    Step,
    ReverseContinue,
    ReverseStep,
    Actions(Vec<Action>),
}

/// A request for facts about the server or the target.
#[derive(Debug, PartialEq)]
pub(crate) enum Query {
    Features,
    ResumeActions,
    /// The client asks whether the server attached to the program, as opposed to starting it.
    Attached,
    /// LLDB asks for the target's byte order and pointer size.
    HostInfo,
    CurrentThread,
    FirstThreads,
    MoreThreads,
    ThreadListXml(Chunk),
    TargetXml(Chunk),
}

/// The part of a document that a `qXfer` packet asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Chunk {
    pub offset: usize,
    pub length: usize,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Request {
    /// The `k` packet ends the program.
    Kill,
    /// The `vKill` packet ends the program too, and has another answer.
    KillProcess,
    Detach,
    StopReason,
    Resume(Resume),
    Monitor(String),
    Query(Query),
    ReadGeneralRegisters,
    WriteGeneralRegisters(Vec<u8>),
    ReadRegister(u64),
    WriteRegister(u64, Vec<u8>),
    ReadMemory {
        address: u64,
        length: u64,
    },
    WriteMemory {
        address: u64,
        bytes: Vec<u8>,
    },
    /// The `Hg` packet chooses the thread whose registers and memory are meant.
    SelectThread(ThreadId),
    /// The `Hc` packet chooses the thread that a later step moves.
    SelectThreadToStep(ThreadId),
    IsThreadAlive(ThreadId),
    InsertPoint {
        kind: Point,
        address: u64,
        size: u64,
    },
    RemovePoint {
        kind: Point,
        address: u64,
        size: u64,
    },
    StopAcks,
    /// LLDB asks whether it may name a thread at the end of a packet.
    EnableThreadSuffix,
    /// The server does not have this request, which it says with an empty answer.
    Unknown,
}

/// Parses a packet's payload into its request and the thread in its `;thread:` suffix. It returns `None` if it is
/// malformed.
///
/// LLDB puts the suffix on packets for registers, so that the selected thread stays the one that stopped.
pub(crate) fn parse(payload: &[u8]) -> Option<(Request, ThreadId)> {
    // Only the data of an `X` packet, after its colon, is not text.
    let (head, binary) = match payload.iter().position(|&byte| byte == b':') {
        Some(colon) if payload[0] == b'X' => (&payload[..colon], Some(&payload[colon + 1..])),
        _ => (payload, None),
    };
    let text = String::from_utf8_lossy(head);
    let (text, thread) = match text.split_once(";thread:") {
        Some((text, suffix)) => (text, thread_id(suffix.trim_end_matches(';'))?),
        None => (&*text, ThreadId::Any),
    };
    Some((request(text, binary)?, thread))
}

fn request(text: &str, binary: Option<&[u8]>) -> Option<Request> {
    Some(match text.split_at_checked(1).unwrap_or_default() {
        ("k", "") => Request::Kill,
        ("D", _) => Request::Detach,
        ("?", "") => Request::StopReason,
        ("b", "c") => Request::Resume(Resume::ReverseContinue),
        ("b", "s") => Request::Resume(Resume::ReverseStep),
        ("c", "") => Request::Resume(Resume::Continue),
        ("s", "") => Request::Resume(Resume::Step),
        ("C", signal) if is_signal(signal) => Request::Resume(Resume::Continue),
        ("S", signal) if is_signal(signal) => Request::Resume(Resume::Step),
        // The other forms of these packets give an address to resume at, which is not supported.
        ("c" | "s" | "C" | "S", _) => return None,
        ("g", "") => Request::ReadGeneralRegisters,
        ("G", digits) => Request::WriteGeneralRegisters(hex::decode(digits).ok()?),
        ("p", number) => Request::ReadRegister(parse_hex(number)?),
        ("P", assignment) => {
            let (number, digits) = assignment.split_once('=')?;
            Request::WriteRegister(parse_hex(number)?, hex::decode(digits).ok()?)
        }
        ("m", range) => {
            let [address, length] = parse_hex_list(range)?;
            Request::ReadMemory { address, length }
        }
        ("M", rest) => {
            let (range, digits) = rest.split_once(':')?;
            memory_write(range, hex::decode(digits).ok()?)?
        }
        ("X", range) => memory_write(range, binary?.to_vec())?,
        ("H", rest) => match rest.split_at_checked(1)? {
            ("g", thread) => Request::SelectThread(thread_id(thread)?),
            ("c", thread) => Request::SelectThreadToStep(thread_id(thread)?),
            _ => return None,
        },
        ("T", thread) => Request::IsThreadAlive(thread_id(thread)?),
        (letter @ ("Z" | "z"), rest) => {
            // Conditions and commands may follow a semicolon. The server does not offer them, and ignores them.
            let [kind, address, size] = parse_hex_list(rest.split(';').next()?)?;
            match Point::from_number(kind) {
                Some(kind) if letter == "Z" => Request::InsertPoint { kind, address, size },
                Some(kind) => Request::RemovePoint { kind, address, size },
                None => Request::Unknown,
            }
        }
        ("q", rest) if let Some(digits) = rest.strip_prefix("Rcmd,") => {
            Request::Monitor(String::from_utf8_lossy(&hex::decode(digits).ok()?).into_owned())
        }
        ("q", rest) => query(rest)?,
        ("Q", "StartNoAckMode") => Request::StopAcks,
        ("Q", "ThreadSuffixSupported") => Request::EnableThreadSuffix,
        ("v", "Cont?") => Request::Query(Query::ResumeActions),
        ("v", rest) if let Some(list) = rest.strip_prefix("Cont;") => {
            Request::Resume(Resume::Actions(list.split(';').map(action).collect::<Option<_>>()?))
        }
        ("v", rest) if rest.starts_with("Kill") => Request::KillProcess,
        _ => Request::Unknown,
    })
}

/// Parses what follows the `q` of a query.
fn query(text: &str) -> Option<Request> {
    Some(Request::Query(match text.split_once([':', ',']).unwrap_or((text, "")) {
        ("Supported", _) => Query::Features,
        ("Xfer", object) if let Some(file) = object.strip_prefix("features:read:") => {
            Query::TargetXml(chunk(file.strip_prefix("target.xml:")?)?)
        }
        ("Xfer", object) if let Some(range) = object.strip_prefix("threads:read::") => {
            Query::ThreadListXml(chunk(range)?)
        }
        ("Attached", _) => Query::Attached,
        ("C", "") => Query::CurrentThread,
        ("fThreadInfo", _) => Query::FirstThreads,
        ("sThreadInfo", _) => Query::MoreThreads,
        ("HostInfo", _) => Query::HostInfo,
        _ => return Some(Request::Unknown),
    }))
}

fn chunk(range: &str) -> Option<Chunk> {
    let [offset, length] = parse_hex_list(range)?;
    Some(Chunk { offset: offset as usize, length: length as usize })
}

/// Makes a write to `ADDRESS,LENGTH`, if the length is that of the bytes.
fn memory_write(range: &str, bytes: Vec<u8>) -> Option<Request> {
    let [address, length] = parse_hex_list(range)?;
    (length == bytes.len() as u64).then_some(Request::WriteMemory { address, bytes })
}

fn action(text: &str) -> Option<Action> {
    let (verb, thread) = text.split_once(':').unwrap_or((text, "-1"));
    let steps = match verb.as_bytes() {
        [b's'] | [b'S', _, _] => true,
        [b'c'] | [b'C', _, _] => false,
        _ => return None,
    };
    Some(Action { steps, thread: thread_id(thread)? })
}

fn thread_id(text: &str) -> Option<ThreadId> {
    match text {
        "-1" | "0" => Some(ThreadId::Any),
        _ => parse_hex(text).map(ThreadId::Number),
    }
}

fn is_signal(digits: &str) -> bool {
    digits.len() == 2 && parse_hex(digits).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(payload: &[u8]) -> Request {
        parse(payload).unwrap().0
    }

    #[test]
    fn binary_data_may_hold_any_byte() {
        let bytes = b"\xff:;thread:1".to_vec();
        assert_eq!(parsed(b"X1000,b:\xff:;thread:1"), Request::WriteMemory { address: 0x1000, bytes });
    }

    #[test]
    fn lldb_names_a_thread_after_the_request() {
        assert_eq!(parse(b"p20;thread:000a;"), Some((Request::ReadRegister(32), ThreadId::Number(10))));
    }

    #[test]
    fn each_action_of_a_vcont_has_its_own_thread() {
        let actions =
            vec![Action { steps: true, thread: ThreadId::Number(2) }, Action { steps: false, thread: ThreadId::Any }];
        assert_eq!(parsed(b"vCont;S05:2;c"), Request::Resume(Resume::Actions(actions)));
    }

    #[test]
    fn a_watchpoint_has_its_kind_address_and_size() {
        assert_eq!(parsed(b"Z3,80,4"), Request::InsertPoint { kind: Point::Read, address: 0x80, size: 4 });
        assert_eq!(parsed(b"z4,80,4"), Request::RemovePoint { kind: Point::Access, address: 0x80, size: 4 });
    }

    #[test]
    fn an_unknown_request_is_told_from_a_malformed_one() {
        for unknown in ["", "vMustReplyEmpty", "Z9,0,0", "qXfer:auxv:read::0,1", "é"] {
            assert_eq!(parsed(unknown.as_bytes()), Request::Unknown, "{unknown}");
        }
        for malformed in ["m1", "M0,2:00", "X0,0", "c100", "vCont;", "vCont;t", "Hx1", "qRcmd,z", "g;thread:x"] {
            assert_eq!(parse(malformed.as_bytes()), None, "{malformed}");
        }
    }
}
