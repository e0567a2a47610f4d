//! Follows what the machine does for a core at the end of a turn: system calls, transfers, signals, new threads and
//! processes, and the core's end.
//!
//! The checks see each happening first. This module then shows them the accesses that it involves, and moves the taint
//! of the data. It must not know the guest's instructions.

mod client;
mod exit;
mod pipes;
mod pools;
mod processes;
mod signals;

use std::ops::Range;

use kscript_machine::observe::{Happening, View};
use kscript_machine::{Access, Address, CoreId, Register, Status, System, Transfer};

pub use client::ClientAnswer;
pub(super) use client::answer;
use exit::Exits;
use pipes::Pipes;
pub(super) use processes::initial_space;

use super::inputs::LaunchResult;
use super::monitor::Monitor;
use super::thread::Thread;
use crate::calls::CallStack;
use crate::context::{PerCore, Phase};
use crate::events::{AtomicOrdering, Event, MemoryAccess, Shape};
use crate::guest::bytes::{low_bytes, span};
use crate::guest::registers::Slot;
use crate::report::{Style, Use};
use crate::shadow::{Marks, Plane, ScalarTaints, chunks};

/// What must be kept from one service to the next.
#[derive(Default)]
pub(super) struct Services {
    exits: Exits,
    pipes: Pipes,
}

impl Services {
    /// Follows an instruction that is about to be served, while its process's memory is sure to be there.
    #[inline(never)]
    pub fn before_call(&mut self, view: &View, threads: &PerCore<Thread>, monitor: &mut Monitor) {
        self.exits.before_call(view, threads, monitor);
    }

    /// Follows the happenings of the present core's last instruction in its turn.
    pub fn follow_turn(
        &mut self,
        system: &System,
        happenings: &[Happening],
        result: Option<LaunchResult>,
        threads: &mut PerCore<Thread>,
        monitor: &mut Monitor,
    ) {
        let core = monitor.context().now().core;
        let has_ended = system.status(core) == Status::Done;
        let prints = happenings.iter().any(|happening| matches!(happening, Happening::Printed));
        let is_waiting = monitor.context().space().phase == Phase::Waiting;
        for happening in happenings {
            monitor.emit(Event::Happening(system, happening));
            match *happening {
                Happening::Touched { .. } | Happening::Exited { .. } | Happening::Transfer(_) if is_waiting => {}
                // The system clears a word for a thread that has ended, which is no access of the thread's own.
                Happening::Touched { access: Access::Write, ref bytes } if has_ended => {
                    monitor.edit_marks(bytes.clone(), Marks::TAINTED, Marks::NONE)
                }
                Happening::Touched { access, ref bytes } => {
                    follow_access(system, access, bytes.clone(), prints, monitor)
                }
                Happening::Exited { ref bytes, asked } => {
                    if let Some(time) = asked {
                        let pc = monitor.context().pc();
                        monitor.context_mut().move_to(time, pc);
                    }
                    if let Some(origin) = monitor.context().read_taint(bytes.clone()).origins[Plane::Undefined] {
                        monitor.use_tainted(Plane::Undefined, Use::ExitCode, origin);
                    }
                }
                Happening::Mapped(ref bytes) => {
                    // What the allocator maps is out of bounds until it has made blocks of it.
                    let marks = if monitor.frame().is_in_allocator { Marks::NO_ACCESS } else { Marks::NONE };
                    monitor.map(bytes.clone(), Some(marks));
                }
                Happening::Unmapped(ref bytes) => {
                    monitor.map(bytes.clone(), None);
                    if monitor
                        .context()
                        .program()
                        .objects
                        .iter()
                        .skip(1)
                        .any(|it| it.span.start < bytes.end && bytes.start < it.span.end)
                    {
                        processes::update_program(system, monitor);
                    }
                }
                Happening::Moved { from, ref to } => processes::move_memory(from, to, monitor),
                Happening::Shared { ref bytes, object, offset } => {
                    processes::share_memory(system, bytes, object, offset, monitor)
                }
                Happening::Process(ref change) => processes::follow(system, change, threads, monitor),
                Happening::Sent(message) => monitor.emit(Event::Sent(core, message)),
                Happening::Received(message) => monitor.emit(Event::Received(core, message)),
                Happening::Closed(pipe) => self.pipes.forget(pipe),
                Happening::ClientRequest(request) => client::follow(system, request, monitor),
                Happening::Transfer(ref transfer) => follow_transfer(system, transfer, monitor),
                Happening::Spawned(child) => start_thread(system, child, threads, monitor),
                // These move no data.
                Happening::Printed
                | Happening::Awaited { .. }
                | Happening::Barrier
                | Happening::Signal(_)
                | Happening::Wait(_)
                | Happening::Mark { .. }
                | Happening::BadPointer(_)
                | Happening::Piped { .. }
                | Happening::LockUpdated(_)
                | Happening::Fault(_) => {}
            }
        }
        // These two must follow the writes of their bytes.
        for happening in happenings {
            match *happening {
                Happening::Piped { pipe, offset, access, ref bytes } => {
                    self.pipes.follow(pipe, offset, access, bytes, monitor)
                }
                Happening::LockUpdated(ref bytes) if !is_waiting && !has_ended => update_lock(bytes, monitor),
                _ => {}
            }
        }
        self.exits.end_turn(system, threads, monitor);
        if has_ended {
            processes::leave(system, core, monitor);
            monitor.emit(Event::CoreEnded);
            if let Some(result) = result {
                check_result(system, result, &threads.select(core).taints.scalars, monitor);
            }
            threads.remove(core);
        }
    }
}

