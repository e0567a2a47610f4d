//! `kscript profile` runs a program, or a script, and profiles each device that has run.

mod outputs;

use std::cell::RefCell;
use std::io::{Write, stderr};
use std::path::PathBuf;
use std::rc::Rc;

use clap::Args;
use kscript_api::context::DeviceCollector;
use kscript_api::{Context, override_timing};
use kscript_debugger::profile::Timing;
use kscript_debugger::{Config, Debugger, Options};
use kscript_script::Script;
use serde_json::{Value as Json, json};

use super::run;
use crate::failure::Failure;
use crate::flags::{Program, has_optimisation_level};
use outputs::{Outputs, Profiles};

#[derive(Args)]
pub struct Profile {
    #[command(flatten)]
    program: Program,
    /// Parameters of the timing model, such as dma_latency=500,vector_lanes=16,weights.div=20
    #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = parse_parameter)]
    timing: Vec<(String, i64)>,
    #[command(flatten)]
    outputs: Outputs,
}

fn parse_parameter(text: &str) -> Result<(String, i64), &'static str> {
    match text.split_once('=').map(|(name, value)| (name.trim(), value.trim().parse())) {
        Some((name, Ok(value))) => Ok((name.to_owned(), value)),
        _ => Err("write NAME=N, with a whole number below 2^63"),
    }
}

/// Converts the values of `--timing` to the table that a script would give, and checks them.
fn timing_table(parameters: Vec<(String, i64)>) -> Result<Json, Failure> {
    let mut table = json!({ "weights": {} });
    for (name, value) in parameters {
        match name.strip_prefix("weights.") {
            Some(mnemonic) => table["weights"][mnemonic] = value.into(),
            None if name == "weights" => {
                return Err(Failure::Usage("give a weight as `weights.MNEMONIC=N`".to_owned()));
            }
            None => table[name] = value.into(),
        }
    }
    match override_timing(Timing::default(), table.clone()) {
        Ok(_) => Ok(table),
        Err(cause) => Err(Failure::Usage(format!("in `--timing`: {cause}"))),
    }
}

/// Runs a program to its end, and adds its profile however it has ended. It gives 1 if the program has failed.
fn profile_program(program: Program, prepare: impl Fn(&mut Debugger), profiles: &mut Profiles) -> Result<u8, Failure> {
    let mut options =
        Options { arguments: program.arguments.into_iter().map(Into::into).collect(), ..program.device.options()? };
    if kscript_sdk::is_source(&program.files[0])
        && !has_optimisation_level(&options.flags)
        && !profiles.wants_coverage()
    {
        _ = writeln!(stderr(), "note: the source is built at -O0: add --flag=-O2 to profile optimised code");
    }
    // The profile's replay is from the start. Only findings and a script go to other times, and so need checkpoints.
    let may_go_back = !options.checks.is_empty() || program.setup.is_some();
    if !may_go_back && options.device.history_memory == Config::default().history_memory {
        options.device.history_memory = 0;
    }
    let session = run::load(&program.files, options)?;
    prepare(&mut session.debugger());
    let ended = run::run_to_end(&session, program.setup);
    profiles.add(0, &mut session.debugger());
    let code = ended?;
    if code != 0 {
        _ = writeln!(stderr(), "the run ended with code {code}");
    }
    Ok(code.min(1))
}

/// Runs a script, and adds the profile of each device that it loads, however the script ends.
fn profile_script(
    script: PathBuf,
    arguments: Vec<String>,
    prepare: impl Fn(&mut Debugger) + 'static,
    profiles: Rc<RefCell<Profiles>>,
) -> Result<u8, Failure> {
    let devices = Rc::new(DeviceCollector::new(prepare, move |number, session| {
        profiles.borrow_mut().add(number, &mut session.debugger());
    }));
    let ended = Script::run_in(Context::new(script, arguments).with_device_collector(devices.clone()), None);
    devices.close();
    ended?.conclude()?;
    Ok(0)
}

/// Runs what is to be profiled, prints each device's summary, and writes the files.
pub fn profile(Profile { program, timing, outputs }: Profile) -> Result<u8, Failure> {
    let timing = timing_table(timing)?;
    let profiles = Rc::new(RefCell::new(Profiles::new(outputs)));
    let wants_coverage = profiles.borrow().wants_coverage();
    let prepare = move |debugger: &mut Debugger| {
        // The parameters have been checked already.
        if let Ok(timing) = override_timing(debugger.timing().clone(), timing.clone()) {
            debugger.set_timing(timing);
        }
        if wants_coverage {
            debugger.keep_coverage();
        }
    };
    let ended = match program.script()? {
        Some(script) => profile_script(script, program.arguments, prepare, profiles.clone()),
        None => profile_program(program, prepare, &mut profiles.borrow_mut()),
    };
    let mut profiles = profiles.borrow_mut();
    profiles.write()?;
    if profiles.is_empty() && ended.is_ok() {
        return Err(Failure::Usage("nothing has run, so there is nothing to profile".to_owned()));
    }
    ended
}
