//! The observer that profiles: hands each turn to its core's model, and each synchronisation to the cores that it
//! wakes.
//!
//! It must not know what any instruction costs.

use std::collections::BTreeMap;

use kscript_machine::observe::{Happening, News, Observer, Paused, Turn};
use kscript_machine::{
    Access, CoreId, Event, Input, Machine, ProcessChange, RegionKind, Register, Status, System, Time,
};

use super::instructions::{Counter, Unretired};
use super::journal::JournalCounter;
use super::launches::{Launches, Span};
use super::ledger::Ledger;
use super::model::{Core, CoreModel, Device, Registers, Signal, Synchronisation, Timing};
use super::programs::Programs;
use super::ranges::Ranges;
use super::segments::Segments;
use super::sites::Site;
use super::timeline::{Pipe, Stall, Timeline};

/// Everything that has been measured.
pub struct Measurements {
    /// The totals of each core, by its number.
    pub cores: Vec<Core>,
    /// The program that each core ran, by the core's number.
    pub programs: Vec<u32>,
    pub sites: Vec<Site>,
    /// The trace ranges, by their id and their core.
    pub ranges: BTreeMap<(i64, CoreId), Ranges>,
    /// One span for each launch.
    pub spans: Vec<Span>,
    pub timeline: Timeline,
    /// The limits that have been reached, in words.
    pub shortfalls: Vec<&'static str>,
}

/// The observer that measures a replay.
#[derive(Clone)]
pub struct Profiler {
    device: Device,
    programs: Programs,
    cores: Vec<CoreModel>,
    ledger: Ledger,
    /// These hold counts that the ledger has yet to be given.
    segments: Segments,
    sync: Synchronisation,
    launches: Launches,
    /// The last instruction of the turn that has just run.
    unretired: Unretired,
    last_to_run: CoreId,
    /// The number of instructions that have been counted.
    counted: Time,
    /// The time of the first launch that is not start-up code. What comes before it takes no cycles.
    first_launch: Time,
    /// Whether every core of the latest turn's launch has ended.
    is_over: bool,
}

impl Profiler {
    /// Makes a profiler for a machine that has not run yet.
    pub fn new(machine: &Machine, timing: Timing, mut programs: Programs, first_launch: Time) -> Self {
        Self {
            device: Device {
                timing,
                core_count: machine.system().core_count().into(),
                entries: programs.lend_entries(),
            },
            programs,
            cores: Vec::new(),
            ledger: Ledger::default(),
            segments: Segments::default(),
            sync: Synchronisation::default(),
            launches: Launches::default(),
            unretired: Unretired::default(),
            last_to_run: CoreId(0),
            counted: Time(0),
            first_launch,
            is_over: true,
        }
    }

    /// Returns the measurements as if every core ended here. `is_over` says whether they really have.
    pub fn measurements(mut self, is_over: bool) -> Measurements {
        self.launches.end(&mut self.cores, &mut self.ledger, is_over);
        let Ledger { mut sites, ranges, timeline } = self.ledger;
        self.segments.settle(&mut sites);
        let mut shortfalls = Vec::new();
        if sites.is_full() {
            shortfalls.push("there are too many chains of calls, so some instructions are counted under no caller");
        }
        if ranges.has_dropped() {
            shortfalls.push("there are too many different or open trace ranges, so some are not counted");
        }
        Measurements {
            cores: self.cores.into_iter().map(CoreModel::into_totals).collect(),
            programs: self.programs.into_list(),
            sites: sites.into_settled(),
            ranges: ranges.into_map(),
            spans: self.launches.into_spans(),
            timeline,
            shortfalls,
        }
    }

    fn begin_launch(&mut self, system: &System) {
        self.launches.end(&mut self.cores, &mut self.ledger, self.is_over);
        if self.counted == self.first_launch && self.launches.elapsed() > 0 {
            self.forget_cycles();
        }
        self.sync = Synchronisation::default();
        self.last_to_run = CoreId(0);
        for core in system.launched() {
            self.start_core(system, core, self.launches.elapsed());
        }
        self.launches.begin(system.launched().collect(), &self.cores);
    }

    /// Forgets the cycles of the start-up code, and keeps its exact counts.
    fn forget_cycles(&mut self) {
        for core in &mut self.cores {
            core.forget_cycles();
        }
        let mut sites = std::mem::take(&mut self.ledger.sites);
        self.segments.settle(&mut sites);
        sites.forget_cycles();
        self.ledger = Ledger { sites, ..Ledger::default() };
        self.launches = Launches::default();
    }

    fn start_core(&mut self, system: &System, core: CoreId, cycle: u64) {
        while self.cores.len() <= core.index() {
            let local_regions = system.regions().iter().filter(|region| region.kind == RegionKind::Local);
            let local_memory = local_regions.map(|region| region.start.0..region.end().0);
            self.cores.push(CoreModel::new(CoreId(self.cores.len() as u32), local_memory));
        }
        self.cores[core.index()].start(cycle, registers(system, core));
        let root = self.ledger.sites.root_of(self.programs.start(system, core));
        self.cores[core.index()].set_root(root);
    }

