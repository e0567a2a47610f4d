//! Tells a person what a sweep found, and in which runs.

use indexmap::IndexMap;
use kscript_debugger::printable;

use super::VL;
use crate::verdict::tamed;
use crate::{Verdict, findings};

/// How many runs a line names.
const MAX_NAMED: usize = 4;
const SMALLEST_VL: &str = "it needs the smallest legal vl: a request between VLMAX and twice that may get only half";

/// What a run's output was compared with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Baseline {
    /// The run with this index.
    Run(usize),
    /// The same run with the other legal `vl`.
    OtherVl,
}

/// A run whose output differs from its baseline's.
pub(super) struct Change {
    pub run: usize,
    pub parts: String,
    pub baseline: Baseline,
}

fn label(verdict: &Verdict) -> String {
    verdict.name().trim_start_matches("check").trim_matches(['[', ']']).replace(',', " ")
}

/// Such as "every run with vlen=512". That holds only if no other run has those values.
fn describe(chosen: &[&Verdict], all: &[Verdict]) -> String {
    let has = |verdict: &Verdict, pair: &&str| label(verdict).split(' ').any(|own| own == *pair);
    let first = label(chosen[0]);
    let shared: Vec<_> = first.split(' ').filter(|pair| chosen.iter().all(|verdict| has(verdict, pair))).collect();
    let named: Vec<_> = chosen.iter().take(MAX_NAMED).map(|verdict| label(verdict)).collect();
    match chosen.len() {
        count if count == all.len() => "every run".to_owned(),
        1 => format!("the run with {first}"),
        count if all.iter().filter(|verdict| shared.iter().all(|pair| has(verdict, pair))).count() == count => {
            format!("every run with {}", shared.join(" "))
        }
        count => format!(
            "{count} of {} runs: {}{}",
            all.len(),
            named.join("; "),
            if count > MAX_NAMED { "; ..." } else { "" }
        ),
    }
}

fn has_smallest_vl(verdict: &Verdict) -> bool {
    verdict.case.as_ref().and_then(|case| case.parameters.get(VL)).is_some_and(|vl| vl == "smallest")
}

/// The lines that say how to see again what these runs share.
fn how_to_repeat(runs: &[&Verdict]) -> impl Iterator<Item = String> + use<> {
    let needs = runs.iter().all(|run| has_smallest_vl(run)).then(|| format!("  {SMALLEST_VL}"));
    let command = runs[0].command.as_ref().map(|command| format!("  to look at it: {}\n", printable(command)));
    needs.into_iter().chain(command)
}

fn changed_outputs(verdicts: &[Verdict], changes: &[Change]) -> Vec<String> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for change in changes {
        groups.entry((&change.parts, change.baseline)).or_default().push(&verdicts[change.run]);
    }
    let mut lines = Vec::new();
    for ((parts, baseline), runs) in groups {
        let against = match baseline {
            Baseline::Run(index) => label(&verdicts[index]),
            Baseline::OtherVl if has_smallest_vl(runs[0]) => "the same with vl=largest".to_owned(),
            Baseline::OtherVl => "the same with vl=smallest".to_owned(),
        };
        lines.push(printable(&format!(
            "the output changes: {parts} in {}, against {against}",
            describe(&runs, verdicts)
        )));
        if baseline == Baseline::OtherVl {
            lines.extend(how_to_repeat(&runs));
        }
    }
    lines
}

pub(super) fn lines(verdicts: &[Verdict], changes: &[Change], libraries: &[&str]) -> Vec<String> {
    let (mut lines, failed) = (Vec::new(), verdicts.iter().filter(|verdict| verdict.problem.is_some()).count());
    let mut add = |text: &str, runs: Vec<&Verdict>| {
        lines.extend(tamed(text));
        lines.extend((verdicts.len() > 1).then(|| format!("  in {}", describe(&runs, verdicts))));
        lines.extend(how_to_repeat(&runs));
    };
    let found = findings::found(verdicts);
    let failing: Vec<_> = found.iter().filter(|finding| finding.get("allowed").is_none()).collect();
    for finding in &failing {
        let is_named = |verdict: &&Verdict| {
            finding["cases"].as_array().into_iter().flatten().any(|case| case["name"] == verdict.name())
        };
        add(finding["text"].as_str().unwrap_or_default(), verdicts.iter().filter(is_named).collect());
    }
    let mut failures = IndexMap::<_, Vec<_>>::new();
    for verdict in verdicts {
        let texts = verdict.findings.iter().filter_map(|finding| finding["text"].as_str());
        let rest = verdict
            .problem
            .as_ref()
            .map(|problem| texts.fold(problem.text.clone(), |rest, text| rest.replace(text, "")));
        rest.filter(|rest| !rest.trim().is_empty())
            .into_iter()
            .for_each(|rest| failures.entry(rest).or_default().push(verdict));
    }
    failures.into_iter().for_each(|(text, runs)| add(text.trim(), runs));
    lines.extend(changed_outputs(verdicts, changes));
    if !libraries.is_empty() {
        lines.push(format!("not checked inside: {}", libraries.join(", ")));
    }
    let counted = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    lines.push(format!("{}, {failed} failed, {}", counted(verdicts.len(), "run"), counted(failing.len(), "finding")));
    lines
}
