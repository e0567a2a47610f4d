//! Writes snapshots in the cases' order, so that the workers have no say in what is stored.

use std::collections::HashMap;
use std::path::PathBuf;

use kscript_script::testing::{Case, Snapshot};
use kscript_script::write_whole;

#[derive(Default)]
pub(crate) struct Store {
    /// Each file's text, and the case that gave it.
    first: HashMap<PathBuf, (String, String)>,
    pub written: usize,
}

impl Store {
    pub fn put(&mut self, case: &Case, Snapshot { path, text, is_changed }: Snapshot) -> Result<(), String> {
        match self.first.get(&path) {
            Some((first, _)) if *first == text => return Ok(()),
            Some((_, other)) => return Err(format!("`{other}` has already given `{}` another value", path.display())),
            None if is_changed => {
                write_whole(&path, text.as_bytes())
                    .map_err(|cause| format!("cannot write `{}`: {cause}", path.display()))?;
                self.written += 1;
            }
            None => {}
        }
        self.first.insert(path, (text, case.name.clone()));
        Ok(())
    }
}
