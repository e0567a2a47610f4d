//! Finds and reads the program's source files on the host. It knows nothing of what their text means.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use kscript_machine::MappedObject;
use kscript_symbols::{ObjectId, SourceFile, Symbols};
use kscript_text::{MAX_SOURCE_SIZE, source_lines};
use md5::{Digest, Md5};

use super::load::read_file;
use crate::error::{Error, Result, refuse};

/// The most compilation units whose sources are compared with the ELF. The limit keeps a large program quick to load.
const MAX_COMPARED: usize = 32;
const EXTENSIONS: &str =
    "c cc cpp cxx c++ cp h hh hpp hxx h++ inc inl ipp tcc tpp def in i ii s sx asm cl cu cuh rs zig y l";
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(crate) struct Sources {
    symbols: Rc<Symbols>,
    /// The folders of the executable and of its libraries, from which relative paths start.
    folders: RefCell<Vec<PathBuf>>,
    /// Each pair is a folder as the compiler knew it, and where that folder is now. All programs share the map.
    map: Rc<RefCell<Vec<(PathBuf, PathBuf)>>>,
}

/// Says whether a file is named as source is. An ELF may name any file as its source, and must not be able to have a
/// secret printed. C++'s standard headers have no extension.
fn is_named_like_source(path: &Path) -> bool {
    match path.extension() {
        Some(extension) => EXTENSIONS.split(' ').any(|known| extension.eq_ignore_ascii_case(known)),
        None => path.iter().any(|folder| folder == "include"),
    }
}

/// Decodes a source file's lines, without any byte-order mark.
fn lines_of(bytes: &[u8]) -> Vec<String> {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(bytes);
    source_lines(bytes).map(|line| String::from_utf8_lossy(line).into_owned()).collect()
}

/// Says whether a file has this MD5 checksum, or would have with other line ends or another byte-order mark.
fn has_checksum(bytes: &[u8], checksum: [u8; 16]) -> bool {
    let matches = |bytes: &[u8]| Md5::digest(bytes)[..] == checksum;
    if matches(bytes) {
        return true;
    }
    let mut lines = lines_of(bytes);
    if matches!(bytes.last(), Some(b'\n' | b'\r')) {
        lines.push(String::new());
    }
    let forms = [("", "\n"), ("", "\r\n"), (BYTE_ORDER_MARK, "\n"), (BYTE_ORDER_MARK, "\r\n")];
    forms.into_iter().any(|(mark, end)| matches(format!("{mark}{}", lines.join(end)).as_bytes()))
}

/// Lists where a source map puts a file. The longest match comes first, and then the latest entry.
fn mapped_paths(map: &[(PathBuf, PathBuf)], path: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for (from, to) in map.iter().rev() {
        // The debug information's paths have no `./`.
        let from = from.strip_prefix(".").unwrap_or(from);
        if let Some(rest) = path.strip_prefix(from).ok().filter(|rest| rest.is_relative()) {
            found.push((rest.components().count(), to.join(rest)));
        }
    }
    found.sort_by_key(|(unmatched, _)| *unmatched);
    found.into_iter().map(|(_, path)| path).collect()
}

impl Sources {
    pub fn new(symbols: Rc<Symbols>, folder: PathBuf, map: Vec<(PathBuf, PathBuf)>) -> Self {
        Self { symbols, folders: vec![folder].into(), map: Rc::new(map.into()) }
    }

    /// Makes the sources of another program, which has the same source map.
    pub(super) fn for_other(&self, symbols: Rc<Symbols>) -> Self {
        Self { symbols, folders: RefCell::default(), map: self.map.clone() }
    }

    pub(super) fn add_mapping(&self, from: PathBuf, to: PathBuf) {
        self.map.borrow_mut().push((from, to));
    }

    /// Has sources sought beside another ELF too.
    pub(super) fn look_beside(&self, object: &MappedObject) {
        let mut folders = self.folders.borrow_mut();
        if let Some(folder) =
            object.file.host_path().and_then(Path::parent).filter(|folder| !folders.iter().any(|known| known == folder))
        {
            folders.push(folder.to_owned());
        }
    }

    /// Lists the names of the program's source files, sorted.
    pub fn names(&self) -> Vec<String> {
        let names: BTreeSet<_> = self.symbols.source_files().map(|file| file.name.clone()).collect();
        names.into_iter().collect()
    }

