//! `kscript init` and `kscript templates`, which copy files out of the binary and replace none.

use std::fs;
use std::path::Path;

use crate::Failure;
use crate::report::save;

/// Each is its path in the folder and, if that differs, in `scripts`.
macro_rules! embedded {
    ($($name:literal $(= $source:literal)?),*) => { [$(($name, embedded!(@bytes $($source)? $name))),*] };
    (@bytes $source:literal $($name:literal)?) => { include_bytes!(concat!("../scripts/", $source)) as &[u8] };
}

/// Writes nothing if one of the files is there and differs.
fn unpack(folder: &Path, files: &[(&str, &[u8])]) -> Result<(), Failure> {
    let files = files.iter().map(|&(name, bytes)| (folder.join(name), bytes));
    let (there, missing): (Vec<_>, Vec<_>) = files.partition(|(path, _)| path.symlink_metadata().is_ok());
    let is_other = |path: &&Path| path.symlink_metadata().is_ok() && !path.is_dir();
    let changed = there.iter().find(|(path, bytes)| !path.is_file() || !fs::read(path).is_ok_and(|old| old == *bytes));
    let no_folder = missing.iter().find_map(|(path, _)| path.ancestors().find(is_other));
    match changed.map(|(path, _)| path.as_path()).or(no_folder) {
        Some(path) => {
            Err(Failure::Usage(format!("`{}` is in the way: move it, or name another folder", path.display())))
        }
        None => missing.iter().try_for_each(|(path, bytes)| save(path, bytes)),
    }
}

pub fn templates(folder: &Path) -> Result<(), Failure> {
    let files = embedded!(
        "report.lua",
        "lib/report.lua",
        "templates/report.html",
        "templates/report.md",
        "profile.lua",
        "lib/profile.lua",
        "templates/profile.html"
    );
    unpack(folder, &files)
}

pub fn init(folder: &Path) -> Result<(), Failure> {
    let files = embedded!(
        "README.md" = "demo/README.md",
        "kernel.c" = "demo/kernel.c",
        "kernel.elf" = "demo/kernel.elf",
        "launch.lua" = "demo/launch.lua",
        "hunt.lua" = "demo/hunt.lua",
        "debug.lua" = "demo/debug.lua",
        "checks.lua" = "demo/checks.lua",
        "compile_flags.txt" = "demo/compile_flags.txt",
        ".luarc.json" = "demo/luarc.json",
        ".vscode/launch.json" = "demo/launch.json",
        ".github/workflows/kscript.yml" = "demo/workflow.yml"
    );
    let stubs = kscript_script::stubs();
    let made =
        [(".kscript/kscript.lua", stubs.as_bytes()), (".kscript/kscript.h", kscript_sdk::HEADER_TEXT.as_bytes())];
    unpack(folder, &[&files[..], &made].concat())?;
    let name = kscript_debugger::printable(&folder.to_string_lossy());
    kscript_script::print(&format!(
        "The project is in `{name}`. There, run `kscript hunt.lua` and `kscript test .`.\n"
    ));
    Ok(())
}