    /// Starts the core of a new thread or process, at its parent's cycle.
    fn spawn(&mut self, system: &System, parent: CoreId, child: CoreId) {
        let cycle = self.cores[parent.index()].clock();
        self.launches.prepare_for_thread(parent, &mut self.cores, |core| system.status(core) == Status::Done);
        self.start_core(system, child, cycle);
        self.launches.add_thread(parent, child, &self.cores);
    }

    fn follow_change(&mut self, system: &System, id: CoreId, change: &ProcessChange) {
        match *change {
            ProcessChange::Forked { child } => {
                self.spawn(system, id, child);
                if let Ok([parent, child]) = self.cores.get_disjoint_mut([id.index(), child.index()]) {
                    child.inherit_calls(parent);
                }
            }
            ProcessChange::Executed { successor } => self.spawn(system, id, successor),
            ProcessChange::SignalDelivered { interrupted_pc, .. } => {
                let return_address = system.signal_trampoline().0;
                let core = &mut self.cores[id.index()];
                core.enter_handler(registers(system, id), interrupted_pc.0, return_address, &mut self.ledger);
            }
            // A process that dies of a signal makes no system call, and may still wake its parent.
            ProcessChange::Ended { .. } => self.follow_system_call(system, id),
            _ => {}
        }
    }

    /// Counts the last instruction of a turn that has ended at `pc`, and says whether it was a call of the machine.
    fn end_turn(&mut self, system: &System, pc: u64) -> bool {
        let id = self.last_to_run;
        let unretired = std::mem::take(&mut self.unretired);
        let times = self.counted..system.time();
        self.counted = system.time();
        self.is_over = system.status(id) == Status::Done && system.is_over();
        Counter::new(&mut self.cores[id.index()], &mut self.ledger, &self.device, &mut self.sync, unretired).end_turn(
            times,
            pc,
            registers(system, id),
        )
    }

    fn follow(&mut self, system: &System, id: CoreId, happening: &Happening) {
        let (core, ledger) = (&mut self.cores[id.index()], &mut self.ledger);
        match *happening {
            Happening::Transfer(ref transfer) => {
                core.wait_for_vector_pipe(ledger);
                core.start_transfer(transfer, &self.device, ledger);
            }
            Happening::Awaited { tag } => {
                core.wait_for_vector_pipe(ledger);
                core.await_transfers(Some(tag), ledger);
            }
            Happening::Barrier => {
                core.block(Stall::Barrier, ledger);
                self.sync.arrive_at_barrier(id);
                if system.status(id) != Status::AtBarrier {
                    self.open_barrier();
                }
            }
            Happening::Signal(flag) => {
                core.wait_for_vector_pipe(ledger);
                let signal = core.signal();
                if let Some(waiter) = self.sync.signal(flag, signal) {
                    self.wake(waiter, Stall::Flag, signal);
                }
            }
            Happening::Wait(flag) => {
                core.block(Stall::Flag, ledger);
                if matches!(system.status(id), Status::AtFlag(_)) {
                    self.sync.await_signal(flag, id);
                } else {
                    let signal = self.sync.take_signal(flag);
                    self.wake(id, Stall::Flag, signal);
                }
            }
            Happening::Spawned(child) => self.spawn(system, id, child),
            Happening::Process(ref change) => self.follow_change(system, id, change),
            Happening::Touched { access: Access::Write, ref bytes } if system.status(id) == Status::Done => {
                core.wait_for_vector_pipe(ledger);
                self.sync.note_thread_exit(bytes.start, core.clock());
            }
            Happening::Mark { starts, pipe, id } => {
                let pipe = Pipe::ALL.get(pipe as usize).copied().unwrap_or(Pipe::Scalar);
                if starts { core.start_range(id, pipe, ledger) } else { core.stop_range(id, pipe, ledger) }
            }
            _ => {}
        }
    }

    /// Lets all the cores at the barrier go on, once the last of them has got there by its own clock.
    fn open_barrier(&mut self) {
        let waiting = self.sync.open_barrier();
        let last = waiting.iter().map(|core| self.cores[core.index()].signal()).max().unwrap_or_default();
        for core in waiting {
            self.wake(core, Stall::Barrier, last);
        }
        self.launches.pass_barrier(last.cycle + self.device.timing.sync_latency, &mut self.cores);
    }

