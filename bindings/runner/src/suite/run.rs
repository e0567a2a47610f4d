//! What is recorded of one program's run, and the verdict that this amounts to.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use kscript_api::finding_json;
use kscript_api::testing::{Case, Problem};
use kscript_debugger::{Finding, VectorCode, printable};
use serde_json::Value as Json;

use crate::execution::{End, Execution, VectorFile};
use crate::findings::is_allowed;
use crate::verdict::{Verdict, escaped_lines};

/// A message names at most this many of a file's vector functions.
const MAX_NAMED_FUNCTIONS: usize = 3;

/// Writes a finding, which is JSON, with the test that was running. It ends without a line break.
pub(super) fn text_with_test(finding: &Json) -> String {
    let text = finding["text"].as_str().or(finding["message"].as_str()).unwrap_or_default();
    let mut text = escaped_lines(text).collect::<Vec<_>>().join("\n");
    if let Some(test) = finding["test"].as_str() {
        _ = write!(text, "\n  in the test {}", printable(test));
    }
    text
}

/// Writes a finding, which is JSON, for a terminal: with its test, and the command that reopens it.
pub fn finding_text(finding: &Json) -> String {
    let command = finding["command"].as_str().map(|command| format!("\n  to look at it: {}", printable(command)));
    text_with_test(finding) + command.as_deref().unwrap_or_default()
}

/// Holds what is known of one program's run so far.
pub struct ProgramRun {
    case: Case,
    execution: Execution,
    /// This says what was wrong with the run's end, if anything was.
    problem: Option<Problem>,
    findings: Vec<Json>,
    /// This is the one-line form of the first finding that is not allowed.
    first_summary: Option<String>,
    warnings: Vec<String>,
}

impl ProgramRun {
    /// Describes a run that is about to start. `name` tells it from the program's other runs.
    pub fn new(program: PathBuf, name: String, is_checked: bool) -> Self {
        let test = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut case = Case::new(program, &test, Default::default());
        case.name = name;
        let unfinished = "the run did not end: kscript was killed, as at a time limit, or is still running";
        Self {
            case,
            execution: Execution { checked: is_checked, ..Execution::default() },
            problem: Some(Problem::new(unfinished.to_owned())),
            findings: Vec::new(),
            first_summary: None,
            warnings: Vec::new(),
        }
    }

    /// Adds a finding, with the command that reopens it, and gives it as JSON.
    pub fn add_finding(&mut self, finding: &Finding, command: String) -> &Json {
        if finding.allowed.is_none() {
            self.first_summary.get_or_insert_with(|| finding.summary());
        }
        let mut json = finding_json(finding);
        json["command"] = command.into();
        self.findings.push_mut(json)
    }

    /// Drops the findings so far, to make way for their final forms.
    pub fn clear_findings(&mut self) {
        self.findings.clear();
        self.first_summary = None;
    }

    /// Says whether there is a finding that is not allowed.
    pub fn has_failing_finding(&self) -> bool {
        self.first_summary.is_some()
    }

    pub fn set_vector_code(&mut self, code: Vec<VectorCode>) {
        let describe = |VectorCode { file, mut functions, has_run }: VectorCode| {
            // Two runs may know one library by different paths, or two programs by the same one.
            let file = std::fs::canonicalize(&file).map_or(file, |path| path.to_string_lossy().into_owned());
            let count = functions.len();
            functions.truncate(MAX_NAMED_FUNCTIONS);
            VectorFile { file, count, functions, ran: has_run }
        };
        self.execution.vector_code = code.into_iter().map(describe).collect();
    }

    /// Lists the warnings for a program that has vector functions and ran none.
    pub fn vector_warnings(&self) -> Vec<String> {
        let unused = self.execution.vector_code.iter().filter(|_| !self.execution.has_run_vector_code());
        unused.map(|file| printable(&file.warning("the program"))).collect()
    }

    /// Records how the run has ended, and what was wrong with that if anything was.
    pub fn finish(&mut self, end: End, problem: Option<Problem>, warnings: Vec<String>) {
        self.execution.end = end;
        self.problem = problem;
        self.warnings = warnings;
    }

    /// Gives the verdict as it stands. The findings come first in its problem, since they may have caused the rest.
    pub(super) fn verdict(&self, time: Duration, command: String) -> Verdict {
        let failing = self.findings.iter().filter(|finding| !is_allowed(finding));
        let texts: Vec<_> = failing.map(text_with_test).chain(self.problem.iter().map(|it| it.text.clone())).collect();
        let message = self.first_summary.clone().or(self.problem.as_ref().map(|problem| problem.message.clone()));
        Verdict {
            file: self.case.file.clone(),
            case: Some(self.case.clone()),
            problem: message.map(|message| Problem { message, text: texts.join("\n"), place: None }),
            output: String::new(),
            findings: self.findings.clone(),
            comparisons: Vec::new(),
            time,
            command: Some(command),
            warnings: self.warnings.clone(),
            execution: Some(self.execution.clone()),
        }
    }
}
