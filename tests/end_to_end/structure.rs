//! Tests that the source keeps its structure: no type spreads its methods over many files.
//!
//! A type that outgrows the limit should be split into parts that each own some of its state.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::common::{files_under, root};

/// The most files of one crate that may have an inherent `impl` block for one type.
const MAX_FILES: usize = 3;

#[test]
fn no_type_has_its_methods_in_more_than_three_files() {
    let mut crates = vec![root().to_owned()];
    for layer in ["engine", "bindings"] {
        crates.extend(entries(&root().join(layer)).into_iter().filter(|folder| folder.join("Cargo.toml").exists()));
    }
    assert!(crates.len() > 10, "the workspace's layout has changed: {crates:?}");
    let mut spread = Vec::new();
    for folder in crates {
        let read = |path: PathBuf| (path.strip_prefix(root()).unwrap().to_owned(), fs::read_to_string(&path).unwrap());
        let files = files_under(&folder.join("src")).into_iter();
        let sources: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == "rs")).map(read).collect();
        spread.extend(spread_types(&sources));
    }
    assert!(spread.is_empty(), "these types have `impl` blocks in more than {MAX_FILES} files: {spread:#?}");
}

#[test]
fn only_inherent_impls_of_one_type_count_towards_the_limit() {
    let spread = |texts: [&str; 4]| {
        let sources: Vec<_> =
            ["a", "b", "c", "d"].into_iter().map(PathBuf::from).zip(texts.map(str::to_owned)).collect();
        spread_types(&sources).into_keys().collect::<Vec<_>>()
    };
    let home = "pub struct Big<T>(T);\nimpl<T> Big<T> {}";
    let by_path = "impl super::Big<u8> {}";
    let with_bounds = "impl<T: Fn() -> Vec<u8>> Big<T>\nwhere\n    T: for<'a> Copy,\n{\n}";
    assert_eq!(spread([home, by_path, with_bounds, "impl Big<i8> {}"]), ["Big"]);
    assert!(spread([home, by_path, with_bounds, "impl<T> Drop\n    for Big<T> {}"]).is_empty());
    assert!(spread([home; 4]).is_empty(), "these are four types that share a name");
}

/// Finds the types that are over the limit in one crate's sources, each with the files that have its methods.
fn spread_types(sources: &[(PathBuf, String)]) -> BTreeMap<String, Vec<PathBuf>> {
    let mut defined = BTreeSet::new();
    let mut files: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    for (path, text) in sources {
        for name in inherent_impls(text) {
            // Several files may each define a private type of one name. Only the first of those files is counted.
            if !defines(text, name) || defined.insert(name) {
                files.entry(name.to_owned()).or_default().push(path.clone());
            }
        }
    }
    files.retain(|_, files| files.len() > MAX_FILES);
    files
}

/// Names the types that a file has inherent `impl` blocks for. It relies on `rustfmt` to put each at the start of a
/// line.
fn inherent_impls(text: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for (start, keyword) in text.match_indices("impl") {
        let rest = &text[start + keyword.len()..];
        if (start == 0 || text[..start].ends_with('\n')) && rest.starts_with([' ', '<']) {
            let words = words_outside_generics(rest.split('{').next().unwrap());
            let before_bounds = words.split(|&word| word == "where").next().unwrap();
            if !before_bounds.contains(&"for") {
                names.extend(before_bounds.last());
            }
        }
    }
    names
}

/// Lists the identifiers and keywords of an `impl` block's header that are not within angle brackets.
fn words_outside_generics(header: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut depth = 0;
    let mut previous = "";
    for piece in header.split_inclusive(|letter| !is_in_word(letter)) {
        let word = piece.trim_end_matches(|letter| !is_in_word(letter));
        if depth == 0 && !word.is_empty() {
            words.push(word);
        }
        let is_arrow = previous.ends_with('-');
        if piece.ends_with('<') {
            depth += 1;
        } else if piece.ends_with('>') && !is_arrow {
            depth -= 1;
        }
        previous = piece;
    }
    words
}

fn defines(text: &str, name: &str) -> bool {
    let words: Vec<_> = text.split(|letter| !is_in_word(letter)).collect();
    words.windows(2).any(|pair| matches!(pair[0], "struct" | "enum" | "union") && pair[1] == name)
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}
