//! Writes results as the files that other programs read. This module must not know where those files go.

mod junit;
mod profile;

use indexmap::IndexSet;
use serde_json::{Value as Json, json};

pub use junit::junit;
pub use profile::profile_data;

use crate::findings;
use crate::verdict::Verdict;

fn case_json(verdict: &Verdict) -> Json {
    let mut case = json!({
        "file": verdict.file.to_string_lossy(),
        "name": verdict.name(),
        "test": verdict.case.as_ref().map(|case| &case.test),
        "parameters": verdict.case.as_ref().map(|case| case.parameters.clone()).unwrap_or_default(),
        "ok": verdict.problem.is_none(),
        "message": verdict.problem.as_ref().map(|problem| &problem.message),
        "text": verdict.problem.as_ref().map(|problem| &problem.text),
        "output": verdict.output,
        "findings": verdict.findings,
        "comparisons": verdict.comparisons,
        "seconds": verdict.time.as_secs_f64(),
        "command": verdict.command,
    });
    if !verdict.warnings.is_empty() {
        case["warnings"] = json!(verdict.warnings);
    }
    if let Some(execution) = &verdict.execution {
        case["execution"] = json!(execution);
    }
    case
}

/// Gives the text that `--json` writes: every case, and then each bug once.
pub fn json(verdicts: &[Verdict]) -> String {
    let cases: Vec<_> = verdicts.iter().map(case_json).collect();
    format!("{:#}\n", json!({ "version": 1, "cases": cases, "findings": findings::of_verdicts(verdicts) }))
}

/// Gives the text that `--sarif` writes: each bug once, and then each failure that no bug explains.
pub fn sarif(verdicts: &[Verdict]) -> String {
    let results = [findings::of_verdicts(verdicts), findings::unexplained_failures(verdicts)].concat();
    let warnings: IndexSet<_> = verdicts.iter().flat_map(|verdict| &verdict.warnings).map(String::as_str).collect();
    crate::sarif::log(&results, &Vec::from_iter(warnings))
}
