//! Converts between a script's values and the Rust types that the API is declared in.
//!
//! A type that only one function takes has its conversion beside that function.

use std::rc::Rc;

use kscript_debugger::{Address, At, Data};
use kscript_tensor::{DType, Number, Tensor};

use super::model::{Callback, TrackedTable, Value};
use super::object::{
    BreakpointRef, BufferRef, Class, FrameRef, HookRef, Object, SliceRef, StepRef, TensorCell, TensorRef, ValueRef,
};
use crate::error::Result;
use crate::pending::PendingFailure;
use crate::session::Session;

/// Is implemented by each type that the API takes or gives.
pub trait Typed {
    /// Gives the type's name in the reference, such as `list of string`.
    fn type_name() -> String;
}

/// Is implemented by each type that the API takes.
pub trait FromValue: Typed + Sized {
    /// Says whether an argument of this type may be left out.
    const OPTIONAL: bool = false;

    fn from_value(value: Value) -> Result<Self>;
}

/// Is implemented by each type that the API gives.
pub(crate) trait IntoValue: Typed {
    fn into_value(self) -> Value;
}

/// Implements [`Typed`] for a type and, if their parts are given, [`FromValue`] and [`IntoValue`].
///
/// ```text
/// conversion! { bool = "boolean", from "true or false" {
///     Value::Boolean(value) => value,
/// }, into |value| Value::Boolean(value) }
/// ```
///
/// The first string is the type's name in the reference. The second completes the message "expected ..." for a value
/// that matches none of the patterns.
macro_rules! conversion {
    ($type:ty = $name:literal
     $(, from $wanted:literal { $($pattern:pat $(if $guard:expr)? => $read:expr,)* })?
     $(, into |$this:ident| $value:expr)?) => {
        impl $crate::value::convert::Typed for $type {
            fn type_name() -> String {
                $name.to_owned()
            }
        }
        $(impl $crate::value::convert::FromValue for $type {
            #[inline]
            fn from_value(value: $crate::value::Value) -> $crate::error::Result<Self> {
                #[allow(unreachable_patterns)]
                match value {
                    $($pattern $(if $guard)? => Ok($read),)*
                    other => Err(other.unexpected($wanted)),
                }
            }
        })?
        $(impl $crate::value::convert::IntoValue for $type {
            #[inline]
            fn into_value(self) -> $crate::value::Value {
                let $this = self;
                $value
            }
        })?
    };
}
pub(crate) use conversion;

/// Implements the three traits for the Rust type behind each class of object.
macro_rules! object_conversions {
    ($($class:ident($type:ty)),*) => {$(
        impl Typed for $type {
            fn type_name() -> String {
                Class::$class.name().to_owned()
            }
        }

        impl FromValue for $type {
            #[inline]
            fn from_value(value: Value) -> Result<Self> {
                match value {
                    Value::Object(Object::$class(object)) => Ok(object),
                    other => Err(other.unexpected(&format!("a {}", Class::$class.name()))),
                }
            }
        }

        impl IntoValue for $type {
            #[inline]
            fn into_value(self) -> Value {
                Value::Object(Object::$class(self))
            }
        }
    )*};
}

object_conversions! {
    Debugger(Session), Tensor(TensorRef), Buffer(BufferRef), Breakpoint(BreakpointRef),
    Frame(FrameRef), Value(ValueRef), Step(StepRef), Slice(SliceRef), Hook(HookRef)
}

/// Takes or gives a string of any bytes.
pub(crate) struct Bytes(pub Vec<u8>);

/// Takes a list of lengths, or one length.
pub(crate) struct Shape(pub Vec<usize>);

/// Takes one item, or a list of them.
pub(crate) struct OneOrMany<T>(pub Vec<T>);

/// Gives a record that may stand for a failure, which is then pending until the script reads the record.
pub(crate) struct Tracked<T>(pub T, pub Option<Rc<PendingFailure>>);

/// Gives a number as an integer, if it is whole. A float counts too, since a script's division may give only floats.
fn whole(number: Number) -> Option<i64> {
    match number {
        Number::Integer(value) => Some(value),
        Number::Float(value) => (value.fract() == 0.0 && value.abs() < i64::MAX as f64).then_some(value as i64),
    }
}

