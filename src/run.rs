//! `kscript run`.

use std::fmt::Write as _;
use std::io::{Write, stderr};
use std::path::PathBuf;

use kscript_debugger::{Debugger, Motion, Options, Reason, Stop, printable};
use kscript_script::{GuestOutput, Script, Session};

use crate::Failure;
use crate::arguments::Program;

/// How much of a backtrace is shown.
const MAX_FRAMES: usize = 20;

pub fn run(program: Program) -> Result<u8, Failure> {
    to_end(&load(&program.files, program.arguments, program.device.single()?)?, program.setup)
}

pub fn load(files: &[PathBuf], arguments: Vec<String>, options: Options) -> Result<Session, Failure> {
    let mut debugger = Debugger::load(files, Options { arguments, ..options })?;
    debugger.pass_output(Box::new(GuestOutput), Box::new(stderr()));
    let session = Session::new(debugger);
    session.pass_warnings();
    Ok(session)
}

/// Gives the exit code.
pub fn to_end(session: &Session, setup: Option<PathBuf>) -> Result<u8, Failure> {
    let setup = setup.map(|script| Script::run(&script, Vec::new(), Some(session.clone()))).transpose()?;
    let stop = session.perform(Motion::Resume)?;
    let mut findings = session.debugger().findings()?;
    findings.retain(|finding| finding.allowed.is_none());
    findings.iter().for_each(|finding| _ = writeln!(stderr(), "{}", finding.text()));
    match stop {
        _ if !findings.is_empty() && (stop.reason == Reason::Done || stop.finding.is_some()) => Ok(1),
        Stop { reason: Reason::Done, exit_code, .. } => {
            setup.as_ref().map_or(Ok(()), Script::conclude)?;
            Ok(exit_code.unwrap_or(0) as u8)
        }
        stop => Err(Failure::Guest(report(&mut session.debugger(), &stop)?)),
    }
}

/// The stop's message, its source line if that can be read, and the backtrace.
fn report(debugger: &mut Debugger, stop: &Stop) -> Result<String, Failure> {
    let mut text = stop.message.clone();
    if let Some((file, line)) = stop.place.as_ref().and_then(|place| place.file().zip(place.line()))
        && let Some(source) = debugger.source(file).ok().as_ref().and_then(|lines| lines.get(line as usize - 1))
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
