//! `kscript cc` builds for the device. It takes clang's own command line, so that a build system can use it as a
//! compiler.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use kscript_sdk::{Build, is_source};

use crate::failure::Failure;
use crate::files::{save, unwritable};

/// The value of these flags of clang's is the next word, which could be mistaken for a source.
const TAKE_A_FILE: [&str; 5] = ["-include", "-imacros", "-I", "-isystem", "-iquote"];
/// With one of these flags, clang stops before it links.
const STOP_BEFORE_LINKING: [&str; 3] = ["-c", "-S", "-E"];

#[derive(Args)]
pub struct Cc {
    /// The sources, `-o ELF`, and flags for clang, which follow the defaults: -g -O0 -march=rv64gcv_zfh_zvfh
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARG")]
    words: Vec<OsString>,
}

/// Sorts a command line into sources and flags, and gives those with the path of the output.
fn parse(words: Vec<OsString>) -> Result<(Build, PathBuf), Failure> {
    let mut build = Build::default();
    let mut output = None;
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        match word.to_str().unwrap_or_default() {
            "-o" => output = words.next().map(PathBuf::from),
            flag if let Some(path) = flag.strip_prefix("-o") => output = Some(path.into()),
            flag if TAKE_A_FILE.contains(&flag) => {
                build.flags.push(word);
                build.flags.extend(words.next());
            }
            name if !name.starts_with('-') && is_source(Path::new(&word)) => build.sources.push(word.into()),
            _ => build.flags.push(word),
        }
    }
    let usage = |message: &str| Err(Failure::Usage(format!("{message}, as in `kscript cc kernel.c -o kernel.elf`")));
    // Objects and archives are among the flags.
    if build.sources.is_empty() && build.flags.iter().all(|flag| flag.as_encoded_bytes().starts_with(b"-")) {
        return usage("name a C, C++ or assembly source, an object or an archive");
    }
    match output {
        Some(output) if is_source(&output) => usage("the output must not be named like a source"),
        Some(output) => Ok((build, output)),
        None => usage("name the output with -o"),
    }
}

/// Lets whoever may read a file execute it, as a linker does and as QEMU requires.
fn make_executable(path: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    if let Some(file) = std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file) {
        use std::os::unix::fs::PermissionsExt;
        let mode = file.permissions().mode();
        // Each class of user has its bit for executing two places below its bit for reading.
        let execute_bits = (mode & 0o444) >> 2;
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode | execute_bits))?;
    }
    Ok(())
}

/// Builds and links, or passes the command line on to clang if nothing is to be linked.
pub fn cc(Cc { words }: Cc) -> Result<u8, Failure> {
    let words = kscript_sdk::expand_flags(&words)?;
    if words.iter().any(|word| STOP_BEFORE_LINKING.iter().any(|flag| word == flag)) {
        return Ok(if kscript_sdk::run_clang(&words)?.success() { 0 } else { 2 });
    }
    let (build, output) = parse(words)?;
    let built = kscript_sdk::compile(&build)?;
    _ = std::io::stderr().write_all(built.warnings.as_bytes());
    save(&output, &built.elf)?;
    make_executable(&output).map_err(|cause| unwritable(&output, cause))?;
    Ok(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flags_value_is_never_taken_for_a_source() {
        let (build, output) = parse("-include a.c b.c -ob.elf lib.o".split(' ').map(Into::into).collect()).unwrap();
        assert_eq!(build.sources, [Path::new("b.c")]);
        assert_eq!(build.flags, ["-include", "a.c", "lib.o"]);
        assert_eq!(output, Path::new("b.elf"));
    }
}
