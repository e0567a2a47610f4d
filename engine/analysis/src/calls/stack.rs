//! One core's stack of [`Frame`]s, kept up to date from its jumps and its signals.
//!
//! It must not know shadow memory or any check.

use std::ops::Range;

use kscript_isa::abi::{A0, SP};
use kscript_isa::{Immediate, Link, Linkage};
use kscript_machine::Time;
use kscript_machine::observe::{DeferredCall, QuietCalls, View};

use super::frame::{Frame, Transit};
use super::paths::CallPaths;
use super::stack_pointer::{FrameChange, StackPointer};
use super::suspended::{Coroutine, MAX_DEPTH, Suspended};
use super::tracker::{Jump, Transition};
use crate::guest::bytes::span;
use crate::guest::registers::{jump_target, unsigned};
use crate::program::{CodeMap, Destination, Owner, Role};

/// A return that leaves `sp` up to this much lower than its call did is taken to stay on the same stack.
const MAX_LEFT_ON_STACK: u64 = 2048;
/// Of handlers that are nested deeper than this, the outermost are forgotten.
const MAX_HANDLERS: usize = 64;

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

/// The part of the stack that one function has.
pub struct StackFrame {
    /// The instruction that the function is at. For a caller, this is within its call.
    pub pc: u64,
    /// The bytes from its present `sp` to the one that it was entered with.
    pub bytes: Range<u64>,
}

/// The end of a jump that is no return.
#[derive(Clone, Copy)]
struct Arrival {
    target: u64,
    owner: Owner,
    is_through_stub: bool,
}

/// A signal's handler that has not returned.
#[derive(Clone)]
struct Handler {
    /// The number of calls that were open when the signal came.
    depth: usize,
    /// The handler's first stack pointer, which may be on an alternate stack.
    sp: u64,
}

/// The calls that one core has open.
#[derive(Clone)]
pub struct CallStack {
    running: Coroutine,
    suspended: Suspended,
    handlers: Vec<Handler>,
    stack_pointer: StackPointer,
    /// The variable that one of the library's atomic functions was last given.
    atomic_address: u64,
    /// The bytes below `sp` that a function has stored to since `sp` last moved, with the depth of that function.
    stored_below: Option<(usize, Range<u64>)>,
}

/// Returns the frame of a function that no call has led to. `path` tells it from other such functions.
fn first_frame(owner: Owner, path: u64, now: Time) -> Frame {
    Frame { path, is_nameless: owner == Owner::Nameless, ..Frame::first(owner == Owner::User, now) }
}

impl CallStack {
    /// Starts the calls of a core that is about to run its first function on `stack`. Its paths start with `path`.
    pub fn new(owner: Owner, path: u64, stack: Range<u64>, sp: u64, now: Time) -> Self {
        Self {
            running: Coroutine::new(first_frame(owner, path, now), sp),
            suspended: Suspended::default(),
            handlers: Vec::new(),
            stack_pointer: StackPointer::new(stack),
            atomic_address: 0,
            stored_below: None,
        }
    }

    /// Starts the calls of a thread, on a stack that its program has made.
    pub fn of_thread(owner: Owner, path: u64, sp: u64, now: Time) -> Self {
        let mut calls = Self::new(owner, path, 0..0, sp, now);
        calls.running.frames.current_mut().is_new_thread = owner == Owner::Library;
        calls
    }

    /// Starts the calls of a core in the middle of a function, with callers that are not known.
    pub fn resumed(owner: Owner, path: u64, sp: u64, now: Time) -> Self {
        let mut calls = Self::new(owner, path, 0..0, sp, now);
        // The function may be a part of the allocator, or hold a library's lock.
        calls.running.frames.current_mut().is_nameless |= owner != Owner::User;
        calls
    }

    /// Returns the calls of a core that runs nothing.
    pub fn idle() -> Self {
        Self::new(Owner::User, 0, 0..0, 0, Time(0))
    }

