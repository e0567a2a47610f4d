//! A run gives one finding for each bug and none for correct code, whatever the program's names are.

mod arithmetic;
mod atomics;
mod identity;
mod late_start;
mod libraries;
mod ordering;
mod outputs;
mod pointer_arguments;
mod pools;
mod renaming;
mod unchecked;

use serde_json::Value as Json;

use crate::common::project::Project;

const GCC: &str = "riscv64-linux-gnu-gcc -static -pthread";
const CLANG: &str = "clang-19 --target=riscv64-linux-gnu -fuse-ld=lld -static -pthread";
const GXX: &str = "riscv64-linux-gnu-g++ -static -pthread";

/// Runs `kscript check` and returns its findings. Its exit code must agree with them.
fn check(project: &Project, arguments: &str) -> Vec<Json> {
    let ran = project.kscript(&format!("check --json found.json {arguments}"));
    assert!(ran.code <= 1, "{ran:?}");
    let findings = project.json("found.json")["findings"].as_array().unwrap().clone();
    assert_eq!(ran.code, i32::from(!findings.is_empty()), "{arguments}: {}{}", ran.stdout, ran.stderr);
    findings
}

fn field<'a>(findings: &'a [Json], name: &str) -> Vec<&'a str> {
    findings.iter().map(|finding| finding[name].as_str().unwrap_or_default()).collect()
}

#[track_caller]
fn assert_quiet(findings: &[Json], what: &str) {
    assert!(findings.is_empty(), "{what}:\n{}", field(findings, "text").join("\n"));
}

/// Returns the message of the only finding, which must be of this kind.
#[track_caller]
fn only<'a>(findings: &'a [Json], kind: &str) -> &'a str {
    assert_eq!(field(findings, "kind"), [kind], "{}", field(findings, "text").join("\n"));
    field(findings, "message")[0]
}

/// Runs a test script, which must pass.
#[track_caller]
fn assert_passes(project: &Project, script: &str) {
    project.write("cases.lua", script);
    let ran = project.kscript("test cases.lua");
    assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
}
