//! What is at an address, and which function or file a name means.

use std::rc::Rc;

use crate::spelling::{is_called, is_same};
use crate::unit::Block;
use crate::{Error, Kind, Line, Result, Scope, SourceFile, Symbols, Type, suggestion};

/// One function's part in an address: its own code, or a call that was inlined there.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub function: Option<Rc<str>>,
    pub file: Option<Rc<SourceFile>>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// Tells the copies of a function apart.
    pub copy: (usize, usize),
    /// Tells functions apart, even overloads and lambdas. All the copies of one have the same.
    pub definition: (usize, usize),
    /// Whether the compiler marks it as no code of the user's, as it does the wrappers of `_FORTIFY_SOURCE`.
    pub is_artificial: bool,
    /// Whether it is an inlined call that control may be entering at this address.
    pub starts_here: bool,
}

#[derive(Clone)]
pub struct Signature {
    pub name: Rc<str>,
    pub entry: u64,
    pub parameters: Vec<(Rc<str>, Rc<Type>)>,
    pub result: Rc<Type>,
    /// Whether an optimiser has changed how it is called.
    pub(crate) is_rewritten: bool,
    /// Whether its symbol says that it takes, gives or preserves vector registers.
    pub(crate) has_vector_convention: bool,
    /// Whether an attribute accounts for that, so that it need have no vector in a register.
    pub(crate) asks_for_vector_convention: bool,
}

