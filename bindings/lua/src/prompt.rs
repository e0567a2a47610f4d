//! The Lua interpreter behind the console: it runs an input, and says which names exist. It must not know the commands.

use kscript_api::declare::Owner;
use kscript_api::error::{Error, Result};
use kscript_api::value::Object;
use kscript_api::{API, Context, Session};
use mlua::chunk::ChunkMode;
use mlua::{Function, Table, Value as LuaValue};

use crate::errors::{CONSOLE_CHUNK, internal, syntax_failure};
use crate::interpreter::Interpreter;
use crate::layout::{self, Measure};
use crate::values::object_of;

/// These are Lua's reserved words.
pub const KEYWORDS: [&str; 22] = [
    "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if", "in", "local", "nil",
    "not", "or", "repeat", "return", "then", "true", "until", "while",
];

/// Says what a global variable holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Global {
    Function,
    Data,
}

/// Holds the interpreter in which all of one console's inputs run.
pub struct Prompt {
    interpreter: Interpreter,
    /// This is the library's function that runs an input's chunk and prints its results.
    show: Function,
    /// This is the library's function that is told, after each input, how many stops there have been.
    after: Function,
}

/// Says whether a chunk failed to compile only because it ended too soon.
fn is_cut_short(error: &mlua::Error) -> bool {
    matches!(error, mlua::Error::SyntaxError { incomplete_input: true, .. })
}

impl Prompt {
    /// Each module of the `library` is a name and a text. The first returns a table with the functions `show` and
    /// `after`.
    pub fn new(context: Context, library: &[(&str, &str)], measure: Measure) -> Result<Self> {
        let interpreter = Interpreter::new(context)?;
        layout::install(interpreter.lua(), measure).map_err(internal)?;
        let functions: Table = interpreter.load_library(library).map_err(internal)?;
        let show = functions.get("show").map_err(internal)?;
        let after = functions.get("after").map_err(internal)?;
        Ok(Self { interpreter, show, after })
    }

    pub fn interpreter(&self) -> &Interpreter {
        &self.interpreter
    }

    /// Runs an input, and prints its values.
    pub fn execute(&self, input: &str) -> Result<()> {
        let chunk = self.compile(input).map_err(|error| Error::Usage(syntax_failure(String::new(), error).message))?;
        self.interpreter.call(&self.show, (chunk, input))?;
        Ok(())
    }

    /// Tells the library how many stops `dbg` has made, so that it can draw the dashboard after a new one.
    pub fn refresh(&self) -> Result<()> {
        let stops = self.session_at("dbg").and_then(|session| session.last_stop()).map_or(0, |(count, _)| count);
        self.interpreter.call(&self.after, stops)?;
        Ok(())
    }

    /// Compiles an input as an expression if it is one, and otherwise as statements.
    fn compile(&self, input: &str) -> mlua::Result<Function> {
        let load = |text: &str| {
            let chunk = self.interpreter.lua().load(text);
            chunk.set_name(format!("={CONSOLE_CHUNK}")).set_mode(ChunkMode::Text).into_function()
        };
        let expression_error = match load(&format!("return {input}")) {
            Ok(chunk) => return Ok(chunk),
            Err(error) => error,
        };
        // Each input is a chunk of its own, so a `local` in front would be gone by the next. It is made a global.
        if let Some(Ok(chunk)) = input.trim_start().strip_prefix("local ").map(load) {
            return Ok(chunk);
        }
        let starts_no_statement =
            input.trim_start().starts_with(|letter: char| letter.is_ascii_digit() || "\"'{#".contains(letter));
        let was_meant_as_expression = starts_no_statement || is_cut_short(&expression_error);
        load(input).map_err(|statement_error| if was_meant_as_expression { expression_error } else { statement_error })
    }

    /// Says whether an input is valid Lua.
    pub fn compiles(&self, input: &str) -> bool {
        self.compile(input).is_ok()
    }

    /// Says whether an input is the start of some Lua that goes on in the next line.
    pub fn is_unfinished(&self, input: &str) -> bool {
        self.compile(input).is_err_and(|error| is_cut_short(&error))
    }

    /// Finds the value at a path such as `a.b`, without running any of the script's code. An empty path gives the
    /// globals.
    fn find(&self, path: &str) -> Option<LuaValue> {
        let mut value = LuaValue::Table(self.interpreter.lua().globals());
        for name in path.split('.').filter(|name| !name.is_empty()) {
            value = value.as_table()?.raw_get(name).ok()?;
        }
        (!value.is_nil()).then_some(value)
    }

    /// Says what a global variable holds, if it is set.
    pub fn global(&self, name: &str) -> Option<Global> {
        self.find(name).map(|value| if value.is_function() { Global::Function } else { Global::Data })
    }

    /// Gives the debugger at a path such as `dbg` or `runs.good`, if there is one.
    pub fn session_at(&self, path: &str) -> Option<Session> {
        let Object::Debugger(session) = object_of(self.find(path)?.as_table()?)? else { return None };
        Some(session)
    }

    /// Lists the names that may follow `path.`, or `path:` if `wants_methods` is set. An empty path lists the globals.
    pub fn members(&self, path: &str, wants_methods: bool) -> Vec<String> {
        let Some(LuaValue::Table(table)) = self.find(path) else { return Vec::new() };
        if let Some(object) = object_of(&table) {
            let members = API.members(Owner::Class(object.class())).filter(|member| member.is_field != wants_methods);
            return members.map(|member| member.name.to_owned()).collect();
        }
        let keys = table.pairs::<LuaValue, LuaValue>().flatten().map(|(key, _)| key);
        keys.filter_map(|key| Some(key.as_string()?.to_str().ok()?.to_owned())).collect()
    }
}
