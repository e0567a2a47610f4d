//! Reads what a source's comments say about each of its cases. `tests/kernels/bugs.c` explains them.

use std::collections::HashMap;
use std::path::Path;

use kscript_debugger::{Finding, Spot, Stop};

#[derive(Default)]
pub struct Case {
    pub name: String,
    pub options: HashMap<String, String>,
    pub kind: Option<String>,
    /// The lines at which the finding and its other place may be.
    places: [Vec<u32>; 2],
}

pub fn cases(source: &Path) -> Vec<Case> {
    let text = std::fs::read_to_string(source).unwrap();
    let (mut cases, mut options) = (Vec::<Case>::new(), HashMap::new());
    for (line, number) in text.lines().zip(1..) {
        let name = line.strip_prefix("KERNEL(").or(line.strip_prefix("KS_KERNEL void "));
        if let Some(pairs) = line.strip_prefix("//: ") {
            options =
                pairs.split(' ').map(|pair| pair.split_once('=').unwrap()).map(|(a, b)| (a.into(), b.into())).collect();
        } else if let Some(name) = name.and_then(|name| name.split(['(', ')']).next()) {
            cases.push(Case { name: name.into(), options: std::mem::take(&mut options), ..Case::default() });
        } else if let Some((case, (_, mark))) =
            cases.last_mut().zip(line.split_once(";  //").or(line.split_once("}  //")))
        {
            let (signs, kind) = mark.split_once(' ').unwrap_or((mark, ""));
            case.kind = case.kind.take().or(Some(kind.to_owned()).filter(|kind| !kind.is_empty()));
            case.places
                .iter_mut()
                .zip(['!', '?'])
                .for_each(|(lines, sign)| lines.extend(signs.contains(sign).then_some(number)));
        }
    }
    cases
}

impl Case {
    /// What is wrong with its run, if anything.
    pub fn judge(&self, fixed: bool, stop: &Stop, findings: &[Finding]) -> Option<String> {
        let is_at = |lines: &[u32], spot: &Spot| lines.is_empty() || lines.contains(&spot.frame().line.unwrap_or(0));
        let is_right = match (findings, self.kind.as_ref().filter(|_| !fixed)) {
            ([], None) => stop.reason.name() == "done",
            ([finding], Some(kind)) => {
                finding.kind.name() == kind
                    && stop.reason.name() == self.options.get("stop").map_or("done", String::as_str)
                    && is_at(&self.places[0], &finding.place)
                    && finding
                        .other
                        .as_ref()
                        .map_or(self.places[1].is_empty(), |(_, spot)| is_at(&self.places[1], spot))
            }
            _ => false,
        };
        let texts: Vec<_> = findings.iter().map(Finding::text).collect();
        (!is_right).then(|| format!("{}, fixed {fixed}: {}\n{}\n", self.name, stop.message, texts.join("\n")))
    }
}