    /// Returns the frame of the function that is running.
    #[inline(always)]
    pub fn frame(&self) -> &Frame {
        self.running.frames.current()
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.running.frames.depth()
    }

    #[inline(always)]
    pub fn note_vector_instruction(&mut self) {
        self.running.frames.current_mut().uses_vectors = true;
    }

    /// Returns the variable of the library's atomic function that is running. It is empty if none is.
    pub fn atomic_variable(&self) -> Range<u64> {
        span(self.atomic_address, self.frame().atomic_size.into())
    }

    /// Says whether an address lies in the stack frames of the library call that is under way.
    pub fn is_in_library_frames(&self, address: u64) -> bool {
        self.stack_pointer.used_below(self.frame().library_stack_top).contains(&address)
    }

    /// Returns the part of the stack that the callers of the running function have.
    pub fn callers_frames(&self) -> Range<u64> {
        let first_sp = self.running.first_sp;
        self.running.frames.open_calls().last().map_or(first_sp, |call| call.sp)..first_sp
    }

    /// Returns the frame of the caller whose part of the stack holds an address.
    pub fn caller_holding(&self, address: u64) -> Option<StackFrame> {
        let calls = self.running.frames.open_calls();
        let index = calls.partition_point(|call| call.sp > address);
        let call = calls.get(index)?;
        let end = index.checked_sub(1).map_or(self.running.first_sp, |outer| calls[outer].sp);
        let frame = StackFrame { pc: call.return_address.wrapping_sub(1), bytes: call.sp..end };
        frame.bytes.contains(&address).then_some(frame)
    }

    /// Returns a number that changes whenever the core may have moved to another stack.
    #[inline(always)]
    pub fn stack_leaps(&self) -> u32 {
        self.stack_pointer.leaps()
    }

    /// Notes that `sp` gets a value from memory, from a CSR or from outside.
    pub fn note_stack_leap(&mut self) {
        self.stack_pointer.note_leap();
    }

    #[inline(always)]
    pub fn note_lowest_sp(&mut self, sp: u64) {
        self.stack_pointer.note_lowest(sp);
    }

    /// Returns how high an `addi` may take `sp`, and still do no more than make or give up a frame.
    #[inline(always)]
    pub fn stack_ceiling(&self) -> u64 {
        self.running.frames.open_calls().last().filter(|_| self.has_usual_stack()).map_or(0, |call| call.sp)
    }

    #[inline(always)]
    fn has_usual_stack(&self) -> bool {
        self.stored_below.is_none() & !self.stack_pointer.has_upper_half()
    }

    /// Says whether a call within one owner's code would do no more than [`Self::open_quiet_call`] does.
    #[inline(always)]
    pub fn allows_quiet_calls(&self) -> bool {
        let frame = self.frame();
        let is_special = frame.is_in_transit() | frame.starts_thread | frame.is_new_thread;
        self.has_usual_stack() & !is_special & (self.depth() < MAX_DEPTH - QuietCalls::MAX_OPEN)
    }

    /// Opens a call that stays within one owner's code, of a function that has no role and passes no vectors.
    #[inline(always)]
    pub fn open_quiet_call(&mut self, call: &DeferredCall, owner: Owner, paths: &mut CallPaths) {
        let DeferredCall { pc, target, return_address: next_pc, sp, time, .. } = *call;
        self.running.frames.follow(Jump { linkage: Linkage::CALL, target, next_pc, sp });
        let frame = self.running.frames.current_mut();
        if frame.is_user_code {
            frame.path = paths.extend(frame.path, pc, target);
            frame.user_call_began = time;
        }
        frame.passes_vectors = false;
        frame.vectors_live_since = time;
        frame.is_nameless = owner == Owner::Nameless;
        frame.forget_callers_own();
    }

    /// Notes that a call which the running function made, and which was never shown, returned at this time. A time of
    /// 0 means that there was none.
    #[inline(always)]
    pub fn note_quiet_return(&mut self, time: Time) {
        if time != Time(0) {
            self.running.frames.current_mut().vectors_live_since = time;
        }
    }

