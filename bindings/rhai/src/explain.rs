//! Words Rhai's own errors in the API's terms, where a script has misused the API in a way that only Rhai could see.

use kscript_api::API;
use kscript_api::declare::Owner;
use kscript_api::error::Error;
use kscript_text::suggestion;
use rhai::EvalAltResult;

/// Rhai knows every object of the API by this one type, which is also what `type_of` gives.
pub(crate) const OBJECT_TYPE: &str = "kscript object";
/// A script's own calls may nest this deep.
pub(crate) const MAX_CALL_DEPTH: usize = 1000;

/// Gives the message for one of Rhai's errors, without its position.
pub(crate) fn explain(error: &EvalAltResult) -> String {
    let text = error.to_string();
    let text = text.strip_suffix(&format!(" ({})", error.position())).unwrap_or(&text);
    let better = match error {
        EvalAltResult::ErrorFunctionNotFound(signature, _) => explain_call(signature).map(|error| error.to_string()),
        // Objects have no setter, since Rhai would also call one to write back a field that a method was called on.
        EvalAltResult::ErrorDotExpr(message, _) if message.contains("setter") && message.contains(OBJECT_TYPE) => {
            message.split('\'').nth(1).map(|name| format!("`{name}` of this object cannot be set"))
        }
        EvalAltResult::ErrorIndexingType(types, _) if types.starts_with(OBJECT_TYPE) => {
            Some("this object cannot be indexed: change an element with a tensor's `set`".to_owned())
        }
        EvalAltResult::ErrorStackOverflow(_) => Some(format!("{text}: calls nest at most {MAX_CALL_DEPTH} deep")),
        EvalAltResult::ErrorDataRace(..) => Some(format!(
            "{text}: a callback uses a variable that is locked while a method of it runs; \
             keep the debugger in a variable of its own"
        )),
        EvalAltResult::ErrorVariableNotFound(name, _) if name == "ks" => {
            Some("in Rhai, `ks` is a module: write `ks::load(...)`".to_owned())
        }
        _ => None,
    };
    better.unwrap_or_else(|| text.to_owned())
}

/// Explains a call of the API that fits no registered function, because its name is unknown or it has far too many
/// arguments. Rhai writes the `signature` as `name (type, type)`. The result is `None` for any other call.
fn explain_call(signature: &str) -> Option<Error> {
    let (name, types) = signature.split_once(" (")?;
    let given = types.split(", ").count();
    if let Some(name) = name.strip_prefix("ks::") {
        return API.member(Owner::Ks, name).and_then(|function| function.check_argument_count(given)).err();
    }
    if !types.starts_with(OBJECT_TYPE) {
        return None;
    }
    let methods = Owner::all().filter(|&owner| owner != Owner::Ks).flat_map(|owner| API.members(owner));
    match methods.clone().find(|method| method.name == name) {
        // The object is the first of Rhai's arguments.
        Some(method) => method.check_argument_count(given - 1).err(),
        None => {
            let hint = suggestion(name, methods.map(|method| method.name));
            Some(Error::Usage(format!("this object has no method `{name}`{hint}")))
        }
    }
}
