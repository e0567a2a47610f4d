//! Finds the scripts that have tests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kscript_script::Ending;
use kscript_script::testing::is_script;
use walkdir::{DirEntry, WalkDir};

use crate::Error;

struct Script {
    path: PathBuf,
    /// Without the lines that are all comment.
    lines: Vec<String>,
    is_chosen: bool,
}

/// The same for every name of one file.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl Script {
    /// Running a script is the only way to list its cases, and one that is no test may do anything.
    fn read(path: &Path, is_named: bool) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
        let is_code = |line: &&str| !(line.starts_with("//") || line.starts_with("--") && !line.contains(']'));
        let lines: Vec<_> =
            String::from_utf8_lossy(&bytes).lines().map(str::trim).filter(is_code).map(str::to_owned).collect();
        let is_chosen = is_named || lines.iter().any(|line| line.contains("ks.test") || line.contains("ks::test"));
        Ok(Self { path: path.to_owned(), lines, is_chosen })
    }

    fn uses(&self, module: &Self) -> bool {
        let name = module.path.file_stem().unwrap_or_default().to_string_lossy();
        let names_it = |line: &&String| line.split(['"', '\'', '.', '/']).any(|word| word == name);
        self.lines.iter().filter(names_it).any(|line| line.contains("require") || line.contains("import"))
    }
}

/// Each file that is named, and each script under a folder that mentions `ks.test` or uses a module that does.
/// They are in the order of their names, and each is there once.
pub(crate) fn scripts(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let walk = |path| WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown);
    let mut all = Vec::new();
    for entry in paths.iter().flat_map(walk) {
        let entry = match entry {
            Ok(entry) => entry,
            // A link that leads back up, or nowhere, hides no script.
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) if error.depth() > 0 && error.path().is_some_and(|path| !path.exists() && !is_script(path)) => {
                continue;
            }
            Err(error) => {
                return Err(Error::Read {
                    path: error.path().map(Path::to_owned).unwrap_or_default(),
                    cause: error.into(),
                });
            }
        };
        let (path, is_named) = (entry.path().strip_prefix(".").unwrap_or(entry.path()), entry.depth() == 0);
        match is_script(path) {
            _ if entry.file_type().is_dir() => {}
            true => all.push(Script::read(path, is_named)?),
            false if is_named => return Err(Ending::NotAScript(path.to_owned()).into()),
            false => {}
        }
    }
    let mut modules: Vec<_> = (0..all.len()).filter(|&index| all[index].is_chosen).collect();
    while let Some(module) = modules.pop() {
        for user in 0..all.len() {
            if !all[user].is_chosen && all[user].uses(&all[module]) {
                all[user].is_chosen = true;
                modules.push(user);
            }
        }
    }
    let mut seen = HashSet::new();
    let chosen = all.into_iter().filter(|script| script.is_chosen).map(|script| script.path);
    Ok(chosen.filter(|path| seen.insert(real(path))).collect())
}
