//! The Rhai adapter: sets up an engine with the API, and runs a script in it.
// Rhai marks `on_var` and stored contexts as deprecated to say that they may change, not that they will go.
#![allow(deprecated)]

mod errors;
mod modules;
mod watched;

use std::any::TypeId;
use std::cell::{Cell, OnceCell};
use std::rc::{Rc, Weak};

use kscript_debugger::Number;
use rhai::{
    Dynamic, Engine, EvalAltResult, FnPtr, FuncRegistration, Module, NativeCallContext, NativeCallContextStore,
    RhaiFunc, Scope,
};

use crate::copies::Copies;
use crate::declare::Function;
use crate::error::{Error, INTERRUPTED, Result, usage};
use crate::failure::Position;
use crate::host::Host;
use crate::object::{Class, Object};
use crate::printed::{self, Stream};
use crate::unread::Watched;
use crate::value::{Callback, Fields, MAX_DEPTH, Value};
use crate::{Ending, Failure, Session, api};
use errors::explain;
use modules::Beside;
use watched::WatchedMap;

type Raised = Box<EvalAltResult>;

/// Each function is registered for up to this many arguments, so that a wrong count gets the API's own message.
const MAX_ARGUMENTS: usize = 7;
/// For Rhai's own calls, for expressions, and for callbacks within callbacks.
const MAX_CALL_DEPTH: usize = 1000;
const MAX_EXPRESSION_DEPTH: usize = 256;
const MAX_CALLBACK_DEPTH: usize = 16;
/// A closure may capture itself.
const MAX_CAPTURE_DEPTH: usize = 4;

struct Adapter {
    host: Host,
    engine: OnceCell<Engine>,
    callback_depth: Cell<usize>,
}

struct RhaiCallback {
    adapter: Weak<Adapter>,
    function: FnPtr,
    /// The script's functions, constants and imports, as they were where it was handed over.
    context: NativeCallContextStore,
}

/// Adds the variables that a closure shares, and those of the closures in them, each with its value now.
fn captures(function: &FnPtr, depth: usize, found: &mut Vec<(Dynamic, Dynamic)>) {
    for variable in function.iter_curry().filter(|variable| variable.is_shared() && !variable.is_locked()) {
        let value = variable.flatten_clone();
        if let Some(inner) = value.read_lock::<FnPtr>().filter(|_| depth < MAX_CAPTURE_DEPTH) {
            captures(&inner, depth + 1, found);
        }
        found.push((variable.clone(), value));
    }
}

impl Callback for RhaiCallback {
    /// All the passes of a `for` share one variable.
    fn remember(&self) -> Box<dyn Fn()> {
        let mut found = Vec::new();
        captures(&self.function, 0, &mut found);
        Box::new(move || {
            for (mut variable, value) in found.clone() {
                variable.write_lock::<Dynamic>().into_iter().for_each(|mut shared| *shared = value.clone());
            }
        })
    }

    fn call(&self, argument: Value) -> Result<Value> {
        let adapter = self.adapter.upgrade();
        let Some((adapter, engine)) = adapter.as_ref().and_then(|adapter| Some((adapter, adapter.engine.get()?)))
        else {
            return usage!("the script that made this callback has ended");
        };
        let context = self.context.create_context(engine);
        let depth = adapter.callback_depth.get();
        if depth == MAX_CALLBACK_DEPTH {
            return usage!("callbacks nest more than {MAX_CALLBACK_DEPTH} deep");
        }
        adapter.callback_depth.set(depth + 1);
        let does_not_fit = |result: &std::result::Result<Dynamic, Raised>| matches!(result.as_ref().map_err(|error| &**error), Err(EvalAltResult::ErrorFunctionNotFound(name, _)) if name.starts_with(self.function.fn_name()));
        let mut result = self.function.call_raw(&context, None, [export(argument)]);
        // As in Lua, a callback need not name an argument that it does not use.
        if does_not_fit(&result) {
            result = self.function.call_raw(&context, None, []);
        }
        adapter.callback_depth.set(depth);
        if does_not_fit(&result) {
            return usage!("a callback must be a function of the script that takes one argument, or none");
        }
        adapter.import(&context, result.map_err(|error| adapter.caught(error))?, 0)
    }
}

