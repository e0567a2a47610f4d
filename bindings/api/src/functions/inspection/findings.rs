//! Declares the functions that list and allow what the checks have found.

use crate::declare::{functions, options, record};
use crate::functions::records::finding::FindingRecord;
use crate::session::Session;
use crate::usage;

options! {
    /// Says which findings are listed.
    struct FindingOptions = "finding options" {
        /// Also lists the findings that `dbg:allow` has accepted.
        allowed: bool,
    }
}

record! {
    /// Describes one of the toolchain's libraries that the program was linked with.
    struct LibraryRecord = "library" {
        /// Names the library, as in `the C library`.
        name: String,
        /// Counts the bytes of the library's code that the program has.
        bytes: u64,
    }
}

functions! { DEBUGGER, (dbg: Session);
    /// Lists what the checks have found so far, in order. It needs the load option `checks`.
    fn findings(options: Option<FindingOptions>) -> Vec<FindingRecord> {
        let lists_allowed = options.and_then(|options| options.allowed).unwrap_or(false);
        dbg.debugger().require_simulator("checking")?;
        let findings = dbg.debugger().findings()?;
        Ok(findings.iter().filter(|finding| lists_allowed || finding.allowed.is_none()).map(Into::into).collect())
    }

    /// Lists the parts of the program that are not the user's code. The checks
    /// [take those to be right](../checks/overview.md#whose-code-is-checked).
    fn libraries() -> Vec<LibraryRecord> {
        let libraries = dbg.debugger().libraries();
        Ok(libraries.into_iter().map(|(name, bytes)| LibraryRecord { name: name.to_owned(), bytes }).collect())
    }

    /// Accepts a kind of finding or stop at one place, so that it stops no run and fails no test. `kind` is a kind of
    /// finding, or one of the stops `assert`, `fault`, `deadlock` and `budget`. In a test case it may also be `exit`,
    /// for an exit code that is not 0, or `unfinished`, for a launch that does not end. `where` is a function, a file,
    /// `file:line`, a shared library's file name, or `"*"` for anywhere. It matches if any frame of the finding, or of
    /// its `other`, is there.
    fn allow(kind: String, r#where: String, reason: String) -> () {
        if reason.trim().is_empty() {
            return usage!("give the reason why this is allowed");
        }
        Ok(dbg.debugger().allow(&kind, &r#where, reason)?)
    }
}
