//! Folds the findings that share a key into one for each bug. It does not know what the keys are made of.

use rustc_hash::FxHashMap;

use super::key::Key;
use super::record::Finding;

/// The most keys, and the most further places, that a finding keeps from the findings that are folded into it.
const MAX_KEYS: usize = 16;
const MAX_PLACES: usize = 4;

/// The findings so far, in the order in which they were first seen.
#[derive(Default)]
pub(crate) struct Bugs {
    findings: Vec<Finding>,
    /// The index of the finding for each key and reason. An allowed finding takes in only those that were allowed for
    /// the same reason.
    by_key: FxHashMap<(Key, Option<String>), usize>,
}

impl Bugs {
    /// Adds a finding that was seen `count` times, and says whether it is a new bug. `run_keys` are further keys, which
    /// hold only within this run.
    pub fn add(&mut self, finding: &Finding, run_keys: &[Key], count: u64, allowed: Option<String>) -> bool {
        let keys: Vec<_> = finding.keys.iter().chain(run_keys).map(|&key| (key, allowed.clone())).collect();
        let known = keys.iter().find_map(|key| self.by_key.get(key)).copied();
        for key in keys {
            self.by_key.entry(key).or_insert(known.unwrap_or(self.findings.len()));
        }
        match known {
            Some(index) => fold(&mut self.findings[index], finding, count),
            None => self.findings.push(Finding { count, allowed, ..finding.clone() }),
        }
        known.is_none()
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings
    }
}

fn fold(first: &mut Finding, repeat: &Finding, count: u64) {
    first.count += count;
    for key in &repeat.keys {
        if first.keys.len() < MAX_KEYS && !first.keys.contains(key) {
            first.keys.push(*key);
        }
    }
    let place = repeat.place.location();
    let is_shown = first.spots().any(|spot| spot.location() == place) || first.also_at.contains(&place);
    if !is_shown && first.also_at.len() < MAX_PLACES {
        first.also_at.push(place);
    }
}

#[cfg(test)]
mod tests {
    use kscript_analysis::Kind;
    use kscript_machine::Address;

    use super::super::spot::Spot;
    use super::*;

    fn finding(pc: u64, keys: &[usize]) -> Finding {
        let spot = Spot { pc: Address(pc), ..Spot::default() };
        Finding::new(Kind::Race, "", &spot, None).with_keys(keys.iter().copied().map(Key::of_report).collect())
    }

    #[test]
    fn findings_that_are_linked_by_keys_are_one_bug_with_all_their_places() {
        let mut bugs = Bugs::default();
        assert!(bugs.add(&finding(0x10, &[1]), &[], 2, None));
        assert!(!bugs.add(&finding(0x20, &[1, 2]), &[], 3, None));
        assert!(!bugs.add(&finding(0x10, &[2]), &[], 4, None));
        let [only] = &bugs.into_findings()[..] else { panic!("there is one bug") };
        assert_eq!((only.count, &only.also_at[..]), (9, &[Address(0x20).to_string()][..]));
    }

    #[test]
    fn an_allowed_finding_does_not_hide_one_that_is_not() {
        let mut bugs = Bugs::default();
        bugs.add(&finding(0x10, &[1]), &[], 1, Some("known".into()));
        assert!(bugs.add(&finding(0x20, &[1]), &[], 1, None));
    }
}
