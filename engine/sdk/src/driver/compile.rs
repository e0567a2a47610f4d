//! Compiles the user's sources into object files that are ready to be laid out. It does not link a program.

use std::fs;
use std::path::{Path, PathBuf};

use super::toolchain::{OPTIMISE_REGISTERS, Toolchain};
use super::transcript::Transcript;
use crate::error::{Error, Result};
use crate::flags::starts_with;
use crate::layout::spread::spread_locals;

const LIBRARY_HINT: &str =
    "note: the C and C++ libraries' headers need a cross library (on Debian, `g++-riscv64-linux-gnu`)\n";

/// Compiles the sources, and returns the paths of the object files in the temporary folder.
pub(super) fn compile_all(
    toolchain: &Toolchain,
    sources: &[PathBuf],
    transcript: &mut Transcript,
) -> Result<Vec<PathBuf>> {
    let mut objects = Vec::new();
    for (number, source) in sources.iter().enumerate() {
        let object = toolchain.path(&format!("ks{number}.o"));
        compile_one(toolchain, source, &object, transcript)?;
        objects.push(object);
    }
    if !objects.is_empty() && toolchain.has_flag_starting("-flto") {
        objects = vec![optimise_together(toolchain, &objects, transcript)?];
    }
    for object in &objects {
        if let Some(spread) = spread_locals(&fs::read(object)?) {
            fs::write(object, spread)?;
        }
    }
    Ok(objects)
}

fn compile_one(toolchain: &Toolchain, source: &Path, object: &Path, transcript: &mut Transcript) -> Result<()> {
    let dependency_file = toolchain.path("deps");
    let mut command = toolchain.for_users_source();
    command.args(["-MD", "-MF"]).arg(&dependency_file).args(["-c", "-o"]).arg(object);
    // A name that starts with a dash would be read as a flag.
    command.arg(if starts_with(source.as_os_str(), "-") { Path::new(".").join(source) } else { source.to_owned() });
    transcript.run_compiler(&mut command, source, &dependency_file).map_err(|error| match error {
        Error::Failed(text) if !toolchain.has_c_library() && text.contains("' file not found") => {
            Error::Failed(text + LIBRARY_HINT)
        }
        other => other,
    })
}

/// Makes one real object out of several that `-flto` has left as bitcode, which has no sections to lay out.
fn optimise_together(toolchain: &Toolchain, objects: &[PathBuf], transcript: &mut Transcript) -> Result<PathBuf> {
    let whole = toolchain.path("whole.o");
    let mut command = toolchain.for_target();
    command.args(toolchain.flags_starting(&["-flto", "-O", "-march=", "-mabi=", "-g"]));
    command.args(["-r", "-nostdlib", "-static", "-fuse-ld=lld"]).arg(format!("-Wl,-mllvm,{OPTIMISE_REGISTERS}"));
    command.args(objects).arg("-o").arg(&whole);
    transcript.run(&mut command)?;
    Ok(whole)
}
