//! Answers the editor's requests for scopes, variables and expressions, and keeps the numbers by which it expands them.

use kscript_api::Session;
use kscript_debugger::{Base, Data, Frame, Handle, Register, Style, printable};
use serde_json::{Value, json};

use super::stack::Stack;
use super::variable_tree::{Node, Variable};
use crate::protocol::{Answer, Client, Event, Fields, Outbox, References, Refusal, Result};

/// The most elements in one answer. An editor asks for a long array in pages.
const MAX_CHILDREN: u64 = 10_000;
/// How many elements of an array its own line shows.
const PREVIEW_LENGTH: u64 = 32;

pub(crate) struct Variables {
    session: Session,
    client: Client,
    outbox: Outbox,
    /// The expandable things that the editor has been given since the program last moved.
    nodes: References<Node>,
}

impl Variables {
    pub fn new(session: Session, client: Client, outbox: Outbox) -> Self {
        Self { session, client, outbox, nodes: References::new() }
    }

    pub fn forget_references(&mut self) {
        self.nodes.clear();
    }

    /// Answers `scopes` with a frame's locals and its banks of registers.
    pub fn scopes(&mut self, arguments: &Value, stack: &Stack) -> Answer {
        arguments.unsigned("frameId")?;
        let frame = stack.select_frame(arguments)?.ok_or("there is no such frame")?;
        let mut scopes = vec![self.scope("Locals", "locals", Node::Locals(frame.clone()))];
        for (name, registers) in register_banks() {
            // A remote target may lack a bank. The third register is the first that is an ordinary one in every bank.
            if self.session.debugger().raw_register(frame.core, registers[2]).is_ok() {
                scopes.push(self.scope(name, "registers", Node::Registers(frame.clone(), registers)));
            }
        }
        Ok(json!({ "scopes": scopes }))
    }

    fn scope(&mut self, name: &str, hint: &str, node: Node) -> Value {
        json!({ "name": name, "presentationHint": hint, "variablesReference": self.nodes.add(node), "expensive": false })
    }

    /// Answers `variables` with the children of a scope or a value.
    pub fn list(&mut self, arguments: &Value) -> Answer {
        let start = arguments["start"].as_u64().unwrap_or(0);
        let count = match arguments["count"].as_u64() {
            None | Some(0) => MAX_CHILDREN,
            Some(count) => count.min(MAX_CHILDREN),
        };
        let mut variables = Vec::new();
        for child in self.children(arguments.unsigned("variablesReference")?, start, count)? {
            let is_element = child.handle.name.starts_with('[');
            let filter_that_excludes = if is_element { "named" } else { "indexed" };
            if arguments["filter"] == filter_that_excludes {
                continue;
            }
            let name = printable(&child.handle.name);
            let expression = child.expression.clone();
            let mut variable = self.describe(child, "value", arguments);
            variable["name"] = name.into();
            variable["evaluateName"] = expression.into();
            variables.push(variable);
        }
        Ok(json!({ "variables": variables }))
    }

    /// Answers `evaluate` with the value of a C expression.
    pub fn evaluate(&mut self, arguments: &Value, stack: &Stack) -> Answer {
        let frame = stack.select_frame(arguments)?;
        let expression = arguments.text("expression")?;
        // The editor evaluates a hover or a watch unasked, so those must not change the program.
        let is_automatic = matches!(arguments["context"].as_str(), Some("hover" | "watch"));
        if is_automatic && self.session.debugger().assigns(frame.as_ref(), expression)? {
            return Err("this expression assigns, so it is not evaluated here".into());
        }
        let handle = self.session.debugger().value(frame.as_ref(), expression)?;
        self.warn_if_past_changed()?;
        Ok(self.describe(Variable { handle, expression: Some(expression.to_owned()) }, "result", arguments))
    }

    pub fn set_variable(&mut self, arguments: &Value) -> Answer {
        let variable = self.child(arguments.unsigned("variablesReference")?, arguments.text("name")?)?;
        let target = variable.expression.ok_or("no expression names this variable, so it cannot be set")?;
        self.assign(variable.handle.frame(), &target, arguments)
    }

    pub fn set_expression(&mut self, arguments: &Value, stack: &Stack) -> Answer {
        let frame = stack.select_frame(arguments)?;
        self.assign(frame.as_ref(), arguments.text("expression")?, arguments)
    }

    /// Assigns the request's `value` to the expression `target`, and answers with what that then holds.
    fn assign(&mut self, frame: Option<&Frame>, target: &str, arguments: &Value) -> Answer {
        let assignment = format!("({target}) = ({})", arguments.text("value")?);
        self.session.debugger().value(frame, &assignment)?;
        self.report_write()?;
        let handle = self.session.debugger().value(frame, target)?;
        Ok(self.describe(Variable { handle, expression: Some(target.to_owned()) }, "value", arguments))
    }

    /// Tells the editor what follows from a write to the program's memory or registers.
    pub fn report_write(&self) -> Result<()> {
        self.warn_if_past_changed()?;
        self.invalidate();
        Ok(())
    }

    /// Warns the user if a write was made in the past, which drops the run from there on.
    fn warn_if_past_changed(&self) -> Result<()> {
        self.session.debugger().notice_change()?;
        self.session.pass_warnings();
        Ok(())
    }

