//! Finds clang, runs a command of it, and reads what that prints. It does not choose the flags that shape a build.

use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output, Stdio};

use crate::atomics::lists::SPURIOUS_WARNING;
use crate::error::{Error, Result};

/// These versions are sought by their numbered names. The ratified vector intrinsics arrived in 17.
const VERSIONS: RangeInclusive<u32> = 17..=30;

/// Finds the clang that `KSCRIPT_CLANG` names, or else the newest on the `PATH`.
pub(super) fn find() -> Result<PathBuf> {
    if let Some(named) = std::env::var_os("KSCRIPT_CLANG").filter(|name| !name.is_empty()) {
        return Ok(which::which(&named).unwrap_or_else(|_| named.into()));
    }
    let mut names = VERSIONS.rev().map(|version| format!("clang-{version}")).chain(["clang".to_owned()]);
    names.find_map(|name| which::which(name).ok()).ok_or(Error::NoClang)
}

pub(super) struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command and collects its output, whether or not it succeeds.
pub(super) fn output(command: &mut Command) -> Result<Output> {
    command.output().map_err(|cause| cannot_run(command, cause))
}

/// Runs a command that must succeed. If it does not, the error holds its diagnostics.
pub(super) fn run(command: &mut Command) -> Result<Printed> {
    let output = output(command)?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let stderr: String = stderr.split_inclusive('\n').filter(|line| line.trim_end() != SPURIOUS_WARNING).collect();
    if output.status.success() {
        Ok(Printed { stdout: String::from_utf8_lossy(&output.stdout).into_owned(), stderr })
    } else if stderr.is_empty() {
        Err(Error::Failed(format!("`{}` ended with {}", command.get_program().display(), output.status)))
    } else {
        Err(Error::Failed(stderr))
    }
}

/// Runs a command with kscript's own standard input and output, and passes its diagnostics on as they come.
pub(super) fn run_on_terminal(command: &mut Command) -> Result<ExitStatus> {
    // Clang writes its diagnostics to a pipe here, so it would not colour them by itself.
    let wants_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    if wants_colour && !command.get_args().any(|flag| flag.to_string_lossy().contains("color")) {
        command.arg("-fcolor-diagnostics");
    }
    let mut child = command.stderr(Stdio::piped()).spawn().map_err(|cause| cannot_run(command, cause))?;
    if let Some(pipe) = child.stderr.take() {
        for line in BufReader::new(pipe).split(b'\n').map_while(std::io::Result::ok) {
            if line != SPURIOUS_WARNING.as_bytes() {
                _ = std::io::stderr().write_all(&[&line[..], b"\n"].concat());
            }
        }
    }
    child.wait().map_err(|cause| cannot_run(command, cause))
}

fn cannot_run(command: &Command, cause: std::io::Error) -> Error {
    Error::Spawn { program: command.get_program().into(), cause }
}

/// Lists the prerequisites of the first rule in a dependency file, as clang and lld write one for `make`.
pub(super) fn prerequisites(rules: &str) -> Vec<PathBuf> {
    // No path has a zero byte, so that can stand for an escaped space while the rule is split.
    let rules = rules.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    let Some((_target, files)) = rules.lines().next().and_then(|rule| rule.split_once(": ")) else { return Vec::new() };
    files.split_ascii_whitespace().map(|file| file.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prerequisites_keep_spaces_and_signs() {
        let found = prerequisites("0.o: my\\ kernels/a.c \\\n  b\\#$$.h\n\nb.h:\n");
        assert_eq!(found, [PathBuf::from("my kernels/a.c"), PathBuf::from("b#$.h")]);
    }
}
