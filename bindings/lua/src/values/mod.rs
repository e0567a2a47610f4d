//! Converts between Lua's values and the API's. This module must not know the API's functions.

mod objects;
mod tracked;

use std::rc::Rc;

use kscript_api::error::Result;
use kscript_api::usage;
use kscript_api::value::{Callback, CopyBudget, Fields, MAX_DEPTH, Object, SLOT_SIZE, TrackedTable, Value, too_deep};
use kscript_tensor::Number;
use mlua::{Lua, Table, Value as LuaValue, WeakLua};

pub(crate) use objects::{Objects, object_of};
pub(crate) use tracked::TrackedTables;

use crate::errors::internal;
use crate::registry::{FunctionId, Registry};

/// Converts the values of one interpreter.
pub(crate) struct Converter {
    registry: Rc<Registry>,
    objects: Rc<Objects>,
    /// A hunt's interpreter has none, since what a hunt reads has not been read by the script.
    tracked: Option<TrackedTables>,
}

/// Measures the bytes that a value would refer to once it is imported, and counts its shared parts against the budget.
fn measure(value: &LuaValue, budget: &mut CopyBudget, depth: usize) -> Result<usize> {
    match value {
        LuaValue::String(text) => budget.count_string(&text.as_bytes()),
        LuaValue::Table(table) if object_of(table).is_some() => Ok(0),
        LuaValue::Table(_) if depth == MAX_DEPTH => Err(too_deep()),
        LuaValue::Table(table) => budget.count(table.to_pointer().addr(), |budget| {
            let mut size = 0;
            for entry in table.pairs::<LuaValue, LuaValue>() {
                let (key, value) = entry.map_err(internal)?;
                size += SLOT_SIZE + measure(&key, budget, depth + 1)? + measure(&value, budget, depth + 1)?;
            }
            Ok(size)
        }),
        _ => Ok(0),
    }
}

/// Converts a table's key. One that is not UTF-8 is escaped, so that it stays apart from the others.
fn key_text(bytes: &[u8]) -> Rc<str> {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string().into(), Rc::from)
}

impl Converter {
    pub fn new(registry: Rc<Registry>, objects: Rc<Objects>, tracked: Option<TrackedTables>) -> Self {
        Self { registry, objects, tracked }
    }

    /// Converts a Lua value for the API. If there is an `owner`, that table keeps the functions in the value alive.
    #[inline]
    pub fn import(self: &Rc<Self>, lua: &Lua, value: &LuaValue, owner: Option<&Table>) -> Result<Value> {
        self.import_at(lua, value, owner, 0)
    }

    /// Converts a value that lies inside `depth` tables.
    fn import_at(self: &Rc<Self>, lua: &Lua, value: &LuaValue, owner: Option<&Table>, depth: usize) -> Result<Value> {
        Ok(match value {
            LuaValue::Nil => Value::Nil,
            LuaValue::Boolean(value) => Value::Boolean(*value),
            LuaValue::Integer(value) => Value::Number(Number::Integer(*value)),
            LuaValue::Number(value) => Value::Number(Number::Float(*value)),
            LuaValue::String(text) => Value::from_bytes(text.as_bytes().to_vec()),
            LuaValue::Function(function) => {
                let id = self.registry.register(function)?;
                if let Some(owner) = owner {
                    owner.raw_set(function, true).map_err(internal)?;
                }
                Value::Function(Rc::new(LuaCallback { converter: self.clone(), lua: lua.weak(), id }))
            }
            LuaValue::Table(table) => match self.objects.import(table) {
                Some(object) => Value::Object(object),
                None if depth == MAX_DEPTH => return Err(too_deep()),
                None => {
                    if depth == 0 {
                        measure(value, &mut CopyBudget::default(), 0)?;
                    }
                    self.import_table(lua, table, owner, depth + 1)?
                }
            },
            other => return usage!("kscript cannot take a Lua {}", other.type_name()),
        })
    }

