//! Takes the problems that checks find, completes them from the context, and folds their repeats.
//!
//! It also remembers whether the run should pause for a new report. It must not know any particular check.

use std::ops::Range;

use kscript_machine::{CoreId, Time};
use rangemap::RangeSet;
use rustc_hash::FxHashMap;

use super::kind::{Kind, Kinds};
use super::overruns::Overruns;
use super::pending::PendingReports;
use super::problem::Problem;
use super::record::{Key, Log, Report};
use crate::context::{Block, Context};
use crate::guest::Moment;
use crate::program::Variable;

/// The limit bounds the reports' memory. It is far more than anyone reads, since a script may allow any number of them.
const MAX_REPORTS: usize = 100_000;

/// A reason why the checks may have missed something, such as a limit that they have reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortfall {
    /// Reports beyond this many have been dropped.
    Reports(usize),
    /// Some of the program's memory has no shadow.
    Memory,
    /// The race check has forgotten earlier accesses.
    Histories,
    /// A core had more than this many trace ids open at once, and the rest were not paired.
    Ranges(usize),
    /// A pointer was freed whose allocation was not seen, in a program whose allocator may have been inlined.
    UnseenAllocation,
    /// A block was freed by another family, in a program that may have replaced C++'s operators.
    UnknownOperators,
    /// A process has run a static executable that has no symbols.
    StrippedProgram,
    /// A process has described more than this many pools or stacks.
    Pools(usize),
    /// More undefined bytes have waited in pipes than can be followed.
    Pipes,
}

/// A problem of the present instruction, as a check describes it.
///
/// Two drafts become one report if they have the same kind, place, `other_place` and `object`.
pub struct Draft {
    pub kind: Kind,
    pub problem: Problem,
    /// The heap block that the problem is about.
    pub block: Option<Block>,
    /// The variable that an access starts in and runs out of.
    pub variable: Option<Variable>,
    /// The other place that has a part in the problem: a value's origin, a `free`, or the other side of a race.
    pub other_place: u64,
    /// What the problem is about, as [`Context::object_at`] numbers it.
    pub object: u64,
    /// An earlier time that would show the user more than the present does.
    pub shown_at: Option<Time>,
}

impl Draft {
    /// Describes a problem that is told apart by its place alone.
    pub fn new(kind: Kind, problem: Problem) -> Self {
        Self { kind, problem, block: None, variable: None, other_place: 0, object: 0, shown_at: None }
    }

    /// Describes a problem with the object at an address, which may be a heap block.
    pub fn about(kind: Kind, problem: Problem, context: &Context, address: u64, block: Option<Block>) -> Self {
        Self { block, object: context.object_at(address, block), ..Self::new(kind, problem) }
    }
}

/// All the reports of a run.
pub struct Reporter {
    wanted: Kinds,
    log: Log,
    pending: PendingReports,
    overruns: Overruns,
    has_dropped: bool,
    /// How many more times each core has switched its reports off than on, if it has.
    muted_cores: FxHashMap<CoreId, u64>,
    /// The addresses for which the program has switched the reports of forbidden accesses off.
    muted_bytes: RangeSet<u64>,
    pauses_at_reports: bool,
    is_pause_due: bool,
}

impl Reporter {
    /// Makes a reporter that drops every problem whose kind is not `wanted`.
    pub fn new(wanted: Kinds) -> Self {
        Self {
            wanted,
            log: Log::default(),
            pending: PendingReports::default(),
            overruns: Overruns::default(),
            has_dropped: false,
            muted_cores: FxHashMap::default(),
            muted_bytes: RangeSet::new(),
            pauses_at_reports: false,
            is_pause_due: false,
        }
    }

    #[inline(always)]
    pub fn wants(&self, kind: Kind) -> bool {
        self.wanted.has(kind)
    }

    /// Returns the reports so far, without the pending ones.
    pub fn reports(&self) -> &[Report] {
        self.log.reports()
    }

    pub fn shortfall(&self) -> Option<Shortfall> {
        self.has_dropped.then_some(Shortfall::Reports(MAX_REPORTS))
    }

