//! Tells a script's language by its file's name, and reads its text.

use std::path::Path;

use kscript_api::Ending;
use kscript_api::io::read_script;

/// Names one of the languages that have the script API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Lua,
    Rhai,
}

impl Language {
    /// Gives the language that a file's extension names, in either case of letters.
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "lua" => Some(Self::Lua),
            "rhai" => Some(Self::Rhai),
            _ => None,
        }
    }
}

/// Says whether a file is named as a script is.
pub fn is_script(path: &Path) -> bool {
    Language::of(path).is_some()
}

/// Holds a script that is ready to run.
pub struct Source {
    pub language: Language,
    pub text: String,
}

impl Source {
    /// Reads a script's file, unless it is not named as one.
    pub fn read(path: &Path) -> Result<Self, Ending> {
        let language = Language::of(path).ok_or_else(|| Ending::NotAScript(path.to_owned()))?;
        let text = read_script(path).map_err(|cause| Ending::Unreadable { path: path.to_owned(), cause })?;
        Ok(Self { language, text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_extension_names_the_language() {
        let languages = ["a.lua", "A.RHAI", "lua", "a.lua.c"].map(|name| Language::of(name.as_ref()));
        assert_eq!(languages, [Some(Language::Lua), Some(Language::Rhai), None, None]);
    }
}
