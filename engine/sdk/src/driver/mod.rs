//! Compiles each source, then links them with the runtime.

mod link;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use tempfile::TempDir;

use crate::dependencies::Reads;
use crate::flags::starts_with;
use crate::layout::Objects;
use crate::{Build, Built, Error, HEADER, atomics, clang, spread};

pub(crate) const FILES: [(&str, &str); 2] =
    [(HEADER, crate::HEADER_TEXT), ("runtime.c", include_str!("../../runtime/runtime.c"))];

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
const DEFAULTS: [&str; 5] = ["-g", "-O0", atomics::FLAG, "-mllvm", OPTIMISE_REGISTERS];
/// Without this, -O0 leaves an agnostic tail undisturbed in an unrelated register, where it looks like a defined value.
/// The other levels do it anyway.
const OPTIMISE_REGISTERS: &str = "-optimize-regalloc";
/// What C++ must do without when it has no library.
const NO_SUPPORT: [&str; 2] = ["-fno-exceptions", "-fno-rtti"];

const LIBRARY_HINT: &str =
    "note: the C and C++ libraries' headers need a cross library (on Debian, `g++-riscv64-linux-gnu`)\n";

/// Finds the compiler. An unreadable source is reported first, whether or not there is one.
pub(crate) fn clang_for(build: &Build) -> Result<PathBuf, Error> {
    for source in &build.sources {
        fs::File::open(source).map_err(|cause| Error::Source { path: source.to_owned(), cause })?;
    }
    clang::find()
}

pub fn compile(build: &Build) -> Result<Built, Error> {
    let (clang, build) = (clang_for(build)?, build.expanded()?);
    Driver::new(&clang, &build.flags)?.build(&build.sources)
}

/// Runs clang once for the device, on this terminal, for flags such as `-c`, `-S` and `-E` that stop before linking.
pub fn run_clang(arguments: &[OsString]) -> Result<ExitStatus, Error> {
    let clang = clang::find()?;
    let driver = Driver::new(&clang, arguments)?;
    clang::run_on_terminal(&mut driver.command())
}

/// Also gives what the build read, unless installing a library would change the result.
pub(crate) fn compile_with(clang: &Path, build: &Build) -> Result<(Built, Option<Reads>), Error> {
    let mut driver = Driver::new(clang, &build.flags)?;
    let built = driver.build(&build.sources)?;
    Ok((built, if driver.undefined.is_empty() { driver.into_reads(&build.sources) } else { None }))
}

struct Driver<'a> {
    clang: &'a Path,
    flags: &'a [OsString],
    scratch: TempDir,
    /// Whether a C library for the target is installed.
    has_library: bool,
    objects: Vec<PathBuf>,
    reads: Reads,
    /// Whether every member of each archive is linked, since nothing else says which are wanted.
    takes_whole_archives: bool,
    /// Whether the user's linker script has a `MEMORY` command.
    has_regions: bool,
    /// The functions that nothing defines.
    undefined: Vec<String>,
    warnings: String,
}

impl<'a> Driver<'a> {
    fn new(clang: &'a Path, flags: &'a [OsString]) -> Result<Self, Error> {
        let scratch = tempfile::tempdir()?;
        for (name, text) in FILES {
            fs::write(scratch.path().join(name), text)?;
        }
        let mut driver = Self {
            clang,
            flags,
            scratch,
            has_library: true,
            objects: Vec::new(),
            reads: Reads::default(),
            takes_whole_archives: false,
            has_regions: false,
            undefined: Vec::new(),
            warnings: String::new(),
        };
        let library = clang::run(driver.target().arg("-print-file-name=libc.a"))?.stdout;
        let is_rv32 = flags.iter().any(|flag| starts_with(flag, "-march=rv32"));
        driver.has_library = library.contains("riscv64") && !is_rv32;
        Ok(driver)
    }

    fn build(&mut self, sources: &[PathBuf]) -> Result<Built, Error> {
        let mut objects = Objects::default();
        sources.iter().try_for_each(|source| self.compile(source))?;
        self.optimise_together()?;
        for path in &self.objects {
            if let Some(spread) = spread::spread_locals(&fs::read(path)?) {
                fs::write(path, spread)?;
            }
            objects.add(&format!("*/{}", path.file_name().unwrap_or_default().display()), &fs::read(path)?);
        }
        self.add_prebuilt(&mut objects)?;
        self.assemble_empty_constructors()?;
        self.undefined = self.link_as_needed(&objects)?;
        for name in &self.undefined {
            self.warnings += &format!("warning: the function `{name}` is undefined, so a call of it will fault\n");
        }
        for names in &objects.crowded {
            let names = names.join(" and ");
            self.warnings += &format!(
                "warning: {names} share one KS_LOCAL, so the checks cannot see an overrun between them: declare each alone\n"
            );
        }
        Ok(Built { elf: fs::read(self.path("program.elf"))?, warnings: std::mem::take(&mut self.warnings) })
    }

