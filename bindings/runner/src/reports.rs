//! The verdicts as files for other programs.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use crate::verdict::tamed;
use crate::{Verdict, findings};

/// XML cannot hold most control characters, even escaped, nor these two. The crate would drop tabs.
fn for_xml(text: &str) -> String {
    tamed(text).collect::<Vec<_>>().join("\n").replace('\t', "    ").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

pub fn junit(verdicts: &[Verdict]) -> Result<String, quick_junit::SerializeError> {
    let mut report = Report::new("kscript");
    for verdicts in verdicts.chunk_by(|a, b| a.file == b.file) {
        let file = for_xml(&verdicts[0].file.to_string_lossy());
        let mut suite = TestSuite::new(&file);
        for verdict in verdicts {
            let mut status = TestCaseStatus::success();
            if let Some(problem) = &verdict.problem {
                status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                let command =
                    verdict.command.as_ref().map(|command| format!("\nto look at it: {command}")).unwrap_or_default();
                status
                    .set_message(for_xml(&problem.message))
                    .set_description(for_xml(&format!("{}{command}", problem.text)));
            }
            let mut case = TestCase::new(for_xml(verdict.name()), status);
            case.set_classname(&file).set_time(verdict.time);
            if !verdict.output.is_empty() {
                case.set_system_out(for_xml(&verdict.output));
            }
            suite.add_test_case(case);
        }
        report.add_test_suite(suite);
    }
    report.to_string()
}

pub fn json(verdicts: &[Verdict]) -> String {
    let case = |verdict: &Verdict| {
        json!({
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
        })
    };
    let (cases, findings): (Vec<_>, _) = (verdicts.iter().map(case).collect(), findings::found(verdicts));
    format!("{:#}\n", json!({ "version": 1, "cases": cases, "findings": findings }))
}

pub fn sarif(verdicts: &[Verdict]) -> String {
    crate::sarif::log(&[findings::found(verdicts), findings::other_failures(verdicts)].concat())
}
