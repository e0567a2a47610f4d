//! Serves one client: it hands each request to the part that deals with it, and sends the answer.

use std::io;

use kscript_api::Session;
use kscript_debugger::{Address, CoreId};

use crate::connection::Connection;
use crate::linux::files::Files;
use crate::linux::signals::{Signals, number};
use crate::motion::{Movement, signal_of};
use crate::points::Points;
use crate::registers::{self, Registers};
use crate::request::{self, Chunk, Query, Request, Resume, ThreadId};
use crate::stop_reply::{self, Cause, Reporter, StopReply};
use crate::threads::{self, Selection, thread_id};
use crate::{linux, monitor};

/// The packet size that clients are told. An answer that would be longer is cut to it.
const PACKET_SIZE: usize = 0x8000;
const FEATURES: &str = "qXfer:features:read+;qXfer:threads:read+;QStartNoAckMode+;swbreak+;hwbreak+;\
    vContSupported+;ReverseContinue+;ReverseStep+";
/// Only a program for Linux has these.
const LINUX_FEATURES: &str =
    "qXfer:auxv:read+;qXfer:exec-file:read+;qXfer:libraries-svr4:read+;QPassSignals+;exec-events+";
const OK: &str = "OK";
/// The answer to a request that is malformed or has failed.
const ERROR: &str = "E01";
/// The answer to `k`, which says that `SIGKILL` has ended the program.
const KILLED: &str = "X09";

/// How a client has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    /// The client has detached or gone away, and the program can run on.
    Detached,
    /// The client has killed the program.
    Killed,
    /// The program had ended with this exit code.
    Ended(u8),
    /// The client had let this signal of Linux's end the program.
    Died(u8),
}

