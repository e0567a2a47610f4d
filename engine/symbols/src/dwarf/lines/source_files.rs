//! The source files that each unit names. This module compares their paths as text, and never opens one.

use std::cell::OnceCell;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use gimli::{AttributeValue, Reader as _};
use kscript_text::suggestion;

use crate::base::error::Error;
use crate::base::spelling::file_name;
use crate::dwarf::entry::{Die, UnitId};
use crate::dwarf::units::Units;

#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// The name is the path as the compiler was given it.
    pub name: String,
    /// The path starts with the folder that the compiler ran in, which may itself be relative.
    pub path: PathBuf,
}

impl SourceFile {
    /// Tells whether one path ends in the other, so that a user can say more or less than the compiler did.
    pub fn matches(&self, wanted: &str) -> bool {
        // This test spares taking apart the paths of a large program's many headers.
        if !self.name.ends_with(file_name(wanted)) {
            return false;
        }
        let wanted = normalise(Path::new(wanted));
        wanted.file_name().is_some()
            && (self.path.ends_with(&wanted) || wanted.ends_with(&self.path) || Path::new(&self.name) == wanted)
    }
}

/// Drops each `.` from a path, and resolves each `..` as far as the text allows.
fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => {
                normal.pop();
            }
            _ => normal.push(part),
        }
    }
    normal
}

/// A unit's files, by the index that its entries use. An index that the unit does not define has `None`.
type FileTable = Vec<Option<Rc<SourceFile>>>;

pub(crate) struct SourceFiles {
    units: Rc<Units>,
    tables: Vec<OnceCell<FileTable>>,
}

impl SourceFiles {
    pub fn new(units: &Rc<Units>) -> Self {
        Self { units: units.clone(), tables: vec![OnceCell::new(); units.count()] }
    }

    fn table(&self, unit: UnitId) -> &FileTable {
        self.tables[unit.index()].get_or_init(|| read_table(&self.units, unit))
    }

    pub fn get(&self, unit: UnitId, index: u64) -> Option<Rc<SourceFile>> {
        self.table(unit).get(index as usize)?.clone()
    }

    /// Returns the file and the line at which an entry is declared.
    pub fn declaration_of(&self, die: Die) -> Option<(Rc<SourceFile>, u64)> {
        let entry = self.units.entry(die).ok()?;
        let attribute = |name| self.units.inherited(die.unit, &entry, name);
        let (unit, AttributeValue::FileIndex(file)) = attribute(gimli::DW_AT_decl_file)? else { return None };
        Some((self.get(unit, file)?, attribute(gimli::DW_AT_decl_line)?.1.udata_value()?))
    }

    pub fn of_unit(&self, unit: UnitId) -> impl Iterator<Item = &Rc<SourceFile>> + Clone {
        self.table(unit).iter().flatten()
    }

    /// Yields the files of every unit, so most come more than once.
    pub fn all(&self) -> impl Iterator<Item = &Rc<SourceFile>> + Clone {
        self.units.ids().flat_map(|unit| self.of_unit(unit))
    }

    /// Lists the files that start with `text`, with or without their folders. Each ends in the `:` that a line follows.
    pub fn complete(&self, text: &str) -> Vec<String> {
        let completion = |file: &Rc<SourceFile>| {
            let name = [file_name(&file.name), &file.name].into_iter().find(|name| name.starts_with(text))?;
            Some(format!("{name}:"))
        };
        self.all().filter_map(completion).collect()
    }

    /// Yields the file that each unit was compiled from with the MD5 of its text, where DWARF 5 has recorded that.
    pub fn checksums(&self) -> impl Iterator<Item = (Rc<SourceFile>, [u8; 16])> {
        self.units.ids().filter_map(|unit| {
            let header = self.units.get(unit).unit.line_program.as_ref()?.header();
            if header.version() < 5 || !header.file_has_md5() {
                return None;
            }
            Some((self.get(unit, 0)?, *header.file(0)?.md5()))
        })
    }
}

/// Makes the error for a name that none of the `known` files has, with a guess at what was meant.
pub(crate) fn unknown_file<'a>(
    name: &str,
    known: impl Iterator<Item = &'a Rc<SourceFile>>,
    has_debug_info: bool,
) -> Error {
    let hint = if has_debug_info {
        suggestion(file_name(name), known.map(|file| file_name(&file.name)))
    } else {
        ": it has no debug information, so build it with -g".to_owned()
    };
    Error::Unknown { what: "source file", name: name.to_owned(), hint: format!(" in the program{hint}") }
}

/// Reads a unit's files from the header of its line program, without running the program.
fn read_table(units: &Units, unit: UnitId) -> FileTable {
    let raw = units.get(unit);
    let Some(program) = &raw.line_program else { return Vec::new() };
    let header = program.header();
    let compiled_in = raw.comp_dir.as_ref().and_then(|folder| folder.to_string_lossy().ok()).unwrap_or_default();
    let read_file = |index| {
        let file = header.file(index)?;
        // Folder 0 is the one that the compiler ran in, which is no part of the name.
        let folder = file.directory(header).filter(|_| file.directory_index() != 0);
        let folder = folder.and_then(|folder| units.string(unit, folder)).unwrap_or_default();
        let name = normalise(&Path::new(&folder).join(units.string(unit, file.path_name())?));
        let path = normalise(&Path::new(&*compiled_in).join(&name));
        Some(Rc::new(SourceFile { path, name: name.to_string_lossy().into_owned() }))
    };
    // DWARF 5 numbers the files from 0, and earlier versions from 1.
    (0..=header.file_names().len() as u64).map(read_file).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::object;

    #[test]
    fn a_path_matches_by_whole_components() {
        let file = SourceFile { name: "src/add.c".into(), path: "project/src/add.c".into() };
        for wanted in ["add.c", "./src/add.c", "src/x/../add.c", "/home/project/src/add.c"] {
            assert!(file.matches(wanted), "{wanted}");
        }
        for wanted in ["dd.c", "lib/add.c", "", "src/"] {
            assert!(!file.matches(wanted), "{wanted}");
        }
    }

    #[test]
    fn an_unknown_file_gets_a_suggestion() {
        let error = unknown_file("valeus.c", object("values.elf").files().all(), true);
        assert_eq!(error.to_string(), "there is no source file `valeus.c` in the program; did you mean `values.c`?");
    }
}
