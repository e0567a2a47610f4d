//! Lua's errors: where one was raised, and how it passes through Rust unchanged.

use mlua::{IntoLuaMulti, Lua, Value as LuaValue};

use super::{Adapter, internal};
use crate::Failure;
use crate::error::{Error, INTERRUPTED, Result};
use crate::failure::{MAX_TRACE, Position};

/// Lua's levels for `error`: no position, and that of the caller of the prelude's wrapper.
const AS_IT_IS: i64 = 0;
const AT_THE_CALLER: i64 = 2;

/// What Lua calls the console's input and its library, whose line numbers mean nothing to a user.
pub(super) const UNNAMED: &str = "console";

/// Splits off the `name:line: ` that Lua puts before a message.
fn split_position(message: &str) -> Option<(&str, usize, &str)> {
    message.lines().next()?.match_indices(": ").find_map(|(end, _)| {
        let (name, line) = message[..end].rsplit_once(':')?;
        Some((name, line.parse().ok()?, &message[end + 2..]))
    })
}

pub(super) fn syntax(file: String, error: mlua::Error) -> Failure {
    let message = if let mlua::Error::SyntaxError { message, .. } = error { message } else { error.to_string() };
    match split_position(&message) {
        Some((_, line, rest)) => Failure { message: rest.to_owned(), trace: vec![Position { file, line }] },
        None => Failure { message, trace: Vec::new() },
    }
}

/// The script's frames, each with the shortened name by which Lua's messages know its file.
fn stack(lua: &Lua) -> Vec<(String, Position)> {
    let frame = |level| {
        lua.inspect_stack(level, |debug| {
            let source = debug.source();
            let file = source.source?.strip_prefix('@')?.to_owned();
            Some((source.short_src?.into_owned(), Position { file, line: debug.current_line()? }))
        })
    };
    (1..8 * MAX_TRACE).map_while(frame).flatten().collect()
}

/// Where the script is, and then the calls that led there.
pub(super) fn trace(lua: &Lua) -> Vec<Position> {
    stack(lua).into_iter().map(|(_, position)| position).collect()
}

impl Adapter {
    /// The message handler. An error that is raised again keeps the place where it began.
    pub(super) fn note(&self, lua: &Lua, error: LuaValue) -> LuaValue {
        if self.noted.borrow().as_ref().is_some_and(|(noted, _)| *noted == error) {
            return error;
        }
        let mut message = match &error {
            LuaValue::Table(table) if table.metatable().is_none() => format!("{error:#?}"),
            _ => error.to_string().unwrap_or_else(|_| format!("{error:?}")),
        };
        let mut stack = stack(lua);
        if let Some((name, line, rest)) = split_position(&message) {
            // With a level, `error` blames a caller.
            let blamed = stack.iter().position(|(short, position)| short == name && position.line == line);
            if let Some(blamed) = blamed {
                stack.drain(..blamed);
            }
            if blamed.is_some() || name == UNNAMED {
                message = rest.to_owned();
            }
        }
        let failure = Failure { message, trace: stack.into_iter().map(|(_, position)| position).collect() };
        self.noted.replace(Some((error.clone(), failure)));
        error
    }

    /// Calls one of the script's registered functions, and gives its first result.
    pub(super) fn protected(&self, function: i64, argument: impl IntoLuaMulti) -> Result<LuaValue> {
        let (ok, result) = self.invoker().call((function, argument)).map_err(internal)?;
        self.outcome(ok, result)
    }

    /// As [`Self::protected`], but it gives the function's second result too.
    pub(super) fn protected_pair(&self, function: i64, argument: LuaValue) -> Result<(LuaValue, LuaValue)> {
        let (ok, first, second) = self.invoker().call((function, argument)).map_err(internal)?;
        Ok((self.outcome(ok, first)?, second))
    }

    fn invoker(&self) -> &mlua::Function {
        self.invoke.get().unwrap_or_else(|| unreachable!("the prelude runs first"))
    }

    /// Turns what `xpcall` gave into a result.
    fn outcome(&self, ok: bool, result: LuaValue) -> Result<LuaValue> {
        if let Some(code) = self.exit_code.get() {
            return Err(Error::Exit(code));
        }
        if ok {
            return Ok(result);
        }
        // Running out of memory calls no handler.
        let noted =
            self.noted.borrow().as_ref().filter(|(noted, _)| *noted == result).map(|(_, failure)| failure.clone());
        let failure =
            noted.unwrap_or_else(|| Failure { message: result.to_string().unwrap_or_default(), trace: Vec::new() });
        let failure =
            if self.is_interrupted.get() { Failure { message: INTERRUPTED.to_owned(), ..failure } } else { failure };
        Err(Error::Raised(Box::new(result), Box::new(failure)))
    }

    /// The value and the level for the prelude to raise.
    pub(super) fn raise(&self, lua: &Lua, error: Error) -> mlua::Result<(LuaValue, i64)> {
        match &error {
            Error::Raised(value, _) if let Some(value) = value.downcast_ref::<LuaValue>() => {
                return Ok((value.clone(), AS_IT_IS));
            }
            Error::Exit(code) => self.exit_code.set(Some(*code)),
            _ => {}
        }
        Ok((LuaValue::String(lua.create_string(error.to_string())?), AT_THE_CALLER))
    }
}
