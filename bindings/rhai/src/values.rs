//! Converts between Rhai's values and the API's. This module must not know the API's functions.

use std::any::TypeId;
use std::cell::Cell;
use std::rc::{Rc, Weak};

use kscript_api::error::Result;
use kscript_api::usage;
use kscript_api::value::{Callback, CopyBudget, Fields, MAX_DEPTH, Object, TrackedTable, Value, too_deep};
use kscript_tensor::Number;
use rhai::{Dynamic, Engine, EvalAltResult, FnPtr, NativeCallContext, NativeCallContextStore};

use crate::errors::{Errors, RhaiError};
use crate::tracked::TrackedMap;

/// Callbacks may run within callbacks to this depth.
const MAX_CALLBACK_DEPTH: usize = 16;
/// Captured closures are searched for their own captures to this depth. It needs a limit, since one may capture itself.
const MAX_CAPTURE_DEPTH: usize = 4;

/// Converts one of the API's values for Rhai. A function cannot come back, and becomes `()`.
pub(crate) fn export(value: Value) -> Dynamic {
    match value {
        Value::Nil | Value::Function(_) => Dynamic::UNIT,
        Value::Boolean(value) => value.into(),
        Value::Number(Number::Integer(value)) => value.into(),
        Value::Number(Number::Float(value)) => value.into(),
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => Dynamic::from_blob(bytes),
        Value::List(items) => Dynamic::from_array(items.into_iter().map(export).collect()),
        Value::Table(fields) => Dynamic::from_map(export_fields(fields)),
        Value::Tracked(TrackedTable { fields, failure }) => {
            Dynamic::from(TrackedMap { fields: export_fields(fields), failure })
        }
        Value::Object(object) => Dynamic::from(object),
    }
}

/// A field that holds nothing is left out, so that a result has the same keys as it has in Lua.
fn export_fields(fields: Fields) -> rhai::Map {
    let present = fields.into_iter().filter(|(_, value)| !matches!(value, Value::Nil));
    present.map(|(key, value)| ((&*key).into(), export(value))).collect()
}

/// Counts a value's shared parts against the budget. Rhai copies arrays and maps itself, so only strings can be shared.
fn count_strings(value: &Dynamic, budget: &mut CopyBudget, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        Err(too_deep())
    } else if let Ok(text) = value.as_immutable_string_ref() {
        budget.count_string(text.as_bytes()).map(drop)
    } else if let Ok(items) = value.as_array_ref() {
        items.iter().try_for_each(|item| count_strings(item, budget, depth + 1))
    } else if let Ok(fields) = value.as_map_ref() {
        fields.values().try_for_each(|field| count_strings(field, budget, depth + 1))
    } else {
        Ok(())
    }
}

/// Converts one script's values for the API, and holds what its callbacks need in order to run.
pub(crate) struct Importer {
    engine: Weak<Engine>,
    errors: Rc<Errors>,
    /// The number of the script's callbacks that are running, one within another.
    callback_depth: Cell<usize>,
}

impl Importer {
    pub fn new(engine: Weak<Engine>, errors: Rc<Errors>) -> Rc<Self> {
        Rc::new(Self { engine, errors, callback_depth: Cell::new(0) })
    }

    /// Converts a value that the script has passed in this call.
    #[inline]
    pub fn import(self: &Rc<Self>, call: &NativeCallContext, value: Dynamic) -> Result<Value> {
        self.import_at(call, value, 0)
    }

