//! The flag by which another thread or a signal handler asks a run to stop. It knows nothing of who sets it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A flag that the debugger only reads. By default there is none, and nothing can interrupt a run.
#[derive(Default)]
pub(crate) struct Interrupt(Option<Arc<AtomicBool>>);

impl Interrupt {
    pub fn new(flag: Arc<AtomicBool>) -> Self {
        Self(Some(flag))
    }

    pub fn is_possible(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub fn is_raised(&self) -> bool {
        self.0.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}
