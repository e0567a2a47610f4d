//! Finds the float results that need not be made RISC-V's canonical NaN.
//!
//! Arithmetic cannot tell one quiet NaN from another. So a result needs no test if only arithmetic sees it before it
//! is overwritten. That must happen within its stretch, since a run never pauses in the middle of one.

use super::ir::{Float, FloatOperation, Instruction, Step};

pub fn skip_unseen(steps: &mut [Step]) {
    for index in 0..steps.len() {
        let (earlier, later) = steps.split_at_mut(index + 1);
        if let Instruction::Float(float) = &mut earlier[index].instruction
            && is_overwritten_unseen(float, later)
        {
            float.canonicalizes_nan = false;
        }
    }
}

fn is_overwritten_unseen(float: &Float, later: &[Step]) -> bool {
    for step in later {
        match &step.instruction {
            Instruction::Integer(integer) if integer.is_cheap() => {}
            // With another precision or rounding mode, the later instruction could fault where this one did not.
            Instruction::Float(other)
                if is_arithmetic(other.operation)
                    && other.precision == float.precision
                    && other.tests_rounding_mode == float.tests_rounding_mode =>
            {
                if other.rd == float.rd {
                    return true;
                }
            }
            _ => return false,
        }
    }
    false
}

fn is_arithmetic(operation: FloatOperation) -> bool {
    use FloatOperation::{Add, Divide, Fused, Multiply, Subtract};
    matches!(operation, Add | Subtract | Multiply | Divide | Fused(_))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jit::plan::testing::plan;

    /// Whether the first of two sums into `fa0` is made canonical, with this instruction between them.
    fn canonicalizes_before(between: u32) -> bool {
        const SUM: u32 = 0x00b5_7553; // fadd.s fa0, fa0, fa1
        let Instruction::Float(first) = &plan(&[SUM, between, SUM]).steps[1].instruction else { panic!("not a sum") };
        first.canonicalizes_nan
    }

    #[test]
    fn only_a_result_that_something_can_see_is_made_canonical() {
        assert!(!canonicalizes_before(0x0015_0513), "addi a0, a0, 1");
        assert!(!canonicalizes_before(0x10a5_7653), "fmul.s fa2, fa0, fa0");
        assert!(canonicalizes_before(0x00a5_2027), "fsw fa0, 0(a0)");
        assert!(canonicalizes_before(0x20a5_1653), "fneg.s fa2, fa0");
        assert!(canonicalizes_before(0x0005_0863), "beqz a0, 16");
    }
}