    /// Converts a value that lies inside `depth` arrays and maps.
    fn import_at(self: &Rc<Self>, call: &NativeCallContext, value: Dynamic, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let value = value.flatten();
        if depth == 0 && (value.is_array() || value.is_map()) {
            count_strings(&value, &mut CopyBudget::default(), 0)?;
        }
        Ok(match value.type_id() {
            id if id == TypeId::of::<Object>() => Value::Object(value.cast()),
            _ if value.is_unit() => Value::Nil,
            _ if value.is_bool() => Value::Boolean(value.cast()),
            _ if value.is_int() => Value::Number(Number::Integer(value.cast())),
            _ if value.is_float() => Value::Number(Number::Float(value.cast())),
            _ if let Ok(text) = value.as_immutable_string_ref() => Value::Text(text.as_str().to_owned()),
            _ if value.is_char() => Value::Text(value.to_string()),
            _ if value.is_blob() => Value::from_bytes(value.cast()),
            _ if value.is_fnptr() => Value::Function(Rc::new(RhaiCallback {
                importer: self.clone(),
                function: value.cast(),
                // The function is called from wherever the script then is, and not from here.
                scope: NativeCallContextStore { pos: rhai::Position::NONE, ..call.store_data() },
            })),
            _ if value.is_array() => {
                let items = value.cast::<rhai::Array>().into_iter().map(|item| self.import_at(call, item, depth + 1));
                Value::List(items.collect::<Result<_>>()?)
            }
            _ if value.is_map() => Value::Table(self.import_fields(call, value.cast(), depth + 1)?),
            _ if value.is::<TrackedMap>() => {
                let TrackedMap { fields, failure } = value.cast();
                Value::Tracked(TrackedTable { fields: self.import_fields(call, fields, depth + 1)?, failure })
            }
            _ => return usage!("kscript cannot take a Rhai {}", value.type_name()),
        })
    }

    fn import_fields(self: &Rc<Self>, call: &NativeCallContext, map: rhai::Map, depth: usize) -> Result<Fields> {
        map.into_iter().map(|(key, item)| Ok((key.as_str().into(), self.import_at(call, item, depth)?))).collect()
    }
}

/// Lets the API call one of a Rhai script's functions.
struct RhaiCallback {
    importer: Rc<Importer>,
    function: FnPtr,
    /// This holds the script's functions, constants and imports, as they were where it passed the function.
    scope: NativeCallContextStore,
}

/// Holds a variable that a closure shares, with the value that it had at one moment.
struct Capture {
    variable: Dynamic,
    value: Dynamic,
}

/// Adds the variables that a closure has captured to `found`, and also those of any closures in them.
fn find_captures(function: &FnPtr, depth: usize, found: &mut Vec<Capture>) {
    for variable in function.iter_curry().filter(|variable| variable.is_shared() && !variable.is_locked()) {
        let value = variable.flatten_clone();
        if let Some(inner) = value.read_lock::<FnPtr>().filter(|_| depth < MAX_CAPTURE_DEPTH) {
            find_captures(&inner, depth + 1, found);
        }
        found.push(Capture { variable: variable.clone(), value });
    }
}

impl RhaiCallback {
    /// Says whether a call failed because the function takes another number of arguments.
    fn is_wrong_arity(&self, result: &Result<Dynamic, RhaiError>) -> bool {
        let Err(error) = result else { return false };
        matches!(&**error, EvalAltResult::ErrorFunctionNotFound(name, _) if name.starts_with(self.function.fn_name()))
    }
}

impl Callback for RhaiCallback {
    fn call(&self, argument: Value) -> Result<Value> {
        let importer = &self.importer;
        let Some(engine) = importer.engine.upgrade() else {
            return usage!("the script that made this callback has ended");
        };
        let call = self.scope.create_context(&engine);
        let depth = importer.callback_depth.get();
        if depth == MAX_CALLBACK_DEPTH {
            return usage!("callbacks nest more than {MAX_CALLBACK_DEPTH} deep");
        }
        importer.callback_depth.set(depth + 1);
        let mut result = self.function.call_raw(&call, None, [export(argument)]);
        // As in Lua, a callback need not name an argument that it does not use.
        if self.is_wrong_arity(&result) {
            result = self.function.call_raw(&call, None, []);
        }
        importer.callback_depth.set(depth);
        if self.is_wrong_arity(&result) {
            return usage!("a callback must be a function of the script that takes one argument, or none");
        }
        importer.import(&call, result.map_err(|error| importer.errors.to_api(error))?)
    }

    /// Rhai needs this, since all the passes of a `for` share one variable.
    fn save_captures(&self) -> Box<dyn Fn()> {
        let mut captures = Vec::new();
        find_captures(&self.function, 0, &mut captures);
        Box::new(move || {
            for Capture { variable, value } in &captures {
                // A clone of a shared variable refers to the same cell.
                if let Some(mut cell) = variable.clone().write_lock::<Dynamic>() {
                    *cell = value.clone();
                }
            }
        })
    }
}
