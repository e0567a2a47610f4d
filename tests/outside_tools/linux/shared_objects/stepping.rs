//! Steps and backtraces through the procedure linkage table, the loader's resolver, signals' handlers and `fork`.

use Stride::{Instruction, Into, Out, Over};

use super::*;

const SIGNAL_FRAME: &str = "<signal handler called>";

/// Makes each motion, which must end at its mark.
fn walk(dbg: &mut Debugger, steps: &[(Motion, &str)]) {
    for (index, &(motion, mark)) in steps.iter().enumerate() {
        let stop = dbg.go(motion).unwrap();
        assert_eq!(stop.place.as_ref().map(mark_of).as_deref(), Some(mark), "step {index}: {}", stop.message);
    }
}

fn back(stride: Stride) -> Motion {
    Motion::Reverse(Some(stride))
}

/// Lists the frames that have a line or are a signal's.
fn stack(dbg: &mut Debugger) -> Vec<String> {
    dbg.backtrace().unwrap().iter().filter(|frame| frame.line().is_some() || frame.is_signal).map(mark_of).collect()
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_step_enters_a_library_whether_or_not_the_call_is_bound_yet() {
    for program in ["main", "fixed"] {
        let mut dbg = load_with(program, "call", Options::default());
        run_to(&mut dbg, "first_call");
        let (step, next, finish) = (forwards(Into), forwards(Over), forwards(Out));
        walk(&mut dbg, &[(step, "area"), (back(Into), "first_call"), (next, "second_call"), (step, "area")]);
        walk(&mut dbg, &[(back(Out), "second_call"), (back(Over), "second_call"), (back(Over), "first_call")]);
        walk(
            &mut dbg,
            &[(next, "second_call"), (next, "third_call"), (step, "apply"), (step, "square"), (step, "area")],
        );
        assert_eq!(stack(&mut dbg), ["area", "square", "apply", "third_call", "main"]);
        assert!(matches!(dbg.go(finish).unwrap().result, Some(Data::Number(Number::Integer(9)))));
        walk(&mut dbg, &[(back(Into), "area_end")]);
        run_to(&mut dbg, "leave");
        walk(&mut dbg, &[(next, "landed")]);
    }
}

#[test]
#[ignore = "needs the cross GCC"]
fn the_callers_are_known_at_every_instruction_of_a_call_that_is_bound_lazily() {
    let mut dbg = load("call");
    run_to(&mut dbg, "first_call");
    let mut libraries = Vec::new();
    while dbg.backtrace().unwrap()[0].function() != Some("area") {
        assert_eq!(stack(&mut dbg), ["first_call", "main"], "at {}", dbg.backtrace().unwrap()[0]);
        libraries.extend(dbg.backtrace().unwrap()[0].library.clone());
        dbg.go(forwards(Instruction)).unwrap();
    }
    assert!(libraries.len() > 100 && libraries.iter().all(|name| name.starts_with("ld-linux")));
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_handler_has_a_frame_for_its_signal_and_can_be_left_both_ways() {
    let mut dbg = load("signals");
    run_to(&mut dbg, "handle");
    assert_eq!(stack(&mut dbg), ["handle", SIGNAL_FRAME, "raise", "main"]);
    walk(&mut dbg, &[(back(Out), "raise")]);
    run_to(&mut dbg, "handle");
    walk(&mut dbg, &[(forwards(Out), SIGNAL_FRAME)]);
    assert_eq!(stack(&mut dbg), [SIGNAL_FRAME, "raise", "main"]);
    walk(&mut dbg, &[(forwards(Over), "sigsetjmp")]);

    // The second signal comes in the middle of a function, all of whose registers the frame keeps.
    run_to(&mut dbg, "handle");
    assert_eq!(stack(&mut dbg), ["handle", SIGNAL_FRAME, "across", "escaped", "main"]);
    dbg.select_frame(2).unwrap();
    assert_eq!([number(&mut dbg, "x"), number(&mut dbg, "$a5")], [37, 42]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_step_runs_over_a_handler_and_follows_a_long_jump_out_of_one() {
    let mut dbg = load("signals");
    run_to(&mut dbg, "raise");
    let step = forwards(Into);
    walk(
        &mut dbg,
        &[(step, "sigsetjmp"), (back(Into), "raise"), (step, "sigsetjmp"), (step, "fault"), (step, "escaped")],
    );
    run_to(&mut dbg, "across");
    walk(&mut dbg, &[(step, "across_signal"), (back(Into), "across")]);
    assert_eq!(number(&mut dbg, "seen"), 10);
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_step_stays_in_the_parent_and_a_childs_past_is_its_parents() {
    let mut dbg = load("fork");
    run_to(&mut dbg, "fork");
    assert_eq!(dbg.go(forwards(Over)).unwrap().pid, Some(1000));
    let mut dbg = load("fork");
    run_to(&mut dbg, "in_child");
    walk(
        &mut dbg,
        &[(back(Out), "make_child"), (back(Over), "make_child"), (back(Over), "forked"), (back(Over), "fork")],
    );
    assert_eq!(dbg.focus().0, 0);
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_step_over_execve_ends_at_the_start_of_the_new_program() {
    let mut dbg = load("exec");
    run_to(&mut dbg, "exec");
    let stop = dbg.go(forwards(Over)).unwrap();
    assert!(stop.detail.starts_with("the process now runs") && stop.detail.ends_with("/other`"), "{}", stop.message);
    assert_eq!((stop.core.0, stop.pid), (2, Some(1001)));
}
