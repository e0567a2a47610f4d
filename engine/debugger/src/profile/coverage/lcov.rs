//! Coverage in lcov's format.
//!
//! From version 2.2 on, lcov refuses a file whose lines, branches and functions seem to disagree. The few branches and
//! functions that it would object to are left out. The counts of their lines stay.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Bound;

use super::{Coverage, File, Function};

fn totals(text: &mut String, prefix: &str, counts: impl Iterator<Item = u64>) {
    let (found, hit) = counts.fold((0, 0), |(found, hit), count| (found + 1, hit + usize::from(count > 0)));
    _ = writeln!(text, "{prefix}F:{found}\n{prefix}H:{hit}");
}

impl File {
    /// The functions in the order of their lines. lcov takes each to end where the next starts, so it objects to a
    /// lambda that never ran if the lines after it did. The form that gives the end is not read by lcov 1.
    fn accepted_functions(&self) -> Vec<(&String, &Function)> {
        let mut by_line = BTreeMap::<_, Vec<_>>::new();
        for (name, function) in &self.functions {
            by_line.entry(function.line).or_default().push((name, function));
        }
        let (mut accepted, mut end) = (Vec::new(), Bound::Unbounded);
        for (line, functions) in by_line.into_iter().rev() {
            let has_run = functions.iter().any(|(_, function)| function.calls > 0);
            if has_run == self.lines.range((Bound::Included(line), end)).any(|(_, &count)| count > 0) {
                accepted.extend(functions.into_iter().rev());
                end = Bound::Excluded(line);
            }
        }
        accepted.reverse();
        accepted
    }

    /// Each line's branches. lcov objects to a line that ran and reached none of them, as when a call in it throws.
    fn accepted_branches(&self) -> impl Iterator<Item = (&u32, &Vec<[u64; 2]>)> {
        self.branches.iter().filter(|(line, branches)| {
            let is_reached = branches.iter().any(|ways| *ways != [0, 0]);
            self.lines.get(line).is_some_and(|&count| (count > 0) == is_reached)
        })
    }

    fn write_record(&self, text: &mut String) {
        let functions = self.accepted_functions();
        for (name, function) in &functions {
            _ = writeln!(text, "FN:{},{}", function.line, crate::printable(name));
        }
        for (name, function) in &functions {
            _ = writeln!(text, "FNDA:{},{}", function.calls, crate::printable(name));
        }
        totals(text, "FN", functions.iter().map(|(_, function)| function.calls));
        for (line, branches) in self.accepted_branches() {
            for (block, ways) in branches.iter().enumerate() {
                for (way, count) in ways.iter().enumerate() {
                    let count = if *ways == [0, 0] { "-".to_owned() } else { count.to_string() };
                    _ = writeln!(text, "BRDA:{line},{block},{way},{count}");
                }
            }
        }
        totals(text, "BR", self.accepted_branches().flat_map(|(_, branches)| branches.as_flattened()).copied());
        for (line, count) in &self.lines {
            _ = writeln!(text, "DA:{line},{count}");
        }
        totals(text, "L", self.lines.values().copied());
    }
}

impl Coverage {
    pub fn lcov(&self) -> String {
        let mut text = String::new();
        for (path, file) in &self.files {
            _ = writeln!(text, "TN:\nSF:{}", path.display());
            file.write_record(&mut text);
            text += "end_of_record\n";
        }
        text
    }
}