    /// Notes a store below `sp`. Assembly may fill a frame first, and only then move `sp` down to it.
    pub fn note_store_below(&mut self, bytes: Range<u64>) {
        let earlier = self.take_stored_below().unwrap_or(bytes.clone());
        self.stored_below = Some((self.depth(), earlier.start.min(bytes.start)..earlier.end.max(bytes.end)));
    }

    /// Returns the bytes below `sp` that the running function has stored to, and forgets them.
    #[inline(always)]
    pub fn take_stored_below(&mut self) -> Option<Range<u64>> {
        self.stored_below.take().filter(|(depth, _)| *depth == self.depth()).map(|(_, bytes)| bytes)
    }

    /// Follows an instruction that has just changed `sp`. A function can give up only what lies below its first `sp`.
    #[inline(always)]
    pub fn follow_stack_pointer(&mut self, view: &View, old_sp: u64) -> Option<FrameChange> {
        let (new_sp, latest_call) = (unsigned(view, SP), self.running.frames.open_calls().last());
        let change = self.stack_pointer.moved(view.op, old_sp, new_sp, latest_call.is_some())?;
        (matches!(change, FrameChange::Pushed(_)) || latest_call.is_some_and(|call| new_sp <= call.sp))
            .then_some(change)
    }

    /// Follows a jump that is about to run.
    #[inline(always)]
    pub fn follow_jump(&mut self, view: &View, code: &mut CodeMap, paths: &mut CallPaths) -> Landing {
        let op = view.op;
        let is_direct = op.row.form.immediate == Immediate::J;
        let target = jump_target(view);
        let Frame { passes_vectors, is_user_code, saves_context, .. } = *self.frame();
        let jump = Jump { linkage: op.linkage(), target, next_pc: op.next_pc(), sp: unsigned(view, SP) };
        if jump.linkage == Linkage::NONE && code.is_inner_jump(op.pc, target, is_direct) {
            return Landing::Elsewhere;
        }
        let leaves_its_call = match saves_context {
            Some(_) => !is_direct && jump.linkage.calls.is_none(),
            None => {
                jump.linkage == Linkage::RETURN
                    && !self.running.frames.open_calls().last().is_some_and(|it| it.is_ended_by(&jump))
            }
        };
        if leaves_its_call {
            self.jump_away(jump, code.destination(target).owner, view.time);
            return Landing::Return { target, is_from_user_code: is_user_code };
        }

        let transition = self.running.frames.follow(jump);
        let frame = self.running.frames.current_mut();
        let mut starts_thread = false;
        let destination = match transition {
            Transition::Returned => {
                if !passes_vectors {
                    frame.vectors_live_since = view.time;
                }
                return Landing::Return { target, is_from_user_code: is_user_code };
            }
            Transition::Called { link, .. } => {
                let destination = code.destination(target);
                if frame.is_user_code {
                    frame.path = paths.extend(frame.path, op.pc, target);
                }
                frame.passes_vectors = link == Link::Alternate || destination.passes_vectors;
                if !frame.passes_vectors && destination.owner != Owner::Stub {
                    frame.vectors_live_since = view.time;
                }
                // A far call is an `auipc` and a `jalr` through the link register itself, and is no call by pointer.
                let is_by_pointer = !is_direct && op.rs1 != op.rd && link == Link::Standard;
                if frame.starts_thread && is_by_pointer {
                    frame.ignores_sync = false;
                }
                starts_thread = frame.is_new_thread && is_by_pointer;
                if frame.is_in_transit() {
                    // The locks that the loader takes to bind a function order nothing that a program may rely on.
                    frame.cross_library_boundary(false, jump.sp);
                    frame.ignores_sync = true;
                }
                frame.starts_thread &= !is_by_pointer;
                frame.forget_callers_own();
                destination
            }
            Transition::Stayed => code.destination(target),
        };
        let is_through_stub = destination.owner == Owner::Stub || frame.is_in_transit();
        if is_through_stub && !self.pass_through(view, target, destination, paths) {
            return Landing::Elsewhere;
        }
        let arrival = Arrival { target, owner: destination.owner, is_through_stub };
        if (destination.has_role || starts_thread) && !self.frame().is_in_allocator {
            // A stripped library has no name for the function that starts its threads.
            let role = code.cached_role_at(target).unwrap_or(Role::PrivateLocks { starts_thread: true });
            // What lies beside the allocator's named functions is its own only if the library calls it directly.
            let is_entry = || (is_direct || op.rs1 == op.rd) && code.program().owner_of(op.pc) == Owner::Library;
            if destination.owner != Owner::Allocator || is_entry() {
                return self.enter(view, arrival, role, paths);
            }
        }
        self.arrive(view, arrival, paths);
        Landing::Elsewhere
    }

