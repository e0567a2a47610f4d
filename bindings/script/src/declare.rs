//! The forms in which the API is declared. Each gives both the code that runs and its entry in the reference.

use std::rc::Rc;

use kscript_debugger::suggestion;

use crate::convert::FromValue;
use crate::error::{Error, Result, usage};
use crate::host::Host;
use crate::value::Value;

/// A parameter, an option or a field of a result.
pub(crate) struct Item {
    pub name: &'static str,
    pub type_name: fn() -> String,
    pub doc: &'static str,
}

pub(crate) struct Function {
    pub name: &'static str,
    pub doc: &'static str,
    /// A field is read like data, with no call.
    pub is_field: bool,
    pub parameters: &'static [Item],
    pub returns: fn() -> String,
    /// A method's first argument is its object.
    pub run: fn(&Host, &mut Arguments) -> Result<Value>,
}

/// A table that a function takes or gives.
pub(crate) struct Table {
    pub name: &'static str,
    pub doc: &'static str,
    /// Then every field is optional.
    pub is_options: bool,
    pub fields: &'static [Item],
}

pub(crate) struct Arguments<'a> {
    function: &'a Function,
    values: std::slice::IterMut<'a, Value>,
    taken: usize,
}

/// Rust's keywords are declared as raw identifiers.
pub(crate) fn plain(name: &str) -> &str {
    name.strip_prefix("r#").unwrap_or(name)
}

impl Function {
    pub fn name(&self) -> &'static str {
        plain(self.name)
    }

    pub fn signature(&self) -> String {
        let names: Vec<_> = self.parameters.iter().map(|parameter| plain(parameter.name)).collect();
        format!("{}({})", self.name(), names.join(", "))
    }

    /// Refuses too many arguments.
    #[inline]
    pub fn check_count(&self, given: usize) -> Result<()> {
        let most = self.parameters.len();
        match most {
            _ if given <= most => Ok(()),
            0 => usage!("`{}` takes no arguments, but got {given}", self.signature()),
            _ => usage!(
                "`{}` takes at most {most} argument{}, but got {given}",
                self.signature(),
                if most == 1 { "" } else { "s" }
            ),
        }
    }

    #[inline]
    pub fn call(&self, host: &Host, values: &mut [Value]) -> Result<Value> {
        (self.run)(host, &mut Arguments { function: self, values: values.iter_mut(), taken: 0 })
    }
}

impl Arguments<'_> {
    #[inline]
    pub fn object<T: FromValue>(&mut self) -> Result<T> {
        T::from_value(self.values.next().map(std::mem::take).unwrap_or_default())
    }

    #[inline]
    pub fn check_count(&self) -> Result<()> {
        self.function.check_count(self.values.len())
    }

    #[inline]
    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        let (function, name) = (self.function, plain(self.function.parameters[self.taken].name));
        self.taken += 1;
        match self.values.next() {
            None if !T::OPTIONAL => usage!("`{}` is missing its argument `{name}`", function.signature()),
            value => T::from_value(value.map(std::mem::take).unwrap_or_default())
                .map_err(|error| error.within(|| format!("the argument `{name}` of `{}`", function.name()))),
        }
    }
}

/// The entries of an options table, once it is known to have no others.
pub(crate) struct Entries(Vec<(Rc<str>, Value)>);

impl Entries {
    pub fn new(value: Value, table: &Table) -> Result<Self> {
        let entries = match value {
            Value::Table(entries) => entries,
            Value::List(items) if items.is_empty() => Vec::new(),
            other => return Err(Error::expected("a table of options", &other)),
        };
        let names: Vec<_> = table.fields.iter().map(|field| plain(field.name)).collect();
        match entries.iter().find(|(key, _)| !names.contains(&&**key)).map(|(key, _)| (key, suggestion(key, &names))) {
            Some((key, hint)) if hint.is_empty() => {
                usage!("there is no option `{key}`: the options are {}", names.join(", "))
            }
            Some((key, hint)) => usage!("there is no option `{key}`{hint}"),
            None => Ok(Self(entries)),
        }
    }