/// Clang's value of `DW_AT_calling_convention` for the attribute `riscv_vector_cc`.
const VECTOR_CALL: gimli::DwCc = gimli::DwCc(0xcc);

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
        let mut frame = Frame {
            line: line.as_ref().map(|line| line.number),
            column: line.as_ref().map(|line| line.column).filter(|&column| column != 0),
            file: line.map(|line| line.file),
            ..Frame::default()
        };
        let mut frames = Vec::new();
        let path = self.function_at(pc).map(|function| function.path(pc)).unwrap_or_default();
        for (depth, block) in path.into_iter().enumerate().rev().filter(|(_, block)| block.is_frame) {
            let caller = Frame {
                file: block.call.and_then(|call| self.file(block.die.unit, call.file)),
                line: block.call.map(|call| call.line).filter(|&line| line != 0),
                column: block.call.map(|call| call.column).filter(|&column| column != 0),
                ..Frame::default()
            };
            let definition = self.origins(block.die).last().unwrap_or(block.die);
            frames.push(Frame {
                definition: (definition.unit, definition.offset.0),
                is_artificial: self.entry(definition).is_ok_and(|entry| entry.attr(gimli::DW_AT_artificial).is_some()),
                function: Some(self.full_name(block.die)),
                copy: (block.die.unit, block.die.offset.0),
                starts_here: depth > 0 && (block.entry == pc || !block.contains(pc.wrapping_sub(1))),
                ..std::mem::replace(&mut frame, caller)
            });
        }
        if frames.is_empty() {
            let symbol = self.symbol_at(pc);
            let definition = (usize::MAX, symbol.map_or(pc, |symbol| symbol.address) as usize);
            frames.push(Frame { function: symbol.map(|symbol| symbol.name().clone()), definition, ..frame });
        }
        frames
    }

    /// The blocks of one of those frames, innermost first. The last is its function.
    pub(crate) fn blocks_of(&self, scope: &Scope) -> Vec<&Block> {
        let Some(function) = self.function_at(scope.source_pc) else { return Vec::new() };
        let mut path = function.path(scope.source_pc);
        path.reverse();
        path.split_inclusive(|block| block.is_frame).nth(scope.inlined).unwrap_or_default().to_vec()
    }

    pub(crate) fn unknown_function(&self, name: &str) -> Error {
        let names = self.table.iter().filter(|symbol| symbol.is_code).map(|symbol| symbol.name());
        let names = names.flat_map(|name| [&**name, crate::spelling::stem(name)]);
        let hint = match self.symbol(name) {
            Some(_) => ": that is a variable".to_owned(),
            None => suggestion(name, names),
        };
        Error::Unknown { what: "function", name: name.to_owned(), hint }
    }

    /// Where a call of this function goes.
    pub fn entry_of(&self, name: &str) -> Result<u64> {
        let code = self.table.iter().filter(|symbol| symbol.is_code);
        let mut found: Vec<_> = code.clone().filter(|symbol| symbol.answers_to(name, is_same)).collect();
        if found.is_empty() {
            found = code.filter(|symbol| symbol.answers_to(name, is_called)).collect();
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
        let (name, parameters) = (self.full_name(function.die), self.parameters(function));
        // An optimiser that sees every caller may drop a result that none of them uses.
        let convention = self.entry(function.die)?.attr_value(gimli::DW_AT_calling_convention);
        let is = |wanted| convention == Some(gimli::AttributeValue::CallingConvention(wanted));
        let symbol = self.symbol_at(function.entry);
        let is_clone = |kind| symbol.is_some_and(|symbol| symbol.mangled.contains(kind));
        let may_lack_result = is(gimli::DW_CC_nocall) || is_clone(".isra");
        Ok(Some(Signature {
            is_rewritten: may_lack_result || is_clone(".constprop") || is_clone(".part"),
            has_vector_convention: symbol.is_some_and(|symbol| symbol.passes_vectors),
            asks_for_vector_convention: is(VECTOR_CALL),
            name,
            entry: function.entry,
            parameters: parameters
                .map(|parameter| Ok((parameter.name.clone(), self.type_of(parameter.die)?)))
                .collect::<Result<_>>()?,
            result: if may_lack_result { Type::new("void", Kind::Void) } else { self.type_of(function.die)? },
        }))
    }

    /// Every unit's, so most come more than once.
    pub fn source_files(&self) -> impl Iterator<Item = &Rc<SourceFile>> + Clone {
        (0..self.unit_count()).flat_map(|unit| self.files(unit)).flatten()
    }

    /// The file that a name from a stop or a user means.
    pub fn source_file(&self, name: &str) -> Result<Rc<SourceFile>> {
        let mut files = self.source_files();
        let found = files.clone().find(|file| file.name == name).or_else(|| files.find(|file| file.matches(name)));
        found.cloned().ok_or_else(|| {
            let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
            let hint = match self.has_debug_info() {
                true => suggestion(&last(name), self.source_files().map(|file| last(&file.name))),
                false => ": it has no debug information, so build it with -g".to_owned(),
            };
            Error::Unknown { what: "source file", name: name.to_owned(), hint: format!(" in the program{hint}") }
        })
    }

    /// The functions and the source files that start with `text`, with their scopes or folders or without.
    pub fn complete_place(&self, text: &str) -> Vec<String> {
        let stem = crate::spelling::stem(text);
        let symbols = self.table.iter().filter(|symbol| symbol.is_code && symbol.mangled.contains(stem));
        let functions = self.all_contents(None).flat_map(|contents| &contents.functions);
        let inlined =
            functions.flat_map(|function| &function.children).flat_map(Block::all).filter(|block| block.is_frame);
        let names = symbols.map(|symbol| symbol.name().clone()).chain(inlined.map(|block| self.full_name(block.die)));
        let mut found = Vec::new();
        // Nobody types a lambda's name.
        for name in names.filter(|name| !name.contains('{')) {
            let parts = crate::spelling::scopes(&name);
            found.extend(
                (0..parts.len()).map(|skipped| parts[skipped..].join("::")).find(|name| name.starts_with(text)),
            );
        }
        for file in self.source_files() {
            let names = [file.name.rsplit('/').next().unwrap_or_default(), &file.name];
            found.extend(names.into_iter().find(|name| name.starts_with(text)).map(|name| format!("{name}:")));
        }
        found
    }
}
