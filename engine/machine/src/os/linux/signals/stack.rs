//! A thread's alternate stack for handlers, as `sigaltstack` and a signal's frame both describe it.

use kscript_isa::abi;

use crate::os::Context;
use crate::os::host::errno::{EINVAL, ENOMEM, EPERM};
use crate::os::linux::result::{SysResult, fail};
use crate::os::linux::tasks::Tasks;
use crate::os::linux::tasks::threads::{AlternateStack, Thread};

const SS_ONSTACK: u32 = 1;
const SS_DISABLE: u32 = 2;
const SS_AUTODISARM: u32 = 1 << 31;
const MINSIGSTKSZ: u64 = 2048;

/// Gives the fields of the `stack_t` for a thread with this stack pointer.
pub(super) fn describe(thread: &Thread, sp: u64) -> [u64; 3] {
    let Some(stack) = thread.alternate_stack else { return [0, SS_DISABLE.into(), 0] };
    let flags = u32::from(stack.is_in_use(sp)) * SS_ONSTACK + u32::from(stack.disarms) * SS_AUTODISARM;
    [stack.start, flags.into(), stack.size]
}

/// Takes the fields of a `stack_t` for a thread with this stack pointer.
pub(super) fn set(thread: &mut Thread, sp: u64, [start, flags, size]: [u64; 3]) -> SysResult<()> {
    if thread.alternate_stack.is_some_and(|stack| stack.is_in_use(sp)) {
        return fail(EPERM);
    }
    let flags = flags as u32;
    thread.alternate_stack = match flags & !SS_AUTODISARM {
        SS_DISABLE => None,
        0 | SS_ONSTACK if size < MINSIGSTKSZ => return fail(ENOMEM),
        0 | SS_ONSTACK => Some(AlternateStack { start, size, disarms: flags & SS_AUTODISARM != 0 }),
        _ => return fail(EINVAL),
    };
    Ok(())
}

/// Serves `sigaltstack`, either of whose addresses may be null.
pub fn alternate_stack(tasks: &mut Tasks, cx: &mut Context, new: u64, old: u64) -> SysResult<u64> {
    let sp = cx.core().x_unsigned(abi::SP);
    let thread = tasks.threads.get_mut(cx.caller());
    let before = describe(thread, sp);
    if new != 0 {
        set(thread, sp, cx.read_words(new)?)?;
    }
    if old != 0 {
        cx.write_words(old, &before)?;
    }
    Ok(0)
}
