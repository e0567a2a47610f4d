//! Tests that a past time has the same state however it is reached, and that going there repeats no call to the host.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use kscript_debugger::{
    Address, Answer, BufferOptions, Config, Contents, CoreId, Data, Debugger, Finding, Kinds, Motion, Options,
    Progress, Reason, Status, Stdin, Stop, Stride, Time, Trigger, Watched, Where,
};
use kscript_machine::{Snapshot, Translate};
use kscript_tensor::{DType, Tensor};
use proptest::prelude::*;
use proptest::sample::{Index, select};

const CORES: u32 = 3;
/// A time after the end of the run, even for the unoptimised kernel.
const END: u64 = 14_000;

#[derive(Clone, Default)]
struct Sink(Rc<RefCell<Vec<u8>>>);

impl std::io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
enum Change {
    /// Writes this value to the variable `racy`.
    Write(u32),
    /// Steps this core by one instruction while the others are held.
    Alone(u32),
}

/// The changes to make to a run, by their times.
type Changes = BTreeMap<u64, Change>;

/// Plays the part of a user's script. Its hook's answer depends on the time, so a repeated call would be noticed.
struct Script {
    dbg: Debugger,
    hook_calls: usize,
    printed: Sink,
}

#[derive(Clone, Debug)]
struct Setting {
    is_optimised: bool,
    device: Config,
}

impl Script {
    fn new(Setting { is_optimised, device }: Setting) -> Self {
        let kernel =
            format!("tests/fixtures/kernels/history/journey{}.elf", if is_optimised { "_optimised" } else { "" });
        let options =
            Options { device, checks: Kinds::ALL, stdin: Stdin::Bytes(b"abcdefg".into()), ..Options::default() };
        let mut dbg = Debugger::load(&[crate::common::root().join(kernel)], options).unwrap();
        let printed = Sink::default();
        dbg.echo_output(Box::new(printed.clone()), Box::new(std::io::sink()));
        dbg.add_peripheral(Address(0x5000_0000), 4).unwrap();
        let zeros = Contents::Both(Tensor::zeros(DType::I32, vec![CORES as usize, 24]).unwrap());
        let data = dbg.add_buffer("data", zeros, BufferOptions::default()).unwrap();
        dbg.launch("journey", &[Data::Address(data.address.0)], None).unwrap();
        Self { dbg, hook_calls: 0, printed }
    }

    fn go(&mut self, motion: Motion) -> kscript_debugger::Result<Stop> {
        let mut progress = self.dbg.start(motion)?;
        loop {
            match progress {
                Progress::Stopped(stop) => return Ok(*stop),
                Progress::Callback(..) => unreachable!(),
                Progress::Hook(call) => {
                    self.hook_calls += 1;
                    let value = Some(self.dbg.time().0 as i64 % 1000);
                    self.dbg.answer_hook(&call, Answer { value, ..Answer::default() })?;
                    progress = self.dbg.advance(false)?;
                }
            }
        }
    }

    fn seek(&mut self, time: u64) -> Time {
        self.go(Motion::Seek(Time(time))).unwrap().time
    }

    fn has_ended(&self) -> bool {
        let machine = self.dbg.machine("the test").unwrap();
        (0..CORES).all(|core| machine.status(CoreId(core)) == Status::Done)
    }

    fn state(&mut self) -> (Snapshot, Vec<u8>, usize) {
        let printed = self.dbg.stdout().unwrap().to_vec();
        let dumps = self.dbg.dumps().unwrap().len();
        (self.dbg.machine_mut("the test").unwrap().snapshot(), printed, dumps)
    }

    /// Runs forwards to the end and makes the changes on the way. Returns the state at each change and each of `times`.
    fn play(&mut self, changes: &Changes, times: &[u64]) -> BTreeMap<u64, (Snapshot, Vec<u8>, usize)> {
        let mut states = BTreeMap::new();
        for &time in changes.keys().chain(times).chain(&[END]).collect::<BTreeSet<_>>() {
            // A change is not made once the run has ended. That case has a test of its own.
            let change = match changes.get(&time) {
                Some(change) if self.seek(time) == Time(time) && !self.has_ended() => Some(change),
                _ => None,
            };
            if let Some(Change::Write(value)) = change {
                self.dbg.evaluate(None, &format!("racy = {value}")).unwrap();
            }
            self.seek(time);
            states.insert(time, self.state());
            if let Some(&Change::Alone(core)) = change {
                self.dbg.set_focus(CoreId(core));
                _ = self.go(Motion::Step { stride: Stride::Instruction, alone: true });
            }
        }
        states
    }

