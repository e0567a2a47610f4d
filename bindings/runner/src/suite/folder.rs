//! Writes and reads a folder of results, which many processes share with no lock.
//!
//! Each process has one file, in the form that `--json` writes, and only ever replaces it in one step. The file exists
//! from before the program starts, so a process that is killed leaves a case that says so.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use kscript_api::io::write_whole;
use kscript_api::testing::{Case, Problem};
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use walkdir::WalkDir;

use super::run::ProgramRun;
use crate::error::Error;
use crate::execution::Execution;
use crate::reports;
use crate::verdict::Verdict;

/// The file in which one process records its run.
pub struct ResultsFile {
    path: PathBuf,
    started: Instant,
}

impl ResultsFile {
    /// Chooses a name in a folder. The names sort by age, and end in a random number, since processes in different
    /// containers may have the same id.
    pub fn new(folder: &Path) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let random = RandomState::new().hash_one(std::process::id());
        Self { path: folder.join(format!("{now}-{random:016x}.json")), started: Instant::now() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes the run as it stands, with the command that reopens it. It makes the folder if there is none.
    pub fn save(&self, run: &ProgramRun, command: String) -> io::Result<()> {
        write_whole(&self.path, reports::json(&[run.verdict(self.started.elapsed(), command)]).as_bytes())
    }
}

#[derive(Deserialize)]
struct SavedResults {
    version: u64,
    cases: Vec<SavedCase>,
}

/// Holds a case as `--json` writes it.
#[derive(Deserialize)]
struct SavedCase {
    file: PathBuf,
    name: String,
    test: Option<String>,
    parameters: Map<String, Json>,
    ok: bool,
    message: Option<String>,
    text: Option<String>,
    output: String,
    findings: Vec<Map<String, Json>>,
    comparisons: Vec<Json>,
    seconds: f64,
    command: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
    execution: Option<Execution>,
}

impl From<SavedCase> for Verdict {
    fn from(saved: SavedCase) -> Self {
        let case = saved.test.map(|test| {
            let mut case = Case::new(saved.file.clone(), &test, saved.parameters);
            case.name = saved.name;
            case
        });
        let message = saved.message.unwrap_or_default();
        let problem = Problem { text: saved.text.unwrap_or_else(|| message.clone()), message, place: None };
        Self {
            file: saved.file,
            case,
            problem: (!saved.ok).then_some(problem),
            output: saved.output,
            findings: saved.findings.into_iter().map(Json::Object).collect(),
            comparisons: saved.comparisons,
            time: Duration::try_from_secs_f64(saved.seconds).unwrap_or_default(),
            command: saved.command,
            warnings: saved.warnings,
            execution: saved.execution,
        }
    }
}

fn read_file(path: &Path) -> Result<Vec<Verdict>, Error> {
    let damaged = |cause: String| Error::DamagedResults { path: path.to_owned(), cause };
    if !path.is_file() {
        return Err(damaged("it is not a regular file".to_owned()));
    }
    let bytes = fs::read(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    match serde_json::from_slice(&bytes) {
        Ok(SavedResults { version: 1, cases }) => Ok(cases.into_iter().map(Verdict::from).collect()),
        Ok(SavedResults { version, .. }) => Err(damaged(format!("its version is {version}, and not 1"))),
        Err(cause) => Err(damaged(cause.to_string())),
    }
}

/// Lists the `.json` files at any depth of a folder, in order. If `path` is a file, that is the only one.
fn files_in(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let entry = entry.map_err(|cause| Error::Read {
            path: cause.path().unwrap_or(path).to_owned(),
            cause: cause.into_io_error().unwrap_or_else(|| io::ErrorKind::Other.into()),
        })?;
        let is_wanted = entry.depth() == 0 || entry.path().extension().is_some_and(|extension| extension == "json");
        if is_wanted && !entry.path().is_dir() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Reads every case in some folders or files, but for those in the file `left_out`. A file that is named twice is read
/// once. A folder with no case is an error, since it means that the tests did not run under kscript.
pub(super) fn read(paths: &[PathBuf], left_out: Option<&Path>) -> Result<Vec<Verdict>, Error> {
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let left_out = left_out.map(identity);
    let mut seen = BTreeSet::new();
    let mut verdicts = Vec::new();
    for path in paths {
        let mut has_cases = false;
        for file in files_in(path)?.into_iter().filter(|file| Some(identity(file)) != left_out) {
            let cases = read_file(&file)?;
            has_cases |= !cases.is_empty();
            if seen.insert(identity(&file)) {
                verdicts.extend(cases);
            }
        }
        if !has_cases {
            return Err(Error::NoResults(path.clone()));
        }
    }
    Ok(verdicts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::execution::End;

    #[test]
    fn a_run_counts_as_failed_until_its_end_is_saved() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [folder.path().join("results"), folder.path().join("results/.")];
        let file = ResultsFile::new(&paths[0]);
        let mut run = ProgramRun::new("/build/tests".into(), "Sum.Tail".into(), true);
        file.save(&run, String::new()).unwrap();
        assert!(read(&paths, None).unwrap()[0].problem.as_ref().unwrap().message.contains("did not end"));

        run.finish(End::Exit { code: 0 }, None, Vec::new());
        file.save(&run, String::new()).unwrap();
        let [verdict] = &read(&paths, None).unwrap()[..] else { panic!("there is one run") };
        assert_eq!((verdict.name(), verdict.problem.is_none()), ("Sum.Tail", true));
        assert_eq!(verdict.execution.as_ref().unwrap().end, End::Exit { code: 0 });
    }

    #[test]
    fn a_folder_that_is_missing_empty_or_damaged_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [folder.path().to_owned()];
        assert!(matches!(read(&[folder.path().join("missing")], None), Err(Error::Read { .. })));
        assert!(matches!(read(&paths, None), Err(Error::NoResults(_))));
        for text in ["", "{\"version\": 1, \"cases\": [", "{\"version\": 2, \"cases\": []}", "[]"] {
            fs::write(folder.path().join("a.json"), text).unwrap();
            assert!(matches!(read(&paths, None), Err(Error::DamagedResults { .. })), "{text}");
        }
    }
}
