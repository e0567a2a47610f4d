//! One build's clang, flags and temporary folder. It makes the commands that each step adds to, and runs no step
//! itself.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::clang;
use crate::atomics::lists;
use crate::error::Result;
use crate::flags::starts_with;
use crate::runtime;

/// Every command has these flags.
const TARGET: [&str; 7] = [
    "--target=riscv64-unknown-linux-gnu",
    "-march=rv64gcv_zfh_zvfh",
    "-mcmodel=medany",
    "-fno-pic",
    // Together these give each variable a section of its own, for the gaps.
    "-fdata-sections",
    "-msmall-data-limit=0",
    // One list of flags serves compiling and linking, C and C++.
    "-Wno-unused-command-line-argument",
];
/// The user's sources are compiled with these flags, unless the user's own override them.
const DEFAULTS: [&str; 5] = ["-g", "-O0", lists::FLAG, "-mllvm", OPTIMISE_REGISTERS];
/// Without this option of LLVM, -O0 emits instructions that leave the tail undisturbed even where the source lets it be
/// agnostic. The tail then keeps a register's old contents, and looks defined. The other levels have it anyway.
pub(super) const OPTIMISE_REGISTERS: &str = "-optimize-regalloc";
/// C++ needs these flags when it has no library.
const WITHOUT_CPP_LIBRARY: [&str; 2] = ["-fno-exceptions", "-fno-rtti"];

pub(super) struct Toolchain<'a> {
    clang: &'a Path,
    flags: &'a [OsString],
    scratch: TempDir,
    has_c_library: bool,
}

impl<'a> Toolchain<'a> {
    /// Makes the temporary folder with the header and the runtime in it, and asks clang whether it has a C library.
    pub fn new(clang: &'a Path, flags: &'a [OsString]) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        for (name, text) in runtime::FILES {
            fs::write(scratch.path().join(name), text)?;
        }
        let mut toolchain = Self { clang, flags, scratch, has_c_library: true };
        let library = clang::run(toolchain.for_target().arg("-print-file-name=libc.a"))?.stdout;
        toolchain.has_c_library = library.contains("riscv64") && !toolchain.has_flag_starting("-march=rv32");
        Ok(toolchain)
    }

    /// Returns the user's flags.
    pub fn flags(&self) -> &'a [OsString] {
        self.flags
    }

    /// Yields the user's flags that start with any of the prefixes.
    pub fn flags_starting(&self, prefixes: &[&str]) -> impl Iterator<Item = &OsString> {
        self.flags.iter().filter(|flag| prefixes.iter().any(|prefix| starts_with(flag, prefix)))
    }

    pub fn has_flag_starting(&self, prefix: &str) -> bool {
        self.flags_starting(&[prefix]).next().is_some()
    }

    pub fn has_flag(&self, wanted: &str) -> bool {
        self.flags.iter().any(|flag| flag == wanted)
    }

    /// Tells whether a C library for the target is installed.
    pub fn has_c_library(&self) -> bool {
        self.has_c_library
    }

    /// Tells whether a C library is installed, and the user's flags allow it.
    pub fn may_use_c_library(&self) -> bool {
        self.has_c_library && !["-nostdlib", "-ffreestanding", "-nostartfiles"].iter().any(|flag| self.has_flag(flag))
    }

    /// Returns the temporary folder, which is deleted with the toolchain.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Returns the path of a file in the temporary folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch().join(name)
    }

    /// Writes a file in the temporary folder, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.path(name);
        fs::write(&path, text)?;
        Ok(path)
    }

    /// Starts a command with only the flags that every step shares.
    pub fn for_target(&self) -> Command {
        // The debug information must not name the temporary folder, which differs for each build.
        let mut prefix_map = OsString::from("-ffile-prefix-map=");
        prefix_map.extend([self.scratch().as_os_str(), OsStr::new("=kscript")]);
        let mut command = Command::new(self.clang);
        command.args(TARGET).arg(prefix_map).arg("-isystem").arg(self.scratch());
        if !self.has_c_library {
            // Without this, clang falls back on the host's own headers.
            command.arg("-nostdlibinc");
        }
        command
    }

    /// Starts a command for the user's sources, with the defaults and then the user's flags.
    pub fn for_users_source(&self) -> Command {
        let mut command = self.for_target();
        command.args(DEFAULTS);
        if !self.may_use_c_library() {
            command.args(WITHOUT_CPP_LIBRARY);
        }
        command.args(self.flags);
        command
    }

    /// Starts a command for kscript's own sources, which take only the instruction set and the ABI from the user's
    /// flags.
    pub fn for_own_source(&self) -> Command {
        let mut command = self.for_target();
        command.args(self.flags_starting(&["-march=", "-mabi="]));
        command
    }

    /// Returns what `clang -v` prints for an empty source with this extension, which includes its search path.
    pub fn verbose_output(&self, extension: &OsStr) -> Result<String> {
        // Plain assembly has no preprocessor to ask.
        let source = self.path("empty").with_extension(if extension == "s" { OsStr::new("S") } else { extension });
        fs::write(&source, "")?;
        let mut command = self.for_users_source();
        command.args(["-v", "-E", "-o"]).arg(self.path("empty.i")).arg(source);
        Ok(clang::run(&mut command)?.stderr)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the arguments of one kind of command, for a user who has given these flags.
    fn arguments(flags: &[&str], command: fn(&Toolchain) -> Command) -> Vec<String> {
        let flags: Vec<_> = flags.iter().map(OsString::from).collect();
        let toolchain = Toolchain {
            clang: Path::new("clang"),
            flags: &flags,
            scratch: tempfile::tempdir().unwrap(),
            has_c_library: true,
        };
        command(&toolchain).get_args().map(|argument| argument.display().to_string()).collect()
    }

    #[test]
    fn the_users_flags_come_last_so_that_they_win() {
        let arguments = arguments(&["-O2", "-nostdlib"], |toolchain| toolchain.for_users_source());
        assert_eq!(arguments[arguments.len() - 4..], ["-fno-exceptions", "-fno-rtti", "-O2", "-nostdlib"]);
    }

    #[test]
    fn the_runtime_takes_only_the_users_instruction_set_and_abi() {
        let arguments =
            arguments(&["-march=rv32gc", "-O3", "-DX", "-mabi=ilp32"], |toolchain| toolchain.for_own_source());
        assert_eq!(arguments[arguments.len() - 2..], ["-march=rv32gc", "-mabi=ilp32"]);
        assert!(!arguments.contains(&"-O3".to_owned()));
    }
}
