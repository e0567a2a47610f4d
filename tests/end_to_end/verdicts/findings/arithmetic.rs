//! Endless loops, divisions by zero and lanes that collide, each at its line, beside the correct code that looks like them.

use super::{assert_quiet, check};
use crate::common::project::Project;

const CLANG: &str = "clang-19 --target=riscv64-linux-gnu -march=rv64gcv -fuse-ld=lld -static";
const SOURCE: &str = "steps_and_lanes.c";

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn each_mistake_is_one_finding_at_its_line() {
    for level in ["-O0", "-O2"] {
        let project = Project::with(&[SOURCE]);
        project.tool(&format!("{CLANG} {level} -g {SOURCE} -o program.elf"));
        assert_quiet(&check(&project, "program.elf"), level);
        let source = std::fs::read_to_string(project.path(SOURCE)).unwrap();
        let marks = (1..).zip(source.lines()).filter_map(|(line, text)| Some((line, text.split_once(" // ")?.1)));
        let mistakes: Vec<_> = marks.filter_map(|(line, mark)| Some((line, mark.split_once(": ")?))).collect();
        assert_eq!(mistakes.len(), 9);
        for (line, (name, kind)) in mistakes {
            let findings = check(&project, &format!("program.elf -- {name}"));
            let found: Vec<_> = findings.iter().map(|it| (it["kind"].as_str().unwrap(), it["line"].as_u64())).collect();
            assert_eq!(found, [(kind, Some(line))], "{level}: {name}");
        }
    }
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_deep_recursion_is_no_endless_loop_and_breaks_no_convention() {
    for level in ["-O0", "-O2"] {
        let project = Project::with(&["deep_recursion.c"]);
        project.tool(&format!("{CLANG} {level} -g deep_recursion.c -o program.elf"));
        assert_quiet(&check(&project, "program.elf"), level);
    }
}
