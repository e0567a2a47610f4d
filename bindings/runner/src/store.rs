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
    /// Writes none of a case's snapshots if one of them is in conflict.
    pub fn put(&mut self, case: &Case, snapshots: Vec<Snapshot>) -> Result<(), String> {
        for (index, Snapshot { path, text, .. }) in snapshots.iter().enumerate() {
            let own = snapshots[..index]
                .iter()
                .find(|earlier| earlier.path == *path)
                .map(|earlier| (&earlier.text, &case.name));
            let first = self.first.get(path).map(|(text, name)| (text, name)).or(own);
            if let Some((_, other)) = first.filter(|(first, _)| *first != text) {
                return Err(format!("`{other}` has already given `{}` another value", path.display()));
            }
        }
        for Snapshot { path, text, is_changed } in snapshots {
            if is_changed && !self.first.contains_key(&path) {
                write_whole(&path, text.as_bytes())
                    .map_err(|cause| format!("cannot write `{}`: {cause}", path.display()))?;
                self.written += 1;
            }
            self.first.entry(path).or_insert((text, case.name.clone()));
        }
        Ok(())
    }
}
