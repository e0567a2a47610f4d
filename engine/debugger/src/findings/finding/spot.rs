//! A core's place at one moment, copied out so that it outlives that moment. It holds text, and no frames or symbols.

use std::path::PathBuf;

use kscript_machine::{Address, CoreId, Time};

use crate::text::printable;

/// The most callers that are shown for one place.
const MAX_CALLERS: usize = 6;

/// A core at one moment.
#[derive(Clone, Debug, Default)]
pub struct Spot {
    pub core: CoreId,
    pub time: Time,
    pub pc: Address,
    /// The core's frames, innermost first.
    pub stack: Vec<Caller>,
    /// The index of the frame that is shown as the place, which is the innermost that the user wrote.
    pub own: usize,
    /// Where that frame's source was found, the number of the first line that is kept, and the lines around the place.
    pub source: Option<(PathBuf, u32, Vec<String>)>,
}

/// One frame of a [`Spot`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub pc: Address,
    /// The file name of the shared library that has the code. It is `None` in the executable.
    pub library: Option<String>,
    /// The address of the code in its own file, which does not depend on where that was loaded.
    pub file_address: Address,
    /// Whether the user wrote the function, as against a library or one of its headers.
    pub is_own: bool,
    /// This tells the function from others of the same name.
    pub definition: (usize, usize),
}

impl Caller {
    /// Writes where the frame is as `file:line`. With no line, it gives the address and any function.
    fn location(&self) -> String {
        printable(&match (self.file.as_ref().zip(self.line), &self.function) {
            (Some((file, line)), _) => format!("{file}:{line}"),
            (None, Some(function)) => format!("{} in {function}", self.pc),
            (None, None) => self.pc.to_string(),
        })
    }
}

impl Spot {
    /// Returns the frame that is shown as the place.
    pub fn frame(&self) -> Caller {
        self.stack.get(self.own).cloned().unwrap_or(Caller { pc: self.pc, ..Caller::default() })
    }

    pub fn location(&self) -> String {
        self.frame().location()
    }

    /// Returns the text of the place's own line, if the source was found.
    pub(super) fn line_text(&self) -> Option<&str> {
        let (_, first, lines) = self.source.as_ref()?;
        lines.get(self.frame().line?.checked_sub(*first)? as usize).map(String::as_str)
    }

    /// Lists the locations of the user's calls that led to the place, innermost first.
    pub(super) fn callers(&self) -> Vec<String> {
        let callers = self.stack.iter().skip(self.own + 1).filter(|caller| caller.is_own && caller.line.is_some());
        callers.take(MAX_CALLERS).map(Caller::location).collect()
    }

    /// Says what ran at the place: the core, and any library function that it had called from there.
    pub(super) fn actor(&self) -> String {
        match self.own.checked_sub(1).and_then(|inner| self.stack[inner].function.as_deref()) {
            Some(callee) => format!("core {}, in `{}`", self.core, printable(callee.trim_end_matches("@plt"))),
            None => format!("core {}", self.core),
        }
    }
}
