//! The Lua interpreter behind the console.

use std::rc::Rc;

use mlua::{Function, Lua, Table, Value as LuaValue};

use super::errors::{self, UNNAMED};
use super::{Adapter, Measure, internal, native, require, values};
use crate::console::Library;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::object::{Class, Object};
use crate::value::Value;
use crate::{Ending, Session, api};

pub(crate) struct Prompt {
    lua: Lua,
    adapter: Rc<Adapter>,
    /// The library's function that prints an input's results.
    show: Function,
    /// And the one that is told, after each input, how many stops there have been.
    after: Function,
}

impl Prompt {
    pub fn new(host: Host, library: Library, measure: Measure) -> Result<Self> {
        let lua = Lua::new();
        let adapter = Adapter::install(&lua, host).map_err(internal)?;
        native::module(&lua, measure)
            .and_then(|native| lua.register_module("kscript.native", native))
            .map_err(internal)?;
        let functions: Table = require(&lua, library).map_err(internal)?;
        let (show, after) = (functions.get("show").map_err(internal)?, functions.get("after").map_err(internal)?);
        Ok(Self { show, after, lua, adapter })
    }

    pub fn refresh(&self) -> Result<()> {
        let stops = self.session("dbg").and_then(|session| session.last_stop()).map_or(0, |(count, _)| count);
        self.adapter.protected(self.adapter.register(&self.after)?, stops).map(drop)
    }

    pub fn run_script(&self, text: &str) -> std::result::Result<(), Ending> {
        self.adapter.run_script(&self.lua, text)
    }

    /// Readies it for the next input, with the session that was loaded last as `dbg` if that is a new one.
    pub fn settle(&self, loaded: Option<Session>) -> Result<()> {
        self.adapter.is_interrupted.set(false);
        self.adapter.noted.take();
        let Some(session) = loaded else { return Ok(()) };
        // Its own table holds its callbacks.
        let is_same = |table: &Table| matches!(values::object(table), Some(Object::Debugger(own)) if own.is(&session));
        let dbg = match self.adapter.last_debugger.take().filter(is_same) {
            Some(table) => LuaValue::Table(table),
            None => self.adapter.export(&self.lua, Value::Object(Object::Debugger(session))).map_err(internal)?,
        };
        self.adapter.set_dbg(&self.lua, dbg)
    }

    /// As an expression if it is one, and otherwise as statements.
    fn compile(&self, input: &str) -> mlua::Result<Function> {
        let load = |text: String| {
            self.lua.load(text).set_name(format!("={UNNAMED}")).set_mode(mlua::chunk::ChunkMode::Text).into_function()
        };
        load(format!("return {input}")).or_else(|as_expression| {
            let cannot_be_a_statement =
                input.trim_start().starts_with(|letter: char| letter.is_ascii_digit() || "\"'{#".contains(letter));
            // Each input is a chunk of its own, so a `local` in front would be gone by the next.
            let global = input.trim_start().strip_prefix("local ").and_then(|rest| load(rest.to_owned()).ok());
            global.map_or_else(|| load(input.to_owned()), Ok).map_err(|error| {
                if is_cut_short(&as_expression) || cannot_be_a_statement { as_expression } else { error }
            })
        })
    }

    pub fn is_lua(&self, input: &str) -> bool {
        self.compile(input).is_ok()
    }

    pub fn is_unfinished(&self, input: &str) -> bool {
        self.compile(input).is_err_and(|error| is_cut_short(&error))
    }

    pub fn execute(&self, input: &str) -> Result<()> {
        let chunk = self.compile(input).map_err(|error| Error::Usage(errors::syntax(String::new(), error).message))?;
        self.adapter.protected(self.adapter.register(&self.show)?, (chunk, input)).map(drop)
    }

    /// What a path such as `a.b` leads to, with no call of the script's code.
    fn find(&self, path: &str) -> Option<LuaValue> {
        let field = |value: LuaValue, name: &str| value.as_table()?.raw_get(name).ok();
        path.split('.')
            .filter(|name| !name.is_empty())
            .try_fold(LuaValue::Table(self.lua.globals()), field)
            .filter(|value| !value.is_nil())
    }

    /// `None` if there is no such global, and otherwise whether it is a function.
    pub fn global(&self, name: &str) -> Option<bool> {
        self.find(name).map(|value| value.is_function())
    }

    pub fn session(&self, path: &str) -> Option<Session> {
        match values::object(self.find(path)?.as_table()?)? {
            Object::Debugger(session) => Some(session),
            _ => None,
        }
    }

    /// The names after `path.`, or with `methods` after `path:`. An empty path gives the globals.
    pub fn members(&self, path: &str, methods: bool) -> Vec<String> {
        let Some(LuaValue::Table(table)) = self.find(path) else { return Vec::new() };
        let of_class = |class: Class| api::members(Some(class)).filter(|member| member.is_field != methods);
        match values::object(&table) {
            Some(object) => of_class(object.class()).map(|member| member.name().to_owned()).collect(),
            None => {
                let entries = table.pairs::<LuaValue, LuaValue>().flatten();
                entries.filter_map(|(key, _)| Some(key.as_string()?.to_str().ok()?.to_owned())).collect()
            }
        }
    }
}

fn is_cut_short(error: &mlua::Error) -> bool {
    matches!(error, mlua::Error::SyntaxError { incomplete_input: true, .. })
}
