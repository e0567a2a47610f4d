//! Tests of the SARIF, Markdown and HTML reports. Each is read back by a parser that is not ours.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use kscript_api::testing::Problem;
use kscript_runner::{Verdict, findings, reports, sarif};
use kscript_tensor::{ReadOptions, read_tensor};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value as Json, json};
use serde_sarif::sarif::{Location, Result as SarifResult, Sarif};
use tempfile::TempDir;

use crate::common::browser::in_chromium;
use crate::common::{Ran, kscript, output, root, run};

/// Text with the markup of every format and with control characters, all of which a report must escape.
const MARKUP: &str =
    "</script></pre><img src=x> \"><b> &lt; `c` **b** _i_ ~~s~~ $m$ a|b [l](1) {0} \\* \x1b[2J\0\u{9b}";
/// [`MARKUP`] as a report shows it, with its control characters spelled out.
const SPELLED: &str =
    r#"</script></pre><img src=x> "><b> &lt; `c` **b** _i_ ~~s~~ $m$ a|b [l](1) {0} \* \u{1b}[2J\u{0}\u{9b}"#;

const SWEEP: &str = r#"
ks.test("sweep", { vlen = { 128, 256, 1024 }, cores = { 2, 16 } }, function(case)
  local expected, actual = ks.tensor("f32", { 2, 4 }, function(i) return i end), ks.tensor("f16", 8, function(i) return i end)
  local _ = ks.compare(actual, ks.tensor("u8", 8, case.vlen == 128 and 9 or actual:list())).ok
  if case.vlen == 1024 or (case.vlen == 256 and case.cores == 16) then actual:set(1, 0 / 0) actual:set(6, 7) end
  ks.assert(ks.compare(actual, expected), "z is wrong")
end)
ks.test("plain", function() end)
"#;

/// A test script that puts [`MARKUP`] in a test's name, its matrix, its output and its error.
const MARKUP_SCRIPT: &str = r#"
local text = ks.read_json("markup.json")
ks.test(text, { [text] = { text, 1 }, n = { 1, 2, 3 } }, function()
  print(text .. "\n\n```\n# " .. text .. "\r# " .. text)
  error(text .. "\n\n# " .. text)
end)
"#;

fn project(script: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a #1.lua"), script).unwrap();
    fs::write(folder.path().join("markup.json"), json!(MARKUP).to_string()).unwrap();
    folder
}

