//! Origins through libraries, and through the copies that Linux makes.

use super::*;
use kscript_debugger::Subject;

/// Lists the steps of an origin outside the stack, each as its kind and its mark.
fn origin(dbg: &mut Debugger, expression: &str) -> Vec<String> {
    let steps = dbg.origin(Subject::Expression(expression)).unwrap();
    let is_shown = |step: &&kscript_debugger::Step| step.space != "stack" || step.kind.name() == "pipe";
    let describe = |step: &kscript_debugger::Step| {
        format!("{} {}", step.kind.name(), step.place.as_ref().map_or_else(|| step.name.clone(), mark_of))
    };
    steps.iter().filter(is_shown).map(describe).collect()
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_value_is_followed_through_a_pipe_and_shared_memory_into_a_child() {
    let mut dbg = load("fork");
    run_to(&mut dbg, "after_fork");
    assert_eq!(origin(&mut dbg, "result"), ["store received", "pipe read", "compute area"]);
    assert_eq!(origin(&mut dbg, "*shared"), ["store child_shares", "compute area"]);
    // The child has written its own copy since.
    assert_eq!(origin(&mut dbg, "shared_value"), ["store before_fork", "compute before_fork"]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_childs_memory_is_followed_into_its_parent_and_a_librarys_into_its_file() {
    let mut dbg = load("fork");
    run_to(&mut dbg, "in_child");
    assert_eq!(origin(&mut dbg, "shared_value"), ["store before_fork", "compute before_fork"]);
    // The loader itself clears the variables that share a page with the file's data.
    let cleared = dbg.origin(Subject::Expression("calls")).unwrap().remove(0);
    assert!(cleared.place.unwrap().library.unwrap().starts_with("ld-linux"));
    assert_eq!(origin(&mut dbg, "*(int *)area"), ["input area"]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_register_is_followed_through_a_signals_frame() {
    let mut dbg = load("signals");
    run_to_end(&mut dbg);
    assert_eq!(origin(&mut dbg, "result"), ["store escaped", "load across", "store across", "compute across"]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn memory_is_followed_through_mremap() {
    let mut dbg = load("move");
    run_to_end(&mut dbg);
    assert_eq!(origin(&mut dbg, "result"), ["store move", "load move", "store before_move", "compute area"]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn two_runs_first_differ_in_a_childs_copy_of_a_librarys_variable() {
    let [mut good, mut bad] = ["fork"; 2].map(load);
    run_to_end(&mut good);
    run_to(&mut bad, "in_child");
    bad.evaluate(None, "calls = 5").unwrap();
    run_to_end(&mut bad);
    let step = &bad.divergence(&mut good, true).unwrap().unwrap().ours[0];
    assert_eq!((step.name.as_str(), step.core.0, step.value), ("calls", 1, Number::Integer(6)));
}
