//! The questions about a value that need a stopped frame. Each goes to the `values` module.

use std::rc::Rc;

use super::symbols::Symbols;
use crate::abi::Passing;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::dwarf::entry::ObjectId;
use crate::dwarf::location::place::Place;
use crate::expression::containers;
use crate::objects::thread_storage;
use crate::types::model::{Count, Type};
use crate::values::accessor::Accessor;
use crate::values::data::Data;
use crate::values::locator::Locator;
use crate::values::text::{self, Base};
use crate::values::value::Value;
use crate::values::{path, unpack};

/// A program's symbols together with one of its stopped frames. It only borrows the two, and has no state of its own.
pub struct Inspector<'a> {
    symbols: &'a Symbols,
    context: &'a mut dyn Context,
}

impl<'a> Inspector<'a> {
    #[inline]
    pub fn new(symbols: &'a Symbols, context: &'a mut dyn Context) -> Self {
        Self { symbols, context }
    }

    #[inline]
    pub(super) fn accessor(&mut self) -> Accessor<'_> {
        Accessor::new(self.symbols.program(), self.context)
    }

    /// Works out the number of elements or lanes that an array, a vector or a mask has in this frame.
    pub fn count(&mut self, count: &Count) -> Result<u64> {
        self.accessor().count(count)
    }

    /// Works out a type's size in this frame. A type of unknown size gives 0.
    pub fn size_of(&mut self, ty: &Type) -> Result<u64> {
        self.accessor().size_of(ty)
    }

    /// Finds an element of an array, or a lane of a vector or a mask.
    pub fn element(&mut self, array: &Value, index: u64) -> Result<Value> {
        self.accessor().element(array, index)
    }

    /// Finds the byte that lies `offset` into this thread's block of an object's thread-local variables.
    pub fn thread_local(&mut self, object: ObjectId, offset: u64) -> Result<Place> {
        self.accessor().locate(&Locator::Dwarf(thread_storage::in_block(object, offset)))
    }

    /// Finds what a pointer or a reference leads to.
    pub fn pointee(&mut self, pointer: &Value) -> Result<Value> {
        self.accessor().pointee(pointer)
    }

    /// Lists the members that the source declares. One whose place cannot be found is listed, and cannot be read.
    pub fn members(&mut self, record: &Value) -> Result<Vec<(Rc<str>, Value)>> {
        self.accessor().members(record)
    }

    /// Turns a standard container into an array of its elements, and a smart pointer into the plain one. It returns any
    /// other value as it is.
    pub fn contents(&mut self, value: &Value) -> Result<Value> {
        containers::contents(&mut self.accessor(), value)
    }

    /// Lists a value's members or elements, or what it points at, each with the text that selects it.
    pub fn children(&mut self, value: &Value) -> Result<Vec<(String, Value)>> {
        unpack::children(&mut self.accessor(), containers::contents, value)
    }

    /// Reads a whole value as plain data. A part that is not available becomes [`Data::Missing`].
    pub fn data(&mut self, value: &Value) -> Result<Data> {
        unpack::to_data(&mut self.accessor(), containers::contents, value)
    }

    /// Reads and shows a value that has no members or elements.
    pub fn text(&mut self, value: &Value, base: Base) -> Result<String> {
        text::show(self.context, value, base)
    }

    /// Returns the indices and members, such as `[2].rows[0]`, that lead from a variable to the part of type `wanted`
    /// at an address in it. With no type wanted, they lead to a scalar. If the variable is an array, the flat index of
    /// the element comes with them. The result is `None` if the address is outside the variable.
    pub fn path_to(&mut self, variable: &Value, address: u64, wanted: Option<&Type>) -> Option<(String, Option<u64>)> {
        path::path_to(&mut self.accessor(), containers::contents, variable, address, wanted)
    }

    /// Returns what a function has just returned, copied out of any registers. `buffer` is the address that the
    /// function was given for a large result.
    pub fn returned(&mut self, ty: &Rc<Type>, passing: &Passing, buffer: Option<u64>) -> Result<Option<Value>> {
        self.accessor().returned(ty, passing, buffer)
    }
}
