//! A case fails even if its script never looked at the failure, or has dropped the debugger that had the finding.

use super::{check_named_verdicts, verdicts};
use crate::common::project::Project;

#[test]
#[ignore = "needs clang"]
fn no_case_passes_by_looking_away() {
    let mut verdicts = verdicts(&Project::with(&["wrong_passes.lua", "wrong_passes.c"]), "");
    // The case that hangs is left to the next test.
    verdicts.retain(|(name, _)| name != "core 1 hangs");
    let causes = [
        "exited with code 3",
        "`pauses` never finished",
        "`overruns` was never run",
        "out-of-bounds",
        "assertion failed: element 0",
        "a comparison failed",
        "a comparison failed",
        "returned false",
    ];
    assert_eq!(verdicts.len(), causes.len());
    for ((name, message), cause) in verdicts.iter().zip(causes) {
        assert!(message.as_ref().is_some_and(|message| message.contains(cause)), "{name}: {message:?}");
    }
}

#[test]
#[ignore = "needs clang"]
fn a_core_that_spins_on_itself_fails_its_case() {
    let verdicts = verdicts(&Project::with(&["wrong_passes.lua", "wrong_passes.c"]), "");
    let (_, message) = verdicts.iter().find(|(name, _)| name == "core 1 hangs").unwrap();
    assert!(message.as_ref().is_some_and(|message| message.contains("deadlock")), "{message:?}");
}

#[test]
#[ignore = "needs clang"]
fn a_case_passes_only_if_it_read_or_allowed_what_failed() {
    let project = Project::with(&["endings.c", "endings.lua", "endings.rhai"]);
    assert_eq!(project.kscript("cc endings.c -o endings.elf").code, 0);
    check_named_verdicts(&project, "endings.lua", 55);
    check_named_verdicts(&project, "endings.rhai", 21);
}

#[test]
#[ignore = "needs clang"]
fn a_snapshot_reads_a_whole_result_but_accepts_no_exit_code() {
    let project = Project::with(&["endings.c"]);
    let script = "local function run(name) local dbg = ks.load('endings.c') dbg:launch(name, { 7 }) return dbg:resume() end
        ks.test('a comparison passes', function() ks.snapshot('a', ks.compare(ks.tensor('u8', 1), ks.tensor('u8', 1, 2))) end)
        ks.test('a pause passes', function() ks.snapshot('b', { run('pauses') }) end)
        ks.test('an exit fails: code 7', function() ks.snapshot('c', run('leaves')) end)";
    project.write("it.lua", script);
    check_named_verdicts(&project, "it.lua --update", 3);
}

#[test]
fn a_plain_script_fails_at_the_line_of_a_comparison_that_it_ignored() {
    let lua = "local a, b = ks.tensor('u8', 1, 1), ks.tensor('u8', 1, 2)\n";
    let rhai = "let a = ks::tensor(\"u8\", 1, 1); let b = ks::tensor(\"u8\", 1, 2);\n";
    for (name, script, failure) in [
        ("it.lua", format!("{lua}ks.compare(a, b)\nprint()"), Some("a comparison failed")),
        ("it.lua", format!("{lua}assert(ks.compare(a, b))"), Some("assertion failed: element 0")),
        ("it.lua", format!("{lua}assert(false, 'as ever')"), Some("error: as ever")),
        ("it.lua", format!("{lua}print(ks.compare(a, b).ok) assert(ks.compare(a, a))"), None),
        ("it.rhai", format!("{rhai}ks::compare(a, b);\nprint(1);"), Some("a comparison failed")),
        ("it.rhai", format!("{rhai}print(ks::compare(a, b));"), Some("a comparison failed")),
        ("it.rhai", format!("{rhai}print(`${{ks::compare(a, b)}}`);"), Some("a comparison failed")),
        ("it.lua", format!("{lua}print(ks.compare(a, b))"), Some("a comparison failed")),
        ("it.lua", format!("{lua}print(ks.json(ks.compare(a, b))) for _ in pairs(ks.compare(a, b)) do end"), None),
        ("it.rhai", format!("{rhai}print(ks::json(ks::compare(a, b)) + ks::compare(a, b).values());"), None),
    ] {
        let project = Project::with(&[]);
        project.write(name, &script);
        let ran = project.kscript(name);
        assert_eq!(ran.code, i32::from(failure.is_some()), "{script}: {ran:?}");
        let is_named = |failure| ran.stderr.contains(failure) && ran.stderr.contains(&format!("{name}:2"));
        assert!(failure.is_none_or(is_named), "{script}: {ran:?}");
    }
}

#[test]
#[ignore = "needs clang"]
fn a_hunt_is_ok_only_if_it_looked_everywhere() {
    check_named_verdicts(&Project::with(&["spells.c", "spells.lua"]), "spells.lua", 13);
}

#[test]
fn rhais_own_exit_keeps_its_code() {
    let project = Project::with(&[]);
    for (call, code) in [("exit(3)", 3), ("exit(0)", 0), ("exit()", 0), ("exit(256)", 1)] {
        project.write("it.rhai", format!("{call}; print(1);"));
        let ran = project.kscript("it.rhai");
        assert_eq!((ran.code, &*ran.stdout), (code, ""), "{call}");
    }
}

#[test]
#[ignore = "needs clang"]
fn a_check_or_a_run_fails_if_its_set_up_ignored_a_comparison() {
    let project = Project::with(&["endings.c"]);
    project.write("setup.lua", "dbg:launch('pauses', { 0 }) ks.compare(ks.tensor('u8', 1, 1), ks.tensor('u8', 1, 2))");
    let ran = project.kscript("check endings.c --setup setup.lua");
    assert!(ran.code == 1 && ran.stdout.contains("a comparison failed"), "{ran:?}");
    let ran = project.kscript("run endings.c --setup setup.lua");
    assert!(ran.code == 1 && ran.stderr.contains("a comparison failed"), "{ran:?}");
}
