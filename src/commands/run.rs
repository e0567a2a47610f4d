//! `kscript run` runs a program to its end, and passes on its output and its exit code.

use std::fmt::Write as _;
use std::io::{Write, stderr};
use std::path::PathBuf;

use kscript_api::Session;
use kscript_api::io::GuestOutput;
use kscript_debugger::{Debugger, Motion, Options, Reason, Stop, printable};
use kscript_script::Script;

use crate::failure::Failure;
use crate::flags::Program;

/// A backtrace shows at most this many frames.
const MAX_FRAMES: usize = 20;

/// Loads a program and runs it.
pub fn run(program: Program) -> Result<u8, Failure> {
    let session = load(
        &program.files,
        Options { arguments: program.arguments.into_iter().map(Into::into).collect(), ..program.device.options()? },
    )?;
    run_to_end(&session, program.setup)
}

/// Loads a program whose output goes straight to kscript's own.
pub fn load(files: &[PathBuf], options: Options) -> Result<Session, Failure> {
    let mut debugger = Debugger::load(files, options)?;
    debugger.pass_output(Box::new(GuestOutput), Box::new(stderr()));
    let session = Session::new(debugger);
    session.pass_warnings();
    Ok(session)
}

/// Runs the set-up script and then the program, and prints the findings. It gives the program's exit code, or 1 if
/// there was a finding. Any stop but the program's end is a failure.
pub fn run_to_end(session: &Session, setup: Option<PathBuf>) -> Result<u8, Failure> {
    let setup = setup.map(|script| Script::run(&script, Vec::new(), Some(session.clone()))).transpose()?;
    let stop = session.perform(Motion::Resume)?;
    let mut findings = session.debugger().findings()?;
    findings.retain(|finding| finding.allowed.is_none());
    for finding in &findings {
        _ = writeln!(stderr(), "{}", finding.text());
    }
    // A stop that has a finding has just been described by it.
    if !findings.is_empty() && (stop.reason == Reason::Done || stop.finding.is_some()) {
        return Ok(1);
    }
    if stop.reason != Reason::Done {
        return Err(Failure::Guest(describe_stop(&mut session.debugger(), &stop)?));
    }
    if let Some(script) = setup {
        script.conclude()?;
    }
    Ok(stop.exit_code.unwrap_or(0) as u8)
}

/// Gives a stop's message, its source line if that can be read, and the backtrace.
pub fn describe_stop(debugger: &mut Debugger, stop: &Stop) -> Result<String, Failure> {
    let mut text = stop.message.clone();
    if let Some((file, line)) = stop.place.as_ref().and_then(|place| place.file().zip(place.line()))
        && let Ok(lines) = debugger.source(file)
        && let Some(source) = lines.get(line as usize - 1)
    {
        _ = write!(text, "\n{line:>5} | {}", printable(&source.replace('\t', "    ")));
    }
    let frames = debugger.backtrace()?;
    for (index, frame) in frames.iter().enumerate().take(MAX_FRAMES) {
        _ = write!(text, "\n  #{index} {}", printable(&frame.to_string()));
    }
    if frames.len() > MAX_FRAMES {
        text += "\n  ...";
    }
    Ok(text)
}
