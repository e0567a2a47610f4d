//! The Lua adapter: sets up an interpreter with the API, and runs a script in it.

mod errors;
mod hunts;
mod prompt;
mod values;
mod watched;

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use mlua::{Function as LuaFunction, HookTriggers, Lua, MultiValue, Table, Value as LuaValue, VmState};
use smallvec::SmallVec;

pub(crate) use hunts::hunt;
pub use hunts::provide_hunts;
use kscript_lua::native;
pub use native::Measure;
pub(crate) use prompt::Prompt;
use watched::Watches;

use crate::declare::Function;
use crate::error::{Error, INTERRUPTED, Result, usage};
use crate::host::Host;
use crate::object::{Class, Object};
use crate::printed::{self, Stream};
use crate::value::Value;
use crate::{Ending, Failure, Library, Session, api};

/// Lua's instructions between looks at the interrupt.
const BETWEEN_LOOKS: u32 = 1000;

/// What the adapter's Rust functions share.
struct Adapter {
    host: Host,
    /// By class.
    metatables: OnceCell<Vec<Table>>,
    /// The script's functions that Rust may call, held weakly. See [`values`].
    callbacks: Table,
    callbacks_made: Cell<i64>,
    last_hit: RefCell<Option<values::LastHit>>,
    /// Bytes that objects have taken outside Lua's heap since its last collection.
    weight: Cell<usize>,
    /// The prelude's protected call of a callback.
    invoke: OnceCell<LuaFunction>,
    /// The latest error, with where it was first raised.
    noted: RefCell<Option<(LuaValue, Failure)>>,
    exit_code: Cell<Option<u8>>,
    /// Set while the script is being unwound after Ctrl-C.
    is_interrupted: Cell<bool>,
    /// The callbacks that no debugger holds.
    kept: RefCell<Vec<LuaFunction>>,
    /// In a console, the debugger that was loaded last, until it becomes `dbg`.
    last_debugger: RefCell<Option<Table>>,
    /// It is not set in a hunt's own interpreter, since what a hunt reads has not been read by the script.
    watches: OnceCell<Watches>,
}

/// A failure of the interpreter itself, such as running out of memory.
fn internal(error: mlua::Error) -> Error {
    Error::Usage(error.to_string())
}

/// Makes a library's modules available, and gives what the first of them gives.
fn require<T: mlua::FromLuaMulti>(lua: &Lua, library: Library) -> mlua::Result<T> {
    let preload: Table = lua.globals().get::<Table>("package")?.get("preload")?;
    for (name, text) in library {
        preload.set(*name, lua.load(*text).set_name(format!("={}", errors::UNNAMED)).into_function()?)?;
    }
    lua.globals().get::<LuaFunction>("require")?.call(library[0].0)
}

impl Adapter {
    fn call(
        self: &Rc<Self>,
        lua: &Lua,
        class: Option<Class>,
        function: &Function,
        arguments: MultiValue,
    ) -> Result<LuaValue> {
        if self.host.ends_script(0) {
            self.is_interrupted.set(true);
            return usage!("{INTERRUPTED}");
        }
        let receiver = arguments.front().and_then(LuaValue::as_table).filter(|_| class == Some(Class::Debugger));
        let mut values = SmallVec::<[_; 4]>::new();
        for argument in &arguments {
            values.push(self.import(lua, argument, receiver, 0)?);
        }
        if let Some(class) =
            class.filter(|&class| !matches!(values.first(), Some(Value::Object(object)) if object.class() == class))
        {
            return usage!(
                "call `{0}` with a colon, as in `{1}:{2}`",
                function.name(),
                class.variable(),
                function.signature()
            );
        }
        self.export(lua, function.call(&self.host, &mut values)?).map_err(internal)
    }

    /// What the prelude needs to know about `ks` or a class.
    fn describe(self: &Rc<Self>, lua: &Lua, class: Option<Class>) -> mlua::Result<Table> {
        let members = lua.create_table()?;
        for function in api::members(class) {
            let adapter = self.clone();
            let call =
                lua.create_function(move |lua, arguments| match adapter.call(lua, class, function, arguments) {
                    Ok(result) => Ok((true, result, 0)),
                    Err(error) => adapter.raise(lua, error).map(|(value, level)| (false, value, level)),
                })?;
            let member = lua.create_table_from([("call", call)])?;
            member.set("name", function.name())?;
            member.set("is_field", function.is_field)?;
            members.push(member)?;
        }
        let unknown = move |_: &Lua, key: mlua::LuaString| {
            Ok(api::unknown::<()>(class, &key.to_string_lossy()).err().map(|error| error.to_string()))
        };
        let owner = lua.create_table_from([("members", members)])?;
        owner.set("name", class.map(Class::name))?;
        owner.set("unknown", lua.create_function(unknown)?)?;
        Ok(owner)
    }

