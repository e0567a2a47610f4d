//! Follows each vector instruction, on a fast path if it meets no taint and on the general one otherwise.
//!
//! This module must not know any particular check.

use kscript_isa::Flow;
use kscript_machine::Access;
use kscript_machine::observe::{Scratch, Then, View};

use super::monitor::Monitor;
use super::vector_memory;
use crate::context::Context;
use crate::events::Event;
use crate::guest::bytes::span;
use crate::shadow::{Plane, RegisterTaints, VectorTaints};
use crate::taint::{Layout, Layouts, VectorFloats, propagate_vector};

/// What is kept from one vector instruction to the next, or from before one until it has run.
pub(super) struct VectorInstructions {
    layouts: Layouts,
    floats: VectorFloats,
}

impl VectorInstructions {
    pub fn new(follows_non_finite: bool) -> Self {
        Self { layouts: Layouts::new(), floats: VectorFloats::new(follows_non_finite) }
    }

    /// Follows an instruction that reads no taint and touches only plain memory, given that no scalar register is
    /// tainted. Returns `None`, and changes nothing, if the instruction may be any other.
    #[inline(always)]
    pub fn before_if_clean(&mut self, view: &View, taints: &mut RegisterTaints, monitor: &mut Monitor) -> Option<Then> {
        let layout = self.layouts.cached(view)?;
        let vectors = &mut taints.vectors;
        if layout.reads_taint(vectors.existing(Plane::Undefined)?)
            || vectors.existing(Plane::NonFinite).is_some_and(|map| layout.reads_taint(map))
        {
            return None;
        }
        if let Some(access) = access_of(view) {
            let address = view.address();
            let element_bytes = layout.operands().rd.width as u64 / 8;
            let size = layout.contiguous_bytes()?;
            if address & (element_bytes - 1) != 0
                || !monitor.is_plain_run(access, address, size)
                || !monitor.are_plain_lanes(view.op.pc, &span(address, size as u64))
            {
                return None;
            }
        }
        monitor.context_mut().move_to(view.time, view.op.pc);
        if let Some(map) = vectors.existing_mut(Plane::Undefined) {
            layout.clear_result(map);
        }
        if let Some(map) = vectors.existing_mut(Plane::NonFinite) {
            layout.clear_result(map);
        }
        taint_agnostic(view, layout, vectors, monitor.context());
        Some(self.floats.before(view, layout))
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
        if let Some(access) = access_of(view) {
            monitor.emit(Event::VectorAccess(view, layout.operands()));
            vector_memory::follow(view, access, layout.operands(), taints, monitor);
            if monitor.take_pause() {
                return Then::Pause;
            }
        } else {
            propagate_vector(view, layout.operands(), taints, scratch);
        }
        taint_agnostic(view, layout, &mut taints.vectors, monitor.context());
        self.floats.before(view, layout)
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
