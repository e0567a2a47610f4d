//! The shipped scripts.

mod common;

use common::{kscript, output};

/// Both languages print the same.
fn hunt(arguments: &[&str]) -> String {
    let [lua, rhai] =
        ["scripts/hunt.lua", "scripts/hunt.rhai"].map(|script| output(kscript().arg(script).args(arguments)));
    assert_eq!(lua, rhai);
    lua
}

#[test]
fn finds_the_counter_that_starts_too_low() {
    let report = hunt(&[]);
    let published = "0 ".repeat(12) + "44268 41850 41292 41292 41292 39060 37572 37200 37200 37200 36642 36270 36177";
    assert!(report.lines().any(|line| line.trim() == published), "{report}");
    assert!(report.contains("is 0 and should be 141"), "{report}");
    insta::assert_snapshot!(report);
}

#[test]
fn says_that_the_fixed_build_is_right() {
    insta::assert_snapshot!(hunt(&["scripts/kernels/sharpen_fixed.elf"]));
}