    /// Has the editor fetch all variables again, since one value may be shown in several places.
    pub fn invalidate(&self) {
        if self.client.supports_invalidation() {
            self.outbox.send_after_response(Event::new("invalidated", json!({ "areas": ["variables"] })));
        }
    }

    /// Returns the value of the child that has this name, under the scope or the value numbered `parent`.
    pub fn child_value(&self, parent: u64, name: &str) -> Result<Handle> {
        Ok(self.child(parent, name)?.handle)
    }

    fn child(&self, parent: u64, name: &str) -> Result<Variable> {
        let index = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.parse().ok());
        let mut namesakes = self.children(parent, index.unwrap_or(0), 1)?;
        namesakes.retain(|child| child.handle.name == name);
        // Of several locals with one name, only the innermost has an expression, and it is the one that is meant.
        let innermost = namesakes.into_iter().min_by_key(|child| child.expression.is_none());
        innermost.ok_or_else(|| format!("there is no `{name}` here").into())
    }

    fn children(&self, parent: u64, start: u64, count: u64) -> Result<Vec<Variable>> {
        let node = self.nodes.get(parent).ok_or("this variable is from an earlier stop")?;
        Ok(node.children(&mut self.session.debugger(), start, count)?)
    }

    /// Makes the fields that a variable and the result of an expression share. The value's text goes in `text_field`.
    fn describe(&mut self, variable: Variable, text_field: &str, arguments: &Value) -> Value {
        let handle = &variable.handle;
        let text = self.format(handle, arguments);
        let mut debugger = self.session.debugger();
        let kind = debugger.kind(handle);
        let length = debugger.length(handle).ok().flatten();
        let is_available = matches!(debugger.absence(handle), Ok(None));
        // The hex view of a pointer opens at what it points to.
        let address = match kind {
            "pointer" if let Ok(Data::Address(target)) = debugger.data(handle) => Some(target),
            _ => handle.address().map(|address| address.0),
        };
        let has_children = match kind {
            "pointer" => address != Some(0) && debugger.children(handle).is_ok_and(|children| !children.is_empty()),
            "record" => true,
            _ => length.is_some_and(|length| length > 0),
        };
        // Local memory has the same addresses on every core, so a reference to it names the core too.
        let memory_reference = address.map(|address| {
            if debugger.is_local(address) { format!("{address:#x}@{}", handle.core()) } else { format!("{address:#x}") }
        });
        let type_name = printable(handle.type_name());
        json!({
            text_field: text,
            "type": type_name,
            "memoryReference": memory_reference,
            // The protocol's counts have 31 bits.
            "indexedVariables": length.filter(|_| is_available).map(|length| length.min(i32::MAX as u64)),
            "variablesReference": if has_children && is_available { self.nodes.add(Node::Value(variable)) } else { 0 },
        })
    }

    /// Formats a value in the base that the request asks for. A long array is cut short, unless it is to be read in
    /// full.
    fn format(&self, handle: &Handle, arguments: &Value) -> String {
        let base = if arguments["format"]["hex"] == true { Base::Sixteen } else { Base::Ten };
        let may_be_text = matches!(self.session.debugger().kind(handle), "string" | "pointer");
        let is_read_in_full = matches!(arguments["context"].as_str(), Some("clipboard" | "repl"));
        let limit = if may_be_text || is_read_in_full { Style::default().limit } else { PREVIEW_LENGTH };
        let formatted = self.session.format(handle, Style { base, limit, is_raw: false });
        formatted.unwrap_or_else(|ending| format!("<{}>", Refusal::from(ending).0))
    }
}

/// Lists the scopes of registers, each with its name.
fn register_banks() -> [(&'static str, Vec<Register>); 3] {
    let named = |names: &'static str| names.split(' ').filter_map(Register::named);
    [
        ("Registers", [Register::Pc].into_iter().chain((1..32).map(Register::X)).collect()),
        ("Float registers", (0..32).map(Register::F).chain(named("fcsr")).collect()),
        ("Vector registers", named("vl vtype").chain((0..32).map(Register::V)).collect()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{Listener, crew_in_square};

    fn parts() -> (Variables, Stack) {
        let session = crew_in_square();
        let variables = Variables::new(session.clone(), Client::default(), Listener::default().outbox());
        (variables, Stack::new(session, Client::default()))
    }

    #[test]
    fn an_element_is_listed_in_pages_and_set_by_its_name() {
        let (mut variables, stack) = parts();
        let array = variables.evaluate(&json!({ "expression": "squares" }), &stack).unwrap();
        assert_eq!(array["indexedVariables"], 16);
        let reference = &array["variablesReference"];
        variables.set_variable(&json!({ "variablesReference": reference, "name": "[15]", "value": "6 * 7" })).unwrap();
        let page = variables.list(&json!({ "variablesReference": reference, "start": 15, "count": 5 })).unwrap();
        let [last] = page.list("variables") else { panic!("{page}") };
        assert_eq!((&last["evaluateName"], &last["value"]), (&json!("squares[15]"), &json!("42")));
    }

    #[test]
    fn a_hover_may_not_assign() {
        let (mut variables, stack) = parts();
        assert!(variables.evaluate(&json!({ "expression": "total = 5", "context": "hover" }), &stack).is_err());
        assert_eq!(variables.evaluate(&json!({ "expression": "total" }), &stack).unwrap()["result"], "0");
    }
}
