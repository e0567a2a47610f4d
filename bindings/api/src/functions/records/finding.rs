//! A finding as a script gets it, which is also its form in every report.

use kscript_debugger::{Address, Caller, Finding, Spot};

use super::place::Place;
use crate::declare::record;
use crate::value::json::record_to_json;

record! {
    /// Describes a bug that a check found. The repeats and later symptoms of one bug make one finding, which describes
    /// the first of them.
    struct FindingRecord = "finding" {
        /// Names the kind of bug, such as `race`. [The checks](../checks/overview.md) lists the kinds.
        kind: String,
        /// Says what happened to which element, and what would fix it. In the nested record `other`, it is only a label
        /// for that place, such as "the other write".
        message: String,
        /// Gives the number of the core that it happened on.
        core: u64,
        /// Names the innermost function outside `kscript.h` and the libraries.
        func: Option<String>,
        /// Names that function's source file, as the compiler was given it.
        file: Option<String>,
        /// Gives the line in that file.
        line: Option<u64>,
        /// Gives the column in that line.
        column: Option<u64>,
        /// Gives the address of the instruction.
        pc: Address,
        /// Gives the time just before the instruction ran.
        time: u64,
        /// Lists the frames at that time, innermost first.
        stack: Vec<CallerRecord>,
        /// Counts how often the bug occurred. Each execution of an instruction counts once.
        count: u64,
        /// Describes the second place that is involved. That is the other access, the transfer, the allocation, the
        /// `free`, or the place where an undefined value arose.
        other: Option<Box<FindingRecord>>,
        /// Holds the whole finding as a compiler would print it. It is missing in `other`.
        text: Option<String>,
        /// Gives the path at which the source file was found on the host.
        path: Option<String>,
        /// Holds the source around the line.
        excerpt: Option<ExcerptRecord>,
        /// Gives the reason that was passed to `dbg:allow`, if that has accepted the finding.
        allowed: Option<String>,
        /// Names the googletest case that was running, as `--gtest_filter` would select it.
        test: Option<String>,
        /// Identifies the bug: findings that share one of these keys are the same bug, even in different runs. It is
        /// missing in `other`.
        keys: Option<Vec<String>>,
    }
}

record! {
    /// Describes one frame of a finding's stack, as it was at the time.
    struct CallerRecord = "caller" {
        /// Names the frame's function.
        func: Option<String>,
        /// Names the frame's source file.
        file: Option<String>,
        /// Gives the frame's line.
        line: Option<u64>,
        /// Gives the address of the frame's next instruction.
        pc: Address,
    }
}

record! {
    /// Holds a few lines of source.
    struct ExcerptRecord = "excerpt" {
        /// Gives the number of the first line.
        line: u64,
        /// Lists the text of each line.
        lines: Vec<String>,
    }
}

impl From<&Caller> for CallerRecord {
    fn from(caller: &Caller) -> Self {
        let Place { func, file, line } = Place::of_caller(caller);
        Self { func, file, line, pc: caller.pc }
    }
}

impl FindingRecord {
    /// Describes one of a finding's places, without the fields that only the whole finding has.
    fn of_place(finding: &Finding, message: &str, spot: &Spot) -> Self {
        let frame = spot.frame();
        let Place { func, file, line } = Place::of_caller(&frame);
        let (path, excerpt) = match spot.source.clone() {
            Some((path, first_line, lines)) => {
                (Some(path.to_string_lossy().into_owned()), Some(ExcerptRecord { line: first_line.into(), lines }))
            }
            None => (None, None),
        };
        Self {
            kind: finding.kind.name().to_owned(),
            message: message.to_owned(),
            core: spot.core.0.into(),
            func,
            file,
            line,
            column: frame.column.map(u64::from),
            pc: spot.pc,
            time: spot.time.0,
            stack: spot.stack.iter().map(CallerRecord::from).collect(),
            count: finding.count,
            other: None,
            text: None,
            path,
            excerpt,
            allowed: None,
            test: None,
            keys: None,
        }
    }
}

impl From<&Finding> for FindingRecord {
    fn from(finding: &Finding) -> Self {
        Self {
            other: finding.other.as_ref().map(|(what, spot)| Box::new(Self::of_place(finding, what, spot))),
            text: Some(finding.text()),
            allowed: finding.allowed.clone(),
            test: finding.test.clone(),
            keys: Some(finding.keys.iter().map(ToString::to_string).collect()),
            ..Self::of_place(finding, &finding.message, &finding.place)
        }
    }
}

/// Gives a finding as `ks.json` would, for a report.
pub fn finding_json(finding: &Finding) -> serde_json::Value {
    record_to_json(FindingRecord::from(finding))
}
