//! Links the objects with as much of the runtime and the C library as they need. It compiles none of the user's
//! sources.
//!
//! What they need shows only in the linker's complaints, so a link may take several attempts.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use super::clang;
use super::toolchain::Toolchain;
use super::transcript::Transcript;
use crate::atomics::lists;
use crate::error::{Error, Result};
use crate::flags;
use crate::layout::objects::Objects;
use crate::layout::script;
use crate::runtime::RUNTIME_SOURCE;

/// lld says this if the user's script has a `MEMORY` command, and local memory is in none of its regions.
const NO_REGION: &str = "no memory region specified for section '.ks_local'";
/// Clang says this if lld is not installed.
const NO_LINKER: &str = "invalid linker name";
const LINKER_HINT: &str = "note: linking needs lld, of clang's version (on Debian, `lld-19`)\n";

/// The runtime is plain scalar code that keeps its frames, so that it never changes `vl` and is always in a backtrace.
const RUNTIME_FLAGS: [&str; 4] =
    ["-O1", "-ffreestanding", "-fno-optimize-sibling-calls", "-fasynchronous-unwind-tables"];

/// Says what is linked with the user's code.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Support {
    /// The runtime is linked alone.
    Runtime,
    /// The runtime does the output, and the C library the rest. A stand-in `main` lets the library start up.
    LibraryForKernel,
    /// The C library does everything, as in any static Linux program.
    Library,
}

/// The choices that one attempt to link makes.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    support: Support,
    /// This is set if the user's linker script has a `MEMORY` command.
    has_regions: bool,
    /// Each of these functions gets a stub that faults.
    stubs: &'a [String],
}

pub(super) struct Linked {
    pub elf: Vec<u8>,
    /// These functions are called, and nothing defines them.
    pub undefined_functions: Vec<String>,
}

pub(super) struct Linker<'a> {
    toolchain: &'a Toolchain<'a>,
    /// These objects came from the build's own sources. `flags` names any others.
    compiled: &'a [PathBuf],
    objects: &'a Objects,
    flags: &'a [OsString],
}

impl<'a> Linker<'a> {
    pub fn new(
        toolchain: &'a Toolchain<'a>,
        compiled: &'a [PathBuf],
        objects: &'a Objects,
        flags: &'a [OsString],
    ) -> Self {
        Self { toolchain, compiled, objects, flags }
    }

    /// Links the program. One with a `main` gets the C library, and a kernel gets it only if that defines something
    /// more.
    pub fn link_as_needed(&self, transcript: &mut Transcript) -> Result<Linked> {
        self.assemble_empty_constructors()?;
        let is_hosted = self.toolchain.may_use_c_library() && !self.objects.defines("_start");
        let support = if is_hosted && self.objects.defines("main") { Support::Library } else { Support::Runtime };
        let mut attempt = Attempt { support, has_regions: false, stubs: &[] };
        let mut result = self.link(attempt, transcript);
        if complaint(&result).contains(NO_REGION) {
            attempt.has_regions = true;
            result = self.link(attempt, transcript);
        }
        if is_hosted && support == Support::Runtime && !undefined_symbols(&result).is_empty() {
            let with_library = Attempt { support: Support::LibraryForKernel, ..attempt };
            let library_result = self.link(with_library, transcript);
            if undefined_symbols(&library_result) != undefined_symbols(&result) {
                attempt = with_library;
                result = library_result;
            }
        }
        let mut undefined_functions = undefined_symbols(&result);
        undefined_functions.retain(|name| self.objects.calls(name));
        if !undefined_functions.is_empty() {
            result = self.link(Attempt { stubs: &undefined_functions, ..attempt }, transcript);
        }
        match result {
            Ok(()) => Ok(Linked { elf: fs::read(self.toolchain.path("program.elf"))?, undefined_functions }),
            Err(Error::Failed(text)) if text.contains(NO_LINKER) => Err(Error::Failed(text + LINKER_HINT)),
            Err(other) => Err(other),
        }
    }

