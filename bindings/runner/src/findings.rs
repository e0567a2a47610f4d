//! Merges the findings of many cases, so that a report has each bug once.
//!
//! A finding is plain JSON here, as it came from a worker. Which findings are the same bug is not decided here: the
//! debugger has said that in their `keys`.

use std::collections::HashMap;
use std::path::Path;

use kscript_debugger::{Key, Kind};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::verdict::Verdict;

/// A failure that is no finding is reported as a finding of this kind.
pub(crate) const TEST_FAILURE: &str = "test-failure";

/// Says whether `dbg:allow` has accepted a finding.
pub(crate) fn is_allowed(finding: &Json) -> bool {
    finding.get("allowed").is_some()
}

/// Lists the values of which a finding shares at least one with any other of the same bug. An allowed finding shares
/// none with one that is not allowed. A test's own failure has no `keys`, and is known by its kind and place.
fn identities(finding: &Json) -> Vec<Json> {
    let file = finding.get("path").or(finding.get("file"));
    if let Some(keys) = finding["keys"].as_array().filter(|keys| !keys.is_empty()) {
        // A key names files without their folders, and two programs may each have a `kernel.c`.
        let folder = file.and_then(Json::as_str).and_then(|file| Path::new(file).parent());
        return keys.iter().map(|key| json!([key, folder, is_allowed(finding)])).collect();
    }
    let place = finding.get("line").map_or_else(|| json!([finding["func"], finding["pc"]]), Json::clone);
    vec![json!([finding["kind"], file, place, is_allowed(finding)])]
}

/// Holds the first finding of one bug, and the cases that had the bug.
struct Bug {
    finding: Json,
    cases: Vec<Json>,
}

/// Keeps the first finding of each bug, and adds a list `cases` of the runs that had it. Each finding comes with its
/// run, as `{ file, name }`.
pub fn merge(findings: impl IntoIterator<Item = (Json, Json)>) -> Vec<Json> {
    let mut bugs = Vec::<Bug>::new();
    let mut index_by_identity = HashMap::new();
    for (finding, case) in findings.into_iter().filter(|(finding, _)| finding.is_object()) {
        let identities = identities(&finding);
        let known = identities.iter().find_map(|identity| index_by_identity.get(identity)).copied();
        let index = known.unwrap_or(bugs.len());
        for identity in identities {
            index_by_identity.entry(identity).or_insert(index);
        }
        match bugs.get_mut(index) {
            None => bugs.push(Bug { finding, cases: vec![case] }),
            Some(bug) if bug.cases.last() != Some(&case) => bug.cases.push(case),
            Some(_) => {}
        }
    }
    let with_cases = |Bug { mut finding, cases }| {
        finding["cases"] = cases.into();
        finding
    };
    bugs.into_iter().map(with_cases).collect()
}

fn case_of(verdict: &Verdict) -> Json {
    json!({ "file": verdict.file.to_string_lossy(), "name": verdict.name() })
}

/// Gives one of a verdict's findings with all the keys by which it is known in other runs.
///
/// The debugger's keys take in the callers, and each test of a suite is another caller of the same faulty line. So a
/// finding of `kscript exec` is known by its lines alone too. An overrun's second place is only its victim's.
fn with_shared_keys(finding: &Json, verdict: &Verdict) -> Json {
    let line = |place: &Json| json!([place["file"], place["line"], place["column"]]);
    let other = if finding["kind"] == Kind::OutOfBounds.name() { Json::Null } else { line(&finding["other"]) };
    let mut shared = finding.clone();
    if verdict.execution.is_some()
        && finding.get("line").is_some()
        && let Some(keys) = shared.get_mut("keys").and_then(Json::as_array_mut)
    {
        let digest = Sha256::digest(json!([finding["kind"], line(finding), other]).to_string());
        keys.push(hex::encode(&digest[..size_of::<Key>()]).into());
    }
    shared
}

/// Merges the findings of all the verdicts.
pub(crate) fn of_verdicts(verdicts: &[Verdict]) -> Vec<Json> {
    merge(verdicts.iter().flat_map(|verdict| {
        verdict.findings.iter().map(|finding| (with_shared_keys(finding, verdict), case_of(verdict)))
    }))
}

/// Gives a verdict's failure in the shape of a finding at its script's line, unless one of its findings explains it.
fn unexplained_failure(verdict: &Verdict) -> Option<Json> {
    let problem = verdict.problem.as_ref().filter(|_| !verdict.ends_as_a_test_may())?;
    let explains = |finding: &Json| {
        let mut texts = ["message", "text"].into_iter().filter_map(|key| finding[key].as_str());
        !is_allowed(finding) && texts.any(|text| problem.message.contains(text.trim()))
    };
    if verdict.findings.iter().any(explains) {
        return None;
    }
    let mut failure = match &problem.place {
        Some((file, line)) => json!({ "file": file, "line": line }),
        None => json!({ "file": verdict.file.to_string_lossy(), "func": verdict.case.as_ref().map(|case| &case.test) }),
    };
    failure["kind"] = TEST_FAILURE.into();
    failure["message"] = problem.message.as_str().into();
    Some(failure)
}

/// Merges the failures that no finding explains.
pub(crate) fn unexplained_failures(verdicts: &[Verdict]) -> Vec<Json> {
    merge(verdicts.iter().filter_map(|verdict| Some((unexplained_failure(verdict)?, case_of(verdict)))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_that_share_a_key_are_one_bug_within_one_folder() {
        let findings = [
            json!({ "keys": ["a"], "file": "x/k.c" }),
            json!({ "keys": ["a", "b"], "file": "x/k.c" }),
            json!({ "keys": ["b"], "file": "x/other.c" }),
            json!({ "keys": ["a"], "file": "y/k.c" }),
            json!({ "keys": ["a"], "file": "x/k.c", "allowed": "meant" }),
        ];
        let merged = merge(findings.into_iter().zip((0..).map(|case: u32| json!(case))));
        assert_eq!(merged.iter().map(|bug| bug["cases"].clone()).collect::<Json>(), json!([[0, 1, 2], [3], [4]]));
    }
}
