//! `kscript check`.

use clap::Args;
use kscript_debugger::{Kinds, Options};
use kscript_runner::{Run, Sweep};
use serde_json::{Map, Value as Json};

use crate::Failure;
use crate::arguments::{Granted, Lists, Program};
use crate::report::Reports;
use crate::test::Workers;

const MAX_RUNS: usize = 100_000;
/// The flags that say what to sweep or how to report it, which the console does not take.
const OWN_FLAGS: [&str; 13] = [
    "--cores",
    "--vlen",
    "--vl",
    "--seed",
    "--seeds",
    "--jobs",
    "-j",
    "--timeout",
    "--json",
    "--junit",
    "--sarif",
    "--html",
    "--markdown",
];

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    program: Program,
    /// Run this many seeds, from --seed on
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// A file for the program to read as its standard input
    #[arg(long, value_name = "FILE")]
    stdin: Option<std::path::PathBuf>,
    #[command(flatten)]
    workers: Workers,
    #[command(flatten)]
    reports: Reports,
}

/// This command line without the sweep, and the program's own arguments.
fn shared_words() -> (Vec<String>, Vec<String>) {
    let mut words = std::env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned()).peekable();
    let mut kept = Vec::new();
    while let Some(word) = words.next_if(|word| word != "--") {
        match word.split('=').next() {
            _ if OWN_FLAGS.contains(&&*word) => _ = words.next(),
            Some(flag) if OWN_FLAGS.contains(&flag) || flag.starts_with("-j") || flag == "--stop-on-finding" => {}
            _ => kept.push(word),
        }
    }
    (kept, words.collect())
}

/// What one run has for each flag that is swept, other than `--vl`.
struct Combination {
    level: Option<&'static str>,
    cores: u64,
    vlen: u64,
    seed: u64,
}

/// What the runs have in common.
struct Template {
    options: Options,
    /// Whether the cores, the VLEN and the seed differ between runs.
    varies: [bool; 3],
    words: Vec<String>,
    arguments: Vec<String>,
}

impl Template {
    fn run(&self, &Combination { level, cores, vlen, seed }: &Combination, vl: Granted) -> Run {
        let mut options = self.options.clone();
        options.device.groups = vec![cores];
        options.device.vlen = vlen;
        options.device.seed = seed;
        options.device.smallest_vl = vl == Granted::Smallest;

        let mut parameters = Map::new();
        let mut command = vec!["kscript".to_owned(), "debug".to_owned()];
        command.extend_from_slice(&self.words);
        for ((name, value), varies) in [("cores", cores), ("vlen", vlen), ("seed", seed)].into_iter().zip(self.varies) {
            command.extend([format!("--{name}"), value.to_string()]);
            if varies {
                parameters.insert(name.to_owned(), Json::from(value));
            }
        }
        if vl == Granted::Smallest {
            command.extend(["--vl", "smallest"].map(str::to_owned));
        }
        if let Some(level) = level {
            options.flags.push(level.into());
            parameters.insert("level".to_owned(), level[1..].into());
            command.extend(["--flag", level].map(str::to_owned));
        }
        command.push("--stop-on-finding".to_owned());
        command.extend_from_slice(&self.arguments);
        Run { parameters, options, command }
    }
}

pub fn check(Check { program, seeds, stdin, workers, reports }: Check) -> Result<u8, Failure> {
    let Program { files, device, setup, arguments } = program;
    let Lists { cores, vlens, vls } = device.lists();
    let mut options =
        Options { arguments, stdin: crate::console::input(stdin)?, stop_on_finding: false, ..device.options() };
    if options.checks.is_empty() {
        options.checks = Kinds::ALL;
    }
    let is_open = files.iter().all(|file| kscript_sdk::is_source(file))
        && !options.flags.iter().any(|flag| flag.as_encoded_bytes().starts_with(b"-O"));
    let levels: &[_] = if is_open { &[Some("-O0"), Some("-O2")] } else { &[None] };
    let lengths = [cores.len(), vlens.len(), levels.len(), vls.len().max(1)];
    if lengths.into_iter().fold(seeds as usize, usize::saturating_mul) > MAX_RUNS {
        return Err(Failure::Usage(format!("the sweep has more than {MAX_RUNS} runs")));
    }
    let mut combinations = Vec::new();
    for &level in levels {
        for &cores in &cores {
            for &vlen in &vlens {
                let seeds = (0..seeds).map(|offset| options.device.seed.wrapping_add(offset));
                combinations.extend(seeds.map(|seed| Combination { level, cores, vlen, seed }));
            }
        }
    }
    // A set-up script may write each run's input into a mount, which all the runs read.
    let pool = workers.pool(options.mounts.is_empty() || setup.is_none());
    let (mut words, arguments) = shared_words();
    if !options.mounts.is_empty() && !options.copy_on_write {
        options.copy_on_write = true;
        words.push("--copy-on-write".to_owned());
    }
    let template = Template { options, varies: [cores.len() > 1, vlens.len() > 1, seeds > 1], words, arguments };
    let runs_with = |vl| combinations.iter().map(|combination| template.run(combination, vl)).collect();
    let sweep = match vls[..] {
        [] => Sweep { runs: runs_with(Granted::Largest), reruns: runs_with(Granted::Smallest), reruns_all: false },
        [only] => Sweep { runs: runs_with(only), reruns: Vec::new(), reruns_all: false },
        [first, second, ..] => Sweep { runs: runs_with(first), reruns: runs_with(second), reruns_all: true },
    };
    reports.write(&sweep.run(&files, setup.as_deref(), pool)?)
}
