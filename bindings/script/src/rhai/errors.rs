//! Puts Rhai's errors in the API's terms.

use kscript_debugger::suggestion;
use rhai::EvalAltResult;

use super::OBJECT;
use crate::api;
use crate::declare::Function;
use crate::error::usage;
use crate::object::Class;

/// Rhai's own error without its position, or the API's if a name of the API was mistyped.
pub(super) fn explain(error: &EvalAltResult) -> String {
    let text = error.to_string();
    let text = text.strip_suffix(&format!(" ({})", error.position())).unwrap_or(&text);
    let mistyped = match error {
        EvalAltResult::ErrorFunctionNotFound(signature, _) => {
            signature.split_once(" (").and_then(|(name, types)| explain_call(name, types))
        }
        // A setter of our own would also be called to write back a field that a method was called on.
        EvalAltResult::ErrorDotExpr(message, _) if message.contains("setter") && message.contains(OBJECT) => {
            message.split('\'').nth(1).map(|name| format!("`{name}` of this object cannot be set"))
        }
        EvalAltResult::ErrorIndexingType(types, _) if types.starts_with(OBJECT) => {
            Some("this object cannot be indexed: change an element with a tensor's `set`".to_owned())
        }
        EvalAltResult::ErrorStackOverflow(_) => {
            Some(format!("{text}: calls nest at most {} deep", super::MAX_CALL_DEPTH))
        }
        EvalAltResult::ErrorDataRace(..) => Some(format!(
            "{text}: a callback uses a variable that is locked while a method of it runs; \
             keep the debugger in a variable of its own"
        )),
        EvalAltResult::ErrorVariableNotFound(name, _) if name == "ks" => {
            Some("in Rhai, `ks` is a module: write `ks::load(...)`".to_owned())
        }
        _ => None,
    };
    mistyped.unwrap_or_else(|| text.to_owned())
}

/// For a call that fits no registered function: its name is unknown, or it has more than [`super::MAX_ARGUMENTS`].
fn explain_call(name: &str, types: &str) -> Option<String> {
    let (given, methods) = (types.split(", ").count(), Class::ALL.iter().flat_map(|&class| api::members(Some(class))));
    let error = match name.strip_prefix("ks::") {
        Some(name) => match api::members(None).find(|function| function.name() == name) {
            Some(function) => function.check_count(given),
            None => api::unknown(None, name),
        },
        None if !types.starts_with(OBJECT) => return None,
        None => match methods.clone().find(|method| method.name() == name) {
            Some(method) => method.check_count(given - 1),
            None => usage!("this object has no method `{name}`{}", suggestion(name, methods.map(Function::name))),
        },
    };
    error.err().map(|error| error.to_string())
}
