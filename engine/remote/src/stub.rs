//! The client's requests to a stub: threads, registers, memory, breakpoints and runs.
//!
//! This module does not know how packets are framed or retried, nor what the registers mean.

use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::handshake;
use crate::link::{Link, check_refusal};
use crate::packet::{INTERRUPT, MAX_PACKET, parse_hex_list};
use crate::protocol::description::Register;
use crate::protocol::halt::Halt;
use crate::protocol::point::Point;
use crate::protocol::resumption::Resumption;
use crate::protocol::thread::Thread;
use crate::register_cache::RegisterCache;

const MAX_THREADS: usize = 4096;

/// A connection to a stub, the program that controls a target on a debugger's behalf.
pub struct Stub {
    link: Link,
    /// The most bytes of memory that fit in one packet.
    max_transfer: usize,
    has_vcont: bool,
    has_auxiliary_vector: bool,
    has_several_threads: bool,
    cache: RegisterCache,
    /// The thread whose registers and memory the stub gives, if that is known.
    selected: Option<Thread>,
    /// What the target has printed through the stub, until it is taken.
    printed: Vec<u8>,
}

impl Stub {
    /// Connects, and also returns why the target is stopped. A stub that describes no registers has the `assumed` ones.
    pub fn connect(address: &str, timeout: Duration, assumed: Vec<Register>) -> Result<(Self, Halt)> {
        let mut link = Link::connect(address, timeout)?;
        let handshake = handshake::perform(&mut link)?;
        let registers = if handshake.registers.is_empty() { assumed } else { handshake.registers };
        let stub = Self {
            link,
            max_transfer: handshake.max_transfer,
            has_vcont: handshake.has_vcont,
            has_auxiliary_vector: handshake.has_auxiliary_vector,
            has_several_threads: false,
            cache: RegisterCache::new(registers),
            selected: None,
            printed: Vec::new(),
        };
        Ok((stub, handshake.halt))
    }

    /// Fails with the error that ended the connection, if it has ended.
    pub fn check(&self) -> Result<()> {
        self.link.check()
    }

    /// Returns whether the stub is QEMU's, emulating a whole board. No other stub knows the request that this sends.
    pub fn is_qemu_board(&mut self) -> bool {
        self.link.ask("qqemu.PhyMemMode").is_ok_and(|answer| matches!(answer[..], [b'0' | b'1']))
    }

    /// Reads the auxiliary vector that Linux gave to the target's program. It is empty if the stub offers none.
    pub fn auxiliary_vector(&mut self) -> Result<Vec<u8>> {
        if !self.has_auxiliary_vector {
            return Ok(Vec::new());
        }
        match handshake::fetch_object(&mut self.link, "auxv:read:", "read its auxiliary vector", self.max_transfer) {
            Err(error) if !error.is_fatal() => Ok(Vec::new()),
            other => other,
        }
    }

    /// Lists the target's threads. A stub that lists none has one, [`Thread::ANY`].
    pub fn threads(&mut self) -> Result<Vec<Thread>> {
        let mut threads = Vec::new();
        let mut request = "qfThreadInfo";
        while let [b'm', list @ ..] = &self.link.ask(request)?[..] {
            let listed: Option<Vec<_>> = String::from_utf8_lossy(list).split(',').map(Thread::parse).collect();
            match listed {
                Some(listed) if threads.len() < MAX_THREADS => threads.extend(listed),
                _ => return Err(self.link.reject(request, list)),
            }
            request = "qsThreadInfo";
        }
        self.has_several_threads = threads.len() > 1;
        Ok(if threads.is_empty() { vec![Thread::ANY] } else { threads })
    }

    /// Makes later requests for registers and memory apply to this thread.
    fn select(&mut self, thread: Thread) -> Result<()> {
        if self.selected == Some(thread) || thread == Thread::ANY {
            return Ok(());
        }
        match self.link.require_ok(&format!("Hg{thread}"), || format!("choose the thread {thread}")) {
            Err(Error::Unsupported(_)) if !self.has_several_threads => {}
            result => result?,
        }
        self.selected = Some(thread);
        Ok(())
    }

    /// Returns the target's registers, in the order of their numbers.
    pub fn registers(&self) -> &[Register] {
        self.cache.registers()
    }

    /// Reads all of a thread's general registers with one packet, unless they are cached already.
    fn fill_cache(&mut self, thread: Thread) -> Result<()> {
        self.link.check()?;
        if !self.cache.has(thread) {
            self.select(thread)?;
            let answer = self.link.require("g", || "read its registers".into())?;
            self.cache.insert(thread, answer);
        }
        Ok(())
    }

