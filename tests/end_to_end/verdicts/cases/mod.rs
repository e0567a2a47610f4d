//! A test case passes only if it held.

mod discovery;
mod holding;
mod memory;
mod sharing;
mod snapshots;
mod tensors;

use serde_json::Value as Json;

use crate::common::project::Project;

/// Runs `kscript test`, and gives each case's name with its message if it failed.
fn verdicts(project: &Project, arguments: &str) -> Vec<(String, Option<String>)> {
    let ran = project.kscript(&format!("test {arguments} --json results.json"));
    assert!(project.path("results.json").exists(), "{ran:?}");
    let verdict = |case: &Json| (case["name"].as_str().unwrap().to_owned(), case["message"].as_str().map(Into::into));
    let verdicts: Vec<_> = project.json("results.json")["cases"].as_array().unwrap().iter().map(verdict).collect();
    assert_eq!(ran.code, i32::from(verdicts.iter().any(|(_, message)| message.is_some())), "{ran:?}");
    verdicts
}

/// Runs a script in which each case's name ends in `passes`, or in `fails:` and a part of its message.
#[track_caller]
fn check_named_verdicts(project: &Project, arguments: &str, count: usize) {
    let verdicts = verdicts(project, arguments);
    let is_wrong = |(name, message): &&(String, Option<String>)| match (name.split_once(" fails: "), message) {
        (Some((_, part)), Some(message)) => !message.contains(part),
        (None, None) => !name.contains("passes"),
        _ => true,
    };
    let wrong: Vec<_> = verdicts.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(verdicts.len(), count);
}
