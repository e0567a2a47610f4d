//! `kscript`, `kscript -i SCRIPT` and `kscript debug FILE`.

use std::io::Write;
use std::path::PathBuf;

use kscript_debugger::{AttachOptions, Debugger, Options, Stdin};
use kscript_script::{Console, Ending, Opening, Session};
use kscript_terminal::Terminal;

use crate::arguments::Program;
use crate::{Failure, library};

fn broken(cause: std::io::Error) -> Failure {
    Failure::Usage(format!("cannot read the console's input: {cause}"))
}

/// `dbg` is there for the script too.
pub fn open(opening: Opening, dbg: Option<Session>) -> Result<u8, Failure> {
    let mut terminal = Terminal::new().map_err(broken)?;
    let console = Console::new(library::CONSOLE, terminal.interrupt(), opening, kscript_terminal::columns)?;
    if let Some(code) = terminal.start_up(&console) {
        return Ok(code);
    }
    dbg.map(|session| console.adopt(&session)).transpose()?;
    match console.run_opening() {
        Err(ending @ (Ending::Unreadable { .. } | Ending::NotAScript(_))) => Err(ending.into()),
        // What a script did before it failed is worth a look, so the console opens all the same.
        ran => terminal.report(ran).map_or_else(|| terminal.converse(&console).map_err(broken), Ok),
    }
}

/// A program's standard input, where it cannot have kscript's own.
pub fn input(file: Option<PathBuf>) -> Result<Stdin, Failure> {
    let read = |path: PathBuf| std::fs::read(&path).map_err(|cause| kscript_debugger::Error::Read { path, cause });
    Ok(Stdin::Bytes(file.map(read).transpose()?.unwrap_or_default()))
}

/// With what runs before the first input.
pub fn load(program: Program, stdin: Option<PathBuf>) -> Result<(Opening, Session), Failure> {
    let options = Options { arguments: program.arguments, stdin: input(stdin)?, ..program.device.single()? };
    let session = Session::new(Debugger::load(&program.files, options)?);
    session.pass_warnings();
    Ok((setup(program.setup), session))
}

fn setup(script: Option<PathBuf>) -> Opening {
    script.map_or(Opening::Nothing, |script| Opening::Script(script, Vec::new()))
}

fn attach(program: Program, address: &str) -> Result<(Opening, Session), Failure> {
    let ([elf], [], true) = (&program.files[..], &program.arguments[..], program.device.is_default()) else {
        return Err(Failure::Usage(
            "with `--attach`, give one ELF and nothing about the device, which is the target's own".to_owned(),
        ));
    };
    let options = AttachOptions { source_map: program.device.options().source_map, ..AttachOptions::default() };
    let session = Session::attach(address, elf, options)?;
    session.last_stop().into_iter().for_each(|(_, stop)| _ = writeln!(std::io::stderr(), "{}", stop.message));
    Ok((setup(program.setup), session))
}

pub fn debug(program: Program, stdin: Option<PathBuf>, target: Option<String>) -> Result<u8, Failure> {
    let (opening, session) = match target {
        Some(address) => attach(program, &address)?,
        None => load(program, stdin)?,
    };
    open(opening, Some(session))
}
