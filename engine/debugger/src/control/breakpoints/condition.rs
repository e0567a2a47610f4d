//! Compiles the conditions of breakpoints and watchpoints, and tests them. It counts no hits.

use std::rc::Rc;

use kscript_machine::{Address, CoreId, Guard};
use kscript_symbols::{Expression, Inspector, Scope, Symbols};

use super::owner::Owner;
use crate::error::{Error, Result};
use crate::program::Program;
use crate::stack::{Activation, Frame, FrameContext};
use crate::values::{self, Values};

/// Says whether a trigger's list of cores takes in a core. An empty list takes in every core.
#[inline]
pub(super) fn includes(cores: &[CoreId], core: CoreId) -> bool {
    cores.is_empty() || cores.contains(&core)
}

pub(super) fn compile_in(program: &Program, scope: Scope, text: &str) -> Result<Rc<Expression>> {
    checked(values::compile_in(program, scope, text)?, text)
}

/// Compiles a condition in the program that a core runs, and keeps it for the next hit.
fn compile(values: &mut Values, core: CoreId, scope: Scope, text: &str) -> Result<Rc<Expression>> {
    checked(values.compile(core, scope, text)?, text)
}

fn checked(condition: Rc<Expression>, text: &str) -> Result<Rc<Expression>> {
    if condition.assigns() {
        Err(Error::ConditionAssigns(text.to_owned()))
    } else if condition.ty().dtype().is_none() {
        Err(Error::ConditionIsNoNumber { text: text.to_owned(), type_name: condition.ty().name.to_string() })
    } else {
        Ok(condition)
    }
}

/// Checks a new condition as far as is possible. Its names can be judged only if its `scope` is known. Otherwise they
/// are those of whichever frame makes a watched access, or of a library that is still to come.
pub(super) fn check_early(program: &Program, scope: Option<Scope>, text: &str) -> Result<()> {
    let Err(error) = compile_in(program, scope.unwrap_or(Scope::GLOBAL), text) else { return Ok(()) };
    let is_wrong_anywhere = matches!(
        error,
        Error::ConditionAssigns(_)
            | Error::ConditionIsNoNumber { .. }
            | Error::Symbols(kscript_symbols::Error::Syntax { .. })
    );
    if scope.is_some() || is_wrong_anywhere { Err(error) } else { Ok(()) }
}

/// Says whether a watchpoint's owner is still on the stack, and its condition holds, after an access by `core`.
pub(super) fn watch_applies(
    values: &mut Values,
    owner: Option<Owner>,
    condition: Option<&str>,
    core: CoreId,
) -> Result<bool> {
    if let Some(owner) = owner {
        let Some(activation) = owner.activation(values.stacks())? else { return Ok(false) };
        if let Some((scope, text)) = owner.scope().zip(condition) {
            let compiled = compile(values, owner.core(), Scope { pc: activation.lookup_pc(), ..scope }, text)?;
            return values.inspect(owner.core(), &activation, |inspector| compiled.test(inspector));
        }
    }
    let Some(text) = condition else { return Ok(true) };
    let frame = values.stacks().place(core)?;
    // Only now can it be seen whether the text is a condition in this frame.
    compile(values, core, frame.as_ref().map_or(Scope::GLOBAL, Frame::scope), text)?;
    values.with_expression(frame.as_ref(), text, Expression::test)
}

/// Says which hits at an address one breakpoint may want.
pub(super) struct Filter {
    pub cores: Vec<CoreId>,
    pub condition: Option<Rc<Expression>>,
    /// The symbols that the condition was compiled with.
    pub symbols: Rc<Symbols>,
}

/// Makes a test that a target can run without pausing, which passes a hit if any of the filters does.
///
/// A condition that fails to run passes too, so that its error is reported at the pause.
pub(super) fn guard(address: Address, filters: Vec<Filter>) -> Guard {
    let activation = Activation::innermost(address.0);
    Rc::new(move |mut arrival| {
        let core = arrival.core();
        filters.iter().any(|Filter { cores, condition, symbols }| {
            let holds = |condition: &Expression| {
                let context = &mut FrameContext::new(&mut arrival, symbols, core, &activation);
                condition.test(&mut Inspector::new(symbols, context)).unwrap_or(true)
            };
            includes(cores, core) && condition.as_deref().is_none_or(holds)
        })
    })
}
