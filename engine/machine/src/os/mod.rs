//! Serves the instructions that hand control to the machine: calls, traps, and those that a script has hooked.
//!
//! A guest can ask for services through four interfaces: the calls of `kscript.h`, Linux's system calls, semihosting,
//! and Spike's host interface (HTIF). Each owns its state, and reaches the rest of the machine only through a
//! [`Context`]. None knows the scheduler, the DMA engines or the history. What a service needs of those, it asks for in
//! its [`Completion`].
//!
//! An instruction that fails, or that needs an answer from outside, has no effect and does not retire.

pub(crate) mod client_requests;
mod context;
pub(crate) mod header;
mod hooks;
pub(crate) mod host;
pub(crate) mod htif;
mod limits;
pub(crate) mod linux;
pub(crate) mod semihosting;
#[cfg(test)]
mod testing;
mod wait;

use std::ops::Range;

use kscript_isa::abi;
use kscript_isa::opcode::System;
use kscript_isa::{Opcode, decode};

pub(crate) use context::{Completion, Context, ECALL_LENGTH, Served, Unserved};
pub(crate) use wait::{Channel, Restart, Wait};

use crate::base::{Address, Config, CoreId, Fault, Time, Xlen};
use crate::devices::Hooks;
use crate::hart::{Exception, Status};
use crate::interpreter::fetch;
use crate::loader::{Image, SwbrkForm};
use crate::memory::{Memory, Watch, WatchHit};
use client_requests::{CLIENT_REQUEST, ClientRequests};
use host::Event;
use htif::Htif;
use linux::{Kernel, Mappings};
use semihosting::Semihosting;

/// The state of all the interfaces. It outlives launches, as a C library's own state does.
#[derive(Clone, PartialEq)]
pub(crate) struct Os {
    linux: Kernel,
    semihosting: Semihosting,
    client_requests: ClientRequests,
    /// Only a program that has a `tohost` symbol has this interface.
    htif: Option<Htif>,
    swbrk_form: SwbrkForm,
}

impl Os {
    pub fn new(image: &Image, config: &Config, processors: usize, stack_size: u64) -> Self {
        let mut linux = Kernel::new(config, image.xlen, processors, stack_size);
        *linux.mappings_mut() = Mappings::new(image, config);
        Self {
            linux,
            semihosting: Semihosting::default(),
            client_requests: ClientRequests::default(),
            htif: image.htif().map(Htif::new),
            swbrk_form: image.swbrk_form,
        }
    }

    pub fn mappings(&self) -> &Mappings {
        self.linux.mappings()
    }

    pub fn mappings_mut(&mut self) -> &mut Mappings {
        self.linux.mappings_mut()
    }

    /// Starts a launch, in which only the threads on the `lasting` cores go on.
    pub fn begin_launch(&mut self, cx: &mut Context, lasting: &Range<u32>, command_line: Option<&str>) {
        self.linux.begin_launch(cx, lasting);
        if let Some(htif) = &mut self.htif {
            htif.take_command();
        }
        if let Some(line) = command_line {
            self.semihosting.set_command_line(line);
        }
    }

    /// Forgets every thread, since the program has exited.
    pub fn end_program(&mut self) {
        self.linux.forget_threads();
    }

    pub fn linux(&self) -> &Kernel {
        &self.linux
    }

    pub fn linux_mut(&mut self) -> &mut Kernel {
        &mut self.linux
    }

    /// Serves the instruction `bits` at the caller's pc, which has either asked for that or raised `fault`.
    pub fn serve(&mut self, cx: &mut Context, hooks: &Hooks, bits: u32, fault: Option<Fault>) -> Served<Completion> {
        if let Some(fault) = fault {
            return hooks::serve_peripheral(cx, hooks, bits, &fault).unwrap_or_else(|| self.trap(cx, bits, fault));
        }
        if let Some(served) = hooks::serve_instruction(cx, hooks, bits) {
            return served;
        }
        if CLIENT_REQUEST.matches(bits) {
            return self.client_requests.serve(cx);
        }
        let Some(Opcode::System(opcode)) = decode(cx.xlen(), bits).map(|decoded| decoded.row.opcode) else {
            // The interpreter hands over no other instruction. Should it ever, the guest must not crash the host.
            return Ok(Completion::Yield);
        };
        match opcode {
            System::Ecall => self.ecall(cx),
            System::Ebreak => self.ebreak(cx, bits),
            System::Mret => Ok(Completion::Jump(cx.core_mut().return_from_trap())),
            System::Wfi => Ok(wait_for_interrupt(cx)),
        }
    }