fn call(folder: &TempDir, words: &str) -> Ran {
    run(kscript().current_dir(folder).args(words.split(' ')))
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

/// Runs a test script, and returns its report in `format`. Writing the report must give no warning.
fn report(script: &str, format: &str) -> String {
    let folder = project(script);
    assert_eq!(call(&folder, &format!("test --{format} out")).stderr, "");
    read(&folder, "out")
}

/// Makes three findings that carry `message`: a race, an allowed finding, and one in code that has no lines.
fn sample_findings(message: &str) -> Vec<Json> {
    let stack = json!([{ "func": message, "file": "k.c", "line": 8, "pc": 4 }, { "func": "main", "pc": 9 }]);
    let race = json!({
        "kind": "race", "message": message, "text": format!("error: {message}\n --> k.c:8"), "count": 3,
        "file": "k.c", "path": root().join("new dir/é%.c"), "line": 8, "column": 5, "func": message, "core": 0, "time": 9,
        "stack": stack, "excerpt": { "line": 7, "lines": ["", message, "}"] },
        "other": {
            "message": message, "file": "/else where/k.h", "line": 2, "excerpt": { "line": 2, "lines": ["z[3] = 0;"] },
        },
    });
    let allowed =
        json!({ "kind": "numeric", "message": "z[3] is NaN", "file": "./a:b.c", "line": 1, "allowed": message });
    let bare = json!({ "kind": "deadlock", "message": "no core can go on" });
    let case = |name| json!({ "file": "t.lua", "name": name });
    findings::merge(
        [(&allowed, "a"), (&race, "a"), (&race, "a"), (&race, "b"), (&bare, "b")]
            .map(|(it, name)| (it.clone(), case(name))),
    )
}

/// Returns the report `name` that `scripts/report.lua` makes of a run of `MARKUP_SCRIPT`, and of two shards with
/// findings.
fn report_of_findings(name: &str) -> String {
    let folder = project(MARKUP_SCRIPT);
    fs::write(folder.path().join("f.json"), json!({ "version": 1, "findings": sample_findings(MARKUP) }).to_string())
        .unwrap();
    call(&folder, "test --json r.json");
    output(
        kscript()
            .current_dir(&folder)
            .arg(root().join("scripts/report.lua"))
            .args(["r.json", "f.json", "f.json", name]),
    );
    read(&folder, name)
}

fn results(log: &str) -> Vec<SarifResult> {
    let run = serde_json::from_str::<Sarif>(log).unwrap().runs.remove(0);
    let rules = run.tool.driver.rules.unwrap();
    let results = run.results.unwrap();
    for result in &results {
        let rule = rules.iter().find(|rule| Some(&rule.id) == result.rule_id.as_ref()).unwrap();
        assert!(rule.short_description.is_some() && rule.full_description.is_some() && rule.help.is_some());
    }
    results
}

fn place(location: &Location) -> String {
    let Some(physical) = location.physical_location.clone() else { return "nowhere".to_owned() };
    format!("{}:{}", physical.artifact_location.unwrap().uri.unwrap(), physical.region.unwrap().start_line.unwrap())
}

fn places(locations: &Option<Vec<Location>>) -> Vec<String> {
    locations.iter().flatten().map(place).collect()
}

#[test]
fn sarif_has_each_finding_once_with_its_places() {
    let [race, bare] = results(&sarif::log(&sample_findings("z[3] of {a}"), &[])).try_into().unwrap();
    assert_eq!(race.message.text.unwrap(), "z[3] of {{a}}\nIn a, b.\nSee [z\\[3\\] of {{a}}](1).");
    assert_eq!(places(&race.locations), ["new%20dir/%C3%A9%25.c:8"]);
    assert_eq!(places(&race.related_locations), ["file:///else%20where/k.h:2"]);
    assert_eq!(race.related_locations.unwrap()[0].id, Some(1));
    let frames = race.stacks.unwrap().remove(0).frames.into_iter().map(|frame| frame.location).collect();
    assert_eq!(places(&frames), ["new%20dir/%C3%A9%25.c:8", "nowhere"]);
    assert_eq!(places(&bare.locations), ["t.lua:1"]);
}

#[test]
fn sarif_has_a_sweeps_failure_once_at_the_scripts_line() {
    let [failure] = results(&report(SWEEP, "sarif")).try_into().unwrap();
    assert_eq!(places(&failure.locations), ["a%20%231.lua:6"]);
    assert_eq!(
        failure.message.text.unwrap(),
        "assertion failed: z is wrong: element 1 is the first of 2 to differ, by up to inf\nIn sweep[cores=2,vlen=1024], sweep[cores=16,vlen=256], sweep[cores=16,vlen=1024]."
    );
    assert_eq!(results(&report("ks.test('t', print)", "sarif")), []);
    assert_eq!(places(&results(&report("\nks.test(", "sarif"))[0].locations), ["a%20%231.lua:2"]);
}

#[test]
fn a_failure_is_a_result_of_its_own_unless_a_finding_explains_it() {
    let verdict = |(file, message): (&str, &str)| Verdict {
        warnings: Vec::new(),
        execution: None,
        command: None,
        file: file.into(),
        case: None,
        problem: Some(Problem::new(message.to_owned())),
        output: String::new(),
        findings: sample_findings("z[3] is raced")[..2].into(),
        comparisons: Vec::new(),
        time: Default::default(),
    };
    let verdicts = [("a.lua", "error: z[3] is raced\n --> k.c:8"), ("b.lua", "z[3] is NaN")].map(verdict);
    let summary =
        |result: &SarifResult| format!("{} {}", result.rule_id.as_ref().unwrap(), places(&result.locations)[0]);
    assert_eq!(
        results(&reports::sarif(&verdicts)).iter().map(summary).collect::<Vec<_>>(),
        ["race new%20dir/%C3%A9%25.c:8", "test-failure b.lua:1"]
    );
    let json: Json = serde_json::from_str(&reports::json(&verdicts)).unwrap();
    assert_eq!(json["cases"][1]["findings"], json!(verdicts[1].findings));
    assert_eq!((&json["findings"][1]["cases"][1]["file"], &json["findings"][2]), (&json!("b.lua"), &Json::Null));
}

#[test]
fn markup_stays_text_in_sarif() {
    let said = results(&report(MARKUP_SCRIPT, "sarif")).remove(0).message.text.unwrap();
    assert!(said.lines().next().unwrap().ends_with(r"\[l\](1) {{0}} \\* \\u{{1b}}\[2J\\u{{0}}\\u{{9b}}"), "{said}");
}

#[test]
fn markup_stays_text_in_markdown() {
    let markdown = report_of_findings("out.md");
    let mut text = String::new();
    let mut headings = 0;
    for event in Parser::new_ext(
        &markdown,
        Options::all() - Options::ENABLE_SMART_PUNCTUATION - Options::ENABLE_HEADING_ATTRIBUTES,
    ) {
        match event {
            Event::Text(part) => text += &part,
            Event::Start(Tag::Heading { .. }) => headings += 1,
            Event::Start(
                Tag::Paragraph | Tag::CodeBlock(_) | Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell,
            ) => {}
            Event::InlineHtml(tag) if ["<sub>", "</sub>"].contains(&&*tag) => {}
            Event::End(_) => text += "\n",
            other => panic!("{other:?} in:\n{markdown}"),
        }
    }
    // The headings are the title, the section of findings and two findings, and the test and three of its cases.
    assert_eq!(headings, 8, "{markdown}");
    let printable = MARKUP.split('\x1b').next().unwrap();
    assert_eq!(text.matches(printable).count(), markdown.matches("/script").count(), "{text}");
    assert!(text.contains(&format!("Allowed: numeric at ./a:b.c:1, because {SPELLED}")), "{text}");
    assert!(!markdown.contains(|letter: char| letter.is_control() && letter != '\n'));
}

#[test]
fn markdown_shows_the_sweep_and_its_failures() {
    insta::assert_snapshot!(report(SWEEP, "markdown"));
}

#[test]
fn a_copy_gives_the_same_report_from_shards_and_is_never_overwritten() {
    let folder = project(SWEEP);
    for words in ["test --markdown whole", "test --shard 1/2 --json 1.json", "test --shard 2/2 --json 2.json"] {
        assert_eq!(call(&folder, words).code, 1);
    }
    for words in ["templates mine", "templates mine", "mine/report.lua 2.json 1.json merged"] {
        assert_eq!(call(&folder, words).code, 0, "{words}");
    }
    let sorted = |name| read(&folder, name).lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(sorted("merged"), sorted("whole"));

    fs::write(folder.path().join("mine/templates/report.html"), "{{ failed }}").unwrap();
    for (words, code, cause) in [
        ("templates mine", 2, "`mine/templates/report.html` is in the way"),
        ("mine/report.lua 1.json 2.json", 2, "usage"),
        ("mine/report.lua markup.json out.html", 1, "`markup.json` is not from `--json`"),
        ("mine/report.lua 1.json 2.json out.html", 0, ""),
    ] {
        let ran = call(&folder, words);
        assert!(ran.code == code && ran.stderr.contains(cause), "{words}: {ran:?}");
    }
    assert_eq!(read(&folder, "out.html"), "3");
}

#[test]
fn one_nan_is_seen_at_any_rank_and_size() {
    // Each row has a shape, the height and width of its picture, and the pixel of its last element.
    for (shape, size, last) in [
        ("{}", [1, 1], 0),
        ("{ 5 }", [1, 5], 4),
        ("{ 1, 70, 1 }", [3, 32], 69),
        ("{ 2, 3, 5, 7 }", [30, 7], 209),
        ("{ 4, 5, 3 }", [4, 15], 59),
        ("{ 257, 300 }", [86, 100], 8599),
    ] {
        let script = format!(
            "ks.test('t', function() local z = ks.tensor('f32', {shape}, 2) z:set(z.count - 1, 0 / 0)\n\
             ks.assert(ks.compare(z, ks.tensor('u8', z.count, 2))) end)"
        );
        let results = serde_json::from_str::<Json>(&report(&script, "json")).unwrap();
        let folder = project("");
        let comparison = &results["cases"][0]["comparisons"][0];
        assert_eq!((&comparison["actual"], &comparison["expected"]), (&json!("NaN"), &json!(2)));
        for (name, expected) in [("expected", vec![]), ("actual", vec![last]), ("difference", vec![last])] {
            let data = comparison["pictures"][name].as_str().unwrap().strip_prefix("data:image/png;base64,").unwrap();
            fs::write(folder.path().join("p.png"), BASE64_STANDARD.decode(data).unwrap()).unwrap();
            let image = read_tensor(&folder.path().join("p.png"), &ReadOptions::default()).unwrap();
            let magenta = image.bytes().chunks(4).enumerate().filter(|(_, pixel)| *pixel == [255, 0, 255, 255]);
            assert_eq!((&image.shape()[..2], magenta.map(|(at, _)| at).collect()), (&size[..], expected), "{shape}");
        }
    }
}

#[test]
fn only_failing_cases_keep_comparisons_and_only_some_have_pictures() {
    let script = "for t = 1, 9 do ks.test('t' .. t, { n = { 0, 1, 2, 3 } }, function(case)\n\
        for i = 1, 6 do _ = ks.compare(ks.tensor('u8', 1, i), ks.tensor('u8', 1)).ok end ks.assert(case.n == 0) end) end";
    let results: Json = serde_json::from_str(&report(script, "json")).unwrap();
    let kept = results["cases"].as_array().unwrap().iter().map(|case| case["comparisons"].as_array().unwrap());
    let counts = kept.map(|kept| (kept.len(), kept.iter().filter(|it| it.get("pictures").is_some()).count()));
    let expected = [[(0, 0), (4, 4), (4, 4), (4, 0)].repeat(8), vec![(0, 0), (4, 0), (4, 0), (4, 0)]].concat();
    assert_eq!(counts.collect::<Vec<_>>(), expected);
    assert_eq!(results["cases"][1]["comparisons"][3]["actual"], 6);
    assert_eq!(report(script, "html").matches("<img").count(), 3 * 64);
}

#[test]
#[ignore = "needs chromium"]
fn html_shows_the_sweep_and_the_tensors() {
    let seen = in_chromium(
        &report(SWEEP, "html"),
        "[texts('h1'), all('.grid tr').map(row => [...row.cells].map(cell => cell.textContent).join(' ')),\n\
          all('.grid a').map(link => all(link.hash)[0].parentNode.querySelector('.name').textContent == link.parentNode.title),\n\
          all('[open] img').map(image => `${image.alt} ${image.naturalWidth}x${image.naturalHeight}`)]",
    );
    let grid = ["cores vlen", "128 256 1024", "2 ✓ ✓ ✗", "16 ✓ ✗ ✗"];
    assert_eq!(
        seen,
        json!([["4 passed, 3 failed"], grid, [true, true, true], ["expected 4x2", "actual 4x2", "difference 4x2"]])
    );
}

#[test]
#[ignore = "needs chromium"]
fn html_shows_findings_in_their_source_and_markup_stays_text() {
    let seen = in_chromium(
        &report_of_findings("out.html"),
        "[all('script, img, [src], [href]:not([href^=\"#\"])').length, texts('.finding .badge'), texts('.at th, .at td'),\n\
          texts('.finding summary'), all('.finding').map(it => frames[0].getComputedStyle(it).opacity < 1), texts('.output')[0]]",
    );
    let printed = format!("{SPELLED}\n\n```\n# {SPELLED}\\u{{d}}# {SPELLED}\n");
    let kinds = ["race", "deadlock", "numeric"];
    let lines = ["8", SPELLED, "2", "z[3] = 0;"];
    let folded = ["Stack", "In 4 cases", "In 2 cases", "In 2 cases"];
    assert_eq!(seen, json!([0, kinds, lines, folded, [false, false, true], printed]));
}
