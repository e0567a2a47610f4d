//! Scopes, variables and expressions.

use kscript_debugger::{Base, Data, Frame, Handle, Register, Style, printable};
use serde_json::{Value, json};

use crate::adapter::{Adapter, numbered};
use crate::request::{Answer, Fields, Refusal, Result};

/// The most elements in one answer. An editor asks for a long array in pages.
const MAX_CHILDREN: u64 = 10_000;
/// How many elements a value's own line shows.
const PREVIEW: u64 = 32;

/// What has children.
#[derive(Clone)]
pub(crate) enum Node {
    Locals(Frame),
    Registers(Frame, Vec<Register>),
    /// With an expression for it, if there is one.
    Value(Handle, Option<String>),
}

type Named = (Handle, Option<String>);

fn is_name(text: &str) -> bool {
    text.chars().all(|letter| letter.is_alphanumeric() || "_$:".contains(letter)) && !text.is_empty()
}

/// A base class or an unnamed member has no expression of its own, and its members are its parent's.
fn path(parent: &str, child: &str) -> String {
    let is_bare = parent.split(['.', '[', ']']).all(|part| part.is_empty() || is_name(part));
    let whole = if is_bare { parent.to_owned() } else { format!("({parent})") };
    match child {
        "*" => format!("*{whole}"),
        _ if child.starts_with('[') => format!("{whole}{child}"),
        _ if is_name(child) => format!("{whole}.{child}"),
        _ => parent.to_owned(),
    }
}

impl Adapter {
    fn node(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len()
    }

    pub fn scopes(&mut self, arguments: &Value) -> Answer {
        let frame = arguments.count("frameId").and_then(|_| self.frame(arguments))?.ok_or("there is no such frame")?;
        let named = |names: &'static str| names.split(' ').filter_map(Register::named);
        let banks: [(_, Vec<_>); 3] = [
            ("Registers", [Register::Pc].into_iter().chain((1..32).map(Register::X)).collect()),
            ("Float registers", (0..32).map(Register::F).chain(named("fcsr")).collect()),
            ("Vector registers", named("vl vtype").chain((0..32).map(Register::V)).collect()),
        ];
        let mut scopes = vec![
            json!({ "name": "Locals", "presentationHint": "locals", "variablesReference": self.node(Node::Locals(frame.clone())), "expensive": false }),
        ];
        for (name, registers) in banks {
            // A remote target may lack a bank.
            if self.session.debugger().raw_register(frame.core, registers[2]).is_ok() {
                let number = self.node(Node::Registers(frame.clone(), registers));
                scopes.push(json!({ "name": name, "presentationHint": "registers", "variablesReference": number, "expensive": false }));
            }
        }
        Ok(json!({ "scopes": scopes }))
    }

    /// `start` and `count` choose among an array's elements.
    fn children(&mut self, number: u64, start: u64, count: u64) -> Result<Vec<Named>> {
        let (node, mut debugger) =
            (numbered(&self.nodes, number).ok_or("this variable is from an earlier stop")?, self.session.debugger());
        Ok(match node {
            Node::Locals(frame) => {
                let all = [debugger.variables(frame, true)?, debugger.variables(frame, false)?].concat();
                let named = |handle: &Handle| {
                    // Of several with one name, an expression means the innermost.
                    let is_visible = all.iter().filter(|other| other.name == handle.name).count() == 1
                        || debugger
                            .value(Some(frame), &handle.name)
                            .is_ok_and(|visible| visible.address() == handle.address());
                    (handle.clone(), is_visible.then(|| handle.name.clone()))
                };
                let mut named: Vec<_> = all.iter().map(named).collect();
                if let Some(mut returned) =
                    debugger.returned().filter(|_| frame.index == 0 && frame.core == debugger.focus())
                {
                    returned.name = format!("{} returned", returned.name);
                    named.insert(0, (returned, None));
                }
                named
            }
            Node::Registers(frame, registers) => {
                let named = |register: &Register| {
                    let mut handle = debugger.value(Some(frame), &format!("${register}")).ok()?;
                    Some((Some(std::mem::replace(&mut handle.name, register.to_string())), handle))
                        .map(|(path, handle)| (handle, path))
                };
                registers.iter().filter_map(named).collect()
            }
            Node::Value(handle, parent) => {
                let children = match debugger.length(handle)? {
                    Some(length) => (start..length.min(start.saturating_add(count)))
                        .map(|index| debugger.element(handle, index))
                        .collect(),
                    None => debugger.children(handle),
                };
                children?
                    .into_iter()
                    .map(|child| (parent.as_ref().map(|parent| path(parent, &child.name)), child))
                    .map(|(path, child)| (child, path))
                    .collect()
            }
        })
    }

