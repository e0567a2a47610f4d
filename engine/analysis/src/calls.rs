//! Follows each core's calls, to know whose code is running and for whom, and its stack pointer.

use std::ops::Range;

use kscript_machine::Time;
use kscript_machine::isa::{Flow, Immediate, Link};
use kscript_machine::observe::View;

use crate::call_stack::CallStack;
use crate::heap::Request;
use crate::registers::A0;
use crate::routines::OpenRoutine;
use crate::shade::{Birth, UNDEFINED};
use crate::shadow::mark;
use crate::strings::Scans;
use crate::{Checker, Moment, Origin, Role};

pub(crate) const SP: u8 = 2;
/// Accesses this far above `sp` are taken for those of a function's own temporaries.
pub(crate) const TEMPORARIES: u64 = 4096;
/// Calls that never return, as in a threaded interpreter, must not take unbounded memory.
const MAX_DEPTH: usize = 1 << 20;
/// On a stack that the program made itself, a larger step is taken for a move to another stack.
const MAX_FRAME: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// The calls from the user's code that led here.
    path: u64,
    /// When the innermost call of the user's code began.
    pub entered: Time,
    /// The calling convention keeps nothing in the vector registers from before this.
    pub vectors_since: Time,
    /// Whether the function takes or returns vectors in their registers.
    passes_vectors: bool,
    /// In one of the library's atomic functions, the size of the variable, and otherwise 0.
    pub atomic_size: u8,
    pub is_own: bool,
    /// Whether its accesses are the user's: its own code's, or those of a `memcpy` that it called.
    pub is_visible: bool,
    pub is_in_allocator: bool,
    /// Whether its locks order nothing.
    pub is_muffled: bool,
    /// Whether the user's code called it to print, so that what its string functions read is the user's.
    pub is_printing: bool,
    starts_thread: bool,
    /// How many calls of string functions are under way.
    pub scans: u8,
    /// When the user's code left for a library by a tail call, which took its frame off the stack.
    pub left: Option<Time>,
    /// In a library, where the user's frames begin.
    library_top: u64,
}

#[derive(Clone)]
pub(crate) struct Calls {
    functions: CallStack<Call, MAX_DEPTH>,
    /// What the allocator has been asked for, with the depth of that call.
    pub request: Option<(usize, Request)>,
    pub scans: Scans,
    /// The arithmetic function that a call at this depth is running.
    routine: Option<(usize, OpenRoutine)>,
    /// The read-write lock that a call at this depth is taking, and whether that is to write.
    locking: Option<(usize, u64, bool)>,
    /// The variable that one of the library's atomic functions was last given.
    pub atomic_address: u64,
    /// The latest undefined result that the user's code returned to a library, with the path and the time.
    returned: Option<(Origin, u64, Time)>,
    /// The stack that the machine gave the core.
    stack: Range<u64>,
    /// The lowest that `sp` has been since the user's code last called a library.
    lowest_sp: u64,
    /// The instruction after one that put the upper half of an address into `sp`.
    half_loaded: u64,
}

impl Calls {
    pub fn new(is_own: bool, stack: Range<u64>, now: Time) -> Self {
        let top = Call {
            path: 0,
            entered: now,
            vectors_since: now,
            passes_vectors: false,
            atomic_size: 0,
            is_own,
            is_visible: is_own,
            is_in_allocator: false,
            is_muffled: false,
            is_printing: false,
            starts_thread: false,
            scans: 0,
            left: None,
            library_top: 0,
        };
        Self {
            functions: CallStack::new(top),
            request: None,
            scans: Scans::default(),
            routine: None,
            locking: None,
            returned: None,
            atomic_address: 0,
            stack,
            lowest_sp: 0,
            half_loaded: 0,
        }
    }

    #[inline(always)]
    pub fn top(&self) -> &Call {
        &self.functions.top
    }

