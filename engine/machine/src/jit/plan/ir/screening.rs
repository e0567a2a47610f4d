//! The plan of what a step does for a screen, before its own work.

use std::ops::Range;

use super::handlers::HandlerCall;
use crate::probe::{MarkEdit, Rules, ShowKind};

/// How the code finds out whether the screen must see an instruction. Each call names that one instruction.
#[derive(Clone)]
pub enum Screen {
    /// The stretch that starts here is declined if one of these registers is of concern.
    Registers(u64),
    /// The access is shown if its bytes' marks ask for that. Otherwise a store edits them.
    Marks { rules: Rules, call: HandlerCall },
    /// The instruction adds `step` to `sp`, and edits the marks of the bytes that it passes. The call takes over if
    /// `sp` goes above its ceiling, or if those marks are not at hand.
    Frame { step: i32, edit: Option<MarkEdit>, call: HandlerCall },
    /// The instruction is shown.
    Show { kind: ShowKind, call: HandlerCall },
    /// The indirect jump is shown unless it goes to one of these addresses.
    ShowUnlessTo { targets: Range<u64>, call: HandlerCall },
}
