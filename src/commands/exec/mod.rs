//! `kscript exec` runs a Linux program as `qemu-riscv64` does: with QEMU's flags, the host's files and variables, and
//! QEMU's exit status.
//!
//! Standard output is the program's alone, since test runners parse it. A plain run starts no script's interpreter and
//! keeps no history.

mod command_line;
mod environment;
mod log;
mod qemu;
mod recorder;
mod reopen;
mod running;
mod signals;
mod stalls;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use kscript_api::io::{GuestOutput, print};
use kscript_api::{Ending, Session};
use kscript_console::Opening;
use kscript_debugger::{ConfigError, Debugger, Error, ImageError, Kind, Options, Reason, VectorUse, Xlen};
use kscript_runner::End;
use kscript_script::Script;

use super::console;
use crate::failure::Failure;
use crate::files::unwritable;
use crate::flags::read_stdin;
pub use command_line::Flags;
use command_line::{CommandLine, NoRun};
use environment::Environment;
use log::{Log, Warnings};
use qemu::Change;
use recorder::{Recorder, say};
use running::Outcome;
use stalls::Stall;

/// QEMU exits with this code if a program is an ELF that it cannot load. For any other failure of its own it gives 1.
const CANNOT_LOAD: u8 = 255;

/// Holds a command line that asks for `exec`.
pub struct Invocation {
    /// This is the width that a link's name asks for.
    xlen: Option<Xlen>,
    words: Vec<OsString>,
}

fn exit_code(failure: &Failure) -> u8 {
    match failure {
        Failure::Debugger(Error::Image { cause: ImageError::NotElf, .. }) => 1,
        Failure::Debugger(Error::Image { .. } | Error::Loader(_) | Error::Config(ConfigError::Xlen { .. })) => {
            CANNOT_LOAD
        }
        Failure::Script(Ending::Exit(code)) => *code,
        _ => 1,
    }
}

/// Gives the program's variables: the host's, as the flags have changed them.
fn environment(line: &CommandLine) -> Environment {
    let mut environment = Environment::of_host();
    line.qemu.changes.iter().for_each(|change| environment.apply(change));
    line.flags.device.environment().for_each(|variable| environment.apply(&Change::Set(variable)));
    environment
}

fn options(line: &CommandLine, xlen: Option<Xlen>, environment: &Environment) -> Result<Options, Failure> {
    // Loading a source file would start the host's compiler.
    if kscript_sdk::is_source(&line.program) {
        return Err(Error::Image { path: line.program.clone(), cause: ImageError::NotElf }.into());
    }
    let mut options = line.flags.device.clone().options_over(line.qemu.device(xlen).map_err(Failure::Usage)?)?;
    options.host.is_whole_host = true;
    options.host.sysroot = options.host.sysroot.or(line.qemu.sysroot.clone());
    options.program_name = line.qemu.program_name.clone();
    options.arguments = line.arguments.clone();
    options.environment = environment.variables().iter().map(|variable| variable.text()).collect();
    signals::inherit(&mut options.device.linux);
    Ok(options)
}

/// Opens the console on the run.
fn debug(line: CommandLine, options: Options) -> Result<u8, Failure> {
    let options = Options { stdin: read_stdin(line.flags.stdin)?, stop_on_finding: true, ..options };
    let session = Session::new(Debugger::load(&[line.program], options)?);
    session.pass_warnings();
    if let Some(key) = line.flags.finding {
        session.stop_only_at_finding(key);
    }
    console::open(line.flags.setup.map_or(Opening::Nothing, |it| Opening::Script(it, Vec::new())), Some(session))
}

fn load(line: &CommandLine, options: Options, warnings: &Warnings) -> Result<Session, Failure> {
    let may_go_back = line.flags.setup.is_some() || line.qemu.gdb_port.is_some();
    let load = if may_go_back { Debugger::load } else { Debugger::load_forward_only };
    let mut debugger = load(std::slice::from_ref(&line.program), options)?;
    // The program inherits the descriptors that were open at the load, so this file is opened only now.
    let create = |path| File::create(path).map_err(|cause| unwritable(path, cause));
    let mut log = Log { file: line.qemu.log_file.as_deref().map(create).transpose()?, warnings: warnings.clone() };
    for warning in debugger.take_warnings().split_inclusive('\n') {
        _ = log.write_all(warning.as_bytes());
    }
    debugger.pass_output(Box::new(GuestOutput), Box::new(log));
    Ok(Session::new(debugger))
}

