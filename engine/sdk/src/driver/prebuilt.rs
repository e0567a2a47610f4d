//! Finds the objects, and the members of archives, that the user's flags bring into a link.
//!
//! Only the linker knows which those are, so this module asks it with a trial link. What is wrong with them is left for
//! the real link to say.

use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::toolchain::Toolchain;
use super::{clang, trace};
use crate::error::Result;
use crate::flags::{self, starts_with};
use crate::layout::objects::Objects;

/// The trial link compiles any bitcode into files whose names start with this.
const COMPILED_BITCODE: &str = "bitcode.o";

/// Adds the prebuilt objects to `objects`, and returns the user's flags as the real link should have them. `compiled`
/// holds the objects that came from this build's own sources.
pub(super) fn add_to(objects: &mut Objects, toolchain: &Toolchain, compiled: &[PathBuf]) -> Result<Vec<OsString>> {
    let mut link_flags = toolchain.flags().to_vec();
    let may_name_object = |word: &String| !word.starts_with('-') || word.starts_with("-l") || word.starts_with("-T");
    if !compiled.is_empty() && !flags::unwrapped(&link_flags).iter().any(may_name_object) {
        return Ok(link_flags);
    }
    let mut linked = trial_link(toolchain, compiled, &link_flags)?;
    // A build of nothing but archives, with no `main`, has nothing to say which members are wanted.
    if linked.is_empty() && compiled.is_empty() {
        link_flags = with_whole_archives(link_flags);
        linked = trial_link(toolchain, compiled, &link_flags)?;
    }
    trace::read_objects(&linked, |pattern, bytes| objects.add(pattern, bytes));

    // Bitcode has no sections until the linker has compiled it.
    let mut from_bitcode: Vec<_> = fs::read_dir(toolchain.scratch())?.flatten().map(|entry| entry.path()).collect();
    from_bitcode.retain(|path| path.file_name().is_some_and(|name| starts_with(name, COMPILED_BITCODE)));
    from_bitcode.sort();
    for path in from_bitcode {
        objects.add("*", &fs::read(path)?);
    }
    Ok(link_flags)
}

/// Links without any library, and returns the lines of lld's trace that name files of the user's.
fn trial_link(toolchain: &Toolchain, compiled: &[PathBuf], link_flags: &[OsString]) -> Result<Vec<String>> {
    let mut command = toolchain.for_target();
    command.args(["-nostdlib", "-static", "-fuse-ld=lld", "-Wl,--trace,-u,main,--unresolved-symbols=ignore-all"]);
    command.arg("-Xlinker").arg(format!("--lto-obj-path={}", toolchain.path(COMPILED_BITCODE).display()));
    command.args(compiled).args(link_flags).arg("-o").arg(toolchain.path("trial.elf"));
    let output = clang::output(&mut command)?;
    let trace = String::from_utf8_lossy(&output.stdout);
    Ok(trace.lines().filter(|line| !Path::new(line).starts_with(toolchain.scratch())).map(str::to_owned).collect())
}

/// Wraps each archive among the flags, so that all its members are linked.
fn with_whole_archives(flags: Vec<OsString>) -> Vec<OsString> {
    let wrap = |flag: OsString| {
        if is_archive(flag.as_ref()) {
            vec!["-Wl,--whole-archive".into(), flag, "-Wl,--no-whole-archive".into()]
        } else {
            vec![flag]
        }
    };
    flags.into_iter().flat_map(wrap).collect()
}

fn is_archive(path: &Path) -> bool {
    let mut magic = [0; 8];
    let has_magic = fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok();
    has_magic && [object::archive::MAGIC, object::archive::THIN_MAGIC].contains(&magic)
}
