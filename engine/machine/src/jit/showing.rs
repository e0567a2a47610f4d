//! What translated code calls to show an instruction to its screen. This module knows no host.
//!
//! The code tests for registers of concern only at the start of each stretch. So it is told to stop whenever a
//! register has come to be of concern, and also when marks have been recalled that it may still point to.
#![allow(unsafe_code)]

use std::rc::Rc;

use super::context::{Context, report_exit};
use crate::base::Time;
use crate::hart::Core;
use crate::interpreter::{Exit, Op};
use crate::memory::Memory;
use crate::probe::{DeferredCall, Probe, QuietCalls, Screen, Screening, ShowKind, Sight, Then, Unseen};

/// Gets the context ready for code that serves this screening from `time` on.
#[inline(always)]
pub fn begin<S: Screen>(
    screening: &mut Screening<S>,
    deferred: &mut [DeferredCall],
    memory: &mut Memory,
    time: Time,
    budget: u64,
) {
    take_concerns(screening, memory, time);
    let context = Context::of(memory);
    context.concerned_vectors = u64::MAX;
    context.time_at_end = time.0.wrapping_add(budget);
    context.lowest_sp = u64::MAX;
    context.blank_marks = screening.screen.blank_marks().as_ptr().addr() as u64;
    context.quiet_calls = screening.quiet_calls().address();
    context.deferred_limit = std::ptr::from_ref(&deferred[QuietCalls::MAX_OPEN]).addr() as u64;
    context.deferred_start = deferred.as_mut_ptr().expose_provenance() as u64;
    context.deferred_end = context.deferred_start;
    context.probe = std::ptr::from_mut(screening).expose_provenance() as u64;
}

/// Tells the screen what has happened unseen.
///
/// # Safety
/// The deferred calls that `begin` was last given for this memory are alive, and have been left alone.
#[inline(always)]
pub unsafe fn catch_up(screening: &mut Screening<impl Screen>, memory: &mut Memory, now: Time) {
    let context = Context::of(memory);
    let start = context.deferred_start;
    let count = (std::mem::replace(&mut context.deferred_end, start) - start) as usize / size_of::<DeferredCall>();
    screening.screen.catch_up(Unseen {
        lowest_sp: std::mem::replace(&mut context.lowest_sp, u64::MAX),
        vector_results: std::mem::take(&mut context.vector_results) as u32,
        // SAFETY: the code keeps the end within the calls, and the caller has promised the rest.
        calls: unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start as usize), count) },
        latest_return: Time(std::mem::take(&mut context.latest_return)),
        now,
    });
}

/// Says whether there are calls or returns that the screen has not heard of.
#[inline(always)]
fn has_deferred(memory: &mut Memory) -> bool {
    let context = Context::of(memory);
    (context.deferred_end != context.deferred_start) | (context.latest_return != 0)
}

/// Lets the code follow vector instructions, now that the screen has seen one.
#[inline(always)]
fn take_vector_concerns(screening: &mut Screening<impl Screen>, memory: &mut Memory) {
    let (concerns, context) = (screening.vector_concerns(), Context::of(memory));
    context.concerned_vectors = concerns.registers.into();
    context.vector_extents = Rc::as_ptr(concerns.extents).expose_provenance() as u64;
    context.windows = Rc::as_ptr(concerns.windows).expose_provenance() as u64;
    context.writer_tag = concerns.writer_tag;
    context.window_stamp = concerns.window_stamp;
    context.quiet_call_mask |= QuietCalls::mask_for(concerns.call_state);
}

/// Brings the context up to date with the screen, and says whether the code must stop.
#[inline(always)]
fn take_concerns(screening: &mut Screening<impl Screen>, memory: &mut Memory, time: Time) -> bool {
    let (has_recalled, concerns) = (screening.honour_recalls(memory), screening.screen.concerns(time));
    let context = Context::of(memory);
    context.stack_ceiling = concerns.stack_ceiling;
    context.quiet_call_mask = QuietCalls::mask_for(concerns.call_state);
    let earlier = std::mem::replace(&mut context.concerned_registers, concerns.registers);
    has_recalled | (concerns.registers & !earlier != 0)
}

