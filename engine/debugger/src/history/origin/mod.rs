//! Follows a value back through every copy, to the instruction that computed it or the input that gave it.
//!
//! It knows nothing of what an instruction does to a value: the tracer in `kscript-analysis` says that.

mod follow;
mod kernel;
mod step;
mod writer;

use kscript_analysis::Operand;
use kscript_tensor::DType;

use super::subject::{Located, Subject, locate};
use super::timeline::Timeline;
use crate::error::{Result, refuse};
pub(super) use follow::follow;
pub use step::{Step, StepKind};
pub(super) use writer::{Query, read_cell};

/// Returns the origin of a number. Every origin lists its newest step first.
pub(crate) fn of(timeline: &mut Timeline, subject: Subject) -> Result<Vec<Step>> {
    let Located { cell, dtype, .. } = locate(timeline, subject)?;
    let position = timeline.log()?.position();
    timeline.excursion(|timeline| follow(timeline, Query::new(cell, position), dtype))
}

/// Returns the origin of each operand of a step that computes.
pub(crate) fn of_operands(timeline: &mut Timeline, step: &Step) -> Result<Vec<Vec<Step>>> {
    let position = timeline.log()?.after_inputs(step.time);
    if timeline.changes().has_undone(step.revision(), step.time) {
        return refuse!("this step is no longer part of the run, since the past was changed before it");
    }
    timeline.excursion(|timeline| {
        let origin = |it: &Operand| follow(timeline, Query::new(it.cell.clone(), position), operand_dtype(it));
        step.operands().iter().map(origin).collect()
    })
}

/// Chooses how to show an operand. No instruction says whether an integer is signed, so one above a byte is taken to
/// be.
fn operand_dtype(Operand { cell, format }: &Operand) -> DType {
    const BF16_FRACTION_BITS: u32 = 7;
    let size = cell.bits.len().div_ceil(8).next_power_of_two() as u64;
    let float = match format {
        Some(format) if format.fraction_bits == BF16_FRACTION_BITS => Some(DType::Bf16),
        Some(_) => DType::float(size),
        None => None,
    };
    float.or(DType::integer(size, size > 1)).unwrap_or(DType::U64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::rig::Rig;
    use crate::target::fake::asm;

    #[test]
    fn a_value_is_followed_through_the_stack_to_the_addition_that_made_it() {
        let code = [asm::addi(14, 0, 40), asm::addi(15, 14, 2), asm::sd(15, 2, -8), asm::ld(10, 2, -8), asm::RET];
        let mut rig = Rig::launch(&code);
        rig.run(4);
        let steps = of(&mut rig.timeline(), Subject::Expression("$a0")).unwrap();
        let kinds: Vec<_> = steps.iter().map(|step| (step.kind, step.time.0)).collect();
        assert_eq!(kinds, [(StepKind::Load, 3), (StepKind::Store, 2), (StepKind::Compute, 1)]);
        assert_eq!(steps[2].value, kscript_tensor::Number::Integer(42));
    }
}
