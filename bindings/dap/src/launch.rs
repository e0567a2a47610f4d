//! Loads or attaches to the program that an editor's launch configuration describes. It does not run the program.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kscript_api::{Session, attach_options, load_options, option_names};
use kscript_console::{Console, Library, Opening};
use kscript_debugger::Debugger;
use serde_json::Value;

use crate::protocol::{Fields, Outbox, Request, Result};

/// The names of the reference's tables of the options for `ks.load` and `ks.attach`.
const LOAD_OPTIONS: &str = "load options";
const ATTACH_OPTIONS: &str = "attach options";

/// How the user wants the program to be run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    /// The program runs to its first breakpoint.
    Debug,
    /// The program is debugged, and first stops at its entry.
    StopAtEntry,
    /// The user chose "Run Without Debugging", so neither breakpoints nor findings stop the program.
    NoDebug,
}

/// A program that is ready to run.
pub(crate) struct Program {
    pub session: Session,
    /// The console, in which the program is `dbg`.
    pub console: Console,
    pub mode: Mode,
}

/// Carries out a `launch` or an `attach` request. The program's runs will stop when `interrupt` is set.
pub(crate) fn open(
    request: &Request,
    library: Library,
    outbox: &Outbox,
    interrupt: Arc<AtomicBool>,
) -> Result<Program> {
    let configuration = &request.arguments;
    if let [folder] = &strings(configuration, "cwd")?[..] {
        std::env::set_current_dir(folder).map_err(|cause| format!("cannot enter the `cwd`, `{folder}`: {cause}"))?;
    }
    let files: Vec<_> = strings(configuration, "program")?.into_iter().map(PathBuf::from).collect();
    let script = strings(configuration, "script")?.pop();
    let mut script_arguments = Vec::new();
    let loaded = if request.command == "attach" {
        Some(attach(configuration, &files)?)
    } else if !files.is_empty() {
        Some(load(configuration, &files)?)
    } else if script.is_some() {
        warn_of_unused_options(configuration, outbox);
        script_arguments = strings(configuration, "args")?;
        None
    } else {
        return Err("a launch needs a `program`, or a `script` that loads one".into());
    };

    let opening = script.map_or(Opening::Nothing, |script| Opening::Script(script.into(), script_arguments));
    let console = Console::new(library, interrupt, opening, |_| None)?;
    if let Some(session) = loaded {
        session.pass_warnings();
        console.adopt(&session)?;
    }
    console.open();
    console.run_opening()?;

    let session = console.session().ok_or("the script loads no program")?;
    if session.debugger().launched().is_none() {
        session.debugger().restart()?;
    }
    let mode = mode(configuration, session.debugger().is_remote());
    Ok(Program { session, console, mode })
}

fn load(configuration: &Value, files: &[PathBuf]) -> Result<Session> {
    let mut options = options(configuration, LOAD_OPTIONS);
    if options["checks"].is_null() {
        options["checks"] = true.into();
    }
    Ok(Session::new(Debugger::load(files, load_options(options)?)?))
}

fn attach(configuration: &Value, files: &[PathBuf]) -> Result<Session> {
    let [elf] = files else { return Err("an attach needs the ELF that the target runs, as `program`".into()) };
    let address = configuration.text("target")?;
    Ok(Session::attach(address, elf, attach_options(options(configuration, ATTACH_OPTIONS))?)?)
}

/// Warns of the options for `ks.load` in a configuration whose script loads the program itself.
fn warn_of_unused_options(configuration: &Value, outbox: &Outbox) {
    // The script is given `args`, so that one is used.
    for name in option_names(LOAD_OPTIONS).filter(|&name| name != "args" && !configuration[name].is_null()) {
        let warning =
            format!("warning: `{name}` is not used: the script loads the program, so give it to its `ks.load`\n");
        outbox.print("important", &warning);
    }
}

fn mode(configuration: &Value, is_remote: bool) -> Mode {
    // A remote target is found stopped, and stays so unless the configuration says otherwise.
    let stops_at_entry = configuration["stopAtEntry"].as_bool().unwrap_or(is_remote);
    if configuration["noDebug"] == true {
        Mode::NoDebug
    } else if stops_at_entry {
        Mode::StopAtEntry
    } else {
        Mode::Debug
    }
}

/// Picks out the configuration's fields that are in a table of options. An editor adds other fields of its own.
fn options(configuration: &Value, table: &str) -> Value {
    let mut options: Value =
        option_names(table).filter_map(|name| Some((name, configuration.get(name)?.clone()))).collect();
    // Configurations for other debuggers give each environment variable as an object, so that form is accepted too.
    if let Some(Value::Array(variables)) = options.get_mut("environment") {
        for variable in variables {
            if let (Ok(name), Ok(value)) = (variable.text("name"), variable.text("value")) {
                *variable = format!("{name}={value}").into();
            }
        }
    }
    options
}

/// Reads a field that is missing, one string or a list of strings.
fn strings(configuration: &Value, name: &str) -> Result<Vec<String>> {
    match &configuration[name] {
        Value::Null => Ok(Vec::new()),
        Value::String(one) => Ok(vec![one.clone()]),
        list => serde_json::from_value(list.clone())
            .map_err(|_| format!("`{name}` must be a string, or a list of them").into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn options_leave_out_the_editors_own_fields() {
        let configuration =
            json!({ "name": "Debug", "cores": 2, "environment": [{ "name": "A", "value": "1" }, "B=2"] });
        assert_eq!(options(&configuration, LOAD_OPTIONS), json!({ "cores": 2, "environment": ["A=1", "B=2"] }));
    }

    #[test]
    fn only_a_remote_target_stops_at_its_entry_unasked() {
        assert_eq!(mode(&json!({}), false), Mode::Debug);
        assert_eq!(mode(&json!({}), true), Mode::StopAtEntry);
        assert_eq!(mode(&json!({ "stopAtEntry": false }), true), Mode::Debug);
        assert_eq!(mode(&json!({ "stopAtEntry": true, "noDebug": true }), false), Mode::NoDebug);
    }
}
