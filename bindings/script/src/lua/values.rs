//! Between Lua's values and the API's.
//!
//! An object is a table with its class's metatable, which holds the Rust handle under a key that
//! scripts cannot make. A callback is held strongly only by the debugger's own table, so a debugger
//! whose callbacks refer to it can still be collected.

use std::cell::RefCell;
use std::rc::Rc;

use kscript_debugger::Number;
use mlua::{AnyUserData, LightUserData, Lua, Table, Value as LuaValue, WeakLua};

use super::{Adapter, internal};
use crate::copies::{Copies, SLOT};
use crate::error::{Error, Result, usage};
use crate::object::{Class, Object};
use crate::unread::{Notice, Watched};
use crate::value::{Callback, Fields, MAX_DEPTH, Value};

/// Lua's collector cannot see how large objects are, so it is run whenever they have taken this much more.
const COLLECT_AFTER: usize = 128 << 20;

#[derive(Clone)]
pub(super) struct Handle(Rc<RefCell<Object>>);

impl mlua::UserData for Handle {}

/// The object that the latest callback got as its frame.
pub(super) struct LastHit {
    table: Table,
    identity: *const std::ffi::c_void,
    handle: Handle,
}

fn key() -> LightUserData {
    static KEY: u8 = 0;
    LightUserData(std::ptr::from_ref(&KEY).cast_mut().cast())
}

fn handle(table: &Table) -> Option<Handle> {
    table.raw_get::<Option<AnyUserData>>(key()).ok()??.borrow_scoped(Handle::clone).ok()
}

pub(super) fn object(table: &Table) -> Option<Object> {
    handle(table).map(|handle| handle.0.borrow().clone())
}

/// The bytes that a value refers to, once it is imported.
fn weigh(value: &LuaValue, copies: &mut Copies, depth: usize) -> Result<usize> {
    match value {
        LuaValue::String(text) => copies.weigh_string(&text.as_bytes()),
        LuaValue::Table(table) if handle(table).is_some() => Ok(0),
        LuaValue::Table(_) if depth == MAX_DEPTH => Err(Error::too_deep()),
        LuaValue::Table(table) => copies.weigh(table.to_pointer().addr(), |copies| {
            table.pairs::<LuaValue, LuaValue>().try_fold(0, |size, entry| {
                let (key, value) = entry.map_err(internal)?;
                Ok(size + SLOT + weigh(&key, copies, depth + 1)? + weigh(&value, copies, depth + 1)?)
            })
        }),
        _ => Ok(0),
    }
}

/// A key that is not UTF-8 is escaped, so that it stays apart from the others.
fn key_text(bytes: &[u8]) -> Rc<str> {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string().into(), Rc::from)
}

struct LuaCallback {
    adapter: Rc<Adapter>,
    lua: WeakLua,
    number: i64,
}

impl LuaCallback {
    fn prepare(&self, argument: Value) -> Result<(Lua, LuaValue)> {
        let Some(lua) = self.lua.try_upgrade() else { return usage!("the script that made this callback has ended") };
        let argument = self.adapter.export_argument(&lua, argument).map_err(internal)?;
        Ok((lua, argument))
    }

    fn invoke(&self, argument: Value) -> Result<(Lua, LuaValue)> {
        let (lua, argument) = self.prepare(argument)?;
        let result = self.adapter.protected(self.number, argument)?;
        Ok((lua, result))
    }
}

impl Callback for LuaCallback {
    fn call(&self, argument: Value) -> Result<Value> {
        match self.invoke(argument)? {
            // One that contains itself should be no error where nobody wants it.
            (_, LuaValue::Table(_)) => Ok(Value::Table(Vec::new())),
            (lua, result) => self.adapter.import(&lua, &result, None, 0),
        }
    }

    fn call_for_data(&self, argument: Value) -> Result<Value> {
        let (lua, result) = self.invoke(argument)?;
        self.adapter.import(&lua, &result, None, 0)
    }