    /// Makes `first.o`, which must come before every other object.
    fn assemble_empty_constructors(&self) -> Result<()> {
        let source = self.toolchain.write("first.s", &lists::empty_constructors())?;
        clang::run(
            self.toolchain.for_own_source().arg("-c").arg(source).arg("-o").arg(self.toolchain.path("first.o")),
        )?;
        Ok(())
    }

    /// Compiles the parts of the runtime that an attempt needs, and returns the object's path.
    fn compile_runtime(&self, attempt: Attempt) -> Result<PathBuf> {
        let (toolchain, objects) = (self.toolchain, self.objects);
        let stubs =
            attempt.stubs.iter().enumerate().map(|(number, name)| format!("KS_UNDEFINED({number}, {name:?})\n"));
        toolchain.write("undefined.inc", &stubs.collect::<String>())?;
        let is_bare = attempt.support == Support::Runtime;
        let parts = [
            ("-DKS_START", is_bare && objects.defines("main") && !objects.defines("_start")),
            ("-DKS_BARE", is_bare),
            ("-DKS_OUTPUT", attempt.support != Support::Library),
            ("-DKS_GUARDS", !toolchain.may_use_c_library() && objects.calls("__cxa_guard_acquire")),
            ("-DKS_MAIN", attempt.support == Support::LibraryForKernel),
        ];
        let object = toolchain.path("runtime.o");
        let mut command = toolchain.for_own_source();
        command.args(RUNTIME_FLAGS).args(["-c", "-o"]).arg(&object).arg(toolchain.path(RUNTIME_SOURCE));
        command.args(parts.into_iter().filter(|&(_, is_wanted)| is_wanted).map(|(flag, _)| flag));
        clang::run(&mut command)?;
        Ok(object)
    }

    /// Makes one attempt, which writes `program.elf` if it succeeds.
    fn link(&self, attempt: Attempt, transcript: &mut Transcript) -> Result<()> {
        let (toolchain, objects) = (self.toolchain, self.objects);
        let runtime = self.compile_runtime(attempt)?;
        let is_bare = attempt.support == Support::Runtime;
        let has_users_script =
            flags::unwrapped(self.flags).iter().any(|word| word.starts_with("-T") || word.starts_with("--script"));
        let dependency_file = toolchain.path("deps");

        let mut command = toolchain.for_target();
        if is_bare {
            command.arg("-nostdlib");
        }
        command.args(["-static", "-fuse-ld=lld", "-Wl,--no-demangle,--error-limit=0,--build-id=none"]);
        if is_bare && !objects.defines("main") && !objects.defines("_start") {
            command.arg("-Wl,--entry=0");
        }
        if !has_users_script {
            command.arg("-T").arg(toolchain.write("layout.ld", &script::whole_layout(objects.sections()))?);
        }
        command.arg("-T").arg(toolchain.write("lists.ld", &lists::linker_script())?);
        command.args(["-Xlinker", "--dependency-file", "-Xlinker"]).arg(&dependency_file);
        command.arg(toolchain.path("first.o")).args(self.compiled).arg(runtime).args(self.flags);
        command.arg("-o").arg(toolchain.path("program.elf"));
        if has_users_script {
            let local_memory = script::local_memory_only(objects.sections(), attempt.has_regions);
            command.arg("-T").arg(toolchain.write("layout.ld", &local_memory)?);
        }
        if !is_bare {
            if objects.needs_cpp_library() {
                command.arg("-lstdc++");
            }
            command.arg("-lm");
        } else if toolchain.has_c_library() && !toolchain.has_flag("-nostdlib") {
            command.arg("-lgcc");
        }
        transcript.run_linker(&mut command, &dependency_file)
    }
}

/// Returns what the tools printed for an attempt that they refused, and otherwise nothing.
fn complaint(result: &Result<()>) -> &str {
    if let Err(Error::Failed(text)) = result { text } else { "" }
}

/// Lists the symbols that an attempt failed for lack of.
fn undefined_symbols(result: &Result<()>) -> Vec<String> {
    let names = complaint(result).lines().filter_map(|line| line.split_once("undefined symbol: "));
    names.map(|(_, name)| name.to_owned()).collect()
}
