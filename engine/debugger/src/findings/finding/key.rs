//! The keys by which two findings are known to be one bug, and the call paths that they are made from.
//!
//! Which parts go into a key depends on the kind of finding, and is not known here.

use std::fmt;

use kscript_analysis::Kind;
use md5::{Digest, Md5};

use super::spot::{Caller, Spot};

/// Two findings that share a key are the same bug. A key has no address or time in it, so it holds from run to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Key {
    /// Hashes some lists of text. `role` says what they are, so that keys of different forms never collide.
    pub(crate) fn new(kind: Kind, role: &str, parts: &[&[String]]) -> Self {
        let text = parts.iter().map(|part| part.join("\n")).collect::<Vec<_>>().join("\0");
        let digest = Md5::new().chain_update(kind.name()).chain_update(role).chain_update(text).finalize();
        Self(u64::from_be_bytes(std::array::from_fn(|index| digest[index])))
    }

    /// Makes the key of a finding that is told apart by its place alone.
    pub(crate) fn of_place(kind: Kind, spot: &Spot) -> Self {
        Self::new(kind, "place", &[&call_path(spot)])
    }

    /// Makes a key that stands for one report of this run, which the later symptoms of that report share.
    pub(crate) fn of_report(index: usize) -> Self {
        Self(index as u64)
    }
}

/// Lists the user's frames that lead to a spot, outermost first. Recursive calls are left out, so `main → f → f` gives
/// the same list as `main → f`.
pub(crate) fn call_path(spot: &Spot) -> Vec<String> {
    let mut frames = Vec::<&Caller>::new();
    for frame in spot.stack.iter().rev().filter(|frame| frame.is_own) {
        if let Some(earlier) = frames.iter().position(|outer| outer.definition == frame.definition) {
            frames.truncate(earlier);
        }
        frames.push(frame);
    }
    // Start-up code has no lines, and its addresses differ from build to build.
    frames.drain(..frames.iter().position(|frame| frame.line.is_some()).unwrap_or(0));
    if frames.is_empty() {
        frames.extend(spot.stack.get(spot.own));
    }
    frames.iter().enumerate().map(|(index, frame)| path_entry(frame, index + 1 == frames.len())).collect()
}

/// Writes a frame without its file's folder, which differs from checkout to checkout.
fn path_entry(frame: &Caller, is_innermost: bool) -> String {
    let function = frame.function.as_deref().unwrap_or_default();
    let file = frame.file.as_deref().unwrap_or_default();
    match frame.line {
        Some(line) => format!("{function} {}:{line}", file.rsplit('/').next().unwrap_or(file)),
        // With no lines, an unrolled loop must not be a finding for each of its instructions.
        None if is_innermost && !function.is_empty() => function.to_owned(),
        None => format!("{function} {}{}", frame.library.as_deref().unwrap_or_default(), frame.file_address),
    }
}

/// Drops the callers that two paths share, which have no part in what goes on between the two. Each keeps its last
/// frame.
pub(crate) fn below_common_caller<'a>(a: &'a [String], b: &'a [String]) -> [&'a [String]; 2] {
    let shared = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    [a, b].map(|path| &path[shared.min(path.len().saturating_sub(1))..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leaves_out_libraries_folders_and_recursion() {
        let frame = |function: &str, line, is_own| Caller {
            function: Some(function.into()),
            file: Some("/checkout/a.c".into()),
            line: Some(line),
            is_own,
            definition: (0, function.len()),
            ..Caller::default()
        };
        let stack =
            vec![frame("memcpy", 1, false), frame("sum", 7, true), frame("sum", 9, true), frame("main", 20, true)];
        assert_eq!(call_path(&Spot { stack, own: 1, ..Spot::default() }), ["main a.c:20", "sum a.c:7"]);
    }

    #[test]
    fn shared_callers_are_dropped_but_no_path_is_emptied() {
        let long = ["main", "f", "g"].map(String::from);
        assert_eq!(below_common_caller(&long, &long[..2]), [&long[2..], &long[1..2]]);
    }
}
