//! Sets up a Lua interpreter with the API, and runs a script in it. This module must not know the console or the hunts.

use std::path::PathBuf;
use std::rc::Rc;

use kscript_api::error::{INTERRUPTED, Result};
use kscript_api::io::{self, Stream};
use kscript_api::{Context, Ending, Session};
use mlua::chunk::ChunkMode;
use mlua::{FromLuaMulti, Function, HookTriggers, IntoLuaMulti, Lua, LuaString, Table, Value as LuaValue, VmState};

use crate::bindings::Bindings;
use crate::errors::{CONSOLE_CHUNK, Errors, internal, syntax_failure};
use crate::registry::Registry;
use crate::values::{Converter, Objects, TrackedTables};

/// The interrupt is tested each time that Lua has run this many instructions.
const INTERRUPT_INTERVAL: u32 = 1000;

/// Holds one Lua state that has the API. The script's callbacks work for as long as this is kept.
pub struct Interpreter {
    lua: Lua,
    script: PathBuf,
    errors: Rc<Errors>,
    registry: Rc<Registry>,
    objects: Rc<Objects>,
    converter: Rc<Converter>,
    /// This flushes Lua's own standard output, if the script writes to that directly.
    flush: Option<Function>,
}

/// Replaces `print` and its like. If the script is to write to standard output directly, this gives what flushes that.
fn install_output(lua: &Lua) -> mlua::Result<Option<Function>> {
    if io::is_intercepted() {
        let write = lua.create_function(|_, text: LuaString| {
            io::write(Stream::Output, &text.as_bytes());
            Ok(())
        })?;
        lua.load(include_str!("chunks/intercepted_output.lua")).set_name("=kscript").call::<()>(write)?;
        return Ok(None);
    }
    let note_lost_output = lua.create_function(|_, code: i32| {
        io::note_lost_output(std::io::Error::from_raw_os_error(code));
        Ok(())
    })?;
    lua.load(include_str!("chunks/direct_output.lua")).set_name("=kscript").call(note_lost_output).map(Some)
}

/// Tells a test run that only lists its cases when the script uses files or other programs.
fn watch_for_reaching_out(lua: &Lua, context: &Context) -> mlua::Result<()> {
    let Some(test_run) = context.test_run().filter(|run| run.is_listing()).map(Rc::downgrade) else { return Ok(()) };
    let note = lua.create_function(move |_, ()| {
        test_run.upgrade().inspect(|run| run.note_reaching_out());
        Ok(())
    })?;
    lua.load(include_str!("chunks/reaching_out.lua")).set_name("=kscript").call(note)
}

/// Lets the context's interrupt, if it has one, end a script that is not calling the API.
fn install_interrupt(lua: &Lua, context: &Context, errors: Rc<Errors>) -> mlua::Result<()> {
    let Some(interrupt) = context.interrupt().cloned() else { return Ok(()) };
    lua.set_global_hook(HookTriggers::new().every_nth_instruction(INTERRUPT_INTERVAL), move |_, _| {
        if !interrupt.should_end_script(INTERRUPT_INTERVAL.into()) {
            return Ok(VmState::Continue);
        }
        errors.note_interrupt();
        Err(mlua::Error::runtime(INTERRUPTED))
    })
}

impl Interpreter {
    /// Makes an interpreter for a user's script.
    pub fn new(context: Context) -> Result<Self> {
        Self::build(context, true).map_err(internal)
    }

    /// Makes an interpreter for a built-in library, whose reads of a failed result do not count as the script's.
    pub(crate) fn for_library(context: Context) -> Result<Self> {
        Self::build(context, false).map_err(internal)
    }

    fn build(context: Context, tracks_results: bool) -> mlua::Result<Self> {
        let lua = Lua::new();
        let script = context.script().to_owned();
        let errors = Rc::new(Errors::default());
        let registry = Rc::new(Registry::new(&lua, errors.clone())?);
        let objects = Rc::new(Objects::new(&lua, context.console().is_some())?);
        let tracked = if tracks_results { Some(TrackedTables::new(&lua)?) } else { None };
        let converter = Rc::new(Converter::new(registry.clone(), objects.clone(), tracked.clone()));

        let folder = script.with_file_name("");
        lua.load(include_str!("chunks/require.lua")).set_name("=kscript").call::<()>(folder.to_string_lossy())?;
        Bindings::new(context.clone(), converter.clone(), errors.clone()).install(&lua, &objects)?;
        let flush = install_output(&lua)?;
        watch_for_reaching_out(&lua, &context)?;
        install_interrupt(&lua, &context, errors.clone())?;
        if let Some(tracked) = tracked {
            tracked.install(&lua)?;
        }
        Ok(Self { lua, script, errors, registry, objects, converter, flush })
    }