    fn findings(&mut self) -> Vec<String> {
        self.dbg.findings().unwrap().iter().map(Finding::text).collect()
    }

    fn add_stops(&mut self) {
        let condition = |text: &str| Trigger { condition: Some(text.to_owned()), ..Trigger::default() };
        self.dbg.add_breakpoint(Where::Named("from_outside"), Trigger::default()).unwrap();
        self.dbg.add_breakpoint(Where::Named("journey.c:29"), condition("racy % 8 == 0")).unwrap();
        self.dbg.add_watchpoint(Watched::Expression("tickets"), false, true, Trigger::default()).unwrap();
        self.dbg.add_watchpoint(Watched::Expression("racy"), false, true, condition("racy % 16 == 1")).unwrap();
        for element in ["tile[0]", "tile[23]"] {
            self.dbg.add_watchpoint(Watched::Expression(element), true, true, Trigger::default()).unwrap();
        }
    }

    /// Repeats a motion until the run's end or its start, and returns the time and the message of each hit.
    fn stops(&mut self, motion: Motion) -> Vec<(Time, String)> {
        let stops = std::iter::repeat_with(|| self.go(motion).unwrap());
        stops.take_while(|stop| stop.breakpoint.is_some()).map(|stop| (stop.time, stop.message)).collect()
    }
}

fn setting() -> impl Strategy<Value = Setting> {
    let memory = select(vec![0, 100_000, 1 << 30, 1 << 30]);
    let translate = select(vec![Translate::Never, Translate::Always]);
    (any::<bool>(), 0..6u64, prop::option::of(1..900u64), memory, translate).prop_map(
        |(is_optimised, seed, checkpoint_interval, history_memory, translate)| Setting {
            is_optimised,
            device: Config {
                groups: vec![CORES.into()],
                seed,
                checkpoint_interval,
                history_memory,
                translate,
                ..Config::default()
            },
        },
    )
}

fn times() -> impl Strategy<Value = u64> {
    prop_oneof![0..3000u64, 0..END]
}

fn changes() -> impl Strategy<Value = Changes> {
    let write = (times(), 0..1000u32).prop_map(|(time, value)| vec![(time, Change::Write(value))]);
    let alone = (times(), 0..CORES, 1..40u64)
        .prop_map(|(time, core, count)| (time..time + count).map(|time| (time, Change::Alone(core))).collect());
    prop::collection::vec(prop_oneof![write, alone], 0..6).prop_map(|changes| changes.concat().into_iter().collect())
}

fn wandering() -> impl Strategy<Value = Motion> {
    let stride = || select(vec![Stride::Instruction, Stride::Into, Stride::Over, Stride::Out]);
    prop_oneof![
        Just(Motion::Resume),
        prop::option::of(stride()).prop_map(Motion::Reverse),
        stride().prop_map(|stride| Motion::Step { stride, alone: false }),
    ]
}

#[test]
fn turning_round_between_two_hits_keeps_the_second_when_a_hook_is_answered_at_their_time() {
    let is_at_hook = |pair: &[(Time, String)]| pair[0].0 == pair[1].0 && pair[0].1.starts_with("journey.c:17:");
    let with_two_hits = |seed| {
        let device = Config { groups: vec![CORES.into()], seed, ..Config::default() };
        let mut script = Script::new(Setting { is_optimised: false, device });
        script.add_stops();
        let stops = script.stops(Motion::Resume);
        stops.windows(2).position(is_at_hook).map(|first| (script, stops, first))
    };
    let (mut script, stops, first) = (0..200).find_map(with_two_hits).unwrap();
    for _ in stops[first..].iter() {
        _ = script.go(Motion::Reverse(None));
    }
    assert_eq!(script.stops(Motion::Resume), &stops[first + 1..]);
}

