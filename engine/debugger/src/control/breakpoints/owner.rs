//! Ties a watched variable on a stack to the call that it belongs to. Once that call has returned, the memory is
//! another's, and an access to it is no hit. This knows nothing of the watchpoint itself.

use kscript_machine::{Address, CoreId};
use kscript_symbols::Scope;

use crate::error::Result;
use crate::stack::{Activation, Frame, Stacks};

/// Identifies a call for as long as it lasts.
#[derive(Clone, Copy, PartialEq)]
struct CallId {
    /// The canonical frame address (CFA), which is the caller's stack pointer.
    cfa: u64,
    /// The address of the function.
    function: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Owner {
    core: CoreId,
    call: CallId,
    /// The scope in which the watchpoint was set, if that was in this call.
    scope: Option<Scope>,
}

/// Finds the innermost of a core's calls for which `wanted` holds, and returns it with its level.
fn find_call(
    stacks: &mut Stacks,
    core: CoreId,
    wanted: impl Fn(CallId) -> bool,
) -> Result<Option<(usize, Activation, CallId)>> {
    let mut level = 0;
    while let Some(activation) = stacks.activation(core, level)? {
        let cfa = match stacks.resume_point(core, level + 1)? {
            Some((_, callers_sp)) => callers_sp,
            // The outermost call has the rest of the stack.
            None => Some(u64::MAX),
        };
        let function =
            stacks.program_of(core).symbols().symbol_at(activation.lookup_pc()).map_or(0, |symbol| symbol.address);
        if let Some(call) = cfa.map(|cfa| CallId { cfa, function }).filter(|&call| wanted(call)) {
            return Ok(Some((level, activation, call)));
        }
        level += 1;
    }
    Ok(None)
}

impl Owner {
    /// Finds the call whose frame holds an address, if it is on a stack. `focused` is the frame that the user is in.
    pub fn of(stacks: &mut Stacks, address: Address, focused: Option<&Frame>) -> Result<Option<Self>> {
        let Some(core) = stacks.stack_owner(stacks.focus(), address) else { return Ok(None) };
        let Some((level, _, call)) = find_call(stacks, core, |call| call.cfa > address.0)? else { return Ok(None) };
        let scope = focused.filter(|frame| frame.core == core && frame.level() == level).map(Frame::scope);
        Ok(Some(Self { core, call, scope }))
    }

    pub fn core(&self) -> CoreId {
        self.core
    }

    /// Returns the same call on another core, which has it open before or after a `fork`.
    pub fn on(self, core: CoreId) -> Self {
        Self { core, ..self }
    }

    /// Returns the scope whose names the watchpoint's condition sees, if it was set within the owning call.
    pub fn scope(&self) -> Option<Scope> {
        self.scope
    }

    /// Returns the call's activation now, or `None` if it has returned.
    pub fn activation(&self, stacks: &mut Stacks) -> Result<Option<Activation>> {
        Ok(find_call(stacks, self.core, |call| call == self.call)?.map(|(_, activation, _)| activation))
    }
}