/// Brings the core's count up to date, and returns the screening. `budget` is how many instructions could still run at
/// the start of the block.
///
/// # Safety
/// The caller was called by translated code that `Jit::run_screened` has entered with this memory and an `S`.
#[inline(always)]
unsafe fn enter<'a, S: Screen>(core: &mut Core, memory: &mut Memory, budget: u64) -> &'a mut Screening<S> {
    let context = Context::of(memory);
    core.retired = context.retired_at_end.wrapping_sub(budget);
    // SAFETY: `begin` has set the address, and `Jit::run_screened` leaves the screening alone until the code returns.
    unsafe { &mut *std::ptr::with_exposed_provenance_mut(context.probe as usize) }
}

/// The host's side of the guest's floating-point flags.
pub trait HostFlags {
    /// Does some work with the flags in the core, so that it may read them, and may raise the host's.
    fn in_core<T>(core: &mut Core, work: impl FnOnce(&Core) -> T) -> T;
}

/// The flags while the core has them all. The host's mean nothing then, since handlers raise some by the way.
pub struct FlagsInCore;

impl HostFlags for FlagsInCore {
    #[inline(always)]
    fn in_core<T>(core: &mut Core, work: impl FnOnce(&Core) -> T) -> T {
        work(core)
    }
}

/// Tries the quick way to show an access of `size` bytes, and says whether that is all that the screen needs.
///
/// # Safety
/// The caller is translated code that `Jit::run_screened` has entered with this memory and an `S`.
#[inline(always)]
pub unsafe fn repeat<S: Screen>(core: &Core, memory: &mut Memory, op: &Op, size: usize) -> bool {
    let probe = Context::of(memory).probe as usize;
    // SAFETY: `begin` has set the address, and `Jit::run_screened` leaves the screening alone until the code returns.
    let screening: &mut Screening<S> = unsafe { &mut *std::ptr::with_exposed_provenance_mut(probe) };
    !has_deferred(memory)
        && screening.screen.repeats_access(Sight { op, time: Time::NEVER, core, memory }, size)
        && !screening.screen.has_recall()
}

/// Shows an instruction that translated code means to run itself, and says whether it must leave it to a handler.
///
/// # Safety
/// The caller is translated code that `Jit::run_screened` has entered with this memory and an `S`.
#[inline(always)]
pub unsafe fn show<S: Screen, F: HostFlags>(
    kind: ShowKind,
    core: &mut Core,
    memory: &mut Memory,
    op: &Op,
    budget: u64,
) -> bool {
    // SAFETY: the caller has promised the same.
    let screening = unsafe { enter::<S>(core, memory, budget) };
    let time = screening.sight(op, core, memory).time;
    if kind == ShowKind::Vector {
        // SAFETY: the caller is translated code.
        return unsafe { show_vector::<S, F>(screening, core, memory, op, time) };
    }
    // SAFETY: the caller is translated code.
    unsafe { catch_up(screening, memory, time) };
    let then = screening.screen.before_quickly(kind, Sight { op, time, core, memory }).unwrap_or(Then::Pause);
    screening.note_shown(time, then);
    if kind == ShowKind::Access {
        borrow_marks(screening, core, memory, op);
    } else {
        Context::of(memory).concerned_vectors = u64::MAX;
    }
    take_concerns(screening, memory, time) | (then != Then::Run)
}

