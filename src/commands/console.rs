//! Opens the console, for `kscript` alone, `kscript -i SCRIPT` and `kscript debug FILE`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use kscript_api::{Ending, Session};
use kscript_console::{Console, Opening};
use kscript_debugger::{AttachOptions, Debugger, Options};
use kscript_terminal::Terminal;

use crate::failure::Failure;
use crate::flags::{Program, read_stdin};
use crate::library;

#[derive(Args)]
pub struct Debug {
    #[command(flatten)]
    program: Program,
    /// A file for the program to read as its standard input
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// Debug the target behind this GDB stub, which runs FILE, in place of the simulator
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "stdin")]
    attach: Option<String>,
}

fn unreadable_input(cause: std::io::Error) -> Failure {
    Failure::Usage(format!("cannot read the console's input: {cause}"))
}

/// Runs the start-up file, the opening and then the user's inputs. If there is a `dbg`, the opening finds it too.
pub fn open(opening: Opening, dbg: Option<Session>) -> Result<u8, Failure> {
    let mut terminal = Terminal::new().map_err(unreadable_input)?;
    let console = Console::new(library::CONSOLE, terminal.interrupt(), opening, kscript_terminal::columns)?;
    if let Some(code) = terminal.start_up(&console) {
        return Ok(code);
    }
    if let Some(session) = dbg {
        console.adopt(&session)?;
    }
    let opened = console.run_opening();
    if let Err(ending @ (Ending::Unreadable { .. } | Ending::NotAScript(_))) = opened {
        return Err(ending.into());
    }
    // What a script did before it failed is worth a look, so the console opens all the same.
    match terminal.report(opened) {
        Some(code) => Ok(code),
        None => terminal.interact(&console).map_err(unreadable_input),
    }
}

fn setup_opening(setup: Option<PathBuf>) -> Opening {
    setup.map_or(Opening::Nothing, |script| Opening::Script(script, Vec::new()))
}

/// Loads a program for a console, and gives it with the opening that runs its set-up script.
pub fn load(program: Program, stdin: Option<PathBuf>) -> Result<(Opening, Session), Failure> {
    let options = Options {
        arguments: program.arguments.into_iter().map(Into::into).collect(),
        stdin: read_stdin(stdin)?,
        ..program.device.options()?
    };
    let session = Session::new(Debugger::load(&program.files, options)?);
    session.pass_warnings();
    Ok((setup_opening(program.setup), session))
}

/// Attaches to the target at `address`, and prints where it was found.
fn attach(program: Program, address: &str) -> Result<(Opening, Session), Failure> {
    if program.files.len() != 1 || !program.arguments.is_empty() || !program.device.is_default() {
        return Err(Failure::Usage("with `--attach`, give one ELF and no options for the simulated device".to_owned()));
    }
    let Options { source_map, host, .. } = program.device.options()?;
    let options = AttachOptions { source_map, sysroot: host.sysroot, ..AttachOptions::default() };
    let session = Session::attach(address, &program.files[0], options)?;
    if let Some((_, stop)) = session.last_stop() {
        _ = writeln!(std::io::stderr(), "{}", stop.message);
    }
    Ok((setup_opening(program.setup), session))
}

/// Opens the console on a program, in the simulator or on a remote target.
pub fn debug(debug: Debug) -> Result<u8, Failure> {
    let (opening, session) = match debug.attach {
        Some(address) => attach(debug.program, &address)?,
        None => load(debug.program, debug.stdin)?,
    };
    open(opening, Some(session))
}
