//! Makes one run of a sweep on this thread: loads the program, runs the set-up script, and runs the program to its end.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kscript_api::error::Error;
use kscript_api::io::{self, Stream};
use kscript_api::testing::{Problem, stop_summary};
use kscript_api::{Context, Ending, Session, finding_json};
use kscript_debugger::{Debugger, Motion, Options, Reason, Stop, VlChoice};
use kscript_script::Script;

use super::digest::Digest;
use crate::case::Outcome;

/// Holds what a program gave that ran to its end.
pub(super) struct Results {
    pub stdout: String,
    /// These are the names of the toolchain's libraries, inside which nothing was checked.
    pub libraries: Vec<&'static str>,
    pub digest: Digest,
}

/// Holds all that came of one run.
pub(super) struct Checked {
    /// How the run went. The output in it is that of the compiler and the set-up script, and the program's standard
    /// error.
    pub outcome: Outcome,
    /// This is `None` if the program did not reach its end.
    pub results: Option<Results>,
    /// This is set if the program ever asked for a length for which two values of `vl` are legal.
    pub had_vl_choice: bool,
}

fn results(debugger: &mut Debugger, end: &Stop) -> Result<Results, Error> {
    let stdout = String::from_utf8_lossy(debugger.stdout()?).into_owned();
    let mut digest = Digest::of_stdout(&stdout);
    // The order of the dumps depends on the schedule, and is no difference.
    let mut dumps: Vec<_> = debugger.dumps()?.iter().map(|dump| (&dump.label, &dump.bytes[..])).collect();
    dumps.sort();
    digest.add_part("the dumps".to_owned(), dumps);
    digest.add_part("the result".to_owned(), format!("{:?}", end.result));
    for buffer in debugger.outputs() {
        digest.add_part(format!("`{}`", buffer.name), debugger.read_buffer(&buffer)?.bytes());
    }
    let libraries = debugger.libraries().into_iter().map(|(name, _)| name).collect();
    Ok(Results { stdout, libraries, digest })
}

/// Resumes until the program has ended or cannot go on.
fn run_to_end(session: &Session) -> Result<(Option<Problem>, Option<Results>), Ending> {
    loop {
        let stop = session.perform(Motion::Resume)?;
        match stop.reason {
            Reason::Done => {
                let problem = stop.exit_code.is_some_and(|code| code != 0).then(|| Problem::new(stop.message.clone()));
                return Ok((problem, Some(results(&mut session.debugger(), &stop)?)));
            }
            Reason::Assert | Reason::Fault | Reason::Deadlock | Reason::Budget | Reason::Interrupt => {
                let has_failed =
                    stop.reason == Reason::Interrupt || session.debugger().is_mishap(&stop).map_err(Error::from)?;
                return Ok((has_failed.then(|| Problem::new(stop_summary(&stop))), None));
            }
            _ => {}
        }
    }
}

/// Runs the context's script if `has_setup` is set, and then the program.
fn run_after_setup(
    session: &Session,
    context: Context,
    has_setup: bool,
) -> Result<(Option<Problem>, Option<Results>), Ending> {
    let setup = if has_setup { Some(Script::run_in(context, Some(session.clone()))?) } else { None };
    let (problem, results) = run_to_end(session)?;
    // The script's callbacks may compare tensors during the run, so its unread results count only now.
    let problem = problem.or_else(|| setup?.conclude().err().map(Problem::from));
    Ok((problem, results))
}

fn load_and_run(
    files: &[PathBuf],
    mut options: Options,
    setup: Option<&Path>,
    interrupt: Arc<AtomicBool>,
) -> Result<Checked, Ending> {
    let vl_choice = VlChoice::default();
    options.device.vl_choice = Some(vl_choice.clone());
    let session = Session::new(Debugger::load(files, options).map_err(Error::from)?);
    let _callbacks = session.callback_guard();
    let context = Context::new(setup.map(Path::to_owned).unwrap_or_default(), Vec::new()).with_interrupt(interrupt);
    context.adopt(&session);
    session.pass_warnings();
    let (problem, results) = match run_after_setup(&session, context, setup.is_some()) {
        Err(ending @ (Ending::Failed(_) | Ending::Exit(_))) => (Some(ending.into()), None),
        other => other?,
    };
    let mut debugger = session.debugger();
    io::write(Stream::Error, debugger.stderr().unwrap_or_default());
    let findings = debugger.findings().map_err(Error::from)?;
    let outcome = Outcome {
        problem: Problem::from_findings(&findings, problem),
        findings: findings.iter().map(finding_json).collect(),
        ..Outcome::default()
    };
    Ok(Checked { outcome, results, had_vl_choice: vl_choice.has_arisen() })
}

/// Makes one run. Setting `interrupt` ends it. The error is the message for a mistake that every run would share, such
/// as a program that does not build.
pub(super) fn check(
    files: &[PathBuf],
    options: Options,
    setup: Option<&Path>,
    interrupt: Arc<AtomicBool>,
) -> Result<Checked, String> {
    let (checked, output) = io::capture(|| load_and_run(files, options, setup, interrupt));
    let mut checked = checked.map_err(|ending| ending.to_string())?;
    checked.outcome.output = output;
    Ok(checked)
}
