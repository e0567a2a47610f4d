//! Ends a script from outside, after Ctrl-C or a time limit.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// A script may go on until either is spent, so that a run can stop and that stop be printed.
const GRACE: (u64, Duration) = (200_000, Duration::from_millis(500));

pub(crate) struct Interrupt {
    pub flag: Arc<AtomicBool>,
    /// A script's steps since the flag was first noticed, and when that was.
    noticed: Cell<Option<(u64, Instant)>>,
}

impl Interrupt {
    pub fn new(flag: Arc<AtomicBool>) -> Rc<Self> {
        Rc::new(Self { flag, noticed: Cell::new(None) })
    }

    pub fn clear(&self) {
        self.flag.store(false, Ordering::Relaxed);
        self.noticed.set(None);
    }

    /// Counts a script's steps, and says whether it should now end.
    pub fn ends_script(&self, steps: u64) -> bool {
        if !self.flag.load(Ordering::Relaxed) {
            return false;
        }
        let (taken, since) = self.noticed.get().unwrap_or((0, Instant::now()));
        self.noticed.set(Some((taken + steps, since)));
        taken > GRACE.0 || since.elapsed() > GRACE.1
    }
}
