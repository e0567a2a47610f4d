//! Keeps the calls of the coroutines that a core has switched away from. It must not know how a switch is recognised.

use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::tracker::CallTracker;

/// Calls that never return, as in a threaded interpreter, must not take unbounded memory.
pub(super) const MAX_DEPTH: usize = 1 << 20;

/// The open calls on one stack.
#[derive(Clone)]
pub(super) struct Coroutine {
    pub frames: CallTracker<Frame, MAX_DEPTH>,
    /// The stack pointer with which its first function was entered.
    pub first_sp: u64,
}

impl Coroutine {
    pub fn new(first: Frame, first_sp: u64) -> Self {
        Self { frames: CallTracker::new(first), first_sp }
    }
}

/// The suspended coroutines, each by the return address and the stack pointer of the call that suspended it.
#[derive(Clone, Default)]
pub(super) struct Suspended {
    coroutines: FxHashMap<(u64, u64), Coroutine>,
    /// The number of open calls that they have between them.
    calls: usize,
}

impl Suspended {
    /// Keeps a coroutine. Many are never resumed, so at the limit all are forgotten, and each then resumes as a new
    /// one.
    pub fn add(&mut self, coroutine: Coroutine) {
        let Some(latest) = coroutine.frames.open_calls().last() else { return };
        let key = (latest.return_address, latest.sp);
        self.take(key.0, key.1);
        if self.calls > MAX_DEPTH {
            *self = Self::default();
        }
        self.calls += coroutine.frames.depth();
        self.coroutines.insert(key, coroutine);
    }

    /// Takes the coroutine that a jump to `target` with this stack pointer resumes.
    pub fn take(&mut self, target: u64, sp: u64) -> Option<Coroutine> {
        self.coroutines.remove(&(target, sp)).inspect(|coroutine| self.calls -= coroutine.frames.depth())
    }
}
