//! Finds the scripts that have tests, by reading their text.
//!
//! The only way to list a script's cases is to run it, and a script that is no test may do anything. So a script in a
//! folder is run only if it mentions `ks.test`, or loads a module that does. This module must not run one itself.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kscript_api::Ending;
use kscript_api::context::is_word;
use kscript_script::is_script;
use walkdir::{DirEntry, WalkDir};

use crate::error::Error;

/// A line that has one of these words may load a module.
const LOADING_WORDS: [&str; 4] = ["require", "import", "dofile", "loadfile"];

/// Holds what is known of one script.
struct Script {
    path: PathBuf,
    /// These are the script's lines that may load a module.
    loading_lines: Vec<String>,
    may_have_tests: bool,
    /// This is false for a module that lies outside the paths that were given, which is never run by itself.
    is_in_paths: bool,
}

/// Gives a path that is the same for every name of one file.
pub(super) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Says whether code names `ks.test`, either directly or after giving `ks` another name.
fn mentions_test(code: &str) -> bool {
    code.match_indices("ks").any(|(at, word)| {
        let (before, after) = (&code[..at], &code[at + word.len()..]);
        if before.ends_with(is_word) || after.starts_with(is_word) {
            return false;
        }
        match after.trim_start().strip_prefix(['.', ':', '[']) {
            Some(member) => member.trim_start_matches([':', '"', '\'', ' ']).starts_with("test"),
            None => before.trim_end().ends_with('=') && code.contains(".test"),
        }
    })
}

/// Says whether a trimmed line is only a comment. After `--`, a `]` may end a block comment that code follows.
fn is_comment(line: &str) -> bool {
    line.starts_with("//") || (line.starts_with("--") && !line.contains(']'))
}

impl Script {
    /// Reads a script. One that is not UTF-8 is taken to have tests, so that it fails and is not passed over in
    /// silence.
    fn read(path: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
        // UTF-16 with no byte-order mark may be valid UTF-8, with a NUL beside each letter.
        let text = String::from_utf8_lossy(&bytes).replace('\0', "");
        let code: Vec<_> = text.split(['\n', '\r']).map(str::trim).filter(|line| !is_comment(line)).collect();
        let loading_lines = code.iter().filter(|line| LOADING_WORDS.iter().any(|word| line.contains(word)));
        Ok(Self {
            path: path.to_owned(),
            loading_lines: loading_lines.map(|&line| line.to_owned()).collect(),
            may_have_tests: str::from_utf8(&bytes).is_err() || mentions_test(&code.join("\n")),
            is_in_paths: true,
        })
    }

    /// Says whether one of this script's loading lines names the module.
    fn loads(&self, module: &Self) -> bool {
        let name = module.path.file_stem().unwrap_or_default().to_string_lossy();
        self.loading_lines.iter().any(|line| line.split(['"', '\'', '.', '/']).any(|word| word == name))
    }

    /// Lists the scripts that this one loads by a literal name, from beside itself or from the working directory.
    fn modules(&self) -> Vec<PathBuf> {
        let extension = self.path.extension().unwrap_or_default();
        let mut paths = Vec::new();
        for name in self.loading_lines.iter().flat_map(|line| line.split(['"', '\'']).skip(1)) {
            let with_extension = |name: &str| Path::new(name).with_extension(extension);
            for file in [name.into(), with_extension(name), with_extension(&name.replace('.', "/"))] {
                paths.extend([self.path.with_file_name(&file), file]);
            }
        }
        paths.retain(|path| is_script(path) && path.is_file());
        paths
    }
}

/// Says whether an error of the walk is only a link that leads back up, or nowhere. Such a link hides no script.
fn is_harmless(error: &walkdir::Error) -> bool {
    let is_dangling = error.depth() > 0 && error.path().is_some_and(|path| !path.exists() && !is_script(path));
    error.loop_ancestor().is_some() || is_dangling
}

/// Reads each file that is named, and each script under a folder that is named, other than hidden ones.
fn read_paths(paths: &[PathBuf]) -> Result<Vec<Script>, Error> {
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let walk = |path| WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown);
    let mut scripts = Vec::new();
    for entry in paths.iter().flat_map(walk) {
        let entry = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry,
            Err(error) if is_harmless(&error) => continue,
            Err(error) => {
                let path = error.path().map(Path::to_owned).unwrap_or_default();
                return Err(Error::Read { path, cause: error.into() });
            }
        };
        let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
        let is_named = entry.depth() == 0;
        if is_script(path) {
            let mut script = Script::read(path)?;
            script.may_have_tests |= is_named;
            scripts.push(script);
        } else if is_named {
            return Err(Ending::NotAScript(path.to_owned()).into());
        }
    }
    Ok(scripts)
}

/// Adds the modules that the scripts load from outside the given paths.
fn add_outside_modules(scripts: &mut Vec<Script>) -> Result<(), Error> {
    let mut known: HashSet<_> = scripts.iter().map(|script| real_path(&script.path)).collect();
    let mut waiting: Vec<_> =
        scripts.iter().filter(|script| !script.may_have_tests).flat_map(Script::modules).collect();
    while let Some(path) = waiting.pop() {
        if known.insert(real_path(&path)) {
            let module = Script { is_in_paths: false, ..Script::read(&path)? };
            waiting.extend(module.modules());
            scripts.push(module);
        }
    }
    Ok(())
}

/// Marks each script that loads one which may have tests, directly or through others.
fn mark_loaders(scripts: &mut [Script]) {
    let mut marked: Vec<_> = (0..scripts.len()).filter(|&index| scripts[index].may_have_tests).collect();
    while let Some(module) = marked.pop() {
        for loader in 0..scripts.len() {
            if !scripts[loader].may_have_tests && scripts[loader].loads(&scripts[module]) {
                scripts[loader].may_have_tests = true;
                marked.push(loader);
            }
        }
    }
}

/// Lists each file that is named, and each script under a named folder that may have tests. Within a folder they are in
/// the order of their names, and each is listed once.
pub(super) fn scripts(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut scripts = read_paths(paths)?;
    add_outside_modules(&mut scripts)?;
    mark_loaders(&mut scripts);
    let mut seen = HashSet::new();
    scripts.retain(|script| script.may_have_tests && script.is_in_paths && seen.insert(real_path(&script.path)));
    Ok(scripts.into_iter().map(|script| script.path).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_found_if_it_or_a_module_of_its_mentions_a_test() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("alias.lua", "local k = ks\nk.test('a', f)"),
            ("comment.lua", "-- ks.test('a', f)\nchecks.test()"),
            ("direct.rhai", "ks::test(\"a\", f);"),
            ("loader.lua", "require('alias')"),
            (".hidden.lua", "ks.test('a', f)"),
        ] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let found = scripts(&[folder.path().to_owned(), folder.path().join("direct.rhai")]).unwrap();
        assert!(found.iter().map(|path| path.file_name().unwrap()).eq(["alias.lua", "direct.rhai", "loader.lua"]));
    }
}
