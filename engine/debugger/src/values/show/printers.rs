//! The types that the debugger's user shows in its own way. Only their names are known here.

use kscript_symbols::{Type, is_called};

/// The names of the types that have a printer. A printer's number is its index, and a later one overrides an earlier.
#[derive(Default)]
pub(crate) struct Printers(Vec<String>);

impl Printers {
    /// Adds a printer and returns its number. A template's name stands for all its instances.
    pub fn add(&mut self, type_name: &str) -> usize {
        self.0.push(type_name.trim().trim_start_matches("struct ").trim_start_matches("class ").to_owned());
        self.0.len() - 1
    }

    pub(super) fn find(&self, ty: &Type) -> Option<usize> {
        let name = ty.name.trim_start_matches("const ").trim_start_matches("volatile ");
        self.0.iter().rposition(|wanted| is_called(name, wanted) || is_called(&ty.plain, wanted))
    }
}
