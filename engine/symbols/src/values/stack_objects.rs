//! Lists where a function keeps its arrays and records on the stack, without a stopped frame.
//!
//! Compilers locate a variable from `sp`, from the frame pointer or from the canonical frame address (CFA), and may add
//! multiples of VLEN. So each location is evaluated in an imaginary frame, whose two pointers are too far apart to be
//! confused, and the result is measured from whichever is near.

use std::rc::Rc;

use crate::base::context::{Context, register};
use crate::base::error::{Absence, Error, Result};
use crate::dwarf::code::frames::Frame;
use crate::dwarf::code::variables::Variable;
use crate::dwarf::location::compiled::Location;
use crate::objects::object_file::ObjectFile;
use crate::program::Program;
use crate::types::model::{Kind, Type};

const FRAME_POINTER: u16 = 8;
const IMAGINARY_SP: u64 = 0x2000_0000;
const IMAGINARY_FRAME_POINTER: u64 = 0xa000_0000;
/// A variable further than this from both of the frame's pointers is not on the stack.
const MAX_DISTANCE: u64 = 0x1000_0000;

/// What the offset of a [`StackObject`] is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StackBase {
    /// The canonical frame address is what `sp` was when the function was entered.
    Cfa,
    /// The frame's own `sp` is the base where a function has realigned its stack.
    StackPointer,
}

/// An array, a struct or a union in a stack frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackObject {
    pub name: Rc<str>,
    pub base: StackBase,
    pub offset: i64,
    pub size: u64,
    /// An array has the size of its innermost elements here.
    pub element_size: Option<u64>,
}

impl StackObject {
    fn end(&self) -> i64 {
        self.offset + self.size as i64
    }
}

/// Lists the aggregates that are in scope at `pc`, in its function and in the calls that are inlined there.
///
/// A compiler gives one slot to variables whose lives do not overlap, and it moves instructions out of their scopes. So
/// an object is widened to cover every variable of the function that shares any of its bytes. Before its declaration's
/// line it is left out, since a temporary with no name may have its slot.
pub(crate) fn at(program: &Program, pc: u64, vlenb: u64) -> Vec<StackObject> {
    let Some(file) = program.objects().at(pc).described() else { return Vec::new() };
    let Some(function) = file.index().function_at(pc) else { return Vec::new() };
    let mut frame = ImaginaryFrame { file, pc, vlenb };
    let mut found = Vec::new();
    let (path, frames) = (function.path(pc), file.frames().at(pc));
    for block in function.all() {
        // This says how far the block's own function has come, if the block is in scope.
        let depth = path.iter().position(|open| open.die == block.die);
        let reached =
            depth.and_then(|depth| frames.get(path[depth + 1..].iter().filter(|inner| inner.is_frame).count()));
        for variable in file.variables().of_block(block).iter() {
            let is_live = reached.is_some_and(|reached| is_declared_by(file, variable, reached));
            found.extend(frame.measure(program, variable, is_live));
        }
    }
    merge(found)
}

/// Tells whether a frame has come to a variable's declaration. Code from another file counts as coming after it.
fn is_declared_by(file: &ObjectFile, variable: &Variable, frame: &Frame) -> bool {
    let (reached_file, reached_line, _) = frame.blamed();
    let position = reached_file.zip(reached_line);
    let declaration = file.files().declaration_of(variable.die);
    position
        .zip(declaration)
        .is_some_and(|((file, line), (own_file, own_line))| file.path != own_file.path || own_line <= line.into())
}

fn element_size(ty: &Type) -> Option<u64> {
    let Kind::Array { element, .. } = &ty.kind else { return None };
    element_size(element).or(element.fixed_size())
}

struct Candidate {
    object: StackObject,
    /// The variable is an aggregate, and is in scope.
    is_wanted: bool,
}

