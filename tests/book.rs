//! The book and the README say what kscript does. `UPDATE=1 cargo test --test book` rewrites what is generated.

mod common;

use std::fs;

use common::{kscript, output, root, stale};

fn check(stale: Vec<String>) {
    assert!(
        stale.is_empty(),
        "stale: {stale:#?}\nRewrite with `UPDATE=1 cargo test --test book`, and read the change."
    );
}

#[test]
fn the_reference_is_the_declaration() {
    check(stale(&root().join("book/src/reference.md"), kscript_script::reference().as_bytes()).into_iter().collect());
}

/// A Lua and a Rhai example of one name share their output.
#[test]
fn every_example_prints_what_the_book_shows() {
    let files = fs::read_dir(root().join("book/examples")).unwrap().map(|entry| entry.unwrap().path());
    let scripts: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|end| end == "lua" || end == "rhai")).collect();
    assert!(!scripts.is_empty());
    check(
        scripts
            .iter()
            .filter_map(|script| stale(&script.with_extension("out"), output(kscript().arg(script)).as_bytes()))
            .collect(),
    );
}

/// So that the test above runs all the code that the book shows.
#[test]
fn scripts_and_kernels_in_the_book_are_included_from_files() {
    let files =
        ["book/src", "book/src/checks"].into_iter().flat_map(|folder| fs::read_dir(root().join(folder)).unwrap());
    for page in files.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        let text = fs::read_to_string(&page).unwrap();
        for (fence, first) in
            text.lines().zip(text.lines().skip(1)).filter(|(fence, _)| ["```lua", "```rhai", "```c"].contains(fence))
        {
            let included = first.strip_prefix("{{#include ").and_then(|rest| rest.split([':', '}']).next());
            assert!(
                included.is_some_and(|file| page.with_file_name(file).exists()),
                "{}: {fence} {first}",
                page.display()
            );
        }
    }
}

#[test]
fn the_readme_shows_the_hunts_report() {
    let report = output(kscript().arg("scripts/hunt.lua"));
    assert!(
        fs::read_to_string(root().join("README.md")).unwrap().contains(&report),
        "the README should show:\n{report}"
    );
}
