//! Tests that a SARIF file has what a code host's scanning needs from it.

use std::fs;

use serde_json::{Value as Json, json};

use crate::common::project::Project;
use crate::common::root;

fn results(findings: &[Json]) -> Vec<Json> {
    let log: Json = serde_json::from_str(&kscript_runner::sarif::log(findings, &[])).unwrap();
    log["runs"][0]["results"].as_array().unwrap().clone()
}

fn region(location: &Json) -> &Json {
    &location["physicalLocation"]["region"]
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_column_counts_characters() {
    let project = Project::with(&[]);
    let store = "void put(int *p) { /* größer 😀 */ p[2] = 1; }";
    let call = "int main(void) { /* 数据 */ put(malloc(8)); }";
    for (start, end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        project.write("k.c", [start, store, end, "#include <stdlib.h>", end, call, end].concat());
        assert_eq!(project.kscript("check k.c --flag -O0 --sarif out.sarif").code, 1);
        let run = &project.json("out.sarif")["runs"][0];
        let column = |line: &str, word| line.split(word).next().unwrap().chars().count() + 1;
        assert_eq!(run["columnKind"], "unicodeCodePoints");
        assert_eq!(region(&run["results"][0]["locations"][0])["startColumn"], column(store, "="));
        assert_eq!(region(&run["results"][0]["relatedLocations"][0])["startColumn"], column(call, "malloc"));
    }
}

#[test]
fn a_column_that_cannot_be_counted_is_left_out() {
    let [result] = &results(&[json!({ "kind": "race", "file": "gone.c", "line": 3, "column": 9 })])[..] else {
        panic!()
    };
    assert_eq!(region(&result["locations"][0]), &json!({ "startLine": 3 }));
}

#[test]
fn an_allowed_finding_is_no_result() {
    assert_eq!(
        results(&[json!({ "kind": "race", "file": "k.c", "line": 1, "allowed": "it is benign" })]),
        [] as [Json; 0]
    );
}

#[test]
fn findings_at_one_line_have_their_own_fingerprints_which_outlast_an_edit() {
    let project = Project::with(&[]);
    let fingerprints = |above: usize, chosen: &[(usize, usize)]| -> Vec<_> {
        project.write("k.c", "\n".repeat(above) + "check(x);\nfirst();\nsecond();\nint a;\nint b;\n");
        let place = |func, line| json!({ "file": project.path("k.c"), "func": func, "line": above + line });
        let finding = |&(caller, origin): &(usize, usize)| {
            let mut finding = place("near", 1);
            finding["kind"] = "uninitialized".into();
            finding["stack"] = json!([place("near", 1), place("main", caller)]);
            finding["other"] = place("main", origin);
            finding
        };
        let results = results(&Vec::from_iter(chosen.iter().map(finding)));
        results.iter().map(|result| result["partialFingerprints"]["primaryLocationLineHash"].to_string()).collect()
    };
    // The last two differ only in what SARIF does not show, such as their objects.
    let all = fingerprints(0, &[(2, 4), (3, 4), (2, 5), (2, 5)]);
    assert_eq!(all.iter().collect::<std::collections::BTreeSet<_>>().len(), 4, "{all:?}");
    assert_eq!(fingerprints(7, &[(3, 4), (2, 5)]), all[1..3]);
}

#[test]
fn a_finding_with_no_place_is_at_its_program() {
    let finding =
        json!({ "kind": "unchecked", "message": "it is stripped", "cases": [{ "file": "./a:b", "name": "check" }] });
    let location = json!({ "artifactLocation": { "uri": "a%3Ab" }, "region": { "startLine": 1 } });
    assert_eq!(results(&[finding])[0]["locations"], json!([{ "physicalLocation": location }]));
}

#[test]
fn the_recipe_has_the_permissions_that_an_upload_needs() {
    let page = fs::read_to_string(root().join("book/src/checking/reports.md")).unwrap();
    let permissions = page.lines().find(|line| line.starts_with("permissions:")).unwrap();
    for needed in ["actions: read", "contents: read", "security-events: write"] {
        assert!(permissions.contains(needed), "{needed} in {permissions}");
    }
}
