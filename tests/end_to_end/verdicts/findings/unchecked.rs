//! A run in which a check could not be done does not pass, unless the user names the checks that remain.

use super::{assert_passes, assert_quiet, check, only};
use crate::common::project::Project;

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_stripped_program_fails_until_the_remaining_checks_are_named() {
    let project = Project::with(&[]);
    project.write(
        "program.c",
        "#include <stdlib.h>
        int main(void) { volatile int *p = malloc(16); p[4] = 1; free((void *)p); p[2] = 1; return 0; }",
    );
    assert_eq!(project.kscript("cc program.c -o program.elf").code, 0);
    project.tool("riscv64-linux-gnu-strip program.elf");
    let findings = check(&project, "program.elf");
    let message = only(&findings, "unchecked");
    assert!(message.contains("out-of-bounds, use-after-free, uninitialized, race, bad-free, overlap"), "{message}");
    let remaining = message.split('`').nth(1).unwrap();
    assert_quiet(&check(&project, &format!("program.elf {remaining}")), remaining);
    assert_eq!(project.kscript("run program.elf --checks").code, 1);

    project.write("default.lua", r#"ks.test("stripped", function() ks.load("program.elf"):resume() end)"#);
    let ran = project.kscript("test default.lua --sarif out.sarif --html out.html --markdown out.md --junit out.xml");
    assert!(ran.code == 1 && ran.stdout.contains("stripped of its symbols"), "{ran:?}");
    assert_eq!(project.json("out.sarif")["runs"][0]["results"][0]["ruleId"], "unchecked");
    assert_passes(
        &project,
        r#"ks.test("named", function() ks.load("program.elf", { checks = { "deadlock" } }):resume() end)"#,
    );
}

#[test]
#[ignore = "needs gcc-riscv64-unknown-elf"]
fn stripped_firmware_may_have_an_allocator_that_cannot_be_found() {
    let project = Project::with(&[]);
    project.write("start.S", ".globl _start\n_start: li a0, 0\nli a7, 93\necall\n");
    project.tool("riscv64-unknown-elf-gcc -nostdlib -s -Wl,-N,--no-warn-rwx-segments start.S -o board.elf");
    let findings = check(&project, "board.elf");
    assert!(
        only(&findings, "unchecked").contains("incomplete: out-of-bounds, use-after-free, bad-free, overlap."),
        "{findings:?}"
    );
}

#[test]
#[ignore = "needs clang-19"]
fn a_run_past_the_limit_on_places_fails_even_if_all_before_it_are_allowed() {
    let project = Project::with(&[]);
    project.write("many.S", ".globl many\nmany:\n.rept 100001\nsw zero, 16(a0)\n.endr\nret\n");
    project.write(
        "many.lua",
        r#"ks.test("many", function()
          local dbg = ks.load("many.S")
          dbg:allow("out-of-bounds", "*", "legacy")
          dbg:launch("many", { dbg:buffer("b", ks.tensor("i32", 4)) })
          dbg:resume()
        end)"#,
    );
    let ran = project.kscript("test many.lua");
    assert!(ran.code == 1 && ran.stdout.contains("more than 100000 places"), "{ran:?}");
}
