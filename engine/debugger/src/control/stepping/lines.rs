//! Judges from the line table whether a step by lines ends at an address. It reads no registers, and knows nothing of
//! how the core got there.

use std::ops::Range;

use super::stride::Stride;
use crate::program::Program;
use crate::program::inlining::{CopyId, SourceLine, call_path, calls_starting, header_frames, is_in_header, line_of};
use crate::stack::Frame;

/// The line that a step is leaving. By default there is none, and the step ends at the start of any statement.
#[derive(Default)]
pub(super) struct CurrentLine {
    line: SourceLine,
    /// The function and the inlined calls that the line is in, outermost first. It is empty once that function has
    /// returned.
    path: Vec<CopyId>,
    /// The addresses of the line table's row, within which the step cannot end.
    code: Range<u64>,
    /// The prologue of a function that has just been stepped into. The step ends at its end.
    prologue: Option<Range<u64>>,
}

impl CurrentLine {
    pub fn of(program: &Program, frame: &Frame) -> Self {
        Self {
            line: line_of(frame.described()),
            path: call_path(frame.described_outwards()),
            code: program.symbols().line_at(frame.scope().source_pc).map(|row| row.code).unwrap_or_default(),
            prologue: None,
        }
    }

    /// Makes the first line of the function that has just been entered at `pc`. A tail call's prologue is not skipped.
    pub fn at_entry(program: &Program, pc: u64, is_tail_call: bool) -> Self {
        let frames = program.frames_at(pc);
        let function = &frames[frames.len() - 1];
        let body = program.symbols().first_statement(pc).filter(|_| !is_tail_call).unwrap_or(pc);
        Self { line: line_of(function), path: vec![function.copy], code: 0..0, prologue: Some(pc..body) }
    }

    pub fn is_in_prologue(&self) -> bool {
        self.prologue.is_some()
    }

    /// Says whether the line is in the same function as these frames, whatever calls are inlined in either.
    pub fn is_in_function_of(&self, frames: &[kscript_symbols::Frame]) -> bool {
        self.path.first() == frames.last().map(|function| &function.copy)
    }

    /// Notes that the line's function has made a tail call.
    pub fn note_tail_call(&mut self) {
        self.path.clear();
    }

    /// Notes that the line's function has returned.
    pub fn note_return(&mut self) {
        self.path.clear();
        self.prologue = None;
    }

    /// Notes that an exception or a long jump has left the line.
    pub fn note_unwinding(&mut self) {
        *self = Self { prologue: self.prologue.take(), ..Self::default() };
    }

    /// Judges whether the step ends at `pc`. If it does, this returns how many of the inlined calls that start there it
    /// has not entered. If not, the current line may change.
    pub fn judge(&mut self, program: &Program, stride: Stride, pc: u64) -> Option<usize> {
        let frames = program.frames_at(pc);
        match &self.prologue {
            Some(prologue) if prologue.end == pc => return Some(calls_starting(&frames)),
            Some(prologue) if prologue.contains(&pc) => return None,
            _ => self.prologue = None,
        }
        let has_returned = self.path.is_empty();
        if stride == Stride::Out {
            let has_left = has_returned || !call_path(&frames).starts_with(&self.path);
            return has_left.then(|| calls_starting(&frames));
        }
        if !has_returned && self.code.contains(&pc) {
            return None;
        }

        // A stop here would be shown outside the code of `kscript.h`, and before any inlined calls that start here.
        let header = header_frames(&frames);
        let skipped = header + calls_starting(&frames[header..]);
        let path = call_path(&frames[skipped..]);
        let is_same_frame = path == self.path;
        if is_same_frame && skipped > header {
            // An inlined call starts here. If it is on the line that is being left, only a step into it ends here.
            let is_on_new_line = line_of(&frames[skipped]) != self.line;
            return if is_on_new_line { Some(skipped) } else { (stride == Stride::Into).then_some(skipped - 1) };
        }
        if !is_same_frame && !has_returned && path.starts_with(&self.path) {
            // This is the middle of a call that was inlined into the line's frame.
            return (stride == Stride::Into).then_some(skipped);
        }

        // Code without lines, such as that of a library which called back, is run through.
        let row = program.symbols().line_at(pc).filter(|row| row.number != 0 && !is_in_header(&frames[header]))?;
        let line = line_of(&frames[header]);
        let starts_other_line = row.code.start == pc && line != self.line;
        if starts_other_line && row.is_statement {
            return Some(skipped);
        }
        // A row that is no statement is only a stray piece of its line, whose real start must still end the step. A
        // jump into the middle of a line goes on to that line's end.
        self.line = if starts_other_line { self.line.take().filter(|_| is_same_frame) } else { line };
        self.path = path;
        self.code = row.code;
        None
    }
}
