//! A compiled expression, as other crates use it. Each method goes to the `expression` module.

use std::rc::Rc;

use super::inspector::Inspector;
use super::symbols::Symbols;
use crate::base::error::Result;
use crate::dwarf::code::variables::Variable;
use crate::dwarf::index::scope::Scope;
use crate::expression::compiled::Compiled;
use crate::expression::semantics::registers::RegisterNames;
use crate::types::model::Type;
use crate::values::data::Data;
use crate::values::value::Value;

/// A C or C++ expression that has been compiled for one scope, and can be evaluated at every stop there.
pub struct Expression(Compiled);

impl Expression {
    /// Compiles an expression. With a `subject`, that value's members are in scope and `this` points at it.
    pub fn compile(
        symbols: &Symbols,
        scope: Scope,
        text: &str,
        registers: &RegisterNames,
        subject: Option<&Value>,
    ) -> Result<Self> {
        Compiled::from_text(symbols.program(), scope, text, registers, subject).map(Self)
    }

    /// Makes the expression for one of [`Symbols::locals`]. Its name may not reach it, if another variable hides it.
    pub fn of_variable(symbols: &Symbols, scope: Scope, variable: &Variable) -> Result<Self> {
        Compiled::from_variable(symbols.program(), scope, variable).map(Self)
    }

    pub fn ty(&self) -> &Rc<Type> {
        self.0.ty()
    }

    /// Tells whether evaluating the expression changes the program.
    pub fn assigns(&self) -> bool {
        self.0.assigns()
    }

    /// Finds the place of an lvalue without reading it. Any other result is computed, and becomes a constant.
    pub fn value(&self, inspector: &mut Inspector) -> Result<Value> {
        self.0.value(&mut inspector.accessor())
    }

    /// Finds the value, but turns a failure into a value that cannot be read. In a list of variables, one that cannot
    /// be found then does not hide the others.
    pub fn value_or_absence(&self, inspector: &mut Inspector) -> Value {
        self.0.value_or_absence(&mut inspector.accessor())
    }

    /// Evaluates the expression, and reads all of its result as plain data.
    pub fn data(&self, inspector: &mut Inspector) -> Result<Data> {
        self.0.data(&mut inspector.accessor())
    }

    /// Tells whether the expression holds, as the condition of an `if` would.
    #[inline]
    pub fn test(&self, inspector: &mut Inspector) -> Result<bool> {
        self.0.test(&mut inspector.accessor())
    }

    /// Returns the value of a pointer or an integer. For any other type, it returns where the value's contents are.
    pub fn address(&self, inspector: &mut Inspector) -> Result<u64> {
        self.0.address(&mut inspector.accessor())
    }
}
