//! Tells translated code which instructions the checker must see, and takes those that it shows.
//!
//! What the code leaves out must be just what the interpreter's paths would do nothing for, or do as the rules say.

use std::ops::Range;
use std::rc::Rc;

use kscript_isa::{Flow, Linkage};
use kscript_machine::Time;
use kscript_machine::observe::{
    Concerns, PageMarks, QuietCalls, Recall, Rules, Screened, Then, Unseen, VectorConcerns, View,
};

use super::library::quiet_calls;
use super::{Checker, scalar, scalar_memory, vector_memory};
use crate::report::Kind;
use crate::shadow::{Marks, Origin};

impl Screened for Checker {
    #[inline(always)]
    fn rules(&self) -> Rules {
        let reporter = self.monitor.reporter();
        Rules {
            shows_non_finite: reporter.wants(Kind::Numeric),
            shows_division_by_zero: reporter.wants(Kind::DivideByZero),
            keeps_saved_registers: reporter.wants(Kind::Abi),
            ..Marks::rules(reporter.wants(Kind::Leak))
        }
    }

    #[inline(always)]
    fn concerns(&self, time: Time) -> Concerns {
        let context = self.monitor.context();
        let tainted = self.threads.selected().taints.scalars.tainted_registers();
        Concerns {
            registers: tainted | u64::from(!self.monitor.is_idle(time)),
            stack_ceiling: if context.space().pools.has_stacks() { 0 } else { context.calls().stack_ceiling() },
            call_state: quiet_calls::state(&self.threads.selected().convention, &self.monitor),
        }
    }

    #[inline(always)]
    fn watches_from(&self) -> Time {
        self.monitor.checks().watch_from()
    }

    fn is_quiet_jump(&self, pc: u64, target: u64) -> bool {
        self.monitor.context().space().code.is_inner_direct_jump(pc, target)
    }

    fn quiet_targets(&self, pc: u64) -> Range<u64> {
        self.monitor.context().space().code.inner_targets(pc)
    }

    #[inline(always)]
    fn before_jump(&mut self, view: &View) -> Then {
        self.monitor.context_mut().move_to(view.time, view.op.pc);
        if view.op.linkage() == Linkage::CALL {
            quiet_calls::learn(view, &mut self.monitor);
        }
        scalar::follow_jump(view, self.threads.selected_mut(), &mut self.monitor)
    }

    #[inline(always)]
    fn before_access(&mut self, view: &View) -> Then {
        let (thread, monitor) = (self.threads.selected_mut(), &mut self.monitor);
        if scalar_memory::is_plain_access(view, monitor) {
            return Then::Run;
        }
        monitor.context_mut().move_to(view.time, view.op.pc);
        if view.op.row.flow == Flow::Load {
            scalar::follow_load(view, thread, monitor)
        } else {
            scalar_memory::store(view, &mut thread.taints.scalars, monitor)
        }
    }

    #[inline(always)]
    fn before_vector(&mut self, view: &View) -> Option<Then> {
        self.before_clean_vector(view)
    }

    #[inline(always)]
    fn repeats_access(&mut self, view: &View, size: usize) -> bool {
        let monitor = &mut self.monitor;
        let address = view.address();
        monitor.watches_accesses(address)
            && match view.op.row.is_vector() {
                true => vector_memory::repeat_run(view, address, size, monitor),
                false => scalar_memory::repeat_access(view, monitor),
            }
    }

    #[inline(always)]
    fn quiet_calls(&self) -> &Rc<QuietCalls> {
        self.monitor.context().space().code.quiet_calls()
    }

    #[inline(always)]
    fn lend_marks(&mut self, address: u64, may_change: bool) -> Option<&PageMarks> {
        if self.monitor.watches_accesses(address) {
            return None;
        }
        self.monitor.context_mut().memory_mut().lend(address, may_change)
    }

    #[inline(always)]
    fn blank_marks(&self) -> &PageMarks {
        self.monitor.context().memory().blank_marks()
    }

    #[inline(always)]
    fn has_recall(&self) -> bool {
        self.monitor.context().memory().has_recall()
    }

    fn take_recall(&mut self) -> Option<Recall> {
        self.monitor.context_mut().memory_mut().take_recall()
    }

    #[inline(always)]
    fn vector_concerns(&self) -> VectorConcerns<'_> {
        let (extents, registers) = self.threads.selected().taints.vectors.extents.lend();
        let frame = self.monitor.frame();
        VectorConcerns {
            registers,
            extents,
            windows: self.monitor.checks().unwatched_lanes(),
            writer_tag: Origin::tag_of_tails(self.monitor.context().now().core, frame.path, frame.is_user_code),
            window_stamp: frame.user_call_began.0,
            call_state: quiet_calls::HAS_LIVE_VECTORS,
        }
    }

    fn before_fallback(&mut self, view: &View) -> Then {
        self.monitor.context_mut().move_to(view.time, view.op.pc);
        self.vector.answer_if_clean(view)
    }

    #[inline(always)]
    fn catch_up(&mut self, unseen: Unseen) {
        self.monitor.context_mut().calls_mut().selected_mut().note_lowest_sp(unseen.lowest_sp);
        if unseen.vector_results != 0 {
            let thread = self.threads.selected_mut();
            thread.taints.vectors.extents.note_results(unseen.vector_results);
            // Only their order among the open calls counts.
            let next = unseen.calls.first().map_or(unseen.now, |call| call.time);
            thread.convention.note_vector_results(unseen.vector_results, Time(next.0 - 1));
        }
        for call in unseen.calls {
            self.monitor.context_mut().open_quiet_call(call);
            self.threads.selected_mut().convention.follow_deferred_call(call, &self.monitor);
        }
        self.monitor.context_mut().calls_mut().selected_mut().note_quiet_return(unseen.latest_return);
    }
}
