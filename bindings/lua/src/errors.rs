//! Finds where a Lua error was raised, and carries it through Rust unchanged. This module must not know the API's
//! values.

use std::cell::{Cell, RefCell};

use kscript_api::error::{Error, Failure, INTERRUPTED, MAX_TRACE, Position, RaisedValues, Result};
use mlua::{Lua, Value as LuaValue};

/// With this level, Lua's `error` adds no position to a message.
const LEVEL_NONE: i64 = 0;
/// With this level, Lua's `error` blames the line that called the prelude's wrapper.
const LEVEL_CALLER: i64 = 2;
/// The most frames that are searched for the script's frames, which lie among kscript's own.
const MAX_FRAMES: usize = 8 * MAX_TRACE;

/// Lua knows the console's input and the built-in libraries by this name. Their line numbers mean nothing to a user.
pub(crate) const CONSOLE_CHUNK: &str = "console";

/// Converts a failure of the interpreter itself, such as running out of memory.
pub(crate) fn internal(error: mlua::Error) -> Error {
    Error::Usage(error.to_string())
}

/// Splits a message of the form `name:line: rest`, as Lua makes them, into those three parts.
fn split_position(message: &str) -> Option<(&str, usize, &str)> {
    message.lines().next()?.match_indices(": ").find_map(|(end, separator)| {
        let (name, line) = message[..end].rsplit_once(':')?;
        Some((name, line.parse().ok()?, &message[end + separator.len()..]))
    })
}

/// Converts the error of a chunk that does not compile. `file` is where its text came from.
pub(crate) fn syntax_failure(file: String, error: mlua::Error) -> Failure {
    let message = match error {
        mlua::Error::SyntaxError { message, .. } => message,
        other => other.to_string(),
    };
    match split_position(&message) {
        Some((_, line, rest)) => Failure { message: rest.to_owned(), trace: vec![Position { file, line }] },
        None => Failure::without_trace(message),
    }
}

/// Describes one of the script's frames.
struct Frame {
    /// Lua's messages know the frame's file by this name, which may be shortened.
    short_name: String,
    position: Position,
}

/// Lists the frames that are in the script's files, innermost first.
fn script_frames(lua: &Lua) -> Vec<Frame> {
    let frame_at = |level| {
        lua.inspect_stack(level, |debug| {
            let source = debug.source();
            let file = source.source?.strip_prefix('@')?.to_owned();
            let position = Position { file, line: debug.current_line()? };
            Some(Frame { short_name: source.short_src?.into_owned(), position })
        })
    };
    (1..MAX_FRAMES).map_while(frame_at).flatten().collect()
}

/// Lists where the script is, and then the calls that led there.
pub(crate) fn trace(lua: &Lua) -> Vec<Position> {
    script_frames(lua).into_iter().map(|frame| frame.position).collect()
}

/// Describes an error at the moment that it is raised, while the stack is still there.
fn describe(lua: &Lua, error: &LuaValue) -> Failure {
    let mut message = match error {
        LuaValue::Table(table) if table.metatable().is_none() => format!("{error:#?}"),
        _ => error.to_string().unwrap_or_else(|_| format!("{error:?}")),
    };
    let mut frames = script_frames(lua);
    if let Some((name, line, rest)) = split_position(&message) {
        // With a level, `error` blames a caller, and the trace then starts there.
        let blamed = frames.iter().position(|frame| frame.short_name == name && frame.position.line == line);
        if let Some(blamed) = blamed {
            frames.drain(..blamed);
        }
        if blamed.is_some() || name == CONSOLE_CHUNK {
            message = rest.to_owned();
        }
    }
    Failure { message, trace: frames.into_iter().map(|frame| frame.position).collect() }
}

/// Tracks the errors of one interpreter, and whether its script is ending.
#[derive(Default)]
pub(crate) struct Errors {
    /// This is the latest error, with where it was first raised.
    latest: RefCell<Option<(LuaValue, Failure)>>,
    raised: RaisedValues<LuaValue>,
    /// This is set once the script has called `ks.exit`.
    exit_code: Cell<Option<u8>>,
    /// This is set while the script is being unwound after an interrupt.
    is_interrupted: Cell<bool>,
}

impl Errors {
    /// Records an error as it is raised. One that is raised again keeps the place where it began.
    pub fn note_raised(&self, lua: &Lua, error: &LuaValue) {
        if self.description_of(error).is_none() {
            let failure = describe(lua, error);
            self.latest.replace(Some((error.clone(), failure)));
        }
    }

    fn description_of(&self, error: &LuaValue) -> Option<Failure> {
        self.latest.borrow().as_ref().filter(|(latest, _)| latest == error).map(|(_, failure)| failure.clone())
    }

    pub fn note_interrupt(&self) {
        self.is_interrupted.set(true);
    }

    /// Says whether the script is ending in a way that it must not catch.
    pub fn is_exiting(&self) -> bool {
        self.exit_code.get().is_some() || self.is_interrupted.get()
    }

    /// Forgets the latest error and any interrupt, as the console does between inputs.
    pub fn reset(&self) {
        self.is_interrupted.set(false);
        self.latest.take();
    }

    /// Converts the first two results of `xpcall` for Rust.
    #[inline]
    pub fn outcome(&self, has_returned: bool, result: LuaValue) -> Result<LuaValue> {
        match self.exit_code.get() {
            Some(code) => Err(Error::Exit(code)),
            None if has_returned => Ok(result),
            None => Err(self.hold(result)),
        }
    }

    fn hold(&self, error: LuaValue) -> Error {
        // Running out of memory calls no message handler, so that error has no description.
        let mut failure = self
            .description_of(&error)
            .unwrap_or_else(|| Failure::without_trace(error.to_string().unwrap_or_default()));
        if self.is_interrupted.get() {
            failure.message = INTERRUPTED.to_owned();
        }
        Error::Raised(self.raised.hold(error, failure))
    }

    /// Converts an error of the API for Lua. It gives the value and the level that the prelude passes to `error`.
    pub fn to_lua(&self, lua: &Lua, error: Error) -> mlua::Result<(LuaValue, i64)> {
        match &error {
            Error::Raised(failure) if let Some(value) = self.raised.take(failure) => return Ok((value, LEVEL_NONE)),
            Error::Exit(code) => self.exit_code.set(Some(*code)),
            Error::Raised(_) | Error::Debugger(_) | Error::Usage(_) => {}
        }
        Ok((LuaValue::String(lua.create_string(error.to_string())?), LEVEL_CALLER))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_is_found_past_colons_in_the_files_name() {
        assert_eq!(split_position("a: b/c.lua:12: x: 3"), Some(("a: b/c.lua", 12, "x: 3")));
        assert_eq!(split_position("no position\nc.lua:1: here"), None);
    }
}
