//! Tests of `kscript test`: how it finds cases, runs them and reports them.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::common::{Ran, kscript, output, root, run};

const LUA: &str = r#"
count = 0
local function crash(allow)
  local dbg = ks.load("classes.elf", { budget = 5000 })
  if allow then dbg:allow("budget", allow, "it never ends") end
  dbg:launch("spin")
  return dbg:resume()
end
ks.test("sweep", { vlen = { 128, 512 }, mode = { "a", "b c" } }, function(case)
  count = count + 1
  print(case.mode, case.vlen) io.write("\27[2J</script>", 1, "\n") io.stderr:write("\0\n")
  ks.assert(count == 1 and not (case.vlen == 512 and case.mode == "b c"), "it's <wrong>")
end)
ks.test("stops", function() crash() end)
ks.test("caught", function() pcall(crash) end)
ks.test("allowed", { place = { "spin", "classes.cpp", "classes.cpp:93", "copies" } }, function(case) crash(case.place) end)
ks.test("leaves", function() os.exit(0) end)
"#;

const RHAI: &str = r#"
fn later() { 2 }
ks::test("sweep", #{ n: [1, 2] }, |point| { print(point.n); ks::assert(point.n != later()); });
ks::test("stops", || { let dbg = ks::load("classes.elf", #{ budget: 5000 }); dbg.launch("spin"); dbg.resume(); });
"#;

fn project(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(root().join("tests/fixtures/kernels/source/classes.elf"), folder.path().join("classes.elf")).unwrap();
    for (name, text) in files {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn usual() -> TempDir {
    let stray = "-- ks.test is not called here\nerror('this is no test')";
    project(&[
        ("a.lua", LUA),
        ("sub dir/b.rhai", RHAI),
        ("hunt.lua", stray),
        (".hidden/c.lua", LUA),
        ("broken.lua", "ks.test("),
    ])
}

fn test(folder: &TempDir, flags: &[&str]) -> Ran {
    run(kscript().current_dir(folder).arg("test").args(flags))
}

fn verdicts(ran: &Ran) -> Vec<&str> {
    ran.stdout.lines().filter(|line| line.starts_with("ok ") || line.starts_with("FAIL")).collect()
}

#[test]
fn the_output_does_not_depend_on_the_workers() {
    let folder = usual();
    let alone = test(&folder, &["--jobs", "1"]);
    assert_eq!(test(&folder, &["--jobs", "7", ".", "a.lua"]), alone);
    assert_eq!((alone.code, &*alone.stderr), (1, ""));
    insta::assert_snapshot!(alone.stdout);
}

#[test]
fn the_shards_together_run_each_case_once() {
    let folder = project(&[("a.lua", LUA), ("b.rhai", RHAI)]);
    let whole = test(&folder, &[]);
    let shards = ["1/3", "2/3", "3/3"].map(|shard| test(&folder, &["--shard", shard]));
    let mut expected = verdicts(&whole);
    let mut together = shards.iter().flat_map(verdicts).collect::<Vec<_>>();
    expected.sort();
    together.sort();
    assert_eq!(together, expected);
    assert_eq!(test(&folder, &["--shard", "99/99"]).code, 0);
    assert_eq!(test(&folder, &["--shard", "0/3"]).code, 2);
}

#[test]
fn a_test_is_found_wherever_in_its_line_it_is() {
    let folder = project(&[("a.lua", "local flag = '--fast' ks.test(flag, function() end)")]);
    assert_eq!(test(&folder, &[]).stdout, "ok   a.lua: --fast\n1 passed, 0 failed\n");
}

#[test]
#[cfg(unix)]
fn each_failure_prints_a_command_that_reopens_it() {
    let folder = usual();
    let all = test(&folder, &[]).stdout;
    let commands: Vec<_> = all.lines().filter_map(|line| line.trim().strip_prefix("to look at it: kscript")).collect();
    let reopen = |wanted: &str, input: &str| {
        let flags = commands.iter().find(|flags| flags.contains(wanted)).unwrap();
        let line = format!("echo \"$1\" | \"$0\"{flags}");
        run(Command::new("sh").current_dir(&folder).args(["-c", &line, env!("CARGO_BIN_EXE_kscript"), input]))
    };
    for file in ["a.lua --debug --case stops", "b.rhai' --debug --case stops"] {
        let ran = reopen(file, "dbg:time(), dbg:resume().reason");
        assert!(ran.stdout.ends_with("5000\tbudget\n") && ran.stderr.contains("budget of 5000"), "{ran:?}");
    }
    assert!(reopen("mode=b c", "count").stdout.starts_with("b c\t512\n"));
}

#[test]
fn a_case_that_hangs_fails_at_its_time_limit_and_the_others_run() {
    let lua = "ks.test('kernel', function() local dbg = ks.load('classes.elf') dbg:launch('spin') dbg:resume() end)\n\
        ks.test('script', function() local function spin() while true do end end while true do xpcall(spin, spin) end end)";
    let folder = project(&[
        ("a.lua", lua),
        ("b.rhai", "ks::test(\"loop\", || { loop {} });"),
        ("c.lua", "while ks.test do end"),
    ]);
    let ran = test(&folder, &["--timeout", "2", "--jobs", "3"]);
    assert_eq!(ran.stdout.matches("it did not end within the time limit of 2 s").count(), 4, "{ran:?}");
    assert!(
        ran.stdout.contains("classes.cpp:93: core 0: interrupted") && ran.stdout.ends_with("0 passed, 4 failed\n"),
        "{ran:?}"
    );
}

#[test]
fn a_snapshot_is_written_only_when_asked_and_then_holds() {
    let script =
        |text: &str| format!("ks.test('t', {{ n = {{ 1, 2 }} }}, function(case) ks.snapshot('s', {text}) end)");
    let folder = project(&[("a.lua", &script("'one\\ntwo'"))]);
    let stored = folder.path().join("snapshots/a/s.snap");
    assert!(test(&folder, &[]).stdout.contains("there is no snapshot") && !stored.exists());
    assert!(test(&folder, &["--update"]).stdout.ends_with("2 passed, 0 failed, 1 snapshot written\n"));
    assert_eq!(fs::read_to_string(&stored).unwrap(), "one\ntwo\n");
    fs::write(&stored, "\u{feff}one\r\ntwo").unwrap();
    assert_eq!(test(&folder, &[]).code, 0);

    fs::write(folder.path().join("a.lua"), script("'one\\n' .. case.n")).unwrap();
    let differs = test(&folder, &[]);
    assert!(differs.code == 1 && differs.stdout.contains(" -two\n") && differs.stdout.contains(" +2\n"), "{differs:?}");
    assert!(
        test(&folder, &["--update"]).stdout.contains("`t[n=1]` has already given `snapshots/a/s.snap` another value")
    );
    assert_eq!(fs::read_to_string(&stored).unwrap(), "\u{feff}one\r\ntwo");
}

#[test]
fn a_wrong_call_names_its_cause() {
    let folder = project(&[("a.lua", LUA), ("none/hunt.lua", "print(1)")]);
    for (flags, code, cause) in [
        (&["none"][..], 1, "no test was found"),
        (&["none/hunt.lua"], 1, "no test was found"),
        (&["--case", "swep"], 1, "no case is called `swep`; did you mean `sweep`?"),
        (&["--case", "sweep", "--debug"], 2, "there are 4"),
        (&["missing"], 2, "cannot read `missing`"),
        (&["classes.elf"], 2, "is not a script"),
        (&["--timeout", "0"], 2, "above 0"),
    ] {
        let ran = test(&folder, flags);
        assert!(ran.code == code && ran.stderr.contains(cause), "{flags:?}: {ran:?}");
    }
    for (script, cause) in [
        ("ks.test('a', print) ks.test('a', print)", "a name of its own"),
        ("ks.test('a', { n = 3 }, print)", "`n` in the matrix: expected a list"),
        ("ks.test('a', { n = {} }, print)", "at least one value"),
        ("ks.test('a', function() ks.test('b', print) end)", "within another"),
        ("ks.test('a', function() ks.snapshot('../up', 1) end)", "a snapshot's name"),
        ("n = {} for i = 1, 99 do n[i] = i end ks.test('a', { a = n, b = n, c = n }, print)", "more than 100000"),
    ] {
        let ran = test(&project(&[("a.lua", script)]), &[]);
        assert!(ran.code == 1 && ran.stdout.contains(cause), "{script}: {ran:?}");
    }
}

#[test]
fn json_holds_each_case_as_it_was() {
    let folder = usual();
    test(&folder, &["a.lua", "--case", "sweep", "--json", "out/results.json"]);
    let report: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("out/results.json")).unwrap()).unwrap();
    let last = &report["cases"][3];
    assert_eq!(report["version"], 1);
    assert_eq!(last["parameters"], serde_json::json!({ "mode": "b c", "vlen": 512 }));
    assert_eq!(last["output"], "b c\t512\n\x1b[2J</script>1\n\0\n");
    assert_eq!((&last["ok"], &last["message"]), (&false.into(), &"assertion failed: it's <wrong>".into()));
}

#[test]
#[ignore = "needs python3"]
fn junit_is_read_back_by_pythons_parser() {
    let folder = usual();
    let ran = test(&folder, &["--junit", "results.xml"]);
    let reader = "import xml.etree.ElementTree as xml\n\
        for case in xml.parse('results.xml').iter('testcase'):\n  \
          print('ok  ' if case.find('failure') is None else 'FAIL', case.get('classname') + ':', case.get('name'))\n\
        print(repr(xml.parse('results.xml').find('.//system-out').text))";
    let read = output(Command::new("python3").current_dir(&folder).args(["-c", reader]));
    let expected = [verdicts(&ran), vec![r"'a    128\n\\u{1b}[2J</script>1\n\\u{0}'"]].concat();
    assert_eq!(read.lines().collect::<Vec<_>>(), expected);
}

#[test]
#[cfg(unix)]
fn no_failing_test_is_passed_over() {
    let top = "local dbg = ks.load('classes.elf', { budget = 9 }) dbg:launch('spin') pcall(dbg.resume, dbg) ks.test('t', print)";
    let folder = project(&[
        ("t/block.lua", "--[[ note ]] ks.test('t', error)"),
        ("t/exit.rhai", r#"ks::test("a", || ()); exit(1); ks::test("b", || { throw "b" });"#),
        ("t/helper.lua", "return function(name, run) ks.test(name, run) end"),
        ("t/loop.rhai", r#"for n in [1, 2] { let get = || n; ks::test(`n${n}`, || ks::assert(get.call() == 2)); }"#),
        ("t/top.lua", top),
        ("t/uses.lua", "require('helper')('t', error)"),
        ("real/a.lua", "ks.test('t', error)"),
    ]);
    for (target, link) in [("../real", "t/link"), (".", "t/round"), ("nowhere", "t/stale")] {
        std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
    }
    let expected = [
        "FAIL t/exit.rhai: (the script)",
        "FAIL t/block.lua: t",
        "FAIL t/link/a.lua: t",
        "FAIL t/loop.rhai: n1",
        "ok   t/loop.rhai: n2",
        "FAIL t/top.lua: t",
        "FAIL t/uses.lua: t",
    ];
    assert_eq!(verdicts(&test(&folder, &["t"])), expected);
    for named in ["t/helper.lua", "./t/helper.lua"] {
        assert_eq!(test(&folder, &[named, "real"]).stderr, "warning: `t/helper.lua` declares no test\n");
    }
}

#[test]
fn a_case_that_fails_writes_no_snapshot() {
    let folder = project(&[("a.lua", "ks.test('t', function() ks.snapshot('s', 1) ks.snapshot('s', 2) end)")]);
    assert!(test(&folder, &["--update"]).stdout.ends_with("1 failed, 0 snapshots written\n"));
    assert!(!folder.path().join("snapshots").exists());
}
