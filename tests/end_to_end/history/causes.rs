//! Tests that the hunts name the line to change.

use crate::common::{kscript, output};

#[test]
#[ignore = "needs clang and lld"]
fn each_kind_of_cause_is_named_in_two_shapes_at_both_levels_and_the_fixed_forms_are_quiet() {
    assert_eq!(output(kscript().arg("tests/fixtures/causes/shapes.lua")), "48 hunts\n");
}

/// The manual's figures come from a larger sample of the same script, which needs an optimised build.
#[test]
#[ignore = "needs clang and lld"]
fn most_planted_faults_are_named_and_no_proven_cause_is_wrong() {
    let ran = crate::common::run(kscript().args(["tests/fixtures/causes/planted.lua", "8", "1", "fixed_point_filter"]));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    let summaries: Vec<_> = ran.stdout.lines().filter_map(|line| line.split_once(": of ")).collect();
    assert_eq!(summaries.len(), 3, "{}", ran.stdout);
    for (mode, summary) in summaries {
        let numbers: Vec<u32> = summary.split(' ').filter_map(|word| word.parse().ok()).collect();
        let [faults, first, _, _, proven, wrongly_proven] = numbers[..] else { panic!("{summary}") };
        assert!(faults == 8 && 2 * first > faults && proven > 0 && wrongly_proven == 0, "{mode}: {}", ran.stdout);
    }
}
