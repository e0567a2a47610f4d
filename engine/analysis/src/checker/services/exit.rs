//! Finds the moment at which each process ends of its own accord, and gathers the roots for a search for leaks.
//!
//! A process that is killed is not searched, since it had no chance to clean up. This module must not know the search.

use kscript_isa::abi::A7;
use kscript_machine::observe::{Arguments, View};
use kscript_machine::{CoreId, Register, System, Time};

use super::peek;
use crate::checker::monitor::Monitor;
use crate::checker::thread::Thread;
use crate::context::PerCore;
use crate::events::{Event, Roots};
use crate::report::Kind;

/// The number of the system call that ends only its own thread.
const EXIT_THREAD: u64 = 93;

/// The searches at the ends of processes.
#[derive(Default)]
pub(super) struct Exits {
    /// The time of the latest instruction that was to end a process. One that pauses is shown twice.
    searched_at: Option<Time>,
}

impl Exits {
    /// Searches the present core's process if this instruction is about to end it.
    pub fn before_call(&mut self, view: &View, threads: &PerCore<Thread>, monitor: &mut Monitor) {
        if !monitor.reporter().wants(Kind::Leak) || !matches!(view.deciding_arguments(), Arguments::ExitCode { .. }) {
            return;
        }
        let (core, cores) = (monitor.context().now().core, &monitor.context().space().cores);
        let others_go_on = view.x(A7) == EXIT_THREAD && cores.len() > 1 || threads.selected().lender.is_some();
        if self.searched_at.replace(view.time) == Some(view.time) || others_go_on {
            return;
        }
        let others = cores.iter().filter(|&&other| other != core).filter_map(|&other| threads.get(other));
        let own = (0..32).map(|number| view.xlen().unsigned(view.x(number)));
        let registers: Vec<_> = own.chain(others.flat_map(|thread| thread.last_registers.iter().copied())).collect();
        let word_bytes = view.xlen().bytes();
        let read_word = &|address| view.peek(address, word_bytes);
        monitor.emit(Event::LeakSearch(&Roots { read_word, word_bytes: word_bytes as u64, registers: &registers }));
    }

    /// Keeps the present core's registers, and searches a program that has ended in some other way than by a call.
    #[inline]
    pub fn end_turn(&mut self, system: &System, threads: &mut PerCore<Thread>, monitor: &mut Monitor) {
        if !monitor.reporter().wants(Kind::Leak) {
            return;
        }
        let now = monitor.context().now();
        if monitor.context().space().cores.len() > 1 {
            threads.select(now.core).last_registers = registers_of(system, now.core).collect();
        }
        let is_firmware = !monitor.context().program().has_library;
        if is_firmware && system.exit_code().is_some() && system.is_over() && self.searched_at != Some(now.time) {
            search_for_leaks(system, monitor);
        }
    }
}

fn registers_of(system: &System, core: CoreId) -> impl Iterator<Item = u64> {
    (0..32).map(move |number| system.xlen().unsigned(system.register(core, Register::X(number)).unwrap_or(0)))
}

/// Searches the present core's process, between two turns.
pub(super) fn search_for_leaks(system: &System, monitor: &mut Monitor) {
    let (core, word_bytes) = (monitor.context().now().core, system.xlen().bytes());
    let registers: Vec<_> =
        monitor.context().space().cores.iter().flat_map(|&live| registers_of(system, live)).collect();
    let read_word = &|address| peek(system, core, address, word_bytes);
    monitor.emit(Event::LeakSearch(&Roots { read_word, word_bytes: word_bytes as u64, registers: &registers }));
}