/// Follows an access that the machine has made for a call. `prints` says whether the call prints what it reads.
fn follow_access(system: &System, access: Access, bytes: Range<u64>, prints: bool, monitor: &mut Monitor) {
    // Without a C library, the runtime hands the user's own data to the machine to print.
    let is_for_user = monitor.frame().acts_for_user || prints && !monitor.context().program().has_library;
    let style = if is_for_user { Style::Bulk } else { Style::Hidden };
    let marks = monitor.check_access(&MemoryAccess { access, bytes: bytes.clone(), style, shape: Shape::Service });
    if access == Access::Write {
        monitor.store_clean(bytes, marks);
    } else if prints && marks.has_any(Marks::TAINTED) {
        check_printed(system, bytes, monitor);
    }
}

fn update_lock(bytes: &Range<u64>, monitor: &mut Monitor) {
    let ordering = AtomicOrdering { acquires: true, releases: true };
    monitor.emit(Event::AtomicBegins { bytes, access: Access::Write, ordering });
    monitor.check_bytes(Access::Write, bytes.clone(), Style::Atomic);
    monitor.emit(Event::AtomicEnds);
}

fn check_printed(system: &System, bytes: Range<u64>, monitor: &mut Monitor) {
    let size = bytes.end - bytes.start;
    // The device's `printf` reads each double by itself.
    let double = if size == 8 { peek(system, monitor.context().now().core, bytes.start, 8) } else { None };
    let is_non_finite = double.is_some_and(|bits| !f64::from_bits(bits).is_finite());
    for (offset, length) in chunks(size) {
        let origins = monitor.context().read_taint(span(bytes.start + offset, length as u64)).origins;
        if let Some(origin) = origins[Plane::Undefined] {
            monitor.use_tainted(Plane::Undefined, Use::Printed, origin);
        }
        if is_non_finite && let Some(origin) = origins[Plane::NonFinite] {
            monitor.use_tainted(Plane::NonFinite, Use::Printed, origin);
        }
    }
}

/// Follows all of a transfer when it starts. That gives the same as its landing would, unless there is a race, and so
/// no verdict depends on when it lands.
fn follow_transfer(system: &System, transfer: &Transfer, monitor: &mut Monitor) {
    let style = Style::Transfer { tag: transfer.tag };
    let core = monitor.context().now().core;
    for (to, from) in transfer.each_row() {
        let source_marks = monitor.check_bytes(Access::Read, span(from, transfer.row_bytes), style);
        let target_marks = monitor.check_bytes(Access::Write, span(to, transfer.row_bytes), style);
        if !source_marks.has_any(Marks::TAINTED) {
            monitor.store_clean(span(to, transfer.row_bytes), target_marks);
            continue;
        }
        for (offset, length) in chunks(transfer.row_bytes) {
            let taint = monitor.context().read_taint(span(from + offset, length as u64));
            let data = |within: u64, size| peek(system, core, from + offset + within, size);
            monitor.store_tainted(span(to + offset, length as u64), target_marks, &taint, &data);
        }
    }
}

/// Starts a thread, which has a copy of its parent's scalar registers.
fn start_thread(system: &System, child: CoreId, threads: &mut PerCore<Thread>, monitor: &mut Monitor) {
    let context = monitor.context();
    let scalars = threads.select(context.now().core).taints.scalars.clone();
    let thread = threads.reset(child);
    thread.taints.scalars = scalars;
    thread.has_run_unseen = context.space().phase == Phase::Waiting;
    let (program, sp) = (context.program(), system.register(child, Register::SP).unwrap_or(0));
    let calls = CallStack::of_thread(
        program.owner_of(context.pc()),
        program.id,
        system.xlen().unsigned(sp),
        context.now().time,
    );
    monitor.context_mut().start_core(child, system.space_of(child), calls);
    monitor.note_several_cores(true);
    monitor.emit(Event::CoreStarted(child));
}

/// Checks the result of a core that has ended, if it has returned one to the script.
fn check_result(system: &System, result: LaunchResult, scalars: &ScalarTaints, monitor: &mut Monitor) {
    let core = monitor.context().now().core;
    // A script gets the result of the launch's first core.
    if monitor.context().pc() != system.return_address().0 || system.launched().next() != Some(core) {
        return;
    }
    let taint = scalars[Slot::of_register(result.register)];
    let value = system.register(core, result.register).unwrap_or(0);
    if let Some(origin) = taint.origin_within(Plane::Undefined, low_bytes(result.size)) {
        monitor.use_tainted(Plane::Undefined, Use::Result, origin);
    } else if let Some(origin) = taint.origin(Plane::NonFinite)
        && result.format.is_some_and(|format| !format.is_finite(value))
    {
        monitor.use_tainted(Plane::NonFinite, Use::Result, origin);
    }
}

/// Reads up to eight bytes of memory as a core sees it, if they are mapped.
fn peek(system: &System, core: CoreId, address: u64, size: usize) -> Option<u64> {
    let mut bytes = [0; 8];
    system.read(core, Address(address), &mut bytes[..size]).ok()?;
    Some(u64::from_le_bytes(bytes))
}
