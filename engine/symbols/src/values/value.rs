//! A value of the program, as a type and a place. It holds none of the value's bytes unless they are a constant.

use std::rc::Rc;

use crate::dwarf::location::place::Place;
use crate::types::model::Type;

/// A typed place in a stopped program. Nothing is read until it is asked for.
#[derive(Clone)]
pub struct Value {
    pub ty: Rc<Type>,
    pub place: Place,
}