    /// Converts a table. It is a list if its keys run from 1 without a gap.
    fn import_table(self: &Rc<Self>, lua: &Lua, table: &Table, owner: Option<&Table>, depth: usize) -> Result<Value> {
        let (failure, hidden) = self.tracked.as_ref().and_then(|tracked| tracked.state_of(table)).unzip();
        let mut numbered = Vec::new();
        let mut named = Fields::new();
        for entry in table.pairs::<LuaValue, LuaValue>().chain(hidden.iter().flat_map(Table::pairs)) {
            let (key, value) = entry.map_err(internal)?;
            let value = self.import_at(lua, &value, owner, depth)?;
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
        Ok(match failure {
            Some(failure) => Value::Tracked(TrackedTable { fields, failure }),
            None => Value::Table(fields),
        })
    }

    /// Converts one of the API's values for Lua. A function cannot come back, and becomes `nil`.
    pub fn export(&self, lua: &Lua, value: Value) -> mlua::Result<LuaValue> {
        Ok(match value {
            Value::Nil | Value::Function(_) => LuaValue::Nil,
            Value::Boolean(value) => LuaValue::Boolean(value),
            Value::Number(Number::Integer(value)) => LuaValue::Integer(value),
            Value::Number(Number::Float(value)) => LuaValue::Number(value),
            Value::Text(text) => LuaValue::String(lua.create_string(text)?),
            Value::Bytes(bytes) => LuaValue::String(lua.create_string(bytes)?),
            Value::List(items) => {
                let list = lua.create_table_with_capacity(items.len(), 0)?;
                for (item, index) in items.into_iter().zip(1..) {
                    list.raw_set(index, self.export(lua, item)?)?;
                }
                LuaValue::Table(list)
            }
            Value::Table(fields) => LuaValue::Table(self.export_fields(lua, fields)?),
            Value::Tracked(TrackedTable { fields, failure }) => {
                let table = self.export_fields(lua, fields)?;
                if let Some(tracked) = &self.tracked {
                    tracked.track(lua, &table, failure)?;
                }
                LuaValue::Table(table)
            }
            Value::Object(object) => LuaValue::Table(self.objects.export(lua, object)?),
        })
    }

    fn export_fields(&self, lua: &Lua, fields: Fields) -> mlua::Result<Table> {
        let table = lua.create_table_with_capacity(0, fields.len())?;
        for (key, value) in fields {
            table.raw_set(&*key, self.export(lua, value)?)?;
        }
        Ok(table)
    }

    /// Says whether a value is `false`, or a table whose `ok` is. This does not count as the script's reading it.
    fn is_failure(&self, value: &LuaValue) -> bool {
        let is_not_ok = |table: &Table| matches!(table.raw_get("ok"), Ok(LuaValue::Boolean(false)));
        let LuaValue::Table(table) = value else { return *value == LuaValue::Boolean(false) };
        let state = self.tracked.as_ref().and_then(|tracked| tracked.state_of(table));
        is_not_ok(table) || state.is_some_and(|(_, hidden)| is_not_ok(&hidden))
    }
}

/// Lets the API call one of a Lua script's functions.
struct LuaCallback {
    converter: Rc<Converter>,
    lua: WeakLua,
    id: FunctionId,
}

impl LuaCallback {
    /// Gives the interpreter, which the caller must hold during the call, and the argument as a Lua value.
    fn prepare(&self, argument: Value) -> Result<(Lua, LuaValue)> {
        let Some(lua) = self.lua.try_upgrade() else { return usage!("the script that made this callback has ended") };
        let argument = match argument {
            Value::Object(Object::Frame(frame)) => self.converter.objects.export_hit(&lua, frame).map(LuaValue::Table),
            other => self.converter.export(&lua, other),
        };
        Ok((lua, argument.map_err(internal)?))
    }
}

impl Callback for LuaCallback {
    fn call(&self, argument: Value) -> Result<Value> {
        let (lua, argument) = self.prepare(argument)?;
        match self.converter.registry.call(self.id, argument)? {
            // A table that contains itself should be no error where nobody wants it.
            LuaValue::Table(_) => Ok(Value::Table(Fields::new())),
            result => self.converter.import(&lua, &result, None),
        }
    }

    fn call_for_data(&self, argument: Value) -> Result<Value> {
        let (lua, argument) = self.prepare(argument)?;
        let result = self.converter.registry.call(self.id, argument)?;
        self.converter.import(&lua, &result, None)
    }

    fn call_for_verdict(&self, argument: Value) -> Result<bool> {
        let (_lua, argument) = self.prepare(argument)?;
        let (result, cause) = self.converter.registry.call_for_pair(self.id, argument)?;
        // Lua's functions report a failure as `nil` or `false`, and then its cause.
        if matches!(result, LuaValue::Nil | LuaValue::Boolean(false)) && !cause.is_nil() {
            return usage!("{}", cause.to_string().map_err(internal)?);
        }
        Ok(!self.converter.is_failure(&result))
    }

    fn keep_alive(&self) {
        self.converter.registry.keep_alive(self.id);
    }
}
