//! What the checker is told that no instruction shows: what a buffer is for, where its padding is, and where a launched
//! function leaves its result.
//!
//! The notes are kept here by their place in the log of inputs, so that a new checker can be told the same at the same
//! points of a replay. The target itself knows nothing of them.

use std::collections::VecDeque;
use std::rc::Rc;

use kscript_analysis::{Note, Purpose};
use kscript_isa::Format;
use kscript_machine::{Position, Register};
use kscript_symbols::{Data, Kind, Signature, Symbols, Type};
use kscript_tensor::DType;

use crate::target::Log;
use crate::values::{Buffer, Values};

/// A struct of more bytes than this is not searched for padding.
const MAX_RECORD: u64 = 1 << 14;
/// The number of `a0` among the integer registers, and of `fa0` among the float registers.
const RESULT_REGISTER: u8 = 10;

struct Entry {
    note: Note,
    position: Position,
    /// How many inputs the log had before the note.
    inputs: usize,
}

/// All the notes up to the frontier, oldest first.
#[derive(Default)]
pub(super) struct Notes(Vec<Entry>);

/// The notes of a dropped future that still hold, each with the number of that future's inputs that came before it.
pub(crate) struct DroppedNotes(VecDeque<(usize, Note)>);

impl Notes {
    /// Counts the inputs before a position, which is not before the last note.
    fn inputs_before(&self, log: &dyn Log, position: Position) -> usize {
        let (since, known) = self.0.last().map_or((Position::default(), 0), |last| (last.position, last.inputs));
        known + log.inputs_before(position).take_while(|(after, _)| *after > since).count()
    }

    /// Keeps a note that is given at the frontier.
    pub fn add(&mut self, log: &dyn Log, note: Note) {
        let position = log.position();
        self.0.push(Entry { note, position, inputs: self.inputs_before(log, position) });
    }

    pub fn with_positions(&self) -> Vec<(Position, &Note)> {
        self.0.iter().map(|entry| (entry.position, &entry.note)).collect()
    }

    /// Takes out the notes after a position. Those about buffers are returned, since the script still holds its
    /// buffers.
    pub fn drop_after(&mut self, log: &dyn Log, position: Position) -> DroppedNotes {
        let dropped = self.0.split_off(self.0.partition_point(|entry| entry.position <= position));
        let kept_inputs = self.inputs_before(log, position);
        let about_buffers = dropped.into_iter().filter(|entry| !matches!(entry.note, Note::Result { .. }));
        DroppedNotes(about_buffers.map(|entry| (entry.inputs - kept_inputs, entry.note)).collect())
    }

    /// Puts back the dropped notes that came after no more than `inputs` of the dropped inputs.
    pub fn restore(&mut self, log: &dyn Log, dropped: &mut DroppedNotes, inputs: usize) {
        while let Some((_, note)) = dropped.0.pop_front_if(|(before, _)| *before <= inputs) {
            self.add(log, note);
        }
    }
}

fn float_format(dtype: DType) -> Option<Format> {
    match dtype {
        DType::F16 => Some(Format::HALF),
        DType::Bf16 => Some(Format::BFLOAT16),
        DType::F32 => Some(Format::SINGLE),
        DType::F64 => Some(Format::DOUBLE),
        _ => None,
    }
}

/// Makes the note for a new buffer. One that `is_placed` lies in memory that the program already has.
pub(super) fn about_buffer(buffer: &Buffer, purpose: Purpose, slack: u64, is_placed: bool) -> Note {
    // The innermost dimensions that leave no gaps are merged into one contiguous run.
    let mut run = buffer.element_size();
    let mut outer = buffer.dimensions();
    while let Some(&(count, stride)) = outer.first()
        && stride == run
    {
        run *= count;
        outer.remove(0);
    }
    Note::Buffer(kscript_analysis::Buffer {
        purpose,
        bytes: buffer.bytes(),
        slack,
        run,
        outer,
        format: float_format(buffer.dtype),
        is_placed,
        core: buffer.core(),
    })
}

/// Makes the notes for a launch. Its signature says where a buffer of structs has padding, and where its result will
/// be.
pub(super) fn about_launch(values: &Values, signature: &Signature, arguments: &[Data]) -> Vec<Note> {
    let mut notes = Vec::new();
    for ((_, ty), argument) in signature.parameters.iter().zip(arguments) {
        if let (Kind::Pointer { target, .. }, &Data::Address(address)) = (&ty.kind, argument)
            && let Some(buffer) = values.buffers().newest(|buffer| buffer.address.0 == address)
        {
            notes.extend(about_padding(values.symbols(), buffer, target));
        }
    }
    if let Some(dtype) = signature.result.dtype() {
        let is_in_float_register = dtype.is_float() && dtype.size() as u64 <= values.program().image().float_abi_bytes;
        let (register, register_size) = match is_in_float_register {
            true => (Register::F(RESULT_REGISTER), 8),
            false => (Register::X(RESULT_REGISTER), values.target_ref().xlen().bytes()),
        };
        let size = dtype.size().min(register_size);
        notes.push(Note::Result { register, size, format: float_format(dtype).filter(|_| size == dtype.size()) });
    }
    notes
}

fn about_padding(symbols: &Symbols, buffer: &Buffer, element: &Rc<Type>) -> Option<Note> {
    let size = element.fixed_size().filter(|&size| size <= MAX_RECORD)?;
    let is_padding: Vec<_> = (0..size).map(|offset| symbols.may_be_padding(element, offset)).collect();
    is_padding.contains(&true).then(|| Note::Padding { bytes: buffer.bytes(), is_padding })
}

#[cfg(test)]
mod tests {
    use kscript_machine::{Config, CoreId, Image};

    use super::*;
    use crate::target::fake::{asm, elf};
    use crate::target::{Replaying, Simulator, State};

    #[test]
    fn a_dropped_note_comes_back_between_the_same_inputs_unless_it_is_about_a_result() {
        let image = Image::parse(elf(&[asm::RET]).into()).unwrap();
        let target = &mut Simulator::new(&image, Config::default()).unwrap();
        let input =
            |target: &mut Simulator| target.set_register(CoreId(0), Register::X(5), target.position().time.0).unwrap();
        let padding = || Note::Padding { bytes: 0..1, is_padding: vec![true] };
        let mut notes = Notes::default();

        input(target);
        notes.add(target, padding());
        let from = target.position();
        input(target);
        notes.add(target, Note::Result { register: Register::X(10), size: 8, format: None });
        input(target);
        notes.add(target, padding());

        target.seek(from);
        target.drop_future();
        let mut dropped = notes.drop_after(target, from);
        notes.restore(target, &mut dropped, 1);
        assert_eq!(notes.with_positions().len(), 1);
        notes.restore(target, &mut dropped, 2);
        assert!(matches!(notes.with_positions()[..], [(_, Note::Padding { .. }), (_, Note::Padding { .. })]));
    }
}
