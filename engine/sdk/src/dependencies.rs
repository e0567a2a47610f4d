//! Every path on which a build's result depends: the files that it read, and those that it would have read.
//!
//! Clang and lld list only the headers and libraries that they found. They leave out what the assembler reads, the files
//! that flags name, and each place where they looked in vain.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::{HEADER, flags};

/// What the tools have said about one build.
#[derive(Default)]
pub(crate) struct Reads {
    /// Sources and headers.
    pub compiled: BTreeSet<PathBuf>,
    /// Objects, libraries and linker scripts.
    pub linked: BTreeSet<PathBuf>,
    /// Where headers are sought, whether those folders exist or not.
    pub search_path: BTreeSet<PathBuf>,
    /// Clang's configuration files.
    pub configurations: BTreeSet<PathBuf>,
}

impl Reads {
    /// Takes the folders and the configuration files from what `clang -v` printed.
    pub fn add_surroundings(&mut self, printed: &str) {
        let listed = printed.lines().skip_while(|line| !line.ends_with("search starts here:"));
        let listed = listed.take_while(|line| *line != "End of search list.").filter_map(|line| line.strip_prefix(' '));
        let after = |start| printed.lines().filter_map(move |line| line.strip_prefix(start));
        let absent = after("ignoring nonexistent directory ").map(|folder| folder.trim_matches('"'));
        self.search_path.extend(listed.chain(absent).map(PathBuf::from));
        self.configurations.extend(after("Configuration file: ").map(PathBuf::from));
    }

    /// `None` if they cannot all be known, as when a macro makes the name of a file.
    pub fn dependencies(&self, flags: &[OsString]) -> Option<BTreeSet<PathBuf>> {
        let words = flags::unwrapped(flags);
        let mut paths = self.named_by(&words)?;
        let flagged = ["-I", "-L", "--library-path"].into_iter().flat_map(|option| flags::values(&words, option));
        let mut folders: BTreeSet<_> = self.search_path.iter().map(|folder| plain(folder)).collect();
        folders.extend(flagged.chain([""]).map(|folder| plain(folder.as_ref())));

        let mut names = BTreeSet::from([PathBuf::from(HEADER)]);
        let mut texts = vec![words.join("\n")];
        for file in self.compiled.iter().map(|file| plain(file)) {
            let text = read(&file)?;
            // A name in quotes is first sought beside the file that has it.
            if may_seek_beside(&text) {
                folders.insert(file.parent()?.to_owned());
            }
            texts.push(text);
        }
        let mut assembled = BTreeSet::new();
        while let Some(text) = texts.pop() {
            names.extend(probed(&text)?.into_iter().map(PathBuf::from));
            for (name, is_source) in assembler_files(&text)? {
                let found: Vec<_> = folders.iter().map(|folder| folder.join(name)).filter(|at| at.is_file()).collect();
                // What only looks like a name, such as a piece of a macro, is no file.
                found.first()?;
                names.insert(name.into());
                for file in found.into_iter().filter(|file| is_source && assembled.insert(file.clone())) {
                    texts.push(read(&file)?);
                }
            }
        }
        for file in self.compiled.iter().map(|file| plain(file)) {
            names.extend(folders.iter().filter_map(|folder| Some(file.strip_prefix(folder).ok()?.to_owned())));
        }
        let files = || self.compiled.iter().chain(&self.linked);
        names.extend(files().filter_map(|file| Some(file.file_name()?.into())));
        paths.extend(files().cloned());
        paths.extend(folders.iter().flat_map(|folder| names.iter().map(move |name| first_absent(folder.join(name)))));
        Some(paths)
    }

    /// The files that flags name, such as a profile or the linker's own file of flags.
    fn named_by(&self, words: &[String]) -> Option<BTreeSet<PathBuf>> {
        let is_flags = |word: &String| word.starts_with('@');
        let lists = words.iter().filter(|word| is_flags(word)).map(|word| PathBuf::from(&word[1..]));
        let (mut files, mut words) = (BTreeSet::new(), words.to_vec());
        for list in lists.chain(self.configurations.iter().cloned()) {
            let more = flags::split(&read(&list)?);
            // Each tool has its own rule for finding a file of flags that another names.
            if more.iter().any(|word| word.contains('@')) {
                return None;
            }
            words.extend(more);
            files.insert(list);
        }
        let values = words.iter().map(|word| word.rsplit('=').next().unwrap_or(word));
        files.extend(values.map(PathBuf::from).filter(|path| path.is_file()));
        Some(files)
    }
}

fn read(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned())
}

/// Without a leading `./`, which clang leaves out of some paths and not others.
fn plain(path: &Path) -> PathBuf {
    path.strip_prefix(".").unwrap_or(path).to_owned()
}

/// The outermost folder of a path that does not exist, which stands for all that could be in it. Otherwise the path.
fn first_absent(path: PathBuf) -> PathBuf {
    let absent = path.ancestors().take_while(|part| !part.as_os_str().is_empty() && !part.exists()).last();
    absent.map_or_else(|| path.clone(), Path::to_owned)
}

/// False if every header that the text includes is named in angle brackets.
fn may_seek_beside(text: &str) -> bool {
    let directives = text.lines().filter_map(|line| line.trim_start().strip_prefix('#')).map(str::trim_start);
    let mut operands = directives.filter_map(|directive| {
        ["include_next", "include", "import", "embed"].iter().find_map(|word| directive.strip_prefix(word))
    });
    text.contains("__has_") || operands.any(|operand| !operand.trim_start().starts_with('<'))
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The names that `__has_include` and its relatives ask about. `None` if one is not written out.
fn probed(text: &str) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    for (at, _) in text.match_indices("__has_") {
        let (before, rest) = text.split_at(at);
        let (operator, rest) = rest.split_at(rest.find(|letter| !is_in_name(letter)).unwrap_or(rest.len()));
        // It may be defined for compilers that lack it.
        if !["__has_include", "__has_include_next", "__has_embed"].contains(&operator)
            || before.trim_end().ends_with("define")
        {
            continue;
        }
        let Some(operand) = rest.trim_start_matches([' ', '\t', '\\', '\r', '\n']).strip_prefix('(') else {
            // This only asks whether the operator exists, unless it gives it another name.
            let line = before.rsplit('\n').next().unwrap_or_default();
            if line.contains("define ") || line.starts_with("-D") {
                return None;
            }
            continue;
        };
        let operand = operand.trim_start();
        let end = if operand.starts_with('<') { '>' } else { '"' };
        names.push(operand.strip_prefix(['<', '"'])?.split_once(end)?.0);
    }
    Some(names)
}

/// The names after `.incbin` and `.include`, in assembly or in a C string, each with whether it is source. `None` if one
/// is not written out.
fn assembler_files(text: &str) -> Option<Vec<(&str, bool)>> {
    let (lower, mut files) = (text.to_ascii_lowercase(), Vec::new());
    for (directive, is_source) in [(".incbin", false), (".include", true)] {
        for (at, _) in lower.match_indices(directive) {
            let rest = &text[at + directive.len()..];
            if rest.starts_with(|letter| is_in_name(letter) || letter == '(') {
                continue;
            }
            let rest = rest.trim_start_matches([' ', '\t']);
            let quote = if rest.starts_with('\\') { "\\\"" } else { "\"" };
            let (name, _) = rest.strip_prefix(quote)?.split_once(quote)?;
            if name.contains(['"', '\\', '\n']) {
                return None;
            }
            files.push((name, is_source));
        }
    }
    Some(files)
}
