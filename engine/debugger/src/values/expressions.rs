//! A cache of compiled expressions, by their scope and their text. It evaluates none of them.

use std::rc::Rc;

use kscript_symbols::{Expression, Scope, Symbols};
use rustc_hash::FxHashMap;

use super::register_names;
use crate::error::Result;

/// A script that builds its expressions' text may never repeat one, so the cache starts again at this size.
const MAX_CACHED: usize = 10_000;

#[derive(Default)]
pub(crate) struct Expressions {
    compiled: FxHashMap<Scope, FxHashMap<String, Rc<Expression>>>,
    count: usize,
}

impl Expressions {
    pub(super) fn compile(&mut self, symbols: &Symbols, scope: Scope, text: &str) -> Result<Rc<Expression>> {
        if let Some(known) = self.compiled.get(&scope).and_then(|in_scope| in_scope.get(text)) {
            return Ok(known.clone());
        }
        let expression = Rc::new(Expression::compile(symbols, scope, text, &register_names::resolve, None)?);
        if self.count == MAX_CACHED {
            *self = Self::default();
        }
        self.count += 1;
        self.compiled.entry(scope).or_default().insert(text.to_owned(), expression.clone());
        Ok(expression)
    }
}
