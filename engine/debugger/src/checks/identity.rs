//! What makes two findings one bug: where the fault was born, the object, and the user's own calls that led there.

use std::fmt;

use kscript_analysis::{Kind, Problem, Report};
use md5::{Digest, Md5};
use rustc_hash::FxHashMap;

use super::scene::Scene;
use super::sighting::Sighting;
use super::{Caller, Finding, Spot};

/// How many keys and further places a finding keeps of those that are folded into it.
const MAX_KEYS: usize = 16;
const MAX_PLACES: usize = 4;

/// Two findings that share a key are the same bug. A key has no address or time in it, so it holds from run to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Key {
    /// `role` says what the parts are, so that keys of different forms never meet.
    pub(super) fn new(kind: Kind, role: &str, parts: &[&[String]]) -> Self {
        let text = parts.iter().map(|part| part.join("\n")).collect::<Vec<_>>().join("\0");
        let digest = Md5::new().chain_update(kind.name()).chain_update(role).chain_update(text).finalize();
        Self(digest.iter().take(8).fold(0, |key, &byte| key << 8 | u64::from(byte)))
    }

    /// For a finding that is told apart by its place alone.
    pub(super) fn at(kind: Kind, spot: &Spot) -> Self {
        Self::new(kind, "place", &[&path(spot)])
    }

    /// Stands for one report of this run, for its later symptoms to share.
    fn of_report(index: usize) -> Self {
        Self(index as u64)
    }
}

/// The user's frames, outermost first. A recursion counts as its first call.
fn path(spot: &Spot) -> Vec<String> {
    let mut frames = Vec::<&Caller>::new();
    for frame in spot.stack.iter().rev().filter(|frame| frame.is_own) {
        let earlier = frames.iter().position(|outer| outer.definition == frame.definition);
        frames.truncate(earlier.unwrap_or(frames.len()));
        frames.push(frame);
    }
    // Start-up code has no lines, and its addresses differ from build to build.
    frames.drain(..frames.iter().position(|frame| frame.line.is_some()).unwrap_or(0));
    if frames.is_empty() {
        frames.extend(spot.stack.get(spot.own));
    }
    let step = |(index, frame): (usize, &&Caller)| {
        let (function, file) =
            (frame.function.as_deref().unwrap_or_default(), frame.file.as_deref().unwrap_or_default());
        match frame.line {
            Some(line) => format!("{function} {}:{line}", file.rsplit('/').next().unwrap_or(file)),
            // With no lines, an unrolled loop must not be a finding for each of its instructions.
            None if index + 1 == frames.len() && !function.is_empty() => function.to_owned(),
            None => format!("{function} {}", frame.pc),
        }
    };
    frames.iter().enumerate().map(step).collect()
}

/// The two paths without the callers that they share, which have no part in what goes on between them.
fn below_common_caller<'a>(a: &'a [String], b: &'a [String]) -> [&'a [String]; 2] {
    let shared = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    [a, b].map(|path| &path[shared.min(path.len().saturating_sub(1))..])
}

/// The keys of a report's finding, and those that hold only within this run.
pub(super) fn keys(index: usize, report: &Report, scene: &Scene) -> (Vec<Key>, Vec<Key>) {
    let path_of = |sighting: &Option<Sighting>| sighting.as_ref().map(|it| path(&it.spot)).unwrap_or_default();
    let (here, other, allocation) = (path(&scene.here.spot), path_of(&scene.other), path_of(&scene.allocation));
    let key = |role, parts: &[&[String]]| Key::new(report.kind, role, parts);
    // An access and its object. A heap block is known by where it was allocated.
    let access = |role, sighting: &Sighting, path: &[String]| match scene.allocation {
        Some(_) => key(role, &below_common_caller(path, &allocation)),
        None => key(role, &[path, sighting.subject.object.as_slice()]),
    };
    // One call of a function that runs through several objects makes one mistake.
    let call = [format!("{} {}", report.at.core, report.call.0)];
    let (stable, in_call) = match report.problem {
        Problem::Forbidden { .. } if report.kind == Kind::UseAfterFree => {
            (vec![key("free", &[&other]), key("use", &below_common_caller(&here, &other))], None)
        }
        Problem::FreedAgain => (vec![key("frees", &below_common_caller(&here, &other))], None),
        Problem::Forbidden { .. } | Problem::Misaligned { .. } | Problem::Fault(_) => {
            (vec![access("access", &scene.here, &here)], Some(key("call", &[&here, &call])))
        }
        Problem::Undefined { origin, .. } | Problem::NonFinite { origin, .. } => match &scene.other {
            // The mistake lies in code that did not write, which only the outer callers may tell apart.
            Some(read) if origin.cause().is_read() => {
                (vec![key("read", &[&other, &allocation, read.subject.object.as_slice()])], None)
            }
            Some(_) => (vec![key("birth", &[below_common_caller(&other, &here)[0]]), key("birth", &[&other])], None),
            None => (vec![Key::at(report.kind, &scene.here.spot)], None),
        },
        // Whatever else one of the two accesses races with on this object lacks the same ordering.
        Problem::Race { .. } => {
            let sides = [Some(&here), scene.other.as_ref().map(|_| &other)].into_iter().flatten();
            (sides.map(|path| access("side", &scene.here, path)).collect(), Some(key("call", &[&here, &call])))
        }
        Problem::Pending { .. } | Problem::Unpaired { .. } => (vec![Key::at(report.kind, &scene.here.spot)], None),
    };
    let reports = [Some(index), report.symptom_of].into_iter().flatten().map(Key::of_report);
    (stable, in_call.into_iter().chain(reports).collect())
}

/// Gathers findings, in the order in which they were seen, into one for each bug.
#[derive(Default)]
pub(super) struct Bugs {
    findings: Vec<Finding>,
    /// An allowed finding takes in only those that were allowed for the same reason.
    by_key: FxHashMap<(Key, Option<String>), usize>,
}

impl Bugs {
    /// Says whether it is a new bug.
    pub fn add(&mut self, finding: &Finding, run_keys: &[Key], count: u64, allowed: Option<String>) -> bool {
        let keys: Vec<_> = finding.keys.iter().chain(run_keys).map(|&key| (key, allowed.clone())).collect();
        let known = keys.iter().find_map(|key| self.by_key.get(key)).copied();
        for key in keys {
            self.by_key.entry(key).or_insert(known.unwrap_or(self.findings.len()));
        }
        let Some(first) = known.map(|index| &mut self.findings[index]) else {
            self.findings.push(Finding { count, allowed, ..finding.clone() });
            return true;
        };
        first.count += count;
        for key in &finding.keys {
            if first.keys.len() < MAX_KEYS && !first.keys.contains(key) {
                first.keys.push(*key);
            }
        }
        let place = finding.place.location();
        let is_shown = first.spots().any(|spot| spot.location() == place) || first.also_at.contains(&place);
        if !is_shown && first.also_at.len() < MAX_PLACES {
            first.also_at.push(place);
        }
        false
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings
    }
}
