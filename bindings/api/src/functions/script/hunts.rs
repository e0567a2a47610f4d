//! Declares `ks.hunt` and `dbg:explain`. The hunts are scripts themselves, so they are provided from outside, by
//! whoever can run them.

use std::sync::OnceLock;

use kscript_debugger::printable;

use crate::context::Context;
use crate::declare::functions;
use crate::error::Result;
use crate::session::Session;
use crate::usage;
use crate::value::convert::Tracked;
use crate::value::{Fields, Object, Value};

/// Runs the built-in hunts.
pub trait Hunts: Send + Sync {
    /// Runs the hunt that is called `name`, and gives its result.
    fn run(&self, context: Context, name: &str, options: Fields) -> Result<Value>;
}

static HUNTS: OnceLock<Box<dyn Hunts>> = OnceLock::new();

/// Gives `ks.hunt` its hunts, for the whole process. Only the first call counts.
pub fn provide_hunts(hunts: impl Hunts + 'static) {
    _ = HUNTS.set(Box::new(hunts));
}

fn hunts() -> Result<&'static dyn Hunts> {
    let Some(hunts) = HUNTS.get() else { return usage!("this build of kscript has no hunts") };
    Ok(&**hunts)
}

/// Escapes the control characters in a result's `text`, which quotes the guest, and gives that text.
fn escape_report(result: &mut Value) -> Option<String> {
    let Value::Table(fields) = result else { return None };
    let (_, Value::Text(text)) = fields.iter_mut().find(|(key, _)| &**key == "text")? else { return None };
    *text = text.split('\n').map(printable).collect::<Vec<_>>().join("\n");
    Some(text.clone())
}

functions! { FUNCTIONS, (context, catalog);
    /// Runs one of the built-in [hunts](../debugging/hunts.md): `wrong_output`, `flaky`, `regression` or `bisect`. The
    /// result has `ok`, a report as `text`, and what was found as data. A result that is not `ok` [fails the
    /// script](../checking/testing.md#results-that-must-be-read) unless the script reads it.
    fn hunt(name: String, options: Value) -> Tracked<Value> {
        let options = options.into_fields("a table of options")?;
        let earlier_failures = context.pending_failures().added();
        let mut result = hunts()?.run(context.clone().without_console(), &name, options)?;
        let Some(report) = escape_report(&mut result).filter(|_| result.is_false()) else {
            return Ok(Tracked(result, None));
        };
        // The result stands for the comparisons and the stops that led to it.
        context.pending_failures().dismiss_after(earlier_failures);
        let message = format!("the hunt `{name}` failed, and the script did not look at its result's `ok`:\n{report}");
        Ok(Tracked(result, Some(context.add_failed_result(message))))
    }
}

functions! { DEBUGGER, (dbg: Session, context);
    /// Lists up to three [causes](../debugging/causes.md) of a wrong number, the likeliest first. It is called as
    /// `explain(buffer, index, expected)` or as `explain(expression, expected)`, and `expected` may be left out. For a
    /// buffer, `expected` may also be a tensor or a buffer with all the right values. The debugger stays where it is.
    fn explain(what: Value, index: Option<Value>, expected: Option<Value>) -> Value {
        let is_buffer = matches!(what, Value::Object(Object::Buffer(_)));
        let (index, expected) = match (index.unwrap_or(Value::Nil), expected.unwrap_or(Value::Nil)) {
            (expected, Value::Nil) if !is_buffer => (Value::Nil, expected),
            both => both,
        };
        let dbg = Value::Object(Object::Debugger(dbg));
        let options = [("dbg", dbg), ("what", what), ("index", index), ("expected", expected)];
        let options = options.map(|(name, value)| (name.into(), value)).into();
        let earlier_failures = context.pending_failures().added();
        let causes = hunts()?.run(context.clone().without_console(), "explain", options)?;
        // The script knows that the value is wrong, so the comparisons on the way are no failures of its own.
        context.pending_failures().dismiss_after(earlier_failures);
        Ok(causes)
    }
}
