//! Follows each vector instruction: on the extents if it meets no taint, and otherwise bit by bit.
//!
//! This module must not know any particular check.

use kscript_isa::Flow;
use kscript_machine::Access;
use kscript_machine::observe::{Scratch, Then, View};

use super::monitor::Monitor;
use super::vector_memory;
use crate::context::Context;
use crate::events::Event;
use crate::report::Kind;
use crate::shadow::{Plane, RegisterTaints, VectorTaints};
use crate::taint::{
    Footprints, Layout, Layouts, VectorFloats, lanes_divided_by_zero, propagate_vector, taint_vector_quotient,
};

/// What is kept from one vector instruction to the next, or from before one until it has run.
pub(super) struct VectorInstructions {
    footprints: Footprints,
    layouts: Layouts,
    floats: VectorFloats,
    /// Whether every run of every access is shown to the checks.
    is_thorough: bool,
}

impl VectorInstructions {
    pub fn new(follows_non_finite: bool, is_thorough: bool) -> Self {
        Self {
            footprints: Footprints::new(),
            layouts: Layouts::new(),
            floats: VectorFloats::new(follows_non_finite),
            is_thorough,
        }
    }

    /// Follows an instruction that reads no taint, given that its scalar registers are clean. Returns `None`, and
    /// changes nothing, if the instruction may be any other.
    #[inline(always)]
    pub fn before_if_clean(&mut self, view: &View, vectors: &mut VectorTaints, monitor: &mut Monitor) -> Option<Then> {
        let footprint = self.footprints.get(view)?;
        if !footprint.is_simple(view, &vectors.extents) {
            return None;
        }
        if is_watched_division(view, monitor)
            && lanes_divided_by_zero(view, self.layouts.get(view)?.operands()).next().is_some()
        {
            return None;
        }
        monitor.context_mut().move_to(view.time, view.op.pc);
        if let Some(access) = access_of(view)
            && vector_memory::follow_if_clean(view, access, footprint, &mut self.layouts, monitor)? == Then::Pause
        {
            return Some(Then::Pause);
        }
        let context = monitor.context();
        footprint.write(view, &mut vectors.extents, context.frame().vectors_live_since, || context.point());
        Some(self.answer_if_clean(view))
    }

    /// Says what to do with an instruction that reads no taint, and has been followed.
    #[inline(always)]
    pub fn answer_if_clean(&self, view: &View) -> Then {
        if self.floats.follows(view) { Then::RunAndShowUnlessFinite } else { Then::Run }
    }

    /// Prepares to judge the result of a float instruction that [`Self::before_if_clean`] has followed.
    #[inline]
    pub fn before_result(&mut self, view: &View) {
        if let Some(layout) = self.layouts.get(view) {
            self.floats.before(view, layout);
        }
    }

    /// Follows any vector instruction. An illegal one is left to fault.
    #[inline(never)]
    pub fn before(
        &mut self,
        view: &View,
        taints: &mut RegisterTaints,
        monitor: &mut Monitor,
        scratch: &mut Scratch,
    ) -> Then {
        let Some(layout) = self.layouts.get(view) else { return Then::Run };
        taints.vectors.unfold(layout.touched_registers());
        let mut is_paused = false;
        if let Some(access) = access_of(view) {
            let is_plain = !self.is_thorough && vector_memory::is_plain(view, access, layout.operands(), monitor);
            if !is_plain {
                monitor.emit(Event::VectorAccess(view, layout.operands()));
            }
            vector_memory::follow(view, access, layout.operands(), is_plain, taints, monitor);
            is_paused = monitor.take_pause();
        } else {
            propagate_vector(view, layout.operands(), taints, scratch);
            if is_watched_division(view, monitor) {
                taint_vector_quotient(view, layout.operands(), &mut taints.vectors, monitor.context().point());
            }
        }
        if !is_paused {
            taint_agnostic(view, layout, &mut taints.vectors, monitor.context());
        }
        taints.vectors.fold(layout.changed_registers());
        if is_paused { Then::Pause } else { self.floats.before(view, layout) }
    }

    /// Follows the result of a float instruction.
    #[inline(always)]
    pub fn after(&self, view: &View, taints: &mut RegisterTaints, context: &Context) {
        if let Some(layout) = self.layouts.just_used(view) {
            self.floats.after(view, layout, taints, || context.point());
        }
    }
}

#[inline(always)]
fn is_watched_division(view: &View, monitor: &Monitor) -> bool {
    view.op.row.opcode.divides_integers() && monitor.reporter().wants(Kind::DivideByZero)
}

#[inline(always)]
fn access_of(view: &View) -> Option<Access> {
    match view.op.row.flow {
        Flow::Load => Some(Access::Read),
        Flow::Store => Some(Access::Write),
        _ => None,
    }
}

#[inline(always)]
fn taint_agnostic(view: &View, layout: &Layout, vectors: &mut VectorTaints, context: &Context) {
    if layout.may_leave_bits() {
        layout.taint_agnostic(
            view,
            vectors.plane(Plane::Undefined),
            context.point(),
            context.frame().vectors_live_since,
        );
    }
}
