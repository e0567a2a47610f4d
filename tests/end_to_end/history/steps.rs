//! Steps backwards retrace those forwards.

use kscript_debugger::{
    BufferOptions, Config, Contents, CoreId, Data, Debugger, Motion, Options, Reason, Stop, Stride, Time, Trigger,
    Where,
};
use kscript_tensor::{DType, Number, Tensor};

type Place = (Time, Option<u32>);

fn mix(build: &str, cores: u64) -> Debugger {
    let device = Config { groups: vec![cores], seed: cores - 1, checkpoint_interval: Some(700), ..Config::default() };
    let kernel = crate::common::root().join(format!("tests/fixtures/kernels/device/{build}.elf"));
    let mut dbg = Debugger::load(&[kernel], Options { device, ..Options::default() }).unwrap();
    let zeros = Contents::Both(Tensor::zeros(DType::F32, vec![cores as usize, 48]).unwrap());
    let data = dbg.add_buffer("data", zeros, BufferOptions::default()).unwrap();
    dbg.launch("mix", &[Data::Address(data.address.0), Data::Number(Number::Integer(2))], None).unwrap();
    dbg.set_focus(CoreId(cores as u32 - 1));
    dbg
}

fn place(stop: &Stop) -> Place {
    (stop.time, stop.place.as_ref().and_then(|frame| frame.line()))
}

fn walk(dbg: &mut Debugger, motion: Motion) -> Vec<Place> {
    let stops = std::iter::repeat_with(|| dbg.go(motion).unwrap());
    stops.take_while(|stop| stop.reason == Reason::Step && stop.place.is_some()).map(|stop| place(&stop)).collect()
}

/// Steps to the end and then back to the start. Returns the stops of both walks, each in the order of time.
fn there_and_back(build: &str, cores: u64, stride: Stride) -> [Vec<Place>; 2] {
    let mut dbg = mix(build, cores);
    let forwards = walk(&mut dbg, Motion::Step { stride, alone: false });
    dbg.set_focus(CoreId(cores as u32 - 1));
    let mut backwards = walk(&mut dbg, Motion::Reverse(Some(stride)));
    assert_eq!(dbg.time(), Time(0));
    backwards.reverse();
    [forwards, backwards]
}

#[test]
fn unoptimised_code_is_retraced_exactly() {
    for (cores, stride) in [1, 3].into_iter().flat_map(|cores| [(cores, Stride::Into), (cores, Stride::Over)]) {
        let [forwards, backwards] = there_and_back("mix", cores, stride);
        assert!(forwards.len() > 20);
        assert_eq!(forwards, backwards, "{stride:?} on {cores} cores");
    }
}

#[test]
fn optimised_code_is_retraced_through_the_same_lines() {
    for stride in [Stride::Into, Stride::Over] {
        let lines = there_and_back("mix_optimised", 2, stride)
            .map(|places| places.into_iter().map(|(_, line)| line).collect::<std::collections::BTreeSet<_>>());
        assert_eq!(lines[0], lines[1], "{stride:?}");
    }
}

#[test]
fn instructions_are_retraced_exactly() {
    let [forwards, backwards] = there_and_back("mix_optimised", 2, Stride::Instruction);
    assert_eq!(forwards, backwards[1..]);
}

#[test]
fn finishing_backwards_goes_to_each_call_of_a_recursion() {
    let mut dbg = mix("mix", 3);
    let innermost = Trigger { condition: Some("n == 0".into()), once: true, ..Trigger::default() };
    dbg.add_breakpoint(Where::Named("depth"), innermost).unwrap();
    let core = dbg.go(Motion::Resume).unwrap().core;
    for n in 1..=3 {
        let stop = dbg.go(Motion::Reverse(Some(Stride::Out))).unwrap();
        assert_eq!(
            (stop.core, dbg.evaluate(stop.place.as_ref(), "n").unwrap()),
            (core, Data::Number(Number::Integer(n)))
        );
    }
    assert_eq!(place(&dbg.go(Motion::Reverse(Some(Stride::Out))).unwrap()).1, Some(38));
    assert_eq!(dbg.go(Motion::Reverse(Some(Stride::Out))).unwrap().reason, Reason::Start);
}

#[test]
#[ignore = "needs clang and a C++ library"]
fn an_exception_is_followed_back_to_its_throw() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("throws.cpp");
    let text = "void fail() {\n throw 1;\n}\nint main() {\n try {\n  fail();\n } catch (int n) {\n  return n;\n }\n}\n";
    std::fs::write(&source, text).unwrap();
    for (stride, line) in [(Stride::Into, 2), (Stride::Over, 6)] {
        let mut dbg = Debugger::load(std::slice::from_ref(&source), Options::default()).unwrap();
        dbg.add_breakpoint(Where::Named("throws.cpp:8"), Trigger::default()).unwrap();
        dbg.go(Motion::Resume).unwrap();
        let lines: Vec<_> = walk(&mut dbg, Motion::Reverse(Some(stride))).into_iter().map(|(_, line)| line).collect();
        assert!(lines.contains(&Some(line)) && lines.contains(&Some(2)) == (line == 2), "{stride:?}: {lines:?}");
    }
}
