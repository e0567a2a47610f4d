//! The requests that a stub answers.

use std::time::{Duration, Instant};

use crate::description::Description;
use crate::link::Link;
use crate::packet::{INTERRUPT, MAX_PACKET, number};
use crate::{Error, Halt, Register, Result, Thread};

/// For a stub that names none. GDB assumes about as much.
const DEFAULT_PACKET: usize = 400;
/// The most that a packet for memory has besides the data, with its frame.
const OVERHEAD: usize = 32;
const MAX_DESCRIPTION: usize = 4 << 20;
const MAX_THREADS: usize = 4096;

/// By their numbers in the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    Software,
    Hardware,
    Write,
    Read,
    Access,
}

#[derive(Clone, Copy)]
pub struct Resumption {
    pub thread: Thread,
    pub steps: bool,
    pub signal: Option<u8>,
    /// Whether the others run too, where the stub can tell them apart.
    pub with_others: bool,
}

pub struct Stub {
    link: Link,
    packet_size: usize,
    has_vcont: bool,
    has_several_threads: bool,
    /// In the order of their numbers.
    registers: Vec<Register>,
    /// The thread whose registers and memory the stub gives.
    selected: Option<Thread>,
    /// The answers to `g` since the target last moved.
    files: Vec<(Thread, Vec<u8>)>,
    /// What the target has printed through the stub.
    pub printed: Vec<u8>,
}

fn text(packet: &[u8]) -> String {
    packet[..packet.len().min(60)].escape_ascii().to_string()
}

impl Stub {
    /// Also gives why the target is stopped. `assumed` are the registers of one that has no description.
    pub fn connect(address: &str, timeout: Duration, assumed: Vec<Register>) -> Result<(Self, Halt)> {
        let mut link = Link::connect(address, timeout)?;
        link.write(b"+")?;
        // A stub may first report that the connection has stopped its target.
        let features =
            link.ask_for("qSupported:swbreak+;hwbreak+;vContSupported+", |packet| Halt::parse(packet).is_none())?;
        let features: Vec<_> = features.split(|&byte| byte == b';').collect();
        let size = features.iter().find_map(|feature| number(feature.strip_prefix(b"PacketSize=")?));
        let mut stub = Self {
            link,
            packet_size: size.map_or(DEFAULT_PACKET, |size| size.min(MAX_PACKET as u64) as usize),
            has_vcont: false,
            has_several_threads: false,
            registers: assumed,
            selected: None,
            files: Vec::new(),
            printed: Vec::new(),
        };
        if features.contains(&&b"QStartNoAckMode+"[..]) {
            stub.link.acknowledges = stub.ask("QStartNoAckMode")? != b"OK";
        }
        if features.contains(&&b"qXfer:features:read+"[..]) {
            let mut description = Description { fetch: &mut |file| stub.fetch(file), registers: Vec::new(), files: 0 };
            match description.read("target.xml") {
                Err(error) if error.is_fatal() || description.files > 1 => return Err(error),
                _ => {}
            }
            let registers = description.registers;
            stub.registers = if registers.is_empty() { stub.registers } else { registers };
            stub.registers.sort_by_key(|register| register.number);
        }
        let actions = stub.ask("vCont?")?;
        stub.has_vcont =
            [b"c", b"s"].iter().all(|action| actions.split(|&byte| byte == b';').any(|known| known == *action));
        let answer = stub.ask("?")?;
        Halt::parse(&answer).ok_or_else(|| stub.nonsense("?", &answer)).map(|halt| (stub, halt))
    }

    /// The error that has ended the connection, if one has.
    pub fn check(&self) -> Result<()> {
        self.link.check()
    }

    fn ask(&mut self, request: &str) -> Result<Vec<u8>> {
        self.link.ask_for(request, |_| true)
    }

    fn nonsense(&mut self, request: &str, answer: &[u8]) -> Error {
        self.link.fail(Error::Protocol(format!("it answered `{}` with `{}`", text(request.as_bytes()), text(answer))))
    }

    /// For a request that may be refused or unknown. `what` follows "cannot".
    fn require(&mut self, request: &str, what: impl Fn() -> String) -> Result<Vec<u8>> {
        let answer = self.ask(request)?;
        match answer[..] {
            [] => Err(Error::Unsupported(what())),
            [b'E', _, _] | [b'E', b'.', ..] => Err(Error::Refused { what: what(), answer: text(&answer) }),
            _ => Ok(answer),
        }
    }

    fn command(&mut self, request: &str, what: impl Fn() -> String) -> Result<()> {
        let answer = self.require(request, what)?;
        if answer == b"OK" { Ok(()) } else { Err(self.nonsense(request, &answer)) }
    }

