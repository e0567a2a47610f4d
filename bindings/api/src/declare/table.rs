//! Describes the tables that functions take and give, and reads a table of options.

use kscript_text::suggestion;

use crate::error::Result;
use crate::usage;
use crate::value::{Fields, FromValue, Value};

/// Describes a parameter, an option or a field of a result.
pub struct Item {
    pub name: &'static str,
    pub type_name: fn() -> String,
    /// This is the doc comment, with a space before each of its lines and no line breaks.
    pub doc: &'static str,
}

/// Describes a table that a function takes or gives.
pub struct Table {
    pub name: &'static str,
    pub doc: &'static str,
    /// This is set for a table of options, in which every field may be left out.
    pub is_options: bool,
    /// This names another table, whose fields this one has as well.
    pub extends: Option<&'static str>,
    pub fields: &'static [Item],
}

/// Gives the name that scripts use for an identifier. One that is a keyword of Rust is declared with `r#` before it.
pub(crate) const fn unraw(identifier: &'static str) -> &'static str {
    match identifier.as_bytes() {
        [b'r', b'#', ..] => identifier.split_at(2).1,
        _ => identifier,
    }
}

/// Holds the options that a script passed, all of which are known to exist.
pub(crate) struct OptionValues(Fields);

impl OptionValues {
    /// Checks that `value` is a table with no keys but those of `table`.
    pub fn new(value: Value, table: &Table) -> Result<Self> {
        let given = value.into_fields("a table of options")?;
        let names: Vec<_> = table.fields.iter().map(|field| field.name).collect();
        let Some((unknown, _)) = given.iter().find(|(key, _)| !names.contains(&&**key)) else { return Ok(Self(given)) };
        match suggestion(unknown, &names).as_str() {
            "" => usage!("there is no option `{unknown}`: the options are {}", names.join(", ")),
            hint => usage!("there is no option `{unknown}`{hint}"),
        }
    }

    /// Takes one option, which is `None` if it was not given.
    pub fn take<T: FromValue>(&mut self, name: &str) -> Result<Option<T>> {
        let value = self.0.iter_mut().find(|(key, _)| **key == *name).map(|(_, value)| std::mem::take(value));
        Option::from_value(value.unwrap_or_default()).map_err(|error| error.within(|| format!("`{name}`")))
    }
}
