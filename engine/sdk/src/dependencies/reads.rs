//! Collects what the tools say that one build has read, and works out the full set of paths from that.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::scan;
use crate::flags;
use crate::runtime::HEADER;

#[derive(Default)]
pub(crate) struct Reads {
    /// The compiler read these sources and headers.
    compiled: BTreeSet<PathBuf>,
    /// The linker read these objects, libraries and scripts.
    linked: BTreeSet<PathBuf>,
    /// Headers are sought in these folders, which need not exist.
    search_path: BTreeSet<PathBuf>,
    /// Clang read these configuration files.
    configurations: BTreeSet<PathBuf>,
}

impl Reads {
    pub fn add_compiled(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        self.compiled.extend(files);
    }

    pub fn add_linked(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        self.linked.extend(files);
    }

    /// Takes the search path and the configuration files from what `clang -v` printed.
    pub fn add_verbose_output(&mut self, printed: &str) {
        let list = printed.lines().skip_while(|line| !line.ends_with("search starts here:"));
        let searched = list.take_while(|line| *line != "End of search list.").filter_map(|line| line.strip_prefix(' '));
        let after = |start| printed.lines().filter_map(move |line| line.strip_prefix(start));
        let absent = after("ignoring nonexistent directory ").map(|folder| folder.trim_matches('"'));
        self.search_path.extend(searched.chain(absent).map(PathBuf::from));
        self.configurations.extend(after("Configuration file: ").map(PathBuf::from));
    }

    /// Forgets the paths within a folder, such as the build's own temporary one.
    pub fn forget_folder(&mut self, folder: &Path) {
        for paths in [&mut self.compiled, &mut self.linked, &mut self.search_path] {
            paths.retain(|path| !path.starts_with(folder));
        }
    }

    /// Returns every path whose state could change the build's result. The answer is `None` if they cannot all be
    /// known, as when a macro makes the name of a file.
    ///
    /// A new file can hide one that was found further along a search path. So every name that may have been sought is
    /// tried in every folder that may have been searched.
    pub fn dependencies(&self, flags: &[OsString]) -> Option<BTreeSet<PathBuf>> {
        let words = flags::unwrapped(flags);
        let mut folders = self.searched_folders(&words);
        let mut texts = vec![words.join("\n")];
        for file in self.compiled.iter().map(|file| without_dot(file)) {
            let text = read_text(&file)?;
            if scan::may_include_neighbours(&text) {
                folders.insert(file.parent()?.to_owned());
            }
            texts.push(text);
        }
        let mut names = names_in_texts(texts, &folders)?;
        names.extend(self.names_of_files_read(&folders));

        let mut paths = self.files_named_by_flags(&words)?;
        paths.extend(self.compiled.iter().chain(&self.linked).cloned());
        for folder in &folders {
            paths.extend(names.iter().map(|name| outermost_absent(folder.join(name))));
        }
        Some(paths)
    }

    /// Returns the folders in which headers and libraries are sought, including the working directory.
    fn searched_folders(&self, words: &[String]) -> BTreeSet<PathBuf> {
        let from_flags = ["-I", "-L", "--library-path"].into_iter().flat_map(|option| flags::values(words, option));
        let from_clang = self.search_path.iter().map(PathBuf::as_path);
        from_flags.map(Path::new).chain(from_clang).chain([Path::new("")]).map(without_dot).collect()
    }

    /// Returns the names under which the files that were read may have been sought.
    fn names_of_files_read(&self, folders: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let mut names = BTreeSet::from([PathBuf::from(HEADER)]);
        for file in self.compiled.iter().map(|file| without_dot(file)) {
            names.extend(folders.iter().filter_map(|folder| Some(file.strip_prefix(folder).ok()?.to_owned())));
        }
        names.extend(self.compiled.iter().chain(&self.linked).filter_map(|file| Some(file.file_name()?.into())));
        names
    }

    /// Returns the files that flags name, such as a profile or the linker's own response file.
    fn files_named_by_flags(&self, words: &[String]) -> Option<BTreeSet<PathBuf>> {
        let response_files = words.iter().filter_map(|word| word.strip_prefix('@')).map(PathBuf::from);
        let mut files: BTreeSet<_> = response_files.chain(self.configurations.iter().cloned()).collect();
        let mut words = words.to_vec();
        for file in &files {
            let more = flags::split(&read_text(file)?);
            // Each tool has its own rule for finding a response file that another one names.
            if more.iter().any(|word| word.contains('@')) {
                return None;
            }
            words.extend(more);
        }
        let values = words.iter().map(|word| word.rsplit('=').next().unwrap_or(word));
        files.extend(values.map(PathBuf::from).filter(|path| path.is_file()));
        Some(files)
    }
}

/// Returns the names that some texts probe for or give to the assembler, following the assembler's own includes.
fn names_in_texts(mut texts: Vec<String>, folders: &BTreeSet<PathBuf>) -> Option<BTreeSet<PathBuf>> {
    let mut names = BTreeSet::new();
    let mut scanned = BTreeSet::new();
    while let Some(text) = texts.pop() {
        names.extend(scan::probed_names(&text)?.into_iter().map(PathBuf::from));
        for wanted in scan::assembler_files(&text)? {
            let found: Vec<_> =
                folders.iter().map(|folder| folder.join(wanted.name)).filter(|path| path.is_file()).collect();
            // The text only looks like a name, as a piece of a macro may, so the real name is unknown.
            if found.is_empty() {
                return None;
            }
            names.insert(wanted.name.into());
            for file in found {
                if wanted.is_source && scanned.insert(file.clone()) {
                    texts.push(read_text(&file)?);
                }
            }
        }
    }
    Some(names)
}

fn read_text(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned())
}

/// Drops a leading `./`, which clang leaves out of some paths and not others.
fn without_dot(path: &Path) -> PathBuf {
    path.strip_prefix(".").unwrap_or(path).to_owned()
}

/// Returns the outermost part of a path that does not exist, which stands for all that could be in it. A path that
/// exists is returned as it is.
fn outermost_absent(path: PathBuf) -> PathBuf {
    let absent = path.ancestors().take_while(|part| !part.as_os_str().is_empty() && !part.exists()).last();
    absent.map_or_else(|| path.clone(), Path::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_depends_on_the_places_where_a_header_could_be_hidden() {
        let root = tempfile::tempdir().unwrap();
        let path = |name| root.path().join(name);
        for folder in ["early", "late"] {
            fs::create_dir(path(folder)).unwrap();
        }
        fs::write(path("main.c"), "#include <tile.h>\n").unwrap();
        fs::write(path("late/tile.h"), "").unwrap();
        let [absent, early, late] = ["absent", "early", "late"].map(|name| path(name).display().to_string());
        let mut reads = Reads::default();
        reads.add_compiled([path("main.c"), path("late/tile.h")]);
        reads.add_verbose_output(&format!(
            "ignoring nonexistent directory \"{absent}\"\n#include <...> search starts here:\n {early}\n {late}\nEnd of search list.\n"
        ));

        let paths = reads.dependencies(&[]).unwrap();
        for name in ["main.c", "late/tile.h", "early/tile.h", "absent"] {
            assert!(paths.contains(&path(name)), "{name}");
        }
        assert!(!paths.contains(&path("tile.h")), "angle brackets do not search beside the source");

        fs::write(path("main.c"), "#if __has_include(CHOSEN)\n").unwrap();
        assert_eq!(reads.dependencies(&[]), None);
    }
}