    /// Whether it lies in the frames of the library call that is under way.
    pub fn is_librarys(&self, address: u64) -> bool {
        let top = self.top().library_top;
        (top.saturating_sub(MAX_FRAME).max(self.lowest_sp)..top).contains(&address)
    }

    /// When the user's code returned this value to the library call that is under way, as `main` does.
    pub fn return_of(&self, origin: Origin) -> Option<Time> {
        let (returned, path, time) = self.returned?;
        (returned == origin && path == self.top().path && !self.top().is_own).then_some(time)
    }

    /// Tells apart the places that a user would. All of a library's call is one.
    #[inline(always)]
    pub fn place(&self, pc: u64) -> u64 {
        self.top().path ^ if self.top().is_own { pc } else { 0 }
    }

    #[inline(always)]
    pub fn birth(&self, at: Moment, pc: u64) -> Birth {
        Birth { at, place: self.place(pc) as u32 }
    }
}

impl Checker {
    #[inline]
    pub(crate) fn jump(&mut self, view: &View) {
        let (op, calls) = (view.op, &mut self.thread.calls);
        let is_direct = op.row.form.immediate == Immediate::J;
        let target =
            if is_direct { view.xlen().unsigned(op.pc.wrapping_add(op.immediate())) } else { view.address() & !1 };
        let sp = view.xlen().unsigned(view.x(SP));
        let linkage = op.linkage();
        let passes_vectors = calls.top().passes_vectors;
        let was_own = calls.top().is_own;
        let has_returned = calls.functions.leave(linkage, target, sp);
        if let Some(link) = linkage.calls {
            calls.functions.call(link, op.next_pc(), sp);
            let top = &mut calls.functions.top;
            if top.is_own {
                top.path = self.paths.extend(top.path, op.pc, target);
            }
            top.passes_vectors = link == Link::Alternate || self.program.vector_functions.contains(&target);
            if !top.passes_vectors {
                top.vectors_since = view.time;
            }
            // A far call is an `auipc` and a `jalr` through the link register itself.
            let is_by_pointer = !is_direct && op.rs1 != op.rd && link == Link::Standard;
            top.is_muffled &= !(top.starts_thread && is_by_pointer);
            top.starts_thread = false;
        } else if has_returned {
            let depth = calls.functions.depth();
            let result = &self.thread.scalars[A0.into()];
            if result.bits[UNDEFINED] != 0 && was_own && !calls.top().is_own {
                calls.returned = Some((result.origins[UNDEFINED], calls.top().path, view.time));
            }
            if !passes_vectors {
                calls.functions.top.vectors_since = view.time;
            }
            if let Some((_, lock, to_write)) = calls.locking.take_if(|(asked_at, ..)| *asked_at > depth)
                && view.x(A0) == 0
            {
                self.races.order.lock(self.now.core, lock, to_write);
            }
            if let Some((_, request)) = calls.request.take_if(|(asked_at, _)| *asked_at > depth) {
                self.end_request(view, request);
            }
            if let Some((_, routine)) = self.thread.calls.routine.take_if(|(asked_at, _)| *asked_at > depth) {
                self.end_routine(view, &routine);
            }
            // A switch of stacks returns to a call that was not followed.
            if self.program.is_own(target) && !self.thread.calls.top().is_own {
                self.enter(view, target, false);
            }
            return;
        }
        self.enter(view, target, true);
    }

