//! Tells a person what a sweep found, and in which runs.

use indexmap::IndexMap;
use kscript_debugger::printable;
use kscript_text::counted;
use serde_json::Value as Json;

use crate::findings::{self, is_allowed};
use crate::verdict::{Verdict, escaped_lines};

/// Each run of a sweep is a case of a test with this name.
pub(super) const CASE_NAME: &str = "check";
/// This parameter of a case says which legal `vl` its run was granted.
pub(super) const VL_PARAMETER: &str = "vl";
/// A line names at most this many runs.
const MAX_NAMED_RUNS: usize = 4;
const SMALLEST_VL: &str =
    "it needs the smallest legal vl: hardware may grant only half of a request between VLMAX and twice VLMAX";

/// Says what a run's output was compared with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Baseline {
    /// The output was compared with that of the run that has this index.
    Run(usize),
    /// The output was compared with that of the same run under the opposite `vl` setting, largest or smallest.
    OtherVl,
}

/// Describes a run whose output differs from its baseline's.
pub(super) struct Change {
    /// This is the run's index among the verdicts.
    pub run: usize,
    /// This names the parts of the output that differ.
    pub parts: String,
    pub baseline: Baseline,
}

/// Names a run by its parameters, as in `seed=1 vlen=128`.
fn label(verdict: &Verdict) -> String {
    verdict.name().trim_start_matches(CASE_NAME).trim_matches(['[', ']']).replace(',', " ")
}

/// Names some of a sweep's runs briefly. It says "every run with vlen=512" only if no other run has that value.
fn describe_runs(chosen: &[&Verdict], all: &[Verdict]) -> String {
    let first = label(chosen[0]);
    if chosen.len() == all.len() {
        return "every run".to_owned();
    }
    if chosen.len() == 1 {
        return format!("the run with {first}");
    }
    let has = |verdict: &Verdict, parameter: &str| label(verdict).split(' ').any(|own| own == parameter);
    let shared: Vec<_> = first.split(' ').filter(|parameter| chosen.iter().all(|run| has(run, parameter))).collect();
    let with_shared = all.iter().filter(|run| shared.iter().all(|parameter| has(run, parameter)));
    if with_shared.count() == chosen.len() {
        return format!("every run with {}", shared.join(" "));
    }
    let named: Vec<_> = chosen.iter().take(MAX_NAMED_RUNS).map(|run| label(run)).collect();
    let more = if chosen.len() > MAX_NAMED_RUNS { "; ..." } else { "" };
    format!("{} of {} runs: {}{more}", chosen.len(), all.len(), named.join("; "))
}

fn has_smallest_vl(verdict: &Verdict) -> bool {
    verdict.case.as_ref().and_then(|case| case.parameters.get(VL_PARAMETER)).is_some_and(|vl| vl == "smallest")
}

/// Gives the lines that say how to see again what these runs share.
fn how_to_repeat(runs: &[&Verdict]) -> Vec<String> {
    let mut lines = Vec::new();
    if runs.iter().all(|run| has_smallest_vl(run)) {
        lines.push(format!("  {SMALLEST_VL}"));
    }
    if let Some(command) = &runs[0].command {
        lines.push(format!("  to look at it: {}\n", printable(command)));
    }
    lines
}

/// Gives the lines for one finding or failure, which these of the sweep's runs had.
fn problem_lines(text: &str, runs: &[&Verdict], all: &[Verdict]) -> Vec<String> {
    let mut lines: Vec<_> = escaped_lines(text).collect();
    if all.len() > 1 {
        lines.push(format!("  in {}", describe_runs(runs, all)));
    }
    lines.extend(how_to_repeat(runs));
    lines
}

/// Lists the runs that a merged finding names as its `cases`.
fn runs_with<'a>(finding: &Json, all: &'a [Verdict]) -> Vec<&'a Verdict> {
    let cases = finding["cases"].as_array().map_or(&[][..], Vec::as_slice);
    all.iter().filter(|run| cases.iter().any(|case| case["name"] == run.name())).collect()
}