conversion! { Value = "any", from "" { any => any, }, into |value| value }
conversion! { () = "nothing", into |_unit| Value::Nil }
conversion! { bool = "boolean", from "true or false" {
    Value::Boolean(value) => value,
}, into |value| Value::Boolean(value) }
conversion! { String = "string", from "a string" {
    Value::Text(text) => text,
}, into |text| Value::Text(text) }
conversion! { Bytes = "string", from "a string" {
    Value::Text(text) => Bytes(text.into()),
    Value::Bytes(bytes) => Bytes(bytes),
}, into |bytes| Value::from_bytes(bytes.0) }
conversion! { Number = "number", from "a number" {
    Value::Number(number) => number,
    Value::Boolean(value) => Number::Integer(value.into()),
}, into |number| Value::Number(number) }
conversion! { f64 = "number", from "a number" {
    Value::Number(Number::Float(value)) => value,
    Value::Number(Number::Integer(value)) => value as f64,
}, into |value| Value::Number(Number::Float(value)) }
conversion! { i64 = "integer", from "an integer" {
    Value::Number(number) if whole(number).is_some() => whole(number).unwrap_or(0),
}, into |value| Value::Number(Number::Integer(value)) }
conversion! { u64 = "integer", from "an integer that is not negative" {
    Value::Number(number) if whole(number) >= Some(0) => whole(number).unwrap_or(0) as u64,
}, into |value| (value as i64).into_value() }
conversion! { usize = "integer", into |length| (length as u64).into_value() }
conversion! { Address = "integer", into |address| address.0.into_value() }
conversion! { At = "integer or string", from "an address, an expression or a buffer" {
    Value::Text(text) => At::Expression(text),
    Value::Object(Object::Buffer(buffer)) => At::Buffer(buffer.item.address, buffer.item.span),
    number @ Value::Number(_) => At::Address(Address(i64::from_value(number)? as u64)),
} }
conversion! { DType = "dtype", from "a dtype such as \"f32\"" {
    Value::Text(name) => DType::named(&name)?,
}, into |dtype| Value::Text(dtype.name().to_owned()) }
conversion! { Shape = "integer or list of integer", from "a shape" {
    value @ (Value::List(_) | Value::Number(_)) => {
        let OneOrMany::<u64>(lengths) = OneOrMany::from_value(value)?;
        Shape(lengths.into_iter().map(|length| length as usize).collect())
    },
} }
conversion! { Tensor = "tensor", from "a tensor" {
    Value::Object(Object::Tensor(cell)) => cell.tensor.borrow().clone(),
}, into |tensor| Rc::new(TensorCell { tensor: tensor.into(), dump: None }).into_value() }
conversion! { Data = "any", into |data| data.into() }
conversion! { Vec<(Rc<str>, Data)> = "table", into |members| Data::Record(members).into() }
conversion! { Rc<dyn Callback> = "function", from "a function" { Value::Function(callback) => callback, } }

impl<T: Typed> Typed for Option<T> {
    fn type_name() -> String {
        T::type_name() + "?"
    }
}

impl<T: FromValue> FromValue for Option<T> {
    const OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Nil => Ok(None),
            given => T::from_value(given).map(Some),
        }
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self) -> Value {
        self.map_or(Value::Nil, T::into_value)
    }
}

impl<T: Typed> Typed for Box<T> {
    fn type_name() -> String {
        T::type_name()
    }
}

impl<T: IntoValue> IntoValue for Box<T> {
    fn into_value(self) -> Value {
        T::into_value(*self)
    }
}

impl<T: Typed> Typed for Vec<T> {
    fn type_name() -> String {
        format!("list of {}", T::type_name())
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::List(items) => items.into_iter().map(T::from_value).collect(),
            other => Err(other.unexpected("a list")),
        }
    }
}

impl<T: IntoValue> IntoValue for Vec<T> {
    fn into_value(self) -> Value {
        Value::List(self.into_iter().map(T::into_value).collect())
    }
}

impl<T: Typed> Typed for OneOrMany<T> {
    fn type_name() -> String {
        format!("{} or list", T::type_name())
    }
}

impl<T: FromValue> FromValue for OneOrMany<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            list @ Value::List(_) => Vec::from_value(list).map(Self),
            one => Ok(Self(vec![T::from_value(one)?])),
        }
    }
}

impl<T: Typed> Typed for Tracked<T> {
    fn type_name() -> String {
        T::type_name()
    }
}

impl<T: IntoValue> IntoValue for Tracked<T> {
    fn into_value(self) -> Value {
        match (self.0.into_value(), self.1) {
            (Value::Table(fields), Some(failure)) => Value::Tracked(TrackedTable { fields, failure }),
            (value, _) => value,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_float_is_an_integer_and_no_other_float_is() {
        let integer = |float: f64| i64::from_value(float.into_value()).ok();
        assert_eq!([-4.0, 2.5, 1e19, f64::NAN].map(integer), [Some(-4), None, None, None]);
        let error = u64::from_value((-1i64).into_value()).unwrap_err();
        assert_eq!(error.to_string(), "expected an integer that is not negative, but got the number -1");
    }

    #[test]
    fn a_shape_is_one_length_or_a_list() {
        assert_eq!(Shape::from_value(7u64.into_value()).unwrap().0, [7]);
        assert_eq!(Shape::from_value(vec![2u64, 3].into_value()).unwrap().0, [2, 3]);
        assert!(Shape::from_value(Value::Text("7".into())).is_err());
    }
}
