//! Converts between a script's values and JSON. This module must not know which fields an object has.

use std::rc::Rc;

use kscript_tensor::{DType, Number, Tensor};
use serde_json::{Map, Value as Json};

use super::convert::IntoValue;
use super::copies::{CopyBudget, SLOT_SIZE};
use super::model::{Fields, Value};
use super::object::{Class, Object};
use crate::error::Result;
use crate::usage;

/// Reads all the fields of an object.
type FieldReader<'a> = &'a dyn Fn(&Object) -> Result<Fields>;

/// Converts a value to JSON. An object becomes a table of its fields, and a field that holds nothing is left out.
pub(crate) fn to_json(value: Value, fields_of: FieldReader) -> Result<Json> {
    count_tensors(&value, &mut CopyBudget::default())?;
    convert(value, fields_of)
}

/// Converts one of the API's own records to JSON. It must hold only plain data.
pub(crate) fn record_to_json(record: impl IntoValue) -> Json {
    convert(record.into_value(), &|_| Ok(Fields::new())).unwrap_or_default()
}

/// Converts one element of a tensor to JSON. A `u64` keeps its whole range, which a script's integers lack.
pub(crate) fn element_to_json(tensor: &Tensor, index: usize) -> Json {
    match tensor.get(index) {
        Number::Integer(bits) if tensor.dtype() == DType::U64 => bits.cast_unsigned().into(),
        number => number_to_json(number),
    }
}

/// Converts JSON to a value. An integer above `i64::MAX` wraps, as a `u64` element does.
pub(crate) fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Boolean(value),
        Json::Number(number) => match number.as_i64().or(number.as_u64().map(u64::cast_signed)) {
            Some(integer) => integer.into_value(),
            None => number.as_f64().into_value(),
        },
        Json::String(text) => Value::Text(text),
        Json::Array(items) => Value::List(items.into_iter().map(from_json).collect()),
        Json::Object(entries) => {
            Value::Table(entries.into_iter().map(|(key, item)| (key.into(), from_json(item))).collect())
        }
    }
}

/// Counts each use of a tensor against the budget, since a tensor is shared until it becomes JSON.
fn count_tensors(value: &Value, budget: &mut CopyBudget) -> Result<()> {
    match value {
        Value::List(items) => items.iter().try_for_each(|item| count_tensors(item, budget)),
        Value::Table(fields) => fields.iter().try_for_each(|(_, field)| count_tensors(field, budget)),
        Value::Object(Object::Tensor(cell)) => {
            budget.count(Rc::as_ptr(cell).addr(), |_| Ok(SLOT_SIZE * cell.tensor.borrow().count()))?;
            Ok(())
        }
        _ => Ok(()),
    }
}

/// JSON has no NaN or infinity, so those become the strings `NaN`, `Infinity` and `-Infinity`.
fn number_to_json(number: Number) -> Json {
    match number {
        Number::Integer(value) => value.into(),
        Number::Float(value) if value.is_finite() => value.into(),
        Number::Float(value) => value.to_string().replace("inf", "Infinity").into(),
    }
}

fn convert(value: Value, fields_of: FieldReader) -> Result<Json> {
    Ok(match value {
        Value::Nil => Json::Null,
        Value::Boolean(value) => value.into(),
        Value::Number(number) => number_to_json(number),
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => String::from_utf8_lossy(&bytes).into(),
        Value::List(items) => items.into_iter().map(|item| convert(item, fields_of)).collect::<Result<_>>()?,
        Value::Table(fields) => convert_fields(fields, fields_of)?,
        Value::Tracked(table) => {
            table.failure.note_listing();
            convert_fields(table.fields, fields_of)?
        }
        Value::Object(object) if object.class() != Class::Debugger => {
            let mut json = convert_fields(fields_of(&object)?, fields_of)?;
            if let Object::Tensor(cell) = object {
                let tensor = cell.tensor.borrow();
                json["values"] = (0..tensor.count()).map(|index| element_to_json(&tensor, index)).collect();
            }
            json
        }
        Value::Object(_) | Value::Function(_) => return usage!("{} is not data", value.describe()),
    })
}

fn convert_fields(fields: Fields, fields_of: FieldReader) -> Result<Json> {
    let mut entries = Map::new();
    for (key, value) in fields {
        if !matches!(value, Value::Nil) {
            entries.insert(key.to_string(), convert(value, fields_of)?);
        }
    }
    Ok(entries.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_json_lacks_is_spelled_out_or_left_out() {
        let floats = vec![f64::NAN, f64::NEG_INFINITY, 0.5].into_value();
        let table = Value::Table(vec![("floats".into(), floats), ("nothing".into(), Value::Nil)]);
        assert_eq!(record_to_json(table), json!({ "floats": ["NaN", "-Infinity", 0.5] }));
    }

    #[test]
    fn a_u64_wraps_in_a_script_but_not_in_a_tensors_json() {
        assert!(matches!(from_json(json!(u64::MAX)), Value::Number(Number::Integer(-1))));
        let tensor = Tensor::filled(DType::U64, vec![1], Number::Integer(-1)).unwrap();
        assert_eq!(to_json(tensor.into_value(), &|_| Ok(Fields::new())).unwrap(), json!({ "values": [u64::MAX] }));
    }
}
