//! The C library's string functions are held to the bytes that the C standard has them examine.

use super::marked::{assert_as_marked, findings, marked_lines};
use crate::common::project::Project;

fn check_library(compiler: &str) {
    let project = Project::with(&["strings.c", "neighbours.c"]);
    for source in ["neighbours.c", "strings.c"] {
        project.tool(&format!("{compiler} -g -O1 -w -fno-builtin -static -pthread {source} -o a.elf"));
        assert_eq!(findings(&project, "a.elf"), [] as [serde_json::Value; 0], "{source}");
    }
    assert_as_marked(&project, "strings.c", &findings(&project, "a.elf -- wrong"));
}

#[test]
#[ignore = "needs gcc-riscv64-linux-gnu"]
fn glibc_s_functions_are_checked_exactly() {
    check_library("riscv64-linux-gnu-gcc");
}

#[test]
#[ignore = "needs zig"]
fn musl_s_functions_are_checked_exactly() {
    check_library("zig cc -target riscv64-linux-musl");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn memcmp_does_not_hide_masked_off_lanes() {
    let project = Project::with(&["memcmp_hides_undefined.c"]);
    assert!(findings(&project, "memcmp_hides_undefined.c").is_empty());
    let found = findings(&project, "memcmp_hides_undefined.c --flag=-DBUG --flag=-O0");
    let [finding] = &found[..] else { panic!("{found:#?}") };
    assert_eq!(finding["kind"], "uninitialized");
    assert_eq!(finding["other"]["line"], marked_lines(&project, "memcmp_hides_undefined.c", "@bug")[0]);
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_copy_from_a_variable_that_starts_within_a_word_is_quiet() {
    let project = Project::with(&["memcpy_false_alarm.cpp"]);
    assert_eq!(findings(&project, "memcpy_false_alarm.cpp"), [] as [serde_json::Value; 0]);
}

#[test]
#[ignore = "needs clang-19"]
fn the_bytes_of_a_word_before_a_buffer_count_only_if_they_are_used() {
    let project = Project::with(&["own_words.c"]);
    project.write(
        "launch.lua",
        r#"dbg:launch("has_letters", { dbg:input("text", ks.tensor("u8", 12, 0), { align = 4 }) })"#,
    );
    assert!(findings(&project, "own_words.c --setup launch.lua --cores 1").is_empty());
    let found = findings(&project, "own_words.c --setup launch.lua --cores 1 --flag=-DBUG --flag=-O0");
    let [finding] = &found[..] else { panic!("{found:#?}") };
    assert_eq!(finding["kind"], "out-of-bounds");
}

#[test]
#[ignore = "needs zig"]
fn a_comparison_may_end_with_its_block_but_not_pass_it() {
    let project = Project::with(&[]);
    project.write(
        "tag.c",
        r#"#include <stdlib.h>
        #include <string.h>
        int main(int count, char **words) { return strncmp(memcpy(malloc(8), "RIFFWAVE", 8), "RIFFWAVE", 7 + count) > 255; }"#,
    );
    project.tool("zig cc -target riscv64-linux-musl -g -O1 -fno-builtin tag.c -o tag.elf");
    assert_eq!(project.kscript("check tag.elf").code, 0);
    assert!(project.kscript("check tag.elf -- further").stdout.contains("error[out-of-bounds]"));
}