    /// Asks clang where it seeks the headers of each language. `None` if it does not say.
    fn into_reads(mut self, sources: &[PathBuf]) -> Option<Reads> {
        for extension in sources.iter().filter_map(|source| source.extension()).collect::<BTreeSet<_>>() {
            let empty = self.path("empty").with_extension(if extension == "s" { "S".as_ref() } else { extension });
            fs::write(&empty, "").ok()?;
            let printed = clang::run(self.command().args(["-v", "-E", "-o"]).arg(self.path("empty.i")).arg(empty));
            self.reads.add_surroundings(&printed.ok()?.stderr);
        }
        for paths in [&mut self.reads.compiled, &mut self.reads.linked, &mut self.reads.search_path] {
            paths.retain(|path| !path.starts_with(self.scratch.path()));
        }
        Some(self.reads)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Clang with what the runtime shares with the user's code.
    fn target(&self) -> Command {
        let mut command = Command::new(self.clang);
        let mut map = OsString::from("-ffile-prefix-map=");
        map.extend([self.scratch.path().as_os_str(), OsStr::new("=kscript")]);
        command.args(TARGET).arg(map).arg("-isystem").arg(self.scratch.path());
        // Without this, clang falls back on the host's own headers.
        command.args((!self.has_library).then_some("-nostdlibinc"));
        command
    }

    fn command(&self) -> Command {
        let mut command = self.target();
        command.args(DEFAULTS).args(if self.may_use_library() { &[][..] } else { &NO_SUPPORT }).args(self.flags);
        command
    }

    /// Runs a command that writes the file `deps`, and gives the files that it read.
    fn run(&mut self, command: &mut Command) -> Result<Vec<PathBuf>, Error> {
        let deps = self.path("deps");
        // Plain assembly has no preprocessor, and so writes none.
        fs::write(&deps, "")?;
        self.warnings += &clang::run(command)?.stderr;
        Ok(clang::prerequisites(&String::from_utf8_lossy(&fs::read(deps)?)))
    }

    fn compile(&mut self, source: &Path) -> Result<(), Error> {
        let name = format!("ks{}.o", self.objects.len());
        let mut command = self.command();
        command.arg("-MD").arg("-MF").arg(self.path("deps")).arg("-c").arg("-o").arg(self.path(&name));
        // A name that starts with a dash would be read as a flag.
        command.arg(if starts_with(source.as_os_str(), "-") { Path::new(".").join(source) } else { source.to_owned() });
        let headers = self.run(&mut command).map_err(|error| match error {
            Error::Failed(text) if !self.has_library && text.contains("' file not found") => {
                Error::Failed(text + LIBRARY_HINT)
            }
            other => other,
        })?;
        self.reads.compiled.extend(headers.into_iter().chain([source.to_owned()]));
        self.objects.push(self.path(&name));
        Ok(())
    }

    /// With `-flto` the objects are bitcode, which has no sections to lay out. This makes one real object of them.
    fn optimise_together(&mut self) -> Result<(), Error> {
        if self.objects.is_empty() || !self.flags.iter().any(|flag| starts_with(flag, "-flto")) {
            return Ok(());
        }
        let (mut command, whole) = (self.target(), self.path("whole.o"));
        let is_for_code =
            |flag: &&OsString| ["-flto", "-O", "-march=", "-mabi=", "-g"].iter().any(|kind| starts_with(flag, kind));
        command.args(self.flags.iter().filter(is_for_code)).args(["-r", "-nostdlib", "-static", "-fuse-ld=lld"]);
        command.arg(format!("-Wl,-mllvm,{OPTIMISE_REGISTERS}"));
        self.warnings += &clang::run(command.args(&self.objects).arg("-o").arg(&whole))?.stderr;
        self.objects = vec![whole];
        Ok(())
    }

    /// Clang for our own sources, which take only the instruction set and the ABI from the user's flags.
    fn for_own_source(&self) -> Command {
        let mut command = self.target();
        command.args(self.flags.iter().filter(|flag| starts_with(flag, "-march=") || starts_with(flag, "-mabi=")));
        command
    }

    fn assemble_empty_constructors(&self) -> Result<(), Error> {
        let source = self.path("first.s");
        fs::write(&source, atomics::empty_constructors())?;
        clang::run(self.for_own_source().arg("-c").arg(source).arg("-o").arg(self.path("first.o"))).map(drop)
    }

    fn may_use_library(&self) -> bool {
        self.has_library
            && !self.flags.iter().any(|flag| flag == "-nostdlib" || flag == "-ffreestanding" || flag == "-nostartfiles")
    }
}
