//! Follows what comes from outside the guest: launches, a script's writes and the debugger's notes.
//!
//! This module must not know the guest's instructions.

use std::ops::Range;

use kscript_isa::Format;
use kscript_machine::{CoreId, Hook, Input, Launch, RegionKind, Register, Status, System};

use super::monitor::Monitor;
use super::thread::Thread;
use crate::calls::CallStack;
use crate::context::{Buffer, PerCore, Purpose};
use crate::events::Event;
use crate::guest::bytes::span;
use crate::guest::registers::Slot;

use crate::shadow::{Marks, whole_pages};

/// Something that the debugger knows and the machine does not. A checker that replays the run needs these again.
pub enum Note {
    /// A script has made a buffer.
    Buffer(Buffer),
    /// The elements in `bytes` are structs. `is_padding` says which bytes of each may hold anything.
    Padding { bytes: Range<u64>, is_padding: Vec<bool> },
    /// The launched function gives its result in the low `size` bytes of a register.
    Result { register: Register, size: usize, format: Option<Format> },
}

/// Where the launched function gives its result.
#[derive(Clone, Copy)]
pub(super) struct LaunchResult {
    pub register: Register,
    pub size: usize,
    /// The format of the result, if it is a float.
    pub format: Option<Format>,
}

/// What the inputs have said about the present launch.
#[derive(Default)]
pub(super) struct Inputs {
    launch_result: Option<LaunchResult>,
}

impl Inputs {
    pub fn launch_result(&self) -> Option<LaunchResult> {
        self.launch_result
    }

    pub fn take_note(&mut self, note: &Note, monitor: &mut Monitor) {
        match *note {
            Note::Buffer(ref buffer) => {
                mark_buffer(buffer, monitor);
                let is_local = monitor.context().memory().is_local(buffer.bytes.start);
                monitor.context_mut().buffers_mut().add(buffer.clone(), is_local);
            }
            Note::Padding { ref bytes, ref is_padding } => {
                for (address, &is_padding) in bytes.clone().zip(is_padding.iter().cycle()) {
                    if is_padding {
                        monitor.edit_marks(span(address, 1), Marks::OUTPUT, Marks::NONE);
                    }
                }
            }
            Note::Result { register, size, format } => {
                self.launch_result = Some(LaunchResult { register, size, format })
            }
        }
    }

    /// Follows an input that the machine has just applied. Whatever a script writes counts as defined.
    pub fn take_input(&mut self, system: &System, input: &Input, threads: &mut PerCore<Thread>, monitor: &mut Monitor) {
        monitor.emit(Event::Input(system));
        if matches!(input, Input::Launch(_)) || system.is_over() {
            monitor.settle_outputs();
        }
        match *input {
            Input::Buffer { start, size, .. } => {
                monitor.map(whole_pages(&span(start.0, size)), Some(Marks::NO_ACCESS));
                monitor.map(span(start.0, size), Some(Marks::NONE));
            }
            Input::Write { core, address, ref bytes } => {
                let written = span(address.0, bytes.len() as u64);
                monitor.select(core);
                monitor.edit_marks(written.clone(), Marks::TAINTED, Marks::NONE);
                monitor.reporter_mut().overwrite_output(written);
            }
            Input::Register { core, register, .. } => {
                threads.select(core).taints.scalars.clear(Slot::of_register(register));
                if register == Register::SP {
                    monitor.select(core);
                    monitor.context_mut().calls_mut().selected_mut().note_stack_leap();
                }
            }
            Input::Vector { core, register, ref bytes } => {
                let start = usize::from(register) * system.vector_registers(core).len() / 32;
                threads
                    .select(core)
                    .taints
                    .vectors
                    .with_maps(|vectors| vectors.clear(8 * start..8 * (start + bytes.len())));
            }
            Input::Launch(ref launch) => {
                self.launch_result = None;
                begin_launch(system, launch, threads, monitor);
            }
            Input::Hook(Hook::Peripheral { start, size }) => monitor.map(span(start.0, size), Some(Marks::PERIPHERAL)),
            Input::Hook(_) | Input::Answer { .. } | Input::Signal(_) => {}
        }
    }
}

fn begin_launch(system: &System, launch: &Launch, threads: &mut PerCore<Thread>, monitor: &mut Monitor) {
    // The threads that outlive an earlier launch go on as they were. They are numbered after the launch's own cores.
    let is_live = |core: CoreId| !matches!(system.status(core), Status::Idle | Status::Done);
    let is_surviving_thread = |core: CoreId| core.0 >= launch.cores.end && is_live(core);
    let last_live = system.launched().filter(|&core| is_live(core)).last();
    let live_cores = launch.cores.start..last_live.map_or(launch.cores.end, |core| core.0 + 1);
    let first_core = CoreId(launch.cores.start);

    monitor.select(first_core);
    monitor.context_mut().memory_mut().reset_local_memory();
    monitor.reporter_mut().forget_overruns();
    monitor.note_several_cores(live_cores.len() > 1);
    monitor.emit(Event::Launch { system, launch, live_cores: &live_cores });
    monitor.context_mut().calls_mut().retain(is_surviving_thread);
    monitor.context_mut().space_mut().cores.retain(|&core| is_surviving_thread(core));
    threads.select(first_core);
    threads.retain(is_surviving_thread);

    let program = monitor.context().program();
    let (owner, path) = (program.owner_of(launch.entry.0), program.id);
    for core in launch.cores.clone().map(CoreId) {
        let sp = system.register(core, Register::SP).unwrap_or(0);
        let stack_top = system.stack_top(core).0;
        let stack = system.regions().iter().find(|region| region.kind == RegionKind::Stack(core));
        let stack_bottom = stack.map_or(sp, |stack| stack.start.0);
        let calls = CallStack::new(owner, path, stack_bottom..stack_top, sp, system.time());
        threads.reset(core).convention.follow_launch(system, core, launch.entry.0, calls.stack_leaps());
        monitor.select(core);
        monitor.context_mut().start_core(core, system.space_of(core), calls);
        // The launch has put its arguments there.
        monitor.edit_marks(sp..stack_top, Marks::TAINTED, Marks::NONE);
        monitor.emit(Event::CoreStarted(core));
    }

    // Local memory starts afresh with each launch, so the outputs in it must be marked again.
    for buffer in monitor.context().buffers().local_outputs().to_owned() {
        mark_buffer(&buffer, monitor);
    }
}

/// Marks a buffer's elements for its purpose. Its gaps and its slack may be read, and not written.
fn mark_buffer(buffer: &Buffer, monitor: &mut Monitor) {
    monitor.select(buffer.core);
    let slack = span(buffer.bytes.end, buffer.slack);
    if buffer.is_placed {
        monitor.edit_marks(slack, Marks::NO_READ, Marks::NONE);
        // Another buffer may lie in this one's gaps, and must keep its own marks.
        if !monitor.context().buffers().overlap(&buffer.bytes) {
            monitor.edit_marks(buffer.bytes.clone(), Marks::NONE, Marks::NO_WRITE);
        }
    } else {
        monitor.reuse(buffer.bytes.start..slack.end, Marks::NO_WRITE | Marks::UNWRITTEN);
    }
    let marks = match buffer.purpose {
        Purpose::Input => Marks::NO_WRITE,
        Purpose::Output => Marks::OUTPUT | Marks::UNWRITTEN,
        Purpose::Both => Marks::OUTPUT,
    };
    for run in buffer.runs() {
        monitor.reuse(run, marks);
    }
}
