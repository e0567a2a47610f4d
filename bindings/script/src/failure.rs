//! A script's error, shown in its source.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub file: String,
    pub line: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Failure {
    pub(crate) message: String,
    /// Where it was raised, then the calls that led there.
    pub(crate) trace: Vec<Position>,
}

/// The most callers that are listed.
pub(crate) const MAX_TRACE: usize = 12;

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.trace.first();
        let source = place.and_then(|place| std::fs::read(&place.file).ok()).unwrap_or_default();
        let source = String::from_utf8_lossy(&source);
        let shown = place.and_then(|place| {
            Some((place, source.trim_start_matches('\u{feff}').lines().nth(place.line.checked_sub(1)?)?))
        });
        let snippet = shown.map(|(place, line)| {
            let code =
                line.len() - line.trim_start().len()..line.trim_end().len().max(line.len() - line.trim_start().len());
            Snippet::source(line)
                .path(&place.file)
                .line_start(place.line)
                .annotation(AnnotationKind::Primary.span(code))
        });
        let unshown = self.trace.iter().skip(usize::from(shown.is_some())).take(MAX_TRACE);
        let callers = unshown.map(|Position { file, line }| Level::NOTE.message(format!("called from {file}:{line}")));
        let report = Level::ERROR.primary_title(&self.message).elements(snippet).elements(callers);
        f.write_str(&Renderer::plain().render(&[report]))
    }
}
