//! What a case of `kscript exec` records besides the fields of every case: its end, and its use of vector code.

use kscript_text::counted;
use serde::{Deserialize, Serialize};

const SIGPIPE: u8 = 13;

/// Says how a run has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "end", rename_all = "lowercase")]
pub enum End {
    /// The run is still going on, or kscript was killed before it could record the end.
    #[default]
    Unfinished,
    Exit {
        code: u8,
    },
    Signal {
        signal: u8,
    },
    /// The program could not be run to its end, or the set-up script has failed.
    Error,
}

impl End {
    /// Says whether only the test runner can tell if this end is a failure. It may expect any exit code, and it may
    /// stop reading the program's output.
    pub(crate) fn is_for_the_runner_to_judge(self) -> bool {
        matches!(self, Self::Exit { .. } | Self::Signal { signal: SIGPIPE })
    }
}

/// Describes the vector functions of one executable or library.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct VectorFile {
    pub file: String,
    pub count: usize,
    /// These are the names of the first few functions.
    pub functions: Vec<String>,
    pub ran: bool,
}

impl VectorFile {
    /// Words the warning that no function has run. `who` is its subject, such as "the program".
    pub fn warning(&self, who: &str) -> String {
        let names = self.functions.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        let more = if self.count > self.functions.len() { ", ..." } else { "" };
        let functions = counted(self.count, "vector function");
        format!(
            "`{}` has {functions} ({names}{more}), but {who} ran none: check `-cpu`, and how the code detects the \
             processor's features",
            self.file
        )
    }
}

/// Holds what a case of `kscript exec` has besides the fields of every case.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Execution {
    #[serde(flatten)]
    pub(crate) end: End,
    /// This says whether any check was on.
    pub(crate) checked: bool,
    pub(crate) vector_code: Vec<VectorFile>,
}

impl Execution {
    pub(crate) fn has_run_vector_code(&self) -> bool {
        self.vector_code.iter().any(|file| file.ran)
    }
}
