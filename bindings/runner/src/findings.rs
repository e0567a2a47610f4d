//! Gathers the findings of many cases, so that a sweep reports each bug once. A finding is plain JSON here.

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use crate::Verdict;

/// The kind under which a failure that is no finding is reported.
pub(crate) const FAILURE: &str = "test-failure";

/// Keeps the first finding of each kind and place, with a list `cases` of the runs that gave it.
/// Each finding comes with its run, as `{ file, name }`.
pub fn merge(findings: impl IntoIterator<Item = (Json, Json)>) -> Vec<Json> {
    let mut merged = IndexMap::<_, (Json, Vec<Json>)>::new();
    for (finding, case) in findings.into_iter().filter(|(finding, _)| finding.is_object()) {
        let file = finding.get("path").or(finding.get("file"));
        let place = finding.get("line").map_or_else(|| json!([finding["func"], finding["pc"]]), Json::clone);
        let key = json!([finding["kind"], file, place, finding.get("allowed").is_some()]);
        let (_, cases) = merged.entry(key).or_insert((finding, Vec::new()));
        if cases.last() != Some(&case) {
            cases.push(case);
        }
    }
    let with_cases = |(mut finding, cases): (Json, Vec<Json>)| {
        finding["cases"] = cases.into();
        finding
    };
    merged.into_values().map(with_cases).collect()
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
