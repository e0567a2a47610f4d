//! An undefined exit code is a finding, however the program ends.

use super::marked::{findings, marked_lines};
use crate::common::project::Project;

/// Checks one way to end. The program must be quiet, and with `-DBUG` must have one finding at the line that is
/// marked for this way, whose message has these words.
fn check_way(project: &Project, compiler: &str, source: &str, way: u32, options: &str, words: &str) {
    let found = |flag: &str| {
        project.tool(&format!("{compiler} -g -DWAY={way} {flag} {source} -o a.elf"));
        findings(project, &format!("a.elf {options}"))
    };
    assert_eq!(found(""), [] as [serde_json::Value; 0], "{compiler}, way {way}");
    let found = found("-DBUG");
    let [finding] = &found[..] else { panic!("{compiler}, way {way}: {found:#?}") };
    assert_eq!(finding["kind"], "uninitialized");
    assert!(finding["message"].as_str().unwrap().contains(words), "{finding:#}");
    assert_eq!(finding["line"], marked_lines(project, source, &format!("@{way}"))[0], "{compiler}: {finding:#}");
}

#[test]
#[ignore = "needs clang-19"]
fn a_tail_that_reaches_the_exit_code_is_found() {
    let project = Project::with(&["undefined_exit.c"]);
    assert!(findings(&project, "undefined_exit.c").is_empty());
    let found = findings(&project, "undefined_exit.c --flag=-DBUG --flag=-O2");
    let [finding] = &found[..] else { panic!("{found:#?}") };
    assert!(finding["message"].as_str().unwrap().contains("is the program's exit code"), "{finding:#}");
    assert_eq!(finding["func"], "main");
    assert_eq!(finding["other"]["line"], marked_lines(&project, "undefined_exit.c", "@bug")[0]);
}

#[test]
#[ignore = "needs clang-19 and gcc-riscv64-linux-gnu"]
fn each_way_out_of_a_linux_program_is_checked() {
    let project = Project::with(&["exits.c"]);
    let compiler = format!("{} cc -O0", env!("CARGO_BIN_EXE_kscript"));
    check_way(&project, &compiler, "exits.c", 1, "", "exit code");
    for (way, words) in [(2, "exit code"), (3, "exit code"), (4, "system call")] {
        check_way(&project, "riscv64-linux-gnu-gcc -static -O1", "exits.c", way, "", words);
    }
}

#[test]
#[ignore = "needs gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf"]
fn an_exit_by_semihosting_is_checked() {
    let project = Project::with(&["exits.c"]);
    let memory = "--memory flash=0x10000000,0x100000 --memory ram=0x20000000,0x100000";
    for target in ["-march=rv32imac -mabi=ilp32", "-march=rv64imafdc -mabi=lp64d -mcmodel=medany"] {
        let compiler =
            format!("riscv64-unknown-elf-gcc --specs=picolibc.specs --oslib=semihost --crt0=semihost {target}");
        check_way(&project, &compiler, "exits.c", 2, memory, "exit code");
    }
}

#[test]
#[ignore = "needs gcc-riscv64-unknown-elf"]
fn what_is_written_to_tohost_is_checked() {
    let project = Project::with(&["tohost_exit.c"]);
    let compiler = "riscv64-unknown-elf-gcc -ffreestanding -nostdlib -mno-relax -O1 -w";
    for (way, words) in [(1, "exit code"), (2, "exit code"), (3, "is printed")] {
        check_way(&project, compiler, "tohost_exit.c", way, "--cores 1", words);
    }
}
