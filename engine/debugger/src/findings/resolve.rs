//! Takes a batch of the checker's reports through their scenes, the review of races, and their wording.
//!
//! It knows no kind of report, and keeps nothing.

use kscript_analysis::Report;

use super::finding::Key;
use super::kinds::{Case, diagnosis_of, leak};
use super::ledger::{Entry, Source};
use super::races::{self, Variable, Verdict};
use super::scene::scenes;
use super::setup::Descriptions;
use crate::error::Result;
use crate::history::Timeline;

#[derive(Default)]
pub(super) struct Resolved {
    /// There is an entry for each report but the races that were meant, and the leaks that another one counts.
    pub entries: Vec<Entry>,
    /// The variables that those races show to be polled.
    pub polled: Vec<Variable>,
}

/// `first_index` is the checker's index of the first of these reports.
pub(super) fn resolve(
    timeline: &mut Timeline,
    descriptions: &Descriptions,
    first_index: usize,
    reports: &[Report],
) -> Result<Resolved> {
    let are_atomic = races::are_plainly_atomic(timeline, descriptions, reports)?;
    let numbered = (first_index..).zip(reports.iter().cloned()).zip(are_atomic);
    let (indices, reports): (Vec<_>, Vec<_>) =
        numbered.filter_map(|(report, is_atomic)| (!is_atomic).then_some(report)).unzip();
    let reports = &reports[..];
    let viewpoints: Vec<_> = reports.iter().map(|it| (diagnosis_of(it).viewpoints(it), it.block)).collect();
    let scenes = scenes(timeline, &viewpoints)?;
    let verdicts = races::review(timeline, descriptions, reports, &scenes)?;

    let reports = leak::summed(reports, &scenes);
    let target = timeline.target_ref();
    let mut resolved = Resolved::default();
    for (index, ((report, scene), verdict)) in indices.into_iter().zip(reports.iter().zip(&scenes).zip(verdicts)) {
        let Some(report) = report else { continue };
        let (circumstances, unless_polled) = match verdict {
            Verdict::Bug(circumstances) => (circumstances, None),
            Verdict::BugUnlessPolled(variable, circumstances) => (circumstances, Some(variable)),
            Verdict::Polled(variable) => {
                resolved.polled.push(variable);
                continue;
            }
            Verdict::Atomic => continue,
        };
        let symbols = descriptions.programs().get(scene.here.program()).symbols();
        let case = Case { report, scene, circumstances: &circumstances, target, symbols };
        resolved.entries.push(Entry { unless_polled, ..entry(index, &case) });
    }
    Ok(resolved)
}

fn entry(index: usize, case: &Case) -> Entry {
    let diagnosis = diagnosis_of(case.report);
    let mut run_keys = Vec::new();
    if diagnosis.is_one_bug_per_call() {
        run_keys.push(case.call_key());
    }
    run_keys.push(Key::of_report(index));
    run_keys.extend(case.report.symptom_of.map(Key::of_report));
    let mut finding = diagnosis.explain(case).with_keys(diagnosis.keys(case));
    finding.name_test(case.target.observing().and_then(|it| it.checker()?.test_at(case.report.shown.time)));
    Entry { run_keys, ..Entry::new(finding, Source::Report(index), case.report.at) }
}
