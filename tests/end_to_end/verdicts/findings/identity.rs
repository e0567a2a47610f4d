//! Each bug gives one finding, however many helpers the bugs share and however many symptoms each has.

use super::{assert_passes, check, field, only};
use crate::common::project::Project;

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn two_kernels_that_reach_one_comparison_are_two_findings() {
    let project = Project::with(&["second_origin_hidden.c"]);
    let findings = check(&project, "second_origin_hidden.c");
    let births: Vec<_> = findings.iter().map(|finding| finding["other"]["func"].as_str().unwrap()).collect();
    assert_eq!(births, ["total", "peak"], "{:#?}", field(&findings, "text"));
}

#[test]
#[ignore = "needs clang-19"]
fn two_callers_of_one_wrapper_are_two_findings() {
    let project = Project::with(&["wrapper_merges_findings.c"]);
    let findings = check(&project, "wrapper_merges_findings.c");
    let [first, second] = field(&findings, "text")[..] else { panic!("{:#?}", field(&findings, "text")) };
    assert!(first.contains("`a`") && first.contains("called from wrapper_merges_findings.c:11"), "{first}");
    assert!(second.contains("`b`") && second.contains("called from wrapper_merges_findings.c:12"), "{second}");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn bugs_are_told_apart_by_birth_object_and_path_at_both_levels() {
    let project = Project::with(&["several_bugs.c"]);
    let run = |set: &str| check(&project, &format!("several_bugs.c -- {set}"));
    let texts = field(&run("kernels"), "text").join("\n");
    assert_eq!(texts.matches("error[uninitialized]").count(), 3, "{texts}");
    for read in [":13 of `cells[7]`", ":14 of `cells[6]`", ":15 of `cells[5]`"] {
        assert!(texts.contains(read), "{texts}");
    }
    assert_eq!(field(&run("callers"), "kind"), ["out-of-bounds"; 2]);
    assert_eq!(field(&run("tests"), "kind"), ["uninitialized"; 2]);
    let symptoms = run("symptoms");
    assert!(only(&symptoms, "out-of-bounds").starts_with("a write"));
    assert!(field(&symptoms, "text")[0].contains("the same bug also shows at"), "{symptoms:?}");
    only(&run("repeats"), "out-of-bounds");
}

#[test]
#[ignore = "needs clang-19"]
fn allowed_findings_leave_room_for_a_later_one() {
    let project = Project::with(&[]);
    let stores = "p[4] = 1;\n".repeat(2500);
    project.write("cap.c", format!("void known(volatile int *p) {{\n{stores}}}\nvoid fresh(int *p) {{ p[5] = 1; }}\n"));
    assert_passes(
        &project,
        r#"ks.test("cap", function()
          local dbg = ks.load("cap.c", { stop_on_finding = false })
          dbg:allow("out-of-bounds", "known", "legacy")
          local b = dbg:buffer("b", ks.tensor("i32", 4))
          for _, name in ipairs({ "known", "fresh" }) do
            dbg:launch(name, { b })
            dbg:resume()
          end
          local findings = dbg:findings()
          assert(#findings == 1 and findings[1].func == "fresh", #findings)
          assert(#dbg:findings({ allowed = true }) == 2501)
          dbg:allow("out-of-bounds", "fresh", "it has been seen")
        end)"#,
    );
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn an_overload_or_a_second_lambda_is_no_recursion() {
    let project = Project::with(&[]);
    project.write(
        "nested.cpp",
        "#include <cstdlib>
        void fill(volatile int *cells, int at) { cells[at] = 1; }
        void fill(int *cells) {
          fill(cells, 4);
          fill(cells, 5);
        }
        int main() {
          int *cells = (int *)malloc(16);
          fill(cells);
          auto put = [&](int at) { cells[at] = 1; };
          [&] {
            put(4);
            put(5);
          }();
        }",
    );
    assert_eq!(field(&check(&project, "nested.cpp --flag -O0"), "kind"), ["out-of-bounds"; 4]);
}

#[test]
#[ignore = "needs clang-19"]
fn allowing_one_caller_of_a_races_earlier_side_leaves_the_other() {
    let project = Project::with(&[]);
    project.write(
        "callers.c",
        "#include <kscript.h>
        int cells[2], sum;
        void put(int at) { cells[at] = 1; }
        void harmless(void) { put(0); }
        void harmful(void) { put(1); }
        KS_KERNEL void kernel(void) {
          if (ks_core_id() == 0) harmless(), harmful();
          else for (int at = 0; at < 2; at++) sum += cells[at];
        }",
    );
    project.write("set-up.lua", "dbg:allow('race', 'harmless', 'it is meant') dbg:launch('kernel', {})");
    let ran = project.kscript("check callers.c --setup set-up.lua --cores 2 --flag -O0");
    assert!(ran.code == 1 && ran.stdout.contains("`cells[1]`") && !ran.stdout.contains("`cells[0]`"), "{ran:?}");
}
