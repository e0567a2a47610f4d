//! Finds the scripts that have tests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kscript_script::Ending;
use kscript_script::testing::is_script;
use walkdir::{DirEntry, WalkDir};

use crate::Error;

struct Script {
    path: PathBuf,
    /// The lines that load a module.
    loads: Vec<String>,
    /// Whether it is to be run for its cases. Running is the only way to list them, and a script that is no test may
    /// do anything.
    is_chosen: bool,
    /// It is not for a module that lies outside the given paths.
    is_in_paths: bool,
}

/// The same for every name of one file.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn is_name_part(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Whether the code names `ks.test`, directly or after giving `ks` another name.
fn mentions_test(code: &str) -> bool {
    let mut uses = code.match_indices("ks").map(|(at, word)| (&code[..at], &code[at + word.len()..]));
    uses.any(|(before, after)| {
        if before.ends_with(is_name_part) || after.starts_with(is_name_part) {
            return false;
        }
        match after.trim_start().strip_prefix(['.', ':', '[']) {
            Some(member) => member.trim_start_matches([':', '"', '\'', ' ']).starts_with("test"),
            None => before.trim_end().ends_with('=') && code.contains(".test"),
        }
    })
}

impl Script {
    /// A script that is not UTF-8 is chosen, since it may have tests. It then fails without being run.
    fn read(path: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
        // UTF-16 with no byte-order mark may be valid UTF-8, with a NUL beside each letter.
        let text = String::from_utf8_lossy(&bytes).replace('\0', "");
        let is_code = |line: &&str| !(line.starts_with("//") || line.starts_with("--") && !line.contains(']'));
        let lines: Vec<_> = text.split(['\n', '\r']).map(str::trim).filter(is_code).collect();
        let is_chosen = str::from_utf8(&bytes).is_err() || mentions_test(&lines.join("\n"));
        let is_load = |line: &&str| ["require", "import", "dofile", "loadfile"].iter().any(|word| line.contains(word));
        let loads = lines.into_iter().filter(is_load).map(str::to_owned).collect();
        Ok(Self { path: path.to_owned(), loads, is_chosen, is_in_paths: true })
    }

    fn uses(&self, module: &Self) -> bool {
        let name = module.path.file_stem().unwrap_or_default().to_string_lossy();
        self.loads.iter().any(|line| line.split(['"', '\'', '.', '/']).any(|word| word == name))
    }

    /// The scripts that it loads by a literal name, from beside itself or from the working directory.
    fn modules(&self) -> Vec<PathBuf> {
        let extension = self.path.extension().unwrap_or_default();
        let names = self.loads.iter().flat_map(|line| line.split(['"', '\'']).skip(1));
        let files = names.flat_map(|name| {
            [
                name.into(),
                Path::new(name).with_extension(extension),
                Path::new(&name.replace('.', "/")).with_extension(extension),
            ]
        });
        let paths = files.flat_map(|file: PathBuf| [self.path.with_file_name(&file), file]);
        paths.filter(|path| is_script(path) && path.is_file()).collect()
    }
}

/// Adds the modules that the scripts load from outside the given paths.
fn add_outside_modules(all: &mut Vec<Script>) -> Result<(), Error> {
    let mut known: HashSet<_> = all.iter().map(|script| real(&script.path)).collect();
    let mut waiting: Vec<_> = all.iter().filter(|script| !script.is_chosen).flat_map(Script::modules).collect();
    while let Some(path) = waiting.pop() {
        if known.insert(real(&path)) {
            let module = Script { is_in_paths: false, ..Script::read(&path)? };
            waiting.extend(module.modules());
            all.push(module);
        }
    }
    Ok(())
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
            true if is_named => all.push(Script { is_chosen: true, ..Script::read(path)? }),
            true => all.push(Script::read(path)?),
            false if is_named => return Err(Ending::NotAScript(path.to_owned()).into()),
            false => {}
        }
    }
    add_outside_modules(&mut all)?;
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
    let chosen = all.into_iter().filter(|script| script.is_chosen && script.is_in_paths).map(|script| script.path);
    Ok(chosen.filter(|path| seen.insert(real(path))).collect())
}
