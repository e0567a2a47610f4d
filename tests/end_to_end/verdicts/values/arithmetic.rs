//! A library's arithmetic counts as an instruction would, and every float that `printf` is given is seen.

use serde_json::Value as Json;

use super::marked::{assert_as_marked, findings};
use crate::common::project::Project;

/// Returns the findings, each at the line where its value was used.
fn at_uses(project: &Project, arguments: &str) -> Vec<Json> {
    let mut found = findings(project, arguments);
    for finding in found.iter_mut().filter(|finding| finding["kind"] == "numeric") {
        finding["line"] = finding["other"]["line"].clone();
    }
    found
}

#[test]
#[ignore = "needs clang-19 and gcc-riscv64-linux-gnu"]
fn glibc_s_and_libgcc_s_arithmetic_carries_taint() {
    let project = Project::with(&["arithmetic.c"]);
    let clang = format!("{} cc", env!("CARGO_BIN_EXE_kscript"));
    let gcc = "riscv64-linux-gnu-gcc -g -static";
    for compiler in [format!("{clang} -O0"), format!("{clang} -O1"), format!("{gcc} -O1")] {
        println!("{compiler}");
        project.tool(&format!("{compiler} -w arithmetic.c -lm -o a.elf"));
        assert_as_marked(&project, "arithmetic.c", &at_uses(&project, "a.elf"));
    }
}

#[test]
#[ignore = "needs gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf"]
fn soft_floats_are_checked_as_a_float_unit_s_are() {
    let project = Project::with(&["soft_float.c"]);
    project.tool(
        "riscv64-unknown-elf-gcc --specs=picolibc.specs --oslib=semihost --crt0=semihost -march=rv32imac -mabi=ilp32 \
         -g -w soft_float.c -o a.elf",
    );
    let found = at_uses(&project, "a.elf --memory flash=0x10000000,0x100000 --memory ram=0x20000000,0x100000");
    assert_as_marked(&project, "soft_float.c", &found);
}
