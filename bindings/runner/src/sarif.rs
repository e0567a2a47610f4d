//! Findings as SARIF 2.1.0, with what GitHub's code scanning requires. It knows findings only as plain JSON.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value as Json, json};

use crate::discover::real;
use crate::findings::FAILURE;
use crate::verdict::tamed;

/// How many cases a message names.
const MAX_NAMED: usize = 5;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

fn rule(kind: &str) -> Json {
    let (what, remedy) = match kind {
        "out-of-bounds" => ("An access lies outside its buffer, variable or block", "Check the index and the length."),
        "read-only" => ("A store or a transfer lands in an input", "Write to an output, or make it a buffer."),
        "use-after-free" => ("A freed block is used or freed again", "Free it once, after its last use."),
        "misaligned" => ("An access or a transfer is misaligned", "Align the address, the strides and the length."),
        "uninitialized" => ("An undefined value is used", "Write the memory or the lanes before they are read."),
        "unwritten" => ("Part of an output is never written", "Check how the work is divided, and its tail."),
        "race" => ("Two cores' accesses are not ordered", "Order them with a barrier, a signal or atomics."),
        "dma-race" => ("An access is not ordered with a transfer", "Wait for the transfer's tag first."),
        "dma-pending" => ("A kernel returns with a transfer in flight", "Wait for its tag before returning."),
        "deadlock" => ("No core can go on", "Check that every barrier and every wait has its counterpart."),
        "numeric" => ("A NaN or an infinity reaches an output", "Scale the operands, or use a wider type."),
        "unpaired-trace" => ("A trace mark has no partner", "Pair each TRACE_START with a TRACE_STOP on its core."),
        FAILURE => ("A test case fails", "Open it in the console with `kscript test --debug --case NAME`."),
        other => (other, "Open it in the console with `kscript debug`."),
    };
    json!({
        "id": kind,
        "shortDescription": message(what),
        "fullDescription": message(&format!("{what}. {remedy}")),
        "help": message(remedy),
        "defaultConfiguration": { "level": "error" },
    })
}

/// Braces would be placeholders (§3.11.5) and brackets a link (§3.11.6). Viewers differ in whether they unescape
/// brackets outside a link, so those are left alone where they cannot be mistaken, as in `x[3]`.
fn literal(text: &str, is_link: bool) -> String {
    let text = tamed(text).collect::<Vec<_>>().join("\n").replace('{', "{{").replace('}', "}}");
    match is_link || text.contains("](") || text.contains('\\') {
        true => text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]"),
        false => text,
    }
}

fn message(text: &str) -> Json {
    json!({ "text": literal(text, false) })
}

/// Code scanning follows no links, and knows a file by its path from the root of the repository.
fn uri(file: &str, root: &Path) -> String {
    let path: PathBuf = real(Path::new(file)).components().collect();
    let path = path.strip_prefix(root).or(path.strip_prefix(".")).unwrap_or(&path);
    let scheme = if path.has_root() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), RESERVED))
}

fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text<'a>(object: &'a Json, key: &str) -> Option<&'a str> {
    object[key].as_str().filter(|text| !text.is_empty())
}

/// `place` is the finding, its `other` or a frame of either. A frame has no `path`, so it borrows theirs.
fn location(place: &Json, finding: &Json, root: &Path) -> Json {
    let mut location = json!({});
    let same = [place, finding, &finding["other"]].into_iter().filter(|known| known["file"] == place["file"]);
    if let Some(file) = same.filter_map(|known| text(known, "path")).next().or(text(place, "file")) {
        let [line, column] = ["line", "column"].map(|key| place[key].as_u64().filter(|&number| number > 0));
        let mut region = json!({ "startLine": line.unwrap_or(1) });
        if let Some(column) = line.and(column) {
            region["startColumn"] = column.into();
        }
        location["physicalLocation"] = json!({ "artifactLocation": { "uri": uri(file, root) }, "region": region });
    }
    if let Some(func) = text(place, "func") {
        location["logicalLocations"] = json!([{ "fullyQualifiedName": func, "kind": "function" }]);
    }
    location
}

fn kind(finding: &Json) -> &str {
    text(finding, "kind").unwrap_or(FAILURE)
}

fn result(finding: &Json, root: &Path) -> Json {
    let (other, cases, allowed) = (finding.get("other"), items(&finding["cases"]), finding.get("allowed"));
    let second = other.and_then(|other| text(other, "message")).unwrap_or("the other place");
    let mut said = text(finding, "message").unwrap_or(kind(finding)).to_owned();
    let named: Vec<_> = cases.iter().take(MAX_NAMED).filter_map(|case| text(case, "name")).collect();
    match cases.len() - named.len() {
        _ if named.is_empty() => {}
        0 => said += &format!("\nIn {}.", named.join(", ")),
        more => said += &format!("\nIn {} and {more} more.", named.join(", ")),
    }
    // Code scanning shows a related location only if the message links to it.
    let link = other.map(|_| format!("\nSee [{}](1).", literal(second, true))).unwrap_or_default();
    // It also refuses a result with no file, so code with no lines is blamed on its caller or its script.
    let mut places = std::iter::once(finding).chain(items(&finding["stack"])).chain(cases);
    let place = places.find(|place| text(place, "file").is_some()).unwrap_or(finding);
    let related = other.map(|other| {
        let mut related = location(other, finding, root);
        (related["id"], related["message"]) = (1.into(), message(second));
        related
    });
    let stacks = [(finding, kind(finding)), (&finding["other"], second)].into_iter().filter_map(|(owner, title)| {
        let frame = |frame| json!({ "location": location(frame, finding, root) });
        let frames: Vec<_> = items(&owner["stack"]).iter().map(frame).collect();
        (!frames.is_empty()).then(|| json!({ "message": message(title), "frames": frames }))
    });
    json!({
        "ruleId": kind(finding),
        "level": if allowed.is_some() { "note" } else { "error" },
        "message": { "text": literal(&said, false) + link.as_str() },
        "locations": [location(place, finding, root)],
        "relatedLocations": Vec::from_iter(related),
        "stacks": Vec::from_iter(stacks),
        "suppressions": Vec::from_iter(allowed.map(|reason| json!({ "kind": "external", "justification": reason }))),
    })
}

/// One result for each finding, so [`merge`](crate::findings::merge) those of a sweep first.
pub fn log(findings: &[Json]) -> String {
    let root = real(Path::new("."));
    let rules: Vec<_> = findings.iter().map(kind).collect::<BTreeSet<_>>().into_iter().map(rule).collect();
    let run = json!({
        "tool": { "driver": { "name": "kscript", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules } },
        "columnKind": "unicodeCodePoints",
        "results": Vec::from_iter(findings.iter().map(|finding| result(finding, &root))),
    });
    let schema = "https://json.schemastore.org/sarif-2.1.0.json";
    format!("{:#}\n", json!({ "$schema": schema, "version": "2.1.0", "runs": [run] }))
}
