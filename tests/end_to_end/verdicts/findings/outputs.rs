//! An output is judged by what it holds when its launch ends.

use super::assert_passes;
use crate::common::project::Project;

#[test]
#[ignore = "needs clang-19"]
fn a_spare_undefined_value_that_is_overwritten_is_no_finding() {
    let ran = Project::with(&["overwritten_output.lua"]).kscript("test overwritten_output.lua");
    assert_eq!(ran.code, 0, "{}", ran.stdout);
}

#[test]
#[ignore = "needs clang-19"]
fn only_what_stays_in_an_output_is_reported() {
    let project = Project::with(&[]);
    project.write(
        "rows.c",
        "#include <riscv_vector.h>
        void rows(const float *in, volatile float *out, int mended) {
          __riscv_vse32((float *)out, __riscv_vle32_v_f32m1(in, 4), 4);
          volatile float zero = 0;
          out[4] = zero / zero;
          for (int at = 1; at <= mended; at++) out[at] = 0;
        }",
    );
    assert_passes(
        &project,
        r#"local function run(mended)
          local dbg = ks.load("rows.c", { checks = true, stop_on_finding = false })
          dbg:allow("uninitialized", "*", "it is looked at below")
          dbg:allow("out-of-bounds", "*", "it is looked at below")
          dbg:allow("numeric", "*", "it is looked at below")
          dbg:launch("rows", { dbg:input("in", ks.tensor("f32", 1, 7), { slack = 16 }), dbg:output("out", "f32", 5), mended })
          dbg:resume()
          return dbg:findings({ allowed = true })
        end
        ks.test("rows", function()
          assert(#run(4) == 0)
          assert(#run(3) == 1 and run(3)[1].kind == "numeric")
          assert(#run(2) == 2 and run(2)[1].message:find("`out[3]`", 1, true), run(2)[1].message)
        end)"#,
    );
}
