//! Test cases and snapshots.

use std::rc::Rc;

use super::reports::json;
use crate::convert::FromValue;
use crate::error::usage;
use crate::testing::{Axis, snapshot};
use crate::value::{Callback, Value};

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
        trial.add(name, entries.into_iter().map(axis).collect::<crate::error::Result<_>>()?, run)
    }

    /// Raises an error unless the value is what `snapshots/SCRIPT/NAME.snap` beside the script holds: a string as it
    /// is, and anything else as JSON. `kscript test --update` writes the file.
    fn snapshot(name: String, value: Value) -> () {
        let text = match value {
            Value::Text(text) => text,
            other => format!("{:#}", json(host, other)?),
        };
        snapshot::check(host, &name, &text)
    }
}
