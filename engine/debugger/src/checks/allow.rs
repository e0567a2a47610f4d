//! The findings and stops that a script intends.

use kscript_analysis::Kind;
use kscript_symbols::is_called;
use kscript_text::suggestion;

use super::{Caller, Found};
use crate::error::refuse;
use crate::places::function_name;
use crate::{Debugger, Reason, Result, Stop};

/// The stops that mean that something went wrong.
const MISHAPS: [Reason; 4] = [Reason::Assert, Reason::Fault, Reason::Deadlock, Reason::Budget];

/// The ways in which a launch fails a test case without such a stop: by its exit code, and by never ending.
const ENDINGS: [&str; 2] = ["exit", "unfinished"];

pub(super) struct Exception {
    /// Of a finding or a stop.
    kind: &'static str,
    place: Within,
    reason: String,
}

enum Within {
    Anywhere,
    File(String, Option<u32>),
    Function(String),
}

impl Within {
    fn has<'a>(&self, mut stack: impl Iterator<Item = &'a Caller>) -> bool {
        match self {
            Self::Anywhere => true,
            Self::File(file, line) => {
                stack.any(|caller| caller.file.as_ref() == Some(file) && (line.is_none() || caller.line == *line))
            }
            Self::Function(name) => {
                stack.filter_map(|caller| caller.function.as_ref()).any(|function| is_called(function, name))
            }
        }
    }
}

impl Debugger {
    /// `place` is a function, a file, a `file:line` or `*`. One that the program lacks is an error, since it would allow nothing.
    pub fn allow(&mut self, kind: &str, place: &str, reason: String) -> Result<()> {
        let mut names: Vec<_> = Kind::NAMED.into_iter().map(|(_, name)| name).chain([Kind::Unchecked.name()]).collect();
        names.extend(MISHAPS.map(Reason::name).into_iter().filter(|name| *name != Kind::Deadlock.name()));
        names.extend(ENDINGS);
        let Some(kind) = names.iter().find(|name| **name == kind) else {
            return refuse!("`{kind}` is none of {}{}", names.join(", "), suggestion(kind, &names));
        };
        let place = self.within(place.trim())?;
        self.exceptions.0.push(Exception { kind, place, reason });
        Ok(())
    }

    fn within(&self, place: &str) -> Result<Within> {
        let (file, line) = match place.rsplit_once(':').map(|(file, line)| (file, line.parse::<u32>())) {
            _ if place == "*" => return Ok(Within::Anywhere),
            Some((file, Ok(line))) => (file, Some(line)),
            _ => (place, None),
        };
        match self.symbols.source_file(&self.compiled_name(file)) {
            Ok(file) => {
                line.map(|line| self.symbols.line_sites(&file.name, line)).transpose()?;
                Ok(Within::File(file.name.clone(), line))
            }
            Err(unknown) if line.is_some() || place.contains('.') => Err(unknown.into()),
            Err(_) => Ok(self
                .symbols
                .function_sites(function_name(place))
                .map(|_| Within::Function(function_name(place).to_owned()))?),
        }
    }

    fn exception<'a>(
        &self,
        kinds: [Option<&str>; 2],
        stack: impl Iterator<Item = &'a Caller> + Clone,
    ) -> Option<String> {
        let mut fitting = self.exceptions.0.iter().filter(|exception| kinds.contains(&Some(exception.kind)));
        fitting.find(|exception| exception.place.has(stack.clone())).map(|exception| exception.reason.clone())
    }

    /// The reason for which this kind of finding, stop or ending is allowed in one of these frames, if it is.
    pub fn allowance(&self, kind: &str, stack: &[Caller]) -> Option<String> {
        self.exception([Some(kind), None], stack.iter())
    }

    pub(super) fn excuse(&self, Found { finding, stop, .. }: &Found) -> Option<String> {
        let stack = finding.place.stack.iter().chain(finding.other.iter().flat_map(|(_, spot)| &spot.stack));
        self.exception([Some(finding.kind.name()), stop.map(Reason::name)], stack)
    }

    /// Whether the stop that has just been made means that something went wrong, and was not allowed.
    pub fn is_mishap(&mut self, stop: &Stop) -> Result<bool> {
        if !MISHAPS.contains(&stop.reason) {
            return Ok(false);
        }
        let kinds = [Some(stop.reason.name()), stop.finding.as_ref().map(|finding| finding.kind.name())];
        let spot = self.spot(stop.core)?;
        Ok(self.exception(kinds, spot.stack.iter()).is_none())
    }
}