    /// Reads the register that has this index in [`Self::registers`].
    pub fn register(&mut self, thread: Thread, index: usize) -> Result<Vec<u8>> {
        let Register { name, number, bytes } = self.registers()[index].clone();
        let request = format!("p{number:x}");
        let action = || format!("read `{}`", name.escape_debug());
        self.fill_cache(thread)?;
        let digits = match self.cache.digits(thread, index) {
            Some(digits) => digits.to_vec(),
            None => {
                self.select(thread)?;
                self.link.require(&request, action)?
            }
        };
        if digits.starts_with(b"x") {
            return Err(Error::Refused { what: action(), answer: "it is not available".into() });
        }
        match hex::decode(&digits) {
            // QEMU describes some CSRs as narrower than it sends them.
            Ok(value) if value.len() >= bytes => Ok(value[..bytes].to_vec()),
            _ => Err(self.link.reject(&request, &digits)),
        }
    }

    /// Writes the register that has this index in [`Self::registers`].
    pub fn set_register(&mut self, thread: Thread, index: usize, value: &[u8]) -> Result<()> {
        let result = self.send_register(thread, index, &hex::encode(value));
        self.cache.clear();
        result
    }

    /// Writes one register with `P`. If the stub lacks that packet, this writes all the registers with `G`.
    fn send_register(&mut self, thread: Thread, index: usize, digits: &str) -> Result<()> {
        let Register { name, number, .. } = self.registers()[index].clone();
        let action = || format!("write `{}`", name.escape_debug());
        let result = self.select(thread).and_then(|()| self.link.require_ok(&format!("P{number:x}={digits}"), action));
        if let Err(Error::Unsupported(_)) = result {
            self.fill_cache(thread)?;
            if let Some(all) = self.cache.with_change(thread, index, digits) {
                return self.link.require_ok(&format!("G{all}"), action);
            }
        }
        result
    }

    /// Fills `buffer` from the target's memory.
    pub fn read(&mut self, thread: Thread, address: u64, buffer: &mut [u8]) -> Result<()> {
        self.select(thread)?;
        let mut filled = 0;
        while filled < buffer.len() {
            let address = address.wrapping_add(filled as u64);
            let count = (buffer.len() - filled).min(self.max_transfer);
            let request = format!("m{address:x},{count:x}");
            let answer = self.link.require(&request, || format!("read {count} bytes at {address:#x}"))?;
            // A stub may give fewer bytes than were asked for.
            let chunk = match hex::decode(&answer) {
                Ok(chunk) if chunk.len() <= count => chunk,
                _ => return Err(self.link.reject(&request, &answer)),
            };
            buffer[filled..filled + chunk.len()].copy_from_slice(&chunk);
            filled += chunk.len();
        }
        Ok(())
    }

    /// Writes to the target's memory.
    pub fn write(&mut self, thread: Thread, mut address: u64, bytes: &[u8]) -> Result<()> {
        self.select(thread)?;
        for chunk in bytes.chunks(self.max_transfer) {
            let request = format!("M{address:x},{:x}:{}", chunk.len(), hex::encode(chunk));
            self.link.require_ok(&request, || format!("write {} bytes at {address:#x}", chunk.len()))?;
            address = address.wrapping_add(chunk.len() as u64);
        }
        Ok(())
    }

    /// Sets a breakpoint or a watchpoint if `present` holds, and removes it otherwise.
    pub fn set_point(&mut self, point: Point, address: u64, size: u64, present: bool) -> Result<()> {
        let kind = if point.is_breakpoint() { "breakpoint" } else { "watchpoint" };
        let (letter, verb) = if present { ('Z', "set") } else { ('z', "remove") };
        let request = format!("{letter}{},{address:x},{size:x}", point as u8);
        self.link.require_ok(&request, || format!("{verb} a {kind} at {address:#x}"))
    }

    /// Runs the target until it stops. Once `wants_halt` returns true, the stub is asked to stop it.
    pub fn resume(&mut self, how: Resumption, wants_halt: &dyn Fn() -> bool) -> Result<Halt> {
        let request = if self.has_vcont {
            how.vcont_packet()
        } else {
            self.link.ask(&how.thread_packet())?;
            how.action()
        };
        self.cache.clear();
        self.selected = None;
        self.link.send(&request)?;
        let mut interrupted_at = None;
        loop {
            match self.link.poll()?.as_deref() {
                Some([b'O', digits @ ..]) if let Ok(text) = hex::decode(digits) => self.printed.extend(text),
                Some([b'F', call @ ..]) => self.serve_file_io(&String::from_utf8_lossy(call))?,
                Some([]) => return Err(Error::Unsupported(if how.steps { "step" } else { "resume" }.into())),
                Some(answer) => {
                    check_refusal(answer, || "run".into())?;
                    return Halt::parse(answer).ok_or_else(|| self.link.reject(&request, answer));
                }
                None => {}
            }
            if let Some(sent) = interrupted_at {
                self.link.check_deadline(sent, || "an interrupt".into())?;
            } else if wants_halt() {
                self.link.write(&[INTERRUPT])?;
                interrupted_at = Some(Instant::now());
            }
        }
    }

