//! Tests of the sweep over `vl`. For a length between VLMAX and twice that, hardware may grant as little as half of it.

use crate::common::project::Project;

/// Returns the words after `kscript` in the first command that is offered for looking at a failure.
pub fn offered(printed: &str) -> &str {
    printed.lines().find_map(|line| line.trim().strip_prefix("to look at it: kscript ")).unwrap()
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn an_overrun_that_needs_the_smallest_vl_is_found_by_default_and_can_be_repeated() {
    let project = Project::with(&["other_legal_vl.c"]);
    for (flags, runs, count) in [
        ("--vlen 128,256", "every run with vl=smallest", "4 runs, 2 failed, 1 finding"),
        ("--vl largest,smallest", "the run with vl=smallest", "2 runs, 1 failed, 1 finding"),
        // Nine elements are one pass at 512 bits.
        ("--vlen 512,256", "the run with vl=smallest vlen=256", "3 runs, 1 failed, 1 finding"),
    ] {
        let ran = project.kscript(&format!("check other_legal_vl.c --flag -O2 {flags}"));
        assert_eq!(ran.code, 1, "{ran:?}");
        for expected in ["out-of-bounds", runs, "it needs the smallest legal vl", count] {
            assert!(ran.stdout.contains(expected), "{expected} in {ran:?}");
        }
        let again = project.kscript(&offered(&ran.stdout).replace("debug", "run"));
        assert!(again.code == 1 && again.stderr.contains("out-of-bounds"), "{again:?}");
    }
    let ran = project.kscript("check other_legal_vl.c --flag -O2 --vl largest");
    assert_eq!(
        (ran.code, &*ran.stdout),
        (0, "libraries that are assumed to be correct: the C library\n1 run, 0 failed, 0 findings\n")
    );
    let ran = project.kscript("run other_legal_vl.c --vl largest,smallest");
    assert!(ran.code == 2 && ran.stderr.contains("only `kscript check` takes a list"), "{ran:?}");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_run_is_repeated_only_if_a_request_could_get_another_vl() {
    let project = Project::with(&["assumed_vl.c"]);
    project.kscript("cc assumed_vl.c -O1 -o assumed");
    // VLMAX is 8. Half of 15, rounded up, is 8 too.
    for count in [0, 8, 15, 16, 23, 24] {
        let ran = project.kscript(&format!("check assumed -- {count}"));
        assert_eq!(
            ran.stdout,
            format!("{count}\nlibraries that are assumed to be correct: the C library\n1 run, 0 failed, 0 findings\n")
        );
    }
    for count in [9, 14, 17, 22] {
        let ran = project.kscript(&format!("check assumed -- {count}"));
        let change = "the output changes: what is printed in the run with vl=smallest, compared with the same run with vl=largest";
        assert!(ran.stdout.contains(change) && ran.stdout.ends_with("2 runs, 0 failed, 0 findings\n"), "{ran:?}");
    }
    let ran = project.kscript("check assumed -- 9");
    assert_eq!(project.kscript(&offered(&ran.stdout).replace("debug", "run")).stdout, "6\n");
    assert!(
        project.kscript("check assumed --vl smallest,largest -- 8").stdout.ends_with("2 runs, 0 failed, 0 findings\n")
    );
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_choice_in_an_earlier_launch_counts() {
    let project = Project::with(&["other_legal_vl.c"]);
    let setup = "dbg:launch('clear', { dbg:output('a', 'i32', 9), 9 }) dbg:resume()\n\
        dbg:launch('clear', { dbg:output('b', 'i32', 8), 8 })";
    project.write("setup.lua", setup);
    let ran = project.kscript("check other_legal_vl.c --flag -O0 --setup setup.lua");
    assert!(ran.code == 1 && ran.stdout.contains("in the run with vl=smallest"), "{ran:?}");
}
