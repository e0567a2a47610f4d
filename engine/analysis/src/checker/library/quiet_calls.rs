//! Decides which calls translated code may defer.
//!
//! A call is *quiet* if following it and its return changes nothing but the caller's `vectors_live_since`, given that
//! nothing between them is shown. That depends on the two ends of the call, and on a few facts about the caller.

use kscript_machine::observe::View;

use super::convention::{Convention, is_opaque, may_rely_on_configuration};
use crate::checker::monitor::Monitor;
use crate::guest::registers::jump_target;
use crate::program::{Destination, Owner};

/// The bits of a caller's state.
const IN_USER_CODE: u8 = 1;
const IN_LIBRARY: u8 = 2;
pub const HAS_LIVE_VECTORS: u8 = 4;
const IS_UNUSUAL: u8 = 8;
/// Within the allocator, no function has a role.
const OUTSIDE_ALLOCATOR: u8 = 16;

/// Returns the state of the running function.
#[inline(always)]
pub fn state(convention: &Convention, monitor: &Monitor) -> u8 {
    let context = monitor.context();
    let is_usual = context.calls().allows_quiet_calls() & !context.space().pools.has_stacks();
    let owner = if context.frame().is_user_code { IN_USER_CODE } else { IN_LIBRARY };
    let vectors = if convention.may_rely_on_registers(monitor) { HAS_LIVE_VECTORS } else { 0 };
    let roles = if context.frame().is_in_allocator { 0 } else { OUTSIDE_ALLOCATOR };
    owner | vectors | roles | if is_usual { 0 } else { IS_UNUSUAL }
}

/// Adds a call that is being shown to the table, if it is quiet.
#[inline(always)]
pub fn learn(view: &View, monitor: &mut Monitor) {
    let is_in_allocator = monitor.frame().is_in_allocator;
    let (code, target) = (&mut monitor.context_mut().space_mut().code, jump_target(view));
    let callee = code.destination(target);
    let is_plain = (!callee.has_role | is_in_allocator) & !callee.passes_vectors & (callee.owner != Owner::Stub);
    if is_plain && !code.quiet_calls().has(view.op.pc, target) {
        add_if_quiet(view, target, callee, monitor);
    }
}

#[inline(never)]
fn add_if_quiet(view: &View, target: u64, callee: Destination, monitor: &mut Monitor) {
    let (return_address, is_user_code) = (view.op.next_pc(), callee.owner == Owner::User);
    let caller = monitor.context_mut().space_mut().code.destination(return_address).owner;
    if is_user_code != (caller == Owner::User)
        || is_user_code && may_rely_on_configuration(view, return_address, monitor)
    {
        return;
    }
    let code = &monitor.context().space().code;
    let shown_states = match is_user_code {
        false => IN_USER_CODE,
        true if is_opaque(code.program(), target, return_address) == Some(true) => IN_LIBRARY | HAS_LIVE_VECTORS,
        true => IN_LIBRARY,
    };
    let roles = if callee.has_role { OUTSIDE_ALLOCATOR } else { 0 };
    code.quiet_calls().add(view.op.pc, target, shown_states | roles | IS_UNUSUAL);
}
