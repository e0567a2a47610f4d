//! The invariants of seeking and of looking, on a program with libraries, threads, child processes and a timer's
//! signal.

use std::collections::BTreeSet;

use kscript_debugger::{Config, CoreId, Finding, Kinds, Subject, Time, Translate, Watched};
use kscript_machine::Snapshot;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

const MARKS: [&str; 9] =
    ["prepare", "handle", "open", "plug", "in_child", "forked", "other_main", "add_up", "received"];

fn device() -> impl Strategy<Value = Config> {
    let memory = select(vec![0, 2_000_000, 1 << 30, 1 << 30]);
    let translate = select(vec![Translate::Never, Translate::Hot, Translate::Always]);
    (0..8u64, prop::option::of(2000..60_000u64), memory, translate).prop_map(
        |(seed, checkpoint_interval, history_memory, translate)| Config {
            seed,
            checkpoint_interval,
            history_memory,
            translate,
            ..Config::default()
        },
    )
}

fn mix(device: Config, checks: Kinds) -> Debugger {
    load_with("fixed", "mix", Options { device, checks, ..Options::default() })
}

/// Gives a run that keeps no history and translates nothing.
fn straight(device: &Config) -> Debugger {
    mix(Config { history_memory: 0, translate: Translate::Never, ..device.clone() }, Kinds::default())
}

fn state(dbg: &mut Debugger) -> (Snapshot, Vec<u8>) {
    (dbg.machine_mut("the test").unwrap().snapshot(), dbg.stdout().unwrap().to_vec())
}

fn seek(dbg: &mut Debugger, time: u64) -> Stop {
    dbg.go(Motion::Seek(Time(time))).unwrap()
}

fn finish(dbg: &mut Debugger) -> (Snapshot, Vec<u8>) {
    let stop = seek(dbg, u64::MAX);
    assert_eq!(stop.exit_code, Some(0), "{}", stop.message);
    state(dbg)
}

fn stops(dbg: &mut Debugger, motion: Motion) -> Vec<(Time, String)> {
    let stops = std::iter::repeat_with(|| dbg.go(motion).unwrap());
    stops.take_while(|stop| stop.breakpoint.is_some()).map(|stop| (stop.time, stop.message)).collect()
}

