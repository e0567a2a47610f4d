//! How a system call says that it cannot finish yet. This module does not know how a thread is put to sleep or woken.

/// Something that a call can wait on, and that another call wakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Channel {
    /// The state of a file, such as a pipe. The files choose the numbers.
    File(u64),
    /// The state of any child of the process with this id.
    Children(u32),
    /// The child of `vfork` with this id, which holds the caller up until it ends or calls `execve`.
    Vfork(u32),
    /// The signals of this set, which the call takes itself.
    Signals(u64),
    /// The futex at this address. Its own queue says who is woken.
    Futex(u64),
}

/// What becomes of a blocked call when a signal's handler interrupts it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Restart {
    /// The call fails with `EINTR`.
    Never,
    /// The call starts again if the handler has `SA_RESTART`.
    IfAsked,
    Always,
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
    pub restart: Restart,
    /// If this is set, the call returns it at the deadline without being served again.
    pub result_at_deadline: Option<u64>,
}

impl Wait {
    pub fn on(channels: impl IntoIterator<Item = Channel>) -> Self {
        Self {
            channels: channels.into_iter().collect(),
            deadline: None,
            progress: 0,
            restart: Restart::IfAsked,
            result_at_deadline: None,
        }
    }

    pub fn until(self, deadline: Option<u64>) -> Self {
        Self { deadline, ..self }
    }

    pub fn after(self, progress: u64) -> Self {
        Self { progress, ..self }
    }

    pub fn never_restarted(self) -> Self {
        Self { restart: Restart::Never, ..self }
    }

    pub fn always_restarted(self) -> Self {
        Self { restart: Restart::Always, ..self }
    }

    pub fn then_giving(self, result: u64) -> Self {
        Self { result_at_deadline: Some(result), ..self }
    }
}