    fn ecall(&mut self, cx: &mut Context) -> Served<Completion> {
        let number = cx.core().x(abi::A7);
        if let Some(call) = header::Call::of(number) {
            call.serve(cx)
        } else if cx.core().trap_vector().is_some() {
            Ok(Completion::Jump(cx.core_mut().enter_trap(Exception::ENVIRONMENT_CALL)))
        } else {
            cx.with_journal(|cx| self.linux.serve(cx, number))
        }
    }

    fn ebreak(&mut self, cx: &mut Context, bits: u32) -> Served<Completion> {
        let pc = cx.core().pc;
        if semihosting::is_call(cx) {
            cx.with_journal(|cx| self.semihosting.serve(cx, self.linux.files_mut()))
        } else if self.swbrk_form.matches(cx.peek(pc.wrapping_sub(4)).ok().map(u32::from_le_bytes)) {
            cx.report(Event::Swbrk(cx.caller(), Address(pc)));
            Ok(Completion::Next)
        } else {
            self.trap(cx, bits, Fault::Trap)
        }
    }

    /// Sends a fault to the core's own trap handler, or else to Linux, which may make a signal of it. Either counts as
    /// one instruction, so that a loop of faults still spends the run's budget.
    fn trap(&mut self, cx: &mut Context, bits: u32, fault: Fault) -> Served<Completion> {
        let core = cx.core_mut();
        let writes_memory = decode(core.xlen, bits).is_some_and(|decoded| decoded.row.effects.writes_memory);
        match Exception::of(&fault, core.pc, bits, writes_memory) {
            Some(exception) if core.handles_faults() => Ok(Completion::Jump(core.enter_trap(exception))),
            _ => self.linux.serve_fault(cx, fault),
        }
    }

    /// Gives the watch by which the machine notices HTIF commands. Its id must be [`htif::TOHOST`].
    pub fn htif_watch(&self) -> Option<Watch> {
        self.htif.as_ref().map(Htif::watch)
    }

    /// Takes a hit of that watch.
    pub fn note_htif_store(&mut self, hit: &WatchHit, now: Time) {
        if let Some(htif) = &mut self.htif {
            htif.note_store(hit, now);
        }
    }

    /// Gives the time at which an HTIF command is to be served.
    #[inline]
    pub fn next_htif_command(&self) -> Time {
        self.htif.as_ref().map_or(Time::NEVER, Htif::due)
    }

    /// Takes the HTIF command that waits, whether or not it is due.
    pub fn take_htif_command(&mut self) -> Option<htif::Command> {
        self.htif.as_mut()?.take_command()
    }

    /// Serves an HTIF command. The context's caller must be the core that wrote it.
    pub fn serve_htif(&mut self, cx: &mut Context, command: htif::Command) -> htif::Outcome {
        command.serve(cx, &mut self.linux)
    }
}

/// Serves `wfi`. There are no interrupts, so a loop of nothing but `wfi` ends the core. Any other gives up the turn.
fn wait_for_interrupt(cx: &Context) -> Completion {
    let pc = cx.core().pc;
    if jump_target(cx.memory(), cx.caller(), cx.xlen(), pc + 4) == Some(pc) {
        Completion::Suspend(Status::Done)
    } else {
        Completion::Yield
    }
}

/// Gives the target of the instruction at `pc`, if that is a direct, unconditional jump.
pub(crate) fn jump_target(memory: &Memory, core: CoreId, xlen: Xlen, pc: u64) -> Option<u64> {
    let jump = decode(xlen, fetch(memory, core, pc).ok()?)?;
    (jump.row.opcode == Opcode::Jal).then(|| pc.wrapping_add_signed(jump.immediate.into()))
}
