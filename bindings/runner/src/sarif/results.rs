//! Writes one finding as a SARIF result, with its places, its stacks and the fingerprint that identifies its alert.
//!
//! A *place* here is any JSON object with a `file`, a `line` and a `func`: the finding, its `other`, or a frame of
//! either.

use std::collections::HashMap;
use std::iter::once;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::sources::Sources;
use super::text::{escape, link, message};
use crate::findings::TEST_FAILURE;

/// A message names at most this many cases.
const MAX_NAMED_CASES: usize = 5;
/// A finding's second place is the related location with this id.
const OTHER_PLACE_ID: u32 = 1;
/// A fingerprint has this many bytes of its hash.
const FINGERPRINT_BYTES: usize = 8;
/// These characters are percent-encoded in the path of a URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Gives the items of a field that is a list. A missing field has none.
fn items<'a>(object: &'a Json, key: &str) -> &'a [Json] {
    object[key].as_array().map_or(&[], Vec::as_slice)
}

/// Gives a field that is a string, unless it is empty.
fn string<'a>(object: &'a Json, key: &str) -> Option<&'a str> {
    object[key].as_str().filter(|text| !text.is_empty())
}

/// Gives a finding's kind, which is also the id of its rule.
pub(super) fn kind_of(finding: &Json) -> &str {
    string(finding, "kind").unwrap_or(TEST_FAILURE)
}

/// Gives the path of a place's file on the host. A frame has no `path`, so it uses that of the finding or its `other`,
/// if one of them is in the same file.
fn path_of<'a>(place: &'a Json, finding: &'a Json) -> Option<&'a str> {
    let mut in_same_file =
        [place, finding, &finding["other"]].into_iter().filter(|known| known["file"] == place["file"]);
    in_same_file.find_map(|known| string(known, "path")).or(string(place, "file"))
}

/// Says what a finding's second place is, such as "the other write".
fn other_title(finding: &Json) -> &str {
    string(&finding["other"], "message").unwrap_or("the other place")
}

/// Gives the text of a result: the finding's message, the cases that had it, and a link to its second place.
fn result_text(finding: &Json) -> String {
    let mut text = string(finding, "message").unwrap_or(kind_of(finding)).to_owned();
    let cases = items(finding, "cases");
    let named: Vec<_> = cases.iter().take(MAX_NAMED_CASES).filter_map(|case| string(case, "name")).collect();
    if !named.is_empty() {
        text += &match cases.len() - named.len() {
            0 => format!("\nIn {}.", named.join(", ")),
            more => format!("\nIn {} and {more} more.", named.join(", ")),
        };
    }
    if let Some(test) = string(finding, "test").filter(|test| !named.contains(test)) {
        text += &format!("\nThe test was {test}.");
    }
    if let Some(command) = string(finding, "command") {
        text += &format!("\nTo look at it: {command}");
    }
    let mut text = escape(&text);
    // Code scanning shows a related location only if the message links to it.
    if finding.get("other").is_some() {
        text += &format!("\nSee {}.", link(other_title(finding), OTHER_PLACE_ID));
    }
    text
}

/// Follows the links in a path, which code scanning does not do.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.components().collect())
}

/// Writes the results of one log.
pub(super) struct ResultWriter {
    /// This is the working directory, which is taken for the root of the repository.
    root: PathBuf,
    sources: Sources,
    /// This counts the results that have had each hash.
    hash_counts: HashMap<String, usize>,
}

impl ResultWriter {
    pub fn new() -> Self {
        Self { root: resolved(Path::new(".")), sources: Sources::default(), hash_counts: HashMap::new() }
    }

    pub fn result(&mut self, finding: &Json) -> Json {
        // Code scanning refuses a result with no file. So one in code with no lines is blamed on its caller, its script
        // or its program.
        let mut places = once(finding).chain(items(finding, "stack")).chain(items(finding, "cases"));
        let place = places.find(|place| string(place, "file").is_some()).unwrap_or(finding);
        let mut related = Vec::new();
        if let Some(other) = finding.get("other") {
            let mut location = self.location(other, finding);
            location["id"] = OTHER_PLACE_ID.into();
            location["message"] = message(other_title(finding));
            related.push(location);
        }
        let own_stack = self.stack(finding, kind_of(finding), finding);
        let other_stack = self.stack(&finding["other"], other_title(finding), finding);
        json!({
            "ruleId": kind_of(finding),
            "level": "error",
            "message": { "text": result_text(finding) },
            "locations": [self.location(place, finding)],
            "relatedLocations": related,
            "stacks": own_stack.into_iter().chain(other_stack).collect::<Json>(),
            "partialFingerprints": { "primaryLocationLineHash": self.fingerprint(place, finding) },
        })
    }

    /// Names a file as code scanning knows it, which is by its path from the root of the repository.
    fn uri(&self, file: &str) -> String {
        let path = resolved(Path::new(file));
        let path = path.strip_prefix(&self.root).or(path.strip_prefix(".")).unwrap_or(&path);
        let scheme = if path.has_root() { "file://" } else { "" };
        format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), RESERVED))
    }

    fn location(&mut self, place: &Json, finding: &Json) -> Json {
        let mut location = json!({});
        if let Some(file) = path_of(place, finding) {
            let line = place["line"].as_u64().filter(|&number| number > 0);
            let mut region = json!({ "startLine": line.unwrap_or(1) });
            if let Some((line, in_bytes)) = line.zip(place["column"].as_u64())
                && let Some(column) = self.sources.column(file, line, in_bytes)
            {
                region["startColumn"] = column.into();
            }
            location["physicalLocation"] = json!({ "artifactLocation": { "uri": self.uri(file) }, "region": region });
        }
        if let Some(func) = string(place, "func") {
            location["logicalLocations"] = json!([{ "fullyQualifiedName": func, "kind": "function" }]);
        }
        location
    }

    /// Writes the stack of `owner`, which is the finding or its `other`, unless that has no frames.
    fn stack(&mut self, owner: &Json, title: &str, finding: &Json) -> Option<Json> {
        let frame = |frame| json!({ "location": self.location(frame, finding) });
        let frames: Vec<_> = items(owner, "stack").iter().map(frame).collect();
        (!frames.is_empty()).then(|| json!({ "message": message(title), "frames": frames }))
    }

    /// Gives the value by which code scanning knows an alert from one commit to the next.
    ///
    /// Its default is a hash of the line alone, which would merge two bugs that reach one line. A finding's `keys`
    /// would not do either: they have the number of each line, and this has its text, so that an alert outlasts an edit
    /// elsewhere.
    fn fingerprint(&mut self, place: &Json, finding: &Json) -> String {
        let other = &finding["other"];
        let mut parts = vec![path_of(place, finding).map(|file| self.uri(file)).unwrap_or_default().into_bytes()];
        for place in once(place).chain(items(finding, "stack")).chain([other]).chain(items(other, "stack")) {
            let line = path_of(place, finding).zip(place["line"].as_u64());
            let source = line.and_then(|(file, line)| self.sources.line(file, line)).unwrap_or_default();
            parts.push(string(place, "func").unwrap_or_default().into());
            parts.push(source.trim_ascii().to_vec());
        }
        let digest = Sha256::new_with_prefix(kind_of(finding)).chain_update(parts.join(&b'\n')).finalize();
        let hash = hex::encode(&digest[..FINGERPRINT_BYTES]);
        let count = self.hash_counts.entry(hash.clone()).or_default();
        *count += 1;
        format!("{hash}:{count}")
    }
}
