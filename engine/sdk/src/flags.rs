//! Reads the syntax of clang's flags: the response files that they name, and what they pass on to other tools.
//!
//! This module does not know what any flag does to a build.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;

use crate::error::{Error, Result};

/// One command may read this many response files. The limit ends a file that names itself.
const MAX_FILES: usize = 1000;

pub(crate) fn starts_with(flag: &OsStr, prefix: &str) -> bool {
    flag.as_encoded_bytes().starts_with(prefix.as_bytes())
}

/// Replaces each `@file` among the flags with the words in that response file.
pub fn expand_flags(flags: &[OsString]) -> Result<Vec<OsString>> {
    let mut expanded = Vec::new();
    // The next flag is at the end of this stack.
    let mut pending: Vec<_> = flags.iter().rev().cloned().collect();
    let mut files_read = 0;
    while let Some(flag) = pending.pop() {
        // As in clang, a word that names no file stays as it is.
        let path = flag.to_str().and_then(|flag| flag.strip_prefix('@')).map(PathBuf::from);
        let Some(path) = path.filter(|path| path.exists()) else {
            expanded.push(flag);
            continue;
        };
        files_read += 1;
        if files_read > MAX_FILES {
            return Err(Error::Failed(format!("`@{}` leads to more than {MAX_FILES} files of flags", path.display())));
        }
        let text = fs::read_to_string(&path).map_err(|cause| Error::Source { path, cause })?;
        pending.extend(split(&text).into_iter().rev().map(OsString::from));
    }
    Ok(expanded)
}

/// Splits a response file into words. Quotes keep spaces in a word, and a backslash keeps the next character.
pub(crate) fn split(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut open_quote = None;
    let mut letters = text.trim_start_matches('\u{feff}').chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => word.push(letters.next().unwrap_or(letter)),
            _ if open_quote == Some(letter) => open_quote = None,
            '"' | '\'' if open_quote.is_none() => open_quote = Some(letter),
            _ if open_quote.is_none() && letter.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(letter),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// Returns the flags, with those for the linker, the assembler and the preprocessor as words of their own.
pub(crate) fn unwrapped(flags: &[OsString]) -> Vec<String> {
    let mut words = Vec::new();
    for flag in flags.iter().map(|flag| flag.to_string_lossy()) {
        match flag.split_once(',') {
            Some(("-Wl" | "-Wa" | "-Wp", passed)) => words.extend(passed.split(',').map(str::to_owned)),
            _ if ["-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang"].contains(&&*flag) => {}
            _ => words.push(flag.into_owned()),
        }
    }
    words
}

/// Yields the values of an option such as `-I`, whether they are joined to it or follow it.
pub(crate) fn values<'a>(words: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(index, word)| match word.strip_prefix(option)? {
        "" => words.get(index + 1).map(String::as_str),
        joined => Some(joined.trim_start_matches('=')),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_file_is_split_as_clang_splits_it() {
        let words = split("-DA=1\n  '-DB=two words' -I\"my \"kernels -DC=\\\"c\\\" a\\ b");
        assert_eq!(words, ["-DA=1", "-DB=two words", "-Imy kernels", "-DC=\"c\"", "a b"]);
    }

    #[test]
    fn a_response_file_is_expanded_in_place_unless_it_names_itself() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("flags");
        let flags = ["-a".to_owned(), format!("@{}", path.display()), "@absent".to_owned()].map(OsString::from);
        fs::write(&path, "-b -c").unwrap();
        assert_eq!(expand_flags(&flags).unwrap(), ["-a", "-b", "-c", "@absent"]);
        fs::write(&path, format!("'@{}'", path.display())).unwrap();
        assert!(matches!(expand_flags(&flags), Err(Error::Failed(_))));
    }

    #[test]
    fn an_options_values_are_found_inside_flags_for_the_linker() {
        let words = unwrapped(&["-La", "-Wl,-L,b", "-Xlinker", "-L", "-Xlinker", "c"].map(OsString::from));
        assert_eq!(values(&words, "-L").collect::<Vec<_>>(), ["a", "b", "c"]);
    }
}
