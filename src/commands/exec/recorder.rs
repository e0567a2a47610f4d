//! Tells the user of each finding as it is made, and keeps the run's file of results up to date.
//!
//! A test runner may kill kscript at any moment, so nothing waits for the end that could be said earlier.

use std::collections::HashSet;
use std::io::{Write, stderr};

use kscript_api::testing::Problem;
use kscript_debugger::{Finding, Key, VectorCode};
use kscript_runner::End;
use kscript_runner::suite::{ProgramRun, ResultsFile, finding_text};

use super::command_line::CommandLine;
use super::environment::Environment;
use super::reopen::Reopen;
use crate::failure::Failure;
use crate::files::unwritable;

/// Prints to standard error in one write, so that the text stays whole among that of other processes.
pub fn say(text: &str) {
    _ = stderr().write_all(format!("{text}\n").as_bytes());
}

pub struct Recorder {
    run: ProgramRun,
    /// This is `None` without `--results`.
    file: Option<ResultsFile>,
    reopen: Reopen,
    /// These are the keys and the summaries of the findings that have been printed.
    printed_keys: HashSet<Key>,
    printed_summaries: HashSet<String>,
}

impl Recorder {
    /// Records that a run is about to start.
    pub fn begin(line: &CommandLine, environment: &Environment) -> Result<Self, Failure> {
        let reopen = Reopen::new(line, environment);
        let program = line.program.canonicalize().unwrap_or_else(|_| line.program.clone());
        let recorder = Self {
            run: ProgramRun::new(program, reopen.name(), !line.flags.device.checks().is_empty()),
            file: line.flags.results.as_deref().map(ResultsFile::new),
            reopen,
            printed_keys: HashSet::new(),
            printed_summaries: HashSet::new(),
        };
        recorder.save()?;
        Ok(recorder)
    }

    fn save(&self) -> Result<(), Failure> {
        let Some(file) = &self.file else { return Ok(()) };
        file.save(&self.run, self.reopen.command(None)).map_err(|cause| unwritable(file.path(), cause))
    }

    /// Adds a finding, and prints it unless it is allowed or has been printed.
    fn add(&mut self, finding: &Finding) {
        // The console stops at the first finding without being told to.
        let key = finding.keys.first().copied().filter(|_| self.run.has_failing_finding());
        let json = self.run.add_finding(finding, self.reopen.command(key));
        let is_known = finding.keys.iter().any(|key| self.printed_keys.contains(key))
            || finding.keys.is_empty() && self.printed_summaries.contains(&finding.summary());
        if finding.allowed.is_none() && !is_known {
            say(&finding_text(json));
            self.printed_keys.extend(&finding.keys);
            self.printed_summaries.insert(finding.summary());
        }
    }

    /// Takes a finding that has just been made.
    pub fn note_finding(&mut self, finding: &Finding) -> Result<(), Failure> {
        self.add(finding);
        self.save()
    }

    /// Takes all the run's findings in their final form, with their counts.
    pub fn note_all_findings(&mut self, findings: &[Finding]) {
        self.run.clear_findings();
        findings.iter().for_each(|finding| self.add(finding));
    }

    /// Takes the program's vector functions. If there is a file of results, the report judges them for the whole suite.
    pub fn note_vector_code(&mut self, code: Vec<VectorCode>) {
        self.run.set_vector_code(code);
        for warning in self.run.vector_warnings().iter().filter(|_| self.file.is_none()) {
            say(&format!("kscript: warning: {warning}"));
        }
    }

    pub fn has_failing_finding(&self) -> bool {
        self.run.has_failing_finding()
    }

    /// Records how the run has ended, and what was wrong with that if anything was.
    pub fn finish(&mut self, end: End, problem: Option<Problem>, warnings: Vec<String>) -> Result<(), Failure> {
        self.run.finish(end, problem, warnings);
        self.save()
    }
}
