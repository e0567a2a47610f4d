//! Matches the editor's files with the source files that the program's debug information names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kscript_api::Session;
use kscript_debugger::{Debugger, printable};
use serde_json::{Value, json};

use crate::protocol::{Answer, Client, Fields, References, Result};

pub(crate) struct Sources {
    session: Session,
    client: Client,
    /// The editor's path for each of the program's files that it has named.
    editor_paths: HashMap<String, PathBuf>,
    /// The files that are not on disk, such as `kscript.h`. The editor asks for their text by number.
    virtual_files: References<String>,
}

impl Sources {
    pub fn new(session: Session, client: Client) -> Self {
        Self { session, client, editor_paths: HashMap::new(), virtual_files: References::new() }
    }

    /// Describes one of the program's files as the protocol's `Source`.
    pub fn describe(&mut self, file: &str) -> Value {
        let name = printable(file.rsplit('/').next().unwrap_or(file));
        let path = self.editor_paths.get(file).cloned().or_else(|| self.session.debugger().source_path(file));
        match path.as_deref().and_then(normalise) {
            Some(path) => json!({ "name": name, "path": self.client.editor_path(&path) }),
            None => {
                let reference = self.virtual_files.intern(file.to_owned());
                json!({ "name": name, "sourceReference": reference, "presentationHint": "deemphasize" })
            }
        }
    }

    /// Returns the program's name for the file that the protocol's `Source` describes.
    pub fn program_file(&mut self, source: &Value) -> Result<String> {
        if let Some(file) = source["sourceReference"].as_u64().and_then(|number| self.virtual_files.get(number)) {
            return Ok(file.clone());
        }
        let path = Client::parse_path(source.text("path")?);
        let file = best_match(&self.session.debugger(), &path)
            .ok_or_else(|| format!("`{}` is not one of the program's sources", path.display()))?;
        self.editor_paths.insert(file.clone(), path);
        Ok(file)
    }

    /// Answers `source` with a file's text. An older editor puts the file's reference directly in the arguments.
    pub fn text(&mut self, arguments: &Value) -> Answer {
        let source = if arguments["source"].is_object() { &arguments["source"] } else { arguments };
        let file = self.program_file(source)?;
        Ok(json!({ "content": self.session.debugger().source(&file)?.join("\n") }))
    }
}

/// Makes a path absolute and free of `..`, since an editor takes two spellings of one path for two files.
fn normalise(path: &Path) -> Option<PathBuf> {
    if path.iter().any(|part| part == "..") { path.canonicalize().ok() } else { std::path::absolute(path).ok() }
}

/// Finds the program's file that a path of the editor's stands for.
///
/// That is the very same file on disk, if the program has it. Otherwise the program may have been built elsewhere. Then
/// it is the file of that name which the debugger cannot find and whose path ends most like the editor's.
fn best_match(debugger: &Debugger, path: &Path) -> Option<String> {
    let real_path = path.canonicalize().ok();
    let mut candidates = debugger.source_files();
    candidates.retain(|file| {
        let name = Path::new(file).file_name();
        name == path.file_name() || real_path.as_ref().is_some_and(|real_path| name == real_path.file_name())
    });
    let real_path_of = |file: &str| debugger.source_path(file)?.canonicalize().ok();
    if real_path.is_some()
        && let Some(same) = candidates.iter().find(|file| real_path_of(file) == real_path)
    {
        return Some(same.clone());
    }
    candidates.retain(|file| debugger.source_path(file).is_none());
    candidates.into_iter().max_by_key(|file| common_suffix_length(Path::new(file), path))
}

/// Counts the components that two paths share at their ends.
fn common_suffix_length(a: &Path, b: &Path) -> usize {
    a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{crew, kernel_file};

    #[test]
    fn a_file_on_disk_is_known_by_its_path_and_not_by_its_name_alone() {
        let mut sources = Sources::new(crew(), Client::default());
        let source = json!({ "name": "crew.c", "path": kernel_file("crew.c") });
        let file = sources.program_file(&source).unwrap();
        assert_eq!(sources.describe(&file), source);
        assert!(sources.program_file(&json!({ "path": "elsewhere/crew.c" })).is_err());
    }

    #[test]
    fn a_file_that_is_not_on_disk_keeps_one_number() {
        let mut sources = Sources::new(crew(), Client::default());
        let source = sources.describe("gone/lost.c");
        assert_eq!((&source["name"], &source["sourceReference"]), (&json!("lost.c"), &json!(1)));
        assert_eq!(sources.describe("gone/lost.c"), source);
        assert_eq!(sources.program_file(&source).unwrap(), "gone/lost.c");
    }
}
