//! The report files, and `kscript templates`. For HTML and Markdown, the script and templates in `scripts` do the work.

use std::error::Error;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use kscript_runner::{Verdict, reports};
use kscript_script::{Script, write_whole};

use crate::Failure;

macro_rules! embedded {
    ($($name:expr),*) => { &[$(($name, include_str!(concat!("../scripts/", $name)))),*] };
}

const FILES: &[(&str, &str)] =
    embedded!("report.lua", "lib/report.lua", "templates/report.html", "templates/report.md");

#[derive(Args)]
pub struct Reports {
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the findings and failures as SARIF 2.1.0, for code scanning
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Write a report as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a report as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

impl Reports {
    /// Gives the exit code.
    pub fn write(self, verdicts: &[Verdict]) -> Result<u8, Failure> {
        self.junit.map(|path| save(&path, reports::junit(verdicts))).transpose()?;
        self.json.map(|path| save(&path, Ok::<_, String>(reports::json(verdicts)))).transpose()?;
        self.sarif.map(|path| save(&path, Ok::<_, String>(reports::sarif(verdicts)))).transpose()?;
        self.html.map(|path| save(&path, render(&reports::json(verdicts), Format::Html))).transpose()?;
        self.markdown.map(|path| save(&path, render(&reports::json(verdicts), Format::Markdown))).transpose()?;
        Ok(verdicts.iter().any(|verdict| verdict.problem.is_some()).into())
    }
}

enum Format {
    Html,
    Markdown,
}

fn save(path: &Path, text: Result<String, impl Display>) -> Result<(), Failure> {
    let failed = |cause: &dyn Display| Failure::Usage(format!("cannot write `{}`: {cause}", path.display()));
    write_whole(path, text.map_err(|cause| failed(&cause))?.as_bytes()).map_err(|cause| failed(&cause))
}

/// Writes nothing if that would replace a file that has been changed.
pub fn copy(folder: &Path) -> Result<(), Failure> {
    let files = || FILES.iter().map(|&(name, text)| (folder.join(name), text));
    match files().find(|(path, text)| path.exists() && !fs::read(path).is_ok_and(|old| old == text.as_bytes())) {
        Some((path, _)) => {
            Err(Failure::Usage(format!("`{}` is in the way: move it, or name another folder", path.display())))
        }
        None => files().try_for_each(|(path, text)| save(&path, Ok::<_, String>(text.to_owned()))),
    }
}

/// The report on what `--json` writes. It runs a copy, as a user would, so that the two cannot differ.
fn render(results: &str, format: Format) -> Result<String, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let name = if matches!(format, Format::Html) { "report.html" } else { "report.md" };
    let [script, input, output] = ["report.lua", "results.json", name].map(|name| folder.path().join(name));
    copy(folder.path())?;
    fs::write(&input, results)?;
    Script::run(&script, [&input, &output].map(|path| path.display().to_string()).into(), None)?;
    Ok(fs::read_to_string(output)?)
}
