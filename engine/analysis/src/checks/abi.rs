//! The `abi` check: a function that does not restore a register, and a caller that relies on `vl` or `vtype` across a
//! call or a system call.
//!
//! A vector register that is relied on so is reported where its value is used, as an undefined one would be. This check
//! must not know how calls are followed, or any other check.

use kscript_isa::Opcode;
use kscript_machine::observe::View;
use kscript_machine::{CoreId, Time};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::events::{Check, Event};
use crate::guest::opcodes::{CONFIGURATION_REACH, depends_on_configuration};
use crate::report::{Draft, Kind, Kinds, Problem, Reporter};

/// The watch on a core whose `vl` and `vtype` mean nothing.
struct Watch {
    called_at: Time,
    instructions_left: usize,
}

/// The check for breaches of the calling convention.
#[derive(Default)]
pub struct AbiCheck {
    watches: FxHashMap<CoreId, Watch>,
    /// Whether the present core has a watch.
    is_watching: bool,
}

impl Check for AbiCheck {
    fn new(_: &Context, _: Kinds) -> Self {
        Self::default()
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        let core = context.now().core;
        match event {
            Event::Breach(breach) => _ = reporter.report(context, Draft::new(Kind::Abi, Problem::Breach(breach))),
            Event::ConfigurationLost { called_at } => {
                self.watches.insert(core, Watch { called_at, instructions_left: CONFIGURATION_REACH });
                self.is_watching = true;
            }
            Event::Instruction(view) if self.is_watching => self.follow(view, context, reporter),
            Event::CoreSelected => self.is_watching = !self.watches.is_empty() && self.watches.contains_key(&core),
            Event::CoreStarted(started) => _ = self.watches.remove(&started),
            _ => {}
        }
    }

    #[inline(always)]
    fn watches_from(&self) -> Time {
        if self.is_watching { Time(0) } else { Time::NEVER }
    }
}

impl AbiCheck {
    #[cold]
    fn follow(&mut self, view: &View, context: &Context, reporter: &mut Reporter) {
        let (op, core) = (view.op, context.now().core);
        self.is_watching = false;
        let Some(Watch { called_at, instructions_left }) = self.watches.remove(&core) else { return };
        if depends_on_configuration(op.row, op.word) {
            reporter.report(context, Draft::new(Kind::Abi, Problem::StaleConfiguration { called_at }));
        } else if instructions_left > 0
            && !matches!(op.row.opcode, Opcode::Configure(_))
            && context.frame().is_user_code
        {
            self.watches.insert(core, Watch { called_at, instructions_left: instructions_left - 1 });
            self.is_watching = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::testing::Checked;

    const RET: u32 = 0x0000_8067;
    const LI_S1_1: u32 = 0x0010_0493;
    const MV_T0_S1: u32 = 0x0004_8293;
    const MV_S1_T0: u32 = 0x0002_8493;
    const PUSH_16: u32 = 0xff01_0113;

    #[test]
    fn a_launched_function_must_restore_its_registers_and_its_stack() {
        assert_eq!(Checked::new(&[LI_S1_1, RET]).findings(), [(Kind::Abi, 1)]);
        assert_eq!(Checked::new(&[PUSH_16, RET]).findings(), [(Kind::Abi, 1)]);
        assert_eq!(Checked::new(&[MV_T0_S1, LI_S1_1, MV_S1_T0, RET]).findings(), []);
    }
}
