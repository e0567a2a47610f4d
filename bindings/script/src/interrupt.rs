//! Ends a script from outside, after Ctrl-C or a time limit.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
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

/// For a script with nobody to interrupt it. A signal ends the process at once, unless a remote target is running: that
/// is first stopped, and rid of its breakpoints.
pub(crate) struct Signals {
    pub flag: Arc<AtomicBool>,
    is_idle: Arc<AtomicBool>,
}

impl Signals {
    /// As a shell has it for Ctrl-C.
    pub const EXIT_CODE: u8 = 130;

    /// `None` if they cannot be caught.
    pub fn get() -> Option<&'static Self> {
        static SIGNALS: LazyLock<Option<Signals>> = LazyLock::new(|| {
            let signals = Signals { flag: Arc::default(), is_idle: Arc::new(true.into()) };
            for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
                signal_hook::flag::register_conditional_default(signal, signals.is_idle.clone()).ok()?;
                // A second one need not wait.
                signal_hook::flag::register(signal, signals.is_idle.clone()).ok()?;
                signal_hook::flag::register(signal, signals.flag.clone()).ok()?;
            }
            Some(signals)
        });
        SIGNALS.as_ref()
    }

    /// `None` if one came meanwhile.
    pub fn defer<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let was_idle = self.is_idle.swap(false, Ordering::SeqCst);
        let result = work();
        self.is_idle.fetch_or(was_idle, Ordering::SeqCst);
        (!self.flag.load(Ordering::SeqCst)).then_some(result)
    }
}