    /// Reports a problem of the present instruction.
    ///
    /// Returns the stored problem if it is the first with its key, so that the check can add details that are costly.
    #[cold]
    pub fn report(&mut self, context: &Context, draft: Draft) -> Option<&mut Problem> {
        let is_at_muted_byte =
            matches!(draft.problem, Problem::Forbidden { address, .. } if self.muted_bytes.contains(&address));
        if is_at_muted_byte || self.muted_cores.contains_key(&context.now().core) {
            return None;
        }
        let (key, report) = self.complete(context, draft);
        let count_before = self.reports().len();
        let index = self.add(key, report.clone())?;
        self.overruns.note(key.symptom_of.unwrap_or(index), &report, key.place as u32);
        (index == count_before).then(|| &mut self.log.report_mut(index).problem)
    }

    /// Reports a problem that shows only now, but that an earlier instruction at `place` is to blame for.
    pub fn report_earlier(&mut self, context: &Context, kind: Kind, problem: Problem, place: u64) {
        let key = Key { kind, place, other_place: 0, object: 0, symptom_of: None };
        self.add(key, Report::new(kind, problem, context.now()));
    }

    /// Reports a leak, whose place is the allocation of `block`.
    pub fn report_leak(&mut self, context: &Context, problem: Problem, block: Block) {
        let mut report = Report::new(Kind::Leak, problem, context.now());
        report.shown = block.allocated;
        self.add(Key { kind: Kind::Leak, place: block.place, other_place: 0, object: 0, symptom_of: None }, report);
    }

    /// Switches a core's reports off, or takes one such switch back.
    pub fn mute_core(&mut self, core: CoreId, mutes: bool) {
        let count = self.muted_cores.remove(&core).unwrap_or(0).saturating_add_signed(if mutes { 1 } else { -1 });
        if count > 0 {
            self.muted_cores.insert(core, count);
        }
    }

    /// Switches the reports of forbidden accesses to some bytes off or on.
    pub fn mute_bytes(&mut self, bytes: Range<u64>, mutes: bool) {
        match mutes {
            _ if bytes.is_empty() => {}
            true => self.muted_bytes.insert(bytes),
            false => self.muted_bytes.remove(bytes),
        }
    }

    /// Holds back a problem with the values that the present instruction stores in `output_bytes`. It is reported when
    /// the launch ends, unless they have all been overwritten.
    pub fn report_unless_overwritten(&mut self, context: &Context, draft: Draft, output_bytes: &[Range<u64>]) {
        if self.wants(draft.kind) && !self.muted_cores.contains_key(&context.now().core) {
            let (key, report) = self.complete(context, draft);
            self.pending.add(output_bytes, key, report);
        }
    }

    /// Notes that bytes of an output have been given new values.
    #[inline]
    pub fn overwrite_output(&mut self, bytes: Range<u64>) {
        self.pending.overwrite(bytes);
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Returns what would be reported about the outputs' values if the launch ended now.
    pub fn pending(&self) -> Vec<Report> {
        self.pending.remaining_reports().into_iter().map(|(_, report)| report).collect()
    }

    /// Turns the pending reports into real ones, without a pause. Returns their bytes, with the core that stored each.
    pub fn settle_pending(&mut self) -> Vec<(CoreId, Range<u64>)> {
        let pending = std::mem::take(&mut self.pending);
        let was_pause_due = self.is_pause_due;
        for (key, report) in pending.remaining_reports() {
            self.add(key, report);
        }
        self.is_pause_due = was_pause_due;
        pending.remaining_bytes().collect()
    }

    /// Forgets all overruns, so that no report of a new launch is taken for a symptom of an earlier launch's.
    pub fn forget_overruns(&mut self) {
        self.overruns = Overruns::default();
    }

    /// Forgets the overruns into bytes that now belong to a new object.
    pub fn forget_overruns_into(&mut self, bytes: Range<u64>) {
        self.overruns.forget(bytes);
    }

    /// Sets whether each new report makes a pause due.
    pub fn pause_at_reports(&mut self, pauses: bool) {
        self.pauses_at_reports = pauses;
        self.is_pause_due = false;
    }

    #[inline(always)]
    pub fn is_pause_due(&self) -> bool {
        self.is_pause_due
    }

    /// Says whether a pause is due, which the caller must then make.
    #[inline(always)]
    pub fn take_pause(&mut self) -> bool {
        let is_due = self.is_pause_due;
        if is_due {
            self.is_pause_due = false;
        }
        is_due
    }

    fn complete(&self, context: &Context, draft: Draft) -> (Key, Report) {
        let Draft { kind, problem, block, variable, other_place, object, shown_at } = draft;
        let (now, frame, place) = (context.now(), context.frame(), context.place());
        let running_on = || {
            self.overruns
                .running_into(&problem, place as u32, frame.user_call_began)
                .filter(|_| kind == Kind::UseAfterFree)
        };
        let symptom_of = self.overruns.root_of(&problem, place as u32, frame.is_in_allocator).or_else(running_on);
        let mut report = Report::new(kind, problem, now);
        report.shown = Moment { time: shown_at.or(frame.tail_called_at).unwrap_or(now.time), ..now };
        report.block = block;
        report.variable = variable;
        report.call = frame.user_call_began;
        report.symptom_of = symptom_of;
        (Key { kind, place, other_place, object, symptom_of }, report)
    }

    /// Returns the index at which a report is kept or counted, unless it is not wanted or there is no room for it.
    fn add(&mut self, key: Key, report: Report) -> Option<usize> {
        if !self.wants(key.kind) {
            return None;
        }
        if !self.log.has(&key) {
            if self.reports().len() >= MAX_REPORTS {
                self.has_dropped = true;
                return None;
            }
            self.is_pause_due = self.pauses_at_reports;
        }
        Some(self.log.add(key, report))
    }
}

#[cfg(test)]
mod tests {
    use kscript_machine::Access;