    /// Returns the name by which the debug information knows a file. The user may have given its path on this host.
    pub fn compiled_name(&self, file: &str) -> String {
        let absolute = |path: &Path| std::path::absolute(Path::new(".").join(path)).ok();
        let unmapped = |(from, to): &(PathBuf, PathBuf)| {
            let name = from.join(absolute(file.as_ref())?.strip_prefix(absolute(to)?).ok()?).to_str()?.to_owned();
            self.symbols.source_file(&name).is_ok().then_some(name)
        };
        self.map.borrow().iter().rev().find_map(unmapped).unwrap_or_else(|| file.to_owned())
    }

    /// Returns the program's source file that the user means by a name or a path.
    pub fn file(&self, name: &str) -> Result<Rc<SourceFile>> {
        Ok(self.symbols.source_file(&self.compiled_name(name))?)
    }

    /// Lists where a file may be, in order: where the map puts it, where it was compiled, and beside the ELF.
    fn candidates(&self, file: &SourceFile) -> Result<Vec<PathBuf>> {
        let mut paths = mapped_paths(&self.map.borrow(), &file.path);
        if paths.is_empty() && !is_named_like_source(&file.path) {
            return refuse!(
                "`{}` is not named like a source file, so it is read only through a `source_map`",
                file.name
            );
        }
        let folders = self.folders.borrow();
        paths.extend(folders.iter().map(|folder| folder.join(&file.path)));
        paths.push(file.path.clone());
        paths.extend(folders.iter().map(|folder| folder.join(file.path.file_name().unwrap_or_default())));
        Ok(paths)
    }

    fn locate(&self, file: &SourceFile) -> Option<PathBuf> {
        self.candidates(file).ok()?.into_iter().find(|path| path.is_file())
    }

    /// Returns where a source file is on this host, if it is found.
    pub fn path_of(&self, name: &str) -> Option<PathBuf> {
        self.locate(&*self.file(name).ok()?)
    }

    /// Returns where a source file was found, and its lines.
    pub fn read(&self, name: &str) -> Result<(PathBuf, Vec<String>)> {
        let file = self.file(name)?;
        let mut candidates = self.candidates(&file)?;
        let (path, bytes) = match candidates.iter().find(|path| path.is_file()) {
            Some(path) if path.metadata().is_ok_and(|about| about.len() > MAX_SOURCE_SIZE) => {
                return refuse!("`{}` is larger than the limit of 64 MiB for source", path.display());
            }
            Some(path) => (path.clone(), read_file(path)?),
            None if file.matches(kscript_sdk::HEADER) => (file.path.clone(), kscript_sdk::HEADER_TEXT.into()),
            None => return Err(Error::NoSource(candidates.swap_remove(0))),
        };
        Ok((path, lines_of(&bytes)))
    }

    /// Returns a warning for each source file of one object that has changed since that was built.
    pub(super) fn warnings_of_changes(&self, object: ObjectId) -> Vec<String> {
        let mut warnings = Vec::new();
        for (file, checksum) in self.symbols.only(object).checksums().take(MAX_COMPARED) {
            let path =
                self.locate(&file).filter(|path| path.metadata().is_ok_and(|about| about.len() <= MAX_SOURCE_SIZE));
            let Some(bytes) = path.and_then(|path| read_file(&path).ok()) else { continue };
            if !has_checksum(&bytes, checksum) {
                warnings.push(format!(
                    "`{}` has changed since the ELF was built, so its lines may not match: build it again",
                    file.name
                ));
            }
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_match_in_the_map_comes_first() {
        let map = [("/build/lib".into(), "/library".into()), ("/build".into(), "/all".into())];
        let expected = ["/library/a.c", "/all/lib/a.c"].map(PathBuf::from);
        assert_eq!(mapped_paths(&map, "/build/lib/a.c".as_ref()), expected);
    }

    #[test]
    fn other_line_ends_are_no_change_but_other_text_is() {
        let checksum = Md5::digest(b"a\nb\n").into();
        assert!(has_checksum("\u{feff}a\r\nb\r\n".as_bytes(), checksum));
        assert!(!has_checksum(b"a\nc\n", checksum));
    }

    #[test]
    fn a_file_with_no_extension_is_source_only_in_an_include_folder() {
        assert!(is_named_like_source("/usr/include/c++/vector".as_ref()));
        assert!(!is_named_like_source("/home/user/notes".as_ref()));
    }
}
