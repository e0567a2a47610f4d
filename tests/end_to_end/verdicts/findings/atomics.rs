//! Atomic accesses and polled flags are told from races by the ELF alone.

use super::{CLANG, GCC, GXX, assert_quiet, check, field, only};
use crate::common::project::Project;

pub const CORRECT: [&str; 8] = [
    "polls_with_while",
    "polls_with_for",
    "polls_with_goto",
    "polls_through_a_helper",
    "counts_in_bytes",
    "swaps_in_a_loop",
    "spins_on_a_flag",
    "prints_its_own_text",
];
pub const RACES: [&str; 9] = [
    "bad_through_a_helper",
    "bad_volatile_in_a_loop",
    "bad_store_after_a_fence",
    "bad_volatile_hand_over",
    "bad_write_under_a_read_lock",
    "bad_text_in_one_buffer",
    "bad_text_that_is_printed",
    "bad_scan_into_one_number",
    "bad_beside_a_librarys_lock",
];

#[test]
#[ignore = "needs clang-19"]
fn a_helper_with_atomic_in_its_name_hides_no_race() {
    let project = Project::with(&["renamed_race.c", "launch.lua"]);
    let findings = check(&project, "renamed_race.c --setup launch.lua --cores 2");
    let message = only(&findings, "race");
    assert!(message.contains("`shared`") && !message.contains("cannot tell"), "{message}");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn each_way_of_sharing_gets_its_verdict_from_both_compilers() {
    let project = Project::with(&["sharing.c"]);
    for level in ["-O0", "-O2"] {
        project.tool(&format!("{GCC} -g {level} sharing.c -o gcc.elf"));
        assert_eq!(project.kscript(&format!("cc {level} sharing.c -o clang.elf")).code, 0);
        for elf in ["gcc.elf", "clang.elf"] {
            for way in CORRECT {
                assert_quiet(&check(&project, &format!("{elf} --seeds 3 -- {way}")), &format!("{elf} {level} {way}"));
            }
            for way in RACES {
                let findings = check(&project, &format!("{elf} -- {way}"));
                assert_eq!(field(&findings, "kind"), ["race"], "{elf} {level} {way}: {:#?}", field(&findings, "text"));
            }
        }
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn gccs_byte_atomics_and_the_standard_library_are_quiet() {
    let project = Project::with(&["byte_atomic_false_race.cpp", "standard_library.cpp"]);
    for flags in [
        "-O2 byte_atomic_false_race.cpp",
        "-O0 byte_atomic_false_race.cpp",
        "-O2 standard_library.cpp",
        "-O0 standard_library.cpp",
    ] {
        project.tool(&format!("{GXX} -std=c++20 -g {flags} -o a.elf"));
        assert_quiet(&check(&project, "a.elf --seeds 4"), flags);
    }
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_relaxed_builtin_is_known_from_the_list_and_is_otherwise_reported_with_the_doubt() {
    let project = Project::with(&["launch.lua"]);
    project.write(
        "relaxed.c",
        "#include <pthread.h>
        int flag;
        static void *raise_flag(void *unused) { __atomic_store_n(&flag, 1, __ATOMIC_RELAXED); return unused; }
        int main(void) {
          pthread_t thread;
          pthread_create(&thread, 0, raise_flag, 0);
          while (!__atomic_load_n(&flag, __ATOMIC_RELAXED)) {}
          return pthread_join(thread, 0);
        }",
    );
    assert_quiet(&check(&project, "relaxed.c"), "built by kscript");
    project.tool(&format!("{GCC} -g -O2 relaxed.c -o gcc.elf"));
    let findings = check(&project, "gcc.elf");
    assert!(only(&findings, "race").contains("cannot tell a relaxed atomic from a plain access"), "{findings:?}");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn an_update_through_an_atomic_ref_is_known_by_its_inlined_frames() {
    let project = Project::with(&["standard_library.cpp"]);
    project.tool(&format!("{CLANG} --driver-mode=g++ -std=c++20 -g -O2 standard_library.cpp -o a.elf"));
    assert_quiet(&check(&project, "a.elf --seeds 3"), "clang with no list of atomics");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn with_no_debug_information_the_fences_tell_and_the_doubt_asks_for_it() {
    let project = Project::with(&["sharing.c"]);
    project.tool(&format!("{CLANG} -O0 sharing.c -o a.elf"));
    assert_quiet(&check(&project, "a.elf --seeds 3 -- spins_on_a_flag"), "a lock at -O0");
    assert!(only(&check(&project, "a.elf -- bad_store_after_a_fence"), "race").contains("build with `-g`"));
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_polled_flag_excuses_nothing_that_later_has_its_address() {
    let project = Project::with(&[]);
    project.write(
        "reuse.c",
        "#include <pthread.h>
        #include <stdlib.h>
        static void *set(void *flag) { volatile int *cell = flag; *cell = 1; return 0; }
        int main(void) {
          int seen = 0;
          for (int polls = 1; polls >= 0; polls--) {
            pthread_t thread;
            volatile int *cell = malloc(sizeof *cell);
            *cell = 0;
            pthread_create(&thread, 0, set, (void *)cell);
            if (polls) while (!*cell) {}
            else seen = *cell;
            pthread_join(thread, 0);
            free((void *)cell);
          }
          return seen > 1;
        }",
    );
    only(&check(&project, "reuse.c --flag -O0"), "race");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_race_on_a_string_is_found_inside_the_library() {
    let project = Project::with(&[]);
    project.write(
        "log.cpp",
        "#include <string>
        #include <thread>
        std::string log;
        int main() { auto add = [] { log += \"x\"; }; std::thread a(add), b(add); a.join(), b.join(); }",
    );
    project.tool(&format!("{GXX} -g -w log.cpp -o a.elf"));
    assert!(only(&check(&project, "a.elf"), "race").contains("`log"));
}
