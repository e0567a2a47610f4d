//! The `lane-collision` check: lanes of one strided or unordered store write different values to one address.
//!
//! The specification leaves open which lane wins. This check must not know any other.

use kscript_isa::Opcode;
use kscript_isa::opcode::{Addressing, Vector};
use kscript_machine::observe::{Operands, View};

use crate::context::Context;
use crate::events::{Check, Event};
use crate::guest::lanes::stored_elements;
use crate::report::{Draft, Kind, Kinds, Problem, Reporter};

/// The check for lanes that overwrite each other.
pub struct LaneCollisionCheck {
    is_wanted: bool,
}

impl Check for LaneCollisionCheck {
    fn new(_: &Context, wanted: Kinds) -> Self {
        Self { is_wanted: wanted.has(Kind::LaneCollision) }
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        if let Event::VectorAccess(view, operands) = event
            && self.watches(view, operands)
            && let Some((address, lanes)) = first_collision(view, operands)
        {
            let is_strided = operands.rs2.count == 0;
            let (problem, block) = (Problem::LaneCollision { address, lanes, is_strided }, context.block_near(address));
            reporter.report(context, Draft::about(Kind::LaneCollision, problem, context, address, block));
        }
    }
}

impl LaneCollisionCheck {
    /// Says whether the check needs an [`Event::VectorAccess`] for an access, wherever that goes.
    #[inline(always)]
    pub fn watches(&self, view: &View, operands: &Operands) -> bool {
        let Opcode::Vector(Vector::Store(addressing)) = view.op.row.opcode else { return false };
        let lane_bytes = (operands.rd.width / 8 * usize::from(view.op.row.form.fields)) as u64;
        let overlaps_next = || (view.x(view.op.rs2) as i64).unsigned_abs() < lane_bytes;
        self.is_wanted
            && (addressing == Addressing::IndexedUnordered || addressing == Addressing::Strided && overlaps_next())
    }
}

/// Finds the lowest byte that two lanes give different values, with those lanes.
#[inline(never)]
fn first_collision(view: &View, operands: &Operands) -> Option<(u64, [usize; 2])> {
    let mut elements: Vec<_> = stored_elements(view, operands).collect();
    elements.sort_by_key(|element| element.address);
    // The elements have one size. So if each agrees with the next wherever the two overlap, they all agree.
    elements.windows(2).find_map(|pair| {
        let shared = pair[0].bytes.get((pair[1].address - pair[0].address) as usize..)?;
        let offset = shared.iter().zip(pair[1].bytes).position(|(first, second)| first != second)?;
        let lanes = [pair[0].lane.min(pair[1].lane), pair[0].lane.max(pair[1].lane)];
        Some((pair[1].address.wrapping_add(offset as u64), lanes))
    })
}
