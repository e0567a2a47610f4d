//! What the plan is told about the two ends of a translation: the guest's core, and the limits of the host.

use super::ir::VectorOperation;
use crate::base::{Agnostic, Features, VectorUse, Xlen};
use crate::hart::Core;
use crate::hart::vector::Vtype;
use crate::probe::{Purpose, QuietJumps, Rules};

/// The configuration of the cores that the code is made for.
pub struct Guest<'a> {
    pub xlen: Xlen,
    pub features: Features,
    /// The bytes in one vector register.
    pub vlenb: usize,
    /// The core's present `vtype`, which is the last guess for an instruction that has never run.
    pub vtype: Vtype,
    /// Whether the host's floating-point and SIMD units may be used.
    pub uses_host_arithmetic: bool,
    /// Which agnostic lanes are filled with ones. Translated code can fill a tail, but not masked-off lanes.
    pub agnostic: Agnostic,
    /// Whether `vsetvl` must record that it had a choice of `vl`, and whether it then grants the least that it may.
    pub notes_vl_choice: bool,
    pub grants_smallest_vl: bool,
    /// The record of the `vsetvl` instructions that have run. Translated code cannot add to it.
    pub vector_use: Option<VectorUse>,
    /// What the screen that the code serves has said, if it serves one.
    pub screen: Option<(Rules, &'a dyn QuietJumps)>,
    pub keeps_journal: bool,
}

impl<'a> Guest<'a> {
    pub fn of(core: &Core, purpose: Purpose, jumps: Option<&'a dyn QuietJumps>) -> Self {
        let rules = if let Purpose::Screen(rules) = purpose { Some(rules) } else { None };
        Self {
            xlen: core.xlen,
            features: core.features,
            vlenb: core.v.vlenb(),
            vtype: core.v.vtype(),
            uses_host_arithmetic: core.host.0.is_some(),
            agnostic: core.v.agnostic,
            notes_vl_choice: core.v.vl_choice.as_ref().is_some_and(|choice| !choice.has_arisen()),
            grants_smallest_vl: core.v.smallest_vl,
            vector_use: core.v.uses.clone(),
            screen: rules.zip(jumps),
            keeps_journal: purpose == Purpose::Journal,
        }
    }

    pub fn rules(&self) -> Option<Rules> {
        self.screen.map(|(rules, _)| rules)
    }

    pub fn shows_non_finite(&self) -> bool {
        self.rules().is_some_and(|rules| rules.shows_non_finite)
    }
}

/// All that the plan asks of a back end.
pub trait Host {
    /// How many guest registers can stay in the host's, in a region with vector instructions or in one without.
    fn register_budget(&self, has_vectors: bool) -> RegisterBudget;

    /// Whether the back end can emit a vector operation, for registers of `vlenb` bytes.
    fn can_emit(&self, operation: &VectorOperation, vlenb: usize) -> bool;
}

/// Numbers of host registers. Without vector instructions, there must be at least nine for integers.
pub struct RegisterBudget {
    pub integers: usize,
    pub floats: usize,
}
