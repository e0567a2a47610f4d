//! The flags that ask for report files, and the writing of those files.

use std::path::{Path, PathBuf};

use clap::Args;
use kscript_runner::{Verdict, reports};

use crate::embedded::render_report;
use crate::failure::Failure;
use crate::files::{save, unwritable};

/// Names the file for each report that is wanted.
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
    pub fn json_file(&self) -> Option<&Path> {
        self.json.as_deref()
    }

    /// Writes the reports, and gives the exit code for the verdicts: 1 if any case has failed, and otherwise 0.
    pub fn write(&self, verdicts: &[Verdict]) -> Result<u8, Failure> {
        if let Some(path) = &self.junit {
            save(path, reports::junit(verdicts).map_err(|cause| unwritable(path, cause))?)?;
        }
        if let Some(path) = &self.json {
            save(path, reports::json(verdicts))?;
        }
        if let Some(path) = &self.sarif {
            save(path, reports::sarif(verdicts))?;
        }
        for (path, extension) in [(&self.html, "html"), (&self.markdown, "md")] {
            if let Some(path) = path {
                let report = render_report("report.lua", &reports::json(verdicts), extension);
                save(path, report.map_err(|cause| unwritable(path, cause))?)?;
            }
        }
        Ok(verdicts.iter().any(|verdict| verdict.problem.is_some()).into())
    }
}
