//! What ends a whole run of tests or a whole sweep. The failure of one case is a verdict, and no error.

use std::io;
use std::path::PathBuf;

/// Says why there are no verdicts.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read `{}`: {cause}", .path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Script(#[from] kscript_api::Ending),
    /// A sweep's program, options or set-up script cannot be used, in a way that all its runs would share.
    #[error("{0}")]
    Refused(String),
    #[error("the host refused the memory or the thread for a worker ({0}): raise the limit, or lower `--jobs`")]
    Workers(io::Error),
    #[error("there are no results in `{}`: run the tests with `--results` and this folder's absolute path", .0.display())]
    NoResults(PathBuf),
    #[error("`{}` is damaged, or does not hold kscript's results: {cause}", .path.display())]
    DamagedResults { path: PathBuf, cause: String },
    #[error("no test was found: a script declares one with `ks.test`")]
    NoTest,
    #[error("no case is called `{name}`{hint}")]
    NoCase { name: String, hint: String },
}
