//! The files of `scripts` that are built into the binary to be copied out: the example project and the reports'
//! templates.

use std::error::Error;
use std::fs;
use std::path::Path;

use kscript_script::Script;

use crate::failure::Failure;
use crate::files::save;

/// Holds a file's path within the folder that it is copied to, and its bytes.
pub type File<'a> = (&'a str, &'a [u8]);

/// Embeds a file of `scripts`. With `as`, it is copied out under another path.
macro_rules! embed {
    ($source:literal) => {
        embed!($source as $source)
    };
    ($source:literal as $name:literal) => {
        ($name, include_bytes!(concat!("../scripts/", $source)))
    };
}

/// These scripts and templates make the HTML and Markdown reports.
pub const TEMPLATES: &[File] = &[
    embed!("report.lua"),
    embed!("lib/report.lua"),
    embed!("templates/report.html"),
    embed!("templates/report.md"),
    embed!("profile.lua"),
    embed!("lib/profile.lua"),
    embed!("templates/profile.html"),
];

/// These files are the example project, but for the two that `kscript init` generates.
pub const EXAMPLE_PROJECT: &[File] = &[
    embed!("demo/README.md" as "README.md"),
    embed!("demo/kernel.c" as "kernel.c"),
    embed!("demo/kernel.elf" as "kernel.elf"),
    embed!("demo/launch.lua" as "launch.lua"),
    embed!("demo/hunt.lua" as "hunt.lua"),
    embed!("demo/debug.lua" as "debug.lua"),
    embed!("demo/checks.lua" as "checks.lua"),
    embed!("demo/compile_flags.txt" as "compile_flags.txt"),
    embed!("demo/luarc.json" as ".luarc.json"),
    embed!("demo/launch.json" as ".vscode/launch.json"),
    embed!("demo/workflow.yml" as ".github/workflows/kscript.yml"),
];

/// Says whether there is anything at a path, even a link that leads nowhere.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Copies files into a folder, and replaces none. If anything else is in the way of one, it writes nothing.
pub fn unpack(folder: &Path, files: &[File]) -> Result<(), Failure> {
    let files = files.iter().map(|&(name, bytes)| (folder.join(name), bytes));
    let (present, missing): (Vec<_>, Vec<_>) = files.partition(|(path, _)| is_taken(path));
    let changed =
        present.iter().find(|(path, bytes)| !path.is_file() || !fs::read(path).is_ok_and(|old| old == *bytes));
    let mut folders = missing.iter().flat_map(|(path, _)| path.ancestors());
    let not_a_folder = folders.find(|path| is_taken(path) && !path.is_dir());
    if let Some(path) = changed.map(|(path, _)| path.as_path()).or(not_a_folder) {
        return Err(Failure::Usage(format!("`{}` is in the way: move it, or name another folder", path.display())));
    }
    missing.iter().try_for_each(|(path, bytes)| save(path, bytes))
}

/// Makes a report from the text that `--json` writes. `script` is one of the [`TEMPLATES`], and `extension` chooses the
/// format. It runs a copy of the script, as a user would, so that the two cannot differ.
pub fn render_report(script: &str, json: &str, extension: &str) -> Result<String, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    unpack(folder.path(), TEMPLATES)?;
    let input = folder.path().join("results.json");
    let output = folder.path().join(format!("out.{extension}"));
    fs::write(&input, json)?;
    Script::run(&folder.path().join(script), vec![input.display().to_string(), output.display().to_string()], None)?;
    Ok(fs::read_to_string(output)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_changed_file_keeps_all_the_others_from_being_written() {
        let folder = tempfile::tempdir().unwrap();
        unpack(folder.path(), &[("a", b"1")]).unwrap();
        unpack(folder.path(), &[("a", b"1"), ("b/c", b"2")]).unwrap();
        assert!(unpack(folder.path(), &[("d", b"3"), ("a", b"other")]).is_err());
        assert!(unpack(folder.path(), &[("d", b"3"), ("a/e", b"4")]).is_err());
        assert!(!folder.path().join("d").exists());
    }
}
