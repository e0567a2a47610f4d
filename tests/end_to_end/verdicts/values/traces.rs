//! A run with more open trace ranges than the check can pair does not pass.

use super::marked::findings;
use crate::common::project::Project;

#[test]
#[ignore = "needs clang-19"]
fn a_start_past_the_limit_is_not_passed_over() {
    let project = Project::with(&["launch.lua"]);
    project.write(
        "ranges.c",
        "#include <kscript.h>
        KS_KERNEL void kernel(void) {
          for (int id = 0; id < 65536 + MORE; id++) TRACE_START(KS_PIPE_SCALAR, id);
          for (int id = 0; id < 65536; id++) TRACE_STOP(KS_PIPE_SCALAR, id);
        }",
    );
    let kinds = |more: u32| -> Vec<_> {
        let found =
            findings(&project, &format!("ranges.c --setup launch.lua --cores 1 --flag=-O2 --flag=-DMORE={more}"));
        found.iter().map(|finding| finding["kind"].as_str().unwrap().to_owned()).collect()
    };
    assert_eq!(kinds(0), [""; 0]);
    assert_eq!(kinds(1), ["unchecked"]);
}
