//! Follows calls and returns, and models the library functions whose instructions would mislead the checks.
//!
//! Those are the allocator, the arithmetic functions and the string functions. This module must not know any particular
//! check.

mod allocator;
mod arithmetic;
mod convention;
pub(super) mod quiet_calls;
mod strings;

use kscript_isa::abi::A0;
use kscript_machine::observe::{Then, View};

use allocator::AllocatorCall;
use arithmetic::ArithmeticCall;
pub(super) use convention::Convention;
use strings::StringCalls;

use super::monitor::Monitor;
use crate::calls::{Frame, Landing, PendingCall};
use crate::events::{Call, Event, Return};
use crate::guest::registers::{Slot, unsigned};
use crate::program::Role;
use crate::shadow::ScalarTaints;

/// One core's open calls of the modelled functions.
#[derive(Clone, Default)]
pub(super) struct LibraryCalls {
    allocator: PendingCall<AllocatorCall>,
    arithmetic: PendingCall<ArithmeticCall>,
    strings: StringCalls,
    /// The entry of the resolver of an indirect function.
    resolver: PendingCall<u64>,
}

impl LibraryCalls {
    /// Follows any jump that is about to run.
    #[inline(always)]
    pub fn follow_jump(&mut self, view: &View, scalars: &mut ScalarTaints, monitor: &mut Monitor) {
        match monitor.context_mut().follow_jump(view) {
            Landing::Entry { role, caller } => {
                monitor.emit(Event::Call(&Call { view, role, caller, taints: scalars }));
                self.enter(view, role, &caller, scalars, monitor);
            }
            Landing::Return { target, is_from_user_code } => {
                monitor.emit(Event::Return(&Return { view, is_from_user_code, taints: scalars }));
                if self.allocator.is_open() || self.arithmetic.is_open() || self.resolver.is_open() {
                    self.leave(view, scalars, monitor);
                }
                monitor.context_mut().resume_caller(view, target);
            }
            Landing::Elsewhere => {}
        }
    }

    /// Follows a load if it is a string function's, of its data. Returns `None` for any other load.
    #[inline(always)]
    pub fn load_for_string_function(
        &mut self,
        view: &View,
        scalars: &mut ScalarTaints,
        monitor: &mut Monitor,
    ) -> Option<Then> {
        if monitor.frame().string_depth == 0 { None } else { self.strings.load(view, scalars, monitor) }
    }

    #[inline(never)]
    fn enter(&mut self, view: &View, role: Role, caller: &Frame, scalars: &mut ScalarTaints, monitor: &mut Monitor) {
        let depth = monitor.context().calls().depth();
        match role {
            Role::Allocator { function, first_argument } => {
                self.allocator.begin(depth, AllocatorCall::begin(view, function, first_argument, caller, monitor));
            }
            Role::Arithmetic(routine) if !self.arithmetic.is_open() => {
                self.arithmetic.begin(depth, ArithmeticCall::begin(view, routine, scalars, monitor));
            }
            Role::Resolver { entry } => self.resolver.begin(depth, entry),
            Role::String(function) => self.strings.begin(view, function, monitor.frame().string_depth),
            _ => {}
        }
    }

    #[inline(never)]
    fn leave(&mut self, view: &View, scalars: &mut ScalarTaints, monitor: &mut Monitor) {
        let depth = monitor.context().calls().depth();
        if let Some(call) = self.allocator.take_if_returned(depth) {
            // The allocator works its result out from its own records, which the program never writes.
            scalars.clear(Slot::x(A0));
            call.end(view, monitor);
        }
        if let Some(resolver) = self.resolver.take_if_returned(depth) {
            monitor.context_mut().space_mut().code.resolve(resolver, unsigned(view, A0));
        }
        if let Some(call) = self.arithmetic.take_if_returned(depth) {
            call.end(view, scalars, monitor);
        }
    }
}