/// Lua cannot hold nothing under a key, so neither language does.
fn export_fields(fields: Fields) -> rhai::Map {
    let present = fields.into_iter().filter(|(_, value)| !matches!(value, Value::Nil));
    present.map(|(key, value)| ((&*key).into(), export(value))).collect()
}

fn export(value: Value) -> Dynamic {
    match value {
        Value::Nil | Value::Function(_) => Dynamic::UNIT,
        Value::Boolean(value) => value.into(),
        Value::Number(Number::Integer(value)) => value.into(),
        Value::Number(Number::Float(value)) => value.into(),
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => Dynamic::from_blob(bytes),
        Value::List(items) => Dynamic::from_array(items.into_iter().map(export).collect()),
        Value::Table(fields) => Dynamic::from_map(export_fields(fields)),
        Value::Watched(Watched { fields, notice }) => {
            Dynamic::from(WatchedMap { fields: export_fields(fields), notice })
        }
        Value::Object(object) => Dynamic::from(object),
    }
}

/// Rhai copies arrays and maps itself, so only strings can be shared.
fn weigh(value: &Dynamic, copies: &mut Copies, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        Err(Error::too_deep())
    } else if let Ok(text) = value.as_immutable_string_ref() {
        copies.weigh_string(text.as_bytes()).map(drop)
    } else if let Ok(items) = value.as_array_ref() {
        items.iter().try_for_each(|item| weigh(item, copies, depth + 1))
    } else if let Ok(fields) = value.as_map_ref() {
        fields.values().try_for_each(|field| weigh(field, copies, depth + 1))
    } else {
        Ok(())
    }
}

fn stack_address() -> usize {
    let here = 0u8;
    std::ptr::from_ref(std::hint::black_box(&here)).addr()
}

fn raise(error: Error, position: rhai::Position) -> Raised {
    match error {
        Error::Exit(code) => EvalAltResult::ErrorTerminated(Dynamic::from(Exit(code)), position).into(),
        Error::Raised(raised, failure) => match raised.downcast::<EvalAltResult>() {
            Ok(raised) => EvalAltResult::ErrorInFunctionCall(String::new(), String::new(), raised, position).into(),
            Err(_) => EvalAltResult::ErrorRuntime(failure.message.into(), position).into(),
        },
        other => EvalAltResult::ErrorRuntime(other.to_string().into(), position).into(),
    }
}

#[derive(Clone)]
struct Exit(u8);

