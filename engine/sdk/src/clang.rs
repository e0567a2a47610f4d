//! Finds clang and runs it.

use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use crate::Error;
use crate::atomics::NOISE;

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
    let stderr: String = stderr.split_inclusive('\n').filter(|line| line.trim_end() != NOISE).collect();
    match output.status.success() {
        true => Ok(Printed { stdout, stderr }),
        false if stderr.is_empty() => {
            Err(Error::Failed(format!("`{}` ended with {}", command.get_program().display(), output.status)))
        }
        false => Err(Error::Failed(stderr)),
    }
}

/// Runs clang with our standard input and output, and passes its diagnostics on as they come.
pub(crate) fn run_on_terminal(command: &mut Command) -> Result<ExitStatus, Error> {
    let program = PathBuf::from(command.get_program());
    let failed = |cause| Error::Spawn { program: program.clone(), cause };
    let chooses_colour = command.get_args().any(|flag| flag.to_string_lossy().contains("color"));
    let wants_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    command.args((wants_colour && !chooses_colour).then_some("-fcolor-diagnostics"));
    let mut child = command.stderr(Stdio::piped()).spawn().map_err(failed)?;
    let lines = child.stderr.take().into_iter().flat_map(|pipe| BufReader::new(pipe).split(b'\n'));
    for line in lines.map_while(Result::ok).filter(|line| line != NOISE.as_bytes()) {
        _ = std::io::stderr().write_all(&[&line[..], b"\n"].concat());
    }
    child.wait().map_err(failed)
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
