//! Picks the guest registers that a region keeps in host registers. It knows only how many of those there are.
//!
//! A jump between two regions with different choices must store and load them all. So most regions share one common
//! choice, and a region gets its own only if it has a loop that gains from it, or vector code that needs the room.

use std::cmp::Reverse;

use kscript_isa::{Opcode, Operand};

use super::ir::{Allocation, Resident};
use super::region::SourceBlock;
use super::target::Host;
use crate::hart::DISCARD;
use crate::interpreter::Op;

/// The registers that compilers use most: `sp`, `s0`, `s1` and `a0` to `a5`.
const COMMON_INTEGERS: [u8; 9] = [2, 8, 9, 10, 11, 12, 13, 14, 15];

/// How a region uses the 32 registers of one bank.
#[derive(Default)]
struct Usage {
    /// How often each is an operand, weighted by how often its block runs.
    counts: [u64; 32],
    is_written: [bool; 32],
}

impl Usage {
    fn of(bank: Operand, blocks: &[SourceBlock]) -> Self {
        let mut usage = Self::default();
        for block in blocks {
            for op in block.ops.iter() {
                let form = op.row.form;
                for (operand, register) in [(form.rs1, op.rs1), (form.rs2, op.rs2), (form.rs3, op.rs3())] {
                    let is_zero_register = bank == Operand::X && register == 0;
                    if operand == bank && !is_zero_register {
                        usage.counts[usize::from(register)] += block.weight;
                    }
                }
                if form.rd == bank && op.rd != DISCARD {
                    usage.counts[usize::from(op.rd)] += block.weight;
                    usage.is_written[usize::from(op.rd)] = true;
                }
            }
        }
        usage
    }

    /// The registers that are used most, up to a limit.
    fn busiest(&self, limit: usize) -> Vec<Resident> {
        let mut used: Vec<u8> = (0..32).filter(|&register| self.counts[usize::from(register)] > 0).collect();
        used.sort_by_key(|&register| Reverse(self.counts[usize::from(register)]));
        let resident = |register| Resident { register, is_written: self.is_written[usize::from(register)] };
        used.into_iter().take(limit).map(resident).collect()
    }

    /// How many uses these registers account for.
    fn served_by(&self, residents: &[Resident]) -> u64 {
        residents.iter().map(|resident| self.counts[usize::from(resident.register)]).sum()
    }
}

pub fn allocate(blocks: &[SourceBlock], host: &impl Host) -> Allocation {
    let ops = || blocks.iter().flat_map(|block| block.ops.iter());
    let has_vectors = ops().any(|op| op.row.is_vector());
    let budget = host.register_budget(has_vectors);
    let (integers, floats) = (Usage::of(Operand::X, blocks), Usage::of(Operand::F, blocks));
    let own = Allocation {
        is_common: false,
        has_vectors,
        integers: integers.busiest(budget.integers),
        floats: floats.busiest(budget.floats),
    };
    // Another region may have changed any of the common registers before it jumped here.
    let common_integers = COMMON_INTEGERS.map(|register| Resident { register, is_written: true });
    let common =
        Allocation { is_common: true, has_vectors: false, integers: common_integers.into(), floats: Vec::new() };

    let served = |choice: &Allocation| integers.served_by(&choice.integers) + floats.served_by(&choice.floats);
    let serves_an_eighth_more = 8 * served(&own) > 9 * served(&common);
    if has_vectors || serves_an_eighth_more && ops().any(|op| closes_loop(op, blocks)) { own } else { common }
}

/// Whether an instruction branches or jumps back to one of the blocks.
fn closes_loop(op: &Op, blocks: &[SourceBlock]) -> bool {
    let is_jump = matches!(op.row.opcode, Opcode::Branch(_)) || op.row.opcode == Opcode::Jal && op.rd == DISCARD;
    let target = op.pc.wrapping_add(op.immediate());
    is_jump && op.immediate < 0 && blocks.iter().any(|block| block.bytes().start == target)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jit::plan::testing::{MockHost, START, block_at};

    fn allocation(words: &[u32]) -> Allocation {
        allocate(&[block_at(START, words)], &MockHost)
    }

    #[test]
    fn a_loop_over_uncommon_registers_keeps_the_busiest_first() {
        let allocation = allocation(&[
            0x0053_0333, // add t1, t1, t0
            0xfe03_1ee3, // bnez t1, -4
        ]);
        assert!(!allocation.is_common);
        let (t0, t1) = (Resident { register: 5, is_written: false }, Resident { register: 6, is_written: true });
        assert_eq!(allocation.integers, [t1, t0]);
    }

    #[test]
    fn the_common_choice_serves_straight_code_and_loops_over_common_registers() {
        let straight = [
            0x0053_0333, // add t1, t1, t0
            0x0003_1463, // bnez t1, 8
        ];
        let common_loop = [
            0x00a5_85b3, // add a1, a1, a0
            0xfe05_9ee3, // bnez a1, -4
        ];
        assert!(allocation(&straight).is_common && allocation(&common_loop).is_common);
    }
}
