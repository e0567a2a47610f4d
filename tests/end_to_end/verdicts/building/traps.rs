//! A trap is a fault, and `swbrk()` is a breakpoint.

use crate::common::project::Project;
use crate::common::server::Server;

/// This script prints the reason of each stop, and then the exit code if there is one.
const STOPS: &str = r#"
    local dbg, stop = ks.load(ks.args()[1]), nil
    repeat
      stop = dbg:resume()
      io.write(stop.reason, " ")
    until stop.reason ~= "swbrk"
    io.write(stop.exit_code or "")"#;

fn stops(project: &Project, file: &str) -> String {
    project.write("stops.lua", STOPS);
    let ran = project.kscript(&format!("stops.lua {file}"));
    assert_eq!(ran.stderr, "");
    ran.stdout.trim_end().to_owned()
}

#[test]
fn an_elf_of_the_first_release_stops_at_its_swbrk_and_goes_on() {
    for elf in ["breaks.elf", "breaks_stripped.elf"] {
        assert_eq!(stops(&Project::with(&[elf]), elf), "swbrk done 7");
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_trap_from_gcc_fails_the_check() {
    let project = Project::with(&["trap_passes.c"]);
    for flags in ["-g -O0", "-g -O2", "-O2 -s", "-g -O2 -march=rv64g"] {
        project.tool(&format!("riscv64-linux-gnu-gcc {flags} -static trap_passes.c -o trap.elf"));
        let ran = project.kscript("check trap.elf");
        assert!(ran.code == 1 && ran.stdout.contains("trap: the program ran `ebreak`"), "{flags}: {ran:?}");
    }
}

#[test]
#[ignore = "needs clang-19, lld-19, g++-riscv64-linux-gnu and qemu-user"]
fn swbrk_and_a_trap_are_told_apart_in_one_program() {
    let project = Project::with(&[]);
    project.write("kscript.h", kscript_sdk::HEADER_TEXT);
    project.write("stop.c", "#include <kscript.h>\nvoid stop(int n) { swbrk(); if (n) __builtin_trap(); }");
    project.write("main.c", "#include <kscript.h>\nvoid stop(int);\nint main(void) { swbrk(); stop(0); stop(1); }");
    project.tool("riscv64-linux-gnu-gcc -g -O2 -isystem . -c stop.c");
    project.tool("riscv64-linux-gnu-gcc -g -isystem . -static main.c stop.o -o gcc.elf");
    assert_eq!(project.kscript("cc main.c stop.o -march=rv64gc -o ours.elf").code, 0);
    assert_eq!(project.kscript("cc main.c stop.o -nostdlib -s -o stripped.elf").code, 0);
    for elf in ["gcc.elf", "ours.elf", "stripped.elf"] {
        assert_eq!(stops(&project, elf), "swbrk swbrk swbrk fault", "{elf}");
    }

    let server = Server::other(&["qemu-riscv64", "-g", "{port}", project.path("ours.elf").to_str().unwrap()]);
    let script = "local dbg = ks.attach(table.unpack(ks.args()))
        for _ = 1, 4 do io.write(dbg:resume().reason, ' ') end
        print(dbg:step().reason)";
    project.write("attach.lua", script);
    let ran = project.kscript(&format!("attach.lua {} ours.elf", server.address));
    assert_eq!((&*ran.stdout, &*ran.stderr), ("swbrk swbrk swbrk fault fault\n", ""));
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn a_trap_goes_to_the_programs_handler_and_swbrk_does_not() {
    let project = Project::with(&[]);
    let source = ".globl _start\n_start: la t0, handler\ncsrw mtvec, t0\nslti zero, zero, 0x6b\nebreak\nebreak\n\
                  .balign 4\nhandler: csrr a0, mcause\nli t0, 3\nbne a0, t0, 1f\nslti zero, zero, 0x6b\nebreak\n1: wfi\nj 1b\n";
    project.write("board.s", source);
    assert_eq!(stops(&project, "board.s"), "swbrk swbrk done");
}
