//! One finding for each bug, however many helpers the bugs share and however many symptoms each has.

use super::{assert_passes, check, field, only};
use crate::project::Project;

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
    assert!(field(&symptoms, "text")[0].contains("it also shows at"), "{symptoms:?}");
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
