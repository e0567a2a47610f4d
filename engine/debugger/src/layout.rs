//! Lays a value's parts out in lines.

use crate::{Handle, printable};

/// A run of this many equal elements is shown once.
const MIN_REPEATS: usize = 10;
const INDENT: usize = 2;

/// A value on its way to being text.
pub enum Shown {
    Text(String),
    Members(Vec<(String, Shown)>),
    Elements {
        first: Vec<Shown>,
        /// How many there are, with those that are left out.
        count: u64,
        /// For a vector, the first lane beyond `vl`, if there is one.
        tail: Option<usize>,
    },
    /// For the user's printer of this number to replace.
    Custom(usize, Handle),
}

/// One of the parts between braces.
struct Item<'a> {
    index: Option<usize>,
    before: String,
    shown: &'a Shown,
    /// That on one line.
    flat: String,
    after: String,
}

impl Item<'_> {
    fn around(&self, text: &str) -> String {
        format!("{}{text}{}", self.before, self.after)
    }
}

fn columns(text: &str) -> usize {
    text.chars().count()
}

impl Shown {
    /// Has `replace` turn each [`Self::Custom`] part into another.
    pub fn customise<E>(&mut self, replace: &mut dyn FnMut(usize, &Handle) -> Result<Self, E>) -> Result<(), E> {
        match self {
            Self::Text(_) => Ok(()),
            Self::Members(members) => members.iter_mut().try_for_each(|(_, member)| member.customise(replace)),
            Self::Elements { first, .. } => first.iter_mut().try_for_each(|element| element.customise(replace)),
            Self::Custom(printer, handle) => replace(*printer, handle).map(|shown| *self = shown),
        }
    }

    /// The parts, and what stands for those that are left out.
    fn items<'a>(&'a self) -> (Vec<Item<'a>>, Option<String>) {
        let (first, count, tail) = match self {
            Self::Elements { first, count, tail } => (first, count, tail),
            Self::Members(members) => {
                let item = |(name, shown): &'a (String, Self)| Item {
                    index: None,
                    before: format!("{} = ", printable(name)),
                    shown,
                    flat: shown.flat(),
                    after: String::new(),
                };
                return (members.iter().map(item).collect(), None);
            }
            _ => return (Vec::new(), None),
        };
        let texts: Vec<_> = first.iter().map(Self::flat).enumerate().collect();
        let mut items = Vec::new();
        for run in texts.chunk_by(|(_, text), (index, next)| text == next && Some(*index) != *tail) {
            let is_folded = run.len() >= MIN_REPEATS;
            items.extend(run.iter().take(if is_folded { 1 } else { run.len() }).map(|&(index, _)| Item {
                index: Some(index),
                before: if Some(index) == *tail { "<beyond vl> ".to_owned() } else { String::new() },
                shown: &first[index],
                flat: texts[index].1.clone(),
                after: if is_folded { format!(" <{} times>", run.len()) } else { String::new() },
            }));
        }
        let left_out = count - first.len() as u64;
        let unseen_tail = tail.filter(|&tail| tail >= first.len()).map(|tail| format!(", beyond vl from {tail} on"));
        (items, (left_out > 0).then(|| format!("... {left_out} more{}", unseen_tail.unwrap_or_default())))
    }

    fn flat(&self) -> String {
        let (items, rest) = match self {
            Self::Text(text) => return printable(text),
            Self::Custom(_, handle) => return printable(handle.type_name()),
            _ => self.items(),
        };
        format!("{{{}}}", items.iter().map(|item| item.around(&item.flat)).chain(rest).collect::<Vec<_>>().join(", "))
    }

    /// On one line if it fits the width. Otherwise each member has a line, and elements fill lines that start
    /// with an index.
    pub fn layout(&self, width: usize) -> String {
        self.indented(width, 0, 0)
    }

    fn indented(&self, width: usize, indent: usize, column: usize) -> String {
        let (flat, (items, rest)) = (self.flat(), self.items());
        if items.is_empty() || column + columns(&flat) <= width {
            return flat;
        }
        let (inner, digits) =
            (indent + INDENT, items.last().and_then(|last| last.index).unwrap_or(0).to_string().len());
        let mut lines: Vec<String> = Vec::new();
        for item in &items {
            let label = item.index.map_or_else(String::new, |index| format!("[{index:>digits$}] "));
            let text =
                item.around(&item.shown.indented(width, inner, inner + label.len() + columns(&item.before))) + ",";
            match lines.last_mut().filter(|_| item.index.is_some() && matches!(item.shown, Self::Text(_))) {
                Some(line) if columns(line) + 1 + columns(&text) <= width => *line += &format!(" {text}"),
                _ => lines.push(format!("{:inner$}{label}{text}", "")),
            }
        }
        lines.extend(rest.map(|rest| format!("{:inner$}{rest}", "")));
        format!("{{\n{}\n{:indent$}}}", lines.join("\n").trim_end_matches(','), "")
    }
}
