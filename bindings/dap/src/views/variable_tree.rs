//! The tree that the editor's variables pane shows: which children a scope or a value has. It does not know JSON.

use kscript_debugger::{Debugger, Frame, Handle, Register, Result};

/// A value that the editor shows.
pub(super) struct Variable {
    pub handle: Handle,
    /// A C expression for the value, by which it can be assigned or put in the watch pane. Some values have none.
    pub expression: Option<String>,
}

/// Something that the editor can expand.
pub(super) enum Node {
    Locals(Frame),
    Registers(Frame, Vec<Register>),
    Value(Variable),
}

impl Node {
    /// Lists the node's children. Of an array it lists at most `count` elements, from the index `start` on.
    pub fn children(&self, debugger: &mut Debugger, start: u64, count: u64) -> Result<Vec<Variable>> {
        match self {
            Self::Locals(frame) => locals(debugger, frame),
            Self::Registers(frame, registers) => {
                Ok(registers.iter().filter_map(|&register| register_variable(debugger, frame, register)).collect())
            }
            Self::Value(parent) => members(debugger, parent, start, count),
        }
    }
}

/// Lists a frame's parameters and local variables. After a step out, the value that was returned comes first.
fn locals(debugger: &mut Debugger, frame: &Frame) -> Result<Vec<Variable>> {
    let parameters = debugger.variables(frame, true)?;
    let handles = [parameters, debugger.variables(frame, false)?].concat();
    let mut variables = Vec::new();
    for handle in &handles {
        // If several variables have one name, that name means the innermost. The others have no expression.
        let is_unique = handles.iter().filter(|other| other.name == handle.name).count() == 1;
        let is_visible = is_unique
            || debugger.value(Some(frame), &handle.name).is_ok_and(|found| found.address() == handle.address());
        variables.push(Variable { handle: handle.clone(), expression: is_visible.then(|| handle.name.clone()) });
    }
    if let Some(mut handle) = debugger.returned()
        && frame.index == 0
        && frame.core == debugger.focus()
    {
        handle.name = format!("{} returned", handle.name);
        variables.insert(0, Variable { handle, expression: None });
    }
    Ok(variables)
}

/// Reads a register, and names it without the `$` that its expression has.
fn register_variable(debugger: &mut Debugger, frame: &Frame, register: Register) -> Option<Variable> {
    let mut handle = debugger.value(Some(frame), &format!("${register}")).ok()?;
    let expression = std::mem::replace(&mut handle.name, register.to_string());
    Some(Variable { handle, expression: Some(expression) })
}

fn members(debugger: &mut Debugger, parent: &Variable, start: u64, count: u64) -> Result<Vec<Variable>> {
    let handles: Vec<_> = match debugger.length(&parent.handle)? {
        Some(length) => {
            let end = length.min(start.saturating_add(count));
            (start..end).map(|index| debugger.element(&parent.handle, index)).collect::<Result<_>>()?
        }
        None => debugger.children(&parent.handle)?,
    };
    let with_expression = |handle: Handle| {
        let expression = parent.expression.as_ref().map(|parent| child_expression(parent, &handle.name));
        Variable { handle, expression }
    };
    Ok(handles.into_iter().map(with_expression).collect())
}

/// Makes the expression for a child from its parent's expression and its own name.
fn child_expression(parent: &str, child: &str) -> String {
    let binds_tightly = parent.split(['.', '[', ']']).all(|part| part.is_empty() || is_identifier(part));
    let operand = if binds_tightly { parent.to_owned() } else { format!("({parent})") };
    match child {
        "*" => format!("*{operand}"),
        _ if child.starts_with('[') => format!("{operand}{child}"),
        _ if is_identifier(child) => format!("{operand}.{child}"),
        // A base class or an anonymous member has no expression of its own, and its members are its parent's.
        _ => parent.to_owned(),
    }
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || "_$:".contains(letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_has_brackets_only_where_c_needs_them() {
        for (parent, child, expected) in [
            ("a.b[1]", "c", "a.b[1].c"),
            ("ns::p", "*", "*ns::p"),
            ("*p", "x", "(*p).x"),
            ("p + 1", "[2]", "(p + 1)[2]"),
            ("*p", "<Base>", "*p"),
        ] {
            assert_eq!(child_expression(parent, child), expected);
        }
    }
}
