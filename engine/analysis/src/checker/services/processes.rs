//! Follows the processes: gives each address space its shadow, and tells of the order that their ends put cores in.
//!
//! This module must not know the guest's instructions, or any particular check.

use std::ops::Range;

use kscript_machine::observe::{Medium, Message};
use kscript_machine::{Address, CoreId, ProcessChange, Region, RegionKind, Register, Status, System};

use super::signals;
use crate::calls::CallStack;
use crate::checker::monitor::Monitor;
use crate::checker::thread::Thread;
use crate::context::{PerCore, SharedMemory, Space};
use crate::events::Event;
use crate::program::Program;
use crate::report::Shortfall;
use crate::shadow::{Marks, ShadowMemory, whole_pages};

fn bytes_of(region: &Region) -> Range<u64> {
    region.start.0..region.end().0
}

fn region_at(system: &System, core: CoreId, address: u64) -> Option<&Region> {
    let regions = system.regions_of(core);
    regions.get(regions.partition_point(|region| region.end().0 <= address)).filter(|it| it.start <= Address(address))
}

/// Returns the address space of a core whose program has just been loaded.
pub fn initial_space(system: &System, core: CoreId, program: Program) -> Space {
    let regions = || system.regions_of(core).iter();
    let local_regions = regions().filter(|region| region.kind == RegionKind::Local);
    let mut memory = ShadowMemory::new(&local_regions.map(|region| whole_pages(&bytes_of(region))).collect::<Vec<_>>());
    for region in regions() {
        memory.map(whole_pages(&bytes_of(region)), Some(Marks::NONE));
    }
    // Local memory and a board's RAM hold nothing, except where the ELF says so. A stack is marked frame by frame, and
    // all that Linux maps has a value.
    let holds_nothing = |region: &&Region| match region.kind {
        RegionKind::Stack(_) | RegionKind::Mapping { .. } => false,
        RegionKind::Segment { .. } => !program.has_library,
        RegionKind::Local | RegionKind::Buffer(_) => true,
    };
    for region in regions().filter(holds_nothing) {
        memory.map(bytes_of(region), Some(Marks::UNWRITTEN));
    }
    let is_mapped = |bytes: &&Range<u64>| {
        [bytes.start, bytes.end.wrapping_sub(1)]
            .into_iter()
            .all(|address| system.read(core, Address(address), &mut [0]).is_ok())
    };
    for bytes in program.extents.iter().filter(is_mapped) {
        memory.map(bytes.clone(), Some(Marks::NONE));
    }
    let constants =
        || regions().filter(|region| matches!(region.kind, RegionKind::Segment { write: false, .. })).map(bytes_of);
    for bytes in constants() {
        memory.map(bytes, Some(Marks::NO_WRITE));
    }
    for bytes in program.gaps.iter().filter(is_mapped) {
        memory.map(bytes.clone(), Some(Marks::NO_ACCESS));
    }
    let protected = constants().filter(|bytes| program.has_library && !bytes.is_empty()).collect();
    Space { protected, ..Space::new(system.space_of(core), program, memory, system.time()) }
}

/// Describes the program of a core's process as it is now.
fn describe(system: &System, core: CoreId, monitor: &Monitor) -> Program {
    let known = monitor.context().program();
    known.describer.as_ref().map_or_else(|| known.clone(), |describer| describer.describe(system, core))
}

/// Learns which objects the present core's process has mapped.
pub(super) fn update_program(system: &System, monitor: &mut Monitor) {
    let program = describe(system, monitor.context().now().core, monitor);
    monitor.context_mut().space_mut().code.update(program);
    monitor.emit(Event::ProgramChanged);
}

/// Follows a change that the present core has made to the processes.
pub(super) fn follow(system: &System, change: &ProcessChange, threads: &mut PerCore<Thread>, monitor: &mut Monitor) {
    match *change {
        ProcessChange::Forked { child } => fork(system, child, threads, monitor),
        ProcessChange::Executed { successor } => {
            end_process(system, threads, monitor);
            execute(system, successor, threads, monitor);
        }
        ProcessChange::Ended { .. } => {
            end_process(system, threads, monitor);
        }
        ProcessChange::SpaceFreed(space) => monitor.free_space(space),
        ProcessChange::Loaded(_) => update_program(system, monitor),
        ProcessChange::SignalDelivered { ref frame, interrupted_pc, interrupted_sp, .. } => {
            let thread = threads.select(monitor.context().now().core);
            signals::enter_handler(system, frame, [interrupted_pc.0, interrupted_sp.0], thread, monitor);
        }
        ProcessChange::SignalReturned { ref frame } => {
            signals::leave_handler(system, frame, threads.select(monitor.context().now().core), monitor);
        }
        ProcessChange::SignalDue(_) => {}
    }
}

