//! The options that take either a list of strings or a table of them, and what each of those means.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::error::Result;
use crate::usage;
use crate::value::Value;
use crate::value::convert::conversion;

/// Holds strings, each with its key if it came from a table.
#[derive(Default)]
pub(super) struct Strings(Vec<(Option<String>, String)>);

conversion! { Strings = "list or table", from "a list or a table of strings" {
    list @ Value::List(_) => Strings(Vec::from_value(list)?.into_iter().map(|text| (None, text)).collect()),
    Value::Table(fields) => {
        let entries = fields.into_iter().map(|(key, text)| Ok((Some(key.to_string()), String::from_value(text)?)));
        Strings(entries.collect::<Result<_>>()?)
    },
} }

impl Strings {
    /// Gives a program's environment, with each variable as `NAME=value`.
    pub fn into_environment(self) -> Vec<OsString> {
        let variable = |(name, text)| match name {
            Some(name) => format!("{name}={text}"),
            None => text,
        };
        self.0.into_iter().map(variable).map(OsString::from).collect()
    }

    /// Gives each mount's path in the program and its folder on the host. In a list, the two are the same.
    pub fn into_mounts(self) -> Vec<(PathBuf, PathBuf)> {
        let mount =
            |(inside, folder): (Option<String>, String)| (inside.unwrap_or(folder.clone()).into(), folder.into());
        self.0.into_iter().map(mount).collect()
    }

    /// Gives each folder as the compiler knew it, and where it is now.
    pub fn into_source_map(self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let pair = |(from, to): (Option<String>, String)| match from {
            Some(from) => Ok((from.into(), to.into())),
            None => usage!("`source_map` is a table, from the compiler's folder to the one here"),
        };
        self.0.into_iter().map(pair).collect()
    }
}
