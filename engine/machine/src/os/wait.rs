//! How a system call says that it cannot finish yet. This module does not know how a thread is put to sleep or woken.

/// Something that a call can wait on, and that another call wakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Channel {
    /// The state of a file, such as a pipe. The files choose the numbers.
    File(u64),
}

/// What a blocked call waits for. The call is served again from its start when one of the channels is woken, when the
/// deadline comes, or when a signal arrives. It then looks for itself whether it can finish, and may block again.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wait {
    pub channels: Vec<Channel>,
    /// A reading of the machine's clock, in nanoseconds.
    pub deadline: Option<u64>,
    /// How much of its work the call has done. Unless that is 0, it is the result of a call that a signal interrupts.
    pub progress: u64,
    /// Whether the call starts again after a handler with `SA_RESTART`. Otherwise it fails with `EINTR`.
    pub restarts: bool,
}

impl Wait {
    pub fn on(channels: impl IntoIterator<Item = Channel>) -> Self {
        Self { channels: channels.into_iter().collect(), deadline: None, progress: 0, restarts: true }
    }

    pub fn until(self, deadline: Option<u64>) -> Self {
        Self { deadline, ..self }
    }

    pub fn after(self, progress: u64) -> Self {
        Self { progress, ..self }
    }

    pub fn never_restarted(self) -> Self {
        Self { restarts: false, ..self }
    }
}
