//! The steps into and back out of an inlined call. They run no instruction, and change only how the focused core is
//! shown.

use crate::error::Result;
use crate::program::inlining::header_frames;
use crate::stack::Stacks;

fn show_with_skipped(stacks: &mut Stacks, skipped: usize) {
    let core = stacks.focus();
    stacks.state().invalidate();
    stacks.state().note_requested_stop(core, skipped);
}

/// If the focused core is shown just before an inlined call, shows it in that call and returns `true`.
pub(crate) fn enter_inlined_call(stacks: &mut Stacks) -> Result<bool> {
    let core = stacks.focus();
    let skipped = stacks.state().skipped_frames(core).unwrap_or(0);
    let pc = stacks.target().pc(core)?;
    let is_before_call = skipped > header_frames(&stacks.program().frames_at(pc));
    if is_before_call {
        show_with_skipped(stacks, skipped - 1);
    }
    Ok(is_before_call)
}

/// If the focused core is shown at the start of an inlined call, shows it just before that call and returns `true`.
pub(crate) fn leave_inlined_call(stacks: &mut Stacks) -> Result<bool> {
    let Some(frame) = stacks.place(stacks.focus())? else { return Ok(false) };
    let is_at_own_pc = frame.level() == 0 && !stacks.state().shows_a_last_instruction();
    let is_at_start = is_at_own_pc && frame.is_inlined() && frame.described().starts_here;
    if is_at_start {
        show_with_skipped(stacks, frame.scope().inlined + 1);
    }
    Ok(is_at_start)
}
