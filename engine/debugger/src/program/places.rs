//! Parses a place in the code as a user writes it, and finds its addresses in the symbols.
//!
//! It evaluates no expression, since that needs a stopped core.

use kscript_machine::Address;
use kscript_symbols::{Scope, Symbols};

use super::sources::Sources;
use crate::error::{Result, refuse};

/// A place in the code.
pub enum Where<'a> {
    /// The text is `file:line`, a function, `file:function`, or `*` and an expression.
    Named(&'a str),
    Address(Address),
}

/// What the text of a place turns out to mean.
pub(crate) enum Location<'a> {
    /// These are all the copies of a line or a function. There is at least one.
    Sites(Vec<Scope>),
    /// The value of this expression is the address.
    Expression(&'a str),
}

#[derive(Debug, PartialEq)]
enum Syntax<'a> {
    Line { file: &'a str, line: u32 },
    Function { file: Option<&'a str>, name: &'a str },
    Expression(&'a str),
}

/// Drops GDB's quotes and the parameters from a function's name, so that it stands for every overload.
pub(crate) fn function_name(text: &str) -> &str {
    let name = text.trim().trim_matches('\'');
    let parameters = name.rfind('(').filter(|&at| name.ends_with(')') && !name[..at].ends_with("operator"));
    name[..parameters.unwrap_or(name.len())].trim_end()
}

fn parse(text: &str) -> Result<Syntax<'_>> {
    let trimmed = text.trim();
    if let Some((file, rest)) = trimmed.rsplit_once(':') {
        let file = file.trim();
        if let Ok(line) = rest.trim().parse() {
            return Ok(Syntax::Line { file, line });
        }
        // Two colons belong to a C++ name.
        if !file.ends_with(':') {
            let name = function_name(rest);
            if !name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') {
                return refuse!("`{text}` is not a place: write `file:line`, a function or an address");
            }
            return Ok(Syntax::Function { file: Some(file), name });
        }
    }
    if trimmed.starts_with("0x") || trimmed.starts_with('*') {
        Ok(Syntax::Expression(trimmed.trim_start_matches('*')))
    } else if !trimmed.is_empty() && trimmed.bytes().all(|digit| digit.is_ascii_digit()) {
        refuse!("line {text} needs its file, as in `kernel.c:{text}`")
    } else {
        Ok(Syntax::Function { file: None, name: function_name(text) })
    }
}

impl<'a> Location<'a> {
    /// Says whether a place is given by an expression, and not by a name or a line.
    pub fn is_expression(text: &str) -> Result<bool> {
        Ok(matches!(parse(text)?, Syntax::Expression(_)))
    }

    /// Lists the resolvers of the indirect functions that a place names.
    pub fn resolvers(text: &str, symbols: &Symbols) -> Vec<u64> {
        match parse(text) {
            Ok(Syntax::Function { file: None, name }) => symbols.resolvers(name),
            _ => Vec::new(),
        }
    }

    pub fn find(text: &'a str, symbols: &Symbols, sources: &Sources) -> Result<Self> {
        Ok(Self::Sites(match parse(text)? {
            Syntax::Expression(expression) => return Ok(Self::Expression(expression)),
            Syntax::Line { file, line } => symbols.line_sites(&sources.compiled_name(file), line)?,
            Syntax::Function { file: None, name } => symbols.function_sites(name)?,
            Syntax::Function { file: Some(file), name } => sites_in_file(symbols, &sources.compiled_name(file), name)?,
        }))
    }
}

fn sites_in_file(symbols: &Symbols, file: &str, function: &str) -> Result<Vec<Scope>> {
    symbols.source_file(file)?;
    let mut sites = symbols.function_sites(function)?;
    sites.retain(|site| symbols.frames_at(site.pc)[site.inlined].file.as_ref().is_some_and(|own| own.matches(file)));
    if sites.is_empty() { refuse!("`{function}` is not in `{file}`") } else { Ok(sites) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_place_is_told_apart() {
        let function = |file, name| Syntax::Function { file, name };
        for (text, expected) in [
            (" a.c : 12 ", Syntax::Line { file: "a.c", line: 12 }),
            ("a.c:main", function(Some("a.c"), "main")),
            ("'Shape::area(int)'", function(None, "Shape::area")),
            ("Less::operator()", function(None, "Less::operator()")),
            ("*main + 4", Syntax::Expression("main + 4")),
            ("0x1000", Syntax::Expression("0x1000")),
        ] {
            assert_eq!(parse(text).unwrap(), expected);
        }
    }

    #[test]
    fn a_line_needs_its_file_and_a_whole_number() {
        assert!(parse("12").is_err());
        assert!(parse("a.c:").is_err());
        assert!(parse("a.c:-1").is_err());
    }
}
