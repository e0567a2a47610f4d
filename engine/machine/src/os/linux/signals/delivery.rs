//! Takes a thread into a signal's handler and out of it again, and turns faults into signals.
//!
//! Taking a signal is a step of its own between two instructions, and counts as one. A signal that would kill the first
//! process stops the run instead, and changes nothing. This module does not end a process: it only says that one dies.

use std::rc::Rc;

use kscript_isa::abi;

use super::frame::{self, Layout, Saved};
use super::{order, stack};
use crate::base::signal::{SIGSEGV, SIGSTOP, bit};
use crate::base::{Access, Address, FIRST_PID, Fault};
use crate::memory::{PAGE_SIZE, Region, RegionKind};
use crate::os::host::errno::EINTR;
use crate::os::host::{Happening, ProcessChange};
use crate::os::linux::result::Errno;
use crate::os::linux::tasks::Tasks;
use crate::os::linux::tasks::actions::{Action, Disposition, SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_RESTART};
use crate::os::linux::tasks::siginfo::{Siginfo, Source};
use crate::os::{Completion, Context, ECALL_LENGTH, Restart, Served, Wait};

/// A thread that enters this many handlers, with no instruction of its program between them, will never get on.
const MAX_HANDLERS_IN_A_ROW: u64 = 100_000;
/// This is `li a7, 139` and `ecall`, which call `rt_sigreturn`. Unwinders know a signal's frame by these very words.
const TRAMPOLINE_CODE: [u32; 2] = [0x08b0_0893, 0x0000_0073];

const SEGV_MAPERR: i32 = 1;
const SEGV_ACCERR: i32 = 2;
const BUS_ADRERR: i32 = 2;
/// This is `ILL_ILLOPC`, `TRAP_BRKPT` and `BUS_ADRALN`, for which Linux gives the address of the instruction.
const BAD_INSTRUCTION: i32 = 1;

/// What has become of a thread that had a signal to take.
pub enum Taken {
    /// The thread goes on from its pc, now or when its process is continued.
    Survived,
    /// The thread's process must now be ended by this signal. Nothing has been changed yet.
    Killed(u8),
}

/// Turns a fault of the calling thread's next instruction into a signal, which it takes in its next step. The fault
/// stands if it is none of Linux's, or if it would kill the first process.
pub fn raise_fault(tasks: &mut Tasks, cx: &mut Context, fault: Fault) -> Served<Completion> {
    let core = cx.caller();
    let Some(signal) = fault.signal() else { return Err(fault.into()) };
    if cx.pid() == FIRST_PID && !tasks.handles(cx.cores(), core, signal) {
        return Err(fault.into());
    }
    let (code, address) = match fault {
        Fault::Unmapped { access, address, size } => (SEGV_MAPERR, first_refused(cx, access, address, size)),
        Fault::Protected { access, address, size } => (SEGV_ACCERR, first_refused(cx, access, address, size)),
        Fault::PastEndOfFile { access, address, size } => (BUS_ADRERR, first_refused(cx, access, address, size)),
        _ => (BAD_INSTRUCTION, cx.core().pc),
    };
    // The instruction has not run, so it does not count as progress since the last handler.
    let retired = cx.core().retired;
    let thread = tasks.threads.get_mut(core);
    if thread.returned_at == Some(retired) {
        thread.returned_at = Some(retired + 1);
    }
    tasks.force(cx.cores_mut(), core, Siginfo::new(signal, code, Source::Fault { address }));
    Ok(Completion::Jump(cx.core().pc))
}

/// Gives the first byte of an access that memory refuses. A handler needs that to know which page to mend.
fn first_refused(cx: &Context, access: Access, Address(start): Address, size: u64) -> u64 {
    let next_page = |&address: &u64| (address | (PAGE_SIZE as u64 - 1)).checked_add(1);
    let mut starts = std::iter::successors(Some(start), next_page).take_while(|address| address - start < size);
    starts.find(|&address| cx.memory().check(access, address, 1).is_err()).unwrap_or(start)
}

