//! Finds the code that the user means, which may depend on an expression or on the focused frame.
//!
//! The syntax of a place and the disassembly itself are in [`crate::program`].

use kscript_machine::{Address, RegionKind};
use kscript_symbols::Scope;

use super::evaluator::Values;
use super::memory::evaluate_address;
use crate::error::{Result, refuse};
use crate::program::code::{Instruction, disassemble_range};
use crate::program::{Location, Where};

const MAX_INSTRUCTIONS: u64 = 1 << 20;
/// The number of instructions that are disassembled where no symbol says how long the function is.
const DEFAULT_INSTRUCTIONS: u64 = 16;

/// Returns every copy of a place in the code. There is at least one.
pub(crate) fn resolve(values: &mut Values, place: &Where) -> Result<Vec<Scope>> {
    let program = values.program();
    let address = match place {
        Where::Address(address) => *address,
        Where::Named(text) => match Location::find(text, program.symbols(), program.sources())? {
            Location::Sites(sites) => return Ok(sites),
            Location::Expression(text) => evaluate_address(values, text)?,
        },
    };
    let is_executable = matches!(
        values.target_ref().region_at(values.focus(), address),
        Some(RegionKind::Segment { execute: true, .. } | RegionKind::Mapping { execute: true, .. })
    );
    if address.0 % 2 != 0 || !(is_executable || program.symbols().is_code(address.0)) {
        return refuse!("there is no instruction at {:#x}; a line is written `file:line`", address.0);
    }
    Ok(vec![Scope::at(address.0)])
}

/// Disassembles `count` instructions from a place on, or else the whole function there. The default place is the
/// focused frame's.
pub(crate) fn disassemble(values: &mut Values, place: Option<Where>, count: Option<u64>) -> Result<Vec<Instruction>> {
    if count.is_some_and(|count| count > MAX_INSTRUCTIONS) {
        return refuse!("at most {MAX_INSTRUCTIONS} instructions are disassembled at once");
    }
    let (program, core) = (values.program(), values.focus());
    let frame = if place.is_none() { values.stacks().focused_frame()? } else { None };
    let start = match (place, &frame) {
        (Some(Where::Address(address)), _) => address,
        (Some(Where::Named(name)), _) if let Ok(entry) = program.symbols().entry_of(name.trim()) => Address(entry),
        (Some(place), _) => Address(resolve(values, &place)?[0].pc),
        (None, Some(frame)) => frame.pc,
        (None, None) if values.has_launched() => Address(values.target().pc(core)?),
        (None, None) => return refuse!("nothing has been launched: name a function or an address"),
    };
    // An outer frame's pc is a return address, which may lie past the end of its function.
    let function = program.symbols().symbol_at(frame.map_or(start.0, |frame| frame.scope().pc));
    let (code, count) = match function.filter(|function| function.size > 0 && count.is_none()) {
        Some(function) => (function.address..function.address.saturating_add(function.size), MAX_INSTRUCTIONS),
        None => (start.0..u64::MAX, count.unwrap_or(DEFAULT_INSTRUCTIONS)),
    };
    disassemble_range(values.target(), program, core, code, count)
}
