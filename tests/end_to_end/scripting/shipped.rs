//! Tests of the example scripts in `scripts`.

use crate::common::{kscript, output};

/// Runs a script's Lua and Rhai versions, which must print the same, and returns what they print.
fn run(name: &str, arguments: &[&str]) -> String {
    let [lua, rhai] = ["lua", "rhai"].map(|end| output(kscript().arg(format!("scripts/{name}.{end}")).args(arguments)));
    assert_eq!(lua, rhai);
    lua
}

#[test]
fn finds_the_counter_that_starts_too_low() {
    let report = run("hunt", &[]);
    assert!(
        report.contains("is 0, and should be 141")
            && report.split("cause: ").nth(1).unwrap().ends_with("int phase = 0;\n"),
        "{report}"
    );
    insta::assert_snapshot!(report);
}

#[test]
fn says_that_the_fixed_build_is_right() {
    insta::assert_snapshot!(run("hunt", &["scripts/kernels/sharpen_fixed.elf"]));
}

#[test]
fn traces_the_accumulator() {
    let published = "0 ".repeat(12) + "44268 41850 41292 41292 41292 39060 37572 37200 37200 37200 36642 36270 36177";
    assert_eq!(run("accumulator", &[]).lines().last(), Some(&*published));
}
