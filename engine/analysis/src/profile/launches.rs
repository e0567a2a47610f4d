//! Sums the cores' figures for each launch, and divides a launch into the phases whose balance is weighed.
//!
//! This module must not know instructions, or why a core waits.

use kscript_machine::CoreId;

use super::balance::{Balance, Phase};
use super::counts::Counts;
use super::ledger::Ledger;
use super::model::CoreModel;

/// The figures of one launch.
#[derive(Clone, Debug, Default)]
pub struct Span {
    /// The cycle at which the launch starts.
    pub start: u64,
    /// The sum of the cores' counts, except that the cycles are those from the start to the last core's end.
    pub counts: Counts,
    /// The number of cores and threads that the launch has had.
    pub cores: u64,
    /// The cycles that the cores had between them. A thread has only those from its own start to its end.
    pub capacity: u64,
    pub balance: Balance,
}

/// The launch that is under way.
#[derive(Clone)]
struct OpenLaunch {
    launched: Vec<CoreId>,
    threads: Vec<CoreId>,
    /// The sum of all the cores' counts before the launch.
    counts_before: Counts,
    phase: Phase,
    balance: Balance,
}

impl OpenLaunch {
    /// Ends the phase at a cycle. The next one has those of its cores that stay.
    fn end_phase(&mut self, cycle: u64, cores: &mut [CoreModel], stays: impl Fn(CoreId) -> bool) {
        for id in self.phase.members() {
            cores[id.index()].settle();
        }
        self.phase.end(cycle, work_of(cores), &mut self.balance);
        self.phase = Phase::new(cycle, self.phase.members().filter(|&id| stays(id)), work_of(cores));
    }
}

/// The launches that have ended, and the one that is under way.
#[derive(Clone, Default)]
pub(super) struct Launches {
    spans: Vec<Span>,
    open: Option<OpenLaunch>,
}

impl Launches {
    /// Returns the cycles of the launches that have ended, which is when the next one starts.
    pub fn elapsed(&self) -> u64 {
        self.spans.last().map_or(0, |span| span.start + span.counts.cycles)
    }

    pub fn into_spans(self) -> Vec<Span> {
        self.spans
    }

    /// Begins a launch of cores that have just been started.
    pub fn begin(&mut self, launched: Vec<CoreId>, cores: &[CoreModel]) {
        let phase = Phase::new(self.elapsed(), launched.iter().copied(), work_of(cores));
        let balance = Balance::default();
        self.open = Some(OpenLaunch { launched, threads: Vec::new(), counts_before: total(cores), phase, balance });
    }

    /// Starts a new phase, since all the cores have left a barrier at this cycle.
    pub fn pass_barrier(&mut self, cycle: u64, cores: &mut [CoreModel]) {
        if let Some(launch) = &mut self.open {
            launch.end_phase(cycle, cores, |_| true);
        }
    }

    /// Starts a new phase if a core that is about to start a thread is the only one left.
    pub fn prepare_for_thread(&mut self, parent: CoreId, cores: &mut [CoreModel], has_ended: impl Fn(CoreId) -> bool) {
        let Some(launch) = &mut self.open else { return };
        let cycle = cores[parent.index()].clock();
        let is_gone = |id: CoreId| has_ended(id) && cores[id.index()].clock() <= cycle;
        if launch.phase.members().all(|id| id == parent || is_gone(id)) {
            launch.end_phase(cycle, cores, |id| id == parent);
        }
    }

    /// Adds a thread that has just been started.
    pub fn add_thread(&mut self, parent: CoreId, thread: CoreId, cores: &[CoreModel]) {
        if let Some(launch) = &mut self.open {
            launch.threads.push(thread);
            launch.phase.add_thread(parent, thread, work_of(cores));
        }
    }

    /// Ends the launch that is under way, if there is one. Unless it `is_over`, it is cut short.
    pub fn end(&mut self, cores: &mut [CoreModel], ledger: &mut Ledger, is_over: bool) {
        let Some(OpenLaunch { launched, threads, counts_before, phase, mut balance }) = self.open.take() else {
            return;
        };
        let members = || launched.iter().chain(&threads).map(|id| id.index());
        for index in members() {
            cores[index].finish(ledger);
        }
        let start = self.elapsed();
        let end = members().map(|index| cores[index].clock()).fold(start, u64::max);
        for index in members() {
            cores[index].end_launch(end, ledger);
        }
        if is_over {
            phase.end(end, work_of(cores), &mut balance);
        } else {
            phase.cut_short(end, &mut balance);
        }
        let thread_cycles: u64 = threads.iter().map(|id| cores[id.index()].lifetime()).sum();
        self.spans.push(Span {
            start,
            counts: Counts { cycles: end - start, ..total(cores).since(&counts_before) },
            cores: members().count() as u64,
            capacity: (end - start) * launched.len() as u64 + thread_cycles,
            balance,
        });
    }
}

fn total(cores: &[CoreModel]) -> Counts {
    cores.iter().map(|core| &core.totals().counts).sum()
}

fn work_of(cores: &[CoreModel]) -> impl Fn(CoreId) -> u64 {
    |id| cores[id.index()].totals().cycles.work()
}
