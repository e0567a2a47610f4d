//! From the counts of one source file's instructions to those of its lines, branches and functions.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use kscript_symbols::Frame;

use super::{File, Function, Runs};

/// Tells a function's inlined copies and instantiations apart.
type CopyId = (usize, usize);

/// What an instruction is to one of its frames.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Branch,
    /// A jump that is no call and no return.
    Jump,
    Other,
}

/// What one copy of a function has on one line. Each count is that of its most frequent instruction.
#[derive(Default)]
struct Part {
    statements: Option<u64>,
    /// Jumps, and the code at a closing brace. In `} else if (b) {`, these run when the block above does.
    leaving: u64,
}

struct FunctionCopy {
    /// The linker's name and the line of the first instruction. An inlined copy has neither.
    entry: Option<(String, u32)>,
    lines: RangeInclusive<u32>,
    calls: u64,
}

pub(super) struct Tally {
    source: Vec<String>,
    parts: BTreeMap<u32, BTreeMap<CopyId, Part>>,
    branches: BTreeMap<u32, Vec<[u64; 2]>>,
    /// By the name that the source gives them.
    copies: BTreeMap<Rc<str>, BTreeMap<CopyId, FunctionCopy>>,
}

/// Whether a line is like `} else {`, whose only code leaves the block above.
fn only_starts_alternative(text: &str) -> bool {
    let rest = text.trim_start().strip_prefix('}').map(str::trim_start);
    rest.is_some_and(|rest| rest.starts_with("else") || rest.starts_with("catch"))
}

impl Tally {
    pub fn new(source: Vec<String>) -> Self {
        Self { source, parts: BTreeMap::new(), branches: BTreeMap::new(), copies: BTreeMap::new() }
    }

    /// `entered` is the linker's name of the function that starts at this instruction, if one does.
    pub fn add(&mut self, frame: &Frame, line: u32, role: Role, ran: Runs, entered: Option<&str>) {
        // A `#line` directive, or a changed source, can name a line that the file lacks.
        let Some(text) = self.source.get((line as usize).wrapping_sub(1)) else { return };
        let letter = frame.column.and_then(|column| text.as_bytes().get((column as usize).wrapping_sub(1)));
        // A jump at a word is a statement of its own, such as `break`.
        let is_leaving = letter == Some(&b'}') || (role == Role::Jump && !letter.is_some_and(u8::is_ascii_alphabetic));
        let part = self.parts.entry(line).or_default().entry(frame.copy).or_default();
        if is_leaving && entered.is_none() {
            part.leaving = part.leaving.max(ran.all);
        } else {
            part.statements = part.statements.max(Some(ran.all));
        }
        if role == Role::Branch {
            self.branches.entry(line).or_default().push([ran.taken, ran.all - ran.taken]);
        }

        let Some(name) = frame.function.clone() else { return };
        let copies = self.copies.entry(name).or_default();
        let copy = copies.entry(frame.copy).or_insert(FunctionCopy { entry: None, lines: line..=line, calls: 0 });
        copy.lines = line.min(*copy.lines.start())..=line.max(*copy.lines.end());
        if let Some(name) = entered {
            copy.entry = Some((name.to_owned(), line));
            // Nothing calls a trap handler.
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
