//! Describes the API's functions, finds them by name, and calls them with checked arguments.

use std::rc::Rc;

use kscript_text::suggestion;
use serde_json::Value as Json;

use super::table::{Item, Table};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::usage;
use crate::value::{Class, FromValue, Object, Value, json};

/// Says where a function is found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// The function belongs to the module `ks`.
    Ks,
    /// The function is a method or a field of the objects of a class.
    Class(Class),
}

impl Owner {
    /// Lists `ks` and then the classes, in the order of the reference.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        std::iter::once(Self::Ks).chain(Class::ALL.iter().copied().map(Self::Class))
    }

    /// Gives the name that the manual writes before the owner's functions, such as `ks` or `dbg`.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Ks => "ks",
            Self::Class(class) => class.variable(),
        }
    }

    /// Gives what the manual writes before a function's name, such as `ks.`, `dbg:` or `tensor.`.
    pub fn prefix(self, function: &Function) -> String {
        let separator = if self == Self::Ks || function.is_field { '.' } else { ':' };
        format!("{}{separator}", self.variable())
    }
}

/// Describes a function of `ks`, a method or a field, and holds its code.
pub struct Function {
    pub name: &'static str,
    /// The function's doc comment as one string. Its lines are joined with no line breaks, and each starts with a
    /// space.
    pub doc: &'static str,
    /// Whether this is a field, which a script reads as `object.name` with no call.
    pub is_field: bool,
    /// The parameters, not counting the object that a method or a field belongs to.
    pub parameters: &'static [Item],
    /// Gives the name of the result's type.
    pub returns: fn() -> String,
    pub(crate) run: fn(&mut Call) -> Result<Value>,
}

impl Function {
    /// Gives the name with those of the parameters, as in `load(file, options)`.
    pub fn signature(&self) -> String {
        let names: Vec<_> = self.parameters.iter().map(|parameter| parameter.name).collect();
        format!("{}({})", self.name, names.join(", "))
    }

    /// Fails if `given` is more than the number of parameters.
    #[inline]
    pub fn check_argument_count(&self, given: usize) -> Result<()> {
        match self.parameters.len() {
            most if given <= most => Ok(()),
            0 => usage!("`{}` takes no arguments, but got {given}", self.signature()),
            1 => usage!("`{}` takes at most 1 argument, but got {given}", self.signature()),
            most => usage!("`{}` takes at most {most} arguments, but got {given}", self.signature()),
        }
    }
}

/// Holds one call of a function, while its code takes the arguments in order.
pub(crate) struct Call<'a> {
    pub catalog: &'a Catalog,
    pub context: &'a Context,
    function: &'a Function,
    arguments: std::slice::IterMut<'a, Value>,
    /// The number of parameters whose arguments have been taken.
    taken: usize,
}

impl Call<'_> {
    /// Takes the object of a method or a field, which comes before the arguments.
    #[inline]
    pub fn take_object<T: FromValue>(&mut self) -> Result<T> {
        T::from_value(self.arguments.next().map(std::mem::take).unwrap_or_default())
    }

    /// Fails if there are too many arguments. The object must have been taken.
    #[inline]
    pub fn check_argument_count(&self) -> Result<()> {
        self.function.check_argument_count(self.arguments.len())
    }

    /// Takes the argument for the next parameter.
    #[inline]
    pub fn take_argument<T: FromValue>(&mut self) -> Result<T> {
        let function = self.function;
        let name = function.parameters[self.taken].name;
        self.taken += 1;
        let value = match self.arguments.next() {
            Some(given) => std::mem::take(given),
            None if T::OPTIONAL => Value::Nil,
            None => return usage!("`{}` is missing its argument `{name}`", function.signature()),
        };
        T::from_value(value).map_err(|error| error.within(|| format!("the argument `{name}` of `{}`", function.name)))
    }
}

/// Lists all that an API has, in the order of its reference.
pub struct Catalog {
    /// Gives an owner's functions, in the lists that the `functions!` macro has declared.
    pub(crate) lists: fn(Owner) -> &'static [&'static [Function]],
    /// The descriptions of the tables that the API declares, such as tables of options.
    pub tables: &'static [Table],
}

impl Catalog {
    /// Lists the functions of `ks`, or the methods and fields of a class.
    pub fn members(&self, owner: Owner) -> impl Iterator<Item = &'static Function> + Clone + use<> {
        (self.lists)(owner).iter().copied().flatten()
    }

    /// Finds a function, a method or a field. The error suggests a similar name.
    pub fn member(&self, owner: Owner, name: &str) -> Result<&'static Function> {
        self.members(owner).find(|member| member.name == name).ok_or_else(|| self.no_such_member(owner, name))
    }

    /// Makes the error for a name that is none of an owner's members.
    pub fn no_such_member(&self, owner: Owner, name: &str) -> Error {
        let hint = match owner {
            Owner::Class(Class::Tensor | Class::Buffer) if name.parse::<f64>().is_ok() => {
                ": read an element with the tensor's `get`".to_owned()
            }
            _ => suggestion(name, self.members(owner).map(|member| member.name)),
        };
        Error::Usage(match owner {
            Owner::Class(class) => format!("a {} has no `{name}`{hint}", class.name()),
            Owner::Ks => format!("`ks` has no `{name}`{hint}"),
        })
    }

    /// Calls a function, which takes the values out of `arguments`. For a method or a field, the first value is the
    /// object that it belongs to.
    #[inline]
    pub fn call(&self, function: &Function, context: &Context, arguments: &mut [Value]) -> Result<Value> {
        if let Some(test_run) = context.test_run()
            && !matches!(function.name, "test" | "here")
        {
            test_run.note_reaching_out();
        }
        (function.run)(&mut Call { catalog: self, context, function, arguments: arguments.iter_mut(), taken: 0 })
    }

    /// Converts a script's value to JSON, in which an object is a table of its fields.
    pub(crate) fn to_json(&self, context: &Context, value: Value) -> Result<Json> {
        json::to_json(value, &|object: &Object| {
            let read = |field: &Function| {
                let value = self.call(field, context, &mut [Value::Object(object.clone())])?;
                Ok((Rc::from(field.name), value))
            };
            self.members(Owner::Class(object.class())).filter(|member| member.is_field).map(read).collect()
        })
    }
}
