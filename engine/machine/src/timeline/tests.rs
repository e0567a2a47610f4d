//! Tests of the timeline on a program that counts in `a0`, and stores each count.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::*;
use crate::base::{Address, Config};
use crate::hart::Register;
use crate::loader::Launch;
use crate::loader::testing::{CODE, image};

const CORE: CoreId = CoreId(0);
const A0: Register = Register::X(10);
const COUNTER: u64 = CODE + 0x1000;
/// These are `addi a0, a0, 1`, `sd a0, 0(a1)`, and a jump back to the first.
const LOOP: [u32; 3] = [0x0015_0513, 0x00a5_b023, 0xff9f_f06f];

/// Runs the loop 10,000 times, and sets the count back to zero half-way through.
fn counted(config: Config) -> (Timeline, Runner) {
    let mut runner = Runner::new(System::new(&image(&LOOP), config).unwrap());
    let mut timeline = Timeline::new(&mut runner);
    let registers = vec![(Register::X(11), COUNTER)];
    let launch = Launch { cores: 0..1, entry: Address(CODE), registers, ..Launch::default() };
    for (input, until) in [(Input::Launch(Arc::new(launch)), 15_000), (set_count(0), 30_000)] {
        timeline.apply(&mut runner, input).unwrap();
        assert_eq!(timeline.run(&mut runner, Run::until(Time(until))), Event::TimeReached);
    }
    (timeline, runner)
}

fn set_count(value: u64) -> Input {
    Input::Register { core: CORE, register: A0, value }
}

fn count(runner: &Runner) -> u64 {
    runner.system().register(CORE, A0).unwrap()
}

#[test]
fn a_seek_gives_the_same_state_whichever_checkpoints_exist() {
    for (history_memory, checkpoint_interval) in [(0, None), (1 << 20, Some(7)), (1 << 30, Some(1000))] {
        let (mut timeline, mut runner) = counted(Config { history_memory, checkpoint_interval, ..Config::default() });
        let places = [
            (timeline.before_inputs(Time(15_000)), 5000),
            (timeline.before_inputs(Time(300)), 100),
            (timeline.after_inputs(Time(15_000)), 0),
            (timeline.before_inputs(Time(29_997)), 4999),
            (timeline.frontier(runner.system()), 5000),
        ];
        for (position, expected) in places {
            timeline.seek(&mut runner, position);
            assert_eq!((timeline.position(runner.system()), count(&runner)), (position, expected));
        }
        assert!(!timeline.is_in_past());
    }
}

#[test]
fn only_a_new_input_in_the_past_drops_the_future() {
    for (value, frontier) in [(0, Time(30_000)), (1, Time(15_000))] {
        let (mut timeline, mut runner) = counted(Config::default());
        timeline.seek(&mut runner, timeline.before_inputs(Time(15_000)));
        timeline.apply(&mut runner, set_count(value)).unwrap();
        assert_eq!(timeline.frontier(runner.system()).time, frontier);
    }
}

#[test]
fn an_excursion_lists_past_stores_and_leaves_no_trace() {
    let (mut timeline, mut runner) = counted(Config::default());
    runner.set_breakpoint(Address(CODE + 4), None);
    let before = timeline.snapshot(&mut runner);

    let home = timeline.leave(&mut runner);
    timeline.seek(&mut runner, timeline.before_inputs(Time(30)));
    let end = timeline.before_inputs(Time(36));
    let mut stores = Vec::new();
    each_store(&mut timeline, &mut runner, &[0..1, COUNTER..COUNTER + 1], end, |store| {
        stores.push((store.position.time.0, store.range, store.bytes));
        ControlFlow::Continue(())
    });
    timeline.come_back(&mut runner, home);

    assert_eq!(stores, [(32, 1, vec![11]), (35, 1, vec![12])]);
    assert!(timeline.snapshot(&mut runner) == before);
    assert_eq!(timeline.run(&mut runner, Run::until(Time::NEVER)), Event::Breakpoint(CORE));
}
