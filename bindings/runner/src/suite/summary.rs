//! Judges the runs of a whole suite together, and tells a person what they found.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use kscript_debugger::printable;
use kscript_text::counted;
use serde_json::Value as Json;

use super::folder;
use super::run::{finding_text, text_with_test};
use crate::error::Error;
use crate::findings::{self, is_allowed};
use crate::verdict::{Verdict, escaped_lines};

/// A line names at most this many runs.
const MAX_NAMED_RUNS: usize = 4;

/// Holds all the runs of a suite, sorted by their program and their name.
pub struct Suite(Vec<Verdict>);

/// Numbers the second and later runs that have one program and one name, since the reports tell cases apart by those.
fn number_repeats(verdicts: &mut [Verdict]) {
    let mut counts = HashMap::new();
    for case in verdicts.iter_mut().filter(|it| it.execution.is_some()).filter_map(|it| it.case.as_mut()) {
        let count = counts.entry((case.file.clone(), case.name.clone())).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            case.name += &format!(" (run {count})");
        }
    }
}

/// Warns of each file with vector functions, unless a run that loaded it has run vector code. Most of a suite's runs
/// have no use for a library's kernels, so one run alone shows nothing.
fn warn_of_unused_vector_code(verdicts: &mut [Verdict]) {
    let used = verdicts.iter().filter_map(|it| it.execution.as_ref()).filter(|it| it.has_run_vector_code());
    let mut settled: HashSet<_> = used.flat_map(|it| &it.vector_code).map(|code| code.file.clone()).collect();
    for verdict in verdicts {
        let unused =
            verdict.execution.iter().flat_map(|it| &it.vector_code).filter(|it| settled.insert(it.file.clone()));
        verdict.warnings.extend(unused.map(|code| code.warning("the tests")));
    }
}

fn warn_of_unchecked_runs(verdicts: &mut [Verdict]) {
    let mut unchecked = verdicts.iter_mut().filter(|it| it.execution.as_ref().is_some_and(|it| !it.checked));
    if let Some(first) = unchecked.next() {
        let runs = counted(1 + unchecked.count(), "run");
        first.warnings.push(format!("the checks were off in {runs}: add `--checks` to KSCRIPT_FLAGS"));
    }
}

/// Names the runs that had a merged finding.
fn runs_line(finding: &Json) -> String {
    let cases = finding["cases"].as_array().map_or(&[][..], Vec::as_slice);
    let named: Vec<_> = cases.iter().take(MAX_NAMED_RUNS).filter_map(|case| case["name"].as_str()).collect();
    let more = if cases.len() > MAX_NAMED_RUNS { "; ..." } else { "" };
    printable(&format!("  seen in {}: {}{more}", counted(cases.len(), "run"), named.join("; ")))
}

/// Describes what has failed a run, other than its findings.
fn failure_lines(verdict: &Verdict) -> Vec<String> {
    let mut rest = verdict.problem.as_ref().map(|problem| problem.text.clone()).unwrap_or_default();
    for finding in &verdict.findings {
        rest = rest.replacen(&text_with_test(finding), "", 1);
    }
    let rest = rest.trim();
    if rest.is_empty() {
        return Vec::new();
    }
    let title = printable(&format!("FAIL {}: {}", verdict.file.display(), verdict.name()));
    let command = verdict.command.iter().map(|command| format!("to look at it: {}\n", printable(command)));
    [title].into_iter().chain(escaped_lines(rest).chain(command).map(|line| format!("  {line}"))).collect()
}

impl Suite {
    /// Reads the results in some folders or files. `left_out` is a report that may lie among them.
    pub fn read(paths: &[PathBuf], left_out: Option<&Path>) -> Result<Self, Error> {
        let mut verdicts = folder::read(paths, left_out)?;
        verdicts.sort_by(|a, b| (&a.file, a.name()).cmp(&(&b.file, b.name())));
        number_repeats(&mut verdicts);
        warn_of_unused_vector_code(&mut verdicts);
        warn_of_unchecked_runs(&mut verdicts);
        Ok(Self(verdicts))
    }

    pub fn verdicts(&self) -> &[Verdict] {
        &self.0
    }

