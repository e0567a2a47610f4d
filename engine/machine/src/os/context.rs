//! What a service may use while it serves one instruction, and how it says what becomes of that instruction.

use std::rc::Rc;
use std::slice;

use kscript_isa::abi;

use super::host::{
    Answer, Assertion, Dump, Effect, Event, Happening, Happenings, Outbox, Output, ProcessChange, Request,
};
use super::limits::{Limits, RLIM_INFINITY};
use super::wait::{Channel, Wait};
use crate::base::{Access, Clock, CoreId, Fault, ProcessId, Xlen};
use crate::hart::{Core, Cores, Register, Status};
use crate::memory::Memory;

/// The longest label, name, path or assertion that a guest can pass.
pub(super) const MAX_NAME: usize = 4096;

/// The size of an `ecall` in bytes.
pub(crate) const ECALL_LENGTH: u64 = 4;

/// What is left to do for an instruction that has been served, and that now retires.
#[derive(Debug, PartialEq)]
pub(crate) enum Completion {
    /// The core goes on with the next instruction.
    Next,
    /// The core goes on with the next instruction, but first lets the others have a turn.
    Yield,
    Jump(u64),
    /// The core takes this status, and keeps its pc until it is woken.
    Suspend(Status),
    /// The core ends with this exit code.
    ExitThread(u8),
    /// The first process has ended with this exit code, and so have its cores. Other processes go on.
    ExitFirstProcess(u8),
    /// Every core ends, with this exit code.
    ExitProgram(u8),
    /// The effects take place in order. Unless one faults, the register then gets its value.
    Effects {
        effects: Vec<Effect>,
        result: Option<(Register, u64)>,
    },
}

/// The reason that an instruction does not retire.
#[derive(Debug, PartialEq)]
pub(crate) enum Unserved {
    Fault(Fault),
    Assert(Assertion),
    /// The instruction needs an answer from outside, and will be served again from its start once it has one.
    Request(Request),
    /// The system call cannot finish yet, and will be served again from its start.
    Blocked(Wait),
}

impl From<Fault> for Unserved {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<Box<Fault>> for Unserved {
    fn from(fault: Box<Fault>) -> Self {
        Self::Fault(*fault)
    }
}

pub(crate) type Served<T> = Result<T, Unserved>;

/// What a system call leaves for the kernel to do once it has been served.
#[derive(Debug, PartialEq)]
pub(super) enum Deferred {
    Wake(Channel),
    Raise(u8),
    Warning(String),
}

/// A service's view of the machine: the cores, memory as the calling core sees it, the clock, and the way out to
/// the host.
pub(crate) struct Context<'a> {
    caller: CoreId,
    /// The number of cores that meet at a barrier.
    team_size: usize,
    clock: Clock,
    cores: &'a mut Cores,
    memory: &'a mut Memory,
    outbox: &'a mut Outbox,
    happenings: &'a mut Happenings,
    /// The answers that the instruction has been given and has not yet asked for in this attempt.
    answers: slice::Iter<'a, Answer>,
    /// What the system call waited for in its previous attempt.
    resumed: Option<Wait>,
    deferred: Vec<Deferred>,
    next_alarm: Option<u64>,
    limits: Option<Rc<Limits>>,
}

impl<'a> Context<'a> {
    /// Makes a context for the core that `memory` has selected. It has no answers yet.
    pub fn new(
        cores: &'a mut Cores,
        team_size: usize,
        clock: Clock,
        memory: &'a mut Memory,
        outbox: &'a mut Outbox,
        happenings: &'a mut Happenings,
    ) -> Self {
        Self {
            caller: memory.selected(),
            team_size,
            clock,
            cores,
            memory,
            outbox,
            happenings,
            answers: [].iter(),
            resumed: None,
            deferred: Vec::new(),
            next_alarm: None,
            limits: None,
        }
    }

    /// Supplies the answers to the requests that the instruction made in its earlier attempts.
    pub fn with_answers(self, answers: &'a [Answer]) -> Self {
        Self { answers: answers.iter(), ..self }
    }
}

