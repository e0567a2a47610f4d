//! Shows one of the program's values, with the user's printers for their own types.
//!
//! A printer may show other values, and those may have printers too. All of them share one allowance of parts and
//! depth, so that a cyclic structure ends. This module must not know who wrote the printers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use kscript_debugger::{Allowance, Debugger, Handle, Shown, Style};

use crate::error::Result;

/// Shows the values of one type in the user's own way.
pub(crate) trait Printer {
    /// Gives what is shown for a value, or `None` to have it shown as usual.
    fn print(&self, handle: &Handle, style: Style) -> Result<Option<Shown>>;
}

/// Holds one debugger's printers.
#[derive(Default)]
pub(super) struct Printers {
    /// A printer's index is the number that the debugger gave it.
    by_number: RefCell<Vec<Rc<dyn Printer>>>,
    /// While a value is being shown, this is what is left of its allowance.
    allowance: Cell<Option<Allowance>>,
}

impl Printers {
    pub fn add(&self, debugger: &mut Debugger, type_name: &str, printer: Rc<dyn Printer>) {
        self.by_number.borrow_mut().insert(debugger.add_printer(type_name), printer);
    }

    pub fn clear(&self) {
        self.by_number.take();
    }

    /// Reads a value for display. A printer may call this again, and then draws on the same allowance.
    pub fn show(&self, debugger: &RefCell<Debugger>, handle: &Handle, style: Style) -> Result<Shown> {
        let is_outermost = self.allowance.get().is_none();
        let shown = self.show_part(debugger, handle, style, true);
        if is_outermost {
            self.allowance.set(None);
        }
        shown
    }

    /// Reads a value, and then replaces each part that has a printer. The value itself is left to its printer only if
    /// `asks_printer` is set.
    fn show_part(
        &self,
        debugger: &RefCell<Debugger>,
        handle: &Handle,
        style: Style,
        asks_printer: bool,
    ) -> Result<Shown> {
        let mut allowance = self.allowance.get().unwrap_or(Allowance::new(style));
        let mut shown = debugger.borrow_mut().show(handle, style, &mut allowance, asks_printer)?;
        let depth = allowance.depth;
        self.allowance.set(Some(Allowance { depth: depth.saturating_sub(1), ..allowance }));
        let customised = shown.customise(&mut |number, part| {
            let printer = self.by_number.borrow()[number].clone();
            match printer.print(part, style)? {
                Some(printed) => Ok(printed),
                None => self.show_part(debugger, part, style, false),
            }
        });
        // The depth is given back, but the parts that the printers have used stay used.
        self.allowance.update(|left| left.map(|left| Allowance { depth, ..left }));
        customised.map(|()| shown)
    }
}
