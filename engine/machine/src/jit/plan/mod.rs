//! Decides what to translate and how. It knows no host, so a new back end needs only to emit the plan.
//!
//! `region` picks the blocks and `registers` picks the guest registers that stay in the host's. Each block then goes
//! through these passes, and comes out as the types of [`ir`]:
//!
//! 1. `steps` has `lower` say what each instruction does, or that its handler must run it. At this point every
//!    instruction makes all its own tests, and every access makes its own TLB lookup. In code that serves a screen,
//!    `screening` adds what each step does for that.
//! 2. `nans` spares a float result its test for a NaN if nothing can see that result.
//! 3. `loops` makes a second copy of a block that is a whole loop, and finds its streams.
//! 4. `guards` removes the tests that an earlier instruction of the block has made.
//! 5. `accesses` lets nearby accesses share one TLB lookup.
//! 6. `journal` adds the steps that write a journal, if the code keeps one.

mod accesses;
mod footprint;
mod guards;
pub mod ir;
mod journal;
mod loops;
mod lower;
mod nans;
mod region;
mod registers;
mod screening;
mod steps;
mod target;

pub use journal::add_journal;
pub use region::{BlockSource, SourceBlock, select_region};
pub use target::{Guest, Host, RegisterBudget};

use guards::Known;
use ir::{Block, Region};

/// Plans the translation of a region, whose blocks are in the order of their addresses.
pub fn plan_region(blocks: &[SourceBlock], guest: &Guest, host: &impl Host) -> Region {
    Region {
        xlen: guest.xlen,
        vlenb: guest.vlenb,
        rules: guest.rules(),
        keeps_journal: guest.keeps_journal,
        registers: registers::allocate(blocks, host),
        blocks: blocks.iter().map(|block| plan_block(block, guest, host)).collect(),
    }
}

fn plan_block(source: &SourceBlock, guest: &Guest, host: &impl Host) -> Block {
    let start = source.bytes().start;
    let mut steps = steps::of_block(&source.ops, guest, host);
    nans::skip_unseen(&mut steps);
    if source.stores_beside_guards {
        accesses::guard_stores(&mut steps);
    }
    let mut fast_loop = match guest.keeps_journal {
        true => None,
        false => loops::make_fast_loop(start, &mut steps, guest.xlen, source.shares_lookups),
    };

    let known_at_end = guards::remove_repeats(&mut steps, Known::default());
    accesses::group(&mut steps, source.shares_lookups);
    if let Some(fast_loop) = &mut fast_loop {
        guards::remove_repeats(&mut fast_loop.steps, known_at_end.about_floats());
        accesses::group(&mut fast_loop.steps, source.shares_lookups);
    }
    Block { start, steps, falls_through_to: source.falls_through_to(), fast_loop }
}

#[cfg(test)]
pub mod testing {
    //! Builds blocks and plans for the tests of the passes, with no host and no machine.

    use super::ir::{Block, VectorOperation};
    use super::{Guest, Host, RegisterBudget, SourceBlock};
    use crate::base::{Agnostic, Config, Features, Xlen};
    use crate::hart::vector::Vtype;
    use crate::interpreter::Op;

    pub const START: u64 = 0x1000;

    /// A host with nine registers of each kind, and every formula but on bytes.
    pub struct MockHost;

    impl Host for MockHost {
        fn register_budget(&self, _: bool) -> RegisterBudget {
            RegisterBudget { integers: 9, floats: 9 }
        }

        fn can_emit(&self, operation: &VectorOperation, _: usize) -> bool {
            !matches!(operation, VectorOperation::Compute(lanes) if lanes.lane_bytes == 1)
        }
    }

    /// A block of RV64 instructions, none of which is compressed.
    pub fn block_at(start: u64, words: &[u32]) -> SourceBlock {
        let op = |(&word, index): (&u32, u8)| Op::new(Xlen::Rv64, start + 4 * u64::from(index), word, index);
        SourceBlock {
            ops: words.iter().zip(0..).map(op).collect(),
            weight: 1,
            shares_lookups: true,
            stores_beside_guards: false,
        }
    }

    /// Plans a block at [`START`], for a VLEN of 256.
    pub fn plan(words: &[u32]) -> Block {
        let guest = Guest {
            xlen: Xlen::Rv64,
            features: Features::of(&Config::default()),
            vlenb: 32,
            vtype: Vtype::ILLEGAL,
            uses_host_arithmetic: true,
            agnostic: Agnostic::Keep,
            notes_vl_choice: false,
            grants_smallest_vl: false,
            vector_use: None,
            screen: None,
            keeps_journal: false,
        };
        super::plan_block(&block_at(START, words), &guest, &MockHost)
    }
}
