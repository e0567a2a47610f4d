//! Lets Rust call a script's functions by number, without keeping them alive.
//!
//! A callback often refers to its own debugger. If Rust held it strongly, Lua's collector could never free either. So
//! the registry is a weak table, and a callback is held strongly only by the Lua table of its debugger.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use kscript_api::error::Result;
use mlua::{Function, IntoLuaMulti, Lua, Table, Value as LuaValue};

use crate::errors::{Errors, internal};

/// Given the table of functions and the message handler, this chunk makes the function that calls one by its number.
const PROTECTED_CALL: &str = "local functions, handler = ...
local xpcall = xpcall
return function(number, ...) return xpcall(functions[number], handler, ...) end";

/// Names a function in the [`Registry`].
#[derive(Clone, Copy)]
pub(crate) struct FunctionId(i64);

/// Holds the functions of one interpreter that Rust may call.
pub(crate) struct Registry {
    /// This table maps numbers to functions, and has weak values.
    functions: Table,
    count: Cell<i64>,
    /// These functions are kept alive although no debugger holds them.
    kept_alive: RefCell<Vec<Function>>,
    protected_call: Function,
    errors: Rc<Errors>,
}

impl Registry {
    /// Makes an empty registry. Call this before the prelude replaces `xpcall`.
    pub fn new(lua: &Lua, errors: Rc<Errors>) -> mlua::Result<Self> {
        let functions = lua.create_table()?;
        functions.set_metatable(Some(lua.create_table_from([("__mode", "v")])?))?;
        let handlers_errors = errors.clone();
        let handler = lua.create_function(move |lua, error: LuaValue| {
            handlers_errors.note_raised(lua, &error);
            Ok(error)
        })?;
        let protected_call = lua.load(PROTECTED_CALL).set_name("=kscript").call((&functions, handler))?;
        Ok(Self { functions, count: Cell::new(0), kept_alive: RefCell::default(), protected_call, errors })
    }

    /// Adds a function. It can be called for as long as something else keeps it alive.
    pub fn register(&self, function: &Function) -> Result<FunctionId> {
        let number = self.count.replace(self.count.get() + 1);
        self.functions.raw_set(number, function).map_err(internal)?;
        Ok(FunctionId(number))
    }

    /// Keeps a function alive for as long as the interpreter.
    pub fn keep_alive(&self, id: FunctionId) {
        if let Ok(function) = self.functions.raw_get(id.0) {
            self.kept_alive.borrow_mut().push(function);
        }
    }

    /// Calls a function, and gives its first result. An error comes with its place in the script.
    pub fn call(&self, id: FunctionId, arguments: impl IntoLuaMulti) -> Result<LuaValue> {
        let (has_returned, result) = self.protected_call.call((id.0, arguments)).map_err(internal)?;
        self.errors.outcome(has_returned, result)
    }

    /// Calls a function, and gives its first two results.
    pub fn call_for_pair(&self, id: FunctionId, argument: LuaValue) -> Result<(LuaValue, LuaValue)> {
        let (has_returned, first, second) = self.protected_call.call((id.0, argument)).map_err(internal)?;
        Ok((self.errors.outcome(has_returned, first)?, second))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_outlives_a_collection_only_if_it_is_kept_alive() {
        let lua = Lua::new();
        let registry = Registry::new(&lua, Rc::default()).unwrap();
        let register = || registry.register(&lua.load("return ... + 1").into_function().unwrap()).unwrap();
        let [kept, dropped] = [register(), register()];
        registry.keep_alive(kept);
        lua.gc_collect().unwrap();
        assert_eq!(registry.call(kept, 41).unwrap(), LuaValue::Integer(42));
        assert!(registry.call(dropped, 41).is_err());
    }
}
