//! Ends a script from outside, after Ctrl-C or a time limit. This module must not know who sets the flag.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// An interrupted script may take this many more steps, so that it can print the stop of the run that was interrupted.
const GRACE_STEPS: u64 = 200_000;
/// An interrupted script may go on for this long, if it does not use up its steps first.
const GRACE_TIME: Duration = Duration::from_millis(500);

/// Watches the flag that interrupts a script.
pub struct Interrupt {
    flag: Arc<AtomicBool>,
    /// Once the flag has been seen, this holds the script's steps since then, and when that was.
    seen: Cell<Option<(u64, Instant)>>,
}

impl Interrupt {
    pub(super) fn new(flag: Arc<AtomicBool>) -> Self {
        Self { flag, seen: Cell::new(None) }
    }

    pub(super) fn flag(&self) -> Arc<AtomicBool> {
        self.flag.clone()
    }

    /// Forgets an interrupt, as the console does between inputs.
    pub fn clear(&self) {
        self.flag.store(false, Ordering::Relaxed);
        self.seen.set(None);
    }

    /// Counts `steps` of the interpreter, and says whether the script must now end.
    #[inline]
    pub fn should_end_script(&self, steps: u64) -> bool {
        if !self.flag.load(Ordering::Relaxed) {
            return false;
        }
        let (taken, since) = self.seen.get().unwrap_or((0, Instant::now()));
        self.seen.set(Some((taken + steps, since)));
        taken > GRACE_STEPS || since.elapsed() > GRACE_TIME
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_steps_after_the_interrupt_use_up_the_grace() {
        let interrupt = Interrupt::new(Arc::default());
        assert!(!interrupt.should_end_script(1_000_000));
        interrupt.flag().store(true, Ordering::Relaxed);
        assert!(!interrupt.should_end_script(1_000_000));
        assert!(interrupt.should_end_script(0));
        interrupt.clear();
        assert!(!interrupt.should_end_script(0));
    }
}
