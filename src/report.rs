//! The HTML and Markdown reports, and `kscript templates`. The script and templates in `scripts` do the work.

use std::error::Error;
use std::fmt::Display;
use std::fs;
use std::path::Path;

use kscript_script::{Script, write_whole};

use crate::Failure;

macro_rules! embedded {
    ($($name:expr),*) => { &[$(($name, include_str!(concat!("../scripts/", $name)))),*] };
}

const FILES: &[(&str, &str)] =
    embedded!("report.lua", "lib/report.lua", "templates/report.html", "templates/report.md");

pub enum Format {
    Html,
    Markdown,
}

pub fn save(path: &Path, text: Result<String, impl Display>) -> Result<(), Failure> {
    let failed = |cause: &dyn Display| Failure::Usage(format!("cannot write `{}`: {cause}", path.display()));
    write_whole(path, text.map_err(|cause| failed(&cause))?.as_bytes()).map_err(|cause| failed(&cause))
}

/// Writes nothing if that would replace a file that has been changed.
pub fn copy(folder: &Path) -> Result<(), Failure> {
    let files = || FILES.iter().map(|&(name, text)| (folder.join(name), text));
    match files().find(|(path, text)| path.exists() && !fs::read(path).is_ok_and(|old| old == text.as_bytes())) {
        Some((path, _)) => {
            Err(Failure::Usage(format!("`{}` is in the way: move it, or name another folder", path.display())))
        }
        None => files().try_for_each(|(path, text)| save(&path, Ok::<_, String>(text.to_owned()))),
    }
}

/// The report on what `--json` writes. It runs a copy, as a user would, so that the two cannot differ.
pub fn render(results: &str, format: Format) -> Result<String, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let name = if matches!(format, Format::Html) { "report.html" } else { "report.md" };
    let [script, input, output] = ["report.lua", "results.json", name].map(|name| folder.path().join(name));
    copy(folder.path())?;
    fs::write(&input, results)?;
    Script::run(&script, [&input, &output].map(|path| path.display().to_string()).into(), None)?;
    Ok(fs::read_to_string(output)?)
}
