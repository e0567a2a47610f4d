//! What each of a client's packets means.

use std::io;

use kscript_debugger::{Address, BreakpointId, CoreId, Register, Status, Time, Trigger, Watched};
use kscript_remote::Point;
use kscript_remote::packet::number;
use kscript_script::Session;

use crate::connection::Connection;
use crate::motion::{Move, TRAP, halt};
use crate::{monitor, registers};

/// What clients are told. The answer to a larger request is cut to this.
const PACKET_SIZE: usize = 0x8000;
const FEATURES: &str = "qXfer:features:read+;qXfer:threads:read+;QStartNoAckMode+;swbreak+;hwbreak+;vContSupported+;ReverseContinue+;ReverseStep+";
const POINTS: [Point; 5] = [Point::Software, Point::Hardware, Point::Write, Point::Read, Point::Access];

#[derive(PartialEq)]
pub(crate) enum Next {
    Packet,
    Client,
    End,
}

/// A breakpoint or a watchpoint of the client's.
pub(crate) struct Set {
    pub point: Point,
    address: u64,
    size: u64,
    pub id: BreakpointId,
    /// A client removes its breakpoints at every stop, so they are kept for the next run.
    pub is_enabled: bool,
}

impl Set {
    fn is_breakpoint(&self) -> bool {
        matches!(self.point, Point::Software | Point::Hardware)
    }

    pub fn is_breakpoint_at(&self, address: u64) -> bool {
        self.is_breakpoint() && self.is_enabled && self.address == address
    }
}

pub(crate) struct Server<'a> {
    pub session: &'a Session,
    pub connection: &'a mut Connection,
    registers: Vec<Register>,
    /// The core whose registers and memory are meant, and the one that `s` and `bs` step.
    pub selected: CoreId,
    stepped: Option<CoreId>,
    pub points: Vec<Set>,
    /// When the last watchpoint was hit.
    pub watched: Option<Time>,
    pub exit_code: Option<u8>,
}

/// Threads count from 1.
pub(crate) fn thread(core: CoreId) -> String {
    format!("{:x}", core.0 + 1)
}

