//! A compilation unit's table from addresses to source lines.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use gimli::Reader as _;

use crate::symbols::is_assembly;
use crate::{Result, Symbols};

#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// As the compiler was given it.
    pub name: String,
    /// With the directory that it was compiled in, which may itself be relative.
    pub path: PathBuf,
}

impl SourceFile {
    /// Whether one path ends in the other, so that a user can say more or less than the compiler did.
    pub fn matches(&self, wanted: &str) -> bool {
        // This spares taking apart the paths of a large program's many headers.
        if !wanted.rsplit('/').next().is_some_and(|last| self.name.ends_with(last)) {
            return false;
        }
        let wanted = tidy(Path::new(wanted));
        wanted.file_name().is_some()
            && (self.path.ends_with(&wanted) || wanted.ends_with(&self.path) || Path::new(&self.name) == wanted)
    }
}

/// Without `.`, and with `..` resolved as far as the text allows.
fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => _ = tidied.pop(),
            _ => tidied.push(part),
        }
    }
    tidied
}

/// One row of the table: a run of instructions from one place in the source.
#[derive(Clone, Debug)]
pub struct Line {
    pub file: Rc<SourceFile>,
    /// 0 for code that belongs to no line.
    pub number: u32,
    pub column: u32,
    pub code: Range<u64>,
    /// Whether the compiler recommends stopping at its start.
    pub is_statement: bool,
    pub(crate) ends_prologue: bool,
    pub(crate) begins_epilogue: bool,
}

#[derive(Default)]
pub(crate) struct LineTable {
    /// Sorted by address. Where several start at one address, all but the last are empty.
    pub rows: Vec<Line>,
}

/// The unit's files, without running its line program.
pub(crate) fn files(symbols: &Symbols, unit: usize) -> Vec<Option<Rc<SourceFile>>> {
    let raw = symbols.unit(unit);
    let Some(header) = raw.line_program.as_ref().map(|program| program.header()) else { return Vec::new() };
    let home =
        raw.comp_dir.as_ref().and_then(|home| Some(home.to_string_lossy().ok()?.into_owned())).unwrap_or_default();
    let file = |index| {
        let file = header.file(index)?;
        let folder = file
            .directory(header)
            .filter(|_| file.directory_index() != 0)
            .and_then(|folder| symbols.text(unit, folder));
        let name = tidy(&Path::new(&folder.unwrap_or_default()).join(symbols.text(unit, file.path_name())?));
        Some(Rc::new(SourceFile {
            path: tidy(&Path::new(&home).join(&name)),
            name: name.to_string_lossy().into_owned(),
        }))
    };
    (0..=header.file_names().len() as u64).map(file).collect()
}

impl Symbols {
    /// The file that each unit was compiled from, with the MD5 of its text, where DWARF 5 has recorded that.
    pub fn checksums(&self) -> impl Iterator<Item = (Rc<SourceFile>, [u8; 16])> {
        (0..self.unit_count()).filter_map(|unit| {
            let header = self.unit(unit).line_program.as_ref()?.header();
            let own = header.file(0).filter(|_| header.version() >= 5 && header.file_has_md5())?;
            Some((self.file(unit, 0)?, *own.md5()))
        })
    }
}

impl LineTable {
    pub fn read(symbols: &Symbols, unit: usize) -> Result<Self> {
        let Some(program) = symbols.unit(unit).line_program.clone() else { return Ok(Self::default()) };
        let mut table = Self::default();
        let (mut rows, mut sequence) = (program.rows(), Vec::<Line>::new());
        while let Some((_, row)) = rows.next_row()? {
            if let Some(previous) = sequence.last_mut() {
                previous.code.end = row.address();
            }
            if row.end_sequence() {
                let code = sequence.first().map_or(0..0, |first| first.code.start..row.address());
                let is_live = symbols.is_live(&code, || is_assembly(symbols.unit(unit)));
                table.rows.extend(sequence.drain(..).filter(|_| is_live));
            } else if let Some(file) = symbols.file(unit, row.file_index()) {
                sequence.push(Line {
                    file,
                    number: row.line().map_or(0, |line| line.get() as u32),
                    column: if let gimli::ColumnType::Column(column) = row.column() { column.get() as u32 } else { 0 },
                    code: row.address()..row.address(),
                    is_statement: row.is_stmt(),
                    ends_prologue: row.prologue_end(),
                    begins_epilogue: row.epilogue_begin(),
                });
            }
        }
        table.rows.sort_by_key(|row| (row.code.start, !row.code.is_empty()));
        Ok(table)
    }

    /// The rows that start in the range.
    pub fn within(&self, code: &Range<u64>) -> &[Line] {
        let index = |address| self.rows.partition_point(|row| row.code.start < address);
        &self.rows[index(code.start)..index(code.end.max(code.start))]
    }

    pub fn at(&self, pc: u64) -> Option<Line> {
        let last = self.within(&(0..pc.saturating_add(1))).last().filter(|row| row.code.contains(&pc))?;
        // Of the rows that share an address, the last statement says best what is about to run.
        let sharing = self.within(&(last.code.start..last.code.start + 1));
        let best = sharing.iter().rfind(|row| row.is_statement && row.number != 0).unwrap_or(last);
        Some(Line {
            code: last.code.clone(),
            begins_epilogue: sharing.iter().any(|row| row.begins_epilogue),
            ..best.clone()
        })
    }
}
