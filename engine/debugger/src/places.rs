//! What a place in the code, as a user writes it, means.

use kscript_machine::{Address, RegionKind};
use kscript_symbols::Scope;

use crate::error::refuse;
use crate::{Debugger, Result};

pub enum Where<'a> {
    /// `file:line`, a function, `file:function`, or `*` and an expression.
    Named(&'a str),
    Address(Address),
}

/// Without GDB's quotes, and without parameters, so that it stands for every overload.
pub(crate) fn function_name(text: &str) -> &str {
    let name = text.trim().trim_matches('\'');
    let parameters = name.rfind('(').filter(|&at| name.ends_with(')') && !name[..at].ends_with("operator"));
    name[..parameters.unwrap_or(name.len())].trim_end()
}

impl Debugger {
    /// At least one place.
    pub(crate) fn resolve(&mut self, place: &Where) -> Result<Vec<Scope>> {
        let address = match place {
            Where::Address(address) => address.0,
            Where::Named(text) => {
                match text.trim().rsplit_once(':').map(|(file, line)| (file.trim(), line.trim().parse())) {
                    Some((file, Ok(line))) => return Ok(self.symbols.line_sites(&self.compiled_name(file), line)?),
                    Some((file, Err(_))) if !file.ends_with(':') => return self.function_in_file(text, file),
                    _ if text.trim().starts_with("0x") || text.trim().starts_with('*') => {
                        self.address(&crate::At::Expression(text.trim().trim_start_matches('*').to_owned()))?.0
                    }
                    _ if text.trim().bytes().all(|digit| digit.is_ascii_digit()) && !text.trim().is_empty() => {
                        return refuse!("line {text} needs its file, as in `kernel.c:{text}`");
                    }
                    _ => return Ok(self.symbols.function_sites(function_name(text))?),
                }
            }
        };
        let is_executable = matches!(
            self.region_at(Address(address)),
            Some(RegionKind::Segment { execute: true, .. } | RegionKind::Mapping { execute: true, .. })
        );
        if address % 2 != 0 || !(is_executable || self.symbols.is_code(address)) {
            return refuse!("there is no instruction at {address:#x}; a line is written `file:line`");
        }
        Ok(vec![Scope::at(address)])
    }

    /// `file:function`.
    fn function_in_file(&self, text: &str, file: &str) -> Result<Vec<Scope>> {
        let name = function_name(&text.trim()[text.trim().rfind(':').map_or(0, |at| at + 1)..]);
        let file = self.compiled_name(file);
        if name.is_empty() || name.starts_with(|letter: char| !letter.is_alphabetic() && letter != '_') {
            return refuse!("`{text}` is not a place: write `file:line`, a function or an address");
        }
        self.symbols.source_file(&file)?;
        let mut sites = self.symbols.function_sites(name)?;
        sites.retain(|site| {
            self.symbols.frames_at(site.pc)[site.inlined].file.as_ref().is_some_and(|own| own.matches(&file))
        });
        if sites.is_empty() { refuse!("`{name}` is not in `{file}`") } else { Ok(sites) }
    }
}
