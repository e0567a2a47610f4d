//! Tests of origins, on kernels that move elements from the input `x` to the output `z`.
//!
//! Every element of `x` is different, so an output's value says which of them its origin must end at.

use kscript_debugger::{
    Buffer, BufferOptions, Config, Contents, Data, Debugger, Motion, Options, Reason, Step, StepKind, Subject,
};
use kscript_tensor::{DType, Number, Tensor};

const BUILDS: [&str; 3] = ["moves", "moves_optimised", "moves32"];
/// The value of `x[0]`. Each further element is one more.
const FIRST: i64 = 0x1020_3000;

fn run(build: &str, kernel: &str, seed: u64) -> (Debugger, Buffer) {
    let device = Config { groups: vec![if kernel == "relay" { 3 } else { 1 }], seed, ..Config::default() };
    let elf = crate::common::root().join(format!("tests/fixtures/kernels/history/{build}.elf"));
    let mut dbg = Debugger::load(&[elf], Options { device, ..Options::default() }).unwrap();
    let bytes: Vec<_> = (0..128).flat_map(|index| (FIRST as i32 + index).to_le_bytes()).collect();
    let x = Contents::Input(Tensor::from_bytes(DType::I32, bytes.into()));
    let [x, z] = [("x", x), ("z", Contents::Output(DType::I32, vec![32]))]
        .map(|(name, contents)| dbg.add_buffer(name, contents, BufferOptions::default()).unwrap());
    dbg.launch(kernel, &[&x, &z].map(|buffer| Data::Address(buffer.address.0)), None).unwrap();
    assert_eq!(dbg.go(Motion::Resume).unwrap().reason, Reason::Done);
    (dbg, z)
}

fn end(steps: &[Step]) -> (StepKind, &str) {
    steps.last().map(|step| (step.kind, step.name.as_str())).unwrap()
}

#[test]
fn a_copy_is_followed_to_the_element_that_it_is() {
    let source = std::fs::read_to_string(crate::common::root().join("tests/fixtures/kernels/history/moves.c")).unwrap();
    let names = source.lines().filter_map(|line| line.strip_prefix("VECTOR(").or(line.strip_prefix("KERNEL(")));
    let kernels: Vec<_> =
        names.filter_map(|rest| rest.split([',', ')']).next()).filter(|&name| name != "arithmetic").collect();
    assert_eq!(kernels.len(), 19);
    for (build, kernel) in BUILDS.into_iter().flat_map(|build| kernels.iter().map(move |&kernel| (build, kernel))) {
        for seed in 0..if matches!(kernel, "transfers" | "relay") { 8 } else { 1 } {
            let (mut dbg, z) = run(build, kernel, seed);
            let before = dbg.machine_mut("the test").unwrap().snapshot();
            for (index, value) in dbg.read_buffer(&z).unwrap().elements().enumerate() {
                let Number::Integer(whole) = value else { panic!("`z` holds integers") };
                let steps = dbg.origin(Subject::Element(&z, index)).unwrap();
                let path: Vec<_> = steps.iter().map(|step| (step.kind, &step.name, &step.instruction)).collect();
                let expected = format!("x[{}]", whole - FIRST);
                assert_eq!(end(&steps), (StepKind::Input, &*expected), "z[{index}] of {kernel} in {build}: {path:#?}");
                assert_eq!(steps[0].value, value);
            }
            assert!(dbg.machine_mut("the test").unwrap().snapshot() == before);
        }
    }
}

#[test]
fn operands_are_the_lanes_that_gave_the_result() {
    for build in BUILDS {
        let (mut dbg, z) = run(build, "arithmetic", 0);
        let sum = dbg.origin(Subject::Element(&z, 0)).unwrap().pop().unwrap();
        let terms = dbg.operands(&sum).unwrap();
        assert_eq!((sum.kind, terms.len()), (StepKind::Compute, 33));
        for (lane, term) in terms[..32].iter().enumerate() {
            assert_eq!(term[0].value, Number::Integer((4 * (FIRST + lane as i64) + 32) as i32 as i64));
            let operands = dbg.operands(term.last().unwrap()).unwrap();
            let mut inputs: Vec<_> = operands.iter().map(|steps| end(steps)).collect();
            inputs.retain(|(kind, _)| *kind == StepKind::Input);
            inputs.sort_by_key(|(_, name)| (name.len(), *name));
            assert_eq!(
                inputs.iter().map(|(_, name)| *name).collect::<Vec<_>>(),
                [lane, lane + 32].map(|at| format!("x[{at}]"))
            );
            assert!(operands.iter().any(|steps| steps[0].value == Number::Integer(3)));
        }
    }
}
