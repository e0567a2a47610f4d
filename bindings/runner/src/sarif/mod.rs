//! Writes findings as SARIF 2.1.0, with what GitHub's code scanning requires. It knows a finding only as plain JSON.

mod results;
mod rules;
mod sources;
mod text;

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::findings::is_allowed;
use results::{ResultWriter, kind_of};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";

/// Gives a log with one result for each finding, so [`merge`](crate::findings::merge) those of a sweep first.
///
/// An allowed finding has no result, since code scanning ignores `suppressions` and would open an alert.
pub fn log(findings: &[Json], warnings: &[&str]) -> String {
    let failing: Vec<_> = findings.iter().filter(|finding| !is_allowed(finding)).collect();
    let kinds: BTreeSet<_> = failing.iter().map(|finding| kind_of(finding)).collect();
    let rules: Vec<_> = kinds.into_iter().map(rules::rule).collect();
    let mut writer = ResultWriter::new();
    let results: Vec<_> = failing.iter().map(|finding| writer.result(finding)).collect();
    let mut run = json!({
        "tool": { "driver": { "name": "kscript", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules } },
        "columnKind": "unicodeCodePoints",
        "results": results,
    });
    if !warnings.is_empty() {
        let notify = |warning: &&str| json!({ "level": "warning", "message": text::message(warning) });
        let notifications: Vec<_> = warnings.iter().map(notify).collect();
        run["invocations"] = json!([{ "executionSuccessful": true, "toolExecutionNotifications": notifications }]);
    }
    format!("{:#}\n", json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))
}
