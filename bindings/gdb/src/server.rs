//! Serves one client: it hands each request to the part that deals with it, and sends the answer.

use std::io;

use kscript_api::Session;
use kscript_debugger::{Address, CoreId};

use crate::connection::Connection;
use crate::monitor;
use crate::motion::Movement;
use crate::points::Points;
use crate::registers::{self, Registers};
use crate::request::{self, Chunk, Query, Request, Resume, ThreadId};
use crate::stop_reply::{Reporter, Signal, StopReply};
use crate::threads::{self, Selection, thread_id};

/// The packet size that clients are told. An answer that would be longer is cut to it.
const PACKET_SIZE: usize = 0x8000;
const FEATURES: &str = "qXfer:features:read+;qXfer:threads:read+;QStartNoAckMode+;swbreak+;hwbreak+;\
    vContSupported+;ReverseContinue+;ReverseStep+";
const OK: &str = "OK";
/// The answer to a request that is malformed or has failed.
const ERROR: &str = "E01";
/// The answer to `k`, which says that `SIGKILL` has ended the program.
const KILLED: &str = "X09";

pub(crate) struct Server<'a> {
    session: &'a Session,
    connection: Connection,
    registers: Registers,
    selection: Selection,
    points: Points,
    reporter: Reporter,
    /// The program's exit code, once it has ended.
    exit_code: Option<u8>,
    /// Whether the client has detached, or killed the program.
    is_finished: bool,
}

impl<'a> Server<'a> {
    pub fn new(session: &'a Session, connection: Connection) -> Self {
        Self {
            session,
            connection,
            registers: Registers::new(),
            selection: Selection::new(session.debugger().focus()),
            points: Points::default(),
            reporter: Reporter::default(),
            exit_code: None,
            is_finished: false,
        }
    }

    /// Answers the client until it leaves. Returns the exit code if the program has ended or was killed.
    pub fn serve(mut self) -> Option<u8> {
        while !self.is_finished && self.serve_packet().is_ok() {}
        self.points.clear(&mut self.session.debugger());
        self.exit_code
    }

    fn serve_packet(&mut self) -> io::Result<()> {
        let payload = self.connection.receive()?;
        let answer = request::parse(&payload).and_then(|(request, thread)| self.answer(request, thread));
        self.connection.send(answer.as_deref().unwrap_or(ERROR))
    }

    /// Carries out a request for `thread`. Returns the answer's payload, or `None` if the request fails.
    fn answer(&mut self, request: Request, thread: ThreadId) -> Option<String> {
        let session = self.session;
        let core = self.resolve(thread, self.selection.current())?;
        // An arm that does not return has the answer `OK`.
        match request {
            Request::Kill => {
                self.kill();
                return Some(KILLED.to_owned());
            }
            Request::KillProcess => self.kill(),
            Request::Detach => self.is_finished = true,
            Request::StopReason => {
                let stopped = StopReply::Stopped { signal: Signal::Trap, core, cause: None };
                return Some(self.exit_code.map_or(stopped, StopReply::Exited).to_string());
            }
            Request::Resume(how) => return self.resume(&how),
            Request::Monitor(command) => self.monitor(&command),
            Request::Query(query) => return self.query(query),
            Request::ReadGeneralRegisters => {
                return self.registers.read_general(&mut session.debugger(), core).map(hex::encode);
            }
            Request::WriteGeneralRegisters(bytes) => {
                self.registers.write_general(&mut session.debugger(), core, &bytes)?
            }
            Request::ReadRegister(number) => {
                return self.registers.read(&mut session.debugger(), core, number).map(hex::encode);
            }
            Request::WriteRegister(number, value) => {
                self.registers.write(&mut session.debugger(), core, number, &value)?
            }
            Request::ReadMemory { address, length } => {
                // Each byte takes two digits in the answer.
                let bytes = session.debugger().read_mapped(core, Address(address), length.min(PACKET_SIZE as u64 / 2));
                return (!bytes.is_empty()).then(|| hex::encode(bytes));
            }
            // GDB sends an empty write to find out whether the server has the `X` packet.
            Request::WriteMemory { bytes, .. } if bytes.is_empty() => {}
            Request::WriteMemory { address, bytes } => {
                session.debugger().write_bytes(core, Address(address), bytes.into()).ok()?;
            }
            Request::SelectThread(thread) => self.selection.select(self.resolve(thread, core)?),
            Request::SelectThreadToStep(ThreadId::Any) => self.selection.select_to_step(None),
            Request::SelectThreadToStep(thread) => self.selection.select_to_step(Some(self.resolve(thread, core)?)),
            Request::IsThreadAlive(thread) => {
                let core = self.resolve(thread, core)?;
                if thread == ThreadId::Any || !threads::listed_cores(&session.debugger()).contains(&core) {
                    return None;
                }
            }
            Request::InsertPoint { kind, address, size } => {
                self.points.insert(&mut session.debugger(), kind, address, size).ok()?;
            }
            Request::RemovePoint { kind, address, size } => {
                self.points.remove(&mut session.debugger(), kind, address, size).ok()?;
            }
            Request::StopAcks => self.connection.stop_acks(),
            Request::EnableThreadSuffix => {}
            Request::Unknown => return Some(String::new()),
        }
        Some(OK.to_owned())
    }

