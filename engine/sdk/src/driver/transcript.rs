//! Runs the commands of one build, and records their warnings and the files that they read. It does not make commands.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::clang;
use crate::dependencies::reads::Reads;
use crate::error::Result;

#[derive(Default)]
pub(super) struct Transcript {
    warnings: String,
    reads: Reads,
}

impl Transcript {
    /// Adds a warning of the driver's own.
    pub fn warn(&mut self, message: &str) {
        self.warnings += &format!("warning: {message}\n");
    }

    /// Runs a command, and keeps its warnings.
    pub fn run(&mut self, command: &mut Command) -> Result<()> {
        self.warnings += &clang::run(command)?.stderr;
        Ok(())
    }

    /// Runs a command that compiles `source`, and lists the headers that it reads in `dependency_file`.
    pub fn run_compiler(&mut self, command: &mut Command, source: &Path, dependency_file: &Path) -> Result<()> {
        let headers = self.run_listing_inputs(command, dependency_file)?;
        self.reads.add_compiled(headers.into_iter().chain([source.to_owned()]));
        Ok(())
    }

    /// Runs a command that links, and lists the files that it reads in `dependency_file`.
    pub fn run_linker(&mut self, command: &mut Command, dependency_file: &Path) -> Result<()> {
        let files = self.run_listing_inputs(command, dependency_file)?;
        self.reads.add_linked(files);
        Ok(())
    }

    /// Returns the warnings, ready to print, and what the build has read.
    pub fn finish(self) -> (String, Reads) {
        (self.warnings, self.reads)
    }

    fn run_listing_inputs(&mut self, command: &mut Command, dependency_file: &Path) -> Result<Vec<PathBuf>> {
        // Plain assembly has no preprocessor, and so writes no such file.
        fs::write(dependency_file, "")?;
        self.run(command)?;
        Ok(clang::prerequisites(&String::from_utf8_lossy(&fs::read(dependency_file)?)))
    }
}
