//! Tests of coverage, against counts that were worked out on paper and against `genhtml`.

use std::process::Command;

use super::{Folder, stream};
use crate::common::run;

/// In `two_buffers`, `if (tile + 1 < tiles)` is false once in each launch.
fn cases() -> String {
    format!(
        "ks.test('tiles', {{ tiles = {{ 1, 3 }} }}, function(case)\n{} end)",
        stream("checks = false", &[("two_buffers", 0)])
    )
    .replace("z, 0", "z, case.tiles")
}

#[test]
fn the_cases_coverage_is_summed() {
    let folder = Folder::new();
    folder.write("it.lua", &cases()).pass("test @it.lua --lcov @it.info");
    let info = folder.read("it.info");
    for line in [
        "FNDA:4,cubic",
        "FNDA:0,one_buffer",
        "DA:14,128",
        "DA:22,0",
        "DA:39,4",
        "BRDA:21,0,0,-",
        "BRDA:35,0,0,2",
        "BRDA:35,0,1,2",
    ] {
        assert!(info.lines().any(|own| own == line), "{line} in\n{info}");
    }
    assert_eq!(info.lines().filter(|line| line.starts_with("SF:")).count(), 1, "the header is left out");
}

#[test]
fn a_source_that_is_not_found_is_left_out_with_a_warning() {
    let folder = Folder::new();
    std::fs::copy(crate::common::root().join("tests/fixtures/kernels/device/paper.elf"), folder.path("paper.elf"))
        .unwrap();
    let ran =
        folder.write("setup.lua", "dbg:launch('widen')").pass("profile @paper.elf --setup @setup.lua --lcov @it.info");
    assert!(ran.stderr.contains("leaves out `paper.S`") && folder.read("it.info").is_empty(), "{ran:?}");
}

#[test]
#[ignore = "needs genhtml, clang, lld and the cross C library"]
fn genhtml_reads_the_coverage() {
    let folder = Folder::new();
    let source = "#include <algorithm>\n\
        template <class T, int N> T twice(T x) {\n  return N * x;\n}\n\
        int never(int x) {\n  return x + 1;\n}\n\
        int main(int count, char **) {\n  int sum = 0;\n  for (int i = 0; i < 5; i++)\n    sum += std::min(twice<int, 2>(i), 9);\n\
          if (count > 1)\n    sum = never(sum);\n  return sum - 20;\n}\n";
    folder.write("k.cpp", source).pass("profile @k.cpp --lcov @it.info");
    let info = folder.read("it.info");
    for line in ["DA:3,5", "DA:6,0", "DA:10,6", "DA:11,5", "DA:12,1", "DA:13,0"] {
        assert!(info.lines().any(|own| own == line), "{line} in\n{info}");
    }
    let ran =
        run(Command::new("genhtml").current_dir(folder.path("")).args(["--branch-coverage", "it.info", "-o", "html"]));
    assert!(ran.code == 0 && ran.stderr.is_empty(), "{ran:?}");
    for total in ["(8 of 11 lines)", "(2 of 3 functions)", "(3 of 4 branches)"] {
        assert!(ran.stdout.contains(total), "{total} in {ran:?}\n{info}");
    }
}

#[test]
fn what_a_restart_drops_still_counts() {
    let folder = Folder::new();
    let launches = stream("", &[("one_buffer", 1), ("two_buffers", 2)]);
    folder.write("it.lua", &format!("{launches} dbg:restart() dbg:resume()")).pass("profile @it.lua --lcov @it.info");
    assert!(folder.read("it.info").contains("FNDA:5,cubic\nFNDA:1,one_buffer\n"));
}