/// Groups the runs by what is left of their problem's text once their findings have been taken out of it.
fn other_failures(verdicts: &[Verdict]) -> IndexMap<String, Vec<&Verdict>> {
    let mut failures = IndexMap::<_, Vec<_>>::new();
    for verdict in verdicts {
        let Some(problem) = &verdict.problem else { continue };
        let mut rest = problem.text.clone();
        for text in verdict.findings.iter().filter_map(|finding| finding["text"].as_str()) {
            rest = rest.replace(text, "");
        }
        if !rest.trim().is_empty() {
            failures.entry(rest).or_default().push(verdict);
        }
    }
    failures
}

/// Gives the lines for the runs whose output changes, grouped by what changes and against what.
fn change_lines(verdicts: &[Verdict], changes: &[Change]) -> Vec<String> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for change in changes {
        groups.entry((&change.parts, change.baseline)).or_default().push(&verdicts[change.run]);
    }
    let mut lines = Vec::new();
    for ((parts, baseline), runs) in groups {
        let against = match baseline {
            Baseline::Run(index) => label(&verdicts[index]),
            Baseline::OtherVl if has_smallest_vl(runs[0]) => "the same run with vl=largest".to_owned(),
            Baseline::OtherVl => "the same run with vl=smallest".to_owned(),
        };
        let changed = describe_runs(&runs, verdicts);
        lines.push(printable(&format!("the output changes: {parts} in {changed}, compared with {against}")));
        if baseline == Baseline::OtherVl {
            lines.extend(how_to_repeat(&runs));
        }
    }
    lines
}

/// Gives the whole summary: the findings, the other failures, the changes of output and the totals.
pub(super) fn lines(verdicts: &[Verdict], changes: &[Change], libraries: &[&str]) -> Vec<String> {
    let mut bugs = findings::of_verdicts(verdicts);
    bugs.retain(|finding| !is_allowed(finding));
    let mut lines = Vec::new();
    for bug in &bugs {
        lines.extend(problem_lines(bug["text"].as_str().unwrap_or_default(), &runs_with(bug, verdicts), verdicts));
    }
    for (text, runs) in other_failures(verdicts) {
        lines.extend(problem_lines(text.trim(), &runs, verdicts));
    }
    lines.extend(change_lines(verdicts, changes));
    if !libraries.is_empty() {
        lines.push(format!("libraries that are assumed to be correct: {}", libraries.join(", ")));
    }
    let failed = verdicts.iter().filter(|verdict| verdict.problem.is_some()).count();
    lines.push(format!("{}, {failed} failed, {}", counted(verdicts.len(), "run"), counted(bugs.len(), "finding")));
    lines
}

#[cfg(test)]
mod tests {
    use kscript_api::testing::Case;

    use super::*;
    use crate::pool::Timing;

    #[test]
    fn runs_are_named_by_what_only_they_share() {
        let all = [(0, 128), (1, 128), (0, 512), (1, 512)].map(|(seed, vlen)| {
            let parameters = [("seed".to_owned(), seed.into()), ("vlen".to_owned(), vlen.into())];
            let case = Case::new("k.c".into(), CASE_NAME, parameters.into_iter().collect());
            Verdict::new(
                "k.c".into(),
                Some(case),
                Default::default(),
                Timing { time: Default::default(), exceeded: None },
            )
        });
        let describe = |runs: &[usize]| describe_runs(&Vec::from_iter(runs.iter().map(|&run| &all[run])), &all);
        assert_eq!(describe(&[0, 1, 2, 3]), "every run");
        assert_eq!(describe(&[2, 3]), "every run with vlen=512");
        assert_eq!(describe(&[1]), "the run with seed=1 vlen=128");
        assert_eq!(describe(&[0, 3]), "2 of 4 runs: seed=0 vlen=128; seed=1 vlen=512");
    }
}
