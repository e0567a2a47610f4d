//! What is at an address, and what a name means there.

use std::rc::Rc;

use crate::elf::is_called;
use crate::symbols::Die;
use crate::unit::{Block, Contents, Variable};
use crate::{Error, Line, Result, Scope, SourceFile, Symbols, Type, suggestion};

/// One function's part in an address: its own code, or a call that was inlined there.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub function: Option<Rc<str>>,
    pub file: Option<Rc<SourceFile>>,
    pub line: Option<u32>,
}

pub struct Signature {
    pub name: Rc<str>,
    pub entry: u64,
    pub parameters: Vec<(Rc<str>, Rc<Type>)>,
    pub result: Rc<Type>,
}

impl Symbols {
    pub(crate) fn function_at(&self, pc: u64) -> Option<&Block> {
        self.contents(self.unit_at(pc)?).ok()?.function_at(pc)
    }

    pub fn line_at(&self, pc: u64) -> Option<Line> {
        self.lines(self.unit_at(pc)?).ok()?.at(pc)
    }

    /// Innermost first. There is always at least one.
    pub fn frames_at(&self, pc: u64) -> Vec<Frame> {
        // Code that belongs to no line is shown with the line before it.
        let start = self.function_at(pc).map_or(pc, |function| function.entry);
        let earlier = |line: &Line| self.line_at(line.code.start.checked_sub(1).filter(|&before| before >= start)?);
        let line = std::iter::successors(self.line_at(pc), earlier).find(|line| line.number != 0);
        let mut frame =
            Frame { function: None, line: line.as_ref().map(|line| line.number), file: line.map(|line| line.file) };
        let mut frames = Vec::new();
        for block in self.function_at(pc).map(|function| function.path(pc)).unwrap_or_default().into_iter().rev() {
            if block.name.is_some() {
                let file = block.call.and_then(|(file, _)| self.lines(block.die.unit).ok()?.file(file));
                let caller = Frame { function: None, file, line: block.call.map(|(_, line)| line) };
                frames.push(Frame { function: block.name.clone(), ..std::mem::replace(&mut frame, caller) });
            }
        }
        if frames.is_empty() {
            frames.push(Frame { function: self.symbol_at(pc).map(|symbol| symbol.name.clone()), ..frame });
        }
        frames
    }

    /// The blocks of one of those frames, innermost first. The last is its function.
    pub(crate) fn blocks_of(&self, scope: &Scope) -> Vec<&Block> {
        let Some(function) = self.function_at(scope.source_pc) else { return Vec::new() };
        let mut path = function.path(scope.source_pc);
        path.reverse();
        path.split_inclusive(|block| block.name.is_some()).nth(scope.inlined).unwrap_or_default().to_vec()
    }

    /// The names of the parameters and variables that a frame can see, outermost first, each once.
    pub fn locals(&self, scope: &Scope) -> Vec<Rc<str>> {
        let mut names: Vec<Rc<str>> = Vec::new();
        for variable in self.blocks_of(scope).into_iter().rev().flat_map(|block| &block.variables) {
            if !variable.is_artificial && !variable.name.is_empty() && !names.contains(&variable.name) {
                names.push(variable.name.clone());
            }
        }
        names
    }

    /// Every unit's contents, those of the unit at `pc` first.
    pub(crate) fn all_contents(&self, pc: Option<u64>) -> impl Iterator<Item = &Contents> + Clone {
        let near = pc.and_then(|pc| self.unit_at(pc));
        let units = near.into_iter().chain((0..self.unit_count()).filter(move |&unit| Some(unit) != near));
        units.filter_map(|unit| self.contents(unit).ok())
    }

    /// Something with exactly this name or, failing that, with this name in some scope.
    fn find<'a, T: 'a>(
        &'a self,
        name: &str,
        pc: Option<u64>,
        list: fn(&Contents) -> &[T],
        name_of: fn(&T) -> &str,
    ) -> Option<&'a T> {
        let mut all = self.all_contents(pc).flat_map(list);
        all.clone().find(|item| name_of(item) == name).or_else(|| all.find(|item| is_called(name_of(item), name)))
    }

    pub(crate) fn global(&self, name: &str, pc: Option<u64>) -> Option<&Variable> {
        self.find(name, pc, |contents| &contents.globals, |variable| &variable.name)
    }

    pub(crate) fn enumerator(&self, name: &str, pc: Option<u64>) -> Option<(Die, u64)> {
        self.find(name, pc, |contents| &contents.enumerators, |item| &item.0).map(|&(_, die, value)| (die, value))
    }

    pub(crate) fn type_named(&self, name: &str, pc: Option<u64>) -> Option<Die> {
        self.find(name, pc, |contents| &contents.types, |item| &item.0).map(|&(_, die)| die)
    }

    pub(crate) fn unknown_function(&self, name: &str) -> Error {
        let names = self.table.iter().filter(|symbol| symbol.is_code).map(|symbol| &symbol.name);
        let hint = match self.symbol(name) {
            Some(_) => ": that is a variable".to_owned(),
            None => suggestion(name, names),
        };
        Error::Unknown { what: "function", name: name.to_owned(), hint }
    }

    /// Where a call of this function goes.
    pub fn entry_of(&self, name: &str) -> Result<u64> {
        let code = self.table.iter().filter(|symbol| symbol.is_code);
        let mut found: Vec<_> =
            code.clone().filter(|symbol| *symbol.name == *name || *symbol.mangled == *name).collect();
        if found.is_empty() {
            found = code.filter(|symbol| is_called(&symbol.name, name)).collect();
        }
        found.dedup_by_key(|symbol| symbol.address);
        match found[..] {
            [] => Err(self.unknown_function(name)),
            [only] => Ok(only.address),
            _ => {
                let names: Vec<_> =
                    found.iter().map(|symbol| format!("`{}` at {:#x}", symbol.mangled, symbol.address)).collect();
                Err(Error::Value(format!("`{name}` names several functions: give one of {}", names.join(", "))))
            }
        }
    }

    /// The signature of the function whose own code holds `pc`, if it has debug information.
    pub fn signature(&self, pc: u64) -> Result<Option<Signature>> {
        let Some(function) = self.function_at(pc) else { return Ok(None) };
        let parameters = function.variables.iter().filter(|variable| variable.is_parameter);
        Ok(Some(Signature {
            name: function.name.clone().unwrap_or_default(),
            entry: function.entry,
            parameters: parameters
                .map(|parameter| Ok((parameter.name.clone(), self.type_of(parameter.die)?)))
                .collect::<Result<_>>()?,
            result: self.type_of(function.die)?,
        }))
    }

    /// The file that a name from a stop or a user means.
    pub fn source_file(&self, name: &str) -> Result<Rc<SourceFile>> {
        let files: Vec<_> = (0..self.unit_count()).flat_map(|unit| crate::lines::files(self, unit)).flatten().collect();
        let found =
            files.iter().find(|file| file.name == name).or_else(|| files.iter().find(|file| file.matches(name)));
        found.cloned().ok_or_else(|| {
            let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
            let hint = match self.has_debug_info() {
                true => suggestion(&last(name), files.iter().map(|file| last(&file.name))),
                false => ": it has no debug information, so build it with -g".to_owned(),
            };
            Error::Unknown { what: "source file", name: name.to_owned(), hint: format!(" in the program{hint}") }
        })
    }
}