    fn fetch(&mut self, file: &str) -> Result<Vec<u8>> {
        let mut whole = Vec::new();
        loop {
            let request = format!("qXfer:features:read:{file}:{:x},{:x}", whole.len(), 2 * self.most_bytes());
            let answer = self.require(&request, || "describe its registers".into())?;
            whole.extend(&answer[1..]);
            match answer[0] {
                b'l' => return Ok(whole),
                b'm' if answer.len() > 1 && whole.len() < MAX_DESCRIPTION => {}
                _ => return Err(self.nonsense(&request, &answer)),
            }
        }
    }

    /// Only those know this request.
    pub fn is_qemu_board(&mut self) -> bool {
        self.ask("qqemu.PhyMemMode").is_ok_and(|answer| matches!(answer[..], [b'0' | b'1']))
    }

    pub fn threads(&mut self) -> Result<Vec<Thread>> {
        let (mut threads, mut request) = (Vec::new(), "qfThreadInfo");
        while let [b'm', list @ ..] = &self.ask(request)?[..] {
            let more: Option<Vec<_>> = String::from_utf8_lossy(list).split(',').map(Thread::parse).collect();
            threads.extend(more.filter(|_| threads.len() < MAX_THREADS).ok_or_else(|| self.nonsense(request, list))?);
            request = "qsThreadInfo";
        }
        self.has_several_threads = threads.len() > 1;
        Ok(if threads.is_empty() { vec![Thread::ANY] } else { threads })
    }

    fn select(&mut self, thread: Thread) -> Result<()> {
        if self.selected != Some(thread) && thread != Thread::ANY {
            match self.command(&format!("Hg{thread}"), || format!("choose the thread {thread}")) {
                Err(Error::Unsupported(_)) if !self.has_several_threads => {}
                other => other?,
            }
            self.selected = Some(thread);
        }
        Ok(())
    }

    pub fn registers(&self) -> &[Register] {
        &self.registers
    }

    /// The digits of all the registers that `g` gives, and where this one's are if it is among them.
    fn file(&mut self, thread: Thread, index: usize) -> Result<(&mut Vec<u8>, Option<std::ops::Range<usize>>)> {
        self.link.check()?;
        if self.files.iter().all(|(known, _)| *known != thread) {
            let file = self.select(thread).and_then(|()| self.require("g", || "read its registers".into()))?;
            self.files.push((thread, file));
        }
        let start: usize = self.registers[..index].iter().map(|register| 2 * register.bytes).sum();
        let (end, at) =
            (start + 2 * self.registers[index].bytes, self.files.iter().position(|(known, _)| *known == thread));
        let file = &mut self.files[at.unwrap_or(0)].1;
        let span = (end <= file.len()).then_some(start..end);
        Ok((file, span))
    }

    /// By its index among [`Self::registers`].
    pub fn register(&mut self, thread: Thread, index: usize) -> Result<Vec<u8>> {
        let Register { name, number, bytes } = self.registers[index].clone();
        let (request, what) = (format!("p{number:x}"), || format!("read `{}`", name.escape_debug()));
        let digits = match self.file(thread, index)? {
            (file, Some(span)) if file[span.start] != b'x' => file[span].to_vec(),
            _ => self.select(thread).and_then(|()| self.require(&request, what))?,
        };
        if digits.starts_with(b"x") {
            return Err(Error::Refused { what: what(), answer: "it is not available".into() });
        }
        // QEMU describes some CSRs as narrower than it sends them.
        let value = hex::decode(&digits).ok().and_then(|value| Some(value.get(..bytes)?.to_vec()));
        value.ok_or_else(|| self.nonsense(&request, &digits))
    }

    pub fn set_register(&mut self, thread: Thread, index: usize, value: &[u8]) -> Result<()> {
        let (Register { name, number, .. }, digits) = (self.registers[index].clone(), hex::encode(value));
        let what = || format!("write `{}`", name.escape_debug());
        let mut result = self.select(thread).and_then(|()| self.command(&format!("P{number:x}={digits}"), what));
        if let Err(Error::Unsupported(_)) = result
            && let (file, Some(span)) = self.file(thread, index)?
        {
            file.splice(span, digits.bytes());
            let request = format!("G{}", String::from_utf8_lossy(file).replace('x', "0"));
            result = self.command(&request, what);
        }
        self.files.clear();
        result
    }

    /// Of memory, in one packet.
    fn most_bytes(&self) -> usize {
        (self.packet_size.saturating_sub(OVERHEAD) / 2).max(1)
    }

