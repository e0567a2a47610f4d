//! Replays the run for the profiler, and keeps what makes the next profile cheaper. It words nothing.

use std::rc::Rc;

use kscript_analysis::profile::{Measurements, Profiler, Programs, Timing};
use kscript_machine::Position;

use super::coverage::{self, Coverage, RunCounts};
use super::figures::Profile;
use super::places::Places;
use crate::error::{Error, Result, refuse};
use crate::history::{Revision, Timeline};

/// The interrupt is polled after this many instructions of a replay.
const POLL_INTERVAL: u64 = 1 << 22;

/// A profiler that has seen the run up to a position, so that a profile after each of many launches replays each once.
struct Checkpoint {
    profiler: Box<Profiler>,
    position: Position,
    /// The revisions of the past and of the programs. The profiler does not know the functions of a later library.
    revision: (Revision, usize),
}

pub(crate) struct Profiling {
    timing: Timing,
    checkpoint: Option<Checkpoint>,
    /// The counts of the runs that restarts have dropped. They are kept only if coverage is wanted.
    restarted: Option<RunCounts>,
}

fn frontier(timeline: &Timeline, purpose: &'static str) -> Result<Position> {
    Ok(timeline.target_ref().log().ok_or(Error::NeedsSimulator(purpose))?.frontier())
}

impl Profiling {
    pub fn new(timing: Timing) -> Self {
        Self { timing, checkpoint: None, restarted: None }
    }

    pub fn timing(&self) -> &Timing {
        &self.timing
    }

    pub fn set_timing(&mut self, timing: Timing) {
        self.timing = timing;
        self.checkpoint = None;
    }

    /// Has what a restart drops from now on still count for the coverage.
    pub fn keep_coverage(&mut self) {
        self.restarted.get_or_insert_default();
    }

    /// Profiles the run up to the present position or, if it is `whole`, up to the frontier.
    pub fn profile(&mut self, timeline: &mut Timeline, whole: bool) -> Result<Profile> {
        let frontier = frontier(timeline, "a profile")?;
        let end = if whole { frontier } else { timeline.log()?.position() };
        let measured = self.measure(timeline, end)?;
        let places = Places::of_sites(timeline.stacks(), &measured.sites);
        let gaps = kscript_sdk::gaps(timeline.stacks().programs().first().image().bytes());
        let device_cores = timeline.target_ref().introspection().map_or(0, |it| it.device_cores());
        Ok(Profile::new(self.timing.clone(), device_cores, timeline.launches().all(), places, gaps, measured))
    }

    /// Returns the coverage up to the frontier.
    pub fn coverage(&mut self, timeline: &mut Timeline) -> Result<Coverage> {
        let mut counts = self.restarted.clone().unwrap_or_default();
        counts.add(&self.measure(timeline, frontier(timeline, "coverage")?)?.sites);
        Ok(coverage::collect(timeline.stacks().programs(), &counts))
    }

    /// Keeps the counts from `start` to the frontier, which a restart is about to drop.
    pub fn note_restart(&mut self, timeline: &mut Timeline, start: Position) -> Result<()> {
        if self.restarted.is_none() {
            return Ok(());
        }
        let before = self.measure(timeline, start)?;
        let whole = self.measure(timeline, frontier(timeline, "coverage")?)?;
        if let Some(counts) = &mut self.restarted {
            counts.add(&whole.sites);
            counts.subtract(&before.sites);
        }
        Ok(())
    }

    fn measure(&mut self, timeline: &mut Timeline, end: Position) -> Result<Measurements> {
        let revision = (timeline.changes().revision(), timeline.stacks().programs().revision());
        let checkpoint = self.checkpoint.take().filter(|it| it.revision == revision && it.position <= end);
        let (profiler, is_over) = timeline.excursion(|timeline| {
            timeline.go_to(checkpoint.as_ref().map_or_else(Position::default, |checkpoint| checkpoint.position))?;
            let profiler = match checkpoint {
                Some(checkpoint) => checkpoint.profiler,
                None => self.new_profiler(timeline)?,
            };
            Ok((replay(timeline, profiler, end)?, timeline.log()?.is_over()))
        })?;
        // A profiler is made with the time of the first launch, so one from before that cannot be used again.
        if !timeline.launches().is_empty() {
            self.checkpoint = Some(Checkpoint { profiler: profiler.clone(), position: end, revision });
        }
        Ok(profiler.measurements(is_over))
    }

    fn new_profiler(&self, timeline: &mut Timeline) -> Result<Box<Profiler>> {
        let known = timeline.stacks().programs().clone();
        let entries =
            known.all().map(|program| program.symbols().entries().map(|(_, code)| code.start).collect()).collect();
        let programs = Programs::new(entries, Rc::new(move |system, core| known.in_system(system, core).id().0));
        let first_launch = timeline.launches().beginning().time;
        Ok(timeline.observers()?.new_profiler(self.timing.clone(), programs, first_launch))
    }
}

/// Shows a profiler the run from the present position up to `end`, unless that is interrupted.
fn replay(timeline: &mut Timeline, mut profiler: Box<Profiler>, end: Position) -> Result<Box<Profiler>> {
    loop {
        let from = timeline.log()?.position();
        if from >= end {
            return Ok(profiler);
        }
        timeline.check_interrupt()?;
        let to = timeline.log()?.before_inputs(from.time.after(POLL_INTERVAL)).min(end);
        profiler = match timeline.observers()?.replay_for_profiler(profiler, to) {
            Some(profiler) if timeline.log()?.position() > from => profiler,
            _ => return refuse!("the run cannot be replayed beyond time {}", from.time.0),
        };
    }
}
