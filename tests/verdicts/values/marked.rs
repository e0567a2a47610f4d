//! Compares a program's findings with the marks in its source.

use serde_json::Value as Json;

use crate::project::Project;

/// The numbers of the lines whose comment has this mark.
pub fn marked_lines(project: &Project, source: &str, mark: &str) -> Vec<u64> {
    let text = std::fs::read_to_string(project.path(source)).unwrap();
    let has_mark =
        |line: &str| line.split_once("//").is_some_and(|(_, comment)| comment.split(' ').any(|word| word == mark));
    (1..).zip(text.lines()).filter(|(_, line)| has_mark(line)).map(|(number, _)| number).collect()
}

/// The findings of `kscript check` with these arguments.
pub fn findings(project: &Project, arguments: &str) -> Vec<Json> {
    let ran = project.kscript(&format!("check --json results.json {arguments}"));
    assert!(ran.code < 2, "{arguments}: {ran:?}");
    let findings = project.json("results.json")["findings"].as_array().cloned().unwrap_or_default();
    assert_eq!(ran.code == 0, findings.is_empty(), "{arguments}: {ran:?}");
    findings
}