    /// Sets up an interpreter for a user's script.
    fn install(lua: &Lua, host: Host) -> mlua::Result<Rc<Self>> {
        let adapter = Self::install_unwatched(lua, host)?;
        _ = adapter.watches.set(Watches::install(lua)?);
        Ok(adapter)
    }

    fn install_unwatched(lua: &Lua, host: Host) -> mlua::Result<Rc<Self>> {
        let callbacks = lua.create_table()?;
        callbacks.set_metatable(Some(lua.create_table_from([("__mode", "v")])?))?;
        lua.load(include_str!("beside.lua"))
            .set_name("=kscript")
            .call::<()>(host.script.with_file_name("").to_string_lossy())?;
        let adapter = Rc::new(Self {
            host,
            metatables: OnceCell::new(),
            callbacks,
            callbacks_made: Cell::new(0),
            last_hit: RefCell::new(None),
            weight: Cell::new(0),
            invoke: OnceCell::new(),
            noted: RefCell::new(None),
            exit_code: Cell::new(None),
            is_interrupted: Cell::new(false),
            kept: RefCell::default(),
            last_debugger: RefCell::new(None),
            watches: OnceCell::new(),
        });

        let shared = adapter.clone();
        let handler = lua.create_function(move |lua, error| Ok(shared.note(lua, error)))?;
        let shared = adapter.clone();
        let is_exiting =
            lua.create_function(move |_, ()| Ok(shared.exit_code.get().is_some() || shared.is_interrupted.get()))?;
        let describe =
            lua.create_function(|_, object: Table| Ok(values::object(&object).map(|object| object.to_string())))?;
        let traceback = lua.create_function(|lua, (message, level): (Option<String>, usize)| {
            lua.traceback(message.as_deref(), level)
        })?;
        let classes =
            Class::ALL.iter().map(|&class| adapter.describe(lua, Some(class))).collect::<mlua::Result<Vec<_>>>()?;
        let prelude = lua.load(include_str!("prelude.lua")).set_name("=kscript");
        let (metatables, invoke) = prelude.call((
            adapter.describe(lua, None)?,
            classes,
            describe,
            is_exiting,
            traceback,
            &adapter.callbacks,
            handler,
        ))?;
        _ = (adapter.metatables.set(metatables), adapter.invoke.set(invoke));
        if printed::is_kept() {
            let keep = lua.create_function(|_, text: mlua::LuaString| {
                printed::write(Stream::Output, &text.as_bytes());
                Ok(())
            })?;
            lua.load(include_str!("kept.lua")).set_name("=kscript").call::<()>(keep)?;
        } else {
            let lose = lua.create_function(|_, code: i32| {
                printed::lose(std::io::Error::from_raw_os_error(code));
                Ok(())
            })?;
            let flush: mlua::Function = lua.load(include_str!("unkept.lua")).set_name("=kscript").call(lose)?;
            lua.set_named_registry_value("flush", flush)?;
        }
        if adapter.host.interrupt.is_some() {
            let shared = adapter.clone();
            lua.set_global_hook(HookTriggers::new().every_nth_instruction(BETWEEN_LOOKS), move |_, _| {
                if !shared.host.ends_script(BETWEEN_LOOKS.into()) {
                    return Ok(VmState::Continue);
                }
                shared.is_interrupted.set(true);
                Err(mlua::Error::runtime(INTERRUPTED))
            })?;
        }
        Ok(adapter)
    }

    fn set_dbg(&self, lua: &Lua, dbg: LuaValue) -> Result<()> {
        // The registry keeps its callbacks alive, whatever the script does with the variable.
        lua.set_named_registry_value("dbg", &dbg).and_then(|()| lua.globals().set("dbg", dbg)).map_err(internal)
    }

    fn run_script(&self, lua: &Lua, text: &str) -> std::result::Result<(), Ending> {
        let file = self.host.script.to_string_lossy().into_owned();
        let chunk = lua.load(text).set_name(format!("@{file}")).set_mode(mlua::chunk::ChunkMode::Text).into_function();
        let chunk = chunk.map_err(|error| Ending::Failed(errors::syntax(file, error)))?;
        let ran = self.protected(self.register(&chunk)?, ());
        _ = lua.named_registry_value::<mlua::Function>("flush").and_then(|flush| flush.call::<()>(()));
        Ok(ran.map(drop)?)
    }
}

pub(crate) fn run(host: Host, text: &str, dbg: Option<Session>) -> std::result::Result<Box<dyn Any>, Ending> {
    let lua = Lua::new();
    let adapter = Adapter::install(&lua, host).map_err(internal)?;
    if let Some(session) = dbg {
        adapter.set_dbg(&lua, adapter.export(&lua, Value::Object(Object::Debugger(session))).map_err(internal)?)?;
    }
    adapter.run_script(&lua, text)?;
    Ok(Box::new(lua))
}
