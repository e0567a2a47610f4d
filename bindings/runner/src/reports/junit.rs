//! Writes verdicts as JUnit XML, with one suite for each script.

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use crate::verdict::{Verdict, escaped_lines};

/// Replaces what XML cannot hold even when it is escaped: most control characters, U+FFFE and U+FFFF. Tabs become
/// spaces, since `quick_junit` would drop them.
fn for_xml(text: &str) -> String {
    let text = escaped_lines(text).collect::<Vec<_>>().join("\n");
    text.replace('\t', "    ").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn status(verdict: &Verdict) -> TestCaseStatus {
    let Some(problem) = &verdict.problem else { return TestCaseStatus::success() };
    let command = verdict.command.as_ref().map(|command| format!("\nto look at it: {command}")).unwrap_or_default();
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_message(for_xml(&problem.message)).set_description(for_xml(&format!("{}{command}", problem.text)));
    status
}

/// Gives the text that `--junit` writes.
pub fn junit(verdicts: &[Verdict]) -> Result<String, SerializeError> {
    let mut report = Report::new("kscript");
    for of_one_file in verdicts.chunk_by(|a, b| a.file == b.file) {
        let file = for_xml(&of_one_file[0].file.to_string_lossy());
        let mut suite = TestSuite::new(&file);
        for verdict in of_one_file {
            let mut case = TestCase::new(for_xml(verdict.name()), status(verdict));
            case.set_classname(&file).set_time(verdict.time);
            if !verdict.output.is_empty() {
                case.set_system_out(for_xml(&verdict.output));
            }
            if !verdict.warnings.is_empty() {
                case.set_system_err(for_xml(&format!("warning: {}", verdict.warnings.join("\nwarning: "))));
            }
            suite.add_test_case(case);
        }
        report.add_test_suite(suite);
    }
    report.to_string()
}