/// # Safety
/// The same holds as for [`catch_up`].
#[inline(always)]
unsafe fn show_vector<S: Screen, F: HostFlags>(
    screening: &mut Screening<S>,
    core: &mut Core,
    memory: &mut Memory,
    op: &Op,
    time: Time,
) -> bool {
    if has_deferred(memory) {
        // SAFETY: the caller has promised the same.
        unsafe { catch_up(screening, memory, time) };
    }
    let (then, is_concerned) = match screening.screen.before_quickly(ShowKind::Vector, Sight { op, time, core, memory })
    {
        Some(then) => (then, false),
        None => {
            // SAFETY: the caller has promised the same.
            unsafe { catch_up(screening, memory, time) };
            let then = before_with_flags::<S, F>(screening, core, memory, op);
            // The context is left as it is, so that `show_and_run` finds the change too and has the code stop.
            (then, screening.screen.concerns(time).registers & !Context::of(memory).concerned_registers != 0)
        }
    };
    screening.note_shown(time, then);
    if op.row.effects.reads_memory | op.row.effects.writes_memory {
        borrow_marks(screening, core, memory, op);
    }
    take_vector_concerns(screening, memory);
    is_concerned | screening.screen.has_recall() | matches!(then, Then::RunAndShow | Then::Pause)
}

#[inline(never)]
fn before_with_flags<S: Screen, F: HostFlags>(
    screening: &mut Screening<S>,
    core: &mut Core,
    memory: &Memory,
    op: &Op,
) -> Then {
    F::in_core(core, |core| screening.screen.before(screening.sight(op, core, memory)))
}

/// Asks for the marks of the page that an access is to, if it is cached and lacks them.
#[inline(always)]
fn borrow_marks(screening: &mut Screening<impl Screen>, core: &Core, memory: &mut Memory, op: &Op) {
    let address = core.xlen.unsigned(core.x(op.rs1).wrapping_add(op.immediate()));
    if let Some(is_writable) = memory.lacks_marks(address)
        && let Some(marks) = screening.screen.lend_marks(address, is_writable)
    {
        memory.lend_marks(address, marks);
        Context::of(memory).below_stack_page = u64::MAX;
    }
}

/// Shows consecutive instructions of one block and runs their handlers. Returns whether the code must stop.
///
/// # Safety
/// The caller is translated code that `Jit::run_screened` has entered with this memory and an `S`.
#[inline(always)]
pub unsafe fn show_and_run<S: Screen, F: HostFlags>(
    core: &mut Core,
    memory: &mut Memory,
    ops: &[Op],
    budget: u64,
) -> bool {
    // SAFETY: the caller has promised the same.
    let screening = unsafe { enter::<S>(core, memory, budget) };
    // SAFETY: the caller is translated code.
    unsafe { catch_up(screening, memory, screening.sight(&ops[0], core, memory).time) };
    let is_fallback = std::mem::take(&mut Context::of(memory).is_fallback) != 0;
    for op in ops {
        let sight = screening.sight(op, core, memory);
        let time = sight.time;
        let then = match screening.answer_at(time) {
            Some(then) => then,
            None if is_fallback => screening.screen.before_fallback(sight),
            None if op.row.is_vector()
                && let Some(then) = screening.screen.before_quickly(ShowKind::Vector, sight) =>
            {
                then
            }
            None if op.row.is_vector() => before_with_flags::<S, F>(screening, core, memory, op),
            None => screening.before(sight),
        };
        let exit = if then == Then::Pause {
            screening.note_shown(time, then);
            None
        } else {
            if then == Then::RunAndShowUnlessFinite {
                screening.before_result(Sight { op, time, core, memory });
            }
            let step = (op.run)(core, memory, op, &[]);
            if then != Then::Run && step.is_ok() {
                screening.after(Sight { op, time, core, memory });
            }
            if op.row.is_vector() {
                take_vector_concerns(screening, memory);
            }
            match step {
                Err(exit) => Some(exit),
                Ok(()) if take_concerns(screening, memory, time) => Some(Exit::Jump(op.next_pc())),
                Ok(()) => continue,
            }
        };
        // SAFETY: the caller is translated code.
        unsafe { report_exit(memory, op, exit) };
        return true;
    }
    false
}