impl Adapter {
    fn import(self: &Rc<Self>, context: &NativeCallContext, value: Dynamic, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(Error::too_deep());
        }
        let value = value.flatten();
        if depth == 0 && (value.is_array() || value.is_map()) {
            weigh(&value, &mut Copies::default(), 0)?;
        }
        Ok(match value.type_id() {
            id if id == TypeId::of::<Object>() => Value::Object(value.cast()),
            _ if value.is_unit() => Value::Nil,
            _ if value.is_bool() => Value::Boolean(value.cast()),
            _ if value.is_int() => Value::Number(Number::Integer(value.cast())),
            _ if value.is_float() => Value::Number(Number::Float(value.cast())),
            _ if let Ok(text) = value.as_immutable_string_ref() => Value::Text(text.as_str().to_owned()),
            _ if value.is_char() => Value::Text(value.to_string()),
            _ if value.is_blob() => Value::from_bytes(value.cast()),
            _ if value.is_fnptr() => Value::Function(Rc::new(RhaiCallback {
                adapter: Rc::downgrade(self),
                function: value.cast(),
                // It is called from wherever the script then is, and not from here.
                context: NativeCallContextStore { pos: rhai::Position::NONE, ..context.store_data() },
            })),
            _ if value.is_array() => Value::List(
                value
                    .cast::<rhai::Array>()
                    .into_iter()
                    .map(|item| self.import(context, item, depth + 1))
                    .collect::<Result<_>>()?,
            ),
            _ if value.is_map() => Value::Table(self.import_fields(context, value.cast(), depth + 1)?),
            _ if value.is::<WatchedMap>() => {
                let WatchedMap { fields, notice } = value.cast();
                Value::Watched(Watched { fields: self.import_fields(context, fields, depth + 1)?, notice })
            }
            _ => return usage!("kscript cannot take a Rhai {}", value.type_name()),
        })
    }

    fn import_fields(self: &Rc<Self>, context: &NativeCallContext, map: rhai::Map, depth: usize) -> Result<Fields> {
        map.into_iter().map(|(key, item)| Ok((key.as_str().into(), self.import(context, item, depth)?))).collect()
    }

    /// The line of a call of the API.
    fn position(&self, context: &NativeCallContext) -> Option<Position> {
        let file = match context.call_source() {
            Some(module) => self.module_file(module),
            None => self.host.script.to_string_lossy().into_owned(),
        };
        Some(Position { file, line: context.call_position().line()? })
    }

    /// An error from the script, with the place where it began and the calls that led there.
    fn caught(&self, error: Raised) -> Error {
        let (mut inner, mut trace, mut file) = (&*error, Vec::new(), self.host.script.to_string_lossy().into_owned());
        loop {
            trace.extend(inner.position().line().map(|line| Position { file: file.clone(), line }));
            (inner, file) = match inner {
                EvalAltResult::ErrorInModule(path, cause, _) => (cause, self.module_file(path)),
                EvalAltResult::ErrorInFunctionCall(_, source, cause, _) if !source.is_empty() => {
                    (cause, self.module_file(source))
                }
                EvalAltResult::ErrorInFunctionCall(_, _, cause, _) => (cause, file),
                _ => break,
            };
        }
        trace.reverse();
        trace.dedup();
        let message = match inner {
            EvalAltResult::ErrorTerminated(exit, _) if exit.is::<Exit>() => {
                return Error::Exit(exit.clone_cast::<Exit>().0);
            }
            EvalAltResult::ErrorTerminated(cause, _) if cause.is_string() => cause.to_string(),
            EvalAltResult::ErrorTerminated(..) => INTERRUPTED.to_owned(),
            EvalAltResult::ErrorRuntime(value, _) => value.to_string(),
            other => explain(other),
        };
        Error::Raised(error, Box::new(Failure { message, trace }))
    }

    fn module_file(&self, path: &str) -> String {
        self.host.script.with_file_name(path).with_extension("rhai").to_string_lossy().into_owned()
    }

    fn call(
        self: &Rc<Self>,
        context: &NativeCallContext,
        function: &Function,
        arguments: &mut [&mut Dynamic],
    ) -> Result<Value> {
        let mut values = arguments
            .iter()
            .map(|argument| self.import(context, argument.flatten_clone(), 0))
            .collect::<Result<Vec<_>>>()?;
        let result = function.call(&self.host, &mut values)?;
        if let Value::Watched(watched) = &result {
            watched.notice.locate(|| self.position(context).into_iter().collect());
        }
        Ok(result)
    }
}

/// What `type_of` says of every object of the API.
const OBJECT: &str = "kscript object";

fn native(
    adapter: &Rc<Adapter>,
    run: impl Fn(&Rc<Adapter>, &NativeCallContext, &mut [&mut Dynamic]) -> Result<Value> + 'static,
) -> RhaiFunc {
    let adapter = Rc::downgrade(adapter);
    let func = Rc::new(move |context: Option<NativeCallContext>, arguments: &mut [&mut Dynamic]| {
        let Some((adapter, context)) = adapter.upgrade().zip(context) else { return Ok(Dynamic::UNIT) };
        run(&adapter, &context, arguments).map(export).map_err(|error| raise(error, context.call_position()))
    });
    RhaiFunc::Method { func, has_context: true, is_pure: true, is_volatile: true }
}

fn class_of(object: &Dynamic) -> Option<Class> {
    object.read_lock::<Object>().map(|object| object.class())
}

fn member(class: Option<Class>, name: &str, is_field: bool) -> Result<&'static Function> {
    match api::members(class).find(|member| member.name() == name) {
        Some(member) if member.is_field == is_field => Ok(member),
        Some(member) if is_field => usage!("`{name}` is a method: call it as `{}`", member.signature()),
        Some(_) => usage!("`{name}` is a field, so it takes no parentheses"),
        None => api::unknown(class, name),
    }
}

