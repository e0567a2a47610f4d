//! The flags that say how many cases run at once, and for how long.

use std::num::NonZero;
use std::time::Duration;

use clap::Args;
use kscript_runner::Pool;

/// Describes the pool that cases run in.
#[derive(Args)]
pub struct Workers {
    /// How many cases run at once; the default is one for each processor
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// The time limit of each case
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = parse_seconds)]
    timeout: Duration,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("give a number of seconds above 0")
}

impl Workers {
    /// Makes the pool. Without `--jobs`, it has one worker for each processor if `is_parallel_by_default`, and else
    /// one.
    pub fn pool(&self, is_parallel_by_default: bool) -> Pool {
        let processors = std::thread::available_parallelism().ok().filter(|_| is_parallel_by_default);
        Pool { workers: self.jobs.or(processors).map_or(1, NonZero::get), limit: self.timeout }
    }
}
