//! Handles SIGINT and SIGTERM for a script that has attached to a remote target, with no console or runner above it.
//!
//! A signal ends the process at once, unless the target is running. Then it waits until the target has been stopped and
//! our breakpoints have been removed from it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Holds the flags that the process's signal handlers share.
pub(super) struct Signals {
    has_arrived: Arc<AtomicBool>,
    /// While this is set, a signal has its default action.
    ends_at_once: Arc<AtomicBool>,
}

impl Signals {
    /// A shell gives this exit code for Ctrl-C.
    pub const EXIT_CODE: u8 = 130;

    /// Installs the handlers on the first call. The result is `None` if the signals cannot be caught.
    pub fn get() -> Option<&'static Self> {
        static SIGNALS: LazyLock<Option<Signals>> = LazyLock::new(|| Signals::install().ok());
        SIGNALS.as_ref()
    }

    fn install() -> std::io::Result<Self> {
        let signals = Self { has_arrived: Arc::default(), ends_at_once: Arc::new(true.into()) };
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, signals.ends_at_once.clone())?;
            // A second signal does not wait.
            flag::register(signal, signals.ends_at_once.clone())?;
            flag::register(signal, signals.has_arrived.clone())?;
        }
        Ok(signals)
    }

    /// Gives the flag that a signal sets.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.has_arrived.clone()
    }

    /// Runs `work` while signals only set the flag. The result is `None` if one has arrived.
    pub fn defer<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let ended_at_once = self.ends_at_once.swap(false, Ordering::SeqCst);
        let result = work();
        self.ends_at_once.fetch_or(ended_at_once, Ordering::SeqCst);
        (!self.has_arrived.load(Ordering::SeqCst)).then_some(result)
    }
}