    /// Follows a jump into a function that has a role.
    #[inline(never)]
    fn enter(&mut self, view: &View, arrival: Arrival, role: Role, paths: &mut CallPaths) -> Landing {
        let caller = *self.frame();
        self.arrive(view, arrival, paths);
        let frame = self.running.frames.current_mut();
        frame.assume_role(&role, &caller);
        if matches!(role, Role::Atomic { .. }) && caller.is_user_code {
            self.atomic_address = unsigned(view, A0);
        }
        Landing::Entry { role, caller }
    }

    /// Follows a jump into a stub or on from one, and says whether it reaches the function that was called.
    #[inline]
    fn pass_through(&mut self, view: &View, target: u64, to: Destination, paths: &mut CallPaths) -> bool {
        let frame = self.running.frames.current_mut();
        let is_to_stub = to.owner == Owner::Stub;
        if !frame.is_in_transit() && frame.is_user_code && view.op.linkage().calls.is_none() {
            frame.tail_called_at = Some(view.time);
            frame.path = paths.extend(frame.path, view.op.pc, target);
        }
        frame.transit = match frame.transit {
            Transit::Arrived => Transit::InStub,
            Transit::InStub if is_to_stub => Transit::InHeader,
            Transit::InHeader => Transit::InResolver,
            Transit::InResolver if view.op.row.form.immediate == Immediate::J => Transit::InResolver,
            Transit::InStub | Transit::InResolver => Transit::Arrived,
        };
        if frame.is_in_transit() {
            return false;
        }
        frame.passes_vectors |= to.passes_vectors;
        if !frame.passes_vectors {
            frame.vectors_live_since = view.time;
        }
        if to.owner == Owner::User {
            frame.user_call_began = view.time;
            frame.tail_called_at = frame.tail_called_at.filter(|_| frame.is_in_allocator);
        }
        true
    }

    /// Completes a return. After a switch of stacks, it may lead into the user's code by a call that was not followed.
    #[inline(always)]
    pub fn resume(&mut self, view: &View, target: u64, code: &mut CodeMap, paths: &mut CallPaths) {
        if !self.frame().is_user_code && code.destination(target).owner == Owner::User {
            self.arrive(view, Arrival { target, owner: Owner::User, is_through_stub: false }, paths);
        }
    }

    /// Notes whose code a jump leads into. All that the allocator runs counts as the allocator's own.
    #[inline(always)]
    fn arrive(&mut self, view: &View, Arrival { target, owner, is_through_stub }: Arrival, paths: &mut CallPaths) {
        let link = view.op.linkage().calls;
        let is_user_code = owner == Owner::User;
        let frame = self.running.frames.current_mut();
        frame.is_nameless = owner == Owner::Nameless;
        if is_user_code && link == Some(Link::Standard) {
            frame.user_call_began = view.time;
        }
        if is_user_code == frame.is_user_code || frame.is_in_allocator {
            return;
        }
        let (sp, tail_called_at) = (unsigned(view, SP), frame.tail_called_at);
        frame.cross_library_boundary(is_user_code, sp);
        if is_user_code {
            return;
        }
        self.stack_pointer.enter_library(sp);
        // Whether a stub was reached by a tail call has been noted already.
        if is_through_stub {
            frame.tail_called_at = tail_called_at;
        } else if link.is_none() {
            frame.tail_called_at = Some(view.time);
            frame.path = paths.extend(frame.path, view.op.pc, target);
        }
    }

