//! Finds the modules that a script imports.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::rc::Rc;

use kscript_api::io::read_script;
use rhai::{Engine, EvalAltResult, Module, Position, Scope};

use crate::errors::RhaiError;

/// Looks for modules in the folder of one script, and reads them as scripts are read.
pub(crate) struct ModulesBeside(pub PathBuf);

fn evaluate(engine: &Engine, name: &str, text: &str) -> Result<Module, RhaiError> {
    let mut ast = engine.compile(text)?;
    Module::eval_ast_as_new(Scope::new(), ast.set_source(name), engine)
}

impl rhai::ModuleResolver for ModulesBeside {
    fn resolve(
        &self,
        engine: &Engine,
        _: Option<&str>,
        name: &str,
        position: Position,
    ) -> Result<Rc<Module>, RhaiError> {
        let text = read_script(&self.0.with_file_name(name).with_extension("rhai"));
        let text = text.map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => EvalAltResult::ErrorModuleNotFound(name.to_owned(), position),
            _ => EvalAltResult::ErrorRuntime(format!("cannot read the module `{name}`: {cause}").into(), position),
        })?;
        match evaluate(engine, name, &text) {
            Ok(module) => Ok(Rc::new(module)),
            Err(cause) => Err(EvalAltResult::ErrorInModule(name.to_owned(), cause, position).into()),
        }
    }
}
