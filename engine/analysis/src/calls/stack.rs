//! One core's stack of [`Frame`]s, kept up to date from its jumps. It must not know shadow memory or any check.

use std::ops::Range;

use kscript_isa::abi::{A0, SP};
use kscript_isa::{Immediate, Link};
use kscript_machine::Time;
use kscript_machine::observe::View;

use super::frame::Frame;
use super::paths::CallPaths;
use super::stack_pointer::StackPointer;
use super::tracker::{CallTracker, Jump, Transition};
use crate::guest::bytes::span;
use crate::guest::registers::{relative_target, unsigned};
use crate::program::{Program, Role};

/// Calls that never return, as in a threaded interpreter, must not take unbounded memory.
const MAX_DEPTH: usize = 1 << 20;

/// Where a jump lands, as far as the checks care.
pub enum Landing {
    /// The jump enters a function that has a role, by a call or a tail call.
    Entry {
        role: Role,
        caller: Frame,
    },
    /// The jump returns to `target`. [`CallStack::resume`] must follow, once the return has been dealt with.
    Return {
        target: u64,
        is_from_user_code: bool,
    },
    Elsewhere,
}

/// The calls that one core has open.
#[derive(Clone)]
pub struct CallStack {
    frames: CallTracker<Frame, MAX_DEPTH>,
    stack_pointer: StackPointer,
    /// The variable that one of the library's atomic functions was last given.
    atomic_address: u64,
}

impl CallStack {
    /// Starts the calls of a core that is about to run its first function on `stack`.
    pub fn new(is_user_code: bool, stack: Range<u64>, now: Time) -> Self {
        let frames = CallTracker::new(Frame::first(is_user_code, now));
        Self { frames, stack_pointer: StackPointer::new(stack), atomic_address: 0 }
    }

    /// Returns the calls of a core that runs nothing.
    pub fn idle() -> Self {
        Self::new(true, 0..0, Time(0))
    }

    /// Returns the frame of the function that is running.
    #[inline(always)]
    pub fn frame(&self) -> &Frame {
        self.frames.current()
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.frames.depth()
    }

    /// Returns the variable of the library's atomic function that is running. It is empty if none is.
    pub fn atomic_variable(&self) -> Range<u64> {
        span(self.atomic_address, self.frame().atomic_size.into())
    }

    /// Says whether an address lies in the stack frames of the library call that is under way.
    pub fn is_in_library_frames(&self, address: u64) -> bool {
        self.stack_pointer.used_below(self.frame().library_stack_top).contains(&address)
    }

    /// Follows an instruction that has just changed `sp`, and returns the bytes of the new frame if it has made one.
    #[inline(always)]
    pub fn follow_stack_pointer(&mut self, view: &View, old_sp: u64) -> Option<Range<u64>> {
        let new_sp = unsigned(view, SP);
        self.stack_pointer.moved(view.op, old_sp, new_sp, self.frames.depth() > 0).then_some(new_sp..old_sp)
    }

    /// Follows a jump that is about to run.
    #[inline(always)]
    pub fn follow_jump(&mut self, view: &View, program: &Program, paths: &mut CallPaths) -> Landing {
        let op = view.op;
        let is_direct = op.row.form.immediate == Immediate::J;
        let target = if is_direct { relative_target(view) } else { view.address() & !1 };
        let Frame { passes_vectors, is_user_code, .. } = *self.frame();
        let jump = Jump { linkage: op.linkage(), target, next_pc: op.next_pc(), sp: unsigned(view, SP) };
        let transition = self.frames.follow(jump);
        let frame = self.frames.current_mut();
        match transition {
            Transition::Returned => {
                if !passes_vectors {
                    frame.vectors_live_since = view.time;
                }
                return Landing::Return { target, is_from_user_code: is_user_code };
            }
            Transition::Called { link, .. } => {
                if frame.is_user_code {
                    frame.path = paths.extend(frame.path, op.pc, target);
                }
                frame.passes_vectors = link == Link::Alternate || program.vector_functions.contains(&target);
                if !frame.passes_vectors {
                    frame.vectors_live_since = view.time;
                }
                // A far call is an `auipc` and a `jalr` through the link register itself, and is no call by pointer.
                let is_by_pointer = !is_direct && op.rs1 != op.rd && link == Link::Standard;
                if frame.starts_thread && is_by_pointer {
                    frame.ignores_sync = false;
                }
                frame.starts_thread = false;
            }
            Transition::Stayed => {}
        }
        let entry = program.roles.get(&target).filter(|_| !frame.is_in_allocator).map(|&role| (role, *frame));
        self.arrive(view, target, program.is_user_code(target), paths);
        let Some((role, caller)) = entry else { return Landing::Elsewhere };
        self.frames.current_mut().assume_role(&role, &caller);
        if matches!(role, Role::Atomic { .. }) && caller.is_user_code {
            self.atomic_address = unsigned(view, A0);
        }
        Landing::Entry { role, caller }
    }

    /// Completes a return. After a switch of stacks, it may lead into the user's code by a call that was not followed.
    #[inline(always)]
    pub fn resume(&mut self, view: &View, target: u64, program: &Program, paths: &mut CallPaths) {
        if !self.frame().is_user_code && program.is_user_code(target) {
            self.arrive(view, target, true, paths);
        }
    }

    /// Notes whose code a jump leads into. All that the allocator runs counts as the allocator's own.
    #[inline(always)]
    fn arrive(&mut self, view: &View, target: u64, is_user_code: bool, paths: &mut CallPaths) {
        let link = view.op.linkage().calls;
        let frame = self.frames.current_mut();
        if is_user_code && link == Some(Link::Standard) {
            frame.user_call_began = view.time;
        }
        if is_user_code == frame.is_user_code || frame.is_in_allocator {
            return;
        }
        let sp = unsigned(view, SP);
        frame.cross_library_boundary(is_user_code, sp);
        if !is_user_code {
            self.stack_pointer.enter_library(sp);
            if link.is_none() {
                frame.tail_called_at = Some(view.time);
                frame.path = paths.extend(frame.path, view.op.pc, target);
            }
        }
    }
}
