//! Declares `ks.test` and `ks.snapshot`.

use std::fmt::Write;
use std::rc::Rc;

use kscript_tensor::Number;
use rustc_hash::FxHashSet;
use serde_json::Value as Json;

use crate::context::Context;
use crate::declare::{Catalog, functions};
use crate::error::Result;
use crate::testing::{Axis, Contents, Snapshot};
use crate::usage;
use crate::value::{Callback, FromValue, TrackedTable, Value};

/// Reads the list of values that one parameter of a matrix takes.
fn choices(catalog: &Catalog, context: &Context, values: Value) -> Result<Vec<(Json, Value)>> {
    let choice = |value: Value| Ok((catalog.to_json(context, value.clone())?, value));
    Vec::from_value(values)?.into_iter().map(choice).collect()
}

/// Readies a value for a snapshot, so that its JSON loses nothing. `path` names the value within the whole.
///
/// A string that is not UTF-8 becomes `{ "bytes": HEX }`. Each part whose JSON a value of another type could also have
/// adds a line to `types`.
fn record_types(value: &mut Value, path: &str, types: &mut String) -> Result<()> {
    let mut add_type = |name: &str| _ = writeln!(types, "{path}: {name}");
    if let Value::Tracked(result) = value {
        result.failure.note_snapshot();
    }
    match value {
        Value::Bytes(bytes) => {
            add_type("string");
            *value = Value::Table(vec![("bytes".into(), Value::Text(hex::encode(bytes)))]);
        }
        Value::Number(Number::Float(number)) if !number.is_finite() => add_type("number"),
        Value::Object(object) => add_type(object.class().name()),
        Value::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                record_types(item, &format!("{path}[{index}]"), types)?;
            }
        }
        Value::Table(fields) | Value::Tracked(TrackedTable { fields, .. }) => {
            let mut keys = FxHashSet::default();
            for (key, field) in fields {
                if !keys.insert(key.clone()) {
                    return usage!("two keys of a table would both be `{key}` in the snapshot's JSON");
                }
                record_types(field, &format!("{path}[{}]", Json::from(&**key)), types)?;
            }
        }
        Value::Nil | Value::Boolean(_) | Value::Number(_) | Value::Text(_) | Value::Function(_) => {}
    }
    Ok(())
}

functions! { FUNCTIONS, (context, catalog);
    /// Declares a test for `kscript test`. `ks.test(name, run)` is one case. With a matrix before the function, such as
    /// `{ vlen = { 128, 512 }, seed = { 0, 1 } }`, there is one case for each combination, which the function gets as a
    /// table.
    fn test(name: String, matrix: Value, run: Option<Rc<dyn Callback>>) -> () {
        let Some(test_run) = context.test_run() else {
            return usage!("this script has tests: run it with `kscript test`");
        };
        if test_run.ignores(&name) {
            return Ok(());
        }
        let (parameters, run) = match (matrix, run) {
            (Value::Function(run), None) => (Vec::new(), run),
            (Value::Table(parameters), Some(run)) => (parameters, run),
            (Value::List(items), Some(run)) if items.is_empty() => (Vec::new(), run),
            _ => return usage!("write `ks.test(name, function)` or `ks.test(name, matrix, function)`"),
        };
        let mut axes = Vec::new();
        for (name, values) in parameters {
            let choices = choices(catalog, context, values);
            let choices = choices.map_err(|error| error.within(|| format!("`{name}` in the matrix")))?;
            axes.push(Axis { name, choices });
        }
        test_run.declare(name, axes, run)
    }

    /// Raises an error unless the value matches the file `snapshots/SCRIPT/NAME.snap` beside the script. That file
    /// holds a string as it is, and anything else as JSON. `kscript test --update` writes it.
    fn snapshot(name: String, value: Value) -> () {
        let contents = match value {
            Value::Text(text) => Contents::of_text(text),
            Value::Bytes(bytes) => Contents::of_bytes(bytes),
            mut other => {
                let mut types = String::new();
                record_types(&mut other, "value", &mut types)?;
                Contents::of_json(&catalog.to_json(context, other)?, &types)
            }
        };
        let path = Snapshot::path_of(context.script(), &name)?;
        match context.test_run() {
            Some(test_run) if test_run.updates_snapshots() => test_run.add_snapshot(Snapshot::new(path, contents)?),
            _ => contents.check(&path)?,
        }
        Ok(())
    }
}
