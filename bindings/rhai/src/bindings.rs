//! Registers the module `ks` and the objects' methods with an engine, from the API's declaration.
//!
//! All objects have one Rhai type. So a method is registered by its name alone, and finds its class when it is called.

use std::any::TypeId;
use std::cell::Cell;
use std::rc::Rc;

use kscript_api::declare::{Function, Owner};
use kscript_api::error::Result;
use kscript_api::value::{Class, Object, Value};
use kscript_api::{API, Context, usage};
use rhai::{Dynamic, Engine, FuncRegistration, Module, NativeCallContext, RhaiFunc};

use crate::errors::Errors;
use crate::explain::OBJECT_TYPE;
use crate::values::{Importer, export};

/// Each function is registered for up to this many arguments, so that a wrong count gets the API's own message.
const MAX_ARGUMENTS: usize = 7;

/// Holds what the registered functions of one engine share.
pub(crate) struct Bindings {
    context: Context,
    importer: Rc<Importer>,
    errors: Rc<Errors>,
}

/// Gives the class of the object that a method or a field is used on.
fn owner_of(object: &Dynamic) -> Owner {
    object.read_lock::<Object>().map_or(Owner::Ks, |object| Owner::Class(object.class()))
}

fn find_method(owner: Owner, name: &str) -> Result<&'static Function> {
    let member = API.member(owner, name)?;
    if member.is_field { usage!("`{name}` is a field, so it takes no parentheses") } else { Ok(member) }
}

fn find_field(owner: Owner, name: &str) -> Result<&'static Function> {
    let member = API.member(owner, name)?;
    if member.is_field { Ok(member) } else { usage!("`{name}` is a method: call it as `{}`", member.signature()) }
}

impl Bindings {
    pub fn new(context: Context, importer: Rc<Importer>, errors: Rc<Errors>) -> Rc<Self> {
        Rc::new(Self { context, importer, errors })
    }

    /// Registers all that the API has.
    pub fn install(self: &Rc<Self>, engine: &mut Engine) {
        engine
            .register_type_with_name::<Object>(OBJECT_TYPE)
            .register_static_module("ks", self.functions().into())
            .register_global_module(self.members().into())
            .register_fn("to_string", |object: &mut Object| object.to_string())
            .register_fn("to_debug", |object: &mut Object| object.to_string());
    }

    /// Makes the module `ks`.
    fn functions(self: &Rc<Self>) -> Module {
        let mut module = Module::new();
        for function in API.members(Owner::Ks) {
            let run = self.wrap(|bindings, call, arguments| bindings.call(call, function, arguments));
            for count in 0..=MAX_ARGUMENTS {
                let types = vec![TypeId::of::<Dynamic>(); count];
                FuncRegistration::new(function.name).set_into_module_raw(&mut module, types, run.clone());
            }
        }
        module
    }

    /// Makes the module that has the methods and fields of all the classes.
    fn members(self: &Rc<Self>) -> Module {
        let mut module = Module::new();
        let (object, any) = (TypeId::of::<Object>(), TypeId::of::<Dynamic>());
        for name in Class::ALL.iter().flat_map(|&class| API.members(Owner::Class(class))).map(|member| member.name) {
            // A name is nearly always used on the same class as last time, so that class's method is cached.
            let cached = Cell::new(None);
            let run = self.wrap(move |bindings, call, arguments| {
                let owner = owner_of(arguments[0]);
                let method = match cached.get() {
                    Some((cached_owner, method)) if cached_owner == owner => method,
                    _ => find_method(owner, name)?,
                };
                cached.set(Some((owner, method)));
                bindings.call(call, method, arguments)
            });
            for count in 0..=MAX_ARGUMENTS {
                let types = [vec![object], vec![any; count]].concat();
                FuncRegistration::new(name).set_into_module_raw(&mut module, types, run.clone());
            }
        }
        // Rhai turns a property that has no getter into an index, so this one function serves every field.
        let read_field = self.wrap(|bindings, call, arguments| {
            let field = find_field(owner_of(arguments[0]), &arguments[1].to_string())?;
            bindings.call(call, field, &mut arguments[..1])
        });
        FuncRegistration::new_index_getter().set_into_module_raw(&mut module, [object, any], read_field);
        module
    }

    /// Makes a function for Rhai to call, which converts the result or the error of `run`.
    fn wrap(
        self: &Rc<Self>,
        run: impl Fn(&Self, &NativeCallContext, &mut [&mut Dynamic]) -> Result<Value> + 'static,
    ) -> RhaiFunc {
        let bindings = self.clone();
        let func = Rc::new(move |call: Option<NativeCallContext>, arguments: &mut [&mut Dynamic]| {
            // With `has_context`, Rhai always passes one.
            let Some(call) = call else { return Ok(Dynamic::UNIT) };
            let result = run(&bindings, &call, arguments);
            result.map(export).map_err(|error| bindings.errors.to_rhai(error, call.call_position()))
        });
        RhaiFunc::Method { func, has_context: true, is_pure: true, is_volatile: true }
    }

    /// Calls one function of the API with a script's arguments.
    fn call(&self, call: &NativeCallContext, function: &Function, arguments: &mut [&mut Dynamic]) -> Result<Value> {
        let values = arguments.iter().map(|argument| self.importer.import(call, argument.flatten_clone()));
        let result = API.call(function, &self.context, &mut values.collect::<Result<Vec<_>>>()?)?;
        if let Value::Tracked(table) = &result {
            table.failure.locate(|| self.errors.call_position(call).into_iter().collect());
        }
        Ok(result)
    }
}
