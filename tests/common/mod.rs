//! What the end-to-end tests share.
// Each test binary uses its own part of this.
#![allow(dead_code)]

pub mod browser;
pub mod server;
pub mod wire;

use std::path::{Path, PathBuf};
use std::process::Command;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The binary, to be run in the project's root with a cache of its own.
pub fn kscript() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kscript"));
    command.current_dir(root()).env("KSCRIPT_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    // No start-up file of the user's.
    command.env("XDG_CONFIG_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("config"));
    command
}

/// One of QEMU 10's programs.
pub fn qemu10(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("QEMU10_DIR").expect("source .ci/tools for QEMU10_DIR")).join(name)
}

#[derive(Debug, PartialEq, Eq)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Fails if the command panics or is killed.
pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!stderr.contains("panicked at"), "{command:?} panicked:\n{stderr}");
    Ran { code: output.status.code().unwrap_or_else(|| panic!("{command:?} was killed:\n{stderr}")), stdout, stderr }
}

/// The standard output of a command that must succeed and say nothing else.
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

/// Checks a generated file that is committed or, with `UPDATE=1`, writes it. Gives its path if it is stale.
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
