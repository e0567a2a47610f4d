//! What became of one case, and how a person is told. This module must not know how the case was run.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kscript_api::testing::{Case, Problem};
use kscript_debugger::printable;
use serde_json::Value as Json;

use crate::case::Outcome;
use crate::execution::Execution;
use crate::pool::Timing;

/// Holds all that the reports say of one case.
pub struct Verdict {
    /// This is the case's script, or the program that a sweep ran.
    pub file: PathBuf,
    /// This is `None` for a script that failed before its cases could be listed.
    pub case: Option<Case>,
    /// This is `None` if the case has passed.
    pub problem: Option<Problem>,
    pub output: String,
    pub findings: Vec<Json>,
    pub comparisons: Vec<Json>,
    pub time: Duration,
    /// This shell command opens the very same run in the console.
    pub command: Option<String>,
    /// These say what the run left untested or unsupported. They fail nothing.
    pub warnings: Vec<String>,
    /// Only a run of `kscript exec` has this.
    pub execution: Option<Execution>,
}

/// Splits a text into lines, and escapes every control character in them but the tab.
pub(crate) fn escaped_lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| line.split('\t').map(printable).collect::<Vec<_>>().join("\t"))
}

/// Makes the problem of a case that ran into its time limit. `interruption` says where the case then was.
fn out_of_time(limit: Duration, interruption: Option<Problem>) -> Problem {
    let mut problem = Problem::new(format!("it did not end within the time limit of {} s", limit.as_secs_f64()));
    if let Some(interruption) = interruption {
        _ = write!(problem.text, "\n{}", interruption.text);
        problem.place = interruption.place;
    }
    problem
}

/// Gives the shell command that opens a test's case in the console.
fn debug_command(file: &Path, case: &Case) -> Option<String> {
    let file = file.to_string_lossy();
    // A path that starts with a dash would be taken for a flag.
    let script = if file.starts_with('-') { format!("./{file}") } else { file.into_owned() };
    shlex::try_join(["kscript", "test", &script, "--debug", "--case", &case.name]).ok()
}

impl Verdict {
    pub(crate) fn new(file: PathBuf, case: Option<Case>, outcome: Outcome, timing: Timing) -> Self {
        let Outcome { problem, output, findings, comparisons, .. } = outcome;
        let problem = match timing.exceeded {
            Some(limit) => Some(out_of_time(limit, problem)),
            None => problem,
        };
        let command = case.as_ref().and_then(|case| debug_command(&file, case));
        Self {
            file,
            case,
            problem,
            output,
            findings,
            comparisons,
            time: timing.time,
            command,
            warnings: Vec::new(),
            execution: None,
        }
    }

    /// Says whether this is a run of `kscript exec` that has ended in a way that its test runner may expect.
    pub(crate) fn ends_as_a_test_may(&self) -> bool {
        self.execution.as_ref().is_some_and(|execution| execution.end.is_for_the_runner_to_judge())
    }

    /// Gives the case's name, with its parameters.
    pub fn name(&self) -> &str {
        self.case.as_ref().map_or("(the script)", |case| &case.name)
    }

    /// Gives the lines that `kscript test` prints for the case. They hold no time, so that they are the same in every
    /// run.
    pub(crate) fn text(&self) -> String {
        let mark = if self.problem.is_some() { "FAIL" } else { "ok  " };
        let mut text = printable(&format!("{mark} {}: {}", self.file.display(), self.name())) + "\n";
        let Some(problem) = &self.problem else { return text };
        let output = escaped_lines(&self.output).map(|line| format!("> {line}"));
        let command = self.command.as_ref().map(|command| format!("to look at it: {}", printable(command)));
        for line in output.chain(escaped_lines(&problem.text)).chain(command) {
            _ = writeln!(text, "     {line}");
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_that_ran_out_of_time_says_so_first_and_can_be_opened() {
        let case = Case::new("-a.lua".into(), "slow one", Default::default());
        let problem = Some(Problem::new("interrupted".into()));
        let outcome = Outcome { problem, output: "\x1b!".into(), ..Outcome::default() };
        let timing = Timing { time: Duration::from_secs(3), exceeded: Some(Duration::from_secs(2)) };
        let text = Verdict::new(case.file.clone(), Some(case), outcome, timing).text();
        assert!(text.lines().map(str::trim).eq([
            "FAIL -a.lua: slow one",
            "> \\u{1b}!",
            "error: it did not end within the time limit of 2 s",
            "error: interrupted",
            "to look at it: kscript test ./-a.lua --debug --case 'slow one'",
        ]));
    }
}
