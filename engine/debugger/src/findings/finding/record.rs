//! What a finding holds, and how it is shown in its source. It does not know how its message was chosen.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use kscript_analysis::Kind;

use super::key::Key;
use super::spot::Spot;
use crate::text::printable;

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    /// The message is one line, and is safe to print.
    pub message: String,
    pub place: Spot,
    /// What the second place is, such as "the other write", and where it is.
    pub other: Option<(String, Spot)>,
    pub count: u64,
    /// The reason that the script gave for allowing this finding, if it did.
    pub allowed: Option<String>,
    /// Another finding that has one of these keys is the same bug, in this run or in another.
    pub keys: Vec<Key>,
    /// The first few other places at which the same bug showed.
    pub also_at: Vec<String>,
    /// The googletest case that was running, as `--gtest_filter` would select it. It is safe to print.
    pub test: Option<String>,
}

/// Underlines the code on a spot's line, if its source was found.
fn snippet<'a>(spot: &Spot, kind: AnnotationKind, label: String) -> Option<Snippet<'a, Annotation<'a>>> {
    let frame = spot.frame();
    let text = spot.line_text()?.split('\t').map(printable).collect::<Vec<_>>().join("    ");
    let start = text.len() - text.trim_start().len();
    let end = text.trim_end().len().max(start);
    let path = printable(&frame.file.unwrap_or_default());
    Some(
        Snippet::source(text)
            .path(path)
            .line_start(frame.line? as usize)
            .annotation(kind.span(start..end).label(label)),
    )
}

impl Finding {
    /// Makes a finding that has been seen once, and has no keys yet.
    pub(crate) fn new(kind: Kind, message: &str, place: &Spot, other: Option<(&str, &Spot)>) -> Self {
        Self {
            kind,
            message: printable(message),
            place: place.clone(),
            other: other.map(|(what, spot)| (what.to_owned(), spot.clone())),
            count: 1,
            allowed: None,
            keys: Vec::new(),
            also_at: Vec::new(),
            test: None,
        }
    }

    pub(crate) fn with_keys(self, keys: Vec<Key>) -> Self {
        Self { keys, ..self }
    }

    pub(crate) fn name_test(&mut self, name: Option<&str>) {
        self.test = name.map(printable);
    }

    /// Lists the finding's one or two places.
    pub(crate) fn spots(&self) -> impl Iterator<Item = &Spot> + Clone {
        std::iter::once(&self.place).chain(self.other.as_ref().map(|(_, spot)| spot))
    }

    /// Writes the finding in one line, with its place and its kind.
    pub fn summary(&self) -> String {
        if self.kind == Kind::Unchecked {
            return format!("{}: {}", self.kind.name(), self.message);
        }
        format!("{}: core {}: {}: {}", self.place.location(), self.place.core, self.kind.name(), self.message)
    }

    /// Writes the finding as a compiler would show an error, with its source lines and its callers.
    pub fn text(&self) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message).id(self.kind.name()));
        if self.kind == Kind::Unchecked {
            return Renderer::plain().render(&[group]);
        }
        let times = if self.count > 1 { format!(", the first of {} times", self.count) } else { String::new() };
        let mut labelled = vec![(&self.place, AnnotationKind::Primary, self.place.actor() + &times)];
        if let Some((what, spot)) = &self.other {
            labelled.push((spot, AnnotationKind::Context, format!("{what} ({})", spot.actor())));
        }
        let mut notes = Vec::new();
        for (spot, kind, label) in labelled {
            match snippet(spot, kind, label.clone()) {
                Some(snippet) => group = group.element(snippet),
                None => notes.push(format!("{}: {label}", spot.location())),
            }
        }
        notes.extend(self.notes_on_callers());
        notes.extend(self.also_at.iter().map(|place| format!("the same bug also shows at {place}")));
        Renderer::plain().render(&[group.elements(notes.into_iter().map(|note| Level::NOTE.message(note)))])
    }

    /// Lists the callers of the place, and then those of the other place up to where the two meet.
    fn notes_on_callers(&self) -> Vec<String> {
        let callers = self.place.callers();
        let mut notes: Vec<_> = callers.iter().map(|caller| format!("called from {caller}")).collect();
        if let Some((what, spot)) = &self.other {
            let apart = spot.callers().into_iter().take_while(|caller| !callers.contains(caller));
            notes.extend(apart.map(|caller| format!("{what} is called from {caller}")));
        }
        notes
    }
}
