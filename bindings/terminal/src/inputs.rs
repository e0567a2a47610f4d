//! Splits a text of several lines, such as a paste or the start-up file, into the console's inputs.

/// Splits a text, one input at a time. Whether a line finishes an input depends on the inputs that have run before it.
pub(crate) struct Inputs<'a> {
    lines: std::str::Lines<'a>,
    /// The next line has this number, from 1.
    line_number: usize,
    skips_comments: bool,
}

impl<'a> Inputs<'a> {
    pub fn of_paste(text: &'a str) -> Self {
        Self { lines: text.lines(), line_number: 1, skips_comments: false }
    }

    /// In a file, a line that starts with `#` between inputs is a comment, as it is for GDB.
    pub fn of_file(text: &'a str) -> Self {
        Self { skips_comments: true, ..Self::of_paste(text.trim_start_matches('\u{feff}')) }
    }

    /// Gives the next input, with the number of its first line. It takes lines for as long as it `is_unfinished`.
    pub fn next_input(&mut self, is_unfinished: impl Fn(&str) -> bool) -> Option<(usize, String)> {
        let first_line = self.line_number;
        let mut input = String::new();
        for line in self.lines.by_ref() {
            self.line_number += 1;
            let is_comment = self.skips_comments && input.is_empty() && line.trim_start().starts_with('#');
            if !is_comment {
                input += line;
            }
            input.push('\n');
            if !is_unfinished(&input) {
                break;
            }
        }
        (!input.is_empty()).then_some((first_line, input))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_takes_lines_until_it_is_finished_and_only_a_first_line_is_a_comment() {
        let mut inputs = Inputs::of_file("# note\nf(\n#t)\ng(");
        let is_unfinished = |input: &str| input.contains('(') && !input.contains(')');
        let all: Vec<_> = std::iter::from_fn(|| inputs.next_input(is_unfinished)).collect();
        assert_eq!(all, [(1, "\n".into()), (2, "f(\n#t)\n".into()), (4, "g(\n".into())]);
    }
}