    /// Lists the runs that have crashed, have not ended or have failed in another way that no test expects.
    fn broken_runs(&self) -> impl Iterator<Item = &Verdict> {
        self.0.iter().filter(|verdict| verdict.problem.is_some() && !verdict.ends_as_a_test_may())
    }

    /// Says whether there is a finding that is not allowed, or a run that broke off.
    pub fn has_failed(&self) -> bool {
        let mut findings = self.0.iter().flat_map(|verdict| &verdict.findings);
        findings.any(|finding| !is_allowed(finding)) || self.broken_runs().next().is_some()
    }

    /// Gives the whole summary: each finding once, the runs that broke off, the warnings and the totals.
    pub fn summary(&self) -> String {
        let (allowed, bugs): (Vec<_>, Vec<_>) = findings::of_verdicts(&self.0).into_iter().partition(is_allowed);
        let mut lines: Vec<_> = bugs.iter().map(|bug| format!("{}\n{}\n", finding_text(bug), runs_line(bug))).collect();
        lines.extend(self.broken_runs().flat_map(failure_lines));
        let warnings: IndexSet<_> = self.0.iter().flat_map(|verdict| &verdict.warnings).collect();
        lines.extend(warnings.iter().map(|warning| format!("warning: {}", printable(warning))));

        let failed: Vec<_> = self.0.iter().filter(|verdict| verdict.problem.is_some()).collect();
        let only_exited = failed.iter().filter(|it| it.ends_as_a_test_may() && it.findings.iter().all(is_allowed));
        if let count @ 1.. = only_exited.count() {
            let runs = counted(count, "run");
            lines.push(format!("note: {runs} failed only by the exit status, which is for the test runner to judge"));
        }
        let allowed = if allowed.is_empty() { String::new() } else { format!(", {} allowed", allowed.len()) };
        let [runs, bugs] = [(self.0.len(), "run"), (bugs.len(), "finding")].map(|(count, noun)| counted(count, noun));
        lines.push(format!("{runs}, {} failed, {bugs}{allowed}\n", failed.len()));
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use kscript_api::testing::Problem;
    use kscript_debugger::VectorCode;

    use super::super::{ProgramRun, ResultsFile};
    use super::*;
    use crate::execution::End;

    /// Makes a suite with a run for each end, and whether it ran the library's vector function.
    fn suite(runs: &[(End, bool)]) -> Suite {
        let folder = tempfile::tempdir().unwrap();
        for &(end, has_run) in runs {
            let mut run = ProgramRun::new("tests".into(), "same".into(), true);
            run.set_vector_code(vec![VectorCode { file: "libsum.so".into(), functions: vec!["sum".into()], has_run }]);
            run.finish(end, (end != End::Exit { code: 0 }).then(|| Problem::new("it failed".into())), Vec::new());
            ResultsFile::new(folder.path()).save(&run, String::new()).unwrap();
        }
        Suite::read(&[folder.path().to_owned()], None).unwrap()
    }

    #[test]
    fn a_crash_or_a_kill_fails_a_suite_and_an_exit_code_or_a_closed_pipe_does_not() {
        for end in [End::Exit { code: 0 }, End::Exit { code: 77 }, End::Signal { signal: 13 }] {
            assert!(!suite(&[(end, true)]).has_failed(), "{end:?}");
        }
        for end in [End::Signal { signal: 6 }, End::Unfinished, End::Error] {
            let suite = suite(&[(end, true)]);
            assert!(
                suite.has_failed() && suite.summary().starts_with("FAIL tests: same\n  error: it failed"),
                "{end:?}"
            );
        }
    }

    #[test]
    fn vector_code_that_no_run_reached_is_named_once() {
        let passed = End::Exit { code: 0 };
        assert_eq!(suite(&[(passed, false), (passed, true)]).summary(), "2 runs, 0 failed, 0 findings\n");
        let unused = suite(&[(passed, false), (passed, false)]);
        assert_eq!(unused.summary().matches("`libsum.so` has 1 vector function (`sum`)").count(), 1);
        assert!(unused.verdicts().iter().map(Verdict::name).eq(["same", "same (run 2)"]));
    }
}
