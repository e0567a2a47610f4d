//! Compares a program's findings with the marks in its source.

use serde_json::Value as Json;

use crate::common::project::Project;

/// Returns the numbers of the lines whose comment has this mark.
pub fn marked_lines(project: &Project, source: &str, mark: &str) -> Vec<u64> {
    let text = std::fs::read_to_string(project.path(source)).unwrap();
    let has_mark =
        |line: &str| line.split_once("//").is_some_and(|(_, comment)| comment.split(' ').any(|word| word == mark));
    (1..).zip(text.lines()).filter(|(_, line)| has_mark(line)).map(|(number, _)| number).collect()
}

/// Runs `kscript check` with these arguments, and returns its findings.
pub fn findings(project: &Project, arguments: &str) -> Vec<Json> {
    let ran = project.kscript(&format!("check --json results.json {arguments}"));
    assert!(ran.code < 2, "{arguments}: {ran:?}");
    let findings = project.json("results.json")["findings"].as_array().cloned().unwrap_or_default();
    assert_eq!(ran.code == 0, findings.is_empty(), "{arguments}: {ran:?}");
    findings
}

/// Checks that each line which is marked with a kind of finding has one such finding, and that there are no others.
pub fn assert_as_marked(project: &Project, source: &str, findings: &[Json]) {
    let marked = |kind| marked_lines(project, source, &format!("@{kind}")).into_iter().map(move |line| (line, kind));
    let mut expected: Vec<_> = ["numeric", "out-of-bounds", "uninitialized"].into_iter().flat_map(marked).collect();
    let mut found: Vec<_> =
        findings.iter().map(|finding| (finding["line"].as_u64().unwrap(), finding["kind"].as_str().unwrap())).collect();
    expected.sort_unstable();
    found.sort_unstable();
    assert_eq!(found, expected, "{findings:#?}");
}