    fn call_for_verdict(&self, argument: Value) -> Result<bool> {
        let is_false = |value: &LuaValue| value.as_boolean() == Some(false);
        let is_not_ok = |table: &Table| table.raw_get("ok").is_ok_and(|ok| is_false(&ok));
        let (_lua, argument) = self.prepare(argument)?;
        let (result, cause) = self.adapter.protected_pair(self.number, argument)?;
        // Lua's functions report a failure as `nil` or `false`, and then its cause.
        if (result.is_nil() || is_false(&result)) && !cause.is_nil() {
            return usage!("{}", cause.to_string().map_err(internal)?);
        }
        Ok(match result {
            LuaValue::Table(table) => {
                !is_not_ok(&table) && !self.adapter.watch_of(&table).is_some_and(|(_, hidden)| is_not_ok(&hidden))
            }
            result => !is_false(&result),
        })
    }

    fn keep(&self) {
        self.adapter.kept.borrow_mut().extend(self.adapter.callbacks.raw_get::<mlua::Function>(self.number));
    }
}

impl Adapter {
    /// The number by which [`Self::protected`] calls a function, for as long as something else keeps that alive.
    pub(super) fn register(&self, function: &mlua::Function) -> Result<i64> {
        let number = self.callbacks_made.replace(self.callbacks_made.get() + 1);
        self.callbacks.raw_set(number, function).map(|()| number).map_err(internal)
    }

    /// `keeper` keeps the functions in the value alive after the call.
    pub(super) fn import(
        self: &Rc<Self>,
        lua: &Lua,
        value: &LuaValue,
        keeper: Option<&Table>,
        depth: usize,
    ) -> Result<Value> {
        Ok(match value {
            LuaValue::Nil => Value::Nil,
            LuaValue::Boolean(value) => Value::Boolean(*value),
            LuaValue::Integer(value) => Value::Number(Number::Integer(*value)),
            LuaValue::Number(value) => Value::Number(Number::Float(*value)),
            LuaValue::String(text) => Value::from_bytes(text.as_bytes().to_vec()),
            LuaValue::Function(function) => {
                let number = self.register(function)?;
                keeper.map_or(Ok(()), |keeper| keeper.raw_set(function, true)).map_err(internal)?;
                Value::Function(Rc::new(LuaCallback { adapter: self.clone(), lua: lua.weak(), number }))
            }
            LuaValue::Table(table) => match self.object(table) {
                Some(object) => Value::Object(object),
                None if depth == MAX_DEPTH => return Err(Error::too_deep()),
                None => {
                    if depth == 0 {
                        weigh(value, &mut Copies::default(), 0)?;
                    }
                    self.import_table(lua, table, keeper, depth + 1)?
                }
            },
            other => return usage!("kscript cannot take a Lua {}", other.type_name()),
        })
    }

    fn import_table(self: &Rc<Self>, lua: &Lua, table: &Table, keeper: Option<&Table>, depth: usize) -> Result<Value> {
        let (mut numbered, mut named) = (Vec::new(), Vec::<(Rc<str>, Value)>::new());
        let (notice, hidden) = self.watch_of(table).unzip();
        for entry in table.pairs::<LuaValue, LuaValue>().chain(hidden.iter().flat_map(Table::pairs)) {
            let (key, value) = entry.map_err(internal)?;
            let value = self.import(lua, &value, keeper, depth)?;
            match key {
                LuaValue::Integer(index) => numbered.push((index, value)),
                LuaValue::String(name) => named.push((key_text(&name.as_bytes()), value)),
                LuaValue::Number(number) => named.push((number.to_string().into(), value)),
                other => return usage!("kscript cannot take a table that has a {} as a key", other.type_name()),
            }
        }
        numbered.sort_by_key(|(index, _)| *index);
        if named.is_empty() && numbered.iter().zip(1..).all(|((index, _), expected)| *index == expected) {
            return Ok(Value::List(numbered.into_iter().map(|(_, value)| value).collect()));
        }
        // The order of `pairs` varies between runs.
        named.sort_by(|a, b| a.0.cmp(&b.0));
        let fields =
            numbered.into_iter().map(|(index, value)| (index.to_string().into(), value)).chain(named).collect();
        Ok(match notice {
            Some(notice) => Value::Watched(Watched { fields, notice }),
            None => Value::Table(fields),
        })
    }

