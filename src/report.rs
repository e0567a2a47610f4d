//! The report files. For HTML and Markdown, the script and templates in `scripts` do the work.

use std::error::Error;
use std::fmt::Display;
use std::fs;
use std::io::{Write, stderr};
use std::path::{Path, PathBuf};

use clap::Args;
use kscript_debugger::printable;
use kscript_debugger::profile::Coverage;
use kscript_runner::{Verdict, reports};
use kscript_script::{Script, write_whole};

use crate::Failure;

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
        let rendered = |extension| render("report.lua", &reports::json(verdicts), extension);
        self.junit.map(|path| try_save(&path, reports::junit(verdicts))).transpose()?;
        self.json.map(|path| save(&path, reports::json(verdicts))).transpose()?;
        self.sarif.map(|path| save(&path, reports::sarif(verdicts))).transpose()?;
        self.html.map(|path| try_save(&path, rendered("html"))).transpose()?;
        self.markdown.map(|path| try_save(&path, rendered("md"))).transpose()?;
        Ok(verdicts.iter().any(|verdict| verdict.problem.is_some()).into())
    }
}

pub fn unwritable(path: &Path, cause: impl Display) -> Failure {
    Failure::Usage(format!("cannot write `{}`: {cause}", path.display()))
}

pub fn save(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Failure> {
    write_whole(path, contents.as_ref()).map_err(|cause| unwritable(path, cause))
}

fn try_save(path: &Path, text: Result<String, impl Display>) -> Result<(), Failure> {
    save(path, text.map_err(|cause| unwritable(path, cause))?)
}

pub fn save_coverage(path: &Path, coverage: &Coverage) -> Result<(), Failure> {
    for name in &coverage.missing {
        let name = printable(name);
        _ = writeln!(stderr(), "warning: the coverage leaves out `{name}`, which is not found: give a `source_map`");
    }
    if coverage.is_empty() && coverage.missing.is_empty() {
        _ = writeln!(stderr(), "warning: the coverage is empty, as no program with debug information was loaded");
    }
    save(path, coverage.lcov())
}

/// The report on what `--json` writes. It runs a copy, as a user would, so that the two cannot differ.
pub fn render(script: &str, results: &str, extension: &str) -> Result<String, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let [script, input, output] =
        [script, "results.json", &format!("out.{extension}")].map(|name| folder.path().join(name));
    crate::unpack::templates(folder.path())?;
    fs::write(&input, results)?;
    Script::run(&script, [&input, &output].map(|path| path.display().to_string()).into(), None)?;
    Ok(fs::read_to_string(output)?)
}