    use super::*;
    use crate::program::Program;
    use crate::report::{Style, Use};
    use crate::shadow::{Origin, ShadowMemory};

    fn at(time: u64, pc: u64) -> Context {
        let mut context = Context::new(Program::default(), ShadowMemory::new(&[]));
        context.move_to(Time(time), pc);
        context
    }

    fn overrun(access: Access, address: u64) -> Draft {
        Draft::new(Kind::OutOfBounds, Problem::Forbidden { access, address, size: 4, style: Style::Word })
    }

    #[test]
    fn repeats_count_once_for_each_instruction_and_pause_only_the_first_time() {
        let mut reporter = Reporter::new(Kinds::ALL);
        reporter.pause_at_reports(true);
        let mut pauses = Vec::new();
        for (time, pc) in [(1, 0x10), (1, 0x10), (2, 0x10), (3, 0x20)] {
            reporter.report(&at(time, pc), overrun(Access::Write, 0x100));
            pauses.push(reporter.take_pause());
        }
        assert_eq!(pauses, [true, false, false, true]);
        assert_eq!(reporter.reports().iter().map(|report| report.count).collect::<Vec<_>>(), [2, 1]);
    }

    #[test]
    fn a_kind_that_is_not_wanted_is_dropped() {
        let mut reporter = Reporter::new(Kinds::ALL.without(Kind::OutOfBounds));
        assert!(reporter.report(&at(1, 0x10), overrun(Access::Read, 0x100)).is_none());
        assert!(reporter.reports().is_empty());
    }

    #[test]
    fn reading_back_what_an_overrun_wrote_is_its_symptom() {
        let mut reporter = Reporter::new(Kinds::ALL);
        reporter.report(&at(1, 0x10), overrun(Access::Write, 0x100));
        reporter.report(&at(2, 0x20), overrun(Access::Read, 0x102));
        reporter.report(&at(3, 0x30), overrun(Access::Read, 0x104));
        let roots: Vec<_> = reporter.reports().iter().map(|report| report.symptom_of).collect();
        assert_eq!(roots, [None, Some(0), None]);
    }

    #[test]
    fn a_pending_report_lasts_until_all_its_bytes_are_overwritten() {
        let mut reporter = Reporter::new(Kinds::ALL);
        let problem = Problem::Undefined { usage: Use::Output(0x100), origin: Origin::default() };
        let runs = [0x100..0x104, 0x108..0x10c];
        reporter.report_unless_overwritten(&at(1, 0x10), Draft::new(Kind::Uninitialized, problem), &runs);
        reporter.overwrite_output(0x100..0x10a);
        assert!(matches!(reporter.pending()[0].problem, Problem::Undefined { usage: Use::Output(0x10a), .. }));
        reporter.overwrite_output(0x10a..0x10c);
        assert!(reporter.settle_pending().is_empty() && reporter.reports().is_empty());
    }
}