    pub fn take<T: FromValue>(&mut self, name: &str) -> Result<Option<T>> {
        let value = self.0.iter_mut().find(|(key, _)| **key == *plain(name)).map(|(_, value)| std::mem::take(value));
        Option::from_value(value.unwrap_or_default()).map_err(|error| error.within(|| format!("`{}`", plain(name))))
    }
}

macro_rules! item {
    ($name:ident: $type:ty $(, $doc:literal)*) => {
        $crate::declare::Item { name: stringify!($name), type_name: <$type as $crate::convert::Typed>::type_name, doc: concat!($($doc),*) }
    };
}

/// Declares a list of functions. With an object after the host, they are its methods (`fn`) and fields (`let`).
/// Each body gives a `Result`.
macro_rules! functions {
    ($list:ident, $context:tt; $($(#[doc = $doc:literal])* $kind:ident $name:ident ($($parameter:ident: $type:ty),* $(,)?) -> $returns:ty $body:block)*) => {
        pub(super) const $list: &[$crate::declare::Function] = &[$($crate::declare::Function {
            name: stringify!($name),
            doc: concat!($($doc),*),
            is_field: functions!(@is_field $kind),
            parameters: &[$(item!($parameter: $type)),*],
            returns: <$returns as $crate::convert::Typed>::type_name,
            run: |host, arguments| {
                functions!(@bind host, arguments, $context);
                arguments.check_count()?;
                $(let $parameter: $type = arguments.take()?;)*
                #[allow(clippy::redundant_closure_call)]
                let result: $crate::error::Result<$returns> = (|| $body)();
                result.map($crate::convert::IntoValue::into_value)
            },
        },)*];
    };
    (@is_field fn) => { false };
    (@is_field let) => { true };
    (@bind $host:ident, $arguments:ident, ($name:ident $(, $this:ident: $type:ty)?)) => {
        #[allow(unused_variables)]
        let $name = $host;
        $(let $this: $type = $arguments.object()?;)?
    };
}

/// Declares a table of options. Every field is optional.
macro_rules! options {
    ($(#[doc = $doc:literal])* struct $struct:ident = $name:literal { $($(#[doc = $field_doc:literal])* $field:ident: $type:ty,)* }) => {
        #[derive(Default)]
        pub(super) struct $struct {
            $(pub $field: Option<$type>,)*
        }
        table!($struct, $name, true, [$($doc),*], $(item!($field: $type $(, $field_doc)*)),*);

        impl $crate::convert::FromValue for $struct {
            fn from_value(value: $crate::value::Value) -> $crate::error::Result<Self> {
                let mut entries = $crate::declare::Entries::new(value, &Self::TABLE)?;
                Ok(Self { $($field: entries.take(stringify!($field))?,)* })
            }
        }
    };
}

/// Declares a table that a function gives.
macro_rules! record {
    ($(#[doc = $doc:literal])* struct $struct:ident = $name:literal { $($(#[doc = $field_doc:literal])* $field:ident: $type:ty,)* }) => {
        pub(super) struct $struct {
            $(pub $field: $type,)*
        }
        table!($struct, $name, false, [$($doc),*], $(item!($field: $type $(, $field_doc)*)),*);

        impl $crate::convert::IntoValue for $struct {
            fn into_value(self) -> $crate::value::Value {
                $crate::value::Value::Table(vec![$(($crate::declare::plain(stringify!($field)).into(), self.$field.into_value()),)*])
            }
        }
    };
}

macro_rules! table {
    ($struct:ident, $name:literal, $is_options:literal, [$($doc:literal),*], $($field:expr),*) => {
        impl $struct {
            pub const TABLE: $crate::declare::Table = $crate::declare::Table { name: $name, doc: concat!($($doc),*), is_options: $is_options, fields: &[$($field),*] };
        }
        $crate::convert::conversion!($struct = $name);
    };
}
