//! The type that every argument and result of the API passes through. This module must not know an interpreter.

use std::rc::Rc;

use kscript_debugger::Data;
use kscript_tensor::Number;

use super::object::Object;
use crate::error::{Error, Result};
use crate::pending::PendingFailure;

/// A message quotes a string only if it has at most this many bytes.
const MAX_QUOTED: usize = 40;

/// Lists a table's keys and values.
pub type Fields = Vec<(Rc<str>, Value)>;

/// Holds one of a script's values.
#[derive(Clone, Default)]
// With a narrower tag, moves of a value are unaligned, which slows every callback.
#[repr(u64)]
pub enum Value {
    #[default]
    Nil,
    Boolean(bool),
    Number(Number),
    Text(String),
    /// This is a string that is not UTF-8.
    Bytes(Vec<u8>),
    /// A language that has one type for lists and tables gives its empty table as an empty list.
    List(Vec<Value>),
    Table(Fields),
    Tracked(TrackedTable),
    Function(Rc<dyn Callback>),
    Object(Object),
}

/// Holds a result that fails the script unless the script reads it. The adapter must report each read to `failure`.
#[derive(Clone)]
pub struct TrackedTable {
    pub fields: Fields,
    pub failure: Rc<PendingFailure>,
}

/// Lets the API call one of the script's own functions. Each adapter implements it.
pub trait Callback {
    /// Calls the function, for a caller that has no use for a list or a table. Such a result may come back empty.
    fn call(&self, argument: Value) -> Result<Value>;

    /// Calls the function, and gives its whole result.
    fn call_for_data(&self, argument: Value) -> Result<Value> {
        self.call(argument)
    }

    /// Calls a test's function, and says whether it gave anything but `false` or a result that is not `ok`. That does
    /// not count as reading the result. If the function returns a failure together with its cause, that is an error.
    fn call_for_verdict(&self, argument: Value) -> Result<bool> {
        Ok(!self.call_for_data(argument)?.is_false())
    }

    /// Keeps the function alive for as long as its script, even though no debugger holds it.
    fn keep_alive(&self) {}

    /// Saves the variables that the function has captured, and gives what restores them. A language needs this if all
    /// the passes of a loop share one variable.
    fn save_captures(&self) -> Box<dyn Fn()> {
        Box::new(|| ())
    }
}

impl Value {
    /// Makes a string, which is [`Self::Text`] if the bytes are UTF-8.
    #[inline]
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }

    /// Gives a table's field. This does not count as the script's reading it.
    pub(crate) fn field(&self, name: &str) -> Option<&Self> {
        let (Self::Table(fields) | Self::Tracked(TrackedTable { fields, .. })) = self else { return None };
        fields.iter().find(|(key, _)| &**key == name).map(|(_, value)| value)
    }

    /// Gives the fields of a table that the script passed. An empty list counts as an empty table.
    pub(crate) fn into_fields(self, wanted: &str) -> Result<Fields> {
        match self {
            Self::Table(fields) => Ok(fields),
            Self::List(items) if items.is_empty() => Ok(Fields::new()),
            other => Err(other.unexpected(wanted)),
        }
    }

    /// Says whether this is `false`, or a table whose `ok` is `false`.
    pub(crate) fn is_false(&self) -> bool {
        matches!(self.field("ok").unwrap_or(self), Self::Boolean(false))
    }

    /// Makes the error for a script that passed this value where `wanted`, such as "a list", was needed.
    pub(crate) fn unexpected(&self, wanted: &str) -> Error {
        Error::Usage(format!("expected {wanted}, but got {}", self.describe()))
    }

    /// Names the value for a message, as in "the number 3".
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Nil => "nothing".to_owned(),
            Self::Boolean(value) => format!("the boolean {value}"),
            Self::Number(number) => format!("the number {number}"),
            Self::Text(text) if text.len() <= MAX_QUOTED => format!("the string {text:?}"),
            Self::Text(_) => "a string".to_owned(),
            Self::Bytes(_) => "a string that is not UTF-8".to_owned(),
            Self::List(_) => "a list".to_owned(),
            Self::Table(fields) if !fields.is_empty() && fields.iter().all(|(key, _)| key.parse::<i64>().is_ok()) => {
                "a table whose keys do not run from 1 without a gap".to_owned()
            }
            Self::Table(_) | Self::Tracked(_) => "a table".to_owned(),
            Self::Function(_) => "a function".to_owned(),
            Self::Object(object) => format!("a {}", object.class().name()),
        }
    }
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        match data {
            Data::Missing => Self::Nil,
            Data::Boolean(value) => Self::Boolean(value),
            Data::Number(number) => Self::Number(number),
            Data::Address(address) => Self::Number(Number::Integer(address as i64)),
            Data::Text(text) => Self::Text(text),
            Data::Bytes(bytes) => Self::from_bytes(bytes),
            Data::List(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Data::Record(members) => Self::Table(members.into_iter().map(|(name, data)| (name, data.into())).collect()),
        }
    }
}
