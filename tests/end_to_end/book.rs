//! Tests that the book and the README show what kscript really does.
//!
//! `UPDATE=1 cargo test --test end_to_end book::` rewrites the parts that are generated.

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::{kscript, output, root, stale};

fn check(stale: Vec<String>) {
    assert!(
        stale.is_empty(),
        "stale: {stale:#?}\nRewrite with `UPDATE=1 cargo test --test end_to_end book::`, and read the change."
    );
}

#[test]
fn the_reference_is_the_declaration() {
    check(stale(&root().join("book/src/reference.md"), kscript_api::reference().as_bytes()).into_iter().collect());
}

/// Returns the part of a file that a page asks for: `FILE`, `FILE:ANCHOR`, `FILE:FIRST:` or `FILE:FIRST:LAST`.
fn excerpt(page: &Path, request: &str) -> String {
    let (file, part) = request.split_once(':').unwrap_or((request, "1:"));
    let text = fs::read_to_string(page.with_file_name(file)).unwrap_or_else(|cause| panic!("{request}: {cause}"));
    let lines: Vec<_> = text.lines().collect();
    let marker =
        |name: String| lines.iter().position(|line| line.ends_with(&name)).unwrap_or_else(|| panic!("no {name}"));
    let range = match part.split_once(':') {
        Some((first, last)) => first.parse::<usize>().unwrap() - 1..last.parse().unwrap_or(lines.len()),
        None => marker(format!("ANCHOR: {part}"))..marker(format!("ANCHOR_END: {part}")),
    };
    lines[range].iter().filter(|line| !line.contains(" ANCHOR")).map(|line| format!("{line}\n")).collect()
}

/// Returns a page's text, with each code block that follows a line `<!-- from REQUEST -->` filled from its file.
/// A block of Lua, Rhai or C must have such a line, so that the book shows no code that the tests do not run.
fn with_excerpts(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    let mut lines = text.split_inclusive('\n');
    let mut filled = String::new();
    while let Some(line) = lines.next() {
        assert!(!["```lua", "```rhai", "```c"].contains(&line.trim_end()), "{}: {line} has no file", page.display());
        filled += line;
        if let Some(request) = line.strip_prefix("<!-- from ").and_then(|rest| rest.strip_suffix(" -->\n")) {
            filled += lines.next().filter(|fence| fence.starts_with("```")).expect("a code block should follow");
            filled += &excerpt(page, request);
            filled += lines.find(|line| line.trim_end() == "```").expect("the code block should end");
        }
    }
    filled
}

fn files_in(folder: &str, extensions: &[&str]) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| extensions.iter().any(|extension| file.extension().is_some_and(|own| own == *extension)));
    assert!(!files.is_empty(), "{folder}");
    files
}

/// The examples' outputs are checked first, since the pages show them. A Lua and a Rhai example of one name share one.
#[test]
fn the_pages_show_the_examples_and_what_they_print() {
    let mut stale_files = Vec::new();
    for script in files_in("book/examples", &["lua", "rhai"]) {
        stale_files.extend(stale(&script.with_extension("out"), output(kscript().arg(&script)).as_bytes()));
    }
    for page in [files_in("book/src", &["md"]), files_in("book/src/checks", &["md"])].concat() {
        if !page.ends_with("reference.md") {
            stale_files.extend(stale(&page, with_excerpts(&page).as_bytes()));
        }
    }
    check(stale_files);
}

#[test]
fn the_readme_shows_the_hunts_report() {
    let report = output(kscript().arg("scripts/hunt.lua"));
    assert!(
        fs::read_to_string(root().join("README.md")).unwrap().contains(&report),
        "the README should show:\n{report}"
    );
}
