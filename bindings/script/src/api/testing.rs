//! Test cases and snapshots.

use std::rc::Rc;

use super::reports::json;
use crate::convert::FromValue;
use crate::error::{Result, usage};
use crate::testing::Axis;
use crate::testing::snapshot::{self, Contents};
use crate::unread::Watched;
use crate::value::{Callback, Value};

/// Makes sure that JSON loses nothing of a value. A string that is not UTF-8 becomes `{ "bytes": HEX }`.
fn spell_out(value: &mut Value) -> Result<()> {
    match value {
        Value::Bytes(bytes) => *value = Value::Table(vec![("bytes".into(), Value::Text(hex::encode(bytes)))]),
        Value::List(items) => items.iter_mut().try_for_each(spell_out)?,
        Value::Table(fields) | Value::Watched(Watched { fields, .. }) => {
            let mut keys = rustc_hash::FxHashSet::default();
            for (key, field) in fields {
                if !keys.insert(key.clone()) {
                    return usage!("two keys of a table would both be `{key}` in the snapshot's JSON");
                }
                spell_out(field)?;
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
                spell_out(&mut other)?;
                Contents::of_json(&json(host, other)?)
            }
        };
        snapshot::check(host, &name, contents)
    }
}
