//! Test cases and snapshots.

use std::rc::Rc;

use kscript_debugger::Number;
use serde_json::Value as Json;

use super::reports::json;
use crate::convert::FromValue;
use crate::error::{Result, usage};
use crate::testing::Axis;
use crate::testing::snapshot::{self, Contents};
use crate::unread::Watched;
use crate::value::{Callback, Value};

/// Makes sure that a snapshot loses nothing of a value. A string that is not UTF-8 becomes `{ "bytes": HEX }`.
/// `types` gains a line for each part whose JSON a value of another type could have too. `path` leads to this part.
fn spell_out(value: &mut Value, path: &str, types: &mut String) -> Result<()> {
    let mut note = |name: &str| *types += &format!("{path}: {name}\n");
    if let Value::Watched(watched) = value {
        watched.notice.note_snapshot();
    }
    match value {
        Value::Bytes(bytes) => {
            note("string");
            *value = Value::Table(vec![("bytes".into(), Value::Text(hex::encode(bytes)))]);
        }
        Value::Number(Number::Float(number)) if !number.is_finite() => note("number"),
        Value::Object(object) => note(object.class().name()),
        Value::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                spell_out(item, &format!("{path}[{index}]"), types)?;
            }
        }
        Value::Table(fields) | Value::Watched(Watched { fields, .. }) => {
            let mut keys = rustc_hash::FxHashSet::default();
            for (key, field) in fields {
                if !keys.insert(key.clone()) {
                    return usage!("two keys of a table would both be `{key}` in the snapshot's JSON");
                }
                spell_out(field, &format!("{path}[{}]", Json::from(&**key)), types)?;
            }
        }
        _ => {}
    }
    Ok(())
}

functions! { FUNCTIONS, (host);
    /// A case for `kscript test` or, with a matrix such as `{ vlen = { 128, 512 }, seed = { 0, 1 } }` before the
    /// function, one for each combination, which the function gets as a table.
    fn test(name: String, matrix: Value, run: Option<Rc<dyn Callback>>) -> () {
        let Some(trial) = &host.trial else { return usage!("this script has tests: run it with `kscript test`") };
        let (entries, run) = match (matrix, run) {
            (Value::Function(run), None) => (Vec::new(), run),
            (Value::Table(entries), Some(run)) => (entries, run),
            (Value::List(none), Some(run)) if none.is_empty() => (Vec::new(), run),
            _ => return usage!("write `ks.test(name, function)` or `ks.test(name, matrix, function)`"),
        };
        let axis = |(name, values): (Rc<str>, Value)| {
            let choice = |value: Value| Ok((json(host, value.clone())?, value));
            let choices = Vec::from_value(values).and_then(|values| values.into_iter().map(choice).collect());
            Ok(Axis { choices: choices.map_err(|error| error.within(|| format!("`{name}` in the matrix")))?, name })
        };
        trial.add(name, entries.into_iter().map(axis).collect::<Result<_>>()?, run)
    }

    /// Raises an error unless the value is what `snapshots/SCRIPT/NAME.snap` beside the script holds: a string as it
    /// is, and anything else as JSON. `kscript test --update` writes the file.
    fn snapshot(name: String, value: Value) -> () {
        let contents = match value {
            Value::Text(text) => Contents::of_text(text),
            Value::Bytes(bytes) => Contents::of_bytes(bytes),
            mut other => {
                let mut types = String::new();
                spell_out(&mut other, "value", &mut types)?;
                Contents::of_json(&json(host, other)?, &types)
            }
        };
        snapshot::check(host, &name, contents)
    }
}