/// These methods reach the cores and the clock.
impl Context<'_> {
    pub(super) fn caller(&self) -> CoreId {
        self.caller
    }

    /// Gives the calling core.
    pub(super) fn core(&self) -> &Core {
        &self.cores[self.caller]
    }

    pub(super) fn core_mut(&mut self) -> &mut Core {
        &mut self.cores[self.caller]
    }

    pub(super) fn cores(&self) -> &Cores {
        self.cores
    }

    pub(super) fn cores_mut(&mut self) -> &mut Cores {
        self.cores
    }

    pub(super) fn team_size(&self) -> usize {
        self.team_size
    }

    pub(super) fn xlen(&self) -> Xlen {
        self.core().xlen
    }

    pub(super) fn clock(&self) -> Clock {
        self.clock
    }

    /// Gives the caller's first `N` arguments, from `a0` on, as addresses and sizes.
    pub(super) fn arguments<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|n| self.core().x_unsigned(abi::A0 + n as u8))
    }

    /// Puts a call's result in `a0`.
    pub(super) fn set_result(&mut self, value: u64) {
        self.core_mut().set_x(abi::A0, value);
    }
}

/// These methods concern Linux's processes, and the calls that block.
impl Context<'_> {
    pub(super) fn process(&self) -> ProcessId {
        self.core().owner.process
    }

    /// Names the caller's address space. It differs from [`Self::process`] only in a child of `vfork`.
    pub(super) fn space(&self) -> ProcessId {
        self.core().owner.space
    }

    /// Gives the id that `getpid` returns.
    pub(super) fn pid(&self) -> u32 {
        self.core().owner.pid
    }

    /// Finds the live thread that a call names by its id, or by 0 for the caller.
    pub(super) fn named_thread(&self, id: u64) -> Option<CoreId> {
        if id as u32 == 0 { Some(self.caller) } else { self.cores.find_thread(id as u32) }
    }

    /// Gives what the call waited for, if it has blocked and is now served again.
    pub(super) fn resumed(&self) -> Option<&Wait> {
        self.resumed.as_ref()
    }

    /// Supplies what a system call may ask of the kernel through this context.
    pub(super) fn begin_call(&mut self, resumed: Option<Wait>, next_alarm: Option<u64>, limits: Rc<Limits>) {
        self.resumed = resumed;
        self.next_alarm = next_alarm;
        self.limits = Some(limits);
    }

    /// Gives the reading of the clock at which a timer goes off or another call's wait ends, whichever is first.
    pub(super) fn next_alarm(&self) -> Option<u64> {
        self.next_alarm
    }

    /// Gives the calling process's soft limit on a resource. Outside a system call there is none.
    pub(super) fn limit(&self, resource: usize) -> u64 {
        self.limits.as_ref().map_or(RLIM_INFINITY, |limits| limits.get(resource).soft)
    }

    /// Says whether a signal is due, so that the call will be interrupted if it blocks.
    pub(super) fn is_interrupted(&self) -> bool {
        self.core().has_signal
    }

    /// Has every call that waits on a channel served again.
    pub(super) fn wake(&mut self, channel: Channel) {
        self.deferred.push(Deferred::Wake(channel));
    }

    /// Sends a signal to the calling thread, which takes it when the call has returned.
    pub(super) fn raise(&mut self, signal: u8) {
        self.deferred.push(Deferred::Raise(signal));
    }

    /// Warns that something, such as "fcntl command 12", is not supported. Each text is shown only once in a run.
    pub(super) fn unsupported(&mut self, what: impl Into<String>) {
        self.warn(format!("{} is not supported", what.into()));
    }

    /// Warns the user. Each text is shown only once in a run.
    pub(super) fn warn(&mut self, text: String) {
        self.deferred.push(Deferred::Warning(text));
    }

    pub(super) fn take_deferred(&mut self) -> Vec<Deferred> {
        std::mem::take(&mut self.deferred)
    }
}

