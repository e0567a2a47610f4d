//! Measures whole processes.

use std::process::Command;
use std::time::Instant;

const RUNS: usize = 5;
pub const KSCRIPT: &str = env!("CARGO_BIN_EXE_kscript");

pub fn command(words: &[&str]) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

/// Seconds, if the command prints what it should.
pub fn time(command: &mut Command, expected: &str) -> f64 {
    let start = Instant::now();
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let seconds = start.elapsed().as_secs_f64();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains(expected),
        "{command:?} did not print {expected}: {output:?}"
    );
    seconds
}

/// Each command's median. They take turns, so that a busy moment slows them all.
pub fn medians(commands: &mut [Command], expected: &str) -> Vec<f64> {
    let rounds: Vec<Vec<_>> =
        (0..RUNS).map(|_| commands.iter_mut().map(|command| time(command, expected)).collect()).collect();
    let median = |index: usize| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        times.sort_by(f64::total_cmp);
        times[RUNS / 2]
    };
    (0..commands.len()).map(median).collect()
}

/// The peak memory of one run, in MB.
pub fn megabytes(words: &[&str]) -> f64 {
    let measured = command(&["time", "-f", "%M"]).args(words).output().expect("peak memory needs GNU time");
    String::from_utf8_lossy(&measured.stderr).trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}