    /// Follows a `longjmp`, an exception or a switch of coroutines.
    #[cold]
    fn jump_away(&mut self, jump: Jump, owner: Owner, now: Time) {
        let Jump { target, sp, .. } = jump;
        let saves_context = self.frame().saves_context;
        let mut next = self.suspended.take(target, sp);
        if let Some(resumed) = &mut next {
            resumed.frames.unwind_to(resumed.frames.depth() - 1);
        } else {
            if saves_context != Some(true) {
                self.leave_handlers(sp);
            }
            let is_new_context =
                saves_context.is_some() && !self.running.frames.open_calls().iter().rev().any(|call| call.sp == sp);
            if is_new_context || !self.unwind(jump) {
                next = Some(Coroutine::new(first_frame(owner, target, now), sp));
            }
        }
        if let Some(next) = next {
            let left = std::mem::replace(&mut self.running, next);
            self.handlers.clear();
            if saves_context != Some(false) {
                self.suspended.add(left);
            }
        }
        let frame = self.running.frames.current_mut();
        frame.vectors_live_since = now;
        frame.saves_context = None;
        if frame.is_user_code && owner == Owner::Library && !frame.is_in_allocator {
            frame.cross_library_boundary(false, sp);
        }
    }

    /// Closes the calls of the handlers whose stacks a jump to this stack pointer leaves.
    fn leave_handlers(&mut self, sp: u64) {
        while let Some(handler) = self.handlers.last() {
            let lowest = self.callers_frames().start.saturating_sub(MAX_LEFT_ON_STACK);
            if handler.depth < self.depth() && (lowest..=handler.sp).contains(&sp) {
                return;
            }
            // The call that stands for the signal itself stays open, since it has the interrupted stack pointer.
            self.running.frames.unwind_to(handler.depth + 1);
            self.handlers.pop();
        }
    }

    /// Closes the calls that a jump leaves, unless it leads to another stack. Says whether it stays on this one.
    fn unwind(&mut self, jump: Jump) -> bool {
        let frames = &mut self.running.frames;
        let Some(latest) = frames.open_calls().last() else { return true };
        let outermost = self.handlers.last().map_or(self.running.first_sp.max(frames.open_calls()[0].sp), |it| it.sp);
        if !(latest.sp.saturating_sub(MAX_LEFT_ON_STACK)..=outermost).contains(&jump.sp) {
            return false;
        }
        let sp = if latest.return_address == jump.target { latest.sp } else { jump.sp };
        frames.follow(Jump { linkage: Linkage::RETURN, sp, ..jump });
        true
    }

    /// Notes that a signal has interrupted the core at `pc` and `sp`. `call` is the entry of the handler, as if the
    /// code that it returns to had called it.
    pub fn enter_handler(&mut self, pc: u64, sp: u64, call: Jump, owner: Owner, now: Time) {
        let depth = self.depth();
        self.handlers.retain(|handler| handler.depth < depth);
        if self.handlers.len() == MAX_HANDLERS {
            self.handlers.remove(0);
        }
        self.handlers.push(Handler { depth, sp: call.sp });
        let frames = &mut self.running.frames;
        frames.follow(Jump { linkage: Linkage::CALL, target: call.next_pc, next_pc: pc.wrapping_add(1), sp });
        *frames.current_mut() = first_frame(Owner::Library, call.target, now);
        frames.follow(Jump { linkage: Linkage::CALL, ..call });
        *frames.current_mut() = first_frame(owner, call.target, now);
    }

    /// Notes that the handler which was entered with this stack pointer has given control back.
    pub fn leave_handler(&mut self, sp: u64) {
        if let Some(index) = self.handlers.iter().rposition(|handler| handler.sp == sp) {
            self.running.frames.unwind_to(self.handlers[index].depth);
            self.handlers.truncate(index);
        }
    }
}
