//! Names one test case, in a form that can be sent to another process. This module must not know a script's values.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::any_path;

/// Names one run of a test's function, with one combination of its matrix's values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    /// This is the script that declares the test.
    #[serde(with = "any_path")]
    pub file: PathBuf,
    /// This is the name that was given to `ks.test`.
    pub test: String,
    /// This is the test's name with the parameters, as in `gemm[seed=1,vlen=128]`.
    pub name: String,
    pub parameters: Map<String, Json>,
    /// This is the index of the parameters among the matrix's combinations.
    pub(super) combination: usize,
    /// This is set if the script has many cases and changes nothing outside its interpreter as it declares them. Its
    /// cases can then start from copies of one run.
    #[serde(default)]
    pub shares_set_up: bool,
}

/// Writes a parameter's value as a case's name shows it: a string as it is, and anything else as JSON.
pub(super) fn label(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Case {
    pub fn new(file: PathBuf, test: &str, parameters: Map<String, Json>) -> Self {
        let labels: Vec<_> = parameters.iter().map(|(name, value)| format!("{name}={}", label(value))).collect();
        let name = if labels.is_empty() { test.to_owned() } else { format!("{test}[{}]", labels.join(",")) };
        Self { file, test: test.to_owned(), name, parameters, combination: 0, shares_set_up: false }
    }
}
