//! Shows a value, with the script's printers for its own types.

use std::rc::Rc;

use kscript_debugger::{Handle, Shown, Style};

use crate::Session;
use crate::error::{Result, usage};
use crate::object::Object;
use crate::value::{Callback, Value};

/// The columns that a value is laid out in, by default.
pub(crate) const WIDTH: usize = 80;
/// How deeply printers may lead to one another.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(crate) struct Printers {
    /// By the debugger's number for each.
    all: Vec<Rc<dyn Callback>>,
    depth: usize,
}

impl Session {
    pub(crate) fn add_printer(&self, type_name: &str, show: Rc<dyn Callback>) {
        let number = self.debugger().add_printer(type_name);
        self.printers().all.insert(number, show);
    }

    pub(crate) fn show(&self, handle: &Handle, style: Style) -> Result<Shown> {
        let mut shown = self.debugger().show(handle, style)?;
        shown.customise(&mut |printer, handle| {
            let (show, depth) = {
                let printers = self.printers();
                (printers.all[printer].clone(), printers.depth)
            };
            if depth == MAX_DEPTH {
                return usage!(
                    "the printer of `{}` leads back to itself: show the value with `raw`",
                    handle.type_name()
                );
            }
            self.printers().depth = depth + 1;
            let given = show.call_for_data(Value::Object(Object::Value(self.own(handle.clone()))));
            let shown = given.and_then(|given| match given {
                Value::Nil => self.show(handle, Style { is_raw: true, ..style }),
                given => self.convert(given, style),
            });
            self.printers().depth = depth;
            shown
        })?;
        Ok(shown)
    }

    /// What a printer gave.
    fn convert(&self, given: Value, style: Style) -> Result<Shown> {
        Ok(match given {
            Value::Object(Object::Value(value)) => return value.session.show(&value.item, style),
            Value::Object(object) => Shown::Text(object.to_string()),
            Value::Text(text) => Shown::Text(text),
            Value::Bytes(bytes) => Shown::Text(String::from_utf8_lossy(&bytes).into_owned()),
            Value::Number(number) => Shown::Text(number.to_string()),
            Value::Boolean(value) => Shown::Text(value.to_string()),
            Value::List(items) => {
                let count = items.len() as u64;
                let first = items.into_iter().take(style.limit as usize).map(|item| self.convert(item, style));
                Shown::Elements { first: first.collect::<Result<_>>()?, count, tail: None }
            }
            Value::Table(entries) => {
                let members =
                    entries.into_iter().map(|(name, item)| Ok((name.to_string(), self.convert(item, style)?)));
                Shown::Members(members.collect::<Result<_>>()?)
            }
            other => return usage!("a printer cannot show {}", other.describe()),
        })
    }
}