/// Has the calling thread take a signal that waits for it.
pub fn take(tasks: &mut Tasks, cx: &mut Context, signal: u8) -> Served<Taken> {
    let (core, pid, clock) = (cx.caller(), cx.pid(), cx.clock());
    match tasks.processes[pid].actions.disposition(signal) {
        Disposition::Kill if pid == FIRST_PID => return Err(Fault::Signal(signal.into()).into()),
        Disposition::Kill => return Ok(Taken::Killed(signal)),
        Disposition::Ignore => _ = tasks.take_signal(cx.cores_mut(), clock, core, signal),
        Disposition::Stop => {
            tasks.take_signal(cx.cores_mut(), clock, core, signal);
            // No shell would continue an orphaned group, so only `SIGSTOP` stops one.
            if signal == SIGSTOP || !tasks.processes.is_orphaned(tasks.processes[pid].group) {
                tasks.stop(cx.cores_mut(), pid, signal);
            }
        }
        Disposition::Handle(action) => return enter_handler(tasks, cx, signal, action),
    }
    Ok(Taken::Survived)
}

fn enter_handler(tasks: &mut Tasks, cx: &mut Context, signal: u8, action: Action) -> Served<Taken> {
    let (core, pid, clock) = (cx.caller(), cx.pid(), cx.clock());
    let thread = tasks.threads.get(core);
    let in_a_row = if thread.returned_at == Some(cx.core().retired) { thread.handlers_in_a_row + 1 } else { 1 };
    if in_a_row > MAX_HANDLERS_IN_A_ROW {
        let what = "signal handlers in a row with no progress between them";
        return Err(Fault::Limit { what, limit: MAX_HANDLERS_IN_A_ROW }.into());
    }
    let start = match place_frame(tasks, cx, action) {
        Ok(start) => start,
        Err(fault) => return refuse_handler(tasks, cx, signal, fault),
    };
    let trampoline = map_trampoline(cx)?;
    let Some(info) = tasks.take_signal(cx.cores_mut(), clock, core, signal) else { return Ok(Taken::Survived) };
    order::note_taken(cx, &info);

    if let Some(result) = tasks.leave_call(core).and_then(|wait| interrupted_result(&wait, action)) {
        cx.set_result(result);
        cx.core_mut().pc += ECALL_LENGTH;
    }
    let (pc, sp) = (cx.core().pc, cx.core().x_unsigned(abi::SP));
    let thread = tasks.threads.get_mut(core);
    let mask = thread.traits.mask;
    let saved = Saved { stack: stack::describe(thread, sp), mask: thread.saved_mask.take().unwrap_or(mask) };
    thread.alternate_stack.take_if(|stack| stack.disarms);
    thread.handlers_in_a_row = in_a_row;
    let (bytes, frame) = frame::save(cx.core(), start, &info, &saved);
    cx.write_bytes(start, &bytes)?;

    if action.has(SA_RESETHAND) {
        Rc::make_mut(&mut tasks.processes[pid].actions).reset(signal);
    }
    tasks.set_mask(cx.cores_mut(), core, mask | action.mask | if action.has(SA_NODEFER) { 0 } else { bit(signal) });
    let registers = cx.core_mut();
    let context = start + Layout::of(registers).context() as u64;
    for (register, value) in (abi::A0..).zip([signal.into(), start, context]) {
        registers.set_x(register, value);
    }
    registers.set_x(abi::RA, trampoline);
    registers.set_x(abi::SP, start);
    registers.pc = action.handler & !1;
    registers.reservation = None;
    registers.v.vstart = 0;
    registers.signals_taken += 1;
    let (interrupted_pc, interrupted_sp) = (Address(pc), Address(sp));
    cx.announce(ProcessChange::SignalDelivered { signal, frame, interrupted_pc, interrupted_sp });
    Ok(Taken::Survived)
}

/// Gives what a blocked call returns when a handler interrupts it, or `None` if it starts again afterwards.
fn interrupted_result(wait: &Wait, action: Action) -> Option<u64> {
    let restarts = match wait.restart {
        Restart::Never => false,
        Restart::IfAsked => action.has(SA_RESTART),
        Restart::Always => true,
    };
    if wait.progress > 0 { Some(wait.progress) } else { (!restarts).then_some(Errno(EINTR).as_result()) }
}

