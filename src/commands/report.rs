//! `kscript report` merges the results that the processes of a test suite have left, and judges them.

use std::path::PathBuf;

use clap::Args;
use kscript_api::io::print;
use kscript_runner::suite::Suite;

use crate::failure::Failure;
use crate::flags::Reports;

#[derive(Args)]
pub struct Report {
    /// Folders that `kscript exec --results` has filled, or files that --json has written
    #[arg(required = true, value_name = "FOLDER")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    reports: Reports,
}

/// Prints the summary and writes the reports. It gives 1 if there is a finding, or a run that broke off.
pub fn report(Report { paths, reports }: Report) -> Result<u8, Failure> {
    let suite = Suite::read(&paths, reports.json_file())?;
    print(&suite.summary());
    reports.write(suite.verdicts())?;
    Ok(suite.has_failed().into())
}
