//! A scratch folder that stands for a user's project.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::common::{Ran, kscript, output, root, run};

/// Finds the file of this name among the subfolders of `tests/fixtures/verdicts`.
fn fixture(name: &str) -> PathBuf {
    let subfolders = fs::read_dir(root().join("tests/fixtures/verdicts")).unwrap();
    let mut found: Vec<_> =
        subfolders.map(|folder| folder.unwrap().path().join(name)).filter(|path| path.exists()).collect();
    assert_eq!(found.len(), 1, "there should be one fixture called `{name}`: {found:?}");
    found.remove(0)
}

pub struct Project(TempDir);

impl Project {
    /// Makes a project with copies of these files. Each is looked for in the subfolders of `tests/fixtures/verdicts`.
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
