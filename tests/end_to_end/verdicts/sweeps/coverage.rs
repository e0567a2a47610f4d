//! Tests of the coverage of lines that never ran, and of how a current `genhtml` reads it.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::common::project::Project;
use crate::common::run;

fn coverage(project: &Project, arguments: &str) -> String {
    let ran = project.kscript(&format!("profile {arguments} --lcov it.info"));
    assert_eq!(ran.code, 0, "{ran:?}");
    fs::read_to_string(project.path("it.info")).unwrap()
}

fn count(info: &str, line: usize) -> &str {
    info.lines().find_map(|record| record.strip_prefix(&format!("DA:{line},"))).unwrap_or("none")
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn an_else_if_that_is_never_reached_has_not_run() {
    let project = Project::with(&["cov.c"]);
    for flags in ["", "--flag -gno-column-info"] {
        let info = coverage(&project, &format!("cov.c {flags}"));
        assert_eq!([4, 5, 6, 7].map(|line| count(&info, line)), ["1", "1", "0", "0"], "{info}");
        assert!(info.contains("BRDA:6,0,0,-\nBRDA:6,0,1,-\n"), "{info}");
    }
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn leaving_a_block_does_not_count_for_what_follows_its_brace() {
    let project = Project::with(&["unreached.cpp"]);
    let info = coverage(&project, "unreached.cpp");
    for (line, text) in (1..).zip(fs::read_to_string(project.path("unreached.cpp")).unwrap().lines()) {
        if let Some((_, expected)) = text.split_once(" // ") {
            assert_eq!(count(&info, line), expected, "{text}\n{info}");
        }
    }
    assert!(info.contains("FNDA:0,_ZL5neveri\nFNDA:3,twice\n"), "{info}");
}

#[test]
#[ignore = "needs lcov 2.3, clang-19 and g++-riscv64-linux-gnu"]
fn a_current_genhtml_accepts_the_file() {
    let lcov = std::env::var_os("LCOV2_DIR").expect("source .ci/tools for LCOV2_DIR");
    let project = Project::with(&["cov.c", "unreached.cpp"]);
    project.tool("riscv64-linux-gnu-g++ -std=c++17 -g -O0 -static unreached.cpp -o gcc-O0");
    project.tool("riscv64-linux-gnu-g++ -std=c++17 -g -O2 -static unreached.cpp -o gcc-O2");
    for arguments in ["cov.c", "unreached.cpp", "unreached.cpp --flag -O2", "gcc-O0", "gcc-O2"] {
        let info = coverage(&project, arguments);
        let mut genhtml = Command::new(Path::new(&lcov).join("bin/genhtml"));
        genhtml.env("PERL5LIB", Path::new(&lcov).join("lib/lcov")).current_dir(project.folder());
        let ran = run(genhtml.args(["--branch-coverage", "it.info", "-o", "html"]));
        // `genhtml` always says that it derives the functions' ends. A record that gave them would be misread by lcov
        // 1.
        let mut complaints = ran.stderr.lines().filter(|line| line.starts_with("genhtml:"));
        let is_quiet = complaints.all(|line| line.contains("attempting to derive function end lines"));
        assert!(ran.code == 0 && is_quiet, "{arguments}: {ran:?}\n{info}");
    }
}