/// Joins the candidates that overlap, and keeps the results that hold a wanted one. The first of those gives the name.
fn merge(mut candidates: Vec<Candidate>) -> Vec<StackObject> {
    candidates.sort_by_key(|it| (it.object.base, it.object.offset, std::cmp::Reverse(it.object.size)));
    let mut merged: Vec<Candidate> = Vec::new();
    for next in candidates {
        match merged.last_mut() {
            Some(last) if last.object.base == next.object.base && next.object.offset < last.object.end() => {
                last.object.size = (last.object.end().max(next.object.end()) - last.object.offset) as u64;
                if next.is_wanted && !last.is_wanted {
                    last.object.name = next.object.name;
                    last.object.element_size = next.object.element_size;
                    last.is_wanted = true;
                }
            }
            _ => merged.push(next),
        }
    }
    merged.into_iter().filter(|it| it.is_wanted).map(|it| it.object).collect()
}

/// A frame that has its two pointers and VLEN, and nothing else.
struct ImaginaryFrame<'a> {
    file: &'a ObjectFile,
    pc: u64,
    vlenb: u64,
}

impl ImaginaryFrame<'_> {
    fn measure(&mut self, program: &Program, variable: &Variable, is_live: bool) -> Option<Candidate> {
        let location = self.file.locations().of_variable(variable.die, self.pc).ok()?;
        if matches!(location, Location::Fixed(_)) {
            return None;
        }
        let address = program.evaluator().evaluate(&location, self).ok()?.address()?;
        let ty = program.types().type_of(variable.die).ok()?;
        let size = ty.size_at(self.vlenb).filter(|size| (1..MAX_DISTANCE).contains(size))?;
        let bases = [(StackBase::Cfa, self.cfa().ok()?), (StackBase::StackPointer, IMAGINARY_SP)];
        let (base, origin) = bases.into_iter().find(|(_, origin)| origin.abs_diff(address) < MAX_DISTANCE)?;
        let offset = address.wrapping_sub(origin) as i64;
        let is_aggregate = matches!(ty.kind, Kind::Array { .. } | Kind::Record { .. }) && !ty.is_scalable();
        let object = StackObject { name: variable.name.clone(), base, offset, size, element_size: element_size(&ty) };
        Some(Candidate { object, is_wanted: is_aggregate && is_live })
    }
}

fn absent<T>() -> Result<T> {
    Err(Error::unavailable(Absence::NotSaved))
}

impl Context for ImaginaryFrame<'_> {
    fn register(&mut self, number: u16) -> Result<Option<u64>> {
        Ok(match number {
            register::SP => Some(IMAGINARY_SP),
            FRAME_POINTER => Some(IMAGINARY_FRAME_POINTER),
            register::VLENB => Some(self.vlenb),
            _ => None,
        })
    }

    fn set_register(&mut self, _number: u16, _value: u64) -> Result<()> {
        absent()
    }

    fn read_vectors(&mut self, _first: u16, _offset: u64, _bytes: &mut [u8]) -> Result<bool> {
        absent()
    }

    fn write_vectors(&mut self, _first: u16, _offset: u64, _bytes: &[u8]) -> Result<()> {
        absent()
    }

    fn read(&mut self, _address: u64, _bytes: &mut [u8]) -> Result<()> {
        absent()
    }

    fn write(&mut self, _address: u64, _bytes: &[u8]) -> Result<()> {
        absent()
    }

    fn cfa(&mut self) -> Result<u64> {
        self.file.unwinder().cfa(self)?.map_or_else(absent, Ok)
    }

    fn pc(&self) -> u64 {
        self.pc
    }

    fn in_caller(&mut self, _work: &mut dyn FnMut(&mut dyn Context) -> Option<u64>) -> Option<u64> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_that_share_a_slot_become_one_object_under_the_name_in_scope() {
        let object = |name: &str, offset, size| StackObject {
            name: name.into(),
            base: StackBase::Cfa,
            offset,
            size,
            element_size: None,
        };
        let candidates = [
            (object("gone", -96, 64), false),
            (object("small", -96, 16), true),
            (object("next", -32, 8), true),
            (object("scalar", -24, 4), false),
        ];
        let merged = merge(candidates.into_iter().map(|(object, is_wanted)| Candidate { object, is_wanted }).collect());
        assert_eq!(merged, [object("small", -96, 64), object("next", -32, 8)]);
    }
}