    pub fn child(&mut self, number: u64, name: &str) -> Result<Named> {
        let index = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.parse().ok());
        let mut all = self.children(number, index.unwrap_or(0), 1)?;
        all.sort_by_key(|(_, path)| path.is_none());
        all.into_iter().find(|(child, _)| child.name == name).ok_or_else(|| format!("there is no `{name}` here").into())
    }

    /// What a variable and the result of an expression both have. `key` names the field for the text.
    fn describe(&mut self, (handle, path): Named, key: &str, arguments: &Value) -> Value {
        let limit = if matches!(arguments["context"].as_str(), Some("clipboard" | "repl")) {
            Style::default().limit
        } else {
            PREVIEW
        };
        let style = Style {
            base: if arguments["format"]["hex"] == true { Base::Sixteen } else { Base::Ten },
            limit,
            is_raw: false,
        };
        let (kind, mut described) =
            (self.session.debugger().kind(&handle), json!({ "type": printable(handle.type_name()) }));
        let style =
            if kind == "string" || kind == "pointer" { Style { base: style.base, ..Style::default() } } else { style };
        described[key] = self
            .session
            .format(&handle, style)
            .unwrap_or_else(|ending| format!("<{}>", Refusal::from(ending).0))
            .into();
        let mut debugger = self.session.debugger();
        let (length, is_there) =
            (debugger.length(&handle).ok().flatten(), matches!(debugger.absence(&handle), Ok(None)));
        let target = if kind == "pointer" { debugger.data(&handle).ok() } else { None };
        let address = if let Some(Data::Address(address)) = target {
            Some(address)
        } else {
            handle.address().map(|address| address.0)
        };
        let opens = match kind {
            "pointer" => address != Some(0) && debugger.children(&handle).is_ok_and(|children| !children.is_empty()),
            _ => kind == "record" || length > Some(0),
        };
        // Local memory is at one address on every core.
        let is_local = address.is_some_and(|address| debugger.is_local(address));
        described["memoryReference"] = address
            .map(|address| if is_local { format!("{address:#x}@{}", handle.core()) } else { format!("{address:#x}") })
            .into();
        drop(debugger);
        described["indexedVariables"] = length.filter(|_| is_there).map(|length| length.min(i32::MAX as u64)).into();
        described["variablesReference"] =
            if opens && is_there { self.node(Node::Value(handle, path)) } else { 0 }.into();
        described
    }

    pub fn variables(&mut self, arguments: &Value) -> Answer {
        let [start, count] = ["start", "count"].map(|name| arguments[name].as_u64().unwrap_or(0));
        let mut children = self.children(
            arguments.count("variablesReference")?,
            start,
            if count == 0 { MAX_CHILDREN } else { count.min(MAX_CHILDREN) },
        )?;
        children
            .retain(|(child, _)| arguments["filter"] != if child.name.starts_with('[') { "named" } else { "indexed" });
        let variables = children.into_iter().map(|named| {
            let (name, path) = (printable(&named.0.name), named.1.clone());
            let mut variable = self.describe(named, "value", arguments);
            (variable["name"], variable["evaluateName"]) = (name.into(), path.into());
            variable
        });
        Ok(json!({ "variables": variables.collect::<Vec<_>>() }))
    }

    /// A hover is only a look, so it may not assign.
    pub fn evaluate(&mut self, arguments: &Value) -> Answer {
        let (frame, text) = (self.frame(arguments)?, arguments.text("expression")?);
        if matches!(arguments["context"].as_str(), Some("hover" | "watch"))
            && self.session.debugger().assigns(frame.as_ref(), text)?
        {
            return Err("this expression assigns, so it is not evaluated here".into());
        }
        let handle = self.session.debugger().value(frame.as_ref(), text)?;
        self.notice_change()?;
        Ok(self.describe((handle, Some(text.to_owned())), "result", arguments))
    }

    /// Says so if the future has been dropped.
    pub fn notice_change(&mut self) -> Result<()> {
        self.session.debugger().notice_change()?;
        self.session.pass_warnings();
        Ok(())
    }

    /// After a write, since one value may be shown in several places.
    pub fn invalidate(&mut self) {
        if self.client.takes_invalidations {
            self.outbox.after_response("invalidated", json!({ "areas": ["variables"] }));
        }
    }

    fn assign(&mut self, frame: Option<&Frame>, place: &str, arguments: &Value) -> Answer {
        self.session.debugger().value(frame, &format!("({place}) = ({})", arguments.text("value")?))?;
        self.notice_change()?;
        self.invalidate();
        let handle = self.session.debugger().value(frame, place)?;
        Ok(self.describe((handle, Some(place.to_owned())), "value", arguments))
    }

    pub fn set_variable(&mut self, arguments: &Value) -> Answer {
        let (handle, path) = self.child(arguments.count("variablesReference")?, arguments.text("name")?)?;
        self.assign(handle.frame(), &path.ok_or("no expression names this variable, so it cannot be set")?, arguments)
    }

    pub fn set_expression(&mut self, arguments: &Value) -> Answer {
        let frame = self.frame(arguments)?;
        self.assign(frame.as_ref(), arguments.text("expression")?, arguments)
    }
}
