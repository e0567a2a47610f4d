//! Tests of what `kscript check` sweeps, what it leaves alone on the host, and the reports that it writes.

mod coverage;
mod linux;
#[cfg(target_os = "linux")]
mod mounts;
mod sarif;
mod vl;

use crate::common::project::Project;

/// Builds `NAME.c` as the Linux program `NAME`.
fn build_for_linux(project: &Project, name: &str) {
    project.tool(&format!("riscv64-linux-gnu-gcc -g -O1 -static -pthread {name}.c -o {name}"));
}
