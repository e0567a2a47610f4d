//! Links the compiled objects, and those that the flags name, with as much of the runtime and the C library as they need.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

use super::Driver;
use crate::flags::{self, starts_with};
use crate::layout::Objects;
use crate::{Error, atomics, clang, linked};

/// What lld says if a script has `MEMORY`, and local memory is in none of its regions.
const NO_REGION: &str = "no memory region specified for section '.ks_local'";
const LINKER_HINT: &str = "note: linking needs lld, of clang's version (on Debian, `lld-19`)\n";

/// What is linked with the user's code.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Support {
    /// The runtime alone.
    Runtime,
    /// The runtime's output, and the C library for the rest. A stand-in `main` lets that start up.
    LibraryForKernel,
    /// The C library alone, as in any static Linux program.
    Library,
}

/// The symbols that a failed link lacked.
fn lacking(linked: &Result<(), Error>) -> Vec<String> {
    let Err(Error::Failed(complaint)) = linked else { return Vec::new() };
    complaint.lines().filter_map(|line| Some(line.split_once("undefined symbol: ")?.1.to_owned())).collect()
}

impl Driver<'_> {
    /// Adds the objects and the members of archives that the flags bring in. A trial link says which those are.
    pub(super) fn add_prebuilt(&mut self, objects: &mut Objects) -> Result<(), Error> {
        let may_name_one = |word: &String| !word.starts_with('-') || word.starts_with("-l") || word.starts_with("-T");
        if !self.objects.is_empty() && !flags::unwrapped(self.flags).iter().any(may_name_one) {
            return Ok(());
        }
        let mut trace = self.trace_link()?;
        if trace.is_empty() && self.objects.is_empty() {
            self.takes_whole_archives = true;
            trace = self.trace_link()?;
        }
        linked::each_object(&trace, |pattern, bytes| objects.add(pattern, bytes));
        // Bitcode has no sections until the linker has compiled it.
        let mut compiled: Vec<_> = fs::read_dir(self.scratch.path())?.flatten().map(|entry| entry.path()).collect();
        compiled.retain(|path| path.file_name().is_some_and(|name| starts_with(name, "bitcode.o")));
        compiled.sort();
        compiled.iter().try_for_each(|path| fs::read(path).map(|bytes| objects.add("*", &bytes)))?;
        Ok(())
    }

    /// The files of the user's that a link takes, one to a line. What is wrong with them is left for the real link to say.
    fn trace_link(&self) -> Result<String, Error> {
        let mut command = self.target();
        command.args(["-nostdlib", "-static", "-fuse-ld=lld", "-Wl,--trace,-u,main,--unresolved-symbols=ignore-all"]);
        command.args(["-Xlinker", &format!("--lto-obj-path={}", self.path("bitcode.o").display())]);
        command.args(&self.objects).args(self.link_flags()).arg("-o").arg(self.path("trial.elf"));
        let output = command.output().map_err(|cause| Error::Spawn { program: self.clang.to_owned(), cause })?;
        let trace = String::from_utf8_lossy(&output.stdout);
        let theirs = trace.lines().filter(|line| !Path::new(line).starts_with(self.scratch.path()));
        Ok(theirs.collect::<Vec<_>>().join("\n"))
    }

    fn link_flags(&self) -> Vec<&OsStr> {
        let [start, end] = ["-Wl,--whole-archive", "-Wl,--no-whole-archive"].map(OsStr::new);
        let flags = self.flags.iter().map(OsString::as_os_str);
        let is_whole = |flag: &OsStr| self.takes_whole_archives && linked::is_archive(flag.as_ref());
        flags.flat_map(|flag| if is_whole(flag) { vec![start, flag, end] } else { vec![flag] }).collect()
    }

    /// A kernel gets the C library only if it needs it. Gives the functions that nothing defines.
    pub(super) fn link_as_needed(&mut self, objects: &Objects) -> Result<Vec<String>, Error> {
        let is_hosted = self.may_use_library() && !objects.defines("_start");
        let mut support = if is_hosted && objects.defines("main") { Support::Library } else { Support::Runtime };
        let mut linked = self.link(objects, support, &[]);
        if matches!(&linked, Err(Error::Failed(complaint)) if complaint.contains(NO_REGION)) {
            self.has_regions = true;
            linked = self.link(objects, support, &[]);
        }
        if is_hosted && support == Support::Runtime && !lacking(&linked).is_empty() {
            let with_library = self.link(objects, Support::LibraryForKernel, &[]);
            if lacking(&with_library) != lacking(&linked) {
                (support, linked) = (Support::LibraryForKernel, with_library);
            }
        }
        let functions: Vec<_> = lacking(&linked).into_iter().filter(|name| objects.calls(name)).collect();
        match if functions.is_empty() { linked } else { self.link(objects, support, &functions) } {
            Err(Error::Failed(complaint)) if complaint.contains("invalid linker name") => {
                Err(Error::Failed(complaint + LINKER_HINT))
            }
            other => other.map(|()| functions),
        }
    }

    fn link(&mut self, objects: &Objects, support: Support, undefined: &[String]) -> Result<(), Error> {
        let stubs = undefined.iter().enumerate().map(|(number, name)| format!("KS_UNDEFINED({number}, {name:?})\n"));
        fs::write(self.path("undefined.inc"), stubs.collect::<String>())?;
        let is_bare = support == Support::Runtime;
        let calls_main = is_bare && objects.defines("main") && !objects.defines("_start");
        let parts = [
            ("-DKS_START", calls_main),
            ("-DKS_BARE", is_bare),
            ("-DKS_OUTPUT", support != Support::Library),
            ("-DKS_GUARDS", !self.may_use_library() && objects.calls("__cxa_guard_acquire")),
            ("-DKS_MAIN", support == Support::LibraryForKernel),
        ];
        let mut runtime = self.for_own_source();
        // Plain scalar code that keeps its frames, so that it never changes `vl` and is always in a backtrace.
        runtime.args([
            "-O1",
            "-ffreestanding",
            "-fno-optimize-sibling-calls",
            "-fasynchronous-unwind-tables",
            "-c",
            "-o",
        ]);
        runtime
            .arg(self.path("runtime.o"))
            .arg(self.path("runtime.c"))
            .args(parts.iter().filter(|(_, wanted)| *wanted).map(|(flag, _)| flag));
        clang::run(&mut runtime)?;

        let mut command = self.target();
        command.args(is_bare.then_some("-nostdlib")).args([
            "-static",
            "-fuse-ld=lld",
            "-Wl,--no-demangle,--error-limit=0,--build-id=none",
        ]);
        command.args((is_bare && !calls_main && !objects.defines("_start")).then_some("-Wl,--entry=0"));
        let is_script = |word: &String| word.starts_with("-T") || word.starts_with("--script");
        let has_script = flags::unwrapped(self.flags).iter().any(is_script);
        if !has_script {
            fs::write(self.path("layout.ld"), objects.linker_script())?;
            command.arg("-T").arg(self.path("layout.ld"));
        }
        fs::write(self.path("lists.ld"), atomics::linker_script())?;
        command.arg("-T").arg(self.path("lists.ld"));
        command.args(["-Xlinker", "--dependency-file", "-Xlinker"]).arg(self.path("deps"));
        command
            .arg(self.path("first.o"))
            .args(&self.objects)
            .arg(self.path("runtime.o"))
            .args(self.link_flags())
            .arg("-o")
            .arg(self.path("program.elf"));
        if has_script {
            fs::write(self.path("layout.ld"), objects.local_memory_script(self.has_regions))?;
            command.arg("-T").arg(self.path("layout.ld"));
        }
        if !is_bare {
            command.args(objects.needs_cpp_library().then_some("-lstdc++")).arg("-lm");
        } else if self.has_library && !self.flags.iter().any(|flag| flag == "-nostdlib") {
            command.arg("-lgcc");
        }
        let files = self.run(&mut command)?;
        self.reads.linked.extend(files);
        Ok(())
    }
}
