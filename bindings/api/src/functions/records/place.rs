//! The three fields by which many results name a place in the source.

use kscript_debugger::{Caller, Frame};

/// Holds a result's `func`, `file` and `line`.
pub(in crate::functions) struct Place {
    pub func: Option<String>,
    pub file: Option<String>,
    pub line: Option<u64>,
}

impl Place {
    /// Gives the place of a frame. With no frame, all three fields are missing.
    pub fn of_frame(frame: Option<&Frame>) -> Self {
        Self {
            func: frame.and_then(Frame::function).map(str::to_owned),
            file: frame.and_then(Frame::file).map(str::to_owned),
            line: frame.and_then(Frame::line).map(u64::from),
        }
    }

    pub fn of_caller(caller: &Caller) -> Self {
        Self { func: caller.function.clone(), file: caller.file.clone(), line: caller.line.map(u64::from) }
    }
}
