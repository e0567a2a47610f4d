//! Without the C library, a program still has its cores' exit codes and C++'s guarantees.

use crate::common::project::Project;

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn a_later_exit_does_not_hide_a_core_that_failed() {
    let project = Project::with(&[]);
    let source = "#include <kscript.h>
        void exit(int);
        int main(void) {
          if (ks_core_id() == 0) return 3;
          for (volatile int i = 0; i < 9999; i++) {}
          exit(0);
        }";
    project.write("m.c", source);
    assert_eq!(project.kscript("run m.c --cores 2 --flag -nostdlib").code, 3);
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn a_static_variable_is_initialised_once_for_all_cores() {
    let project = Project::with(&["launch.lua"]);
    let source = r#"#include <kscript.h>
        int calls;
        int slowly() {
          for (volatile int i = 0; i < 9999; i = i + 1) {}
          return ++calls;
        }
        int once() { static int value = slowly(); return value; }
        KS_KERNEL void kernel() {
          if (ks_core_id() == 2) for (volatile int i = 0; i < 99999; i = i + 1) {}
          printf("%d", once());
        }"#;
    project.write("k.cpp", source);
    for flags in ["--flag -nostdlib", "--flag -march=rv32gc --flag -O2"] {
        let ran = project.kscript(&format!("run k.cpp --cores 3 --setup launch.lua --checks {flags}"));
        assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "111", ""), "{flags}");
    }
}
