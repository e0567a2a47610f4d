//! What a Linux program is told about its processors and its clock.

use super::build_for_linux;
use crate::project::Project;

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
