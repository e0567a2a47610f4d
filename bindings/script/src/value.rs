//! A script's value, in neither language's terms.

use std::rc::Rc;

use kscript_debugger::{Data, Number};

use crate::error::Result;
use crate::object::Object;
use crate::unread::Watched;

/// How deeply lists and tables may nest. It also ends a table that contains itself.
pub(crate) const MAX_DEPTH: usize = 64;

/// A table's keys and values.
pub(crate) type Fields = Vec<(Rc<str>, Value)>;

/// One of the script's own functions.
pub(crate) trait Callback {
    /// For a caller that wants no list or table, which may then come back empty.
    fn call(&self, argument: Value) -> Result<Value>;

    fn call_for_data(&self, argument: Value) -> Result<Value> {
        self.call(argument)
    }

    /// Calls a test's function, and says whether it held: whether it gave anything but `false` or a result that is not
    /// `ok`. That is no look at the result. A failure that it returns with a cause is an error.
    fn call_for_verdict(&self, argument: Value) -> Result<bool> {
        Ok(!self.call_for_data(argument)?.is_false())
    }

    /// Keeps it alive for as long as its script, though no debugger holds it.
    fn keep(&self) {}

    /// Gives what puts the variables that it captured back as they are now, where a loop would overwrite them.
    fn remember(&self) -> Box<dyn Fn()> {
        Box::new(|| ())
    }
}

/// With a narrower tag, its moves are unaligned, which slows every callback.
#[derive(Clone, Default)]
#[repr(u64)]
pub(crate) enum Value {
    #[default]
    Nil,
    Boolean(bool),
    Number(Number),
    Text(String),
    /// A string that is not UTF-8, which Rhai holds as a blob.
    Bytes(Vec<u8>),
    /// Lua's empty table is an empty list.
    List(Vec<Value>),
    Table(Fields),
    /// A table that is a failure unless the script reads it.
    Watched(Watched),
    Function(Rc<dyn Callback>),
    Object(Object),
}

impl Value {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }

    /// A table's field. Getting it settles no notice.
    pub fn field(&self, name: &str) -> Option<&Self> {
        let (Self::Table(fields) | Self::Watched(Watched { fields, .. })) = self else { return None };
        fields.iter().find(|(key, _)| &**key == name).map(|(_, value)| value)
    }

    /// Whether it is `false`, or a table whose `ok` is.
    pub fn is_false(&self) -> bool {
        matches!(self.field("ok").unwrap_or(self), Self::Boolean(false))
    }

    /// For messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Nil => "nothing".to_owned(),
            Self::Boolean(value) => format!("the boolean {value}"),
            Self::Number(number) => format!("the number {number}"),
            Self::Text(text) if text.len() <= 40 => format!("the string {text:?}"),
            Self::Text(_) => "a string".to_owned(),
            Self::Bytes(_) => "a string that is not UTF-8".to_owned(),
            Self::List(_) => "a list".to_owned(),
            Self::Table(fields) if fields.iter().all(|(key, _)| key.parse::<i64>().is_ok()) && !fields.is_empty() => {
                "a table whose keys do not run from 1 without a gap".to_owned()
            }
            Self::Table(_) | Self::Watched(_) => "a table".to_owned(),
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