    fn watch_of(&self, table: &Table) -> Option<(Rc<Notice>, Table)> {
        self.watches.get()?.of(table)
    }

    fn export_fields(&self, lua: &Lua, fields: Fields) -> mlua::Result<Table> {
        let table = lua.create_table_with_capacity(0, fields.len())?;
        for (key, value) in fields {
            table.raw_set(&*key, self.export(lua, value)?)?;
        }
        Ok(table)
    }

    /// Making an object costs more than the rest of a hit. Hits at one place differ in nothing that a script could
    /// have kept, so they share one.
    fn export_argument(&self, lua: &Lua, value: Value) -> mlua::Result<LuaValue> {
        let Value::Object(Object::Frame(frame)) = value else { return self.export(lua, value) };
        if let Some(LastHit { table, handle, .. }) = &*self.last_hit.borrow()
            && let Object::Frame(old) = &mut *handle.0.borrow_mut()
            && old.session.is(&frame.session)
            && old.item.is_like(&frame.item)
        {
            *old = frame;
            return Ok(LuaValue::Table(table.clone()));
        }
        let object = self.export(lua, Value::Object(Object::Frame(frame)))?;
        let last = |table: &Table| {
            Some(LastHit { table: table.clone(), identity: table.to_pointer(), handle: handle(table)? })
        };
        self.last_hit.replace(object.as_table().and_then(last));
        Ok(object)
    }

    /// As [`object`], but without a lookup for the frame that a callback has just been given.
    fn object(&self, table: &Table) -> Option<Object> {
        match &*self.last_hit.borrow() {
            Some(last) if last.identity == table.to_pointer() => Some(last.handle.0.borrow().clone()),
            _ => object(table),
        }
    }

    pub(super) fn export(&self, lua: &Lua, value: Value) -> mlua::Result<LuaValue> {
        Ok(match value {
            Value::Nil | Value::Function(_) => LuaValue::Nil,
            Value::Boolean(value) => LuaValue::Boolean(value),
            Value::Number(Number::Integer(value)) => LuaValue::Integer(value),
            Value::Number(Number::Float(value)) => LuaValue::Number(value),
            Value::Text(text) => LuaValue::String(lua.create_string(text)?),
            Value::Bytes(bytes) => LuaValue::String(lua.create_string(bytes)?),
            Value::List(items) => {
                let list = lua.create_table_with_capacity(items.len(), 0)?;
                items
                    .into_iter()
                    .zip(1..)
                    .try_for_each(|(item, index)| list.raw_set(index, self.export(lua, item)?))?;
                LuaValue::Table(list)
            }
            Value::Table(fields) => LuaValue::Table(self.export_fields(lua, fields)?),
            Value::Watched(Watched { fields, notice }) => {
                let table = self.export_fields(lua, fields)?;
                if let Some(watches) = self.watches.get() {
                    watches.watch(lua, &table, notice)?;
                }
                LuaValue::Table(table)
            }
            Value::Object(object) => {
                self.weight.set(self.weight.get().saturating_add(object.weight()));
                if self.weight.get() > COLLECT_AFTER.max(lua.used_memory()) {
                    self.weight.set(0);
                    lua.gc_collect()?;
                }
                let metatable = self.metatables.get().map(|metatables| metatables[object.class() as usize].clone());
                let table = lua.create_table_with_capacity(0, 1)?;
                if object.class() == Class::Debugger && self.host.desk.is_some() {
                    self.last_debugger.replace(Some(table.clone()));
                }
                table.raw_set(key(), lua.create_userdata(Handle(Rc::new(object.into())))?)?;
                table.set_metatable(metatable)?;
                LuaValue::Table(table)
            }
        })
    }
}
