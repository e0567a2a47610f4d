//! `kscript cc`.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::Failure;
use crate::arguments::Build;
use crate::report::{save, unwritable};

/// Clang's flags whose value is the next word, and could be mistaken for a source.
const TAKE_A_FILE: [&str; 5] = ["-include", "-imacros", "-I", "-isystem", "-iquote"];

pub fn cc(Build { words }: Build) -> Result<u8, Failure> {
    let words = kscript_sdk::expand_flags(&words)?;
    if words.iter().any(|word| word == "-c" || word == "-S" || word == "-E") {
        return Ok(if kscript_sdk::run_clang(&words)?.success() { 0 } else { 2 });
    }
    let (mut build, mut output, mut words) = (kscript_sdk::Build::default(), None, words.into_iter());
    while let Some(word) = words.next() {
        match word.to_str().unwrap_or_default() {
            "-o" => output = words.next().map(PathBuf::from),
            flag if flag.starts_with("-o") => output = Some(flag[2..].into()),
            flag if TAKE_A_FILE.contains(&flag) => build.flags.extend([word].into_iter().chain(words.next())),
            name if !name.starts_with('-') && kscript_sdk::is_source(Path::new(&word)) => {
                build.sources.push(word.into())
            }
            _ => build.flags.push(word),
        }
    }
    let usage = |message: &str| Err(Failure::Usage(format!("{message}, as in `kscript cc kernel.c -o kernel.elf`")));
    let is_option = |flag: &std::ffi::OsString| flag.as_encoded_bytes().starts_with(b"-");
    let output = match output {
        _ if build.sources.is_empty() && build.flags.iter().all(is_option) => {
            return usage("name a C, C++ or assembly source, an object or an archive");
        }
        Some(output) if !kscript_sdk::is_source(&output) => output,
        Some(_) => return usage("the output must not be named like a source"),
        None => return usage("name the output with -o"),
    };
    let built = kscript_sdk::compile(&build)?;
    _ = std::io::stderr().write_all(built.warnings.as_bytes());
    save(&output, &built.elf)?;
    make_executable(&output).map(|()| 0).map_err(|cause| unwritable(&output, cause))
}

/// As a linker leaves its output, and as QEMU requires.
fn make_executable(path: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    if let Some(file) = std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file) {
        use std::os::unix::fs::PermissionsExt;
        let mode = file.permissions().mode();
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode | (mode & 0o444) >> 2))?;
    }
    Ok(())
}
