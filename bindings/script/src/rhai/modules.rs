//! What `import` finds.

use std::rc::Rc;

use rhai::{Engine, EvalAltResult, Module, Scope};

use super::Raised;

/// Finds modules beside this script, and reads them as scripts are read.
pub(super) struct Beside(pub std::path::PathBuf);

impl rhai::ModuleResolver for Beside {
    fn resolve(
        &self,
        engine: &Engine,
        _: Option<&str>,
        path: &str,
        position: rhai::Position,
    ) -> std::result::Result<Rc<Module>, Raised> {
        let text = crate::script::read(&self.0.with_file_name(path).with_extension("rhai"));
        let text = text.map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => EvalAltResult::ErrorModuleNotFound(path.to_owned(), position),
            _ => EvalAltResult::ErrorRuntime(format!("cannot read the module `{path}`: {cause}").into(), position),
        })?;
        let module = engine
            .compile(text)
            .map_err(Raised::from)
            .and_then(|mut ast| Module::eval_ast_as_new(Scope::new(), ast.set_source(path), engine));
        Ok(module.map_err(|cause| EvalAltResult::ErrorInModule(path.to_owned(), cause, position))?.into())
    }
}