fn numbers<const N: usize>(text: &str) -> Option<[u64; N]> {
    text.split(',').map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn ok<T, E>(result: Result<T, E>) -> Option<String> {
    result.ok().map(|_| "OK".to_owned())
}

/// The part of a document that `OFFSET,LENGTH` asks for.
fn part(document: &str, range: &str) -> Option<String> {
    let [offset, length] = numbers(range)?.map(|number| number as usize);
    let rest = document.get(offset.min(document.len())..)?;
    Some(
        rest.get(..length.min(PACKET_SIZE))
            .filter(|part| part.len() < rest.len())
            .map_or(format!("l{rest}"), |part| format!("m{part}")),
    )
}

impl<'a> Server<'a> {
    pub fn new(session: &'a Session, connection: &'a mut Connection) -> Self {
        let selected = session.debugger().focus();
        Self {
            session,
            connection,
            registers: registers::all(),
            selected,
            stepped: None,
            points: Vec::new(),
            watched: None,
            exit_code: None,
        }
    }

    pub fn remove_points(&mut self) {
        self.points.drain(..).for_each(|set| _ = self.session.debugger().delete(set.id));
    }

    pub fn answer(&mut self) -> io::Result<Next> {
        let packet = self.connection.receive()?;
        // Only `X` has bytes that are not text.
        let (head, data) =
            packet.split_at(packet.iter().position(|&byte| byte == b':' && packet[0] == b'X').unwrap_or(packet.len()));
        let text = String::from_utf8_lossy(head);
        let (reply, next) = match &*text {
            "k" => return self.connection.send(b"X09").map(|()| Next::End).or(Ok(Next::End)),
            _ if text.starts_with("vKill") => (Some("OK".to_owned()), Next::End),
            _ if text.starts_with('D') => (Some("OK".to_owned()), Next::Client),
            _ if let Some(wanted) = self.movement(&text) => {
                (wanted.map(|wanted| self.travel(wanted)).transpose()?, Next::Packet)
            }
            _ if let Some(command) = text.strip_prefix("qRcmd,") => (self.monitor(command)?, Next::Packet),
            _ => (self.request(&text, data.get(1..)), Next::Packet),
        };
        self.connection.send(reply.as_deref().unwrap_or("E01").as_bytes())?;
        self.connection.acknowledges &= text != "QStartNoAckMode";
        Ok(next)
    }

    fn monitor(&mut self, digits: &str) -> io::Result<Option<String>> {
        let Ok(command) = hex::decode(digits) else { return Ok(None) };
        let mut debugger = self.session.debugger();
        debugger.set_focus(self.selected);
        let text = monitor::run(&mut debugger, &String::from_utf8_lossy(&command));
        self.connection.print(&text.unwrap_or_else(|error| format!("error: {error}\n"))).map(|()| Some("OK".to_owned()))
    }

    /// `Some(None)` stands for any, or all.
    fn core(&self, thread: &str) -> Option<Option<CoreId>> {
        match thread {
            "-1" | "0" => Some(None),
            _ => self.session.debugger().core(i64::try_from(number(thread)?).ok()? - 1).ok().map(Some),
        }
    }

    /// `Some(None)` for one that is malformed.
    fn movement(&self, packet: &str) -> Option<Option<Move>> {
        let is_signal = |digits: &str| digits.len() == 2 && number(digits).is_some();
        let core = self.stepped.unwrap_or(self.selected);
        Some(Some(match packet.split_at_checked(1)? {
            ("b", "c") => Move::Back,
            ("b", "s") => Move::StepBack(core),
            ("c", "") => Move::Resume,
            ("s", "") => Move::Step(core, self.stepped.is_some()),
            ("C", signal) if is_signal(signal) => Move::Resume,
            ("S", signal) if is_signal(signal) => Move::Step(core, self.stepped.is_some()),
            ("c" | "s" | "C" | "S", _) => return Some(None),
            _ => return packet.strip_prefix("vCont;").map(|actions| self.actions(actions)),
        }))
    }

    /// One core is stepped, or runs alone, or all run. No signal is ever delivered.
    fn actions(&self, list: &str) -> Option<Move> {
        let parse = |action: &str| {
            let (verb, thread) = action.split_once(':').unwrap_or((action, "-1"));
            let steps = matches!(verb.as_bytes(), [b's'] | [b'S', _, _]);
            (steps || matches!(verb.as_bytes(), [b'c'] | [b'C', _, _])).then_some((steps, self.core(thread)?))
        };
        let actions = list.split(';').map(parse).collect::<Option<Vec<_>>>()?;
        Some(match (&actions[..], actions.iter().find(|(steps, _)| *steps)) {
            (_, Some((_, core))) => Move::Step(core.unwrap_or(self.selected), actions.len() == 1),
            (&[(_, Some(core))], _) if self.cores().len() > 1 => Move::ResumeAlone(core),
            _ => Move::Resume,
        })
    }

    /// One that has ended stays, since a stop must name a thread.
    fn cores(&self) -> Vec<CoreId> {
        let debugger = self.session.debugger();
        (0..).map_while(|id| debugger.core(id).ok()).filter(|&core| debugger.status(core) != Status::Idle).collect()
    }

    fn thread_list(&self) -> String {
        let line = |core: CoreId| {
            let state = match self.session.debugger().status(core) {
                Status::Ready => "",
                Status::Done => "done",
                _ => "waiting",
            };
            format!("<thread id=\"{}\" core=\"{core}\" name=\"core {core}\">{state}</thread>", thread(core))
        };
        format!("<?xml version=\"1.0\"?><threads>{}</threads>", self.cores().into_iter().map(line).collect::<String>())
    }

    fn query(&mut self, query: &str) -> Option<String> {
        let size =
            |register| self.session.debugger().raw_register(self.selected, register).ok().map(|bytes| bytes.len());
        Some(match query.split_once([':', ',']).unwrap_or((query, "")) {
            ("Supported", _) => format!("PacketSize={PACKET_SIZE:x};{FEATURES}"),
            ("Xfer", what) if let Some(range) = what.strip_prefix("features:read:") => part(
                &registers::description(size(Register::Pc)?, size(Register::V(0))?),
                range.strip_prefix("target.xml:")?,
            )?,
            ("Xfer", what) if let Some(range) = what.strip_prefix("threads:read::") => {
                part(&self.thread_list(), range)?
            }
            // So a client that quits detaches, and kills nothing.
            ("Attached", _) => "1".to_owned(),
            ("C", "") => format!("QC{}", thread(self.selected)),
            ("fThreadInfo", _) => format!("m{}", self.cores().into_iter().map(thread).collect::<Vec<_>>().join(",")),
            ("sThreadInfo", _) => "l".to_owned(),
            // LLDB's. With a triple here, it would drop an ELF for another system.
            ("HostInfo", _) => {
                format!("endian:little;ptrsize:{};watchpoint_exceptions_received:before;", size(Register::Pc)?)
            }
            _ => String::new(),
        })
    }

    fn change_point(&mut self, is_set: bool, [kind, address, size]: [u64; 3]) -> Option<String> {
        let Some(&point) = POINTS.get(kind as usize) else { return Some(String::new()) };
        let mut debugger = self.session.debugger();
        let is_same =
            |set: &Set| (set.point, set.address) == (point, address) && (set.is_breakpoint() || set.size == size);
        match self.points.iter().position(is_same) {
            Some(at) if !is_set && !self.points[at].is_breakpoint() => ok(debugger.delete(self.points.remove(at).id)),
            Some(at) => {
                self.points[at].is_enabled = is_set;
                ok(debugger.enable(self.points[at].id, is_set))
            }
            None if !is_set => Some("OK".to_owned()),
            None => {
                let id = match point {
                    Point::Software | Point::Hardware => debugger.add_bare_breakpoint(Address(address)),
                    _ => debugger.add_watchpoint(
                        Watched::Range(Address(address), size),
                        point != Point::Write,
                        point != Point::Read,
                        Trigger::default(),
                    ),
                };
                ok(id.map(|id| self.points.push(Set { point, address, size, id, is_enabled: true })))
            }
        }
    }

    /// `None` is an error, and an empty answer says that the request is unknown.
    fn request(&mut self, packet: &str, binary: Option<&[u8]>) -> Option<String> {
        // LLDB names the thread of a register's packet, so that memory stays that of the core which stopped.
        let (packet, named) = packet.split_once(";thread:").unwrap_or((packet, "0"));
        let (session, core) = (self.session, self.core(named.trim_end_matches(';'))?.unwrap_or(self.selected));
        let register = |digits: &str| self.registers.get(usize::try_from(number(digits)?).ok()?).copied();
        let read = |register| session.debugger().raw_register(core, register).ok().map(hex::encode);
        let write = |place: &str, bytes: Vec<u8>| {
            let [address, _] = numbers(place).filter(|&[_, length]| length == bytes.len() as u64)?;
            if bytes.is_empty() {
                Some("OK".to_owned())
            } else {
                ok(session.debugger().write_bytes(core, Address(address), bytes.into()))
            }
        };
        match packet.split_at_checked(1).unwrap_or_default() {
            ("?", "") => Some(self.exit_code.map_or(halt(TRAP, core), |code| format!("W{code:02x}"))),
            ("g", "") => self.registers[..registers::GENERAL].iter().map(|&register| read(register)).collect(),
            ("G", digits) => {
                let (bytes, size) = (hex::decode(digits).ok()?, read(Register::Pc)?.len() / 2);
                let values = (bytes.len() == size * registers::GENERAL).then(|| bytes.chunks(size))?;
                ok(self
                    .registers
                    .iter()
                    .zip(values)
                    .skip(1)
                    .try_for_each(|(&register, value)| session.debugger().set_raw_register(core, register, value)))
            }
            ("p", digits) => read(register(digits)?),
            ("P", change) => {
                let (name, digits) = change.split_once('=')?;
                ok(session.debugger().set_raw_register(core, register(name)?, &hex::decode(digits).ok()?))
            }
            ("m", range) => {
                let [address, length] = numbers(range)?;
                let bytes = session.debugger().read_mapped(core, Address(address), length.min(PACKET_SIZE as u64 / 2));
                (!bytes.is_empty()).then(|| hex::encode(bytes))
            }
            ("M", change) => change.split_once(':').and_then(|(place, digits)| write(place, hex::decode(digits).ok()?)),
            ("X", place) => write(place, binary?.to_vec()),
            ("H", choice) => {
                match choice.split_at_checked(1)? {
                    ("g", thread) => self.selected = self.core(thread)?.unwrap_or(core),
                    ("c", thread) => self.stepped = self.core(thread)?,
                    _ => return None,
                }
                Some("OK".to_owned())
            }
            ("T", thread) => self.core(thread)?.filter(|core| self.cores().contains(core)).map(|_| "OK".to_owned()),
            (letter @ ("Z" | "z"), point) => self.change_point(letter == "Z", numbers(point.split(';').next()?)?),
            ("q", query) => self.query(query),
            ("Q", "StartNoAckMode" | "ThreadSuffixSupported") => Some("OK".to_owned()),
            ("v", "Cont?") => Some("vCont;c;C;s;S".to_owned()),
            _ => Some(String::new()),
        }
    }
}
