//! The interface of one kind of finding, and the facts that it works from. It knows none of the kinds.

use kscript_analysis::Report;
use kscript_symbols::Symbols;

use crate::findings::finding::{Finding, Key, below_common_caller, call_path};
use crate::findings::races::Circumstances;
use crate::findings::scene::{Question, Scene, Sighting, Viewpoints};
use crate::target::Target;

/// All that the debugger knows about one kind of report.
pub(crate) trait Diagnosis {
    /// Says which moments to go back to. Those become the scene's `here` and `other`.
    fn viewpoints(&self, report: &Report) -> Viewpoints;

    /// Words the finding: what happened to which element, and what would fix it.
    fn explain(&self, case: &Case) -> Finding;

    /// Returns the keys that identify the bug from run to run. By default, that is the call path to its place.
    fn keys(&self, case: &Case) -> Vec<Key> {
        vec![Key::of_place(case.report.kind, &case.scene.here.spot)]
    }

    /// Says whether the reports from one place within one call are all one bug, even if they are about different
    /// objects. One call of a function that runs through several arrays makes one mistake.
    fn is_one_bug_per_call(&self) -> bool {
        false
    }
}

/// Asks for the report's own moment, with the name of an address there.
pub(super) fn about(report: &Report, address: u64) -> Question {
    Question::about(report.shown, address, report.block)
}

/// One report, with all that has been found out about it.
pub(crate) struct Case<'a> {
    pub report: &'a Report,
    pub scene: &'a Scene,
    pub circumstances: &'a Circumstances,
    /// The target is at the present moment, not at the report's.
    pub target: &'a dyn Target,
    pub symbols: &'a Symbols,
}

fn path_of(sighting: Option<&Sighting>) -> Vec<String> {
    sighting.map_or_else(Vec::new, |sighting| call_path(&sighting.spot))
}

impl Case<'_> {
    /// Returns the text that names the report's address.
    pub(super) fn subject(&self) -> &str {
        &self.scene.here.subject.text
    }

    /// Makes a finding at the scene's own moment. Its second place is the allocation, if there is one.
    pub(super) fn finding(&self, message: &str) -> Finding {
        let allocation = self.scene.allocation.as_ref().map(|allocation| ("the allocation", &allocation.spot));
        Finding::new(self.report.kind, message, &self.scene.here.spot, allocation)
    }

    /// Makes a finding whose second place is the scene's other moment, which `label` names, or else the allocation.
    pub(super) fn finding_with_other(&self, message: &str, label: &str) -> Finding {
        match &self.scene.other {
            Some(other) => Finding::new(self.report.kind, message, &self.scene.here.spot, Some((label, &other.spot))),
            None => self.finding(message),
        }
    }

    /// Returns the call path to the scene's own moment.
    pub(super) fn path(&self) -> Vec<String> {
        call_path(&self.scene.here.spot)
    }

    /// Returns the call path to the scene's other moment. It is empty if there is none.
    pub(super) fn other_path(&self) -> Vec<String> {
        path_of(self.scene.other.as_ref())
    }

    pub(super) fn allocation_path(&self) -> Vec<String> {
        path_of(self.scene.allocation.as_ref())
    }

    pub(super) fn key(&self, role: &str, parts: &[&[String]]) -> Key {
        Key::new(self.report.kind, role, parts)
    }

    /// Makes the key of an access from a call path to the report's object. A heap block is known by where it was
    /// allocated, and any other object by its name.
    pub(super) fn access_key(&self, role: &str, path: &[String]) -> Key {
        match self.scene.allocation {
            Some(_) => self.key(role, &below_common_caller(path, &self.allocation_path())),
            None => self.key(role, &[path, self.scene.here.subject.object.as_slice()]),
        }
    }

    /// Makes a key for the report's place within one call on one core. It holds only within this run.
    pub fn call_key(&self) -> Key {
        self.key("call", &[&self.path(), &[format!("{} {}", self.report.at.core, self.report.call.0)]])
    }
}
