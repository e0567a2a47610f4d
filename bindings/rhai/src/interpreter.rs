//! Sets up a Rhai engine with the API and with kscript's limits, and runs a script in it.

use std::rc::Rc;

use kscript_api::error::Error;
use kscript_api::io::{self, Stream};
use kscript_api::value::{Class, Object};
use kscript_api::{Context, Ending, STACK_SIZE, Session};
use rhai::{Dynamic, Engine, NativeCallContext, Scope};

use crate::bindings::Bindings;
use crate::errors::{Errors, RhaiError};
use crate::explain::MAX_CALL_DEPTH;
use crate::modules::ModulesBeside;
use crate::tracked;
use crate::values::Importer;

/// A script's expressions may nest this deep.
const MAX_EXPRESSION_DEPTH: usize = 256;
/// A script may use this much of its thread's stack. The rest is for the functions of the API that it calls.
const MAX_STACK: usize = STACK_SIZE / 4 * 3;

/// Holds one Rhai engine that has the API. The script's callbacks work for as long as this is kept.
pub struct Interpreter {
    engine: Rc<Engine>,
    errors: Rc<Errors>,
}

/// Gives an address near the top of the stack.
fn stack_address() -> usize {
    let here = 0u8;
    std::ptr::from_ref(std::hint::black_box(&here)).addr()
}

/// Replaces Rhai's own `exit`, which would make a failure look like a success.
fn replace_exit(engine: &mut Engine, context: &Context, errors: Rc<Errors>) {
    if context.test_run().is_some() {
        // Rhai's own would end the script as a success, without the tests that follow.
        let refuse = || -> Result<(), RhaiError> { Err("a script with tests cannot `exit`".into()) };
        engine.register_fn("exit", refuse).register_fn("exit", move |_: Dynamic| refuse());
        return;
    }
    // Rhai's own would drop the code.
    engine.register_fn("exit", move |call: NativeCallContext, code: i64| -> Result<(), RhaiError> {
        let error =
            u8::try_from(code).map_or_else(|_| Error::Usage("an exit code is from 0 to 255".into()), Error::Exit);
        Err(errors.to_rhai(error, call.call_position()))
    });
}

/// Ends a script that has used up the stack, been interrupted, or lost its standard output.
fn watch_progress(engine: &mut Engine, context: &Context) {
    let interrupt = context.interrupt().cloned();
    let prints_directly = !io::is_intercepted();
    let stack_start = stack_address();
    engine.on_progress(move |_| {
        if stack_start.abs_diff(stack_address()) > MAX_STACK {
            return Some("stack overflow: the calls nest too deeply".into());
        }
        let must_end = (prints_directly && io::is_output_lost())
            || interrupt.as_ref().is_some_and(|interrupt| interrupt.should_end_script(1));
        must_end.then_some(Dynamic::UNIT)
    });
}

/// Lets a callback use the variable that holds its own debugger.
///
/// A closure shares the variables that it captures, and `dbg.resume()` would keep `dbg` locked while the closure runs.
/// So each use of such a variable gets a copy of the handle, which leaves the variable free.
fn unshare_debuggers(engine: &mut Engine) {
    engine.on_var(|name, _, context| {
        let shared = context.scope().get(name).filter(|value| value.is_shared());
        let object = shared.and_then(|value| Some(value.read_lock::<Object>()?.clone()));
        Ok(object.filter(|object| object.class() == Class::Debugger).map(Dynamic::from))
    });
}

impl Interpreter {
    /// Makes an engine for the context's script. It must be called on a thread with a stack of [`STACK_SIZE`].
    pub fn new(context: Context) -> Self {
        let errors = Rc::new(Errors::new(context.script().to_owned()));
        let engine = Rc::new_cyclic(|weak_engine| {
            let mut engine = Engine::new();
            let importer = Importer::new(weak_engine.clone(), errors.clone());
            Bindings::new(context.clone(), importer, errors.clone()).install(&mut engine);
            tracked::register(&mut engine);
            engine.set_max_call_levels(MAX_CALL_DEPTH).set_max_expr_depths(MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_DEPTH);
            engine.set_module_resolver(ModulesBeside(context.script().to_owned()));
            engine.on_print(|text| io::write(Stream::Output, format!("{text}\n").as_bytes()));
            engine.on_debug(|text, _, _| io::write(Stream::Error, format!("{text}\n").as_bytes()));
            replace_exit(&mut engine, &context, errors.clone());
            watch_progress(&mut engine, &context);
            unshare_debuggers(&mut engine);
            engine
        });
        Self { engine, errors }
    }

    /// Runs the text of the context's script. If there is a `dbg`, the script finds it under that name.
    pub fn run(&self, text: &str, dbg: Option<Session>) -> Result<(), Ending> {
        let ast = self.engine.compile(text).map_err(|error| self.errors.to_api(error.into()))?;
        let mut scope = Scope::new();
        if let Some(session) = dbg {
            scope.push("dbg", Object::Debugger(session));
        }
        Ok(self.engine.run_ast_with_scope(&mut scope, &ast).map_err(|error| self.errors.to_api(error))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a script, and gives how it ended and the failure that it left unread.
    fn run(text: &str) -> (Result<(), Ending>, Option<String>) {
        let context = Context::new("test.rhai".into(), Vec::new());
        let ended = Interpreter::new(context.clone()).run(text, None);
        (ended, context.pending_failures().close().map(|failure| failure.message))
    }

    #[test]
    fn an_error_has_the_line_where_it_began_and_then_its_caller() {
        let (Err(Ending::Failed(failure)), _) = run("fn f() {\n  ks::lod();\n}\nf();") else { panic!() };
        assert_eq!(failure.message, "`ks` has no `lod`; did you mean `load`?");
        assert_eq!(failure.trace.iter().map(|position| position.line).collect::<Vec<_>>(), [2, 4]);
    }

    #[test]
    fn a_map_that_a_callback_throws_comes_back_as_it_was() {
        let script = r#"try { ks::tensor("u8", 1, || throw #{ code: 7 }); } catch (caught) { ks::exit(caught.code); }"#;
        assert!(matches!(run(script).0, Err(Ending::Exit(7))));
    }

    #[test]
    fn rhais_own_exit_keeps_its_code() {
        assert!(matches!(run("try { exit(3); } catch { }").0, Err(Ending::Exit(3))));
    }

    #[test]
    fn a_failed_comparison_is_pending_until_a_field_is_read() {
        let compare = r#"let result = ks::compare(ks::tensor("u8", 1, 1), ks::tensor("u8", 1, 2));"#;
        assert!(run(compare).1.unwrap().starts_with("a comparison failed"));
        assert_eq!(run(&format!("{compare} ks::assert(result.first == 0);")).1, None);
    }
}
