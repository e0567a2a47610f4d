//! Finds clang and runs it.

use std::path::PathBuf;
use std::process::Command;

use crate::Error;

/// Newest first. The ratified vector intrinsics arrived in 17.
const VERSIONS: std::ops::RangeInclusive<u32> = 17..=30;

pub(crate) fn find() -> Result<PathBuf, Error> {
    if let Some(named) = std::env::var_os("KSCRIPT_CLANG").filter(|name| !name.is_empty()) {
        return Ok(which::which(&named).unwrap_or_else(|_| named.into()));
    }
    let names = VERSIONS.rev().map(|version| format!("clang-{version}")).chain(["clang".to_owned()]);
    names.into_iter().find_map(|name| which::which(name).ok()).ok_or(Error::NoClang)
}

pub(crate) struct Printed {
    pub stdout: String,
    pub stderr: String,
}

pub(crate) fn run(command: &mut Command) -> Result<Printed, Error> {
    let output = command.output().map_err(|cause| Error::Spawn { program: command.get_program().into(), cause })?;
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    match output.status.success() {
        true => Ok(Printed { stdout, stderr }),
        false if stderr.is_empty() => {
            Err(Error::Failed(format!("`{}` ended with {}", command.get_program().display(), output.status)))
        }
        false => Err(Error::Failed(stderr)),
    }
}

/// The prerequisites in a dependency file, as clang and lld write them for `make`.
pub(crate) fn prerequisites(rules: &str) -> Vec<PathBuf> {
    let rules = rules.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    let first = rules.lines().next().and_then(|rule| rule.split_once(": ")).map_or("", |(_, files)| files);
    first.split_ascii_whitespace().map(|file| file.replace('\0', " ").into()).collect()
}

#[test]
fn prerequisites_keep_spaces_and_signs() {
    let found = prerequisites("0.o: my\\ kernels/a.c \\\n  b\\#$$.h\n\nb.h:\n");
    assert_eq!(found, [PathBuf::from("my kernels/a.c"), PathBuf::from("b#$.h")]);
}
