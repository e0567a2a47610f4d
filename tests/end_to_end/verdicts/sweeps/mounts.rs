//! Compares a program's calls on files with those of a native build.
//!
//! `kscript run` must leave the same files behind, and `kscript check` must leave the host's files alone.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::build_for_linux;
use super::vl::offered;
use crate::common::project::Project;

const UNCHECKED: &str = "libraries that are assumed to be correct: the C library, the compiler's support library\n";

/// Makes the folder `m` afresh. In it, `h` is a hard link to `f`.
fn fill(project: &Project) {
    _ = fs::remove_dir_all(project.path("m"));
    project.write("m/f", "the first file");
    project.write("m/d/f", "the second file, which is longer");
    fs::create_dir(project.path("m/d/e")).unwrap();
    fs::hard_link(project.path("m/f"), project.path("m/h")).unwrap();
    symlink("f", project.path("m/l")).unwrap();
    symlink("d/e", project.path("m/k")).unwrap();
}

/// Lists every name beneath a folder, with a file's bytes or a link's target.
fn tree(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let contents = match fs::read_link(&path) {
            Ok(target) => format!("a link to {target:?}"),
            Err(_) if path.is_dir() => format!("{:?}", tree(&path)),
            Err(_) => fs::read(&path).unwrap().escape_ascii().to_string(),
        };
        found.insert(path, contents);
    }
    found
}

fn assert_same_lines(actual: &str, expected: &str, what: &str) {
    assert_eq!(actual.lines().zip(expected.lines()).find(|(ours, native)| ours != native), None, "{what}");
    assert_eq!(actual, expected, "{what}");
}

fn compare_with_native(name: &str, seeds: std::ops::Range<u32>) {
    let project = Project::with(&[&format!("{name}.c")]);
    build_for_linux(&project, name);
    project.tool(&format!("cc -w {name}.c -o native"));
    for seed in seeds {
        fill(&project);
        let before = tree(&project.path("m"));
        let expected = project.tool(&format!("{} {seed}", project.path("native").display()));
        let after = tree(&project.path("m"));

        fill(&project);
        let checked = project.kscript(&format!("check {name} --mount m --seeds 2 -- {seed}"));
        assert_same_lines(
            &checked.stdout,
            &format!("{expected}{UNCHECKED}2 runs, 0 failed, 0 findings\n"),
            &format!("check {seed}"),
        );
        assert_eq!(tree(&project.path("m")), before, "check {seed}");

        let ran = project.kscript(&format!("run {name} --mount m -- {seed}"));
        assert_same_lines(&ran.stdout, &expected, &format!("run {seed}"));
        assert_eq!(tree(&project.path("m")), after, "run {seed}");
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn no_flag_that_guards_a_file_is_ignored() {
    compare_with_native("file_flags", 0..1);
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_shared_mapping_shows_the_programs_changes_to_its_file() {
    compare_with_native("mapped_file", 0..1);
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn random_calls_give_what_linux_gives() {
    compare_with_native("file_walk", 0..12);
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn each_run_of_check_finds_the_input_that_another_removed() {
    let project = Project::with(&["consumed_job.c"]);
    project.write("m/job", "");
    let ran = project.kscript("check consumed_job.c --mount m");
    assert!(ran.code == 1 && ran.stdout.contains("in the run with level=O2"), "{ran:?}");
    assert_eq!(project.kscript(&offered(&ran.stdout).replace("debug", "run")).code, 1);
    assert!(project.path("m/job").exists());
}

/// This program counts its runs in `m/count`, prints that file's size, and writes one byte in the middle of `m/vast`.
const COUNTER: &str = "#include <fcntl.h>\n#include <stdio.h>\n#include <unistd.h>\nint main(void) {\n\
    int fd = open(\"m/count\", O_RDWR | O_CREAT | O_APPEND, 0644), vast = open(\"m/vast\", O_RDWR);\n\
    char seen[4] = \"\";\n\
    if (write(fd, \"x\", 1) != 1) return 1;\n\
    if (pwrite(vast, \"y\", 1, 1l << 39) == 1 && pread(vast, seen, 3, (1l << 39) - 1) != 3) return 2;\n\
    printf(\"%ld%s\\n\", lseek(fd, 0, SEEK_END), seen + 1);\n}";

fn counter() -> Project {
    let project = Project::with(&[]);
    project.write("counter.c", COUNTER);
    project.write("m/count", "x");
    build_for_linux(&project, "counter");
    project
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_write_to_a_vast_file_copies_nothing() {
    let project = counter();
    fs::File::create(project.path("m/vast")).unwrap().set_len(1 << 40).unwrap();
    let ran = project.kscript("check counter --mount m --seeds 3 --timeout 20");
    assert_eq!(ran.stdout, format!("2y\n{UNCHECKED}3 runs, 0 failed, 0 findings\n"));
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_script_can_keep_a_programs_changes_to_itself_and_a_restart_undoes_them() {
    let project = counter();
    let script = "local dbg = ks.load('counter', { mounts = { 'm' }, copy_on_write = true })\n\
        for _ = 1, 2 do\n\
          assert(dbg:read_file('m/count') == 'x' and dbg:resume().exit_code == 0)\n\
          assert(dbg:stdout() == '2\\n' and dbg:read_file('m/count') == 'xx')\n\
          dbg:restart()\n\
        end\n\
        print(select(2, pcall(dbg.read_file, dbg, 'counter.c')))";
    project.write("twice.lua", script);
    let ran = project.kscript("twice.lua");
    assert!(ran.code == 0 && ran.stdout.contains("cannot read `counter.c`"), "{ran:?}");
    assert_eq!(fs::read(project.path("m/count")).unwrap(), b"x");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn the_runs_that_a_hunt_compares_start_from_the_same_files() {
    let project = counter();
    let script = "local function load(seed) return ks.load('counter', { mounts = { 'm' }, seed = seed }) end\n\
        local flaky = ks.hunt('flaky', { setup = load, seeds = 3 })\n\
        assert(flaky.ok, flaky.text)\n\
        local good, bad = load(0), load(0)\n\
        assert(ks.hunt('regression', { good = good, bad = bad }).ok and good:stdout() == bad:stdout())";
    project.write("hunt.lua", script);
    let ran = project.kscript("hunt.lua");
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_eq!(fs::read(project.path("m/count")).unwrap(), b"x");
}
