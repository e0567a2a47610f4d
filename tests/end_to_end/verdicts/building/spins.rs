//! A core that jumps to itself has not finished, unless it is a spare core that was parked on purpose.

use crate::common::project::Project;

/// At -O2 the flag is read once, and core 0 is left jumping to itself.
const KERNEL: &str = "#include <kscript.h>
    int flag;
    KS_KERNEL void kernel(void) {
      if (ks_core_id() == 1) flag = 1;
      else for (;;) if (flag) break;
    }";

fn assert_deadlock(project: &Project, arguments: &str, words: &str) {
    let ran = project.kscript(&format!("run {arguments} --flag -O2 --checks"));
    assert!(ran.code == 1 && ran.stderr.contains("error[deadlock]") && ran.stderr.contains(words), "{ran:?}");
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn a_launched_core_that_spins_on_itself_is_not_done() {
    let project = Project::with(&["launch.lua"]);
    project.write("k.c", KERNEL);
    assert_deadlock(&project, "k.c --cores 2 --setup launch.lua", "core 0 spins");
    assert_deadlock(&project, "k.c --cores 1 --setup launch.lua", "core 0 spins");

    let script = "local dbg = ks.load('k.c', { cores = 2, flags = { '-O2' }, budget = 50000 })
        dbg:launch('kernel')
        print(dbg:resume().reason)";
    project.write("unchecked.lua", script);
    assert_eq!(project.kscript("unchecked.lua").stdout, "budget\n");
}

#[test]
#[ignore = "needs clang-19, lld-19 and g++-riscv64-linux-gnu"]
fn a_main_that_spins_on_itself_is_not_done() {
    let project = Project::with(&[]);
    project.write("cores.c", format!("{KERNEL}\nint main(void) {{ kernel(); return 0; }}"));
    assert_deadlock(&project, "cores.c --cores 2 --flag -nostdlib", "core 0 spins");

    let threads = "#include <pthread.h>
        void *work(void *nothing) { return 0; }
        int main(void) { pthread_t thread; pthread_create(&thread, 0, work, 0); for (;;) {} }";
    project.write("threads.c", threads);
    assert_deadlock(&project, "threads.c", "core 0 spins");
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn firmware_may_park_a_spare_core_in_a_spin() {
    let project = Project::with(&[]);
    let source =
        ".globl _start\n_start: beqz a0, 2f\n1: j 1b\n2: li t0, 50000\n3: addi t0, t0, -1\nbnez t0, 3b\n4: wfi\nj 4b\n";
    project.write("board.s", source);
    let ran = project.kscript("run board.s --cores 3 --checks");
    assert_eq!((ran.code, &*ran.stderr), (0, ""));
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn only_its_id_may_send_a_launched_core_to_park() {
    let project = Project::with(&[]);
    project.write("launch.lua", "dbg:launch('kernel', { 3 })");
    let run = |body: &str| {
        project.write("k.c", format!("#include <kscript.h>\nint cells[4];\nKS_KERNEL void kernel(int n) {{ {body} }}"));
        project.kscript("check k.c --cores 3 --setup launch.lua")
    };
    for parks in [
        "if (ks_core_id() > 0) for (;;) {} cells[0] = n;",
        "cells[ks_core_id()] = n; if (ks_core_id() == ks_core_count() - 1) for (;;) {}",
    ] {
        assert_eq!(run(parks).code, 0, "{parks}");
    }
    for hangs in [
        "if (ks_core_id() == 1) for (;;) if (cells[0]) break;",
        "if (ks_core_id() == 1 && n == 3) for (;;) {}",
        "int done = 0; if (ks_core_id() == 1) { __asm__ volatile(\"\" : : \"r\"(&done) : \"memory\"); for (;;) if (done) break; }",
        "for (;;) {}",
    ] {
        let ran = run(hangs);
        assert!(ran.stdout.contains("error[deadlock]") && ran.stdout.contains("2 runs, 2 failed"), "{hangs}: {ran:?}");
    }
}
