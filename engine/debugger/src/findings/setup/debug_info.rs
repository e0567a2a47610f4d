//! Answers the checker's questions about single functions from the debug information, and keeps the answers.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use kscript_analysis::{DebugInfo, Function, StackVariable};
use kscript_symbols::{Binding, ObjectId, StackBase, Symbols};
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

/// The debug information of one program. Answers are kept only for addresses in its code, which bounds them.
pub(super) struct CachedDebugInfo {
    symbols: Rc<Symbols>,
    /// The code of each unit that was not written in assembly, with the address at which the unit starts.
    compiled: RefCell<FxHashMap<ObjectId, RangeMap<u64, u64>>>,
    functions: RefCell<FxHashMap<u64, Function>>,
    frames: RefCell<FxHashMap<u64, Rc<[StackVariable]>>>,
}

fn is_assembly(source: &Path) -> bool {
    source.extension().is_some_and(|extension| ["s", "S", "sx", "asm"].iter().any(|known| extension == *known))
}

impl CachedDebugInfo {
    pub fn new(symbols: Rc<Symbols>) -> Self {
        Self { symbols, compiled: RefCell::default(), functions: RefCell::default(), frames: RefCell::default() }
    }

    fn compiled_unit_at(&self, pc: u64) -> Option<u64> {
        let object = self.symbols.object_at(pc)?.id();
        let read = || {
            let mut compiled = RangeMap::new();
            for unit in self.symbols.only(object).compiled_units().iter().filter(|unit| !is_assembly(&unit.path)) {
                compiled.extend(
                    unit.code.iter().filter(|code| !code.is_empty()).map(|code| (code.clone(), unit.code[0].start)),
                );
            }
            compiled
        };
        let unit = self.compiled.borrow_mut().entry(object).or_insert_with(read).get(&pc).copied();
        // A C file may have whole functions in assembly, of which the debug information says nothing.
        unit.filter(|_| !matches!(self.symbols.signature(pc), Ok(None)))
    }
}

impl DebugInfo for CachedDebugInfo {
    fn function_at(&self, pc: u64) -> Function {
        if let Some(&function) = self.functions.borrow().get(&pc) {
            return function;
        }
        if !self.symbols.is_code(pc) {
            return Function::default();
        }
        let is_global = self.symbols.symbol_at(pc).is_some_and(|it| it.binding != Binding::Local && it.address == pc);
        let function = Function { unit: self.compiled_unit_at(pc), is_global };
        *self.functions.borrow_mut().entry(pc).or_insert(function)
    }

    fn stack_variables(&self, pc: u64, vlenb: u64) -> Rc<[StackVariable]> {
        if let Some(variables) = self.frames.borrow().get(&pc) {
            return variables.clone();
        }
        if !self.symbols.is_code(pc) {
            return Rc::default();
        }
        // Rust may describe a part of a larger temporary as a variable, and then move all of that temporary at once.
        let is_rust = self.symbols.line_at(pc).is_some_and(|line| line.file.name.ends_with(".rs"));
        let objects = self.symbols.stack_objects(pc, vlenb).into_iter();
        let variables = objects.filter(|it| !is_rust || it.element_size.is_some()).map(|it| StackVariable {
            name: it.name,
            is_from_sp: matches!(it.base, StackBase::StackPointer),
            offset: it.offset,
            size: it.size,
            element_size: it.element_size,
        });
        self.frames.borrow_mut().entry(pc).or_insert(variables.collect()).clone()
    }
}