    pub fn read(&mut self, thread: Thread, mut address: u64, mut bytes: &mut [u8]) -> Result<()> {
        self.select(thread)?;
        while !bytes.is_empty() {
            let count = bytes.len().min(self.most_bytes());
            let request = format!("m{address:x},{count:x}");
            let answer = self.require(&request, || format!("read {count} bytes at {address:#x}"))?;
            // A stub may give fewer.
            let part = hex::decode(&answer)
                .ok()
                .filter(|part| part.len() <= count)
                .ok_or_else(|| self.nonsense(&request, &answer))?;
            let (done, rest) = bytes.split_at_mut(part.len());
            done.copy_from_slice(&part);
            (address, bytes) = (address.wrapping_add(part.len() as u64), rest);
        }
        Ok(())
    }

    pub fn write(&mut self, thread: Thread, mut address: u64, bytes: &[u8]) -> Result<()> {
        self.select(thread)?;
        for part in bytes.chunks(self.most_bytes()) {
            let request = format!("M{address:x},{:x}:{}", part.len(), hex::encode(part));
            self.command(&request, || format!("write {} bytes at {address:#x}", part.len()))?;
            address = address.wrapping_add(part.len() as u64);
        }
        Ok(())
    }

    pub fn set_point(&mut self, point: Point, address: u64, size: u64, present: bool) -> Result<()> {
        let kind = if matches!(point, Point::Software | Point::Hardware) { "breakpoint" } else { "watchpoint" };
        let (letter, verb) = if present { ('Z', "set") } else { ('z', "remove") };
        self.command(&format!("{letter}{},{address:x},{size:x}", point as u8), || {
            format!("{verb} a {kind} at {address:#x}")
        })
    }

    /// Runs the target until it stops. Once `wants_halt` holds, the stub is asked to stop it.
    pub fn resume(&mut self, how: Resumption, wants_halt: &dyn Fn() -> bool) -> Result<Halt> {
        let Resumption { thread, steps, signal, with_others } = how;
        let letter = if steps { 's' } else { 'c' };
        let action = signal.map_or(letter.into(), |signal| format!("{}{signal:02x}", letter.to_ascii_uppercase()));
        let is_for_all = thread == Thread::ANY || with_others && !steps && signal.is_none();
        let request = match (self.has_vcont, is_for_all) {
            (true, true) => format!("vCont;{action}"),
            (true, false) => format!("vCont;{action}:{thread}{}", if with_others { ";c" } else { "" }),
            (false, true) => self.ask("Hc-1").map(|_| action)?,
            (false, false) => self.ask(&format!("Hc{thread}")).map(|_| action)?,
        };
        self.files.clear();
        self.selected = None;
        self.link.send(&request)?;
        let mut interrupted = None::<Instant>;
        loop {
            match self.link.poll()?.as_deref() {
                Some([b'O', digits @ ..]) if let Ok(text) = hex::decode(digits) => self.printed.extend(text),
                Some([b'F', call @ ..]) => self.serve_call(&String::from_utf8_lossy(call))?,
                Some([]) => return Err(Error::Unsupported(if steps { "step" } else { "resume" }.into())),
                Some(answer @ ([b'E', _, _] | [b'E', b'.', ..])) => {
                    return Err(Error::Refused { what: "run".into(), answer: text(answer) });
                }
                Some(answer) => return Halt::parse(answer).ok_or_else(|| self.nonsense(&request, answer)),
                None => {}
            }
            match interrupted {
                None if wants_halt() => interrupted = self.link.write(&[INTERRUPT]).map(|()| Some(Instant::now()))?,
                Some(since) if since.elapsed() > self.link.timeout => {
                    return Err(self.link.timed_out("an interrupt".into()));
                }
                _ => {}
            }
        }
    }

    /// A target may print through the debugger, and reach nothing else of the host's.
    fn serve_call(&mut self, call: &str) -> Result<()> {
        const NOT_PERMITTED: &str = "F-1,1";
        let arguments =
            call.strip_prefix("write,").and_then(|rest| rest.split(',').map(number).collect::<Option<Vec<_>>>());
        let Some(&[1 | 2, address, count]) = arguments.as_deref() else { return self.link.send(NOT_PERMITTED) };
        let mut bytes = vec![0; count.min(MAX_PACKET as u64) as usize];
        self.read(Thread::ANY, address, &mut bytes)?;
        self.printed.extend(&bytes);
        self.link.send(&format!("F{:x}", bytes.len()))
    }

    /// Lets the target run on.
    pub fn detach(&mut self) -> Result<()> {
        let answer = self.ask("D");
        self.link.fail(Error::Detached);
        // A stub may close without a word.
        answer.map(drop).or_else(|error| if matches!(error, Error::Lost(_)) { Ok(()) } else { Err(error) })
    }
}
