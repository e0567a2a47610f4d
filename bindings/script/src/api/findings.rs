//! What the checks have found.

use kscript_debugger::{Address, Caller, Finding, Kind, Kinds, Spot, suggestion};

use crate::Session;
use crate::convert::{IntoValue, Typed, conversion};
use crate::error::{Result, usage};
use crate::host::Host;
use crate::value::Value;

conversion!(Kinds = "boolean or list of string", from "true, false or a list of kinds" {
    Value::Boolean(all) => if all { Kinds::ALL } else { Kinds::default() },
    list @ Value::List(_) => Vec::<String>::from_value(list)?.iter().map(|name| kind(name)).collect::<Result<_>>()?,
});

fn kind(name: &str) -> Result<Kind> {
    let names = Kind::NAMED.map(|(_, name)| name);
    Kind::named(name).map_or_else(|| usage!("`{name}` is none of {}{}", names.join(", "), suggestion(name, names)), Ok)
}

options! {
    /// Which findings are given.
    struct FindingOptions = "finding options" {
        /// Also those that `allow` has accepted.
        allowed: bool,
    }
}

record! {
    /// Something that a check found. The repeats and later symptoms of one bug are one finding, which describes the first.
    struct FindingRecord = "finding" {
        /// Such as `race`. [The checks](checks.md) lists them.
        kind: String,
        /// What happened to which element, and what would fix it. In `other`, what that place is.
        message: String,
        /// The core.
        core: u64,
        /// The innermost function outside `kscript.h` and the libraries.
        func: Option<String>,
        /// Its file.
        file: Option<String>,
        /// Its line.
        line: Option<u64>,
        /// The column in that line.
        column: Option<u64>,
        /// The instruction.
        pc: Address,
        /// The time just before that ran.
        time: u64,
        /// Innermost first.
        stack: Vec<CallerRecord>,
        /// How many instructions had it.
        count: u64,
        /// The other access, the transfer, the allocation or the `free`, or where an undefined value was born.
        other: Option<Box<FindingRecord>>,
        /// All of it as a compiler would show it. `other` has none.
        text: Option<String>,
        /// Where the file was found.
        path: Option<String>,
        /// The source around the line.
        excerpt: Option<ExcerptRecord>,
        /// The reason that it was allowed for.
        allowed: Option<String>,
        /// Findings that share one of these are the same bug, even in different runs. `other` has none.
        keys: Option<Vec<String>>,
    }
}

record! {
    /// A frame as it was.
    struct CallerRecord = "caller" {
        /// Its function.
        func: Option<String>,
        /// Its file.
        file: Option<String>,
        /// Its line.
        line: Option<u64>,
        /// Its next instruction.
        pc: Address,
    }
}

record! {
    /// A few lines of source.
    struct ExcerptRecord = "excerpt" {
        /// The number of the first.
        line: u64,
        /// Their text.
        lines: Vec<String>,
    }
}

record! {
    /// One of the toolchain's libraries.
    struct LibraryRecord = "library" {
        /// Such as `the C library`.
        name: String,
        /// How much code the program has of it.
        bytes: u64,
    }
}

impl Typed for Box<FindingRecord> {
    fn type_name() -> String {
        FindingRecord::type_name()
    }
}

impl IntoValue for Box<FindingRecord> {
    fn into_value(self) -> Value {
        (*self).into_value()
    }
}

fn at(finding: &Finding, message: &str, spot: &Spot) -> FindingRecord {
    let Caller { function, file, line, column, .. } = spot.frame();
    let caller =
        |Caller { function, file, line, pc, .. }| CallerRecord { func: function, file, line: line.map(u64::from), pc };
    let source = |(path, line, lines): (std::path::PathBuf, u32, _)| {
        (path.to_string_lossy().into_owned(), ExcerptRecord { line: line.into(), lines })
    };
    let (path, excerpt) = spot.source.clone().map(source).unzip();
    FindingRecord {
        kind: finding.kind.name().to_owned(),
        message: message.to_owned(),
        core: spot.core.0.into(),
        func: function,
        file,
        line: line.map(u64::from),
        column: column.map(u64::from),
        pc: spot.pc,
        time: spot.time.0,
        stack: spot.stack.iter().cloned().map(caller).collect(),
        count: finding.count,
        other: None,
        text: None,
        path,
        excerpt,
        allowed: None,
        keys: None,
    }
}

impl From<&Finding> for FindingRecord {
    fn from(finding: &Finding) -> Self {
        Self {
            other: finding.other.as_ref().map(|(what, spot)| at(finding, what, spot).into()),
            text: Some(finding.text()),
            allowed: finding.allowed.clone(),
            keys: Some(finding.keys.iter().map(ToString::to_string).collect()),
            ..at(finding, &finding.message, &finding.place)
        }
    }
}

/// As `ks.json` gives it.
pub(crate) fn finding_json(finding: &Finding) -> serde_json::Value {
    super::reports::json(&Host::default(), FindingRecord::from(finding).into_value()).unwrap_or_default()
}

functions! { DEBUGGER, (host, dbg: Session);
    /// What the checks have found so far, in order. It needs `checks` at load.
    fn findings(options: Option<FindingOptions>) -> Vec<FindingRecord> {
        let all = options.unwrap_or_default().allowed == Some(true);
        dbg.debugger().machine("checking")?;
        let findings = dbg.debugger().findings()?;
        Ok(findings.iter().filter(|finding| all || finding.allowed.is_none()).map(Into::into).collect())
    }

    /// The parts of the program that are not the user's code, which the checks [take to be right](checks.md#whose-code-is-checked).
    fn libraries() -> Vec<LibraryRecord> {
        Ok(dbg.debugger().libraries().into_iter().map(|(name, bytes)| LibraryRecord { name: name.to_owned(), bytes }).collect())
    }

    /// Accepts a kind of finding, or an `assert`, `fault`, `deadlock` or `budget` stop, if a frame of either of its places
    /// is in this function, file or `file:line`. A place of `"*"` is anywhere. It then stops no run and fails no test.
    /// The kinds `exit` and `unfinished` let a test case accept an exit code that is not 0, and a launch that does not end.
    fn allow(kind: String, r#where: String, reason: String) -> () {
        if reason.trim().is_empty() {
            return usage!("give the reason why this is allowed");
        }
        Ok(dbg.debugger().allow(&kind, &r#where, reason)?)
    }
}
