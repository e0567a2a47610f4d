//! `kscript check` runs a program with the checks on. This module expands its flags into the runs of a sweep.

use std::path::PathBuf;

use clap::Args;
use kscript_debugger::{Config, Kinds, Options};
use kscript_runner::{Run, Sweep};
use serde_json::Map;

use crate::failure::Failure;
use crate::flags::{GrantedVl, Lists, Program, Reports, Workers, has_optimisation_level, read_stdin};

/// A sweep may have this many runs.
const MAX_RUNS: usize = 100_000;
/// These flags say what to sweep or how to report it, so they are left out of the command that opens one run. Each
/// takes a value.
const SWEEP_FLAGS: [&str; 13] = [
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
    stdin: Option<PathBuf>,
    #[command(flatten)]
    workers: Workers,
    #[command(flatten)]
    reports: Reports,
}

/// Holds the words of this command line that `kscript debug` needs in order to open any one of the runs.
struct SharedWords {
    /// These are the files and the flags.
    before_dashes: Vec<String>,
    /// These are `--` and the program's own arguments, if there are any.
    from_dashes: Vec<String>,
}

impl SharedWords {
    /// Takes the words that follow `kscript check`.
    fn new(words: impl Iterator<Item = String>) -> Self {
        let mut words = words.peekable();
        let mut before_dashes = Vec::new();
        while let Some(word) = words.next_if(|word| word != "--") {
            let flag = word.split('=').next().unwrap_or_default();
            if SWEEP_FLAGS.contains(&&*word) {
                // The flag's value is a word of its own.
                words.next();
            } else if !(SWEEP_FLAGS.contains(&flag) || flag.starts_with("-j") || flag == "--stop-on-finding") {
                before_dashes.push(word);
            }
        }
        Self { before_dashes, from_dashes: words.collect() }
    }
}

/// Holds one run's value on each axis of a [`Matrix`].
#[derive(Clone, Copy)]
struct Combination {
    level: Option<&'static str>,
    cores: u64,
    vlen: u64,
    seed: u64,
}

/// Holds the values that are swept, other than `--vl`, and what all the runs have in common.
struct Matrix {
    /// Each is a flag such as `-O2`. The only one is `None` if the level is not kscript's to choose.
    levels: &'static [Option<&'static str>],
    cores: Vec<u64>,
    vlens: Vec<u64>,
    /// This many seeds are run, from that of the options on.
    seed_count: u64,
    options: Options,
    words: SharedWords,
}

impl Matrix {
    fn run_count(&self) -> usize {
        let lengths = [self.levels.len(), self.cores.len(), self.vlens.len()];
        lengths.into_iter().fold(self.seed_count as usize, usize::saturating_mul)
    }

    /// Lists a run for each combination, all of which are granted this `vl`. The seed changes fastest.
    fn runs(&self, vl: GrantedVl) -> Vec<Run> {
        let mut runs = Vec::new();
        for &level in self.levels {
            for &cores in &self.cores {
                for &vlen in &self.vlens {
                    let seeds = (0..self.seed_count).map(|offset| self.options.device.seed.wrapping_add(offset));
                    runs.extend(seeds.map(|seed| self.run(Combination { level, cores, vlen, seed }, vl)));
                }
            }
        }
        runs
    }

    fn run(&self, Combination { level, cores, vlen, seed }: Combination, vl: GrantedVl) -> Run {
        let mut options = self.options.clone();
        options.device.groups = vec![cores];
        options.device.vlen = vlen;
        options.device.seed = seed;
        options.device.smallest_vl = vl == GrantedVl::Smallest;

        let mut parameters = Map::new();
        let mut command = vec!["kscript".to_owned(), "debug".to_owned()];
        command.extend_from_slice(&self.words.before_dashes);
        for (name, value, varies) in [
            ("cores", cores, self.cores.len() > 1),
            ("vlen", vlen, self.vlens.len() > 1),
            ("seed", seed, self.seed_count > 1),
        ] {
            command.extend([format!("--{name}"), value.to_string()]);
            if varies {
                parameters.insert(name.to_owned(), value.into());
            }
        }
        if vl == GrantedVl::Smallest {
            command.extend(["--vl", "smallest"].map(str::to_owned));
        }
        if let Some(level) = level {
            options.flags.push(level.into());
            parameters.insert("level".to_owned(), level.trim_start_matches('-').into());
            command.extend(["--flag", level].map(str::to_owned));
        }
        command.push("--stop-on-finding".to_owned());
        command.extend_from_slice(&self.words.from_dashes);
        Run { parameters, options, command }
    }

    /// Makes the sweep for the values of `--vl`. With none, the smallest is tried wherever a run had the choice.
    fn sweep(&self, vls: &[GrantedVl]) -> Sweep {
        match *vls {
            [] => {
                Sweep { runs: self.runs(GrantedVl::Largest), reruns: self.runs(GrantedVl::Smallest), reruns_all: false }
            }
            [only] => Sweep { runs: self.runs(only), reruns: Vec::new(), reruns_all: false },
            [first, second, ..] => Sweep { runs: self.runs(first), reruns: self.runs(second), reruns_all: true },
        }
    }
}

/// Runs the sweep, and writes its reports.
pub fn check(Check { program, seeds, stdin, workers, reports }: Check) -> Result<u8, Failure> {
    let Program { files, device, setup, arguments } = program;
    let Lists { cores, vlens, vls } = device.lists();
    let arguments = arguments.into_iter().map(Into::into).collect();
    let mut options = Options {
        arguments,
        stdin: read_stdin(stdin)?,
        stop_on_finding: false,
        ..device.first_options(Config::default())?
    };
    let vlens = if vlens.is_empty() { vec![options.device.vlen] } else { vlens };
    if options.checks.is_empty() {
        options.checks = Kinds::ALL;
    }
    let mut words = SharedWords::new(std::env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned()));
    let has_mounts = !options.mounts.is_empty();
    // Each run must find the same files.
    if has_mounts && !options.copy_on_write {
        options.copy_on_write = true;
        words.before_dashes.push("--copy-on-write".to_owned());
    }
    let chooses_level =
        files.iter().all(|file| kscript_sdk::is_source(file)) && !has_optimisation_level(&options.flags);
    let levels: &[_] = if chooses_level { &[Some("-O0"), Some("-O2")] } else { &[None] };
    let matrix = Matrix { levels, cores, vlens, seed_count: seeds, options, words };
    if matrix.run_count().saturating_mul(vls.len().max(1)) > MAX_RUNS {
        return Err(Failure::Usage(format!("the sweep has more than {MAX_RUNS} runs")));
    }
    // A set-up script may write each run's input into a mount, which all the runs read.
    let pool = workers.pool(!has_mounts || setup.is_none());
    reports.write(&matrix.sweep(&vls).run(&files, setup.as_deref(), pool)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runs_command_has_its_own_values_in_place_of_the_lists() {
        let line = "k.c --vlen 128,512 --seeds=2 -j4 --in-order --json out -- --vlen 3";
        let words = SharedWords::new(line.split(' ').map(str::to_owned));
        let matrix = Matrix {
            levels: &[None],
            cores: vec![1],
            vlens: vec![128, 512],
            seed_count: 2,
            options: Options::default(),
            words,
        };
        let last = matrix.runs(GrantedVl::Smallest).pop().unwrap();
        assert_eq!(
            last.command.join(" "),
            "kscript debug k.c --in-order --cores 1 --vlen 512 --seed 1 --vl smallest --stop-on-finding -- --vlen 3"
        );
        assert!(last.parameters.keys().all(|name| name != "cores"), "a value that never varies names no run");
    }
}