/// Starts a child, which goes on from where the present core is.
fn fork(system: &System, child: CoreId, threads: &mut PerCore<Thread>, monitor: &mut Monitor) {
    let (parent, id) = (monitor.context().now().core, system.space_of(child));
    let is_lent = id == monitor.context().space().id;
    if !is_lent {
        let shares_memory = monitor.context().space().shares_writable_memory();
        if shares_memory {
            monitor.note_several_cores(true);
        }
        monitor.context_mut().memory_mut().recall_all();
        let space = monitor.context().space();
        let is_concurrent = shares_memory && space.is_concurrent;
        let copy = Space { id, cores: Vec::new(), made_at: system.time(), is_concurrent, ..space.clone() };
        monitor.context_mut().add_space(copy);
    }
    let thread = Thread { lender: is_lent.then_some(parent), ..threads.select(parent).clone() };
    *threads.reset(child) = thread;
    let calls = monitor.context().calls().clone();
    monitor.context_mut().start_core(child, id, calls);
    monitor.emit(Event::ProcessStarted(child));
    monitor.emit(Event::CoreStarted(child));
}

/// Starts the program that the present core has asked for, of which nothing is known yet.
fn execute(system: &System, core: CoreId, threads: &mut PerCore<Thread>, monitor: &mut Monitor) {
    let program = describe(system, core, monitor);
    if program.objects.iter().any(|object| object.is_stripped) {
        monitor.note_shortfall(Shortfall::StrippedProgram);
    }
    let [pc, sp] =
        [Register::Pc, Register::SP].map(|it| system.xlen().unsigned(system.register(core, it).unwrap_or(0)));
    let stack = region_at(system, core, sp).map_or(0..0, bytes_of);
    let calls = CallStack::new(program.owner_of(pc), program.id, stack, sp, system.time());
    threads.reset(core);
    monitor.context_mut().add_space(initial_space(system, core, program));
    monitor.context_mut().start_core(core, system.space_of(core), calls);
    monitor.emit(Event::ProcessStarted(core));
    monitor.emit(Event::CoreStarted(core));
}

/// Ends the other threads of the present core's process, and gives back an address space that was only lent.
fn end_process(system: &System, threads: &mut PerCore<Thread>, monitor: &mut Monitor) {
    let core = monitor.context().now().core;
    for other in monitor.context().space().cores.clone() {
        if other != core && system.status(other) == Status::Done {
            leave(system, other, monitor);
            monitor.emit(Event::CoreKilled(other));
            threads.remove(other);
        }
    }
    if let Some(lender) = threads.select(core).lender {
        monitor.emit(Event::Sent(core, Message::last(Medium::Vfork(lender))));
        monitor.emit(Event::Received(lender, Message::last(Medium::Vfork(lender))));
    }
}

/// Forgets the calls of a core that has ended. All that it has done comes before a wait for its process.
pub(super) fn leave(system: &System, core: CoreId, monitor: &mut Monitor) {
    if !system.is_first_process(core) {
        monitor.emit(Event::Sent(core, Message::last(Medium::Exit(system.pid_of(core)))));
    }
    monitor.context_mut().end_core(core);
}

/// Follows the pages that `mremap` has moved.
pub(super) fn move_memory(from: u64, to: &Range<u64>, monitor: &mut Monitor) {
    monitor.map(to.clone(), Some(Marks::NONE));
    monitor.context_mut().memory_mut().copy_pages(from, to.clone());
    let space = monitor.context_mut().space_mut();
    if let Some(&shared) = space.shared.get(&from).filter(|_| !to.is_empty()) {
        space
            .shared
            .insert(to.clone(), SharedMemory { base: shared.base.wrapping_add(to.start.wrapping_sub(from)), ..shared });
    }
}

/// Follows a mapping of memory that other processes may have too. Its bytes start at `offset` in `object`.
pub(super) fn share_memory(system: &System, bytes: &Range<u64>, object: u64, offset: u64, monitor: &mut Monitor) {
    if bytes.is_empty() {
        return;
    }
    let region = region_at(system, monitor.context().now().core, bytes.start);
    let is_writable = region.is_some_and(|region| matches!(region.kind, RegionKind::Mapping { write: true, .. }));
    let shared = SharedMemory { object, base: bytes.start.wrapping_sub(offset), is_writable };
    monitor.context_mut().space_mut().shared.insert(bytes.clone(), shared);
    if is_writable && monitor.context().has_other_spaces() {
        monitor.note_several_cores(true);
    }
}