    fn resolve(&self, thread: ThreadId, default: CoreId) -> Option<CoreId> {
        threads::resolve(&self.session.debugger(), thread, default)
    }

    /// Ends the server. Its exit code is 0, unless the program had already ended with another.
    fn kill(&mut self) {
        self.exit_code.get_or_insert(0);
        self.is_finished = true;
    }

    fn resume(&mut self, how: &Resume) -> Option<String> {
        let movement = Movement::for_request(how, &self.selection, &self.session.debugger())?;
        let report = self.reporter.run(self.session, &self.points, movement, self.selection.current());
        match report.reply {
            StopReply::Stopped { core, .. } => self.selection.select(core),
            StopReply::Exited(code) => self.exit_code = Some(code),
        }
        self.print(&report.text);
        Some(report.reply.to_string())
    }

    fn monitor(&mut self, command: &str) {
        self.session.debugger().set_focus(self.selection.current());
        let text = monitor::run(&mut self.session.debugger(), command);
        self.print(&text.unwrap_or_else(|error| format!("error: {error}\n")));
    }

    /// Has the client show some text. A client that cannot be written to is dropped.
    fn print(&mut self, text: &str) {
        if self.connection.print(text).is_err() {
            self.is_finished = true;
        }
    }

    fn query(&self, query: Query) -> Option<String> {
        let debugger = &mut self.session.debugger();
        let current = self.selection.current();
        Some(match query {
            Query::Features => format!("PacketSize={PACKET_SIZE:x};{FEATURES}"),
            Query::ResumeActions => "vCont;c;C;s;S".to_owned(),
            // The answer is yes, so that a client which quits detaches and does not kill the program.
            Query::Attached => "1".to_owned(),
            // The answer has no target triple, since LLDB would then drop an ELF that is for another system.
            Query::HostInfo => {
                let pointer_size = registers::pointer_size(debugger, current)?;
                format!("endian:little;ptrsize:{pointer_size};watchpoint_exceptions_received:before;")
            }
            Query::CurrentThread => format!("QC{}", thread_id(current)),
            Query::FirstThreads => {
                let ids: Vec<_> = threads::listed_cores(debugger).into_iter().map(thread_id).collect();
                format!("m{}", ids.join(","))
            }
            // The first answer listed every thread.
            Query::MoreThreads => "l".to_owned(),
            Query::ThreadListXml(chunk) => chunk_of(&threads::list_xml(debugger), chunk),
            Query::TargetXml(chunk) => chunk_of(&registers::target_xml(debugger, current)?, chunk),
        })
    }
}

/// Answers a `qXfer` request for part of an ASCII document. The answer starts with `m` if more data follows, and with
/// `l` if it is the last part.
fn chunk_of(document: &str, chunk: Chunk) -> String {
    let rest = &document[chunk.offset.min(document.len())..];
    let length = chunk.length.min(PACKET_SIZE);
    if length < rest.len() { format!("m{}", &rest[..length]) } else { format!("l{rest}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_says_whether_it_is_the_last() {
        for (offset, length, expected) in [(0, 2, "mab"), (2, 2, "lcd"), (1, usize::MAX, "lbcd"), (9, 1, "l")] {
            assert_eq!(chunk_of("abcd", Chunk { offset, length }), expected);
        }
    }
}
