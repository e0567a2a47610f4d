//! One value cannot take all the memory, and one case cannot take the others with it.

use std::process::Command;

use crate::common::project::Project;
use crate::common::{Ran, root, run};

/// Runs kscript with 1 GB of address space.
fn capped(project: &Project, arguments: &str) -> Ran {
    let line = format!("ulimit -v 1000000; exec \"$0\" {arguments}");
    run(Command::new("/bin/sh").current_dir(project.folder()).args(["-c", &line, env!("CARGO_BIN_EXE_kscript")]))
}

#[test]
fn shared_parts_cannot_expand_without_limit() {
    let project = Project::with(&["shared_tables.lua"]);
    project.write("k.elf", std::fs::read(root().join("tests/fixtures/kernels/device/paper.elf")).unwrap());
    let check = |name: &str| {
        let ran = capped(&project, name);
        assert!(ran.code == 1 && ran.stderr.contains("the limit of 256 MiB"), "{ran:?}");
    };
    check("shared_tables.lua");
    let start = "local t = {} for _ = 1, 40 do t = { a = t, b = t } end\n\
        local function many(part) local list = {} for i = 1, 9999 do list[i] = part end return list end\n";
    for call in [
        "ks.render('{{ a }}', t)",
        "ks.assert(false, t)",
        "ks.snapshot('s', t)",
        "ks.load('k.elf'):launch('count_down', { t })",
        "ks.hunt('flaky', { setup = function() return t end })",
        "ks.json(many(('x'):rep(1 << 20)))",
        "ks.json(many(ks.tensor('u8', 1 << 20)))",
    ] {
        project.write("it.lua", format!("{start}{call}"));
        check("it.lua");
    }
    project.write(
        "it.rhai",
        "let s = \"x\"; for i in 0..20 { s += s; } let list = []; list.pad(9999, s); ks::json(list);",
    );
    check("it.rhai");
}

#[test]
fn a_part_may_be_shared_within_the_limit() {
    let project = Project::with(&[]);
    project.write("it.lua", "local row = { 1, 2 } print(ks.json({ row, { row, row } }))");
    assert_eq!(project.kscript("it.lua").stdout, "[[1,2],[[1,2],[1,2]]]\n");
}

#[test]
fn a_case_that_runs_out_of_memory_fails_alone() {
    let project = Project::with(&[]);
    let lua = "ks.test('before', function() end)\n\
        ks.test('tensor', function() ks.tensor('u8', 3 << 30) end)\n\
        ks.test('strings', function() local all = {} while true do all[#all + 1] = ('x'):rep(1 << 16):rep(999) end end)\n\
        ks.test('after', function() assert(ks.tensor('u8', 1 << 28).count > 0) end)";
    project.write("a.lua", lua);
    project.write("b.rhai", "ks::test(\"blob\", || { blob(3 << 30); });");
    project.write("c.lua", "ks.tensor('u8', 3 << 30) ks.test('never listed', print)");
    for flags in ["-j1", "-j2 --lcov out.info"] {
        let ran = capped(&project, &format!("test {flags} --json out.json"));
        assert!(ran.code == 1 && ran.stdout.ends_with("2 passed, 4 failed\n"), "{ran:?}");
        let cases = project.json("out.json")["cases"].take();
        let starved = cases.as_array().unwrap().iter().filter(|case| case["message"] == "it ran out of memory");
        let names: Vec<_> = starved.map(|case| case["name"].as_str().unwrap()).collect();
        assert_eq!(names, ["(the script)", "tensor", "strings", "blob"]);
    }
}

#[test]
fn a_case_that_is_killed_or_cannot_be_interrupted_fails_alone() {
    let project = Project::with(&[]);
    let script = "ks.test('killed fails: was killed, as happens', function() os.execute('kill -9 $PPID') end)\n\
        ks.test('a pattern fails: time limit', function() ('a'):rep(999):find(('a*'):rep(20) .. 'b') end)\n\
        ks.test('an empty input passes', function() assert(io.read('a') == '') end)";
    project.write("a.lua", script);
    super::check_named_verdicts(&project, "--timeout 2", 3);
}

#[test]
fn a_worker_takes_a_path_that_is_not_utf_8() {
    use std::os::unix::ffi::OsStrExt;
    let project = Project::with(&[]);
    let folder = project.folder().join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("a.lua"), "ks.test('t', function() ks.snapshot('s', 1) end)").unwrap();
    assert_eq!(project.kscript("test --update").code, 0);
    assert!(folder.join("snapshots/a/s.snap").exists());
}
