//! `kscript check`.

use clap::Args;
use kscript_debugger::{Kinds, Options};
use kscript_runner::Run;
use serde_json::{Map, Value as Json};

use crate::Failure;
use crate::arguments::Program;
use crate::report::Reports;
use crate::test::Workers;

const MAX_RUNS: usize = 100_000;
/// The flags that say what to sweep or how to report it, which the console does not take.
const OWN_FLAGS: [&str; 12] = [
    "--cores",
    "--vlen",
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

pub fn check(Check { program, seeds, stdin, workers, reports }: Check) -> Result<u8, Failure> {
    let Program { files, device, setup, arguments } = program;
    let (cores, vlens) = device.sweep();
    let mut base =
        Options { arguments, stdin: crate::console::input(stdin)?, stop_on_finding: false, ..device.options() };
    if base.checks.is_empty() {
        base.checks = Kinds::ALL;
    }
    let is_open = files.iter().all(|file| kscript_sdk::is_source(file))
        && !base.flags.iter().any(|flag| flag.as_encoded_bytes().starts_with(b"-O"));
    let levels: &[_] = if is_open { &[Some("-O0"), Some("-O2")] } else { &[None] };
    if [cores.len(), vlens.len(), levels.len()].into_iter().fold(seeds as usize, usize::saturating_mul) > MAX_RUNS {
        return Err(Failure::Usage(format!("the sweep has more than {MAX_RUNS} runs")));
    }
    let ((words, arguments), mut runs) = (shared_words(), Vec::new());
    for (level, &count) in levels.iter().flat_map(|level| cores.iter().map(move |count| (level, count))) {
        for (&vlen, seed) in vlens.iter().flat_map(|vlen| (0..seeds).map(move |seed| (vlen, seed))) {
            let mut options = base.clone();
            let seed = base.device.seed.wrapping_add(seed);
            (options.device.groups, options.device.vlen, options.device.seed) = (vec![count], vlen, seed);
            options.flags.extend(level.map(Into::into));
            let axes = [("cores", count, cores.len() > 1), ("vlen", vlen, vlens.len() > 1), ("seed", seed, seeds > 1)];
            let swept = axes
                .iter()
                .filter(|(.., varies)| *varies)
                .map(|&(name, value, _)| (name.to_owned(), Json::from(value)));
            let parameters: Map<_, _> =
                swept.chain(level.map(|level| ("level".to_owned(), level[1..].into()))).collect();
            let own = axes.iter().flat_map(|(name, value, _)| [format!("--{name}"), value.to_string()]);
            let own = own.chain(level.iter().flat_map(|level| ["--flag".to_owned(), level.to_string()]));
            let start = ["kscript", "debug"].map(str::to_owned).into_iter().chain(words.clone());
            let command = start.chain(own).chain(["--stop-on-finding".to_owned()]).chain(arguments.clone()).collect();
            runs.push(Run { parameters, options, command });
        }
    }
    // Runs that share the host's folders must not write to them at once.
    let pool = workers.pool(base.mounts.is_empty());
    reports.write(&kscript_runner::sweep(&files, setup.as_deref(), &runs, pool)?)
}
