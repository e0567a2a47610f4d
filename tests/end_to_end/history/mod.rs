//! Tests of going back in time, of the origins of values, and of the hunts that build on both.

mod causes;
mod hunts;
mod origins;
mod seeking;
mod steps;

#[test]
fn files_callbacks_and_launches_are_not_repeated_and_a_change_says_what_it_drops() {
    let folder = tempfile::tempdir().unwrap();
    let ran = crate::common::run(crate::common::kscript().arg("tests/fixtures/history/outside.lua").arg(folder.path()));
    let [first, last, changed] = ran.stdout.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{}", ran.stderr)
    };
    let warning =
        |at| format!("warning: the past was changed at time {at}, so the run from there to time {last} is dropped\n");
    assert_eq!(ran.stderr, [warning(first), warning(changed)].concat());
}
