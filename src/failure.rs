//! What ends a command early, and the exit code for each.

use std::io;

use kscript_api::Ending;

/// An error that ends a command early. It decides the exit code and the message.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The command line is wrong, or names a file or a port that cannot be used.
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Debugger(#[from] kscript_debugger::Error),
    #[error(transparent)]
    Build(#[from] kscript_sdk::Error),
    #[error(transparent)]
    Script(#[from] Ending),
    #[error(transparent)]
    Runner(#[from] kscript_runner::Error),
    /// The program faulted, or stopped in another way that no script was there to handle.
    #[error("{0}")]
    Guest(String),
    /// The reader of standard output has gone, as `head` does once it has its lines. That needs no message.
    #[error("standard output is closed")]
    ClosedPipe,
}

impl Failure {
    /// Describes a write to standard output that has failed.
    pub fn lost_output(cause: &io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Usage(format!("cannot write to standard output: {cause}")),
        }
    }

    /// Gives 1 if the user's script, program or tests are at fault, and 2 if kscript could not do what was asked. A
    /// script that has exited gives its own code.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Script(Ending::Exit(code)) => *code,
            Self::Script(Ending::Failed(_)) | Self::Guest(_) => 1,
            Self::Runner(kscript_runner::Error::NoTest | kscript_runner::Error::NoCase { .. }) => 1,
            _ => 2,
        }
    }

    /// Gives the text for standard error, unless the failure needs none.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Script(Ending::Exit(_)) | Self::ClosedPipe => None,
            Self::Script(Ending::Failed(failure)) => Some(failure.to_string()),
            _ => Some(format!("error: {self}")),
        }
    }
}