pub(crate) struct Server<'a> {
    session: &'a Session,
    connection: Connection,
    registers: Registers,
    selection: Selection,
    points: Points,
    reporter: Reporter,
    signals: Signals,
    files: Files,
    wants_exec_events: bool,
    is_lldb: bool,
    /// This is how things stand if the client leaves now.
    parting: Parting,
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
            signals: Signals::default(),
            files: Files::default(),
            wants_exec_events: false,
            is_lldb: false,
            parting: Parting::Detached,
            is_finished: false,
        }
    }

    /// Answers the client until it leaves.
    pub fn serve(mut self) -> Parting {
        self.session.debugger().stop_at_changes(Some(stop_reply::is_reported));
        while !self.is_finished && self.serve_packet().is_ok() {}
        self.points.clear(&mut self.session.debugger());
        self.session.debugger().stop_at_changes(None);
        self.parting
    }

    fn serve_packet(&mut self) -> io::Result<()> {
        let payload = self.connection.receive()?;
        let answer = request::parse(&payload).and_then(|(request, thread)| self.answer(request, thread));
        self.connection.send(answer.as_deref().unwrap_or(ERROR.as_bytes()))
    }

    /// Carries out a request for `thread`. Returns the answer's payload, or `None` if the request fails.
    fn answer(&mut self, request: Request, thread: ThreadId) -> Option<Vec<u8>> {
        let session = self.session;
        let core = self.resolve(thread, self.selection.current())?;
        // An arm that does not return has the answer `OK`.
        match request {
            Request::Kill => {
                self.kill();
                return Some(KILLED.into());
            }
            Request::KillProcess => self.kill(),
            Request::Detach => self.is_finished = true,
            Request::StopReason => {
                // LLDB sets a breakpoint of its own at the entry point, and would take a trap there for that one.
                let signal = if self.is_lldb && self.is_linux() { number::SIGSTOP } else { number::SIGTRAP };
                let reply = match self.parting {
                    Parting::Ended(code) => StopReply::Exited(code),
                    Parting::Died(signal) => StopReply::Killed(signal),
                    Parting::Detached | Parting::Killed => StopReply::Stopped { signal, core, cause: None },
                };
                return Some(reply.payload(&self.signals).into());
            }
            Request::Resume(how) => return self.resume(&how).map(Vec::from),
            Request::Monitor(command) => self.monitor(&command),
            Request::Query(query) => return self.query(query),
            Request::File(request) => {
                let find = |path: &[u8]| linux::file(&mut session.debugger(), core, path);
                // Each byte may take two in the answer.
                return Some(self.files.answer(request, PACKET_SIZE / 2 - 16, find));
            }
            Request::PassSignals(signals) => self.signals.set_passed(signals),
            Request::ReadGeneralRegisters => {
                return self.registers.read_general(&mut session.debugger(), core).map(in_digits);
            }
            Request::WriteGeneralRegisters(bytes) => {
                self.registers.write_general(&mut session.debugger(), core, &bytes)?
            }
            Request::ReadRegister(number) => {
                return self.registers.read(&mut session.debugger(), core, number).map(in_digits);
            }
            Request::WriteRegister(number, value) => {
                self.registers.write(&mut session.debugger(), core, number, &value)?
            }
            Request::ReadMemory { address, length } => {
                // Each byte takes two digits in the answer.
                let bytes = session.debugger().read_mapped(core, Address(address), length.min(PACKET_SIZE as u64 / 2));
                return (!bytes.is_empty()).then(|| in_digits(bytes));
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
            // LLDB takes a server with this feature for its own, which numbers signals as the program's system does.
            Request::EnableThreadSuffix => {
                self.is_lldb = true;
                if self.is_linux() {
                    self.signals.use_linux_numbers();
                }
            }
            Request::Unknown => return Some(Vec::new()),
        }
        Some(OK.into())
    }

    fn resolve(&self, thread: ThreadId, default: CoreId) -> Option<CoreId> {
        threads::resolve(&self.session.debugger(), thread, default)
    }

    fn is_linux(&self) -> bool {
        !linux::auxiliary_vector(&self.session.debugger(), self.selection.current()).is_empty()
    }

    fn kill(&mut self) {
        if self.parting == Parting::Detached {
            self.parting = Parting::Killed;
        }
        self.is_finished = true;
    }

    fn resume(&mut self, how: &Resume) -> Option<String> {
        let movement = Movement::for_request(how, &self.selection, &self.session.debugger())?;
        if !movement.is_backwards() && self.is_linux() {
            let debugger = &mut self.session.debugger();
            let wanted = signal_of(how, &self.selection, debugger);
            let wanted = wanted.and_then(|(core, signal)| Some((core, self.signals.to_linux(signal)?)));
            if let Some(fatal) = self.signals.resume(debugger, wanted).ok()? {
                self.parting = Parting::Died(fatal);
                return Some(StopReply::Killed(fatal).payload(&self.signals));
            }
        }
        let mut report =
            self.reporter.run(self.session, &self.points, &mut self.signals, movement, self.selection.current());
        match &mut report.reply {
            StopReply::Stopped { core, cause, .. } => {
                self.selection.select(*core);
                if let Some(Cause::Executed(_)) = cause {
                    // A client takes its breakpoints to have gone with the old program.
                    self.points.clear(&mut self.session.debugger());
                    self.selection.select_to_step(None);
                    cause.take_if(|_| !self.wants_exec_events);
                }
            }
            StopReply::Exited(code) => self.parting = Parting::Ended(*code),
            StopReply::Killed(signal) => self.parting = Parting::Died(*signal),
        }
        self.print(&report.text);
        Some(report.reply.payload(&self.signals))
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

    fn query(&mut self, query: Query) -> Option<Vec<u8>> {
        let is_linux = self.is_linux();
        let debugger = &mut self.session.debugger();
        let current = self.selection.current();
        let text = match query {
            Query::Features { wants_exec_events } => {
                self.wants_exec_events = wants_exec_events;
                let more = if is_linux { format!(";{LINUX_FEATURES}") } else { String::new() };
                format!("PacketSize={PACKET_SIZE:x};{FEATURES}{more}")
            }
            Query::ResumeActions => "vCont;c;C;s;S".to_owned(),
            // The answer is yes, so that a client which quits detaches and does not kill the program.
            Query::Attached => "1".to_owned(),
            Query::ProcessInfo | Query::DebugSlot | Query::Region(_) if !is_linux => String::new(),
            Query::DebugSlot => format!("{:x}", linux::debug_slot(debugger, current)?),
            Query::Region(address) => linux::region_info(debugger, current, address)?,
            Query::HostInfo | Query::ProcessInfo => {
                let pointer_size = registers::pointer_size(debugger, current)?;
                let mut info = format!("endian:little;ptrsize:{pointer_size};watchpoint_exceptions_received:before;");
                // Other programs get no target triple, since LLDB would then drop an ELF that is for another system.
                if is_linux {
                    let triple = hex::encode(format!("riscv{}-unknown-linux", 8 * pointer_size));
                    info += &format!("triple:{triple};pid:{:x};", linux::pid(debugger, current));
                }
                info
            }
            Query::CurrentThread => format!("QC{}", thread_id(current)),
            Query::FirstThreads => {
                let ids: Vec<_> = threads::listed_cores(debugger).into_iter().map(thread_id).collect();
                format!("m{}", ids.join(","))
            }
            // The first answer listed every thread.
            Query::MoreThreads => "l".to_owned(),
            Query::ThreadLocal { thread, offset, link_map } => {
                let core = threads::resolve(debugger, thread, current)?;
                format!("{:x}", linux::thread_local(debugger, core, link_map, offset)?.0)
            }
            Query::ThreadListXml(chunk) => return Some(chunk_of(threads::list_xml(debugger), chunk)),
            Query::TargetXml(chunk) => return Some(chunk_of(registers::target_xml(debugger, current)?, chunk)),
            Query::AuxiliaryVector(chunk) => return Some(chunk_of(linux::auxiliary_vector(debugger, current), chunk)),
            Query::ExecutablePath(chunk) => return Some(chunk_of(linux::executable_path(debugger, current), chunk)),
            Query::LibrariesXml(chunk) => {
                return Some(chunk_of(linux::libraries_xml(debugger, current, self.is_lldb), chunk));
            }
        };
        Some(text.into())
    }
}

fn in_digits(bytes: Vec<u8>) -> Vec<u8> {
    hex::encode(bytes).into()
}

/// Answers a `qXfer` request for part of a document. The answer starts with `m` if more data follows, and with `l` if
/// it is the last part.
fn chunk_of(document: impl AsRef<[u8]>, chunk: Chunk) -> Vec<u8> {
    let rest = document.as_ref().get(chunk.offset..).unwrap_or_default();
    let length = chunk.length.min(PACKET_SIZE);
    if length < rest.len() { [b"m", &rest[..length]].concat() } else { [b"l", rest].concat() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_says_whether_it_is_the_last() {
        for (offset, length, expected) in [(0, 2, "mab"), (2, 2, "lcd"), (1, usize::MAX, "lbcd"), (9, 1, "l")] {
            assert_eq!(chunk_of("abcd", Chunk { offset, length }), expected.as_bytes());
        }
    }
}
