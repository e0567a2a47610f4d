//! Tests that the book and the README show what kscript really does.
//!
//! `UPDATE=1 cargo test --test end_to_end book::` rewrites the parts that are generated.

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::{files_under, kscript, output, root, stale};

fn check(stale: Vec<String>) {
    assert!(
        stale.is_empty(),
        "stale: {stale:#?}\nRewrite with `UPDATE=1 cargo test --test end_to_end book::`, and read the change."
    );
}

#[test]
fn the_reference_is_the_declaration() {
    check(stale(&root().join("book/src/reference/api.md"), kscript_api::reference().as_bytes()).into_iter().collect());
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
    let mut files = files_under(&root().join(folder));
    files.retain(|file| extensions.iter().any(|extension| file.extension().is_some_and(|own| own == *extension)));
    assert!(!files.is_empty(), "{folder}");
    files
}

/// The examples' outputs are checked first, since the pages show them. A Lua and a Rhai example of one name share one.
#[test]
fn the_pages_show_the_examples_and_what_they_print() {
    let mut stale_files = Vec::new();
    // Neovim's configuration is Lua too, but is no script for kscript.
    for script in files_in("book/examples", &["lua", "rhai"]).into_iter().filter(|it| !it.ends_with("nvim/init.lua")) {
        stale_files.extend(stale(&script.with_extension("out"), output(kscript().arg(&script)).as_bytes()));
    }
    for page in files_in("book/src", &["md"]) {
        if !page.ends_with("reference/api.md") {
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

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim().chars().filter(|&letter| letter.is_alphanumeric() || " -_".contains(letter));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in files_in("book/src", &["md"]).into_iter().chain(["README.md", "CHANGELOG.md"].map(|it| root().join(it)))
    {
        let text = fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0)) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            if file.contains("://") || !(file.is_empty() || file.ends_with(".md")) {
                continue;
            }
            let target = fs::read_to_string(if file.is_empty() { page.clone() } else { page.with_file_name(file) });
            let has_heading = |target: &str| {
                target.lines().any(|line| line.starts_with('#') && anchor(line.trim_start_matches('#')) == heading)
            };
            if !target.is_ok_and(|target| heading.is_empty() || has_heading(&target)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
