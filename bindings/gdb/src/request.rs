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

/// One action of a `vCont` packet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Action {
    pub steps: bool,
    pub thread: ThreadId,
    /// The thread is to get the signal that has this number in the client's numbering.
    pub signal: Option<u8>,
}

/// A request to let the program run.
#[derive(Debug, PartialEq)]
pub(crate) enum Resume {
    /// Either of these may have a signal for the selected thread.
    Continue(Option<u8>),
    Step(Option<u8>),
    ReverseContinue,
    ReverseStep,
    Actions(Vec<Action>),
}

/// A request for facts about the server or the target.
#[derive(Debug, PartialEq)]
pub(crate) enum Query {
    /// The client lists its own features, of which one is whether it wants to hear of an `execve`.
    Features {
        wants_exec_events: bool,
    },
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
    AuxiliaryVector(Chunk),
    ExecutablePath(Chunk),
    LibrariesXml(Chunk),
    /// LLDB asks for the process's id and system.
    ProcessInfo,
    /// LLDB asks where the address of the dynamic linker's `r_debug` is stored.
    DebugSlot,
    /// LLDB asks what is mapped at an address.
    Region(u64),
    /// The address is that of the byte at `offset` in a thread's block of the object with this `link_map`.
    ThreadLocal {
        thread: ThreadId,
        offset: u64,
        link_map: u64,
    },
}

/// A `vFile` packet. A file is named by the descriptor that opening it gave.
#[derive(Debug, PartialEq)]
pub(crate) enum FileRequest {
    ChooseFileSystem,
    Open { path: Vec<u8>, writes: bool },
    Read { file: u64, count: u64, offset: u64 },
    Describe(u64),
    Close(u64),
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
    File(FileRequest),
    /// The program is to get these signals without a stop.
    PassSignals(Vec<u8>),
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
        ("c", "") => Request::Resume(Resume::Continue(None)),
        ("s", "") => Request::Resume(Resume::Step(None)),
        ("C", digits) => Request::Resume(Resume::Continue(Some(signal(digits)?))),
        ("S", digits) => Request::Resume(Resume::Step(Some(signal(digits)?))),
        // The other forms of these packets give an address to resume at, which is not supported.
        ("c" | "s", _) => return None,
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
        ("Q", rest) if let Some(list) = rest.strip_prefix("PassSignals:") => {
            let number = |digits| parse_hex(digits)?.try_into().ok();
            Request::PassSignals(list.split_terminator(';').map(number).collect::<Option<_>>()?)
        }
        ("v", rest) if let Some(operation) = rest.strip_prefix("File:") => file_request(operation)?,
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
        ("Supported", features) => Query::Features { wants_exec_events: features.contains("exec-events+") },
        ("Xfer", object) if let Some(file) = object.strip_prefix("features:read:") => {
            Query::TargetXml(chunk(file.strip_prefix("target.xml:")?)?)
        }
        ("Xfer", object) if let Some(range) = object.strip_prefix("threads:read::") => {
            Query::ThreadListXml(chunk(range)?)
        }
        ("Xfer", object) if let Some(range) = object.strip_prefix("auxv:read::") => {
            Query::AuxiliaryVector(chunk(range)?)
        }
        ("Xfer", object) if let Some(rest) = object.strip_prefix("exec-file:read:") => {
            Query::ExecutablePath(chunk(rest.split_once(':')?.1)?)
        }
        ("Xfer", object) if let Some(range) = object.strip_prefix("libraries-svr4:read::") => {
            Query::LibrariesXml(chunk(range)?)
        }
        ("GetTLSAddr", arguments) => {
            let (thread, rest) = arguments.split_once(',')?;
            let [offset, link_map] = parse_hex_list(rest)?;
            Query::ThreadLocal { thread: thread_id(thread)?, offset, link_map }
        }
        ("ProcessInfo", "") => Query::ProcessInfo,
        ("ShlibInfoAddr", "") => Query::DebugSlot,
        ("MemoryRegionInfo", address) if let Some(address) = parse_hex(address) => Query::Region(address),
        ("Attached", _) => Query::Attached,
        ("C", "") => Query::CurrentThread,
        ("fThreadInfo", _) => Query::FirstThreads,
        ("sThreadInfo", _) => Query::MoreThreads,
        ("HostInfo", _) => Query::HostInfo,
        _ => return Some(Request::Unknown),
    }))
}

/// Parses what follows `vFile:`.
fn file_request(text: &str) -> Option<Request> {
    const ACCESS_MODE: u64 = 3;
    Some(Request::File(match text.split_once(':')? {
        ("setfs", _) => FileRequest::ChooseFileSystem,
        ("open", arguments) => {
            let (path, rest) = arguments.split_once(',')?;
            let [flags, _mode] = parse_hex_list(rest)?;
            FileRequest::Open { path: hex::decode(path).ok()?, writes: flags & ACCESS_MODE != 0 }
        }
        ("pread", arguments) => {
            let [file, count, offset] = parse_hex_list(arguments)?;
            FileRequest::Read { file, count, offset }
        }
        ("fstat", file) => FileRequest::Describe(parse_hex(file)?),
        ("close", file) => FileRequest::Close(parse_hex(file)?),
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
    let signal = match verb.split_at_checked(1)? {
        ("s" | "c", "") => None,
        ("S" | "C", digits) => Some(signal(digits)?),
        _ => return None,
    };
    Some(Action { steps: verb.starts_with(['s', 'S']), thread: thread_id(thread)?, signal })
}

fn thread_id(text: &str) -> Option<ThreadId> {
    match text {
        "-1" | "0" => Some(ThreadId::Any),
        _ => parse_hex(text).map(ThreadId::Number),
    }
}

fn signal(digits: &str) -> Option<u8> {
    parse_hex(digits).filter(|_| digits.len() == 2).map(|number| number as u8)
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
        let actions = vec![
            Action { steps: true, thread: ThreadId::Number(2), signal: Some(5) },
            Action { steps: false, thread: ThreadId::Any, signal: None },
        ];
        assert_eq!(parsed(b"vCont;S05:2;c"), Request::Resume(Resume::Actions(actions)));
    }

    #[test]
    fn a_watchpoint_has_its_kind_address_and_size() {
        assert_eq!(parsed(b"Z3,80,4"), Request::InsertPoint { kind: Point::Read, address: 0x80, size: 4 });
        assert_eq!(parsed(b"z4,80,4"), Request::RemovePoint { kind: Point::Access, address: 0x80, size: 4 });
    }

    #[test]
    fn an_unknown_request_is_told_from_a_malformed_one() {
        for unknown in ["", "vMustReplyEmpty", "Z9,0,0", "qXfer:osdata:read::0,1", "é"] {
            assert_eq!(parsed(unknown.as_bytes()), Request::Unknown, "{unknown}");
        }
        for malformed in ["m1", "M0,2:00", "X0,0", "c100", "vCont;", "vCont;t", "Hx1", "qRcmd,z", "g;thread:x"] {
            assert_eq!(parse(malformed.as_bytes()), None, "{malformed}");
        }
    }
}