    /// Returns what the target has printed since the last call.
    pub fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.printed)
    }

    /// Answers a system call that the target asks the debugger to make, by the protocol's File-I/O extension.
    ///
    /// The target may write to standard output and standard error. It can reach nothing else of the host's.
    fn serve_file_io(&mut self, call: &str) -> Result<()> {
        const STDOUT: u64 = 1;
        const STDERR: u64 = 2;
        const NOT_PERMITTED: &str = "F-1,1";
        let Some([STDOUT | STDERR, address, count]) = call.strip_prefix("write,").and_then(parse_hex_list) else {
            return self.link.send(NOT_PERMITTED);
        };
        let mut bytes = vec![0; count.min(MAX_PACKET as u64) as usize];
        self.read(Thread::ANY, address, &mut bytes)?;
        self.printed.extend(&bytes);
        self.link.send(&format!("F{:x}", bytes.len()))
    }

    /// Closes the connection, and lets the target run on.
    pub fn detach(&mut self) -> Result<()> {
        let answer = self.link.ask("D");
        self.link.close(Error::Detached);
        match answer {
            // A stub may close the connection without answering.
            Ok(_) | Err(Error::Lost(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{MockStub, TIMEOUT};

    const RUN: Resumption = Resumption { thread: Thread::ANY, steps: false, signal: None, with_others: true };

    /// Runs `test` on a stub that has two one-byte registers, packets for two bytes of memory, and no `vCont`.
    fn with_stub(script: &[(&'static str, &'static str)], test: impl FnOnce(&mut Stub)) {
        let hello = [("qSupported:swbreak+;hwbreak+;vContSupported+", "PacketSize=24"), ("vCont?", ""), ("?", "S05")];
        let mock = MockStub::start(&[&hello, script].concat());
        let assumed = [0, 1].map(|number| Register { name: format!("r{number}"), number, bytes: 1 });
        let (mut stub, _) = Stub::connect(mock.address(), TIMEOUT, assumed.into()).unwrap();
        test(&mut stub);
        drop(stub);
        mock.finish();
    }

    #[test]
    fn registers_are_read_once_for_each_stop() {
        with_stub(&[("g", "0a0b"), ("Hc-1", "OK"), ("c", "S05"), ("g", "0c"), ("p1", "0d")], |stub| {
            assert_eq!(stub.register(Thread::ANY, 0).unwrap(), [0x0a]);
            assert_eq!(stub.register(Thread::ANY, 1).unwrap(), [0x0b]);
            stub.resume(RUN, &|| false).unwrap();
            assert_eq!(stub.register(Thread::ANY, 1).unwrap(), [0x0d]);
        });
    }

    #[test]
    fn a_stub_that_cannot_write_one_register_is_given_them_all() {
        with_stub(&[("P1=ff", ""), ("g", "0a0b"), ("G0aff", "OK")], |stub| {
            stub.set_register(Thread::ANY, 1, &[0xff]).unwrap();
        });
    }

    #[test]
    fn memory_moves_in_packets_and_a_short_read_goes_on() {
        with_stub(&[("m10,2", "01"), ("m11,2", "0203"), ("M20,2:0102", "OK"), ("M22,1:03", "OK")], |stub| {
            let mut bytes = [0; 3];
            stub.read(Thread::ANY, 0x10, &mut bytes).unwrap();
            stub.write(Thread::ANY, 0x20, &bytes).unwrap();
        });
    }

    #[test]
    fn a_target_may_print_and_make_no_other_call() {
        let script =
            [("Hc-1", "OK"), ("c", "Fwrite,1,30,2"), ("m30,2", "6869"), ("F2", "Fopen,30/3,0,0"), ("F-1,1", "W07")];
        with_stub(&script, |stub| {
            assert_eq!(stub.resume(RUN, &|| false).unwrap(), Halt::Exited(7));
            assert_eq!(stub.take_printed(), b"hi");
        });
    }
}