/// These methods reach guest memory. All but `peek` count as the guest's own accesses, which watchpoints see.
impl Context<'_> {
    pub(super) fn memory(&self) -> &Memory {
        self.memory
    }

    pub(super) fn memory_mut(&mut self) -> &mut Memory {
        self.memory
    }

    /// Reads `N` bytes that no watchpoint or observer should know of.
    pub(super) fn peek<const N: usize>(&self, address: u64) -> Result<[u8; N], Fault> {
        let mut bytes = [0; N];
        self.memory.peek(self.caller, address, &mut bytes)?;
        Ok(bytes)
    }

    /// Reads `N` fields as wide as a register that no watchpoint or observer should know of.
    pub(super) fn peek_words<const N: usize>(&self, address: u64) -> Result<[u64; N], Fault> {
        let size = self.xlen().bytes();
        let mut words = [[0; 8]; N];
        for (n, word) in words.iter_mut().enumerate() {
            self.memory.peek(self.caller, address.wrapping_add((n * size) as u64), &mut word[..size])?;
        }
        Ok(words.map(u64::from_le_bytes))
    }

    /// Reads bytes. The guest chooses their number, so the limit on output applies before any are allocated.
    pub(super) fn read_bytes(&mut self, address: u64, size: u64) -> Result<Vec<u8>, Fault> {
        self.memory.check(Access::Read, address, size)?;
        self.outbox.output().check_room(size)?;
        let mut bytes = vec![0; size as usize];
        self.memory.read(address, &mut bytes).map_err(|fault| *fault)?;
        Ok(bytes)
    }

    pub(super) fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.memory.write(address, bytes).map_err(|fault| *fault)
    }

    /// Reads `N` unsigned integers of `size` bytes each, which lie one after another.
    pub(super) fn read_fields<const N: usize>(&mut self, address: u64, size: usize) -> Result<[u64; N], Fault> {
        let bytes = self.read_bytes(address, (N * size) as u64)?;
        Ok(std::array::from_fn(|n| {
            let mut field = [0; 8];
            field[..size].copy_from_slice(&bytes[n * size..][..size]);
            u64::from_le_bytes(field)
        }))
    }

    /// Writes integers of `size` bytes each, one after another.
    pub(super) fn write_fields(&mut self, address: u64, size: usize, values: &[u64]) -> Result<(), Fault> {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(size)).collect();
        self.write_bytes(address, &bytes)
    }

    /// Reads `N` fields that are as wide as a register, like C's `long` and pointers.
    pub(super) fn read_words<const N: usize>(&mut self, address: u64) -> Result<[u64; N], Fault> {
        self.read_fields(address, self.xlen().bytes())
    }

    /// Writes fields that are as wide as a register.
    pub(super) fn write_words(&mut self, address: u64, values: &[u64]) -> Result<(), Fault> {
        self.write_fields(address, self.xlen().bytes(), values)
    }

    /// Reads a C string, or its first `limit` bytes. The terminator is left out.
    pub(super) fn read_string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>, Fault> {
        let mut string = Vec::new();
        while string.len() < limit {
            match self.memory.load::<u8>(address.wrapping_add(string.len() as u64)).map_err(|fault| *fault)? {
                0 => break,
                byte => string.push(byte),
            }
        }
        Ok(string)
    }

    /// Reads a C string that is only to be shown, such as a label.
    pub(super) fn read_name(&mut self, address: u64) -> Result<String, Fault> {
        Ok(String::from_utf8_lossy(&self.read_string(address, MAX_NAME)?).into_owned())
    }

    /// Does a service's work. If that succeeds, the observer is told of all the memory that it touched.
    pub(super) fn with_journal<T>(&mut self, work: impl FnOnce(&mut Self) -> Served<T>) -> Served<T> {
        if !self.happenings.is_recording() {
            return work(self);
        }
        self.memory.open_journal();
        let result = work(self);
        let touched = self.memory.close_journal();
        if result.is_ok() {
            for (access, bytes) in touched {
                self.tell(Happening::Touched { access, bytes });
            }
        }
        result
    }
}

/// These methods reach the host and the observer.
impl Context<'_> {
    /// Takes the next of the instruction's answers, or else pauses the run to ask for it. The instruction is then
    /// served again from its start, so a service should ask before it changes anything.
    pub(super) fn ask(&mut self, request: Request) -> Served<Answer> {
        self.answers.next().cloned().ok_or(Unserved::Request(request))
    }

    /// Has the run report an event.
    pub(super) fn report(&mut self, event: Event) {
        self.outbox.report(event);
    }

    /// Tells the observer, if there is one, what the service has done.
    pub(super) fn tell(&mut self, happening: Happening) {
        self.happenings.push(happening);
    }

    /// Tells both the observer and the caller of the run what the calling core has done to the processes.
    pub(super) fn announce(&mut self, change: ProcessChange) {
        self.tell(Happening::Process(change.clone()));
        self.report(Event::Process(self.caller, change));
    }

    /// Adds a line of the machine's own to standard error. It is lost if the output is at its limit.
    pub(super) fn trace(&mut self, line: &str) {
        _ = self.outbox.print(true, line.as_bytes());
    }

    pub(super) fn print(&mut self, to_stderr: bool, bytes: &[u8]) -> Result<(), Fault> {
        self.outbox.print(to_stderr, bytes)?;
        self.tell(Happening::Printed);
        Ok(())
    }

    pub(super) fn output_mut(&mut self) -> &mut Output {
        self.outbox.output_mut()
    }

    pub(super) fn dump(&mut self, dump: Dump) -> Result<(), Fault> {
        self.tell(Happening::Printed);
        self.outbox.output_mut().dump(dump)
    }
}
