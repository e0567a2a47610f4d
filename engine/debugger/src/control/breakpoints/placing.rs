//! Turns what the user asked to break at or to watch into addresses. It sets nothing in the target.

use kscript_machine::{Address, Watch};
use kscript_symbols::Scope;

use super::breakpoint::{Breakpoint, Placement, Trigger};
use super::condition;
use super::owner::Owner;
use crate::error::{Result, refuse};
use crate::history::Timeline;
use crate::program::Where;
use crate::stack::Frame;
use crate::target::Target;
use crate::values::{Buffer, Values, code};

/// The memory that a watchpoint is to watch.
pub enum Watched<'a> {
    Expression(&'a str),
    Buffer(&'a Buffer),
    /// This is a start and a size.
    Range(Address, u64),
    /// This is the name that messages will use, with a start and a size.
    Named(&'a str, Address, u64),
}

/// Makes a breakpoint at every copy of a place in which its condition compiles.
///
/// The instances of a template, and what an optimiser left of an inlined call, need not have the same variables. So a
/// copy in which the condition fails is left out with a warning, unless it fails in all.
pub(super) fn breakpoint(timeline: &mut Timeline, place: Where, trigger: Trigger) -> Result<Breakpoint> {
    let values = timeline.values();
    let program = values.program();
    let mut sites = Vec::new();
    let mut failures = Vec::new();
    for scope in code::resolve(values, &place)? {
        match trigger.condition.as_ref().map(|text| condition::compile(values, scope, text)).transpose() {
            Ok(condition) => sites.push((scope, condition)),
            Err(error) => failures.push((scope, error)),
        }
    }
    for (scope, error) in failures {
        if sites.is_empty() {
            return Err(error);
        }
        let (copy, error) = (program.code_name(Address(scope.pc)), error.to_string());
        timeline.warn(&format!("the copy at {copy} is left out: {}", error.lines().next().unwrap_or_default()))?;
    }
    let what = match place {
        Where::Named(text) => text.to_owned(),
        Where::Address(address) => address.to_string(),
    };
    Ok(Breakpoint::new(what, trigger, Placement::Code(sites)))
}

/// Makes a breakpoint at any mapped address, which need not be code.
pub(super) fn bare_breakpoint(target: &dyn Target, address: Address) -> Result<Breakpoint> {
    const SHORTEST_INSTRUCTION: u64 = 2;
    target.check_mapped(address, SHORTEST_INSTRUCTION)?;
    Ok(Breakpoint::new(address.to_string(), Trigger::default(), Placement::Code(vec![(Scope::at(address.0), None)])))
}

pub(super) fn watchpoint(
    values: &mut Values,
    watched: Watched,
    reads: bool,
    writes: bool,
    trigger: Trigger,
) -> Result<Breakpoint> {
    let frame = values.stacks().focused_frame()?;
    let (what, start, size) = match watched {
        Watched::Buffer(buffer) => (buffer.name.to_string(), buffer.address, buffer.span),
        Watched::Range(start, size) => (start.to_string(), start, size),
        Watched::Named(name, start, size) => (name.to_owned(), start, size),
        Watched::Expression(text) => {
            let (start, size) = memory_of(values, frame.as_ref(), text)?;
            (text.to_owned(), start, size)
        }
    };
    if size == 0 {
        return refuse!("`{what}` has no bytes to watch");
    }
    values.target().check_mapped(start, size).map_err(|error| error.within(format!("cannot watch `{what}`")))?;
    let owner = Owner::of(values.stacks(), start, frame.as_ref())?;
    if let Some(text) = &trigger.condition {
        condition::check_for_watch(values, owner.and_then(|owner| owner.scope()), text)?;
    }
    Ok(Breakpoint::new(what, trigger, Placement::Memory { watch: Watch { start, size, reads, writes }, owner }))
}

/// Returns the start and the size of the memory that an expression names.
fn memory_of(values: &mut Values, frame: Option<&Frame>, text: &str) -> Result<(Address, u64)> {
    let mut handle = values.value(frame, text)?;
    // `&x` and `p + 1` are not in memory themselves, so they mean what they point at.
    if handle.is_pointer() && values.space(&handle).is_none() {
        handle = values.value(frame, &format!("*({text})"))?;
    }
    let Some(start) = handle.address() else {
        let is_in_prologue =
            frame.is_some_and(|frame| values.symbols().body_at(frame.pc.0).is_some_and(|body| body != frame.pc.0));
        return if is_in_prologue {
            refuse!("`{text}` is not in memory yet: step once, for the function to set up its frame")
        } else {
            refuse!("`{text}` is not in memory, so it cannot be watched")
        };
    };
    match handle.value().place.bit_field_size() {
        Some(size) => Ok((start, size)),
        None => Ok((start, values.size(&handle)?)),
    }
}
