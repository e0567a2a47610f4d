//! Writes one source file's coverage in lcov's format. It does not know how the counts were made.
//!
//! From version 2.2 on, lcov refuses a file whose lines, branches and functions seem to disagree. The few branches and
//! functions that it would object to are left out. The counts of their lines stay.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Bound;
use std::path::Path;

use super::record::{File, Function};
use crate::text::printable;

/// Writes how many things were found, and how many of them were hit.
fn write_totals(text: &mut String, prefix: &str, counts: impl Iterator<Item = u64>) {
    let counts: Vec<_> = counts.collect();
    let hit = counts.iter().filter(|&&count| count > 0).count();
    _ = writeln!(text, "{prefix}F:{}\n{prefix}H:{hit}", counts.len());
}

/// Lists the functions that lcov accepts, in the order of their lines.
///
/// lcov takes each function to end where the next starts, so it objects to a lambda that never ran if the lines after
/// it did. The form of record that gives a function's end is not read by lcov 1.
fn accepted_functions(file: &File) -> Vec<(&String, &Function)> {
    let mut by_line = BTreeMap::<_, Vec<_>>::new();
    for (name, function) in &file.functions {
        by_line.entry(function.line).or_default().push((name, function));
    }
    let mut accepted = Vec::new();
    let mut end = Bound::Unbounded;
    for (line, functions) in by_line.into_iter().rev() {
        let was_called = functions.iter().any(|(_, function)| function.calls > 0);
        let has_lines_that_ran = file.lines.range((Bound::Included(line), end)).any(|(_, &count)| count > 0);
        if was_called == has_lines_that_ran {
            accepted.extend(functions.into_iter().rev());
            end = Bound::Excluded(line);
        }
    }
    accepted.reverse();
    accepted
}

/// Lists the branches that lcov accepts, by line. It objects to a line that ran and reached none of its branches, as
/// happens when a call on that line throws.
fn accepted_branches(file: &File) -> impl Iterator<Item = (&u32, &Vec<[u64; 2]>)> {
    file.branches.iter().filter(|(line, branches)| {
        let is_reached = branches.iter().any(|ways| *ways != [0, 0]);
        file.lines.get(line).is_some_and(|&count| (count > 0) == is_reached)
    })
}

pub(super) fn record(path: &Path, file: &File) -> String {
    let mut text = format!("TN:\nSF:{}\n", path.display());
    let functions = accepted_functions(file);
    for (name, function) in &functions {
        _ = writeln!(text, "FN:{},{}", function.line, printable(name));
    }
    for (name, function) in &functions {
        _ = writeln!(text, "FNDA:{},{}", function.calls, printable(name));
    }
    write_totals(&mut text, "FN", functions.iter().map(|(_, function)| function.calls));
    for (line, branches) in accepted_branches(file) {
        for (block, ways) in branches.iter().enumerate() {
            for (way, count) in ways.iter().enumerate() {
                let count = if *ways == [0, 0] { "-".to_owned() } else { count.to_string() };
                _ = writeln!(text, "BRDA:{line},{block},{way},{count}");
            }
        }
    }
    write_totals(&mut text, "BR", accepted_branches(file).flat_map(|(_, branches)| branches.as_flattened()).copied());
    for (line, count) in &file.lines {
        _ = writeln!(text, "DA:{line},{count}");
    }
    write_totals(&mut text, "L", file.lines.values().copied());
    text + "end_of_record\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lambda_that_never_ran_and_a_branch_that_was_never_reached_are_left_out() {
        let mut file = File { lines: [(1, 2), (3, 2)].into(), ..File::default() };
        file.branches = [(1, vec![[2, 0]]), (3, vec![[0, 0]])].into();
        file.add_function("main".into(), Function { line: 1, calls: 2 });
        file.add_function("lambda".into(), Function { line: 2, calls: 0 });
        let expected = "TN: SF:/a.c FN:1,main FNDA:2,main FNF:1 FNH:1 BRDA:1,0,0,2 BRDA:1,0,1,0 BRF:2 BRH:1 \
            DA:1,2 DA:3,2 LF:2 LH:2 end_of_record ";
        assert_eq!(record("/a.c".as_ref(), &file).replace('\n', " "), expected);
    }
}
