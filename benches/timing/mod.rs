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

pub fn qemu10() -> String {
    std::env::var("QEMU10_DIR").expect("source .ci/tools for QEMU10_DIR") + "/qemu-riscv64"
}

pub fn version(program: &str) -> String {
    let output =
        command(&[program, "--version"]).output().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or(program).to_owned()
}

pub fn prints(command: &mut Command, expected: &str) -> bool {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    String::from_utf8_lossy(&output.stdout).contains(expected)
}

/// Returns the seconds that a command takes. It must print `expected`.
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

/// Returns each command's times, shortest first. The commands take turns, so that a busy moment slows them all.
fn sorted_times(commands: &mut [Command], expected: &str, runs: usize) -> Vec<Vec<f64>> {
    let mut all = vec![Vec::new(); commands.len()];
    for _ in 0..runs {
        for (command, times) in commands.iter_mut().zip(&mut all) {
            times.push(time(command, expected));
        }
    }
    for times in &mut all {
        times.sort_by(f64::total_cmp);
    }
    all
}

pub fn medians(commands: &mut [Command], expected: &str) -> Vec<f64> {
    medians_of(RUNS, commands, expected)
}

pub fn medians_of(runs: usize, commands: &mut [Command], expected: &str) -> Vec<f64> {
    sorted_times(commands, expected, runs).iter().map(|times| times[runs / 2]).collect()
}

/// Returns the first command's time as a multiple of the second's. A difference of a few percent is lost in the noise
/// of a median, so it compares the shortest of more runs.
pub fn close_ratio(mut commands: [Command; 2], expected: &str) -> f64 {
    let times = sorted_times(&mut commands, expected, 3 * RUNS);
    times[0][0] / times[1][0]
}

/// Returns the peak memory of one run, in MB.
pub fn megabytes(words: &[&str]) -> f64 {
    let measured = command(&["time", "-f", "%M"]).args(words).output().expect("peak memory needs GNU time");
    String::from_utf8_lossy(&measured.stderr).lines().last().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// Returns the processor seconds that one run spends in its own code, and in the host's kernel.
pub fn processor_seconds(words: &[&str], expected: &str) -> [f64; 2] {
    let measured = command(&["time", "-f", "%U\n%S"]).args(words).output().expect("processor time needs GNU time");
    assert!(String::from_utf8_lossy(&measured.stdout).contains(expected), "{measured:?}");
    let said = String::from_utf8_lossy(&measured.stderr).into_owned();
    [1, 0].map(|from_last| said.lines().nth_back(from_last).unwrap().parse().unwrap())
}
