//! Turns the counts of one source file's instructions into those of its lines, branches and functions.
//!
//! A line has run as often as its most frequent instruction, summed over the copies of its function. This reads no
//! target.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use kscript_symbols::Frame;

use super::counts::Runs;
use super::record::{File, Function};
use crate::program::code::ControlTransfer;
use crate::program::inlining::CopyId;

/// What one copy of a function has on one line. Each count is that of its most frequent instruction.
#[derive(Default)]
struct Part {
    /// The count of the line's own code, if this copy has any.
    statements: Option<u64>,
    /// The count of its jumps and of the code at a closing brace. In `} else if (b) {`, these run when the block above
    /// does.
    leaving: u64,
}

struct FunctionCopy {
    /// The linker's name for the copy, and the line of its first instruction. An inlined copy has neither.
    entry: Option<(String, u32)>,
    lines: RangeInclusive<u32>,
    calls: u64,
}

pub(super) struct Tally {
    source: Vec<String>,
    /// What each copy has on each line.
    parts: BTreeMap<u32, BTreeMap<CopyId, Part>>,
    branches: BTreeMap<u32, Vec<[u64; 2]>>,
    /// The copies of each function, by the name that the source gives it.
    copies: BTreeMap<Rc<str>, BTreeMap<CopyId, FunctionCopy>>,
}

/// Says whether a line is like `} else {`, whose only code leaves the block above.
fn only_starts_alternative(text: &str) -> bool {
    let rest = text.trim_start().strip_prefix('}').map(str::trim_start);
    rest.is_some_and(|rest| rest.starts_with("else") || rest.starts_with("catch"))
}

impl Tally {
    pub fn new(source: Vec<String>) -> Self {
        Self { source, parts: BTreeMap::new(), branches: BTreeMap::new(), copies: BTreeMap::new() }
    }

    /// Adds one instruction, as one of its frames sees it. `entered` is the linker's name of the function that starts
    /// at this instruction, if one does.
    pub fn add(&mut self, frame: &Frame, line: u32, transfer: ControlTransfer, ran: Runs, entered: Option<&str>) {
        // A `#line` directive, or a changed source, can name a line that the file lacks.
        let Some(text) = self.source.get((line as usize).wrapping_sub(1)) else { return };
        let letter = frame.column.and_then(|column| text.as_bytes().get((column as usize).wrapping_sub(1)));
        // A jump at a word is a statement of its own, such as `break`.
        let is_jump = matches!(transfer, ControlTransfer::Jump { target: Some(_) });
        let is_leaving = letter == Some(&b'}') || (is_jump && !letter.is_some_and(u8::is_ascii_alphabetic));
        let part = self.parts.entry(line).or_default().entry(frame.copy).or_default();
        if is_leaving && entered.is_none() {
            part.leaving = part.leaving.max(ran.all);
        } else {
            part.statements = part.statements.max(Some(ran.all));
        }
        if matches!(transfer, ControlTransfer::Branch { .. }) {
            self.branches.entry(line).or_default().push([ran.taken, ran.all - ran.taken]);
        }

        let Some(name) = frame.function.clone() else { return };
        let copies = self.copies.entry(name).or_default();
        let copy = copies.entry(frame.copy).or_insert(FunctionCopy { entry: None, lines: line..=line, calls: 0 });
        copy.lines = line.min(*copy.lines.start())..=line.max(*copy.lines.end());
        if let Some(name) = entered {
            copy.entry = Some((name.to_owned(), line));
            // Nothing calls a trap handler, so its first instruction's count stands for its calls.
            copy.calls = if ran.entered > 0 { ran.entered } else { ran.all };
        } else if copy.calls == 0 && copy.entry.is_none() && frame.starts_here {
            copy.calls = ran.all;
        }
    }

    fn line_count(&self, line: u32, parts: &BTreeMap<CopyId, Part>) -> Option<u64> {
        let count = || parts.values().map(|part| part.statements.unwrap_or(part.leaving)).sum();
        let has_statements = parts.values().any(|part| part.statements.is_some());
        (has_statements || !only_starts_alternative(&self.source[line as usize - 1])).then(count)
    }

    pub fn finish(self) -> File {
        let lines = self.parts.iter().filter_map(|(&line, parts)| Some((line, self.line_count(line, parts)?)));
        let mut file = File { lines: lines.collect(), branches: self.branches, functions: BTreeMap::new() };
        for (name, copies) in &self.copies {
            let called: Vec<_> =
                copies.values().filter_map(|copy| Some((&copy.entry.as_ref()?.0, &copy.lines))).collect();
            for FunctionCopy { entry, lines, calls } in copies.values() {
                // Overloads share a name, so an inlined copy belongs to the one that has its lines.
                let overlaps =
                    |other: &RangeInclusive<u32>| other.start() <= lines.end() && lines.start() <= other.end();
                let (name, line) = entry.clone().unwrap_or_else(|| {
                    let original = called.iter().find(|(_, other)| overlaps(other));
                    (original.map_or(name.to_string(), |(name, _)| name.to_string()), *lines.start())
                });
                file.add_function(name, Function { line, calls: *calls });
            }
        }
        file
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_counts_its_most_frequent_instruction_in_each_copy_and_a_bare_else_is_no_line() {
        let mut tally = Tally::new(vec!["x = f(y);".into(), "} else {".into()]);
        let mut add = |copy, line, transfer, all| {
            let frame = Frame { copy: (0, copy), column: Some(1), ..Frame::default() };
            tally.add(&frame, line, transfer, Runs { all, ..Runs::default() }, None);
        };
        add(1, 1, ControlTransfer::None, 3);
        add(1, 1, ControlTransfer::None, 5);
        add(2, 1, ControlTransfer::None, 10);
        add(1, 2, ControlTransfer::Jump { target: Some(0) }, 5);
        assert_eq!(tally.finish().lines, [(1, 15)].into());
    }
}
