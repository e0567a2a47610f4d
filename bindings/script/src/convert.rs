//! Between a script's values and the Rust types that the declaration is written in.

use std::rc::Rc;

use kscript_debugger::{Address, At, DType, Data, Number, Tensor};

use crate::error::{Error, Result};
use crate::object::{Object, TensorCell};
use crate::value::{Callback, Value};

pub(crate) trait Typed {
    /// As the reference shows it.
    fn type_name() -> String;
}

pub(crate) trait FromValue: Typed + Sized {
    const OPTIONAL: bool = false;

    fn from_value(value: Value) -> Result<Self>;
}

pub(crate) trait IntoValue: Typed {
    fn into_value(self) -> Value;
}

/// Names a type, with the patterns that it is read from and the value that it becomes.
macro_rules! conversion {
    ($type:ty = $name:literal
     $(, from $wanted:literal { $($pattern:pat $(if $guard:expr)? => $read:expr,)* })?
     $(, into |$this:ident| $value:expr)?) => {
        impl $crate::convert::Typed for $type {
            fn type_name() -> String {
                $name.to_owned()
            }
        }
        $(impl $crate::convert::FromValue for $type {
            #[inline]
            fn from_value(value: $crate::value::Value) -> $crate::error::Result<Self> {
                #[allow(unreachable_patterns)]
                match value {
                    $($pattern $(if $guard)? => Ok($read),)*
                    other => Err($crate::error::Error::expected($wanted, &other)),
                }
            }
        })?
        $(impl $crate::convert::IntoValue for $type {
            #[inline]
            fn into_value(self) -> $crate::value::Value {
                let $this = self;
                $value
            }
        })?
    };
}
pub(crate) use conversion;

/// Lua's `/` and `^` give floats, so a whole float serves as an integer.
fn whole(number: Number) -> Option<i64> {
    match number {
        Number::Integer(value) => Some(value),
        Number::Float(value) => (value.fract() == 0.0 && value.abs() < i64::MAX as f64).then_some(value as i64),
    }
}

/// A string of any bytes.
pub(crate) struct Bytes(pub Vec<u8>);

/// A list of lengths, or one length.
pub(crate) struct Shape(pub Vec<usize>);

/// One item, or a list of them.
pub(crate) struct Several<T>(pub Vec<T>);

/// A tensor, or a buffer's contents now.
pub(crate) struct Elements(pub Tensor);

conversion!(Value = "any", from "" { any => any, }, into |value| value);
conversion!(() = "nothing", into | _unit | Value::Nil);
conversion!(bool = "boolean", from "true or false" { Value::Boolean(value) => value, }, into |value| Value::Boolean(value));
conversion!(String = "string", from "a string" { Value::Text(text) => text, }, into |text| Value::Text(text));
conversion!(Bytes = "string", from "a string" {
    Value::Text(text) => Bytes(text.into()),
    Value::Bytes(bytes) => Bytes(bytes),
}, into |bytes| Value::from_bytes(bytes.0));
conversion!(Number = "number", from "a number" {
    Value::Number(number) => number,
    Value::Boolean(value) => Number::Integer(value.into()),
}, into |number| Value::Number(number));
conversion!(f64 = "number", from "a number" {
    Value::Number(number) => DType::I64.to_f64(number),
}, into |value| Value::Number(Number::Float(value)));
conversion!(i64 = "integer", from "an integer" {
    Value::Number(number) if whole(number).is_some() => whole(number).unwrap_or(0),
}, into |value| Value::Number(Number::Integer(value)));
conversion!(u64 = "integer", from "an integer that is not negative" {
    Value::Number(number) if whole(number) >= Some(0) => whole(number).unwrap_or(0) as u64,
}, into |value| (value as i64).into_value());
conversion!(Address = "integer", into | address | address.0.into_value());
conversion!(At = "integer or string", from "an address, an expression or a buffer" {
    Value::Text(text) => At::Expression(text),
    Value::Object(Object::Buffer(buffer)) => At::Buffer(buffer.item.address, buffer.item.span),
    number @ Value::Number(_) => At::Address(Address(i64::from_value(number)? as u64)),
});
conversion!(DType = "dtype", from "a dtype such as \"f32\"" {
    Value::Text(name) => DType::named(&name)?,
}, into |dtype| Value::Text(dtype.name().to_owned()));
conversion!(Shape = "integer or list of integer", from "a shape" {
    value @ (Value::List(_) | Value::Number(_)) => Shape(Several::<u64>::from_value(value)?.0.into_iter().map(|n| n as usize).collect()),
});
conversion!(usize = "integer", into | length | (length as u64).into_value());
conversion!(Tensor = "tensor", from "a tensor" {
    Value::Object(Object::Tensor(cell)) => cell.tensor.borrow().clone(),
}, into |tensor| Rc::new(TensorCell { tensor: tensor.into(), dump: None }).into_value());
conversion!(Elements = "tensor or buffer", from "a tensor or a buffer" {
    Value::Object(Object::Buffer(buffer)) => Elements(buffer.session.debugger().read_buffer(&buffer.item)?),
    Value::Object(Object::Tensor(cell)) => Elements(cell.tensor.borrow().clone()),
});
conversion!(Data = "any", into | data | data.into());
conversion!(Vec<(Rc<str>, Data)> = "table", into |members| Data::Record(members).into());
conversion!(Rc<dyn Callback> = "function", from "a function" { Value::Function(callback) => callback, });

impl<T: Typed> Typed for Option<T> {
    fn type_name() -> String {
        T::type_name() + "?"
    }
}

impl<T: FromValue> FromValue for Option<T> {
    const OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Self> {
        if matches!(value, Value::Nil) { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self) -> Value {
        self.map_or(Value::Nil, T::into_value)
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
            other => Err(Error::expected("a list", &other)),
        }
    }
}

impl<T: IntoValue> IntoValue for Vec<T> {
    fn into_value(self) -> Value {
        Value::List(self.into_iter().map(T::into_value).collect())
    }
}

impl<T: Typed> Typed for Several<T> {
    fn type_name() -> String {
        format!("{} or list", T::type_name())
    }
}

impl<T: FromValue> FromValue for Several<T> {
    fn from_value(value: Value) -> Result<Self> {
        Vec::from_value(if matches!(value, Value::List(_)) { value } else { Value::List(vec![value]) }).map(Self)
    }
}
