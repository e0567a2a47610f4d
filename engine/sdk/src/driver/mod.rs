//! Builds a program: it compiles each source, and links the objects with the runtime. It knows nothing of the cache.

mod clang;
mod compile;
mod link;
mod prebuilt;
mod toolchain;
mod trace;
mod transcript;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use self::link::Linker;
use self::toolchain::Toolchain;
use self::transcript::Transcript;
use crate::dependencies::reads::Reads;
use crate::error::{Error, Result};
use crate::flags::expand_flags;
use crate::layout::objects::Objects;
use crate::request::{Build, Built};

/// Builds an ELF for the device.
pub fn compile(build: &Build) -> Result<Built> {
    let (clang, build) = prepare(build)?;
    Ok(run_steps(&Toolchain::new(&clang, &build.flags)?, &build.sources)?.built)
}

/// Runs clang once for the device, on this terminal. It is for flags such as `-c`, `-S` and `-E` that stop before
/// linking.
pub fn run_clang(arguments: &[OsString]) -> Result<ExitStatus> {
    let clang = clang::find()?;
    let toolchain = Toolchain::new(&clang, arguments)?;
    clang::run_on_terminal(&mut toolchain.for_users_source())
}

/// Finds the compiler, and expands the build's response files so that the driver and the cache can see their flags. An
/// unreadable source is reported first, whether or not there is a compiler.
pub(crate) fn prepare(build: &Build) -> Result<(PathBuf, Build)> {
    for source in &build.sources {
        fs::File::open(source).map_err(|cause| Error::Source { path: source.to_owned(), cause })?;
    }
    Ok((clang::find()?, Build { sources: build.sources.clone(), flags: expand_flags(&build.flags)? }))
}

/// Builds what [`prepare`] gave, and also returns every path that the result depends on, if those can all be known.
pub(crate) fn compile_with_dependencies(clang: &Path, build: &Build) -> Result<(Built, Option<BTreeSet<PathBuf>>)> {
    let toolchain = Toolchain::new(clang, &build.flags)?;
    let Outcome { built, reads, has_undefined_functions } = run_steps(&toolchain, &build.sources)?;
    // Installing a library could define those functions, and there is no telling where it would go.
    let paths = if has_undefined_functions { None } else { dependencies(&toolchain, reads, &build.sources) };
    Ok((built, paths))
}

struct Outcome {
    built: Built,
    reads: Reads,
    has_undefined_functions: bool,
}

fn run_steps(toolchain: &Toolchain, sources: &[PathBuf]) -> Result<Outcome> {
    let mut transcript = Transcript::default();
    let mut objects = Objects::default();
    let compiled = compile::compile_all(toolchain, sources, &mut transcript)?;
    for path in &compiled {
        objects.add(&format!("*/{}", path.file_name().unwrap_or_default().display()), &fs::read(path)?);
    }
    let link_flags = prebuilt::add_to(&mut objects, toolchain, &compiled)?;
    let linked = Linker::new(toolchain, &compiled, &objects, &link_flags).link_as_needed(&mut transcript)?;
    for name in &linked.undefined_functions {
        transcript.warn(&format!("the function `{name}` is undefined, so a call of it will fault"));
    }
    for names in objects.gapless_locals() {
        let names = names.join("` and `");
        transcript.warn(&format!(
            "`{names}` share one KS_LOCAL, so the checks cannot see an overrun between them: give each its own declaration"
        ));
    }
    let (warnings, reads) = transcript.finish();
    Ok(Outcome {
        built: Built { elf: linked.elf, warnings },
        reads,
        has_undefined_functions: !linked.undefined_functions.is_empty(),
    })
}

/// Adds the search path of each language among the sources to what a build has read, and works out its dependencies.
fn dependencies(toolchain: &Toolchain, mut reads: Reads, sources: &[PathBuf]) -> Option<BTreeSet<PathBuf>> {
    let extensions: BTreeSet<_> = sources.iter().filter_map(|source| source.extension()).collect();
    for extension in extensions {
        reads.add_verbose_output(&toolchain.verbose_output(extension).ok()?);
    }
    reads.forget_folder(toolchain.scratch());
    reads.dependencies(toolchain.flags())
}
