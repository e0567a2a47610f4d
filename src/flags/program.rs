//! The arguments that name a program, its device and its set-up.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use kscript_debugger::Stdin;

use super::device::Device;
use crate::failure::Failure;

/// Describes a program to load.
#[derive(Args)]
pub struct Program {
    /// An ELF, or sources to build first
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub device: Device,
    /// A script that first gets the debugger as `dbg`, to add buffers, breakpoints or a launch
    #[arg(long, value_name = "SCRIPT")]
    pub setup: Option<PathBuf>,
    /// The program's arguments
    #[arg(last = true, value_name = "ARG")]
    pub arguments: Vec<String>,
}

impl Program {
    /// Gives the script that was named in place of a program, for a command that takes either.
    pub fn script(&self) -> Result<Option<PathBuf>, Failure> {
        let [file] = &self.files[..] else { return Ok(None) };
        if !kscript_script::is_script(file) {
            return Ok(None);
        }
        if self.setup.is_some() || !self.device.is_default() || self.device.has_sysroot() {
            return Err(Failure::Usage(
                "a script chooses its own device: give the options to its `ks.load`".to_owned(),
            ));
        }
        Ok(Some(file.clone()))
    }
}

/// Reads the file of `--stdin`, for a program that cannot have kscript's own input. With no file, the input is empty.
pub fn read_stdin(file: Option<PathBuf>) -> Result<Stdin, Failure> {
    let Some(path) = file else { return Ok(Stdin::Bytes(Vec::new())) };
    match std::fs::read(&path) {
        Ok(bytes) => Ok(Stdin::Bytes(bytes)),
        Err(cause) => Err(kscript_debugger::Error::Read { path, cause }.into()),
    }
}

/// Says whether the compiler's flags choose a level of optimisation, such as `-O2`.
pub fn has_optimisation_level(flags: &[OsString]) -> bool {
    flags.iter().any(|flag| flag.as_encoded_bytes().starts_with(b"-O"))
}
