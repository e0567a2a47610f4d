//! A value as plain data, which is what scripts see. It has no tie to the program's types or memory.

use std::rc::Rc;

use kscript_tensor::Number;

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// A part that the compiler optimised out.
    Missing,
    Boolean(bool),
    Number(Number),
    Address(u64),
    /// An enumerator's name, or the contents of a character array. Text is given to the program, and never read from
    /// it.
    Text(String),
    /// The contents of a C++ string.
    Bytes(Vec<u8>),
    List(Vec<Data>),
    Record(Vec<(Rc<str>, Data)>),
}

impl Data {
    /// Returns what a message calls this kind of data, with its article.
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
