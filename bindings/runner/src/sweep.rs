//! `kscript check`: one program on many devices, and what differs between them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use indexmap::IndexMap;
use kscript_debugger::{Options, printable};
use kscript_script::testing::{self, Case, Results};
use serde_json::{Map, Value as Json};

use crate::verdict::tamed;
use crate::{Error, Pool, Verdict, findings, progress};

/// How many runs a line names.
const MAX_NAMED: usize = 4;

pub struct Run {
    /// What sets it apart from the others.
    pub parameters: Map<String, Json>,
    pub options: Options,
    /// The words that open it in the console.
    pub command: Vec<String>,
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

fn difference(first: &Results, other: &Results) -> Option<String> {
    fn sorted(text: &str) -> Vec<&str> {
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort();
        lines
    }
    let printed = (first.stdout != other.stdout).then(|| match sorted(&first.stdout) == sorted(&other.stdout) {
        true => "the order of the printed lines",
        false => "what is printed",
    });
    let parts = other.parts.iter().filter(|part| !first.parts.contains(part)).map(|(name, _)| name.as_str());
    Some(printed.into_iter().chain(parts).collect::<Vec<_>>().join(" and ")).filter(|parts| !parts.is_empty())
}

fn summary(verdicts: &[Verdict], differences: &[Option<String>], compared_with: usize) -> Vec<String> {
    let (mut lines, failed) = (Vec::new(), verdicts.iter().filter(|verdict| verdict.problem.is_some()).count());
    let mut add = |text: &str, runs: Vec<&Verdict>| {
        lines.extend(tamed(text));
        lines.extend((verdicts.len() > 1).then(|| format!("  in {}", describe(&runs, verdicts))));
        lines.extend(runs[0].command.iter().map(|command| format!("  to look at it: {}\n", printable(command))));
    };
    let found = findings::found(verdicts);
    let failing: Vec<_> = found.iter().filter(|finding| finding.get("allowed").is_none()).collect();
    for finding in &failing {
        let is_named = |verdict: &&Verdict| {
            finding["cases"].as_array().into_iter().flatten().any(|case| case["name"] == verdict.name())
        };
        add(finding["text"].as_str().unwrap_or_default(), verdicts.iter().filter(is_named).collect());
    }
    let (mut failures, mut changes) = (IndexMap::<_, Vec<_>>::new(), IndexMap::<_, Vec<_>>::new());
    for (verdict, difference) in verdicts.iter().zip(differences) {
        let texts = verdict.findings.iter().filter_map(|finding| finding["text"].as_str());
        let rest = verdict
            .problem
            .as_ref()
            .map(|problem| texts.fold(problem.text.clone(), |rest, text| rest.replace(text, "")));
        rest.filter(|rest| !rest.trim().is_empty())
            .into_iter()
            .for_each(|rest| failures.entry(rest).or_default().push(verdict));
        difference.iter().for_each(|parts| changes.entry(parts).or_default().push(verdict));
    }
    failures.into_iter().for_each(|(text, runs)| add(text.trim(), runs));
    for (parts, runs) in changes {
        let line = format!(
            "the output changes: {parts} in {}, against {}",
            describe(&runs, verdicts),
            label(&verdicts[compared_with])
        );
        lines.push(printable(&line));
    }
    let counted = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    lines.push(format!("{}, {failed} failed, {}", counted(verdicts.len(), "run"), counted(failing.len(), "finding")));
    lines
}

/// Prints what the first run printed, and then each problem once, with the runs that had it.
pub fn sweep(files: &[PathBuf], setup: Option<&Path>, runs: &[Run], pool: Pool) -> Result<Vec<Verdict>, Error> {
    let (bar, refusal) = (progress(runs.len()), OnceLock::new());
    let (mut verdicts, mut differences, mut first) = (Vec::<Verdict>::new(), Vec::new(), None::<(usize, Results)>);
    let work = |run: &Run, interrupt| {
        let checked = refusal.get().is_none().then(|| testing::check(files, run.options.clone(), setup, interrupt))?;
        checked.map_err(|cause| refusal.set(cause)).ok()
    };
    pool.run(
        runs,
        work,
        || bar.inc(1),
        |run, checked, timing| {
            let Some((mut outcome, results)) = checked else { return };
            if verdicts.iter().all(|earlier| !earlier.output.starts_with(&outcome.output)) {
                bar.suspend(|| tamed(&outcome.output).for_each(|line| _ = writeln!(io::stderr(), "{line}")));
            }
            differences.push(
                first.as_ref().zip(results.as_ref()).and_then(|((_, first), results)| difference(first, results)),
            );
            outcome.output.extend(results.iter().flat_map(|results| results.stdout.chars().take(1 << 16)));
            first = first.take().or(results.map(|results| (verdicts.len(), results)));
            let case = Case::new(files[0].clone(), "check", run.parameters.clone());
            let command = shlex::try_join(run.command.iter().map(String::as_str)).ok();
            verdicts.push(Verdict { command, ..Verdict::new(files[0].clone(), Some(case), outcome, timing) });
        },
    )?;
    bar.finish_and_clear();
    if let Some(cause) = refusal.into_inner() {
        return Err(Error::Refused(cause));
    }
    let (index, first) = first.unwrap_or_default();
    tamed(&first.stdout)
        .chain(summary(&verdicts, &differences, index))
        .for_each(|line| kscript_script::print(&format!("{line}\n")));
    Ok(verdicts)
}
