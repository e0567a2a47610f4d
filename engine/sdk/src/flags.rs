//! Reads clang's flags: the files of further flags that they name, and what they pass on to other tools.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;

use crate::Error;

/// How many files of flags one command may read. It ends a file that names itself.
const MAX_FILES: usize = 1000;

pub(crate) fn starts_with(flag: &OsStr, prefix: &str) -> bool {
    flag.as_encoded_bytes().starts_with(prefix.as_bytes())
}

/// The flags, with each `@file` replaced by the words in that file.
pub fn expand_flags(flags: &[OsString]) -> Result<Vec<OsString>, Error> {
    let (mut expanded, mut rest, mut files) = (Vec::new(), flags.iter().rev().cloned().collect::<Vec<_>>(), 0);
    while let Some(flag) = rest.pop() {
        // As in clang, a word that names no file stays as it is.
        let path = flag.to_str().and_then(|flag| flag.strip_prefix('@')).map(PathBuf::from);
        let Some(path) = path.filter(|path| path.exists()) else {
            expanded.push(flag);
            continue;
        };
        files += 1;
        if files > MAX_FILES {
            return Err(Error::Failed(format!("`@{}` leads to more than {MAX_FILES} files of flags", path.display())));
        }
        let text = fs::read_to_string(&path).map_err(|cause| Error::Source { path, cause })?;
        rest.extend(split(&text).into_iter().rev().map(OsString::from));
    }
    Ok(expanded)
}

/// The words of a file of flags. Quotes keep spaces in a word, and a backslash keeps the next character.
pub(crate) fn split(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut letters = text.trim_start_matches('\u{feff}').chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => word.push(letters.next().unwrap_or(letter)),
            _ if quote == Some(letter) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(letter),
            _ if quote.is_none() && letter.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(letter),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// The flags, with those for the linker, the assembler and the preprocessor as words of their own.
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

/// The values of an option such as `-I`, whether they are joined to it or follow it.
pub(crate) fn values<'a>(words: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(index, word)| match word.strip_prefix(option)? {
        "" => words.get(index + 1).map(String::as_str),
        joined => Some(joined.trim_start_matches('=')),
    })
}

#[test]
fn a_file_of_flags_is_split_as_clang_splits_it() {
    let words = split("-DA=1\n  '-DB=two words' -I\"my \"kernels -DC=\\\"c\\\" a\\ b");
    assert_eq!(words, ["-DA=1", "-DB=two words", "-Imy kernels", "-DC=\"c\"", "a b"]);
}
