//! Findings as SARIF 2.1.0, with what GitHub's code scanning requires. It knows findings only as plain JSON.

mod sources;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::discover::real;
use crate::findings::FAILURE;
use crate::verdict::tamed;
use sources::Sources;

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
        "unchecked" => {
            ("A check that was asked for could not be done", "Remove the cause, or name the checks that remain.")
        }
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

/// Where the file of a place is. `place` is the finding, its `other` or a frame of either. A frame has no `path`, so it
/// borrows theirs.
fn path<'a>(place: &'a Json, finding: &'a Json) -> Option<&'a str> {
    let same = [place, finding, &finding["other"]].into_iter().filter(|known| known["file"] == place["file"]);
    same.filter_map(|known| text(known, "path")).next().or(text(place, "file"))
}

fn kind(finding: &Json) -> &str {
    text(finding, "kind").unwrap_or(FAILURE)
}

/// Makes the results of one log.
struct Results {
    root: PathBuf,
    sources: Sources,
    /// How many results have had each hash.
    hashes: HashMap<String, usize>,
}

impl Results {
    fn location(&mut self, place: &Json, finding: &Json) -> Json {
        let mut location = json!({});
        if let Some(file) = path(place, finding) {
            let line = place["line"].as_u64().filter(|&number| number > 0);
            let mut region = json!({ "startLine": line.unwrap_or(1) });
            if let Some((line, in_bytes)) = line.zip(place["column"].as_u64())
                && let Some(column) = self.sources.column(file, line, in_bytes)
            {
                region["startColumn"] = column.into();
            }
            let uri = uri(file, &self.root);
            location["physicalLocation"] = json!({ "artifactLocation": { "uri": uri }, "region": region });
        }
        if let Some(func) = text(place, "func") {
            location["logicalLocations"] = json!([{ "fullyQualifiedName": func, "kind": "function" }]);
        }
        location
    }

    /// Unlike the `keys` of a finding, this has the text of each line and not its number, so that an
    /// alert outlasts an edit elsewhere.
    fn describe_places(&mut self, finding: &Json, place: &Json) -> Vec<u8> {
        let other = &finding["other"];
        let mut parts = vec![path(place, finding).map(|file| uri(file, &self.root)).unwrap_or_default().into_bytes()];
        for place in [place].into_iter().chain(items(&finding["stack"])).chain([other]).chain(items(&other["stack"])) {
            let line = path(place, finding).zip(place["line"].as_u64());
            let source = line.and_then(|(file, line)| self.sources.line(file, line)).unwrap_or_default();
            parts.push(text(place, "func").unwrap_or_default().into());
            parts.push(source.trim_ascii().to_vec());
        }
        parts.join(&b'\n')
    }

    /// Code scanning makes one alert of a rule's results that share a file and this value. Its default is a hash of
    /// the line alone, which would merge two bugs that reach one line.
    fn fingerprint(&mut self, finding: &Json, place: &Json) -> String {
        let key = self.describe_places(finding, place);
        let hash = hex::encode(&Sha256::new_with_prefix(kind(finding)).chain_update(key).finalize()[..8]);
        let count = self.hashes.entry(hash.clone()).or_default();
        *count += 1;
        format!("{hash}:{count}")
    }

    fn stack(&mut self, owner: &Json, title: &str, finding: &Json) -> Option<Json> {
        let frame = |frame| json!({ "location": self.location(frame, finding) });
        let frames: Vec<_> = items(&owner["stack"]).iter().map(frame).collect();
        (!frames.is_empty()).then(|| json!({ "message": message(title), "frames": frames }))
    }

    fn result(&mut self, finding: &Json) -> Json {
        let (other, cases) = (finding.get("other"), items(&finding["cases"]));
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
        // It also refuses a result with no file, so one with no lines is blamed on its caller, its script or its program.
        let mut places = std::iter::once(finding).chain(items(&finding["stack"])).chain(cases);
        let place = places.find(|place| text(place, "file").is_some()).unwrap_or(finding);
        let related = other.map(|other| {
            let mut related = self.location(other, finding);
            (related["id"], related["message"]) = (1.into(), message(second));
            related
        });
        let stacks = [self.stack(finding, kind(finding), finding), self.stack(&finding["other"], second, finding)];
        json!({
            "ruleId": kind(finding),
            "level": "error",
            "message": { "text": literal(&said, false) + link.as_str() },
            "locations": [self.location(place, finding)],
            "relatedLocations": Vec::from_iter(related),
            "stacks": Vec::from_iter(stacks.into_iter().flatten()),
            "partialFingerprints": { "primaryLocationLineHash": self.fingerprint(finding, place) },
        })
    }
}

/// One result for each finding, so [`merge`](crate::findings::merge) those of a sweep first. An allowed finding has
/// none, since code scanning ignores `suppressions` and would open an alert.
pub fn log(findings: &[Json]) -> String {
    let failing = || findings.iter().filter(|finding| finding.get("allowed").is_none());
    let rules: Vec<_> = failing().map(kind).collect::<BTreeSet<_>>().into_iter().map(rule).collect();
    let mut results = Results { root: real(Path::new(".")), sources: Sources::default(), hashes: HashMap::new() };
    let run = json!({
        "tool": { "driver": { "name": "kscript", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules } },
        "columnKind": "unicodeCodePoints",
        "results": Vec::from_iter(failing().map(|finding| results.result(finding))),
    });
    let schema = "https://json.schemastore.org/sarif-2.1.0.json";
    format!("{:#}\n", json!({ "$schema": schema, "version": "2.1.0", "runs": [run] }))
}
