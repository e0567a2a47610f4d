//! Turns what the user asked to break at or to watch into addresses. It sets nothing in the target.

use kscript_machine::{Address, CoreId, Watch};
use kscript_symbols::Scope;

use super::breakpoint::{Breakpoint, CodeSite, Holder, Placement, Trigger};
use super::condition;
use super::owner::Owner;
use super::search::{Found, Search, may_come_later};
use crate::error::{Result, refuse};
use crate::program::{Location, Program, Where};
use crate::stack::Frame;
use crate::target::{Lineage, Target};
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

/// Finds every copy of a place in which a condition compiles. A name or a line comes with the search that is to go on
/// in later libraries, and may have no copy yet if the program is dynamically linked.
///
/// The instances of a template, and what an optimiser left of an inlined call, need not have the same variables. So a
/// copy in which the condition fails is left out, unless it fails in all.
pub(super) fn find(values: &mut Values, place: &Where, condition: Option<&str>) -> Result<(Found, Option<Search>)> {
    let programs = values.stacks().programs();
    let (mut found, mut search) = (Found::default(), None);
    match *place {
        Where::Named(text) if !Location::is_expression(text)? => {
            found = search.insert(Search::default()).go_on(programs, text, condition);
            if found.sites.is_empty() && found.failures.is_empty() {
                let program = values.program();
                if let Err(error) = Location::find(text, program.symbols(), program.sources())
                    && found.resolvers.is_empty()
                    && !(programs.all().any(Program::is_dynamic) && may_come_later(program, &error))
                {
                    return Err(error);
                }
                condition.map_or(Ok(()), |text| condition::check_early(program, None, text))?;
            }
        }
        _ => {
            let program = values.program();
            for scope in code::resolve(values, place)? {
                found.add(program, Holder { program: program.id(), object: None }, scope, condition);
            }
        }
    }
    if found.sites.is_empty() && !found.failures.is_empty() {
        return Err(found.failures.swap_remove(0).1);
    }
    Ok((found, search))
}

/// Makes a breakpoint at any mapped address, which need not be code.
pub(super) fn bare_breakpoint(target: &dyn Target, core: CoreId, address: Address) -> Result<Breakpoint> {
    const SHORTEST_INSTRUCTION: u64 = 2;
    target.check_mapped(core, address, SHORTEST_INSTRUCTION)?;
    let site = CodeSite { holder: None, scope: Scope::at(address.0), condition: None };
    Ok(Breakpoint::new(address.to_string(), Trigger::default(), Placement::Code(vec![site])))
}

pub(super) fn watchpoint(
    values: &mut Values,
    watched: Watched,
    reads: bool,
    writes: bool,
    trigger: Trigger,
) -> Result<Breakpoint> {
    let frame = values.stacks().focused_frame()?;
    let core = if let Watched::Buffer(buffer) = watched { buffer.core() } else { values.focus() };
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
    values.target().check_mapped(core, start, size).map_err(|error| error.within(format!("cannot watch `{what}`")))?;
    let owner = Owner::of(values.stacks(), start, frame.as_ref())?;
    if let Some(text) = &trigger.condition {
        condition::check_early(values.program(), owner.and_then(|owner| owner.scope()), text)?;
    }
    let lineage = Lineage::of_memory(values.target_ref(), owner.map_or(core, |owner| owner.core()));
    Ok(Breakpoint::new(
        what,
        trigger,
        Placement::Memory { watch: Watch { start, size, reads, writes }, owner, lineage },
    ))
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
