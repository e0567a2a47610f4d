//! Compares the two records, and lists where kscript means to differ from GDB 13.

use std::collections::BTreeMap;

use super::record::{Frame, Stop};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    /// At an unoptimised function's first instruction GDB reads its arguments from stack slots that have not been
    /// written. kscript reads them from the registers, and must find what GDB finds once the prologue has run.
    ArgumentsAtEntry,
    /// While a frame is being set up or taken down, GDB shows whatever is in its slots. kscript says that it cannot
    /// tell.
    NoFrame,
    /// In an outer frame, GDB shows a register that the callee was free to overwrite. kscript says that it is lost.
    Overwritten,
    /// Clang 19 writes no unwind rules for epilogues, so there GDB drops or garbles the callers. kscript follows the
    /// instructions, and must find the callers that it found at the stop before.
    ClangEpilogue,
    /// GDB does not read how clang describes a tail call in DWARF 5, so it lacks that frame and the arguments that were
    /// passed in it.
    ClangTailCall,
    /// Where a function has no prologue, GDB's own search for one may run through its first line. kscript stops where
    /// clang says that the prologue ends.
    ClangPrologueEnd,
    /// If a function without a prologue returns before the place that GDB chose in it, GDB lets the program run to its
    /// end.
    ClangPrologueLosesStep,
    /// GDB gives up a whole struct if it cannot compute one of its pieces. In the other pieces kscript must find what
    /// GDB finds in the caller's copy.
    OnePieceLost,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub stops: usize,
    pub values: usize,
    pub differences: BTreeMap<Difference, usize>,
}

fn places(frames: &[Frame]) -> Vec<(&str, u32, &str)> {
    frames.iter().map(|frame| (&*frame.function, frame.line, &*frame.kind)).collect()
}

/// Returns the frames outside the innermost one that is neither inlined nor a tail call.
fn callers(stop: &Stop) -> &[Frame] {
    &stop.frames[stop.frames.iter().position(|frame| frame.kind == "real").unwrap() + 1..]
}

struct Comparison<'a> {
    ours: &'a [Stop],
    theirs: &'a [Stop],
    is_clang: bool,
    tally: &'a mut Tally,
}

/// Compares kscript's walk with GDB's, and panics at any difference that is not a [`Difference`].
pub fn compare(ours: &[Stop], theirs: &[Stop], is_clang: bool, tally: &mut Tally) {
    let mut ours = ours.to_vec();
    for (index, their) in theirs.iter().enumerate() {
        // GDB may skip the stop that kscript makes at a function's entry.
        let is_passed = match ours.get(index..) {
            Some([first, next, ..]) => first.part == "entry" && first.pc != next.pc && next.pc == their.pc,
            _ => false,
        };
        if is_clang && is_passed {
            ours.remove(index);
            *tally.differences.entry(Difference::ClangPrologueEnd).or_default() += 1;
        }
    }
    let ours = &ours[..];
    let mut comparison = Comparison { ours, theirs, is_clang, tally };
    for index in 0..ours.len().min(theirs.len()) {
        comparison.stop(index);
    }
    if ours.len() != theirs.len() {
        let is_call = ours.get(theirs.len()).is_some_and(|next| next.part == "entry");
        assert!(is_clang && is_call, "kscript made {} stops, and GDB {}", ours.len(), theirs.len());
        comparison.note(Difference::ClangPrologueLosesStep);
    }
}

impl Comparison<'_> {
    fn note(&mut self, difference: Difference) {
        *self.tally.differences.entry(difference).or_default() += 1;
    }

    fn stop(&mut self, index: usize) {
        let ours = &self.ours[index];
        let theirs = &self.theirs[index];
        let before = &self.ours[index.saturating_sub(1)];
        let mut frames = ours.frames.clone();
        let has_tail = |stop: &Stop| stop.frames.iter().any(|frame| frame.kind == "tail");
        let lacks_tail = self.is_clang && has_tail(ours) && !has_tail(theirs);
        if lacks_tail {
            frames.retain(|frame| frame.kind != "tail");
            self.note(Difference::ClangTailCall);
        }
        let context = format!("stop {index}\nkscript: {ours:#x?}\nGDB: {theirs:#x?}");
        if self.is_clang && ours.part == "epilogue" && ours.pc == theirs.pc && places(&frames) != places(&theirs.frames)
        {
            assert!(
                places(&before.frames).ends_with(&places(callers(ours)))
                    && frames[0].function == theirs.frames[0].function,
                "{context}"
            );
            return self.note(Difference::ClangEpilogue);
        }
        assert_eq!(places(&frames), places(&theirs.frames), "{context}");
        if ours.pc != theirs.pc {
            assert!(self.is_clang && ours.part == "entry", "{context}");
            return self.note(Difference::ClangPrologueEnd);
        }
        self.tally.stops += 1;
        for (level, (frame, other)) in frames.iter().zip(&theirs.frames).enumerate() {
            for name in frame.values.keys().chain(other.values.keys().filter(|name| !frame.values.contains_key(*name)))
            {
                let value = frame.values.get(name);
                let why = frame.absent.get(name).map_or("", String::as_str);
                let difference = match other.values.get(name) {
                    same if same == value => {
                        self.tally.values += 1;
                        continue;
                    }
                    Some(_) if level == 0 && why.ends_with("its frame") => Difference::NoFrame,
                    Some(_) if level > 0 && why.ends_with("overwrote") => Difference::Overwritten,
                    _ if level == 0 && ours.part == "entry" && self.after_prologue(index, name) == value => {
                        Difference::ArgumentsAtEntry
                    }
                    None if lacks_tail => Difference::ClangTailCall,
                    None if theirs.frames.get(level + 1).is_some_and(|caller| caller.values.get(name) == value) => {
                        Difference::OnePieceLost
                    }
                    _ => panic!("`{name}` of frame {level} differs at {context}"),
                };
                self.note(difference);
            }
        }
    }

    /// Returns GDB's value of a variable, at the first later stop where kscript has a value for it.
    fn after_prologue(&self, index: usize, name: &str) -> Option<&String> {
        let later = (index + 1..self.ours.len()).find(|&later| self.ours[later].frames[0].values.contains_key(name))?;
        self.theirs[later].frames[0].values.get(name)
    }
}
