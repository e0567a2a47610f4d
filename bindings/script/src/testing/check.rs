//! One run of `kscript check`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kscript_debugger::{Debugger, Options, Reason};

use super::judge::with_findings;
use super::{Outcome, Problem};
use crate::api::finding_json;
use crate::host::Host;
use crate::interrupt::Interrupt;
use crate::{Ending, Script, Session, printed};

/// What a run that came to its end gave, to compare with another's.
#[derive(Default)]
pub struct Results {
    pub stdout: String,
    /// The names of the toolchain's libraries, inside which nothing was checked.
    pub libraries: Vec<&'static str>,
    /// A hash of each other part, with how it is spoken of.
    pub parts: Vec<(String, u64)>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn results(debugger: &mut Debugger, result: String) -> Result<Results, kscript_debugger::Error> {
    let mut dumps: Vec<_> = debugger.dumps()?.iter().map(|dump| hash((&dump.label, &dump.bytes))).collect();
    dumps.sort();
    let mut parts = vec![("the dumps".to_owned(), hash(dumps)), ("the result".to_owned(), hash(result))];
    for buffer in debugger.outputs() {
        parts.push((format!("`{}`", buffer.name), hash(debugger.read_buffer(&buffer)?.bytes())));
    }
    let libraries = debugger.libraries().into_iter().map(|(name, _)| name).collect();
    Ok(Results { libraries, stdout: String::from_utf8_lossy(debugger.stdout()?).into_owned(), parts })
}

fn run(session: &Session) -> Result<(Option<Problem>, Option<Results>), Ending> {
    let refused = |error| Ending::Refused(Box::new(error));
    loop {
        let stop = session.perform(kscript_debugger::Motion::Resume)?;
        let problem = match stop.reason {
            Reason::Done => stop.exit_code.filter(|&code| code != 0).map(|_| stop.message.clone()),
            Reason::Assert | Reason::Fault | Reason::Deadlock | Reason::Budget | Reason::Interrupt => {
                let is_failing =
                    stop.reason == Reason::Interrupt || session.debugger().is_mishap(&stop).map_err(refused)?;
                let message = stop.finding.as_ref().map_or(stop.message.clone(), |finding| finding.summary());
                return Ok((is_failing.then(|| Problem::new(message)), None));
            }
            _ => continue,
        };
        let results = results(&mut session.debugger(), format!("{:?}", stop.result)).map_err(refused)?;
        return Ok((problem.map(Problem::new), Some(results)));
    }
}

/// The set-up script's callbacks may compare during the run, so the script is weighed after it.
fn run_after(setup: Option<Script>, session: &Session) -> Result<(Option<Problem>, Option<Results>), Ending> {
    let (problem, results) = run(session)?;
    Ok((problem.or_else(|| setup?.conclude().err().map(Problem::from)), results))
}

/// The error is a mistake of the caller's, which every run would share. What the outcome holds as output is the
/// compiler's, the set-up script's and the program's standard error.
pub fn check(
    files: &[PathBuf],
    options: Options,
    setup: Option<&Path>,
    interrupt: Arc<AtomicBool>,
) -> Result<(Outcome, Option<Results>), String> {
    let (checked, output) = printed::keep(|| {
        let session = Session::new(Debugger::load(files, options).map_err(|error| error.to_string())?);
        let (host, _lease) = (Host { interrupt: Some(Interrupt::new(interrupt)), ..Host::default() }, session.lease());
        host.adopt(&session);
        session.pass_warnings();
        let script =
            setup.map(|path| Script::run_under(Host { script: path.to_owned(), ..host }, Some(session.clone())));
        let (problem, results) = match script.transpose().and_then(|script| run_after(script, &session)) {
            Ok(ran) => ran,
            Err(ending @ (Ending::Failed(_) | Ending::Exit(_))) => (Some(ending.into()), None),
            Err(ending) => return Err(ending.to_string()),
        };
        let mut debugger = session.debugger();
        printed::write(printed::Stream::Error, debugger.stderr().unwrap_or_default());
        Ok((debugger.findings().map_err(|error| error.to_string())?, problem, results))
    });
    let (findings, problem, results) = checked?;
    let (problem, findings) = (with_findings(problem, &findings), findings.iter().map(finding_json).collect());
    Ok((
        Outcome {
            problem,
            output,
            snapshots: Vec::new(),
            findings,
            comparisons: Vec::new(),
            coverage: Default::default(),
        },
        results,
    ))
}
