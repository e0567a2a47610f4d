//! Describes an address as source-level frames: its function, and the calls that were inlined there.
//!
//! This module does not unwind. All the frames that it gives share one stack frame.

use std::rc::Rc;

use crate::dwarf::entry::Die;
use crate::dwarf::index::block::Block;
use crate::dwarf::index::program::Index;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::lines::source_files::{SourceFile, SourceFiles};
use crate::dwarf::lines::table::{Line, Lines};
use crate::dwarf::names::qualified::Names;
use crate::dwarf::units::Units;
use crate::elf::file::Elf;

/// This takes the place of a unit's index in the key of a function that has no debug information.
const NO_UNIT: usize = usize::MAX;

/// One function's part in an address: its own code, or a call that was inlined there.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub function: Option<Rc<str>>,
    pub file: Option<Rc<SourceFile>>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// An inlined call with no code is no frame, but its last statement may share an address with its caller's code.
    /// Steps then show that statement, as GDB's do, and this is the line that the instruction itself belongs to.
    pub own_line: Option<Line>,
    /// This key tells the inlined and cloned copies of a function apart.
    pub copy: (usize, usize),
    /// This key tells functions apart, even overloads and lambdas. All the copies of a function share it.
    pub definition: (usize, usize),
    /// The compiler marks as artificial what is no code of the user's, such as the wrappers of `_FORTIFY_SOURCE`.
    pub is_artificial: bool,
    /// This is set for an inlined call that control may be entering at this address.
    pub starts_here: bool,
}

impl Frame {
    /// Returns the file, the line and the column to hold responsible for what the instruction does.
    pub fn blamed(&self) -> (Option<&Rc<SourceFile>>, Option<u32>, Option<u32>) {
        match &self.own_line {
            Some(own) => (Some(&own.file), Some(own.number), known(own.column)),
            None => (self.file.as_ref(), self.line, self.column),
        }
    }
}

pub(crate) struct Frames {
    elf: Rc<Elf>,
    units: Rc<Units>,
    files: Rc<SourceFiles>,
    lines: Rc<Lines>,
    index: Rc<Index>,
    names: Rc<Names>,
}

impl Frames {
    pub fn new(
        elf: &Rc<Elf>,
        units: &Rc<Units>,
        files: &Rc<SourceFiles>,
        lines: &Rc<Lines>,
        index: &Rc<Index>,
        names: &Rc<Names>,
    ) -> Self {
        Self {
            elf: elf.clone(),
            units: units.clone(),
            files: files.clone(),
            lines: lines.clone(),
            index: index.clone(),
            names: names.clone(),
        }
    }

    /// Returns the frames at an address, innermost first. There is always at least one.
    pub fn at(&self, pc: u64) -> Vec<Frame> {
        // The innermost frame is at the line of the address, and each outer one at the call of the frame within it.
        let mut position = self.shown_line(pc).map(position_of_line).unwrap_or_default();
        position.own_line = self.own_line(pc);
        let mut frames = Vec::new();
        for (depth, block) in self.index.blocks_at(pc).into_iter().enumerate().rev().filter(|(_, block)| block.is_frame)
        {
            let definition = self.units.origins(block.die).last().unwrap_or(block.die);
            frames.push(Frame {
                function: Some(self.names.qualified(block.die)),
                copy: key(block.die),
                definition: key(definition),
                is_artificial: self.units.entry(definition).is_ok_and(|entry| entry.has_attr(gimli::DW_AT_artificial)),
                starts_here: depth > 0 && (block.entry == pc || !block.contains(pc.wrapping_sub(1))),
                ..position
            });
            position = self.position_of_call(block);
        }
        if frames.is_empty() {
            let symbol = self.elf.symbol_at(pc);
            let definition = (NO_UNIT, symbol.map_or(pc, |symbol| symbol.address) as usize);
            frames.push(Frame { function: symbol.map(|symbol| symbol.name().clone()), definition, ..position });
        }
        frames
    }

    /// Finds the line to show for `pc`. Code that belongs to no line is shown with the line before it in its function.
    fn shown_line(&self, pc: u64) -> Option<Line> {
        let entry = self.index.function_at(pc).map_or(pc, |function| function.entry);
        let mut line = self.lines.at(pc)?;
        while line.number == 0 {
            let before = line.code.start.checked_sub(1).filter(|&before| before >= entry)?;
            line = self.lines.at(before)?;
        }
        Some(line)
    }

    /// Finds the line that the instruction at `pc` was compiled from, if the line that is shown lies in another function.
    fn own_line(&self, pc: u64) -> Option<Line> {
        let (shown, own) = (self.lines.at(pc)?, self.lines.of_instruction(pc)?);
        let function = self.index.frame_of(&Scope::at(pc)).filter(|_| own.number != shown.number)?;
        (self.may_lie_in(own, function) && !self.may_lie_in(&shown, function)).then(|| own.clone())
    }

    /// Tells whether a line is in the file that declares a function, and not before the declaration.
    fn may_lie_in(&self, line: &Line, function: &Block) -> bool {
        self.files
            .declaration_of(function.die)
            .is_some_and(|(file, first)| file.path == line.file.path && first <= line.number.into())
    }

    /// Returns a frame that has only the file, line and column at which an inlined call is written.
    fn position_of_call(&self, block: &Block) -> Frame {
        let Some(call) = block.call else { return Frame::default() };
        let file = self.files.get(block.die.unit, call.file);
        Frame { file, line: known(call.line), column: known(call.column), ..Frame::default() }
    }
}

/// Returns a frame that has only the file, line and column of a row.
fn position_of_line(line: Line) -> Frame {
    Frame { line: Some(line.number), column: known(line.column), file: Some(line.file), ..Frame::default() }
}

/// Converts a line or a column, for which DWARF writes 0 if it is unknown.
fn known(number: u32) -> Option<u32> {
    (number != 0).then_some(number)
}

fn key(die: Die) -> (usize, usize) {
    (die.unit.key(), die.offset.0)
}

#[cfg(test)]
mod tests {
    use crate::testing::{line_of, object, scope_of};

    #[test]
    fn the_caller_of_an_inlined_function_is_at_the_line_of_the_call() {
        let object = object("calls.elf");
        let frames = object.frames().at(scope_of(&object, "calls.c", "return area").pc);
        let shown: Vec<_> =
            frames.iter().map(|frame| (frame.function.as_deref().unwrap(), frame.line.unwrap())).collect();
        assert_eq!(
            shown,
            [("squared", line_of("calls.c", "return area")), ("walk", line_of("calls.c", "sum += squared"))]
        );
    }

    #[test]
    fn an_address_outside_the_program_has_one_blank_frame() {
        let frames = object("calls.elf").frames().at(2);
        assert!(matches!(&frames[..], [only] if only.function.is_none() && only.line.is_none()));
    }
}
