//! From an editor's configuration to a program.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kscript_debugger::Debugger;
use kscript_script::{Console, Library, Opening, Session, attach_options, load_options, option_names};
use serde_json::Value;

use crate::adapter::Adapter;
use crate::request::{Fields, Request, Result};
use crate::wire::Outbox;

/// How the editor counts and names things.
#[derive(Clone, Copy, Default)]
pub(crate) struct Client {
    /// What its lines and its columns lack of counting from 1.
    pub shifts: [u32; 2],
    pub uses_uris: bool,
    pub takes_invalidations: bool,
}

impl Client {
    pub fn new(Request { arguments, .. }: &Request) -> Self {
        Self {
            shifts: ["linesStartAt1", "columnsStartAt1"].map(|name| (arguments[name] == false).into()),
            uses_uris: arguments["pathFormat"] == "uri",
            takes_invalidations: arguments["supportsInvalidatedEvent"] == true,
        }
    }
}

/// The configuration's fields that are options of `ks.load` or `ks.attach`. An editor adds others of its own.
fn options(configuration: &Value, table: &str) -> Value {
    let mut options: Value =
        option_names(table).filter_map(|name| Some((name, configuration.get(name)?.clone()))).collect();
    // Other debuggers' configurations list a name and a value for each variable.
    for variable in options.get_mut("environment").and_then(Value::as_array_mut).into_iter().flatten() {
        if let (Ok(name), Ok(value)) = (variable.text("name"), variable.text("value")) {
            *variable = format!("{name}={value}").into();
        }
    }
    options
}

fn strings(value: &Value, name: &str) -> Result<Vec<String>> {
    match &value[name] {
        Value::Null => Ok(Vec::new()),
        Value::String(one) => Ok(vec![one.clone()]),
        list => serde_json::from_value(list.clone())
            .map_err(|_| format!("`{name}` must be a string, or a list of them").into()),
    }
}

fn load(configuration: &Value, files: &[PathBuf]) -> Result<Session> {
    let mut options = options(configuration, "load options");
    if options["checks"].is_null() {
        options["checks"] = true.into();
    }
    Ok(Session::new(Debugger::load(files, load_options(options)?)?))
}

impl Adapter {
    pub fn open(
        request: &Request,
        library: Library,
        client: Client,
        outbox: Rc<Outbox>,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self> {
        let configuration = &request.arguments;
        if let [folder] = &strings(configuration, "cwd")?[..] {
            std::env::set_current_dir(folder)
                .map_err(|cause| format!("cannot enter the `cwd`, `{folder}`: {cause}"))?;
        }
        let files: Vec<_> = strings(configuration, "program")?.into_iter().map(PathBuf::from).collect();
        let script = strings(configuration, "script")?.pop();
        let dbg = match (&*request.command, &files[..]) {
            ("attach", [elf]) => Some(Session::attach(
                configuration.text("target")?,
                Path::new(elf),
                attach_options(options(configuration, "attach options"))?,
            )?),
            ("attach", _) => return Err("an attach needs the ELF that the target runs, as `program`".into()),
            (_, []) if script.is_none() => {
                return Err("a launch needs a `program`, or a `script` that loads one".into());
            }
            (_, []) => None,
            _ => Some(load(configuration, &files)?),
        };
        for name in option_names("load options")
            .filter(|&name| dbg.is_none() && name != "args" && !configuration[name].is_null())
        {
            outbox.print(
                "important",
                &format!("warning: `{name}` is not used: the script loads the program, so give it to its `ks.load`\n"),
            );
        }
        let arguments = if dbg.is_none() { strings(configuration, "args")? } else { Vec::new() };
        let console = Console::new(
            library,
            interrupt,
            script.map_or(Opening::Nothing, |script| Opening::Script(script.into(), arguments)),
            |_| None,
        )?;
        dbg.inspect(Session::pass_warnings).map(|session| console.adopt(&session)).transpose()?;
        console.open();
        console.run_opening()?;
        let session = console.session().ok_or("the script loads no program")?;
        if session.debugger().launched().is_none() {
            session.debugger().restart()?;
        }
        let is_remote = session.debugger().is_remote();
        Ok(Self {
            console,
            outbox,
            client,
            moving: None,
            // A target is found stopped, and stays so unless the configuration says otherwise.
            stops_at_entry: configuration["stopAtEntry"].as_bool().unwrap_or(is_remote)
                && configuration["noDebug"] != true,
            only_runs: configuration["noDebug"] == true,
            session,
            entry: None,
            groups: Default::default(),
            paths: Default::default(),
            sources: Vec::new(),
            frames: Vec::new(),
            nodes: Vec::new(),
        })
    }
}
