//! The debugger's errors, which are its user's mistakes. What a guest does wrong is a [`crate::Stop`], never an error.

use std::path::PathBuf;

use kscript_machine::{ConfigError, Fault, ImageError, InputError};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read `{}`: {cause}", .path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("cannot load `{}`: {cause}", .path.display())]
    Image { path: PathBuf, cause: ImageError },
    /// The dynamic loader that the program names is missing or unusable.
    #[error("{0}")]
    Loader(String),
    #[error("cannot load `{}`: {why}", .path.display())]
    Files { path: PathBuf, why: &'static str },
    #[error("there is no source at `{}`: if it has moved, give a `source_map`", .0.display())]
    NoSource(PathBuf),
    #[error("cannot mount `{}`: {cause}", .path.display())]
    Mount { path: PathBuf, cause: std::io::Error },
    #[error(transparent)]
    Build(#[from] kscript_sdk::Error),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Symbols(#[from] kscript_symbols::Error),
    #[error(transparent)]
    Tensor(#[from] kscript_tensor::Error),
    #[error(transparent)]
    Memory(#[from] Fault),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Remote(#[from] kscript_remote::Error),
    #[error("cannot pass on the program's output: {0}")]
    Output(std::io::Error),

    #[error("there is no core {core}: the cores are 0 to {last}")]
    NoCore { core: i64, last: u32 },
    #[error(
        "the program has no entry point, such as `main`: launch one of its functions from a script, or with `--setup`"
    )]
    NoEntry,
    #[error("`{name}({parameters})` takes {wanted}, but got {given}")]
    ArgumentCount { name: String, parameters: String, wanted: String, given: usize },
    #[error("the condition `{0}` assigns: to compare, write `==`")]
    ConditionAssigns(String),
    #[error("the condition `{text}` is a `{type_name}`, which is neither true nor false")]
    ConditionIsNoNumber { text: String, type_name: String },
    /// This wraps another error, to say which argument, element or breakpoint that error is about.
    #[error("{what}: {cause}")]
    In { what: String, cause: Box<Error> },
    #[error("a callback cannot run, seek, launch or restart the program: return true to stop, and do it then")]
    InCallback,
    #[error("this frame is from an earlier stop, and the program has moved on since")]
    StaleFrame,
    /// The target lacks one of the optional abilities. The text says what the ability was wanted for.
    #[error("{0} needs the simulator, and this is a remote target")]
    NeedsSimulator(&'static str),
    /// The request is well formed, but cannot be met in this state or with these values. No caller looks at the text.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// Says what the error is about, such as "argument 2".
    pub fn within(self, what: impl Into<String>) -> Self {
        Self::In { what: what.into(), cause: Box::new(self) }
    }
}

/// Makes an `Err` with [`Error::Refused`] from a format string.
macro_rules! refuse {
    ($($message:tt)*) => { Err($crate::Error::Refused(format!($($message)*))) };
}
pub(crate) use refuse;