    /// Follows a system call, which may have put its core to sleep or woken others.
    fn follow_system_call(&mut self, system: &System, id: CoreId) {
        let is_asleep = |core| match system.status(core) {
            Status::AtFutex(_) | Status::Asleep | Status::Blocked | Status::AwaitsSignal | Status::Stopped => true,
            Status::Idle | Status::Ready | Status::AtBarrier | Status::AtFlag(_) | Status::Done => false,
        };
        for woken in self.sync.wake_sleepers(|core| !is_asleep(core)) {
            self.wake(woken, Stall::Thread, self.cores[id.index()].signal());
        }
        if is_asleep(id) {
            self.cores[id.index()].block(Stall::Thread, &mut self.ledger);
            self.sync.add_sleeper(id);
        }
    }

    /// Lets a core go on, because of a signal from another.
    fn wake(&mut self, id: CoreId, stall: Stall, signal: Signal) {
        let core = &mut self.cores[id.index()];
        let waited = signal.cycle.saturating_sub(core.clock());
        core.unblock(stall, signal.cycle + self.device.timing.sync_latency, &mut self.ledger);
        self.cores[signal.core.index()].count_being_awaited(waited);
    }
}

fn registers(system: &System, core: CoreId) -> Registers {
    let [pc, sp] = [Register::Pc, Register::SP].map(|register| system.register(core, register).unwrap_or(0));
    Registers { pc, sp, vl: system.vector_length(core).map_or(0, |(vl, _)| vl) }
}

impl Observer for Profiler {
    fn turn(&mut self, turn: Turn) -> Paused {
        let id = turn.core();
        let previous = std::mem::replace(&mut self.last_to_run, id);
        // A core that its own alarm has woken goes on from where the last core to run has got to.
        if self.cores[id.index()].blocked_by() == Some(Stall::Thread) {
            self.sync.wake_sleepers(|core| core == id);
            self.wake(id, Stall::Thread, self.cores[previous.index()].signal());
        }
        self.programs.turn_to(id, &mut self.device.entries);
        let Self { cores, ledger, device, sync, segments, .. } = self;
        let counter = Counter::new(&mut cores[id.index()], ledger, device, sync, Unretired::default());
        let mut counter = JournalCounter::new(counter, segments);
        let paused = turn.run_journaled(&mut counter);
        self.unretired = counter.into_unretired();
        paused
    }

    fn notice(&mut self, system: &System, news: News) -> Option<Event> {
        match news {
            News::Input(Input::Launch(_)) => self.begin_launch(system),
            News::Input(Input::Hook(_)) => {
                self.segments.settle(&mut self.ledger.sites);
                self.ledger.sites.forget_costs();
            }
            News::Input(_) => {}
            News::Turn { core, pc, happenings, .. } => {
                // Taking a signal counts as an instruction, which is not the one that the signal comes before.
                let takes_signal = |it: &Happening| {
                    matches!(
                        it,
                        Happening::Process(ProcessChange::SignalDelivered { .. } | ProcessChange::Ended { .. })
                    )
                };
                let is_asynchronous = self.unretired.is_none() && happenings.iter().any(takes_signal);
                let is_system_call =
                    self.end_turn(system, if is_asynchronous { system.signal_trampoline().0 } else { pc });
                for happening in happenings {
                    self.follow(system, core, happening);
                }
                if is_system_call {
                    self.follow_system_call(system, core);
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::testing::{address_of, run};

    fn measure(code: &[u32]) -> Measurements {
        let programs = Programs::new(Vec::new(), std::rc::Rc::new(|_, _| 0));
        let (machine, _) = run(code, 1, |machine| Profiler::new(machine, Timing::default(), programs, Time(0)));
        machine.observer::<Profiler>().unwrap().clone().measurements(true)
    }

    #[test]
    fn a_function_has_its_own_sites_under_each_call() {
        let code = [
            0x0000_8413, // mv s0, ra
            0x00c0_00ef, // jal leaf
            0x0080_00ef, // jal leaf
            0x0004_0067, // jr s0
            0x0005_2583, // leaf: lw a1, 0(a0)
            0x0000_8067, // ret
        ];
        let sites = measure(&code).sites;
        let loads = sites.iter().filter(|site| site.pc == address_of(4));
        let by_caller: Vec<_> =
            loads.map(|site| (sites[site.caller as usize].pc, site.entered, site.counts.loaded)).collect();
        assert_eq!(by_caller, [(address_of(1), 1, 4), (address_of(2), 1, 4)]);
    }

    #[test]
    fn scalar_work_runs_beside_the_vector_pipe() {
        // The addition takes one cycle to start and 32 / 4 for its lanes, which hides the two instructions after it.
        let code = [
            0x0200_0593, // li a1, 32
            0x0d25_f057, // vsetvli zero, a1, e32, m4, ta, ma
            0x0284_0257, // vadd.vv v4, v8, v8
            0x0000_0593, // li a1, 0
            0x0000_8067, // ret
        ];
        let core = &measure(&code).cores[0];
        assert_eq!(
            (core.counts.integer_ops, core.cycles.busy[Pipe::Vector as usize], core.counts.cycles),
            (32, 9, 2 + 9)
        );
    }
}
