//! Profiles and coverage of libraries, handlers and child processes.

use kscript_debugger::profile::Profile;

use super::*;

fn calls(profile: &Profile, function: &str) -> Vec<u64> {
    profile.places.functions.iter().filter(|it| &*it.name == function).map(|it| it.calls).collect()
}

/// Finds how often a marked line has run, in an lcov tracefile.
fn runs(lcov: &str, mark: &str) -> u64 {
    let place = place(mark);
    let (file, line) = place.split_once(':').unwrap();
    let record = lcov.split("end_of_record").find(|record| record.contains(&format!("/{file}\n"))).unwrap();
    record.lines().find_map(|text| text.strip_prefix(&format!("DA:{line},"))).unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs the cross GCC"]
fn every_library_and_process_is_counted_under_its_own_names() {
    let mut dbg = load_with("fixed", "mix", Options::default());
    run_to_end(&mut dbg);
    let signals = number(&mut dbg, "seen") as u64 / 14;
    assert!(signals > 0);
    let profile = dbg.profile(true).unwrap();
    let functions = ["area", "plug", "add_up", "in_child", "main", "handle"];
    assert_eq!(functions.map(|name| calls(&profile, name)), [&[301][..], &[1], &[1], &[1], &[1, 1], &[signals]]);
    let counted: u64 = profile.places.functions.iter().map(|function| function.own.instructions).sum();
    assert_eq!([counted, profile.total.instructions], [dbg.time().0; 2]);
    assert!(profile.places.instructions.iter().all(|it| it.place.is_none() || it.text != "(unmapped)"));
    // A child goes on within its parent's calls.
    assert!(profile.folded().contains(";main;mix;make_child;in_child;area "));

    let lcov = dbg.coverage().unwrap().lcov();
    let marks = ["area", "never", "plug", "add_up", "child_writes", "forked", "race", "handle", "square"];
    assert_eq!(marks.map(|mark| runs(&lcov, mark)), [301, 0, 1, 4, 1, 2, 300, signals, 0]);
}
