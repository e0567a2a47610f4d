//! What became of one case, and how a person is told.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kscript_debugger::printable;
use kscript_script::testing::{Case, Outcome, Problem};
use serde_json::Value as Json;

use crate::pool::Timing;

pub struct Verdict {
    pub file: PathBuf,
    /// `None` for a script that failed before its cases could be listed.
    pub case: Option<Case>,
    pub problem: Option<Problem>,
    pub output: String,
    pub findings: Vec<Json>,
    pub comparisons: Vec<Json>,
    pub time: Duration,
    /// What opens this very run in the console.
    pub command: Option<String>,
}

/// Line by line, with control characters spelled out.
pub(crate) fn tamed(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| line.split('\t').map(printable).collect::<Vec<_>>().join("\t"))
}

impl Verdict {
    pub(crate) fn new(file: PathBuf, case: Option<Case>, outcome: Outcome, timing: Timing) -> Self {
        let Outcome { mut problem, output, findings, comparisons, .. } = outcome;
        if let Some(limit) = timing.exceeded {
            let mut late = Problem::new(format!("it did not end within the time limit of {} s", limit.as_secs_f64()));
            late.text.extend(problem.as_ref().map(|there| format!("\n{}", there.text)));
            late.place = problem.and_then(|there| there.place);
            problem = Some(late);
        }
        let script = Path::new(if file.to_string_lossy().starts_with('-') { "." } else { "" }).join(&file);
        let command = |case: &Case| {
            shlex::try_join(["kscript", "test", &script.to_string_lossy(), "--debug", "--case", &case.name]).ok()
        };
        Self {
            command: case.as_ref().and_then(command),
            file,
            case,
            problem,
            output,
            findings,
            comparisons,
            time: timing.time,
        }
    }

    pub fn name(&self) -> &str {
        self.case.as_ref().map_or("(the script)", |case| &case.name)
    }

    /// It holds no time, so that it is the same in every run.
    pub(crate) fn text(&self) -> String {
        let mark = if self.problem.is_some() { "FAIL" } else { "ok  " };
        let mut text = printable(&format!("{mark} {}: {}", self.file.display(), self.name())) + "\n";
        if let Some(problem) = &self.problem {
            let output = tamed(&self.output).map(|line| format!("> {line}"));
            let command = self.command.as_ref().map(|command| format!("to look at it: {}", printable(command)));
            output.chain(tamed(&problem.text)).chain(command).for_each(|line| _ = writeln!(text, "     {line}"));
        }
        text
    }
}
