//! Tests of what orders two cores' accesses, and of what a finding says about a hand-over that lacks a fence.

use super::{GCC, assert_quiet, check, only};
use crate::common::project::Project;

const ON_TWO_CORES: &str = "--setup launch.lua --cores 2";

#[test]
#[ignore = "needs clang-19"]
fn a_fence_orders_only_its_two_sets() {
    let project = Project::with(&["fences.c", "launch.lua"]);
    // Each row says whether the first access is a read, gives the two fences, and says what the hand-over then lacks.
    let rows = [
        (false, "w,w", "r,r", None),
        (false, "rw,w", "r,rw", None),
        (false, "w,w", "r,w", Some("lacks an acquire")),
        (false, "r,w", "r,r", Some("lacks a release:")),
        (false, "w,r", "w,w", Some("lacks a release and an acquire")),
        (true, "r,w", "r,w", None),
        (true, "w,w", "r,r", Some("lacks a release and an acquire")),
        (true, "r,w", "r,r", Some("lacks an acquire")),
    ];
    for (reads_first, release, acquire, lack) in rows {
        let choice = if reads_first { "#define WAR" } else { "" };
        project.write(
            "row.c",
            format!(
                "{choice}\n#define REL \"fence {release}\"\n#define ACQ \"fence {acquire}\"\n#include \"fences.c\"\n"
            ),
        );
        let findings = check(&project, &format!("row.c {ON_TWO_CORES}"));
        let row = format!("{choice} {release} {acquire}");
        match lack {
            None => assert_quiet(&findings, &row),
            Some(lack) => assert!(only(&findings, "race").contains(lack), "{row}: {findings:?}"),
        }
    }
}

#[test]
#[ignore = "needs clang-19"]
fn ztso_orders_a_hand_over_but_excuses_no_race() {
    let project = Project::with(&["tso.c", "renamed_race.c", "launch.lua"]);
    let flags = format!("{ON_TWO_CORES} --flag -march=rv64gcv_ztso");
    assert_quiet(&check(&project, &format!("tso.c {flags}")), "Ztso");
    only(&check(&project, &format!("renamed_race.c {flags}")), "race");
}

#[test]
#[ignore = "needs clang-19"]
fn an_address_dependency_is_named() {
    let project = Project::with(&["consume.c", "launch.lua"]);
    for level in ["-O0", "-O2"] {
        let findings = check(&project, &format!("consume.c {ON_TWO_CORES} --flag {level}"));
        let message = only(&findings, "race");
        assert!(
            message.contains("through `slot`") && message.contains("address dependency orders the two on RISC-V"),
            "{message}"
        );
    }
}

#[test]
#[ignore = "needs clang-19"]
fn a_relaxed_barrier_is_named_and_holds_on_in_order_cores() {
    let project = Project::with(&["relaxed_barrier.c", "launch.lua"]);
    let run = |flags: &str| check(&project, &format!("relaxed_barrier.c {ON_TWO_CORES} {flags}"));
    let findings = run("");
    let message = only(&findings, "race");
    assert!(message.contains("through `arrived`") && message.contains("lacks a release and an acquire"), "{message}");
    assert_quiet(&run("--in-order --seeds 4"), "in order");
    for flags in ["--flag -DBUG", "--flag -DBUG --in-order"] {
        assert!(only(&run(flags), "race").contains("nothing orders the two"), "{flags}");
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_volatile_hand_over_is_named_and_holds_on_in_order_cores() {
    let project = Project::with(&["sharing.c"]);
    project.tool(&format!("{GCC} -g -O2 sharing.c -o a.elf"));
    let findings = check(&project, "a.elf -- bad_volatile_hand_over");
    assert!(only(&findings, "race").contains("only the hand-over through `ready` could order the two"), "{findings:?}");
    assert_quiet(&check(&project, "a.elf --in-order --seeds 4 -- bad_volatile_hand_over"), "in order");
    only(&check(&project, "a.elf --in-order -- bad_through_a_helper"), "race");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn the_hand_over_that_is_waited_for_is_named_and_not_the_latest() {
    let findings = check(&Project::with(&["sharing.c"]), "sharing.c -- bad_hand_over_before_another");
    assert!(
        only(&findings, "race").contains("through `gate` could order the two accesses, but it lacks a release:"),
        "{findings:?}"
    );
}