/// Gives the address for a handler's frame, or the fault that writing it would raise.
fn place_frame(tasks: &Tasks, cx: &Context, action: Action) -> Result<u64, Fault> {
    let size = Layout::of(cx.core()).size(frame::uses_vectors(cx.core())) as u64;
    let sp = cx.core().x_unsigned(abi::SP);
    let alternate = tasks.threads.get(cx.caller()).alternate_stack;
    let top = match alternate {
        Some(stack) if action.has(SA_ONSTACK) && !stack.is_in_use(sp) => stack.start.wrapping_add(stack.size),
        _ => sp,
    };
    let start = cx.xlen().unsigned(top.wrapping_sub(size)) & !(frame::ALIGN as u64 - 1);
    if alternate.is_some_and(|stack| stack.is_in_use(sp) && !stack.is_in_use(start)) {
        return Err(Fault::Unmapped { access: Access::Write, address: Address(start), size });
    }
    cx.memory().check(Access::Write, start, size)?;
    Ok(start)
}

/// Deals with a signal whose frame does not fit on the stack. It becomes `SIGSEGV`, unless it is that already.
fn refuse_handler(tasks: &mut Tasks, cx: &mut Context, signal: u8, fault: Fault) -> Served<Taken> {
    let (core, clock) = (cx.caller(), cx.clock());
    if signal != SIGSEGV && tasks.handles(cx.cores(), core, SIGSEGV) {
        tasks.take_signal(cx.cores_mut(), clock, core, signal);
        tasks.force(cx.cores_mut(), core, Siginfo::from_kernel(SIGSEGV));
        Ok(Taken::Survived)
    } else if cx.pid() == FIRST_PID {
        Err(Fault::SignalFrame { signal, fault: fault.into() }.into())
    } else {
        Ok(Taken::Killed(SIGSEGV))
    }
}

/// Gives the trampoline's address. Its page is mapped on first use, so a program without handlers never sees it.
fn map_trampoline(cx: &mut Context) -> Result<u64, Fault> {
    let (start, size, core) = (frame::trampoline(cx.xlen()), PAGE_SIZE as u64, cx.caller());
    let kind = RegionKind::Mapping { read: true, write: false, execute: true };
    if cx.memory().check(Access::Execute, start, 1).is_err()
        && cx.memory_mut().map(Region { start: Address(start), size, kind })
    {
        cx.memory_mut().poke(core, start, TRAMPOLINE_CODE.map(u32::to_le_bytes).as_flattened())?;
        cx.tell(Happening::Mapped(start..start + size));
    }
    Ok(start)
}

/// Serves `rt_sigreturn`. A frame that is damaged raises `SIGSEGV`.
pub fn leave_handler(tasks: &mut Tasks, cx: &mut Context) -> Served<Completion> {
    let core = cx.caller();
    let read = |address, size| {
        let mut bytes = vec![0; size];
        cx.memory().peek(core, address, &mut bytes).ok().map(|()| bytes)
    };
    let mut registers = cx.core().clone();
    let Some((saved, frame)) = frame::restore(&mut registers, cx.core().x_unsigned(abi::SP), read) else {
        if cx.pid() == FIRST_PID && !tasks.handles(cx.cores(), core, SIGSEGV) {
            return Err(Fault::DamagedSignalFrame.into());
        }
        tasks.force(cx.cores_mut(), core, Siginfo::from_kernel(SIGSEGV));
        cx.set_result(0);
        return Ok(Completion::Next);
    };
    registers.reservation = None;
    let thread = tasks.threads.get_mut(core);
    thread.returned_at = Some(registers.retired + 1);
    // Linux passes over a stack that it cannot set.
    _ = stack::set(thread, registers.x_unsigned(abi::SP), saved.stack);
    *cx.core_mut() = registers;
    tasks.set_mask(cx.cores_mut(), core, saved.mask);
    cx.announce(ProcessChange::SignalReturned { frame });
    Ok(Completion::Jump(cx.core().pc))
}
