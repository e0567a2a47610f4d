//! A finding, and how it is shown in its source.

use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use kscript_analysis::Kind;
use kscript_machine::{Address, CoreId, Time};

use super::Key;
use crate::printable;

/// How many callers of a place are shown.
const MAX_CALLERS: usize = 6;

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    /// One line, safe to print.
    pub message: String,
    pub place: Spot,
    /// What the second place is, such as "the other write", and where.
    pub other: Option<(String, Spot)>,
    pub count: u64,
    /// The reason that it was allowed for.
    pub allowed: Option<String>,
    /// Another finding that has one of these is the same bug, in this run or in another.
    pub keys: Vec<Key>,
    /// The first few other places at which the same bug showed.
    pub also_at: Vec<String>,
}

/// A core at one moment.
#[derive(Clone, Debug, Default)]
pub struct Spot {
    pub core: CoreId,
    pub time: Time,
    pub pc: Address,
    /// Innermost first.
    pub stack: Vec<Caller>,
    /// Which of those is the user's place.
    pub own: usize,
    /// Where that one's source was found, the number of the first line that is kept, and the lines around it.
    pub source: Option<(PathBuf, u32, Vec<String>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub pc: Address,
    /// Whether the user wrote it, as against a library or one of their headers.
    pub is_own: bool,
    /// Tells its function from others of the same name.
    pub definition: (usize, usize),
}

impl Caller {
    /// `file:line`, or else the function or the address.
    fn location(&self) -> String {
        printable(&match (self.file.as_ref().zip(self.line), &self.function) {
            (Some((file, line)), _) => format!("{file}:{line}"),
            (_, Some(function)) => format!("{} in {function}", self.pc),
            _ => self.pc.to_string(),
        })
    }
}

impl Spot {
    pub fn frame(&self) -> Caller {
        self.stack.get(self.own).cloned().unwrap_or(Caller { pc: self.pc, ..Caller::default() })
    }

    pub fn location(&self) -> String {
        self.frame().location()
    }

    fn line_text(&self) -> Option<&str> {
        let (_, first, lines) = self.source.as_ref()?;
        lines.get(self.frame().line?.checked_sub(*first)? as usize).map(String::as_str)
    }

    /// The user's calls that led here, innermost first.
    fn callers(&self) -> Vec<String> {
        let callers = self.stack.iter().skip(self.own + 1).filter(|caller| caller.is_own && caller.line.is_some());
        callers.take(MAX_CALLERS).map(Caller::location).collect()
    }

    /// What ran there, for the label under the line.
    fn doer(&self) -> String {
        let callee = self.own.checked_sub(1).and_then(|inner| self.stack[inner].function.as_deref());
        format!("core {}{}", self.core, callee.map_or_else(String::new, |name| format!(", in `{}`", printable(name))))
    }
}

impl Finding {
    /// It has no keys yet.
    pub(super) fn new(kind: Kind, message: &str, place: &Spot, other: Option<(&str, &Spot)>) -> Self {
        let other = other.map(|(what, spot)| (what.to_owned(), spot.clone()));
        let (message, place) = (printable(message), place.clone());
        Self { kind, message, place, other, count: 1, allowed: None, keys: Vec::new(), also_at: Vec::new() }
    }

    /// With the place and the kind, in one line.
    pub fn summary(&self) -> String {
        if self.kind == Kind::Unchecked {
            return format!("{}: {}", self.kind.name(), self.message);
        }
        format!("{}: core {}: {}: {}", self.place.location(), self.place.core, self.kind.name(), self.message)
    }

    pub(super) fn spots(&self) -> impl Iterator<Item = &Spot> {
        std::iter::once(&self.place).chain(self.other.as_ref().map(|(_, spot)| spot))
    }

    /// As a compiler would show it.
    pub fn text(&self) -> String {
        let times = if self.count > 1 { format!(", the first of {} times", self.count) } else { String::new() };
        let other =
            self.other.iter().map(|(what, spot)| (spot, format!("{what} ({})", spot.doer()), AnnotationKind::Context));
        let mut group =
            annotate_snippets::Group::with_title(Level::ERROR.primary_title(&self.message).id(self.kind.name()));
        if self.kind == Kind::Unchecked {
            return Renderer::plain().render(&[group]);
        }
        let mut notes = Vec::new();
        for (spot, label, kind) in
            std::iter::once((&self.place, self.place.doer() + &times, AnnotationKind::Primary)).chain(other)
        {
            let frame = spot.frame();
            let Some((text, line)) = spot.line_text().zip(frame.line) else {
                notes.push(format!("{}: {label}", spot.location()));
                continue;
            };
            let text = text.split('\t').map(printable).collect::<Vec<_>>().join("    ");
            let code =
                text.len() - text.trim_start().len()..text.trim_end().len().max(text.len() - text.trim_start().len());
            let snippet =
                Snippet::source(text).path(printable(&frame.file.unwrap_or_default())).line_start(line as usize);
            group = group.element(snippet.annotation(kind.span(code).label(label)));
        }
        let callers = self.place.callers();
        notes.extend(callers.iter().map(|caller| format!("called from {caller}")));
        if let Some((what, spot)) = &self.other {
            let apart = spot.callers().into_iter().take_while(|caller| !callers.contains(caller));
            notes.extend(apart.map(|caller| format!("{what} is called from {caller}")));
        }
        notes.extend(self.also_at.iter().map(|place| format!("it also shows at {place}")));
        Renderer::plain().render(&[group.elements(notes.into_iter().map(|note| Level::NOTE.message(note)))])
    }
}
