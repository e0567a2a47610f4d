//! Shows a value, with the script's printers for its own types.

use std::rc::Rc;

use kscript_debugger::{Allowance, Handle, Shown, Style};

use crate::Session;
use crate::error::{Result, usage};
use crate::object::Object;
use crate::value::{Callback, Value};

/// The columns that a value is laid out in, by default.
pub(crate) const WIDTH: usize = 80;

#[derive(Default)]
pub(crate) struct Printers {
    /// By the debugger's number for each.
    all: Vec<Rc<dyn Callback>>,
    /// Set while a value is being shown, since its printers may show others.
    allowance: Option<Allowance>,
}

impl Session {
    pub(crate) fn add_printer(&self, type_name: &str, show: Rc<dyn Callback>) {
        let number = self.debugger().add_printer(type_name);
        self.printers().all.insert(number, show);
    }

    /// On one line.
    pub fn format(&self, handle: &Handle, style: Style) -> std::result::Result<String, crate::Ending> {
        Ok(self.show(handle, style)?.layout(usize::MAX))
    }

    pub(crate) fn show(&self, handle: &Handle, style: Style) -> Result<Shown> {
        let is_outermost = self.printers().allowance.is_none();
        let shown = self.show_part(handle, style, true);
        self.printers().allowance.take_if(|_| is_outermost);
        shown
    }

    fn show_part(&self, handle: &Handle, style: Style, asks_printer: bool) -> Result<Shown> {
        let mut allowance = self.printers().allowance.unwrap_or(Allowance::new(style));
        let mut shown = self.debugger().show(handle, style, &mut allowance, asks_printer)?;
        self.printers().allowance = Some(Allowance { depth: allowance.depth.saturating_sub(1), ..allowance });
        let customised = shown.customise(&mut |printer, handle| {
            let show = self.printers().all[printer].clone();
            match show.call_for_data(Value::Object(Object::Value(self.own(handle.clone()))))? {
                Value::Nil => self.show_part(handle, style, false),
                Value::Object(Object::Value(own)) if own.item.is_same(handle) => self.show_part(handle, style, false),
                given => self.convert(given, style),
            }
        });
        self.printers().allowance.iter_mut().for_each(|left| left.depth = allowance.depth);
        customised.map(|()| shown)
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
            Value::Watched(watched) => self.convert(Value::Table(watched.fields), style)?,
            other => return usage!("a printer cannot show {}", other.describe()),
        })
    }
}
