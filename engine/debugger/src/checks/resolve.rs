//! Turns the checker's reports into findings: looks back at each, leaves out the races that were meant, and words the rest.

use kscript_analysis::{Problem, Report};

use super::intent::{Evidence, Intent, Party};
use super::race_message::Circumstances;
use super::scene::Scene;
use super::{Finding, Found, Source, Variable, identity};
use crate::{Debugger, Result};

/// A race's variable, and its later and its earlier access.
fn parties<'a>(report: &Report, scene: &'a Scene) -> Option<(Variable, [Party<'a>; 2])> {
    let Problem::Race { address, this, other, .. } = report.problem else { return None };
    Some((
        (address, report.block.map(|block| block.allocated)),
        [Party { side: this, sighting: &scene.here }, Party { side: other, sighting: scene.other.as_ref()? }],
    ))
}

impl Debugger {
    fn evidence(&mut self) -> Evidence<'_> {
        let listed = self.checks.as_ref().map_or(&[][..], |checks| &checks.listed);
        Evidence::new(&mut *self.target, &self.symbols, listed)
    }

    /// `first` is the index of the first of these reports.
    pub(super) fn findings_of(&mut self, first: usize, reports: &[Report]) -> Result<Vec<Found>> {
        let scenes = self.scenes(reports)?;
        let mut evidence = self.evidence();
        let (mut kept, mut polled) = (Vec::new(), Vec::new());
        for (index, (report, scene)) in (first..).zip(reports.iter().zip(&scenes)) {
            match parties(report, scene).map(|(variable, parties)| (variable, evidence.judge(parties))) {
                Some((_, Intent::Atomic)) => {}
                Some((variable, Intent::Polling)) => polled.push(variable),
                Some((variable, Intent::UnlessPolled)) => kept.push((index, report, scene, Some(variable))),
                Some((_, Intent::Race)) | None => kept.push((index, report, scene, None)),
            }
        }
        self.checks.iter_mut().for_each(|checks| checks.polled.extend(&polled));

        let hand_overs =
            self.hand_overs(&kept.iter().map(|&(_, report, scene, _)| (report, scene)).collect::<Vec<_>>())?;
        let mut evidence = self.evidence();
        let circumstances = kept.iter().zip(&hand_overs).map(|(&(_, report, scene, _), hand_overs)| {
            parties(report, scene).map(|(_, parties)| Circumstances::new(&mut evidence, parties, hand_overs))
        });
        let circumstances: Vec<_> = circumstances.map(Option::unwrap_or_default).collect();

        let found =
            kept.into_iter().zip(circumstances).map(|((index, report, scene, unless_polled), circumstances)| {
                let (keys, run_keys) = identity::keys(index, report, scene);
                let finding = Finding { keys, ..self.explain_report(report, scene, &circumstances) };
                Found { run_keys, unless_polled, ..Found::new(finding, Source::Report(index), report.at) }
            });
        Ok(found.collect())
    }
}