#[test]
fn a_write_after_the_end_is_seen_by_a_seek_there_but_not_by_a_replay_that_stops_as_done() {
    let device = Config { groups: vec![CORES.into()], ..Config::default() };
    let mut script = Script::new(Setting { is_optimised: false, device });
    let end = script.go(Motion::Resume).unwrap().time;
    assert!(script.has_ended());
    let as_it_ended = script.state();
    script.dbg.evaluate(None, "racy = 777").unwrap();
    let as_written = script.state();
    assert!(as_written != as_it_ended);

    script.seek(0);
    assert_eq!(script.go(Motion::Resume).unwrap().reason, Reason::Done);
    assert!(script.state() == as_it_ended);
    script.seek(end.0);
    assert!(script.state() == as_written);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_seek_gives_the_state_of_a_straight_run(
        setting in setting(), changes in changes(), times in prop::collection::vec(times(), 1..16),
        beside in prop::collection::vec((any::<Index>(), 0..3u64), 0..6), motions in prop::collection::vec(wandering(), 16),
    ) {
        let changed: Vec<_> = changes.keys().copied().chain([1]).collect();
        let times = [times, beside.iter().map(|(index, by)| (index.get(&changed) + by).saturating_sub(1)).collect()].concat();
        let mut straight = Script::new(Setting { device: Config { history_memory: 0, ..setting.device.clone() }, ..setting });
        let states = straight.play(&changes, &times);
        let mut script = Script::new(setting);
        script.play(&changes, &[]);
        script.add_stops();
        for (time, motion) in times.iter().zip(motions.iter().cycle()) {
            script.seek(*time);
            prop_assert!(script.state() == states[time], "at {time}");
            _ = script.go(*motion);
        }
        script.stops(Motion::Resume);
        prop_assert!(script.state() == states[&END]);
        prop_assert!(!straight.findings().is_empty());
        prop_assert_eq!(script.findings(), straight.findings());
        prop_assert_eq!((script.hook_calls, script.printed.0.take()), (6 * CORES as usize, straight.printed.0.take()));
    }

    #[test]
    fn the_stops_backwards_are_those_forwards(setting in setting(), changes in changes()) {
        let mut script = Script::new(setting);
        script.play(&changes, &[]);
        script.add_stops();
        let mut backwards = script.stops(Motion::Reverse(None));
        backwards.reverse();
        prop_assert_eq!(script.dbg.time(), Time(0));
        prop_assert!(backwards.len() > 18);
        prop_assert_eq!(script.stops(Motion::Resume), backwards);
    }

    #[test]
    fn a_replay_has_the_stops_of_the_first_run_and_can_turn_round_at_any(setting in setting(), turn: Index) {
        let mut script = Script::new(setting);
        script.add_stops();
        let stops = script.stops(Motion::Resume);
        let turn = turn.index(stops.len());
        for expected in stops[turn..].iter().rev() {
            prop_assert_eq!(&script.go(Motion::Reverse(None)).map(|stop| (stop.time, stop.message)).unwrap(), expected);
        }
        prop_assert_eq!(script.stops(Motion::Resume), &stops[turn + 1..]);
    }

    #[test]
    fn a_change_in_the_past_gives_the_run_that_made_it_first(setting in setting(), changes in changes(), time in 0..2000u64) {
        let mut script = Script::new(setting.clone());
        script.play(&changes, &[]);
        let mut kept = changes.clone();
        kept.retain(|&at, _| at < time);
        kept.insert(time, Change::Write(1000));
        let mut straight = Script::new(setting);
        let states = straight.play(&kept, &[time / 2]);
        prop_assert!(script.play(&kept.split_off(&time), &[])[&END] == states[&END]);
        prop_assert_eq!(script.findings(), straight.findings());
        prop_assert_eq!(script.go(Motion::Resume).unwrap().reason, Reason::Done);
        script.seek(time / 2);
        prop_assert!(script.state() == states[&(time / 2)]);
    }
}
