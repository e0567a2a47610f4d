//! What the console and the test runner make of pending breakpoints, processes and libraries.

use std::fs::File;

use super::*;
use crate::common::{kscript, run};

#[test]
#[ignore = "needs the cross GCC"]
fn a_case_fails_if_its_breakpoint_is_never_placed() {
    let script = format!(
        r#"for name, place in pairs({{ misspelt = "aera", right = "area", deleted = "aera" }}) do
          ks.test(name, function()
            local dbg = ks.load("{0}/main", {{ mounts = {{ "{0}" }}, args = {{ "call" }} }})
            local point = dbg:breakpoint(place, function() end)
            dbg:resume()
            if name == "deleted" then point:delete() end
          end)
        end"#,
        PROGRAMS.folder().display()
    );
    PROGRAMS.write("pending.lua", script);
    let ran = PROGRAMS.kscript("test pending.lua");
    assert_eq!(ran.code, 1);
    for part in ["FAIL pending.lua: misspelt", "error: breakpoint 1 is still pending", "2 passed, 1 failed"] {
        assert!(ran.stdout.contains(part), "{part} is not in {ran:?}");
    }
}

#[test]
#[ignore = "needs the cross GCC"]
fn the_console_names_processes_and_libraries() {
    PROGRAMS.write("commands", "b add_up\nr\nbt\ninfo sharedlibrary\nc\ninfo processes\n");
    let mut console = kscript();
    console.arg("debug").arg(PROGRAMS.path("fixed")).arg("--mount").arg(PROGRAMS.folder()).args(["--", "exec"]);
    let ran = run(console.stdin(File::open(PROGRAMS.path("commands")).unwrap()));
    assert_eq!(ran.code, 0, "{ran:?}");
    for part in [
        "Breakpoint 1 is pending",
        "Core 2 of process 1001 stopped: breakpoint 1",
        " from libc.so.6",
        "/lib/libc.so.6",
        "exited with 6",
        "killed by SIGABRT",
    ] {
        assert!(ran.stdout.contains(part), "{part} is not in {ran:?}");
    }
    // That library is the parent's, and the new program does not load it.
    assert!(!ran.stdout.contains("libshapes"));
}
