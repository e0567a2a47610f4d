//! What the model needs to know about one run of an instruction, besides the instruction itself.

use kscript_isa::{Flow, Operand};
use kscript_machine::observe::View;

use super::model::CoreModel;
use crate::guest::lanes::{active_count, active_runs, lane_address};

/// The facts about one run of an access or of a vector instruction.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    /// The address that the first active lane accesses.
    pub address: u64,
    /// `vl` and `vtype`, as `View::configuration` gives them.
    pub configuration: u64,
    /// The number of active lanes, unless they all are.
    pub lanes: Option<u32>,
    /// Whether the access is masked, strided or indexed, so that its lanes need not follow its first one.
    pub is_scattered: bool,
}

impl Sample {
    #[inline(always)]
    pub fn of_scalar(view: &View) -> Self {
        let row = view.op.row;
        let is_failing_store_conditional = row.flow == Flow::Atomic && !row.effects.reads_memory && !view.is_reserved();
        Self { address: view.address(), lanes: is_failing_store_conditional.then_some(0), ..Self::default() }
    }

    /// This also moves the high-water mark of local memory for the lanes after the first.
    #[inline(always)]
    pub fn of_vector(view: &View, core: &mut CoreModel) -> Self {
        let op = view.op;
        let is_access = matches!(op.row.flow, Flow::Load | Flow::Store);
        let is_scattered = is_access && (op.masked || op.row.form.rs2 != Operand::None);
        Self {
            address: if is_scattered { touch_lanes(view, core).unwrap_or(0) } else { view.address() },
            configuration: view.configuration(),
            lanes: op.masked.then(|| active_count(view)),
            is_scattered,
        }
    }
}

/// Returns the address of the first active lane. If that is in local memory, it notes how far the others reach.
#[inline(never)]
fn touch_lanes(view: &View, core: &mut CoreModel) -> Option<u64> {
    let form = &view.op.row.form;
    let is_indexed = matches!(form.rs2, Operand::Lanes(_));
    if !view.op.masked && !is_indexed && !core.is_local(view.address()) {
        return Some(view.address());
    }
    let operands = view.operands()?;
    let mut runs = active_runs(view, operands.rd.count).filter(|run| !run.is_empty()).peekable();
    let first = lane_address(view, &operands, runs.peek()?.start, 0);
    if core.is_local(first) {
        let lane_bytes = (operands.rd.width / 8 * usize::from(form.fields)) as u64;
        // Only an indexed access can reach furthest in the middle of a run.
        for lane in runs.flat_map(|run| if is_indexed { run } else { run.end - 1..run.end }) {
            core.touch(lane_address(view, &operands, lane, 0), lane_bytes);
        }
    }
    Some(first)
}