fn engine(adapter: &Rc<Adapter>) -> Engine {
    let (mut ks, mut methods) = (Module::new(), Module::new());
    let (any, object) = (TypeId::of::<Dynamic>(), TypeId::of::<Object>());
    for count in 0..=MAX_ARGUMENTS {
        for function in api::members(None) {
            let run = native(adapter, |adapter, context, arguments| adapter.call(context, function, arguments));
            FuncRegistration::new(function.name()).set_into_module_raw(&mut ks, vec![any; count], run);
        }
        for name in Class::ALL.iter().flat_map(|&class| api::members(Some(class))).map(Function::name) {
            let last = Cell::new(None);
            let run = native(adapter, move |adapter, context, arguments| {
                let (class, known) = (class_of(arguments[0]), last.get());
                let method = match known {
                    Some((same, method)) if same == class => method,
                    _ => member(class, name, false)?,
                };
                last.set(Some((class, method)));
                adapter.call(context, method, arguments)
            });
            FuncRegistration::new(name).set_into_module_raw(
                &mut methods,
                [vec![object], vec![any; count]].concat(),
                run,
            );
        }
    }
    // Rhai turns a property that has no getter into an index, so this one function serves every field.
    let field = native(adapter, |adapter, context, arguments| {
        adapter.call(context, member(class_of(arguments[0]), &arguments[1].to_string(), true)?, &mut arguments[..1])
    });
    FuncRegistration::new_index_getter().set_into_module_raw(&mut methods, [object, any], field);

    let mut engine = Engine::new();
    engine
        .register_type_with_name::<Object>(OBJECT)
        .register_static_module("ks", ks.into())
        .register_global_module(methods.into());
    engine
        .register_fn("to_string", |object: &mut Object| object.to_string())
        .register_fn("to_debug", |object: &mut Object| object.to_string());
    watched::register(&mut engine);
    engine.set_max_call_levels(MAX_CALL_DEPTH).set_max_expr_depths(MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_DEPTH);
    engine.set_module_resolver(Beside(adapter.host.script.clone()));
    engine.on_print(|text| printed::write(Stream::Output, format!("{text}\n").as_bytes()));
    engine.on_debug(|text, _, _| printed::write(Stream::Error, format!("{text}\n").as_bytes()));
    if adapter.host.trial.is_some() {
        // Rhai's own would end the script as a success, without the tests that follow.
        let refuse = || -> std::result::Result<(), Raised> { Err("a script with tests cannot `exit`".into()) };
        engine.register_fn("exit", refuse).register_fn("exit", move |_: Dynamic| refuse());
    } else {
        // Rhai's own would drop the code, so `exit(1)` would count as a success.
        engine.register_fn("exit", |context: NativeCallContext, code: i64| -> std::result::Result<(), Raised> {
            let error =
                u8::try_from(code).map_or_else(|_| Error::Usage("an exit code is from 0 to 255".into()), Error::Exit);
            Err(raise(error, context.call_position()))
        });
    }
    let (interrupt, prints) = (adapter.host.interrupt.clone(), !printed::is_kept());
    let top = stack_address();
    engine.on_progress(move |_| {
        if top.abs_diff(stack_address()) > crate::STACK_SIZE / 4 * 3 {
            return Some("stack overflow: the calls nest too deeply".into());
        }
        let ends = prints && printed::is_lost() || interrupt.as_ref().is_some_and(|interrupt| interrupt.ends_script(1));
        ends.then_some(Dynamic::UNIT)
    });
    // A closure that captures a debugger shares the variable, which `dbg.resume()` would keep locked while the
    // closure runs. Handing out a copy of the handle leaves the variable free.
    engine.on_var(|name, _, context| {
        let shared = context.scope().get(name).filter(|value| value.is_shared());
        let object = shared.and_then(|value| Some(value.read_lock::<Object>()?.clone()));
        Ok(object.filter(|object| object.class() == Class::Debugger).map(Dynamic::from))
    });
    engine
}

/// A script's callbacks work for as long as this is kept.
pub(crate) struct Rhai(Rc<Adapter>);

impl Rhai {
    pub fn new(host: Host) -> Self {
        Self(Rc::new(Adapter { host, engine: OnceCell::new(), callback_depth: Cell::new(0) }))
    }

    pub fn run(&self, text: &str, dbg: Option<Session>) -> std::result::Result<(), Ending> {
        let engine = self.0.engine.get_or_init(|| engine(&self.0));
        let ast = engine.compile(text).map_err(|error| self.0.caught(error.into()))?;
        let mut scope = Scope::new();
        if let Some(session) = dbg {
            scope.push("dbg", Object::Debugger(session));
        }
        Ok(engine.run_ast_with_scope(&mut scope, &ast).map_err(|error| self.0.caught(error))?)
    }
}
