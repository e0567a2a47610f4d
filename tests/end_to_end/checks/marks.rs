//! Reads what a source's comments say about each of its cases. `tests/fixtures/kernels/checks/bugs.c` explains them.

use std::collections::HashMap;
use std::path::Path;

use kscript_debugger::{Finding, Spot, Stop};

#[derive(Default)]
pub struct Case {
    pub name: String,
    pub options: HashMap<String, String>,
    pub kind: Option<String>,
    /// The lines that are marked `!`, at which the finding may be.
    lines: Vec<u32>,
    /// The lines that are marked `?`, at which the finding's other place may be.
    other_lines: Vec<u32>,
}

pub fn cases(source: &Path) -> Vec<Case> {
    let text = std::fs::read_to_string(source).unwrap();
    let mut cases = Vec::<Case>::new();
    let mut options = HashMap::new();
    for (line, number) in text.lines().zip(1..) {
        let name = line.strip_prefix("KERNEL(").or(line.strip_prefix("KS_KERNEL void "));
        if let Some(pairs) = line.strip_prefix("//: ") {
            options =
                pairs.split(' ').map(|pair| pair.split_once('=').unwrap()).map(|(a, b)| (a.into(), b.into())).collect();
        } else if let Some(name) = name.and_then(|name| name.split(['(', ')']).next()) {
            cases.push(Case { name: name.into(), options: std::mem::take(&mut options), ..Case::default() });
        } else if let Some(case) = cases.last_mut()
            && let Some((_, mark)) = line.split_once(";  //").or(line.split_once("}  //"))
        {
            let (signs, kind) = mark.split_once(' ').unwrap_or((mark, ""));
            if case.kind.is_none() && !kind.is_empty() {
                case.kind = Some(kind.to_owned());
            }
            if signs.contains('!') {
                case.lines.push(number);
            }
            if signs.contains('?') {
                case.other_lines.push(number);
            }
        }
    }
    cases
}

impl Case {
    /// Compares a run with the case's marks, and describes the run if they disagree. A `fixed` run must find nothing.
    pub fn judge(&self, fixed: bool, stop: &Stop, findings: &[Finding]) -> Option<String> {
        let is_at = |lines: &[u32], spot: &Spot| lines.is_empty() || lines.contains(&spot.frame().line.unwrap_or(0));
        let is_right = match (findings, self.kind.as_ref().filter(|_| !fixed)) {
            ([], None) => stop.reason.name() == "done",
            ([finding], Some(kind)) => {
                finding.kind.name() == kind
                    && stop.reason.name() == self.options.get("stop").map_or("done", String::as_str)
                    && is_at(&self.lines, &finding.place)
                    && finding
                        .other
                        .as_ref()
                        .map_or(self.other_lines.is_empty(), |(_, spot)| is_at(&self.other_lines, spot))
            }
            _ => false,
        };
        let texts: Vec<_> = findings.iter().map(Finding::text).collect();
        (!is_right).then(|| format!("{}, fixed {fixed}: {}\n{}\n", self.name, stop.message, texts.join("\n")))
    }
}
