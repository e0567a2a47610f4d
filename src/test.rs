//! `kscript test`.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kscript_debugger::profile::Coverage;
use kscript_runner::{Plan, Pool, Shard};
use kscript_script::Opening;

use crate::Failure;
use crate::report::{Reports, save_coverage};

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
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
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

#[derive(Args)]
pub struct Workers {
    /// How many cases run at once; the default is one for each processor
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// The time limit of each case
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    timeout: Duration,
}

impl Workers {
    pub fn pool(&self, is_parallel_by_default: bool) -> Pool {
        let processors = std::thread::available_parallelism().ok().filter(|_| is_parallel_by_default);
        Pool { workers: self.jobs.or(processors).map_or(1, NonZero::get), limit: self.timeout }
    }
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
        Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => Ok(Shard { index, count }),
        _ => Err("write I/N, with I from 1 to N"),
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("give a number of seconds above 0")
}

pub fn test(tests: Tests) -> Result<u8, Failure> {
    let mut plan = Plan::new(&tests.paths, &tests.cases, tests.shard, tests.workers.pool(true), tests.update)?;
    if tests.debug && plan.broken.is_empty() {
        return match plan.cases.len() {
            1 => crate::console::open(Opening::Case(plan.cases.remove(0)), None),
            count => {
                Err(Failure::Usage(format!("`--debug` opens one case, but there are {count}: choose it with `--case`")))
            }
        };
    }
    let mut coverage = Coverage::default();
    let code = tests.reports.write(&plan.run(tests.lcov.is_some().then_some(&mut coverage))?)?;
    tests.lcov.iter().try_for_each(|path| save_coverage(path, &coverage)).map(|()| code)
}
