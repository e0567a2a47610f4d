//! A scratch folder that stands for a user's project.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::common::{Ran, kscript, output, root, run};

pub struct Project(TempDir);

impl Project {
    /// A folder with copies of these files from `tests/fixtures/verdicts`.
    pub fn with(inputs: &[&str]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for name in inputs {
            project.write(name, fs::read(root().join("tests/fixtures/verdicts").join(name)).unwrap());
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
