//! Declares the functions by which a script finds its files and its arguments, and ends itself.

use crate::declare::functions;
use crate::error::Error;
use crate::functions::data::comparison::describe_differences;
use crate::usage;
use crate::value::Value;

functions! { FUNCTIONS, (context, catalog);
    /// Gives the path of a file beside the script. All other paths are relative to the working directory.
    fn here(path: String) -> String {
        let folder = context.script().parent().unwrap_or(context.script());
        Ok(folder.join(path).to_string_lossy().into_owned())
    }

    /// Lists the arguments that follow the script on the command line.
    fn args() -> Vec<String> {
        Ok(context.arguments().to_vec())
    }

    /// Raises an error with the message if `ok` is false or nothing. The result of a comparison or a hunt that has
    /// failed counts as false too.
    fn assert(ok: Value, message: Option<Value>) -> () {
        if !matches!(ok.field("ok").unwrap_or(&ok), Value::Nil | Value::Boolean(false)) {
            return Ok(());
        }
        if let Value::Tracked(result) = &ok {
            result.failure.dismiss();
        }
        // A hunt's result has its own report, and a comparison's has to be put in words.
        let report = ok.field("text").cloned();
        let differences = if report.is_none() { describe_differences(&ok) } else { None };
        match (message.or(report), differences) {
            (None, None) => usage!("assertion failed"),
            (Some(Value::Text(message)), Some(differences)) => usage!("assertion failed: {message}: {differences}"),
            (Some(Value::Text(words)), None) | (None, Some(words)) => usage!("assertion failed: {words}"),
            (Some(other), _) => usage!("assertion failed: {}", catalog.to_json(context, other)?),
        }
    }

    /// Ends the script with an exit code from 0 to 255. The default is 0. The script cannot catch this.
    fn exit(code: Option<u64>) -> () {
        let code = code.unwrap_or(0);
        match u8::try_from(code) {
            Ok(code) => Err(Error::Exit(code)),
            Err(_) => usage!("an exit code is 0 to 255, not {code}"),
        }
    }
}
