//! Runs the built-in hunts, in an interpreter of their own, so that either language can call them.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::OnceLock;

use kscript_debugger::printable;
use mlua::{Lua, Value as LuaValue};

use super::{Adapter, internal, require};
use crate::Library;
use crate::error::{Error, Result, usage};
use crate::host::Host;
use crate::object::Object;
use crate::value::{Callback, Value};

static HUNTS: OnceLock<Library> = OnceLock::new();

/// The first module gives the function that takes a hunt's name and options. Only the first call counts.
pub fn provide_hunts(library: Library) {
    _ = HUNTS.set(library);
}

/// The caller's function as one of the hunt's. Its error means nothing there, so it waits in `failure`.
fn bridge(
    lua: &Lua,
    adapter: Rc<Adapter>,
    callback: Rc<dyn Callback>,
    failure: Rc<RefCell<Option<Error>>>,
) -> mlua::Result<mlua::Function> {
    lua.create_function(move |lua, argument: LuaValue| {
        match adapter.import(lua, &argument, None, 0).and_then(|argument| callback.call_for_data(argument)) {
            Ok(result) => {
                if let Value::Object(Object::Debugger(session)) = &result {
                    session.keep_callbacks();
                }
                adapter.export(lua, result)
            }
            Err(error) => Err(mlua::Error::runtime(failure.borrow_mut().insert(error))),
        }
    })
}

pub(crate) fn hunt(host: &Host, name: &str, options: Value) -> Result<Value> {
    let Some(library) = HUNTS.get() else { return usage!("this build of kscript has no hunts") };
    let entries = match options {
        Value::Table(entries) => entries,
        Value::List(none) if none.is_empty() => Vec::new(),
        other => return Err(Error::expected("a table of options", &other)),
    };
    let (lua, failure) = (Lua::new(), Rc::default());
    let adapter = Adapter::install_unwatched(&lua, Host { desk: None, ..host.clone() }).map_err(internal)?;
    let options = entries.into_iter().map(|(key, value)| match value {
        Value::Function(callback) => {
            Ok((key, LuaValue::Function(bridge(&lua, adapter.clone(), callback, Rc::clone(&failure))?)))
        }
        value => Ok((key, adapter.export(&lua, value)?)),
    });
    let options = options.collect::<mlua::Result<Vec<(Rc<str>, _)>>>().map_err(internal)?;
    let options = lua.create_table_from(options.iter().map(|(key, value)| (&**key, value))).map_err(internal)?;
    let run: mlua::Function = require(&lua, library).map_err(internal)?;
    let result = adapter.protected(adapter.register(&run)?, (name, options)).map_err(|error| match failure.take() {
        Some(callers) => callers,
        None => Error::Usage(error.to_string()),
    })?;
    let mut result = adapter.import(&lua, &result, None, 0)?;
    if let Value::Table(fields) = &mut result
        && let Some((_, Value::Text(text))) = fields.iter_mut().find(|(key, _)| &**key == "text")
    {
        *text = text.split('\n').map(printable).collect::<Vec<_>>().join("\n");
    }
    Ok(result)
}
