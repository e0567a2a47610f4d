//! Lays a value's parts out in lines. It reads nothing from the target.

use crate::text::printable;
use crate::values::handle::Handle;

/// A run of at least this many equal elements is shown once, with its length.
const MIN_REPEATS: usize = 10;
const INDENT: usize = 2;

/// A value on its way to being text.
pub enum Shown {
    Text(String),
    Members(Vec<(String, Shown)>),
    Elements {
        first: Vec<Shown>,
        /// The number of all the elements, with those that are left out of `first`.
        count: u64,
        /// For a vector, this is the first lane beyond `vl`, if there is one.
        tail: Option<usize>,
    },
    /// This is a value that the user's printer with this number is to replace.
    Custom(usize, Handle),
}

/// One of the parts between a value's braces.
struct Item<'a> {
    /// An element has its index, and a member has none.
    index: Option<usize>,
    prefix: String,
    shown: &'a Shown,
    /// The text of `shown` on one line.
    flat: String,
    suffix: String,
}

impl Item<'_> {
    fn around(&self, text: &str) -> String {
        format!("{}{text}{}", self.prefix, self.suffix)
    }
}

fn columns(text: &str) -> usize {
    text.chars().count()
}

fn member_items(members: &[(String, Shown)]) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    for (name, shown) in members {
        let prefix = format!("{} = ", printable(name));
        items.push(Item { index: None, prefix, shown, flat: shown.flat(), suffix: String::new() });
    }
    items
}

/// Makes an item of each element, and one item of each long run of equal elements. No run reaches across `tail`.
fn element_items(elements: &[Shown], tail: Option<usize>) -> Vec<Item<'_>> {
    let texts: Vec<_> = elements.iter().map(Shown::flat).enumerate().collect();
    let mut items = Vec::new();
    for run in texts.chunk_by(|(_, text), (index, next)| text == next && Some(*index) != tail) {
        let (kept, suffix) = match run.len() {
            length @ MIN_REPEATS.. => (&run[..1], format!(" <{length} times>")),
            _ => (run, String::new()),
        };
        for (index, flat) in kept {
            let prefix = if Some(*index) == tail { "<beyond vl> " } else { "" }.to_owned();
            let shown = &elements[*index];
            items.push(Item { index: Some(*index), prefix, shown, flat: flat.clone(), suffix: suffix.clone() });
        }
    }
    items
}

impl Shown {
    /// Has `replace` turn each [`Self::Custom`] part into another.
    pub fn customise<E>(&mut self, replace: &mut dyn FnMut(usize, &Handle) -> Result<Self, E>) -> Result<(), E> {
        match self {
            Self::Text(_) => Ok(()),
            Self::Members(members) => members.iter_mut().try_for_each(|(_, member)| member.customise(replace)),
            Self::Elements { first, .. } => first.iter_mut().try_for_each(|element| element.customise(replace)),
            Self::Custom(printer, handle) => {
                *self = replace(*printer, handle)?;
                Ok(())
            }
        }
    }

    fn items(&self) -> Vec<Item<'_>> {
        match self {
            Self::Members(members) => member_items(members),
            Self::Elements { first, tail, .. } => element_items(first, *tail),
            Self::Text(_) | Self::Custom(..) => Vec::new(),
        }
    }

    /// Returns the text that stands for the elements that are left out, if any are.
    fn remainder(&self) -> Option<String> {
        let Self::Elements { first, count, tail } = self else { return None };
        let left_out = count - first.len() as u64;
        match tail {
            _ if left_out == 0 => None,
            Some(tail) if *tail >= first.len() => Some(format!("... {left_out} more, beyond vl from {tail} on")),
            _ => Some(format!("... {left_out} more")),
        }
    }

    /// Writes the value on one line.
    fn flat(&self) -> String {
        match self {
            Self::Text(text) => printable(text),
            Self::Custom(_, handle) => printable(handle.type_name()),
            Self::Members(_) | Self::Elements { .. } => {
                let items = self.items();
                let parts: Vec<_> = items.iter().map(|item| item.around(&item.flat)).chain(self.remainder()).collect();
                format!("{{{}}}", parts.join(", "))
            }
        }
    }

    /// Writes the value on one line if it fits the width. Otherwise each member has a line, and elements fill lines
    /// that start with an index.
    pub fn layout(&self, width: usize) -> String {
        self.indented(width, 0, 0)
    }

    /// Lays out a value that starts at `column`, in a line that is indented by `indent`.
    fn indented(&self, width: usize, indent: usize, column: usize) -> String {
        let flat = self.flat();
        let items = self.items();
        if items.is_empty() || column + columns(&flat) <= width {
            return flat;
        }
        let inner = indent + INDENT;
        let digits = items.last().and_then(|last| last.index).unwrap_or(0).to_string().len();
        let mut lines: Vec<String> = Vec::new();
        for item in &items {
            let label = item.index.map_or_else(String::new, |index| format!("[{index:>digits$}] "));
            let start = inner + label.len() + columns(&item.prefix);
            let text = item.around(&item.shown.indented(width, inner, start)) + ",";
            let may_share_line = item.index.is_some() && matches!(item.shown, Self::Text(_));
            match lines.last_mut() {
                Some(line) if may_share_line && columns(line) + 1 + columns(&text) <= width => {
                    *line += &format!(" {text}");
                }
                _ => lines.push(format!("{:inner$}{label}{text}", "")),
            }
        }
        lines.extend(self.remainder().map(|remainder| format!("{:inner$}{remainder}", "")));
        format!("{{\n{}\n{:indent$}}}", lines.join("\n").trim_end_matches(','), "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn elements(numbers: &[u32], count: u64, tail: Option<usize>) -> Shown {
        Shown::Elements { first: numbers.iter().map(|number| Shown::Text(number.to_string())).collect(), count, tail }
    }

    #[test]
    fn a_run_is_folded_but_not_across_vl() {
        assert_eq!(elements(&[7; 12], 12, Some(2)).layout(80), "{7, 7, <beyond vl> 7 <10 times>}");
        assert_eq!(elements(&[7; 2], 8, Some(4)).layout(80), "{7, 7, ... 6 more, beyond vl from 4 on}");
    }

    #[test]
    fn what_is_too_wide_gets_a_line_for_each_member_and_fills_lines_with_elements() {
        let members = vec![("n".into(), Shown::Text("3".into())), ("x".into(), elements(&[1000, 2000, 3000], 3, None))];
        let expected = "{\n  n = 3,\n  x = {\n    [0] 1000, 2000,\n    [2] 3000\n  }\n}";
        assert_eq!(Shown::Members(members).layout(20), expected);
    }
}
