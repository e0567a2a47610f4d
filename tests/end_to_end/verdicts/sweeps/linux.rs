//! Tests of a Linux program's processors, clock and signals, and of its C library on several cores.

use super::build_for_linux;
use crate::common::project::Project;

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_thread_runs_on_one_of_the_processors_that_the_program_sees() {
    let project = Project::with(&["per_cpu.c"]);
    build_for_linux(&project, "per_cpu");
    for cores in [1, 4, 7] {
        assert_eq!(project.kscript(&format!("run per_cpu --cores {cores}")).stdout, format!("{cores} of {cores}\n"));
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn all_threads_read_one_clock() {
    let project = Project::with(&["shared_clock.c"]);
    build_for_linux(&project, "shared_clock");
    for flags in ["", "--seed 3", "--interpret", "--checks"] {
        assert_eq!(project.kscript(&format!("run shared_clock {flags}")).stdout, "1 1 1 2\n", "{flags}");
    }
    let script = "local dbg = ks.load('shared_clock') dbg:breakpoint('work') local stop = dbg:resume()\n\
        assert(stop.core == 1 and dbg:evaluate('$time') == stop.time)\n\
        dbg:focus(0) assert(dbg:evaluate('$time') == stop.time)";
    project.write("look.lua", script);
    let ran = project.kscript("look.lua");
    assert_eq!(ran.code, 0, "{ran:?}");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_pinned_thread_is_on_its_processor_and_the_count_stays() {
    let project = Project::with(&["pinned.c"]);
    build_for_linux(&project, "pinned");
    assert_eq!(project.kscript("run pinned --cores 4").stdout, "main 2, child 2, pinned 3, mask 1 of 4, refused 1\n");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_signal_whose_handler_would_run_is_never_dropped() {
    let project = Project::with(&[]);
    let source = "#include <signal.h>\n#include <stdio.h>\nstatic void handle(int number) { printf(\"%d\\n\", number); }\nint main(void) {\n\
        raise(SIGCHLD); signal(SIGCHLD, handle);\n\
        printf(\"%d\\n\", signal(SIGCHLD, handle) == handle); raise(SIGCHLD);\n}";
    project.write("child.c", source);
    build_for_linux(&project, "child");
    let ran = project.kscript("run child");
    assert!(ran.code == 0 && ran.stdout == "1\n17\n", "{ran:?}");
}

#[test]
#[ignore = "needs clang-19, g++-riscv64-linux-gnu and zig"]
fn the_c_library_works_on_every_core_of_a_launch() {
    let project = Project::with(&["library_on_cores.c", "library_on_cores.lua", "thrown_on_cores.cpp"]);
    project.write("main.c", "int main(void) {}");
    project.tool("riscv64-linux-gnu-gcc -g -O1 -fPIC -static library_on_cores.c main.c -o glibc");
    project.tool("zig cc -target riscv64-linux-musl -g -O1 library_on_cores.c main.c -o musl");
    project.tool("riscv64-linux-gnu-g++ -g -O1 -static -Wl,--eh-frame-hdr thrown_on_cores.cpp -o thrown");
    let ran = project.kscript("library_on_cores.lua glibc musl library_on_cores.c");
    assert_eq!(ran.code, 0, "{ran:?}");
    project.write("launch.lua", "dbg:launch('catch_own', {})");
    for program in ["thrown", "thrown_on_cores.cpp"] {
        let ran = project.kscript(&format!("run {program} --cores 3 --setup launch.lua"));
        assert_eq!((ran.code, &*ran.stdout), (0, "caught\ncaught\ncaught\n"), "{ran:?}");
    }
}
