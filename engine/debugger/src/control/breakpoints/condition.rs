//! Compiles the conditions of breakpoints and watchpoints, and tests them. It counts no hits.

use std::rc::Rc;

use kscript_machine::{Address, CoreId, Guard};
use kscript_symbols::{Expression, Inspector, Scope, Symbols};

use super::owner::Owner;
use crate::error::{Error, Result};
use crate::stack::{Activation, Frame, FrameContext};
use crate::values::Values;

/// Says whether a trigger's list of cores takes in a core. An empty list takes in every core.
#[inline]
pub(super) fn includes(cores: &[CoreId], core: CoreId) -> bool {
    cores.is_empty() || cores.contains(&core)
}

pub(super) fn compile(values: &mut Values, scope: Scope, text: &str) -> Result<Rc<Expression>> {
    let condition = values.compile(scope, text)?;
    if condition.assigns() {
        Err(Error::ConditionAssigns(text.to_owned()))
    } else if condition.ty().dtype().is_none() {
        Err(Error::ConditionIsNoNumber { text: text.to_owned(), type_name: condition.ty().name.to_string() })
    } else {
        Ok(condition)
    }
}

/// Checks a new watchpoint's condition as far as is possible. Its names can be judged only if its `scope` is known.
/// Otherwise they are those of whichever frame makes the access.
pub(super) fn check_for_watch(values: &mut Values, scope: Option<Scope>, text: &str) -> Result<()> {
    let Err(error) = compile(values, scope.unwrap_or(Scope::GLOBAL), text) else { return Ok(()) };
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
            let compiled = compile(values, Scope { pc: activation.lookup_pc(), ..scope }, text)?;
            return values.inspect(owner.core(), &activation, |inspector| compiled.test(inspector));
        }
    }
    let Some(text) = condition else { return Ok(true) };
    let frame = values.stacks().place(core)?;
    // Only now can it be seen whether the text is a condition in this frame.
    compile(values, frame.as_ref().map_or(Scope::GLOBAL, Frame::scope), text)?;
    values.with_expression(frame.as_ref(), text, Expression::test)
}

/// The cores and the compiled condition of one breakpoint at an address.
pub(super) type Filter = (Vec<CoreId>, Option<Rc<Expression>>);

/// Makes a test that a target can run without pausing, which passes a hit if any of the filters does.
///
/// A condition that fails to run passes too, so that its error is reported at the pause.
pub(super) fn guard(symbols: Rc<Symbols>, address: Address, filters: Vec<Filter>) -> Guard {
    let activation = Activation::innermost(address.0);
    Rc::new(move |mut arrival| {
        let core = arrival.core();
        let context = &mut FrameContext::new(&mut arrival, &symbols, core, &activation);
        let mut holds = |condition: &Expression| condition.test(&mut Inspector::new(&symbols, context)).unwrap_or(true);
        filters.iter().any(|(cores, condition)| includes(cores, core) && condition.as_deref().is_none_or(&mut holds))
    })
}
