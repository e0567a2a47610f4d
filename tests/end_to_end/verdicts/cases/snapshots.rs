//! Snapshots hold their values exactly, and `--update` loses none.

use std::fs;

use crate::common::project::Project;

fn stored(project: &Project, name: &str) -> Vec<u8> {
    fs::read(project.path("snapshots").join(name)).unwrap()
}

fn set_value(project: &Project, value: &str) {
    project.write("t.lua", format!("ks.test('t', function() ks.snapshot('s', {value}) end)"));
}

#[test]
fn bytes_that_are_not_utf_8_are_stored_as_they_are() {
    let project = Project::with(&["binary_snapshot.lua"]);
    project.write("byte", "fe");
    assert_eq!(project.kscript("test --update").code, 0);
    assert_eq!(stored(&project, "binary_snapshot/pixels.snap"), [0xfe; 4]);
    assert_eq!(project.kscript("test").code, 0);
    project.write("byte", "80");
    let ran = project.kscript("test");
    assert!(ran.code == 1 && ran.stdout.contains("at offset 0, it has 0xfe and the value has 0x80"), "{ran:?}");
}

#[test]
fn no_two_values_share_a_snapshot() {
    let project = Project::with(&[]);
    for (value, other) in [
        (r"'\xff\r\n'", r"'\xff\n'"),
        (r"'\xff\n'", r"'\xff'"),
        (r"'\xff'", r"'\u{fffd}'"),
        (r"'a\n'", "'a'"),
        (r"'a\n'", r"'a\n\n'"),
        (r"'a\n'", r"'a\r\n'"),
        (r"'a\r\nb\n'", r"'a\nb\r\n'"),
        (r"'a\r\r\n'", r"'a\r'"),
        (r"'\0\n'", r"'\0'"),
        (r"'\u{feff}a'", "'a'"),
        ("''", r"'\n'"),
        (r"{ { out = '\xfe' } }", r"{ { out = '\x80' } }"),
        (r"{ ['\xfe'] = 1 }", r"{ ['\x80'] = 1 }"),
        ("'1'", "1"),
        ("'true'", "true"),
        (r"'[]\n'", "{}"),
        (r"{ '\xff' }", "{ { bytes = 'ff' } }"),
        (r"{ a = '\xff', b = { bytes = 'ff' } }", r"{ a = { bytes = 'ff' }, b = '\xff' }"),
        ("{ 1 / 0 }", "{ 'Infinity' }"),
        ("0 / 0", r#"'"NaN"'"#),
        ("ks.tensor('u8', 1)", "{ dtype = 'u8', shape = { 1 }, count = 1, values = { 0 } }"),
    ] {
        for (value, other) in [(value, other), (other, value)] {
            set_value(&project, value);
            assert_eq!(project.kscript("test --update").code, 0, "{value}");
            assert_eq!(project.kscript("test").code, 0, "{value}");
            set_value(&project, other);
            let ran = project.kscript("test");
            assert!(ran.code == 1 && ran.stdout.contains("differs"), "{value} and {other}: {ran:?}");
        }
    }
    set_value(&project, "{ 'a', ['1'] = 'b' }");
    assert!(project.kscript("test --update").stdout.contains("two keys of a table would both be `1`"));
}

#[test]
#[ignore = "needs clang"]
fn a_rhai_snapshot_holds_binary_output() {
    let project = Project::with(&["echo.c"]);
    let script = |byte: u8| {
        let run = format!("let dbg = ks::load(\"echo.c\"); dbg.launch(\"echo\", [{byte}, 10]); dbg.resume();");
        project.write("t.rhai", format!("ks::test(\"t\", || {{ {run} ks::snapshot(\"s\", dbg.stdout()); }});"));
    };
    script(0xfe);
    assert_eq!(project.kscript("test --update").code, 0);
    assert_eq!(stored(&project, "t/s.snap"), b"\xfe\n");
    script(0x80);
    assert!(project.kscript("test").stdout.contains("differs"));
}

#[test]
fn a_snapshot_with_no_record_of_its_line_ends_matches_any() {
    let project = Project::with(&[]);
    project.write("snapshots/t/s.snap", "a\nb\n");
    for (value, code) in [(r"'a\nb'", 0), (r"'a\r\nb\r\n'", 0), (r"'a\nb\n\n'", 0), (r"'a\n\nb'", 1)] {
        set_value(&project, value);
        assert_eq!(project.kscript("test").code, code, "{value}");
    }
}

#[test]
fn json_with_no_record_of_its_types_matches_by_its_text() {
    let project = Project::with(&[]);
    for (text, value) in [
        ("1\n", "1"),
        ("1\n", "'1'"),
        ("[\n  \"NaN\"\n]\n", "{ 0 / 0 }"),
        ("{\n  \"bytes\": \"ff\"\n}\n", "{ bytes = 'ff' }"),
    ] {
        project.write("snapshots/t/s.snap", text);
        set_value(&project, value);
        assert_eq!(project.kscript("test").code, 0, "{value}");
    }
}

#[test]
fn update_writes_nothing_when_cases_disagree() {
    let sweep =
        "ks.test('t', { vlen = { 128, 256 } }, function(c) ks.snapshot('s', c.vlen == 128 and 'wrong' or 'right') end)";
    let late = "ks.test('a', function() ks.snapshot('new', 1) ks.snapshot('s', 'wrong') end)\n\
        ks.test('b', function() ks.snapshot('s', 'right') error('later') end)";
    let types = "ks.test('a', function() ks.snapshot('s', 1) end) ks.test('b', function() ks.snapshot('s', '1') end)";
    for (script, jobs) in [(sweep, 1), (sweep, 2), (late, 2), (types, 1)] {
        let project = Project::with(&[]);
        project.write("snapshots/u/s.snap", "right\n");
        project.write("u.lua", script);
        let ran = project.kscript(&format!("test u.lua --update -j{jobs}"));
        assert!(ran.code == 1 && ran.stdout.ends_with("1 failed, 0 snapshots written\n"), "{ran:?}");
        assert_eq!(stored(&project, "u/s.snap"), b"right\n");
        assert_eq!(fs::read_dir(project.path("snapshots/u")).unwrap().count(), 1);
    }
}

#[test]
fn a_snapshot_that_cannot_be_written_fails_its_case() {
    let project = Project::with(&[]);
    let script = "ks.test('t', function() ks.snapshot('s', 1) ks.write_file(ks.here('snapshots'), 'a file') end)";
    project.write("t.lua", script);
    let ran = project.kscript("test --update");
    assert!(ran.code == 1 && ran.stdout.contains("cannot write `snapshots/t/s.snap`"), "{ran:?}");
}
