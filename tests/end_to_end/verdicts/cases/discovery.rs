//! No script with tests is left out of a folder's run.

use crate::common::project::Project;

const BROKEN: &str = "ks.test('broken', function() error('no') end)\n";

/// Runs a folder that has a passing script and these files. The first of them must fail, with this message.
#[track_caller]
fn check_fails(files: &[(&str, &[u8])], message: &str) {
    let project = Project::with(&[]);
    project.write("a/fine.lua", "ks.test('fine', function() end)");
    project.write("a/tool.lua", "local tasks = ks.json({}) error(tasks.test)");
    for (name, contents) in files {
        project.write(name, contents);
    }
    let ran = project.kscript("test a");
    let is_reported = ran.stdout.contains(&format!("FAIL {}", files[0].0)) && ran.stdout.contains(message);
    assert!(ran.code == 1 && is_reported && ran.stdout.ends_with("1 passed, 1 failed\n"), "{ran:?}");
}

#[test]
fn a_script_that_cannot_be_read_fails_the_run() {
    let utf_16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        check_fails(&[("a/broken.lua", &utf_16(&format!("\u{feff}{BROKEN}"), order))], "is not UTF-8");
        check_fails(&[("a/broken.lua", &utf_16(BROKEN, order))], "(the script)");
        check_fails(&[("a/broken.rhai", &utf_16("ks::test(\"t\", || ());", order))], "(the script)");
    }
    check_fails(&[("a/compiled.lua", b"\x1bLuaT\0\x19\x93\r\n")], "is not UTF-8");
    let user = ("a/user.rhai", &b"import \"../latin\" as latin;"[..]);
    check_fails(&[user, ("latin.rhai", b"// caf\xe9")], "cannot read the module `../latin`: line 1 is not UTF-8");
}

#[test]
fn a_test_is_found_however_it_is_declared() {
    for script in [
        "-- old line ends\rks.test('t', function() error('no') end)",
        "ks\n  .test('t', function() error('no') end)",
        "ks['test']('t', function() error('no') end)",
        "local k = ks\nk.test('t', function() error('no') end)",
    ] {
        check_fails(&[("a/t.lua", script.as_bytes())], "error: no");
    }
    let broken = BROKEN.as_bytes();
    check_fails(&[("a/t.lua", b"dofile(ks.here('../lib/cases.lua'))"), ("lib/cases.lua", broken)], "error: no");
    let chain = [
        ("a/t.lua", &b"require('lib.first')"[..]),
        ("lib/first.lua", b"require('lib.cases')"),
        ("lib/cases.lua", broken),
    ];
    check_fails(&chain, "error: no");
}
