//! A script's error, and how it is shown in the script's source. This module must not know the script's language.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// An error's report lists at most this many callers.
pub const MAX_TRACE: usize = 12;

/// Names a line of a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub file: String,
    /// Lines count from 1.
    pub line: usize,
}

/// Describes an error that a script raised. It displays as a compiler's error does, with the line of source.
#[derive(Clone, Debug, Default)]
pub struct Failure {
    pub message: String,
    /// The first position is where the error was raised, and the others are the calls that led there.
    pub trace: Vec<Position>,
}

impl Position {
    /// Reads the text of the line from its file, if that is possible.
    fn read_line(&self) -> Option<String> {
        let bytes = std::fs::read(&self.file).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        text.trim_start_matches('\u{feff}').lines().nth(self.line.checked_sub(1)?).map(str::to_owned)
    }
}

impl Failure {
    /// Makes a failure that no line of a script is to blame for.
    pub fn without_trace(message: String) -> Self {
        Self { message, trace: Vec::new() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let raised_at = self.trace.first();
        let source = raised_at.and_then(Position::read_line);
        let snippet = raised_at.zip(source.as_deref()).map(|(position, text)| {
            let indent = text.len() - text.trim_start().len();
            let underline = AnnotationKind::Primary.span(indent..indent + text.trim().len());
            Snippet::source(text).path(&position.file).line_start(position.line).annotation(underline)
        });
        let callers = self.trace.iter().skip(usize::from(snippet.is_some())).take(MAX_TRACE);
        let notes = callers.map(|Position { file, line }| Level::NOTE.message(format!("called from {file}:{line}")));
        let report = Level::ERROR.primary_title(&self.message).elements(snippet).elements(notes);
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_is_underlined_without_its_indent_and_the_callers_follow() {
        let script = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&script, "first()\n  fail()  \n").unwrap();
        let at = |line| Position { file: script.path().display().to_string(), line };
        let text = Failure { message: "broken".into(), trace: vec![at(2), at(1)] }.to_string();
        assert!(text.starts_with("error: broken\n"), "{text}");
        assert!(text.contains("|   ^^^^^^\n"), "{text}");
        assert_eq!(text.matches("called from").count(), 1);
        assert!(text.ends_with(":1"), "{text}");
    }
}
