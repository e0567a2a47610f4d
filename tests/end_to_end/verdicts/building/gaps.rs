//! Every `KS_LOCAL` variable has a gap after it, however it is declared.

use crate::common::project::Project;

/// Checks one way to declare local arrays. `declaration` gives the arrays `first` and `second`, of 16 `int`s each.
fn assert_overruns_are_found(declaration: &str) {
    let project = Project::with(&["launch.lua"]);
    let source = format!(
        "#include <kscript.h>\n{declaration}
        volatile int count = 16;
        KS_KERNEL void kernel() {{
          for (int i = 0; i < count + MORE_FIRST; i++) ((volatile int *)first)[i] = 1;
          for (int i = 0; i < count + MORE_SECOND; i++) ((volatile int *)second)[i] = 2;
          assert(first[15] == 1 && second[0] == 2 && (uintptr_t)second % 64 == 0);
        }}"
    );
    project.write("k.cpp", source);
    for flags in ["--flag -O0", "--flag -O2 --flag -flto", "--flag -march=rv32gc"] {
        for (first, second) in [(0, 0), (1, 0), (0, 1)] {
            let more = format!("--flag -DMORE_FIRST={first} --flag -DMORE_SECOND={second}");
            let ran = project.kscript(&format!("run k.cpp --setup launch.lua --checks {flags} {more}"));
            let found = ran.stderr.matches("error[out-of-bounds]").count() as i32;
            assert_eq!((ran.code, found), (first + second, first + second), "{flags} {more}: {ran:?}");
        }
    }
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn two_variables_of_one_declaration_have_a_gap() {
    assert_overruns_are_found("static KS_LOCAL int first[16], second[16];");
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn two_instances_of_a_template_have_a_gap() {
    assert_overruns_are_found("template <int N> KS_LOCAL int tile[16];\n#define first tile<1>\n#define second tile<2>");
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn an_object_whose_variables_have_no_gap_is_named() {
    let project = Project::with(&[]);
    project.write("k.c", "#include <kscript.h>\nKS_LOCAL float in[4], out[4];");
    assert_eq!(project.kscript("cc -c k.c -o k.o").code, 0);
    let ran = project.kscript("cc k.o -o k.elf");
    assert!(ran.code == 0 && ran.stderr.contains("`in` and `out` share one KS_LOCAL"), "{ran:?}");
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn a_local_variable_with_an_initialiser_is_refused() {
    let project = Project::with(&[]);
    project.write("k.c", "#include <kscript.h>\nKS_LOCAL int start = 5;");
    let ran = project.kscript("cc k.c -o k.elf");
    assert!(ran.code == 2 && ran.stderr.contains("non-zero initializer"), "{ran:?}");
}
