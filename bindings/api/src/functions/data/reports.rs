//! Declares the functions that reports are made with: templates, JSON and files.

use std::fmt::Display;
use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value as Json, json};

use crate::declare::{functions, options};
use crate::error::{Error, Result};
use crate::io::write_whole;
use crate::value::Value;
use crate::value::convert::Bytes;
use crate::value::json::from_json;

const BYTE_ORDER_MARK: char = '\u{feff}';

options! {
    /// Says how JSON is laid out.
    struct JsonOptions = "json options" {
        /// Indents the JSON, with one item to a line.
        pretty: bool,
    }
}

/// Writes a file for a script.
pub(super) fn write_file(path: &str, bytes: &[u8]) -> Result<()> {
    write_whole(Path::new(path), bytes).map_err(|cause| Error::Usage(format!("cannot write `{path}`: {cause}")))
}

/// Gives the name and the text of a template, which a script gives either as that text or as a path.
fn read_template(template: &str) -> Result<(&str, String)> {
    if ["\n", "{{", "{%"].iter().any(|sign| template.contains(sign)) {
        return Ok(("template", template.to_owned()));
    }
    match std::fs::read_to_string(template) {
        Ok(text) => Ok((template, text)),
        Err(cause) => Err(Error::Usage(format!("cannot read the template `{template}`: {cause}"))),
    }
}

/// Fills in a template. The extension of its `name` decides whether it escapes what it prints.
fn render(name: &str, text: &str, data: &Json) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_debug(true);
    environment.render_named_str(name, text.trim_start_matches(BYTE_ORDER_MARK), minijinja::value::Serde(data))
}

functions! { FUNCTIONS, (context, catalog);
    /// Fills in a Jinja template with `data`. `template` is the path of a file, or the template itself if it has a line
    /// break, `{{` or `{%`. A file named `.html` or `.xml` escapes what it prints. Printing a name that `data` lacks is
    /// an error.
    fn render(template: String, data: Option<Value>) -> String {
        let (name, text) = read_template(&template)?;
        let data = match data {
            None => json!({}),
            Some(Value::List(items)) if items.is_empty() => json!({}),
            Some(data @ (Value::Table(_) | Value::Tracked(_) | Value::Object(_))) => catalog.to_json(context, data)?,
            Some(other) => return Err(other.unexpected("a table as the template's data")),
        };
        render(name, &text, &data).map_err(|error| Error::Usage(error.to_string()))
    }

    /// Writes a value as JSON, with sorted keys. A tensor has its elements under `values`. JSON has no NaN or infinity,
    /// so those become the strings `NaN`, `Infinity` and `-Infinity`.
    fn json(value: Value, options: Option<JsonOptions>) -> String {
        let json = catalog.to_json(context, value)?;
        let is_pretty = options.and_then(|options| options.pretty).unwrap_or(false);
        Ok(if is_pretty { format!("{json:#}") } else { json.to_string() })
    }

    /// Reads a JSON file as plain data. `null` becomes nothing, and an integer above 2^63 - 1 wraps, as a `u64` element
    /// does.
    fn read_json(path: String) -> Value {
        let failed = |cause: &dyn Display| Error::Usage(format!("cannot read `{path}` as JSON: {cause}"));
        let text = std::fs::read_to_string(&path).map_err(|cause| failed(&cause))?;
        let json = serde_json::from_str(text.trim_start_matches(BYTE_ORDER_MARK)).map_err(|cause| failed(&cause))?;
        Ok(from_json(json))
    }

    /// Writes a file, and makes the folders on the way to it. An interruption leaves the old file whole.
    fn write_file(path: String, text: Bytes) -> () {
        write_file(&path, &text.0)
    }
}
