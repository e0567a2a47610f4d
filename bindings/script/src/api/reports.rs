//! What reports are made of: templates, JSON and files.

use std::path::Path;
use std::rc::Rc;

use kscript_debugger::{DType, Number, Tensor};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};

use crate::convert::{Bytes, IntoValue};
use crate::copies::{Copies, SLOT};
use crate::error::{Error, Result, usage};
use crate::host::Host;
use crate::object::{Class, Object};
use crate::value::Value;

type Json = serde_json::Value;

options! {
    /// How JSON is laid out.
    struct JsonOptions = "json options" {
        /// Indent it, with one item to a line.
        pretty: bool,
    }
}

/// An object is a table of its fields. Fields and entries that hold nothing are left out, as Lua leaves them out.
pub(super) fn json(host: &Host, value: Value) -> Result<Json> {
    weigh_tensors(&value, &mut Copies::default())?;
    expand(host, value)
}

/// A tensor is shared until it becomes JSON.
fn weigh_tensors(value: &Value, copies: &mut Copies) -> Result<()> {
    match value {
        Value::List(items) => items.iter().try_for_each(|item| weigh_tensors(item, copies)),
        Value::Table(fields) => fields.iter().try_for_each(|(_, field)| weigh_tensors(field, copies)),
        Value::Object(Object::Tensor(cell)) => {
            copies.weigh(Rc::as_ptr(cell).addr(), |_| Ok(SLOT * cell.tensor.borrow().count())).map(drop)
        }
        _ => Ok(()),
    }
}

fn expand(host: &Host, value: Value) -> Result<Json> {
    Ok(match value {
        Value::Nil => Json::Null,
        Value::Boolean(value) => value.into(),
        Value::Number(Number::Integer(value)) => value.into(),
        Value::Number(Number::Float(value)) if value.is_finite() => value.into(),
        Value::Number(Number::Float(value)) => value.to_string().replace("inf", "Infinity").into(),
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => String::from_utf8_lossy(&bytes).into(),
        Value::List(items) => items.into_iter().map(|item| expand(host, item)).collect::<Result<_>>()?,
        Value::Table(entries) => {
            let present = entries.into_iter().filter(|(_, value)| !matches!(value, Value::Nil));
            Json::Object(
                present.map(|(key, value)| Ok((key.to_string(), expand(host, value)?))).collect::<Result<_>>()?,
            )
        }
        Value::Watched(watched) => {
            watched.notice.note_listing();
            expand(host, Value::Table(watched.fields))?
        }
        Value::Object(object) if object.class() != Class::Debugger => {
            let fields = super::members(Some(object.class())).filter(|member| member.is_field);
            let entries =
                fields.map(|field| Ok((field.name().into(), field.call(host, &mut [Value::Object(object.clone())])?)));
            let mut table = expand(host, Value::Table(entries.collect::<Result<_>>()?))?;
            if let Object::Tensor(cell) = object {
                let tensor = cell.tensor.borrow();
                table["values"] =
                    (0..tensor.count()).map(|index| element(host, &tensor, index)).collect::<Result<_>>()?;
            }
            table
        }
        other => return usage!("{} is not data", other.describe()),
    })
}

pub(super) fn element(host: &Host, tensor: &Tensor, index: usize) -> Result<Json> {
    match tensor.get(index) {
        Number::Integer(bits) if tensor.dtype() == DType::U64 => Ok((bits as u64).into()),
        number => expand(host, number.into_value()),
    }
}

pub(super) fn value(json: Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Boolean(value),
        Json::Number(number) => match number.as_i64().or(number.as_u64().map(u64::cast_signed)) {
            Some(integer) => integer.into_value(),
            None => number.as_f64().into_value(),
        },
        Json::String(text) => Value::Text(text),
        Json::Array(items) => Value::List(items.into_iter().map(value).collect()),
        Json::Object(entries) => {
            Value::Table(entries.into_iter().map(|(key, item)| (key.into(), value(item))).collect())
        }
    }
}

fn render(name: &str, source: &str, data: &Json) -> std::result::Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_debug(true);
    environment.render_named_str(name, source, minijinja::value::Serde(data))
}

functions! { FUNCTIONS, (host);
    /// Fills in a Jinja template: a file or, if it has a line break, `{{` or `{%`, the template itself. A file named
    /// `.html` or `.xml` escapes what it prints. Printing a name that `data` lacks is an error.
    fn render(template: String, data: Option<Value>) -> String {
        let is_text = ["\n", "{{", "{%"].iter().any(|sign| template.contains(sign));
        let (name, source) = match is_text {
            true => ("template", template.clone()),
            false => (&*template, std::fs::read_to_string(&template).map_err(|cause| Error::Usage(format!("cannot read the template `{template}`: {cause}")))?),
        };
        let data = match data {
            Some(Value::List(items)) if items.is_empty() => Json::Null,
            None => Json::Null,
            Some(data @ (Value::Table(_) | Value::Watched(_) | Value::Object(_))) => json(host, data)?,
            Some(other) => return Err(Error::expected("a table as the template's data", &other)),
        };
        let data = if data.is_null() { Json::Object(Default::default()) } else { data };
        render(name, source.trim_start_matches('\u{feff}'), &data).map_err(|error| Error::Usage(error.to_string()))
    }

    /// A value as JSON, with sorted keys. A tensor has its elements under `values`. JSON has no NaN or infinity, so
    /// those are the strings `NaN`, `Infinity` and `-Infinity`.
    fn json(value: Value, options: Option<JsonOptions>) -> String {
        let json = json(host, value)?;
        Ok(if options.unwrap_or_default().pretty == Some(true) { format!("{json:#}") } else { json.to_string() })
    }

    /// A JSON file as plain data. `null` is nothing, and an integer above 2^63 - 1 wraps, as a `u64` element does.
    fn read_json(path: String) -> Value {
        let failed = |cause: &dyn std::fmt::Display| Error::Usage(format!("cannot read `{path}` as JSON: {cause}"));
        let text = std::fs::read_to_string(&path).map_err(|cause| failed(&cause))?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map(value).map_err(|cause| failed(&cause))
    }

    /// Writes a file, and the folders on the way. An interruption leaves the old file whole.
    fn write_file(path: String, text: Bytes) -> () {
        crate::write_whole(Path::new(&path), &text.0).map_err(|cause| Error::Usage(format!("cannot write `{path}`: {cause}")))
    }
}
