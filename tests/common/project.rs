//! A scratch folder that stands for a user's project.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value as Json;
use tempfile::TempDir;

use super::{Ran, files_under, kscript, output, root, run};

/// Finds the file of this name in `tests/fixtures/verdicts` or `tests/fixtures/linux`, at any depth.
fn fixture(name: &str) -> PathBuf {
    let folders = ["verdicts", "linux"].map(|folder| root().join("tests/fixtures").join(folder));
    let mut found: Vec<_> =
        folders.iter().flat_map(|folder| files_under(folder)).filter(|path| path.ends_with(name)).collect();
    assert_eq!(found.len(), 1, "there should be one fixture called `{name}`: {found:?}");
    found.remove(0)
}

pub struct Project(TempDir);

impl Project {
    /// Makes a project with copies of these files. Each is found by its name, as [`fixture`] says.
    pub fn with(inputs: &[&str]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for name in inputs {
            project.write(name, fs::read(fixture(name)).unwrap());
        }
        project
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn json(&self, name: &str) -> Json {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// Runs kscript in the folder. Spaces separate the arguments.
    pub fn kscript(&self, arguments: &str) -> Ran {
        run(kscript().current_dir(self.folder()).args(arguments.split_whitespace()).stdin(Stdio::null()))
    }

    /// Runs an outside tool, such as a compiler, which must succeed without a warning. Spaces separate the words.
    pub fn tool(&self, command_line: &str) -> String {
        let mut words = command_line.split_whitespace();
        output(Command::new(words.next().unwrap()).args(words).current_dir(self.folder()))
    }
}
