//! Breakpoints, watchpoints and launches, in code that is loaded later or that another process runs.

use kscript_debugger::{Config, Ending, Kinds, ProcessState, Watched};

use super::*;

const NEVER_PLACED: &str = "breakpoint 1 is still pending, so it could not be hit: there is no function `aera`";

#[test]
#[ignore = "needs the cross GCC"]
fn a_pending_breakpoint_is_hit_in_constructors_in_each_dlopen_backwards_and_after_a_restart() {
    let mut dbg = load("plugin");
    let ids = ["prepare", &place("open"), "plug"].map(|place| break_on(&mut dbg, place));
    assert!(ids.iter().all(|&id| dbg.breakpoint(id).is_pending()));
    let expected = ["prepare", "open", "plug", "open", "plug"];
    assert_eq!(hits(&mut dbg, Motion::Resume), expected);
    assert!(hits(&mut dbg, Motion::Reverse(None)).iter().rev().eq(expected));
    dbg.restart().unwrap();
    assert_eq!(hits(&mut dbg, Motion::Resume), expected);
    assert_eq!(ids.map(|id| dbg.sites(id).len()), [1; 3]);
    assert_eq!(dbg.take_warnings(), "");
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_breakpoint_that_is_set_after_dlclose_finds_the_hits_of_the_past() {
    let mut dbg = load("plugin");
    run_to_end(&mut dbg);
    let plugin = dbg.shared_libraries().pop().unwrap();
    assert!(plugin.path.ends_with("/libplugin.so") && plugin.has_debug_info && !plugin.is_loaded);
    let second = Trigger { condition: Some("x == 1 && base == 100".into()), ..Trigger::default() };
    dbg.add_breakpoint(Where::Named("plug"), second).unwrap();
    assert_eq!(hits(&mut dbg, Motion::Reverse(None)), ["plug"]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_misspelt_name_is_reported_when_the_run_ends_and_a_blank_line_at_once() {
    let mut dbg = load("call");
    break_on(&mut dbg, "aera");
    for (place, condition) in [("so_main.c:3", None), ("later", Some("1 +"))] {
        let trigger = Trigger { condition: condition.map(str::to_owned), ..Trigger::default() };
        assert!(dbg.add_breakpoint(Where::Named(place), trigger).is_err(), "{place}");
    }
    run_to_end(&mut dbg);
    let warnings = dbg.take_warnings();
    assert!(warnings.contains(NEVER_PLACED) && warnings.contains("`area`"), "{warnings}");
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_breakpoint_on_an_indirect_function_is_hit_in_the_one_that_was_chosen() {
    let [mut early, mut late] = ["call"; 2].map(load);
    break_on(&mut early, "twice");
    assert_eq!(hits(&mut early, Motion::Resume), ["twice"]);
    run_to_end(&mut late);
    break_on(&mut late, "twice");
    assert_eq!(hits(&mut late, Motion::Reverse(None)), ["twice"]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn two_executables_at_the_same_addresses_each_have_their_own_breakpoints() {
    let mut dbg = load_with("fixed", "exec", Options::default());
    break_on(&mut dbg, "main");
    break_on(&mut dbg, &place("add_up"));
    // The first program never runs these, but the second runs its own code at some of their addresses.
    let text = dbg.disassemble(Some(Where::Named("_start")), Some(400)).unwrap();
    let unused: Vec<_> = text.iter().filter(|it| it.line.is_some()).take(60).map(|it| it.address).collect();
    let mut other = Debugger::load(&[PROGRAMS.path("other")], Options::default()).unwrap();
    let shared = other.disassemble(Some(Where::Named("main")), None).unwrap();
    assert!(shared[0].address < dbg.disassemble(Some(Where::Named("main")), None).unwrap()[0].address);
    for address in unused.into_iter().chain(shared.iter().map(|it| it.address)) {
        _ = dbg.add_breakpoint(Where::Address(address), Trigger::default());
    }
    assert_eq!(hits(&mut dbg, Motion::Resume), ["main", "other_main", "add_up", "add_up", "add_up", "add_up"]);

    let stop = dbg.go(Motion::Reverse(None)).unwrap();
    assert!(stop.message.ends_with("core 2 of process 1001: breakpoint 2"), "{}", stop.message);
    assert_eq!([number(&mut dbg, "i"), number(&mut dbg, "sum")], [3, 3]);
    assert_eq!(dbg.backtrace().unwrap().iter().map(mark_of).take(2).collect::<Vec<_>>(), ["add_up", "other_main"]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn each_process_is_listed_with_how_it_ended() {
    let mut dbg = load("exec");
    run_to_end(&mut dbg);
    let listed = dbg.processes().into_iter().map(|(it, _)| (it.pid, it.parent, it.path.ends_with("/other"), it.state));
    let expected = [
        (1000, None, false, ProcessState::Ended(Ending::Exited(0))),
        (1001, Some(1000), false, ProcessState::Replaced),
        (1001, Some(1000), true, ProcessState::Ended(Ending::Exited(6))),
        (1003, Some(1000), false, ProcessState::Ended(Ending::Killed(6))),
    ];
    assert_eq!(listed.collect::<Vec<_>>(), expected);
    let pids: Vec<_> = dbg.cores().unwrap().into_iter().map(|core| core.process.unwrap().pid).collect();
    assert_eq!(pids, [1000, 1001, 1001, 1003]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_watchpoint_sees_its_own_process_its_past_before_the_fork_and_shared_memory() {
    let watch = |dbg: &mut Debugger, text| {
        dbg.add_watchpoint(Watched::Expression(text), false, true, Trigger::default()).unwrap();
    };
    let mut parent = load("fork");
    run_to(&mut parent, "before_fork");
    watch(&mut parent, "shared_value");
    watch(&mut parent, "*shared");
    assert_eq!(hits(&mut parent, Motion::Resume), ["before_fork", "child_shares", "after_fork"]);

    let mut child = load("fork");
    assert_eq!(run_to(&mut child, "in_child").pid, Some(1001));
    watch(&mut child, "shared_value");
    assert_eq!(hits(&mut child, Motion::Resume), ["child_writes"]);
    assert_eq!(hits(&mut child, Motion::Reverse(None)), ["child_writes", "before_fork"]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_librarys_function_is_launched_on_cores_that_are_threads() {
    for (program, checks) in [("main", Kinds::ALL), ("stripped", Kinds::default())] {
        let device = Config { groups: vec![3], seed: 1, ..Config::default() };
        let mut dbg = load_with(program, "", Options { device, checks, ..Options::default() });
        dbg.launch("tally", &[Data::Number(Number::Integer(20))], None).unwrap();
        let stop = dbg.go(Motion::Resume).unwrap();
        // Each thread's variable starts at 7.
        assert!(matches!(stop.result, Some(Data::Number(Number::Integer(27)))), "{}", stop.message);
        assert_eq!([number(&mut dbg, "total"), number(&mut dbg, "is_ready")], [81, 1]);
        let findings: Vec<_> = dbg.findings().unwrap().iter().map(|finding| finding.text()).collect();
        assert_eq!(findings, [""; 0]);
    }
}
