//! Helpers that the three test binaries share, for running kscript and other programs.
// Each test binary uses only some of these helpers.
#![allow(dead_code)]

pub mod browser;
pub mod project;
pub mod server;
pub mod wire;

use std::path::{Path, PathBuf};
use std::process::Command;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Lists the files under a folder, at any depth and in order.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Makes a command that runs kscript in the project's root, with a build cache that only the tests use.
pub fn kscript() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kscript"));
    command.current_dir(root()).env("KSCRIPT_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    // This keeps the console from reading the user's own start-up file.
    command.env("XDG_CONFIG_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("config"));
    command
}

/// Returns the path of one of QEMU 10's programs.
pub fn qemu10(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("QEMU10_DIR").expect("source .ci/tools for QEMU10_DIR")).join(name)
}

#[derive(Debug, PartialEq, Eq)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end. The test fails if the command panics or is killed.
pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!stderr.contains("panicked at"), "{command:?} panicked:\n{stderr}");
    Ran { code: output.status.code().unwrap_or_else(|| panic!("{command:?} was killed:\n{stderr}")), stdout, stderr }
}

/// Returns the standard output of a command that must succeed and print nothing on standard error.
pub fn output(command: &mut Command) -> String {
    let ran = run(command);
    assert!(
        ran.code == 0 && ran.stderr.is_empty(),
        "{command:?} exited with {}:\n{}{}",
        ran.code,
        ran.stdout,
        ran.stderr
    );
    ran.stdout
}

/// Compares a committed file with its `fresh` contents, and returns its path if it is stale.
///
/// With `UPDATE=1` in the environment, this rewrites the file instead.
pub fn stale(path: &Path, fresh: &[u8]) -> Option<String> {
    if std::fs::read(path).is_ok_and(|committed| committed == fresh) {
        return None;
    }
    if std::env::var_os("UPDATE").is_none() {
        return Some(path.display().to_string());
    }
    std::fs::write(path, fresh).unwrap();
    None
}
