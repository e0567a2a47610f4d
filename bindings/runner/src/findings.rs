//! Gathers the findings of many cases, so that a sweep reports each bug once. A finding is plain JSON here.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value as Json, json};

use crate::Verdict;

/// The kind under which a failure that is no finding is reported.
pub(crate) const FAILURE: &str = "test-failure";

/// What the finding shares with any other of the same bug. One with no `keys` is known by its kind and place.
fn identities(finding: &Json) -> Vec<Json> {
    let (file, is_allowed) = (finding.get("path").or(finding.get("file")), finding.get("allowed").is_some());
    if let Some(keys) = finding["keys"].as_array().filter(|keys| !keys.is_empty()) {
        // A key names files without their folders, and two programs may each have a `kernel.c`.
        let folder = file.and_then(Json::as_str).and_then(|file| Path::new(file).parent());
        return keys.iter().map(|key| json!([key, folder, is_allowed])).collect();
    }
    let place = finding.get("line").map_or_else(|| json!([finding["func"], finding["pc"]]), Json::clone);
    vec![json!([finding["kind"], file, place, is_allowed])]
}

/// Keeps the first finding of each bug, with a list `cases` of the runs that gave it.
/// Each finding comes with its run, as `{ file, name }`.
pub fn merge(findings: impl IntoIterator<Item = (Json, Json)>) -> Vec<Json> {
    let (mut merged, mut indices) = (Vec::<(Json, Vec<Json>)>::new(), HashMap::new());
    for (finding, case) in findings.into_iter().filter(|(finding, _)| finding.is_object()) {
        let identities = identities(&finding);
        let index = identities.iter().find_map(|identity| indices.get(identity)).copied().unwrap_or(merged.len());
        for identity in identities {
            indices.entry(identity).or_insert(index);
        }
        if index == merged.len() {
            merged.push((finding, Vec::new()));
        }
        let cases = &mut merged[index].1;
        if cases.last() != Some(&case) {
            cases.push(case);
        }
    }
    let with_cases = |(mut finding, cases): (Json, Vec<Json>)| {
        finding["cases"] = cases.into();
        finding
    };
    merged.into_iter().map(with_cases).collect()
}

fn case(verdict: &Verdict) -> Json {
    json!({ "file": verdict.file.to_string_lossy(), "name": verdict.name() })
}

pub(crate) fn found(verdicts: &[Verdict]) -> Vec<Json> {
    merge(verdicts.iter().flat_map(|verdict| verdict.findings.iter().map(|finding| (finding.clone(), case(verdict)))))
}

/// The failures that no finding explains, in the shape of findings at their script's line.
pub(crate) fn other_failures(verdicts: &[Verdict]) -> Vec<Json> {
    merge(verdicts.iter().filter_map(|verdict| {
        let problem = verdict.problem.as_ref()?;
        let explains = |finding: &Json| {
            let mut texts = ["message", "text"].into_iter().filter_map(|key| finding[key].as_str());
            finding.get("allowed").is_none() && texts.any(|text| problem.message.contains(text.trim()))
        };
        let mut failure = match &problem.place {
            Some((file, line)) => json!({ "file": file, "line": line }),
            None => {
                json!({ "file": verdict.file.to_string_lossy(), "func": verdict.case.as_ref().map(|case| &case.test) })
            }
        };
        (failure["kind"], failure["message"]) = (FAILURE.into(), problem.message.as_str().into());
        (!verdict.findings.iter().any(explains)).then(|| (failure, case(verdict)))
    }))
}
