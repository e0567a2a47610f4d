//! A cache of compiled expressions, by their scope and their text. It evaluates none of them.

use std::rc::Rc;

use kscript_symbols::{Expression, Scope};
use rustc_hash::FxHashMap;

use super::register_names;
use crate::error::Result;
use crate::program::{Program, ProgramId};

/// A script that builds its expressions' text may never repeat one, so the cache starts again at this size.
const MAX_CACHED: usize = 10_000;

#[derive(Default)]
pub(crate) struct Expressions {
    compiled: FxHashMap<Scope, FxHashMap<String, Rc<Expression>>>,
    count: usize,
    /// The program that they were compiled in, and the generation of its symbols then.
    program: Option<(ProgramId, u64)>,
}

/// Compiles an expression that means the same at every moment, in any of the programs.
pub(crate) fn compile_in(program: &Program, scope: Scope, text: &str) -> Result<Rc<Expression>> {
    Ok(Rc::new(Expression::compile(program.symbols(), scope, text, &register_names::resolve, None)?))
}

impl Expressions {
    pub(super) fn compile(&mut self, program: &Program, scope: Scope, text: &str) -> Result<Rc<Expression>> {
        let key = Some((program.id(), program.symbols().generation()));
        if self.program != key || self.count == MAX_CACHED {
            *self = Self { program: key, ..Self::default() };
        }
        if let Some(known) = self.compiled.get(&scope).and_then(|in_scope| in_scope.get(text)) {
            return Ok(known.clone());
        }
        let expression = compile_in(program, scope, text)?;
        self.count += 1;
        self.compiled.entry(scope).or_default().insert(text.to_owned(), expression.clone());
        Ok(expression)
    }
}
