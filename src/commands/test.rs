//! `kscript test` runs the test cases of scripts, or opens one of them in the console.

use std::path::PathBuf;

use clap::Args;
use kscript_console::Opening;
use kscript_debugger::profile::Coverage;
use kscript_runner::{Plan, Shard};

use super::console;
use crate::failure::Failure;
use crate::files::save_coverage;
use crate::flags::{Reports, Workers};

#[derive(Args)]
pub struct Tests {
    /// Scripts, or folders in which to find those that call ks.test
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Only this test, or this one case of it; may be repeated
    #[arg(long = "case", value_name = "NAME", allow_hyphen_values = true)]
    cases: Vec<String>,
    #[command(flatten)]
    workers: Workers,
    /// Only this part of the cases, such as 2/8
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = parse_shard)]
    shard: Shard,
    /// Write the snapshots that are missing or differ
    #[arg(long)]
    update: bool,
    /// Run one case, and open the console where it fails or ends
    #[arg(long, conflicts_with_all = ["update", "junit", "json", "sarif", "html", "markdown", "lcov", "timeout"])]
    debug: bool,
    /// Write the coverage of all the cases together, for genhtml
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    #[command(flatten)]
    reports: Reports,
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
        Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => Ok(Shard { index, count }),
        _ => Err("write I/N, with I from 1 to N"),
    }
}

/// Opens the plan's only case in the console.
fn debug(plan: &Plan) -> Result<u8, Failure> {
    let [case] = plan.cases() else {
        let count = plan.cases().len();
        return Err(Failure::Usage(format!(
            "`--debug` opens one case, but there are {count}: choose it with `--case`"
        )));
    };
    console::open(Opening::Case(case.clone()), None)
}

/// Finds and runs the cases, and writes their reports.
pub fn test(tests: Tests) -> Result<u8, Failure> {
    let plan = Plan::new(&tests.paths, &tests.cases, tests.shard, tests.workers.pool(true), tests.update)?;
    // A script that is broken is reported as it would be without `--debug`.
    if tests.debug && !plan.has_broken_script() {
        return debug(&plan);
    }
    let mut coverage = Coverage::default();
    let verdicts = plan.run(tests.lcov.is_some().then_some(&mut coverage))?;
    let code = tests.reports.write(&verdicts)?;
    if let Some(path) = &tests.lcov {
        save_coverage(path, &coverage)?;
    }
    Ok(code)
}
