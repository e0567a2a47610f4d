//! A value as plain data, with no tie to the program.

use std::rc::Rc;

use crate::Number;

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// A part that the compiler optimised out.
    Missing,
    Boolean(bool),
    Number(Number),
    Address(u64),
    /// Only ever given to the program: an enumerator's name, or the contents of a character array.
    Text(String),
    /// The contents of a C++ string.
    Bytes(Vec<u8>),
    List(Vec<Data>),
    Record(Vec<(Rc<str>, Data)>),
}

impl Data {
    /// For messages.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Missing => "nothing",
            Self::Boolean(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Address(_) => "a buffer",
            Self::Text(_) | Self::Bytes(_) => "a string",
            Self::List(_) => "a list",
            Self::Record(_) => "a table",
        }
    }
}