    /// Makes a debugger the global `dbg`.
    pub fn set_dbg(&self, session: Session) -> Result<()> {
        let dbg = self.objects.export_loaded(&self.lua, session).map_err(internal)?;
        // Lua's registry keeps the debugger's callbacks alive, whatever the script does with the variable.
        self.lua.set_named_registry_value("dbg", &dbg).map_err(internal)?;
        self.lua.globals().set("dbg", dbg).map_err(internal)
    }

    /// Runs the text of the context's script.
    pub fn run(&self, text: &str) -> Result<(), Ending> {
        let file = self.script.to_string_lossy().into_owned();
        let chunk = self.lua.load(text).set_name(format!("@{file}")).set_mode(ChunkMode::Text).into_function();
        let chunk = chunk.map_err(|error| Ending::Failed(syntax_failure(file, error)))?;
        let result = self.call(&chunk, ());
        if let Some(flush) = &self.flush {
            _ = flush.call::<()>(());
        }
        result?;
        Ok(())
    }

    /// Forgets the latest error and any interrupt, so that more code can run.
    pub fn reset(&self) {
        self.errors.reset();
    }

    pub(crate) fn lua(&self) -> &Lua {
        &self.lua
    }

    pub(crate) fn converter(&self) -> &Rc<Converter> {
        &self.converter
    }

    /// Calls a function, and gives its first result. An error comes with its place in the script.
    pub(crate) fn call(&self, function: &Function, arguments: impl IntoLuaMulti) -> Result<LuaValue> {
        self.registry.call(self.registry.register(function)?, arguments)
    }

    /// Lets `require` find a library's modules, each of which is a name and a text. It gives what the first one
    /// returns.
    pub(crate) fn load_library<T: FromLuaMulti>(&self, modules: &[(&str, &str)]) -> mlua::Result<T> {
        let globals = self.lua.globals();
        let preload: Table = globals.get::<Table>("package")?.get("preload")?;
        for &(name, text) in modules {
            preload.set(name, self.lua.load(text).set_name(format!("={CONSOLE_CHUNK}")).into_function()?)?;
        }
        globals.get::<Function>("require")?.call(modules[0].0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a script, and gives how it ended and the failure that it left unread.
    fn run(text: &str) -> (Result<(), Ending>, Option<String>) {
        let context = Context::new("test.lua".into(), Vec::new());
        let ended = Interpreter::new(context.clone()).unwrap().run(text);
        (ended, context.pending_failures().close().map(|failure| failure.message))
    }

    #[test]
    fn an_error_has_the_scripts_lines_and_no_others() {
        let (Err(Ending::Failed(failure)), _) = run("local function f()\n  ks.here()\nend\nf()") else { panic!() };
        assert_eq!(failure.message, "`here(path)` is missing its argument `path`");
        assert_eq!(failure.trace.iter().map(|position| position.line).collect::<Vec<_>>(), [2, 4]);
    }

    #[test]
    fn a_table_that_a_callback_raises_comes_back_as_it_was() {
        let script = "local raised = {}
            local _, caught = pcall(ks.tensor, 'u8', 1, function() error(raised) end)
            assert(rawequal(caught, raised))";
        run(script).0.unwrap();
    }

    #[test]
    fn an_exit_cannot_be_caught() {
        assert!(matches!(run("pcall(ks.exit, 3) error('went on')").0, Err(Ending::Exit(3))));
    }

    #[test]
    fn a_failed_comparison_is_pending_until_a_field_is_read() {
        let compare = "local result = ks.compare(ks.tensor('u8', 1, 1), ks.tensor('u8', 1, 2))";
        assert!(run(compare).1.unwrap().starts_with("a comparison failed"));
        assert_eq!(run(&format!("{compare} assert(result.first == 0)")).1, None);
    }

    #[test]
    fn a_table_that_contains_itself_is_refused() {
        let (Err(Ending::Failed(failure)), _) = run("local t = {} t[1] = t ks.json(t)") else { panic!() };
        assert!(failure.message.starts_with("a table contains itself"));
    }
}
