//! Makes the global `ks` and the classes' methods in an interpreter, from the API's declaration.
//!
//! Each function of the API becomes a Rust closure that gives a status and a result. `chunks/prelude.lua` wraps those,
//! and raises the errors itself, so that a script catches plain strings.

use std::rc::Rc;

use kscript_api::declare::{Function, Owner};
use kscript_api::error::{INTERRUPTED, Result};
use kscript_api::value::{Class, Value};
use kscript_api::{API, Context, usage};
use mlua::{Lua, LuaString, MultiValue, Table, Value as LuaValue};
use smallvec::SmallVec;

use crate::errors::{Errors, internal};
use crate::values::{Converter, Objects, object_of};

/// Holds what the closures of one interpreter share.
pub(crate) struct Bindings {
    context: Context,
    converter: Rc<Converter>,
    errors: Rc<Errors>,
}

impl Bindings {
    pub fn new(context: Context, converter: Rc<Converter>, errors: Rc<Errors>) -> Rc<Self> {
        Rc::new(Self { context, converter, errors })
    }

    /// Runs the prelude, which sets `ks` and fills the metatables of `objects`.
    pub fn install(self: &Rc<Self>, lua: &Lua, objects: &Objects) -> mlua::Result<()> {
        let mut classes = Vec::new();
        for &class in Class::ALL {
            let description = self.describe(lua, Owner::Class(class))?;
            description.set("name", class.name())?;
            description.set("metatable", objects.metatable(class))?;
            classes.push(description);
        }
        let to_string =
            lua.create_function(|_, table: Table| Ok(object_of(&table).map(|object| object.to_string())))?;
        let errors = self.errors.clone();
        let is_exiting = lua.create_function(move |_, ()| Ok(errors.is_exiting()))?;
        let traceback = lua.create_function(|lua, (message, level): (Option<String>, usize)| {
            lua.traceback(message.as_deref(), level)
        })?;
        let prelude = lua.load(include_str!("chunks/prelude.lua")).set_name("=kscript");
        prelude.call((self.describe(lua, Owner::Ks)?, classes, to_string, is_exiting, traceback))
    }

    /// Describes the members of `ks` or a class, in the form that the prelude calls `Owner`.
    fn describe(self: &Rc<Self>, lua: &Lua, owner: Owner) -> mlua::Result<Table> {
        let members = lua.create_table()?;
        for function in API.members(owner) {
            let bindings = self.clone();
            let call =
                lua.create_function(move |lua, arguments| match bindings.call(lua, owner, function, arguments) {
                    Ok(result) => Ok((true, result, 0)),
                    Err(error) => bindings.errors.to_lua(lua, error).map(|(value, level)| (false, value, level)),
                })?;
            let member = lua.create_table_from([("call", call)])?;
            member.set("name", function.name)?;
            member.set("is_field", function.is_field)?;
            members.push(member)?;
        }
        let unknown = move |_: &Lua, key: LuaString| Ok(API.no_such_member(owner, &key.to_string_lossy()).to_string());
        let description = lua.create_table_from([("members", members)])?;
        description.set("unknown", lua.create_function(unknown)?)?;
        Ok(description)
    }

    /// Calls one function of the API with a script's arguments.
    fn call(&self, lua: &Lua, owner: Owner, function: &Function, arguments: MultiValue) -> Result<LuaValue> {
        if self.context.should_end_script(0) {
            self.errors.note_interrupt();
            return usage!("{INTERRUPTED}");
        }
        // A debugger's table keeps alive the callbacks that are passed to its methods.
        let debugger =
            arguments.front().and_then(LuaValue::as_table).filter(|_| owner == Owner::Class(Class::Debugger));
        let mut values = SmallVec::<[_; 4]>::new();
        for argument in &arguments {
            values.push(self.converter.import(lua, argument, debugger)?);
        }
        if let Owner::Class(class) = owner
            && !matches!(values.first(), Some(Value::Object(object)) if object.class() == class)
        {
            return usage!(
                "call `{}` with a colon, as in `{}:{}`",
                function.name,
                class.variable(),
                function.signature()
            );
        }
        let result = API.call(function, &self.context, &mut values)?;
        self.converter.export(lua, result).map_err(internal)
    }
}
