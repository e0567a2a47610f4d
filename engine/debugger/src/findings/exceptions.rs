//! The findings and stops that a script has allowed, by their kind and their place. A stop is known here only by its
//! name.

use std::path::Path;

use kscript_analysis::Kind;
use kscript_symbols::is_called;
use kscript_text::suggestion;

use super::finding::Caller;
use crate::error::{Result, refuse};
use crate::program::{Program, Programs, function_name};

/// A launch can also fail a test case without any stop: by its exit code, and by never ending.
const ENDINGS: [&str; 2] = ["exit", "unfinished"];

/// The code in which an exception applies. It is enough for one frame of a stack to be there.
enum Within {
    Anywhere,
    File {
        name: String,
        line: Option<u32>,
    },
    Function(String),
    /// The place is in code that may not have been loaded yet, so it is matched by its name alone. That is a
    /// function's, a shared library's, or the end of a source file's path.
    Named {
        name: String,
        line: Option<u32>,
    },
}

impl Within {
    /// Parses a function, a file, a `file:line` or `*`. One that the program lacks is an error, since it would allow
    /// nothing, unless more code may come with a library or another program.
    fn parse(program: &Program, place: &str) -> Result<Self> {
        if place == "*" {
            return Ok(Self::Anywhere);
        }
        let (file, line) = match place.rsplit_once(':') {
            Some((file, line)) if let Ok(line) = line.parse::<u32>() => (file, Some(line)),
            _ => (place, None),
        };
        if (program.is_dynamic() || program.host_options().is_whole_host) && !file.is_empty() {
            return Ok(Self::Named { name: file.trim_start_matches("./").to_owned(), line });
        }
        match program.sources().file(file) {
            Ok(file) => {
                if let Some(line) = line {
                    program.symbols().line_sites(&file.name, line)?;
                }
                Ok(Self::File { name: file.name.clone(), line })
            }
            Err(unknown_file) if line.is_some() || place.contains('.') => Err(unknown_file),
            Err(_) => {
                program.symbols().function_sites(function_name(place))?;
                Ok(Self::Function(function_name(place).to_owned()))
            }
        }
    }

    fn has<'a>(&self, mut stack: impl Iterator<Item = &'a Caller>) -> bool {
        match self {
            Self::Anywhere => true,
            Self::Named { name, line } => stack.any(|caller| {
                let is_in_file = caller
                    .file
                    .as_ref()
                    .is_some_and(|file| Path::new(file).ends_with(name) || Path::new(name).ends_with(file));
                // A library's name may be given without its version.
                let version = caller.library.as_ref().and_then(|library| library.strip_prefix(name));
                let is_in_library =
                    version.is_some_and(|rest| rest.is_empty() || name.contains(".so") && rest.starts_with('.'));
                let is_in_function =
                    caller.function.as_ref().is_some_and(|function| is_called(function, function_name(name)));
                if line.is_some() {
                    is_in_file && caller.line == *line
                } else {
                    is_in_file || is_in_library || is_in_function
                }
            }),
            Self::File { name, line } => {
                stack.any(|caller| caller.file.as_ref() == Some(name) && (line.is_none() || caller.line == *line))
            }
            Self::Function(name) => {
                stack.filter_map(|caller| caller.function.as_ref()).any(|function| is_called(function, name))
            }
        }
    }
}

struct Exception {
    /// The name of a kind of finding, stop or ending.
    kind: &'static str,
    place: Within,
    reason: String,
}

#[derive(Default)]
pub(crate) struct Exceptions(Vec<Exception>);

impl Exceptions {
    /// Allows a kind of finding, an ending, or one of the `stops`, at a place.
    pub fn allow(
        &mut self,
        programs: &Programs,
        stops: &[&'static str],
        kind: &str,
        place: &str,
        reason: String,
    ) -> Result<()> {
        let mut names: Vec<_> = Kind::NAMED.into_iter().map(|(_, name)| name).collect();
        for name in [Kind::Unchecked.name()].iter().chain(stops).chain(&ENDINGS) {
            if !names.contains(name) {
                names.push(name);
            }
        }
        let Some(kind) = names.iter().find(|name| **name == kind) else {
            return refuse!("`{kind}` is not one of {}{}", names.join(", "), suggestion(kind, &names));
        };
        self.0.push(Exception { kind, place: Within::parse(programs.first(), place.trim())?, reason });
        Ok(())
    }

    /// Returns the reason of the first exception for `kind` or `also` that applies to a stack. Something has two kinds
    /// when a stop comes with a finding, and allowing either allows both.
    pub fn reason<'a>(
        &self,
        kind: &str,
        also: Option<&str>,
        stack: impl Iterator<Item = &'a Caller> + Clone,
    ) -> Option<String> {
        let mut of_kind = self.0.iter().filter(|exception| exception.kind == kind || Some(exception.kind) == also);
        of_kind.find(|exception| exception.place.has(stack.clone())).map(|exception| exception.reason.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_needs_its_kind_and_one_frame_at_its_place() {
        let place = Within::File { name: "a.c".into(), line: Some(7) };
        let exceptions = Exceptions(vec![Exception { kind: "fault", place, reason: "known".into() }]);
        let stack = [3, 7].map(|line| Caller { file: Some("a.c".into()), line: Some(line), ..Caller::default() });
        assert_eq!(exceptions.reason("out-of-bounds", Some("fault"), stack.iter()).as_deref(), Some("known"));
        assert_eq!(exceptions.reason("out-of-bounds", None, stack.iter()), None);
        assert_eq!(exceptions.reason("fault", None, stack[..1].iter()), None);
    }

    #[test]
    fn a_place_that_is_not_loaded_yet_is_matched_by_its_name() {
        let [function, file, library] = ["ns::sum", "src/rvv/sum.c", "libsum.so.1"].map(|name| Some(name.to_owned()));
        let stack = [Caller { function, file, library, line: Some(7), ..Caller::default() }];
        let has = |name: &str, line| Within::Named { name: name.into(), line }.has(stack.iter());
        assert!(has("sum", None) && has("rvv/sum.c", None) && has("sum.c", Some(7)) && has("libsum.so", None));
        assert!(!has("um.c", None) && !has("sum.c", Some(8)) && !has("libsum", None) && !has("sum", Some(7)));
    }
}