    #[inline]
    fn enter(&mut self, view: &View, target: u64, may_be_entry: bool) {
        let (calls, is_own) = (&mut self.thread.calls, self.program.is_own(target));
        let (role, top) = (self.program.roles.get(&target).filter(|_| may_be_entry), &mut calls.functions.top);
        let caller = *top;
        if is_own && view.op.linkage().calls == Some(Link::Standard) {
            top.entered = view.time;
        }
        if is_own != top.is_own && !top.is_in_allocator {
            (top.is_own, top.is_visible, top.is_muffled, top.scans) = (is_own, is_own, false, 0);
            (top.atomic_size, top.is_printing) = (0, false);
            top.library_top = if is_own { 0 } else { view.xlen().unsigned(view.x(SP)) };
            calls.lowest_sp = if is_own { calls.lowest_sp } else { top.library_top };
            top.left = (!is_own && view.op.linkage().calls.is_none()).then_some(view.time);
            if top.left.is_some() {
                top.path = self.paths.extend(top.path, view.op.pc, target);
            }
        }
        match role.filter(|_| !caller.is_in_allocator) {
            None => {}
            Some(&Role::Allocator { job, first }) => {
                let request = self.begin_request(view, job, first, caller.is_own);
                let calls = &mut self.thread.calls;
                calls.request = Some((calls.functions.depth(), request));
                calls.functions.top = Call {
                    is_in_allocator: true,
                    is_muffled: true,
                    is_visible: false,
                    is_printing: false,
                    ..*calls.top()
                };
            }
            Some(Role::Move) => top.is_visible = caller.is_visible,
            Some(&Role::Scan(scan)) => {
                top.is_visible = caller.is_visible;
                top.scans = calls.scans.enter(view, scan, top.scans);
            }
            // It works on a whole word, whatever else is in that.
            Some(&Role::Atomic { size }) if caller.is_own => {
                top.atomic_size = size;
                calls.atomic_address = view.xlen().unsigned(view.x(A0));
            }
            Some(&Role::Lock { to_write }) if !caller.is_muffled => {
                top.is_muffled = true;
                calls.locking = Some((calls.functions.depth(), view.xlen().unsigned(view.x(A0)), to_write));
            }
            Some(Role::Unlock) if !caller.is_muffled => {
                top.is_muffled = true;
                self.races.order.unlock(self.now.core, view.xlen().unsigned(view.x(A0)));
            }
            Some(Role::Atomic { .. } | Role::Lock { .. } | Role::Unlock) => {}
            Some(&Role::Muffled { starts }) => (top.is_muffled, top.starts_thread) = (!is_own, starts),
            Some(Role::Puts) => (top.is_muffled, top.is_printing) = (!is_own, top.is_printing || caller.is_own),
            Some(Role::Throw) => (top.is_muffled, top.is_visible) = (true, false),
            Some(&Role::Printf { format, has_list, is_to_string }) => {
                (top.is_muffled, top.is_printing) = (!is_own, top.is_printing || caller.is_own && !is_own);
                top.is_visible |= is_to_string && caller.is_visible;
                // One `printf` calls another with the same arguments.
                if !caller.is_muffled {
                    self.check_printed(view, format, has_list);
                }
            }
            Some(&Role::Arithmetic(routine)) if calls.routine.is_none() => {
                let depth = calls.functions.depth();
                self.thread.calls.routine = Some((depth, self.begin_routine(view, routine)));
            }
            Some(Role::Arithmetic(_)) => {}
        }
    }

    /// A new frame holds nothing. Start-up code and a switch of stacks also write `sp`, and make none.
    #[inline]
    pub(crate) fn moved_stack(&mut self, view: &View, old: u64) {
        let (op, calls, new) = (view.op, &mut self.thread.calls, view.xlen().unsigned(view.x(SP)));
        if op.row.flow == Flow::Copy {
            calls.half_loaded = op.next_pc();
        }
        calls.lowest_sp = calls.lowest_sp.min(new);
        let is_on_given_stack = calls.stack.start <= new && old <= calls.stack.end;
        let is_step = op.rs1 == SP && op.pc != calls.half_loaded && op.row.flow != Flow::Copy;
        let is_by_constant = op.row.form.immediate == Immediate::I;
        if new < old
            && (is_on_given_stack
                || is_step && old - new <= MAX_FRAME && (is_by_constant || calls.functions.depth() > 0))
        {
            self.shadow.edit(new..old, mark::SUSPECT | mark::FLAG, mark::FRESH);
        }
    }
}