/// Runs the set-up script, GDB's session and the rest of the program.
fn run(
    line: &CommandLine,
    session: &Session,
    recorder: Option<&mut Recorder>,
    last_stall: &mut Stall,
) -> Result<Outcome, Failure> {
    let setup = line.flags.setup.as_ref().map(|it| Script::run(it, Vec::new(), Some(session.clone()))).transpose()?;
    let outcome = match line.qemu.gdb_port.map(|port| running::serve_gdb(session, port)).transpose()?.flatten() {
        Some(outcome) => outcome,
        None => running::run_to_end(session, recorder, last_stall)?,
    };
    if let (Some(script), End::Exit { .. }) = (setup, outcome.end) {
        script.conclude()?;
    }
    Ok(outcome)
}

/// Loads and runs the program, and gives its findings to the recorder however it has ended. The debugger is gone by the
/// time that this returns, and so are its temporary files.
fn load_and_run(
    line: &CommandLine,
    mut options: Options,
    mut recorder: Option<&mut Recorder>,
    warnings: &Warnings,
) -> Result<Outcome, Failure> {
    let vector_use = VectorUse::default();
    options.device.vector_use = recorder.is_some().then(|| vector_use.clone());
    let session = load(line, options, warnings)?;
    let _callbacks = session.callback_guard();
    let mut last_stall = Stall::default();
    let outcome = run(line, &session, recorder.as_deref_mut(), &mut last_stall);
    if let Some(recorder) = recorder {
        let findings = session.debugger().findings();
        let mut findings = match findings {
            Ok(findings) => findings,
            Err(error) => return outcome.and(Err(error.into())),
        };
        // A wait that a signal from outside has ended was no deadlock.
        let is_deadlocked = session.last_stop().is_some_and(|(_, stop)| stop.reason == Reason::Deadlock)
            || last_stall.has_left_a_thread_locked_out(&mut session.debugger())?;
        findings.retain(|finding| is_deadlocked || finding.kind != Kind::Deadlock);
        recorder.note_all_findings(&findings);
        if matches!(outcome, Ok(Outcome { end: End::Exit { .. }, .. })) {
            recorder.note_vector_code(session.debugger().vector_code(&vector_use));
        }
    }
    outcome
}

fn exec(line: CommandLine, xlen: Option<Xlen>) -> Result<u8, Failure> {
    if let Some(folder) = &line.flags.directory {
        let cannot_go = |cause| Failure::Usage(format!("cannot go to `{}`: {cause}", folder.display()));
        std::env::set_current_dir(folder).map_err(cannot_go)?;
    }
    let environment = environment(&line);
    let options = options(&line, xlen, &environment);
    if line.flags.debug {
        return debug(line, options?);
    }
    let is_recorded = line.flags.results.is_some() || !line.flags.device.checks().is_empty();
    let mut recorder = is_recorded.then(|| Recorder::begin(&line, &environment)).transpose()?;
    let warnings = Warnings::default();
    let ran = options.and_then(|options| load_and_run(&line, options, recorder.as_mut(), &warnings));

    let code_of_error = ran.as_ref().map_or_else(exit_code, |_| 1);
    let Outcome { end, problem, message } = ran.unwrap_or_else(|failure| Outcome::of_failure(&failure));
    message.iter().for_each(|message| say(message));
    if let Some(recorder) = &mut recorder {
        recorder.finish(end, problem, warnings.take())?;
    }
    let code = match end {
        End::Exit { code } => code,
        End::Signal { signal } => signals::die_by(signal),
        End::Error | End::Unfinished => code_of_error,
    };
    Ok(code.max(recorder.is_some_and(|recorder| recorder.has_failing_finding()).into()))
}

impl Invocation {
    /// Looks at all the words of kscript's command line, its own name first. The result is `None` for any other command.
    pub fn of(mut words: impl Iterator<Item = OsString>) -> Option<Self> {
        let name = words.next()?;
        let xlen = Path::new(&name).file_name().and_then(|name| qemu::width_of_link(name.to_str()?));
        (xlen.is_some() || words.next()? == "exec").then(|| Self { xlen, words: words.collect() })
    }

    /// Runs the program, and gives the exit code. If a signal has killed the program, it kills kscript too.
    pub fn run(self) -> u8 {
        let ran = match CommandLine::read(self.xlen, self.words, |name| std::env::var_os(name)) {
            Ok(line) => exec(line, self.xlen),
            Err(NoRun::Mistake(text)) => Err(Failure::Usage(text)),
            Err(NoRun::Text(text)) => {
                print(&text);
                Ok(0)
            }
        };
        let lost = kscript_api::io::lost_output().map(Failure::lost_output);
        ran.and_then(|code| lost.filter(|_| code == 0).map_or(Ok(code), Err)).unwrap_or_else(|failure| {
            Outcome::of_failure(&failure).message.iter().for_each(|message| say(message));
            exit_code(&failure)
        })
    }
}
