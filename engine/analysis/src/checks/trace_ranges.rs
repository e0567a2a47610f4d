//! The `unpaired-trace` check: a `TRACE_START` without its `TRACE_STOP` on the same core, or the reverse.
//!
//! It must not know the profiler, which measures those ranges, or any other check.

use kscript_machine::CoreId;
use kscript_machine::observe::Happening;
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::events::{Check, Event};
use crate::guest::Moment;
use crate::report::{Draft, Kind, Kinds, Problem, Reporter, Shortfall};

/// One core may have this many ids open at once.
const MAX_OPEN_IDS: usize = 1 << 16;

/// The ranges with one id that a core has open.
struct OpenRanges {
    count: u64,
    first_start: Moment,
    first_place: u64,
}

/// The check for trace marks that lack their partners.
#[derive(Default)]
pub struct TraceRangesCheck {
    /// Each core's open ranges, by their ids.
    open: FxHashMap<CoreId, FxHashMap<i64, OpenRanges>>,
    has_dropped_start: bool,
}

impl Check for TraceRangesCheck {
    fn new(_: &Context, _: Kinds) -> Self {
        Self::default()
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        match event {
            Event::CoreStarted(core) => {
                self.open.remove(&core);
            }
            Event::Happening(_, &Happening::Mark { starts: true, id, .. }) => self.start(id, context),
            Event::Happening(_, &Happening::Mark { starts: false, id, .. }) => self.stop(id, context, reporter),
            Event::CoreEnded => self.report_open_ranges(context, reporter),
            _ => {}
        }
    }

    fn shortfall(&self) -> Option<Shortfall> {
        self.has_dropped_start.then_some(Shortfall::Ranges(MAX_OPEN_IDS))
    }
}

impl TraceRangesCheck {
    fn start(&mut self, id: i64, context: &Context) {
        let open = self.open.entry(context.now().core).or_default();
        if let Some(ranges) = open.get_mut(&id) {
            ranges.count += 1;
        } else if open.len() < MAX_OPEN_IDS {
            open.insert(id, OpenRanges { count: 1, first_start: context.now(), first_place: context.place() });
        } else {
            self.has_dropped_start = true;
        }
    }

    fn stop(&mut self, id: i64, context: &Context, reporter: &mut Reporter) {
        let open = self.open.entry(context.now().core).or_default();
        if let Some(ranges) = open.get_mut(&id) {
            ranges.count -= 1;
            if ranges.count == 0 {
                open.remove(&id);
            }
        } else if !self.has_dropped_start {
            reporter.report(context, Draft::new(Kind::UnpairedTrace, Problem::Unpaired { id, started: None }));
        }
    }

    fn report_open_ranges(&mut self, context: &Context, reporter: &mut Reporter) {
        let mut open = Vec::from_iter(self.open.remove(&context.now().core).unwrap_or_default());
        open.sort_by_key(|(_, ranges)| ranges.first_start.time);
        for (id, ranges) in open {
            let problem = Problem::Unpaired { id, started: Some(ranges.first_start) };
            reporter.report_earlier(context, Kind::UnpairedTrace, problem, ranges.first_place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::Program;
    use crate::shadow::ShadowMemory;

    #[test]
    fn starts_and_stops_pair_up_by_id_within_one_core() {
        let mut context = Context::new(Program::default(), ShadowMemory::new(&[]));
        let (mut check, mut reporter) = (TraceRangesCheck::default(), Reporter::new(Kinds::ALL));
        for id in [1, 1, 2] {
            check.start(id, &context);
        }
        for id in [1, 2] {
            check.stop(id, &context, &mut reporter);
        }
        context.select(CoreId(1));
        context.move_to(kscript_machine::Time(1), 0x10);
        check.stop(1, &context, &mut reporter);
        context.select(CoreId(0));
        check.observe(Event::CoreEnded, &context, &mut reporter);
        let problems: Vec<_> = reporter.reports().iter().map(|report| &report.problem).collect();
        assert!(matches!(
            problems[..],
            [Problem::Unpaired { id: 1, started: None }, Problem::Unpaired { id: 1, started: Some(_) }]
        ));
    }
}
