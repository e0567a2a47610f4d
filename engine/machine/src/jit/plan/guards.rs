//! Removes the run-time tests whose answers follow from earlier instructions of the same block.
//!
//! A block is entered only at its top, so one pass forwards finds all that is known at each instruction.

use super::ir::{
    Configure, Float, FloatSource, Instruction, Precision, RequestedLength, Scalar, ScalarRegister, ScalarSource, Step,
    Transfer, Vector, VectorOperation,
};
use crate::hart::vector::Vtype;

/// What is certain about the core at one point of a block.
#[derive(Default)]
pub struct Known {
    /// Whether each float register holds a NaN-boxed single.
    is_boxed: [bool; 32],
    rounds_to_nearest: bool,
    vstart_is_zero: bool,
    vtype: Option<Vtype>,
    vl: Option<usize>,
}

/// Removes the tests that are needless given what is known at the first step. Returns what is known after the last.
pub fn remove_repeats(steps: &mut [Step], mut known: Known) -> Known {
    for step in steps {
        known.advance_over(&mut step.instruction);
    }
    known
}

/// Keeps a test only if its fact is not known yet. After the test, the fact is known.
fn test_once(test: &mut bool, is_known: &mut bool) {
    if *test {
        *test = !*is_known;
        *is_known = true;
    }
}

impl Known {
    /// The part about scalar floats, which is all that the second copy of a loop takes over from the first.
    pub fn about_floats(self) -> Self {
        Self { is_boxed: self.is_boxed, rounds_to_nearest: self.rounds_to_nearest, ..Self::default() }
    }

    fn advance_over(&mut self, instruction: &mut Instruction) {
        match instruction {
            Instruction::CallHandlers(call) if call.changes_modes => *self = Self::default(),
            Instruction::CallHandlers(_) => {
                // A handler may write any float register, and a fault-only-first load shortens `vl`.
                self.is_boxed = [false; 32];
                self.vl = None;
            }
            Instruction::Access(access) => {
                if let Transfer::LoadFloat { rd } = access.transfer {
                    self.write_float(rd, access.bytes.into());
                }
            }
            Instruction::Float(float) => self.float(float),
            &mut Instruction::MoveToFloat { rd, bytes, .. } => self.write_float(rd, bytes),
            Instruction::Configure(configure) => self.configure(configure),
            Instruction::Vector(vector) => self.vector(vector),
            Instruction::StartStretch
            | Instruction::Nop
            | Instruction::Journal(_)
            | Instruction::Integer(_)
            | Instruction::MoveFromFloat { .. }
            | Instruction::ReadControl { .. }
            | Instruction::Branch(_)
            | Instruction::Select { .. }
            | Instruction::Jump(_)
            | Instruction::SetVxrm(_) => {}
        }
    }

    fn read_float(&mut self, source: &mut FloatSource) {
        test_once(&mut source.tests_boxing, &mut self.is_boxed[usize::from(source.register)]);
    }

    fn write_float(&mut self, register: u8, bytes: usize) {
        self.is_boxed[usize::from(register)] = bytes <= Precision::Single.bytes();
    }

    fn float(&mut self, float: &mut Float) {
        test_once(&mut float.tests_rounding_mode, &mut self.rounds_to_nearest);
        for source in &mut float.sources {
            self.read_float(source);
        }
        if !float.writes_integer() {
            self.write_float(float.rd, float.precision.bytes());
        }
    }

    fn configure(&mut self, configure: &mut Configure) {
        test_once(&mut configure.clears_vstart, &mut self.vstart_is_zero);
        self.vtype = Some(configure.vtype);
        self.vl = match configure.request {
            RequestedLength::Constant(vl) => Some(vl),
            RequestedLength::Unchanged => self.vl.filter(|&vl| vl <= configure.vlmax),
            RequestedLength::Register(_) => configure.expected.map(|expected| expected.vl),
        };
    }

    fn vector(&mut self, vector: &mut Vector) {
        let tests = &mut vector.tests;
        if tests.vtype == self.vtype {
            tests.vtype = None;
        }
        self.vtype = tests.vtype.or(self.vtype);
        test_once(&mut tests.vstart_is_zero, &mut self.vstart_is_zero);
        test_once(&mut tests.rounds_to_nearest, &mut self.rounds_to_nearest);
        vector.vl = self.vl;
        if let Some(Scalar { source: ScalarSource::Float(source), .. }) = vector.operation.scalar_mut() {
            self.read_float(source);
        }
        if let VectorOperation::Access { lanes, .. } | VectorOperation::Compute(lanes) = &mut vector.operation {
            lanes.length = lanes.length.or(self.vl);
        }
        match vector.operation {
            VectorOperation::Access { may_shorten: true, .. } => self.vl = None,
            VectorOperation::GetFirst { to: ScalarRegister::Float(rd), bytes, .. } => self.write_float(rd, bytes),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jit::plan::testing::plan;

    /// Whether the last instruction tests the rounding mode, and the boxing of each source.
    fn float_tests(words: &[u32]) -> (bool, Vec<bool>) {
        let Some(Instruction::Float(last)) = plan(words).steps.pop().map(|step| step.instruction) else {
            panic!("the last instruction is not translated")
        };
        (last.tests_rounding_mode, last.sources.iter().map(|source| source.tests_boxing).collect())
    }

    #[test]
    fn a_float_test_is_repeated_only_after_something_may_have_changed_its_answer() {
        const SUM: u32 = 0x00b5_7553; // fadd.s fa0, fa0, fa1
        assert_eq!(float_tests(&[SUM]), (true, vec![true, true]));
        assert_eq!(float_tests(&[SUM, SUM]), (false, vec![false, false]));
        assert_eq!(float_tests(&[SUM, 0x0005_3587, SUM]), (false, vec![false, true]), "fld fa1, 0(a0)");
        assert_eq!(float_tests(&[SUM, 0x0025_1073, SUM]), (true, vec![true, true]), "fsrm a0");
    }

    #[test]
    fn a_known_length_is_lost_at_a_load_that_may_shorten_it() {
        const CONFIGURE: u32 = 0xcd01_f057; // vsetivli zero, 3, e32, m1, ta, ma
        const SUM: u32 = 0x0221_80d7; // vadd.vv v1, v2, v3
        const FAULT_ONLY_FIRST: u32 = 0x0305_6207; // vle32ff.v v4, (a0)
        let block = plan(&[CONFIGURE, SUM, FAULT_ONLY_FIRST, SUM]);
        let sums = block.steps.iter().filter_map(|step| match &step.instruction {
            Instruction::Vector(vector) => match &vector.operation {
                VectorOperation::Compute(lanes) => Some((lanes.length, vector.tests.vtype)),
                _ => None,
            },
            _ => None,
        });
        assert_eq!(sums.collect::<Vec<_>>(), [(Some(3), None), (None, None)]);
    }
}
