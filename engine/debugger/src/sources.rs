//! Finds the program's source files on this machine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use md5::{Digest, Md5};

use crate::error::refuse;
use crate::{Debugger, Error, Result, load};

const MAX_SIZE: u64 = 64 << 20;
/// So many units' sources are compared with the ELF, which keeps a large program quick to load.
const MAX_COMPARED: usize = 32;
const EXTENSIONS: &str =
    "c cc cpp cxx c++ cp h hh hpp hxx h++ inc inl ipp tcc tpp def in i ii s sx asm cl cu cuh rs zig y l";

pub(crate) struct Sources {
    /// The ELF's, where relative paths start from.
    folder: PathBuf,
    /// Each is a folder as the compiler knew it, and where it is now.
    map: Vec<(PathBuf, PathBuf)>,
}

/// An ELF may name any file as its source, and must not be able to have a secret printed. C++'s headers have no extension.
fn is_like_source(path: &Path) -> bool {
    match path.extension() {
        Some(extension) => EXTENSIONS.split(' ').any(|known| extension.eq_ignore_ascii_case(known)),
        None => path.iter().any(|folder| folder == "include"),
    }
}

/// The debug information's paths have no `./`.
fn undotted(path: &Path) -> &Path {
    path.strip_prefix(".").unwrap_or(path)
}

/// With no byte-order mark, and one kind of line end. A compiler also counts a lone carriage return.
fn plain_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

fn has_checksum(bytes: &[u8], checksum: [u8; 16]) -> bool {
    let is_it = |bytes: &[u8]| Md5::digest(bytes)[..] == checksum;
    if is_it(bytes) {
        return true;
    }
    let (text, forms) = (plain_text(bytes), [("", "\n"), ("", "\r\n"), ("\u{feff}", "\n"), ("\u{feff}", "\r\n")]);
    forms.into_iter().any(|(mark, end)| is_it(format!("{mark}{}", text.replace('\n', end)).as_bytes()))
}

impl Sources {
    pub fn new(folder: PathBuf, map: Vec<(PathBuf, PathBuf)>) -> Self {
        Self { folder, map }
    }

    /// Where the map puts a file, the longest match first.
    fn mapped(&self, path: &Path) -> Vec<PathBuf> {
        let moved = |(from, to): &(PathBuf, PathBuf)| {
            let rest = path.strip_prefix(undotted(from)).ok().filter(|rest| rest.is_relative())?;
            Some((rest.components().count(), to.join(rest)))
        };
        let mut found: Vec<_> = self.map.iter().rev().filter_map(moved).collect();
        found.sort_by_key(|(unmatched, _)| *unmatched);
        found.into_iter().map(|(_, path)| path).collect()
    }
}

impl Debugger {
    pub fn map_sources(&mut self, from: PathBuf, to: PathBuf) {
        self.sources.map.push((from, to));
    }

    /// The name by which the debug information knows a file, which the user may have given as it is here.
    pub(crate) fn compiled_name(&self, file: &str) -> String {
        let here = |path: &Path| std::path::absolute(Path::new(".").join(path)).ok();
        let back = |(from, to): &(PathBuf, PathBuf)| {
            let name = from.join(here(file.as_ref())?.strip_prefix(here(to)?).ok()?).to_str()?.to_owned();
            self.symbols.source_file(&name).is_ok().then_some(name)
        };
        self.sources.map.iter().rev().find_map(back).unwrap_or_else(|| file.to_owned())
    }

    /// The lines of one of the program's source files. It is sought through the map, where it was compiled, and
    /// then beside the ELF.
    pub fn source(&self, file: &str) -> Result<Vec<String>> {
        Ok(self.find_source(file)?.1)
    }

    /// Another kind of line end, or a byte-order mark, is no change.
    pub(crate) fn warn_of_changed_sources(&mut self) -> Result<()> {
        for (file, checksum) in self.symbols.clone().checksums().take(MAX_COMPARED) {
            let Some(path) = self.source_places_of(&file).into_iter().flatten().find(|place| place.is_file()) else {
                continue;
            };
            let is_small = path.metadata().is_ok_and(|about| about.len() <= MAX_SIZE);
            let Some(bytes) = is_small.then(|| load::read(&path).ok()).flatten() else { continue };
            if !has_checksum(&bytes, checksum) {
                self.warn(&format!(
                    "`{}` has changed since the ELF was built, so its lines may not match: build it again",
                    file.name
                ))?;
            }
        }
        Ok(())
    }

    /// The names of the program's source files.
    pub fn source_files(&self) -> Vec<String> {
        self.symbols.source_files().map(|file| file.name.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Where that is found, if it is.
    pub fn source_path(&self, file: &str) -> Option<PathBuf> {
        self.source_places(file).ok()?.into_iter().find(|place| place.is_file())
    }

    fn source_places(&self, file: &str) -> Result<Vec<PathBuf>> {
        self.source_places_of(&*self.symbols.source_file(&self.compiled_name(file))?)
    }

    fn source_places_of(&self, file: &kscript_symbols::SourceFile) -> Result<Vec<PathBuf>> {
        let (folder, mut places) = (&self.sources.folder, self.sources.mapped(&file.path));
        if places.is_empty() && !is_like_source(&file.path) {
            return refuse!("`{}` is not named like source, so it is read only through a `source_map`", file.name);
        }
        places.extend([
            folder.join(&file.path),
            file.path.clone(),
            folder.join(file.path.file_name().unwrap_or_default()),
        ]);
        Ok(places)
    }

    /// The same as `source`, with where it was found.
    pub(crate) fn find_source(&self, file: &str) -> Result<(PathBuf, Vec<String>)> {
        let (mut places, file) = (self.source_places(file)?, self.symbols.source_file(&self.compiled_name(file))?);
        let (path, bytes) = match places.iter().find(|place| place.is_file()) {
            Some(place) if place.metadata().is_ok_and(|about| about.len() > MAX_SIZE) => {
                return refuse!("`{}` is larger than the limit of 64 MiB for source", place.display());
            }
            Some(place) => (place.clone(), load::read(place)?),
            None if file.matches(kscript_sdk::HEADER) => (file.path.clone(), kscript_sdk::HEADER_TEXT.into()),
            None => return Err(Error::NoSource(places.swap_remove(0))),
        };
        Ok((path, plain_text(&bytes).lines().map(str::to_owned).collect()))
    }
}
