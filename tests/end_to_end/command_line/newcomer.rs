//! Tests of what a newcomer meets: `kscript init`, the editor stubs, oddly saved files and full disks.
#![cfg(unix)]

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::common::{Ran, kscript, output, root, run};

fn demo() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    output(kscript().arg("init").arg(folder.path()));
    folder
}

/// Runs a line in a shell, where `$k` is the kscript binary.
fn shell(folder: &TempDir, line: &str) -> Ran {
    run(Command::new("/bin/sh").args(["-c", line]).current_dir(folder).env("k", env!("CARGO_BIN_EXE_kscript")))
}

#[test]
fn the_example_project_finds_its_bug_and_passes_its_tests() {
    let folder = demo();
    insta::assert_snapshot!(output(kscript().current_dir(&folder).arg("hunt.lua")));
    assert!(output(kscript().current_dir(&folder).args(["test", "."])).ends_with("8 passed, 0 failed\n"));
}

#[test]
#[ignore = "needs clang and lld"]
fn the_fix_in_the_examples_readme_works() {
    let folder = demo();
    let edit = |name: &str, old: &str, new: &str| {
        let path = folder.path().join(name);
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    };
    edit("checks.lua", "64, 320", "64, 203");
    assert_eq!(shell(&folder, "$k test .").code, 1);
    edit("kernel.c", "i / vl * vl", "i");
    assert_eq!(shell(&folder, "$k cc kernel.c -o kernel.elf && $k test .").code, 0);
}

#[test]
fn init_replaces_nothing() {
    for (name, makes) in [("hunt.lua", "echo mine >hunt.lua"), (".vscode", "echo mine >.vscode")] {
        let folder = tempfile::tempdir().unwrap();
        let ran = shell(&folder, &format!("{makes}; $k init ."));
        assert!(ran.code == 2 && ran.stderr.contains(&format!("{name}` is in the way")), "{ran:?}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("elsewhere", folder.path().join("kernel.c")).unwrap();
    assert_eq!((shell(&folder, "$k init .").code, fs::read_dir(&folder).unwrap().count()), (2, 1));
    assert_eq!(shell(&demo(), "$k init .").code, 0);
}

#[test]
fn the_stubs_are_lua_and_name_only_types_that_they_declare() {
    let folder = demo();
    let stubs = output(kscript().arg("stubs"));
    assert_eq!(shell(&folder, "$k .kscript/kscript.lua").code, 0);
    let types = stubs
        .lines()
        .filter(|line| line.starts_with("---@"))
        .flat_map(|line| line.split([' ', '|', '[', ':']).take_while(|word| *word != "#"));
    for name in types.filter(|name| name.starts_with("ks.")) {
        assert!(["\n", ":"].iter().any(|end| stubs.contains(&format!("---@class {name}{end}"))), "{name}");
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for name in ["bash", "zsh", "fish"] {
        let script = output(kscript().args(["completions", name]));
        assert!(script.contains("gdbserver") && script.contains("history-memory"), "{name}");
    }
}

#[test]
fn files_as_people_save_them_give_the_same_hunt() {
    let clean = output(kscript().arg(demo().path().join("hunt.lua")));
    for (start, line_end) in [("\u{feff}", "\r\n"), ("#!/usr/bin/env kscript\n", "\n"), ("", "\r")] {
        let folder = tempfile::tempdir().unwrap();
        let project = folder.path().join("мой проект 核 'x'?;");
        output(kscript().arg("init").arg(&project));
        for name in ["hunt.lua", "launch.lua", "kernel.c"] {
            let text = fs::read_to_string(project.join(name)).unwrap().replace('\n', line_end);
            let start = if name.ends_with(".c") && start.starts_with('#') { "" } else { start };
            fs::write(project.join(name), format!("{start}{text}")).unwrap();
        }
        assert_eq!(output(kscript().arg(project.join("hunt.lua"))), clean, "{start:?} {line_end:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_plain_error_and_a_closed_pipe_is_quiet() {
    let folder = demo();
    let loops = [
        ("a.lua", "while true do pcall(print, 1) end"),
        ("b.lua", "while true do io.stdout:write(1) end"),
        ("c.rhai", "loop { print(1) }"),
    ];
    for (name, text) in loops.into_iter().chain([("d.lua", "io.write(1) os.exit(0)")]) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for words in
        ["a.lua", "b.lua", "c.rhai", "d.lua", "hunt.lua", "test checks.lua", "profile hunt.lua", "stubs", "--help"]
    {
        let ran = shell(&folder, &format!("$k {words} >/dev/full"));
        assert!(
            ran.code == 2 && ran.stderr.starts_with("error: cannot write to standard output: No space"),
            "{words}: {ran:?}"
        );
    }
    let guest = format!("run {}", root().join("tests/fixtures/kernels/failing/chatty.elf").display());
    for words in loops.map(|(name, _)| name).into_iter().chain([&*guest]) {
        let ran = shell(&folder, &format!("{{ $k {words}; echo $? >&2; }} | :"));
        assert_eq!(ran.stderr, "2\n", "{words}");
    }
    let ran = shell(&folder, "$k test checks.lua --junit /dev/full");
    assert!(ran.code == 2 && ran.stderr.contains("cannot write `/dev/full`"), "{ran:?}");
}

/// The limit on a file's size ends the process in the middle of the write.
#[test]
fn an_interrupted_write_leaves_the_old_file_whole() {
    let folder = demo();
    let script =
        "ks.test('t', function() ks.snapshot('s', ('x'):rep(tonumber(os.getenv('N')))) print(('y'):rep(9999)) end)";
    fs::write(folder.path().join("t.lua"), script).unwrap();
    assert_eq!(shell(&folder, "N=5 $k test t.lua --update --json out.json").code, 0);
    let read = || ["snapshots/t/s.snap", "out.json"].map(|name| fs::read(folder.path().join(name)).unwrap());
    let before = read();
    for line in ["N=99999 $k test t.lua --update", "N=5 $k test t.lua --json out.json"] {
        assert_eq!(shell(&folder, &format!("ulimit -f 1; {line} || exit 9")).code, 9);
        assert_eq!(read(), before);
    }
}

#[test]
fn a_source_that_has_changed_since_its_elf_gets_a_warning() {
    let ran = shell(&demo(), "echo // >>kernel.c; $k hunt.lua");
    assert!(
        ran.code == 0 && ran.stderr.starts_with("warning: `kernel.c` has changed since the ELF was built"),
        "{ran:?}"
    );
}

#[test]
fn a_scripts_own_mistakes_are_named() {
    let folder = demo();
    for (script, said) in [
        (&b"table, tostring = 1, 2 print('fine') error('end')"[..], "fine"),
        (b"\nio.write({})", "it.lua:2"),
        (b"\n-- caf\xe9", "line 2 is not UTF-8"),
        (
            b"ks.assert(ks.compare(ks.tensor('u8', 2, 1), ks.tensor('u8', 2, { 1, 4 })), 'z')",
            "z: element 1 is the first of 1 to differ, by up to 3",
        ),
    ] {
        fs::write(folder.path().join("it.lua"), script).unwrap();
        let ran = shell(&folder, "$k it.lua 2>&1");
        assert!(ran.code > 0 && ran.stdout.contains(said), "{ran:?}");
    }
}