/// Something that a user does, and that must not change the run.
#[derive(Clone, Debug)]
enum Look {
    /// Sets a breakpoint for one hit, and resumes.
    RunTo(&'static str),
    Watch(&'static str),
    Move(Index, Motion),
    Inspect,
    Origin(&'static str),
}

fn look() -> impl Strategy<Value = Look> {
    let stride = || select(vec![Stride::Instruction, Stride::Into, Stride::Over, Stride::Out]);
    let motion = prop_oneof![2 => stride().prop_map(forwards), 1 => stride().prop_map(|it| Motion::Reverse(Some(it)))];
    let variable = || select(vec!["seen", "shared_value", "calls", "result"]);
    prop_oneof![
        3 => select(MARKS.to_vec()).prop_map(Look::RunTo),
        1 => variable().prop_map(Look::Watch),
        6 => (any::<Index>(), motion).prop_map(|(core, motion)| Look::Move(core, motion)),
        2 => Just(Look::Inspect),
        1 => variable().prop_map(Look::Origin),
    ]
}

/// One that does not apply, such as a step of a core that has ended, is refused and changes nothing.
fn take(dbg: &mut Debugger, look: &Look) {
    let once = Trigger { once: true, ..Trigger::default() };
    match look {
        Look::RunTo(mark) => {
            dbg.add_breakpoint(Where::Named(&place(mark)), once).unwrap();
            dbg.go(Motion::Resume).unwrap();
        }
        Look::Watch(variable) => _ = dbg.add_watchpoint(Watched::Expression(variable), true, true, once),
        Look::Move(core, motion) => {
            let count = dbg.cores().unwrap().len();
            dbg.set_focus(CoreId(core.index(count) as u32));
            _ = dbg.go(*motion);
        }
        Look::Inspect => {
            for core in dbg.cores().unwrap() {
                dbg.set_focus(core.id);
                for frame in dbg.backtrace().unwrap() {
                    dbg.locals(Some(&frame)).unwrap();
                }
            }
        }
        Look::Origin(variable) => _ = dbg.origin(Subject::Expression(variable)),
    }
}

#[test]
#[ignore = "needs the cross GCC"]
fn seeds_give_different_runs_and_a_restart_gives_the_same() {
    let outputs = (0..4).map(|seed| {
        let mut dbg = mix(Config { seed, ..Config::default() }, Kinds::default());
        let first = finish(&mut dbg);
        dbg.restart().unwrap();
        assert!(finish(&mut dbg) == first);
        first.1
    });
    assert!(outputs.collect::<BTreeSet<_>>().len() > 1);
}

fn cases(default: u32) -> ProptestConfig {
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { ProptestConfig::default().cases } else { default };
    ProptestConfig { cases, failure_persistence: None, max_shrink_iters: 32, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(cases(4))]

    #[test]
    #[ignore = "needs the cross GCC"]
    fn any_seek_gives_the_state_of_a_straight_run(
        device in device(), picks in prop::collection::vec((any::<Index>(), 0..3000u64), 1..8), looks in prop::collection::vec(look(), 8),
    ) {
        // Most of the run is the loader's, so the times are chosen around the hits in the program's own code.
        let mut dbg = mix(device.clone(), Kinds::default());
        let ids = MARKS.map(|mark| break_on(&mut dbg, &place(mark)));
        let hits = stops(&mut dbg, Motion::Resume);
        ids.into_iter().for_each(|id| dbg.delete(id).unwrap());
        let times: Vec<_> = picks.iter().map(|(hit, by)| (hit.get(&hits).0.0 + by).saturating_sub(1500)).collect();

        let mut straight = straight(&device);
        let mut states = std::collections::BTreeMap::new();
        for &time in times.iter().collect::<BTreeSet<_>>() {
            seek(&mut straight, time);
            states.insert(time, state(&mut straight));
        }
        for (time, look) in times.iter().zip(&looks) {
            seek(&mut dbg, *time);
            prop_assert!(state(&mut dbg) == states[time], "at {time}");
            take(&mut dbg, look);
        }
        prop_assert!(finish(&mut dbg) == finish(&mut straight));
    }

    #[test]
    #[ignore = "needs the cross GCC"]
    fn the_stops_backwards_are_those_forwards(device in device()) {
        let mut dbg = mix(Config { history_memory: 1 << 30, ..device }, Kinds::default());
        for mark in MARKS {
            let ninth = (mark == "handle").then(|| "seen % 9 == 0".to_owned());
            dbg.add_breakpoint(Where::Named(&place(mark)), Trigger { condition: ninth, ..Trigger::default() }).unwrap();
        }
        dbg.add_watchpoint(Watched::Expression("result"), false, true, Trigger::default()).unwrap();
        let first = stops(&mut dbg, Motion::Resume);
        prop_assert!(first.len() > 13);
        let mut backwards = stops(&mut dbg, Motion::Reverse(None));
        backwards.reverse();
        prop_assert_eq!(&backwards, &first);
        prop_assert_eq!(stops(&mut dbg, Motion::Resume), first);
    }

    #[test]
    #[ignore = "needs the cross GCC"]
    fn looking_never_changes_the_run_or_its_findings(device in device(), has_checks: bool, looks in prop::collection::vec(look(), 1..20)) {
        let checks = if has_checks { Kinds::ALL } else { Kinds::default() };
        let [mut unseen, mut dbg] = [(); 2].map(|()| mix(device.clone(), checks));
        run_to(&mut dbg, "before_fork");
        for look in &looks {
            take(&mut dbg, look);
        }
        let plain = finish(&mut straight(&device));
        prop_assert!(finish(&mut dbg) == plain && finish(&mut unseen) == plain);
        let texts = |dbg: &mut Debugger| dbg.findings().unwrap().iter().map(Finding::text).collect::<Vec<_>>();
        prop_assert_eq!(texts(&mut dbg).is_empty(), !has_checks);
        prop_assert_eq!(texts(&mut dbg), texts(&mut unseen));
    }
}
