//! Runs the built-in hunts, which are Lua. Each gets an interpreter of its own, so that any language can call them.

use std::cell::RefCell;
use std::rc::Rc;

use kscript_api::error::{Error, Result};
use kscript_api::value::{Callback, Fields, Object, Value};
use kscript_api::{Context, Hunts};
use mlua::{Function, Table, Value as LuaValue};

use crate::errors::internal;
use crate::interpreter::Interpreter;

/// Holds the latest error of the caller's functions. It would lose its place in the caller's script if it passed
/// through the hunt's interpreter, so it waits here until the hunt has ended.
type CallersError = Rc<RefCell<Option<Error>>>;

/// Provides `ks.hunt` with hunts that are written in Lua.
pub struct LuaHunts {
    modules: &'static [(&'static str, &'static str)],
}

impl LuaHunts {
    /// Each module is a name and a text. The first returns the function that takes a hunt's name and its options.
    pub fn new(modules: &'static [(&'static str, &'static str)]) -> Self {
        Self { modules }
    }
}

/// Makes one of the caller's functions callable in the hunt's interpreter.
fn bridge(interpreter: &Interpreter, callback: Rc<dyn Callback>, failure: CallersError) -> mlua::Result<Function> {
    let converter = interpreter.converter().clone();
    interpreter.lua().create_function(move |lua, argument: LuaValue| {
        match converter.import(lua, &argument, None).and_then(|argument| callback.call_for_data(argument)) {
            Ok(result) => {
                // The caller's own table for this debugger may be collected while the hunt still runs it.
                if let Value::Object(Object::Debugger(session)) = &result {
                    session.keep_callbacks_alive();
                }
                converter.export(lua, result)
            }
            Err(error) => {
                let message = error.to_string();
                failure.replace(Some(error));
                Err(mlua::Error::runtime(message))
            }
        }
    })
}

fn export_options(interpreter: &Interpreter, options: Fields, failure: &CallersError) -> mlua::Result<Table> {
    let table = interpreter.lua().create_table()?;
    for (name, value) in options {
        let value = match value {
            Value::Function(callback) => LuaValue::Function(bridge(interpreter, callback, failure.clone())?),
            other => interpreter.converter().export(interpreter.lua(), other)?,
        };
        table.raw_set(&*name, value)?;
    }
    Ok(table)
}

impl Hunts for LuaHunts {
    fn run(&self, context: Context, name: &str, options: Fields) -> Result<Value> {
        let interpreter = Interpreter::for_library(context)?;
        let callers_error = CallersError::default();
        let options = export_options(&interpreter, options, &callers_error).map_err(internal)?;
        let hunt: Function = interpreter.load_library(self.modules).map_err(internal)?;
        match interpreter.call(&hunt, (name, options)) {
            Ok(result) => interpreter.converter().import(interpreter.lua(), &result, None),
            Err(error) => Err(callers_error.take().unwrap_or_else(|| Error::Usage(error.to_string()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use kscript_api::{Ending, provide_hunts};

    use super::*;

    const HUNT: &str = "return function(_, options) return options.setup():resume() end";

    #[test]
    fn the_error_of_a_hook_that_a_hunt_runs_into_reaches_the_caller() {
        provide_hunts(LuaHunts::new(&[("hunt", HUNT)]));
        let elf = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/demo/kernel.elf");
        let script = "ks.hunt('any', { setup = function()
            local dbg = ks.load(ks.args()[1])
            dbg:launch('axpy', { 0, 0, 0, 0, 0 })
            dbg:instruction(0, 0, function() error('the hook has failed') end)
            return dbg
        end })";
        let interpreter = Interpreter::new(Context::new("test.lua".into(), vec![elf.into()])).unwrap();
        let Err(Ending::Failed(failure)) = interpreter.run(script) else { panic!("the script must fail") };
        assert_eq!(failure.message, "the hook has failed");
    }
}
