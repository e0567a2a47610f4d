//! Each kernel of `bugs.c` and `quiet.c` gives the findings that its comments say, and no others.

use kscript_debugger::{BufferOptions, Config, Contents, Data, Debugger, Finding, Kinds, Motion, Options, Stop};
use kscript_tensor::{DType, Number, Tensor};

use super::marks::{Case as Kernel, cases};
use crate::common::root;

const SEEDS: u64 = 4;

fn kernels(source: &str) -> Vec<Kernel> {
    cases(&root().join(format!("tests/fixtures/kernels/checks/{source}.c")))
}

impl Kernel {
    fn number(&self, option: &str, default: u64) -> u64 {
        self.options.get(option).map_or(default, |value| value.parse().unwrap())
    }

    /// Launches the kernel with the input `x`, the output `z`, their length and whether to run its fixed form.
    fn launch(&self, elf: &str, seed: u64, fixed: bool, options: Options) -> Debugger {
        let groups = vec![self.number("cores", 1)];
        let vlen = self.number("vlen", 256);
        let dma_alignment = self.number("dma_alignment", 1);
        let device = Config { groups, vlen, dma_alignment, seed, ..Config::default() };
        let options = Options { device, budget: Some(50_000_000), ..options };
        let mut dbg =
            Debugger::load(&[root().join(format!("tests/fixtures/kernels/checks/{elf}.elf"))], options).unwrap();
        let mut ramp = Tensor::zeros(DType::F32, vec![100]).unwrap();
        for index in 0..100 {
            ramp.set(index, Number::Float(index as f64)).unwrap();
        }
        let x = dbg.add_buffer(
            "x",
            Contents::Input(ramp),
            BufferOptions { slack: self.number("slack", 0), ..BufferOptions::default() },
        );
        let output = match self.number("bytes", 0) {
            0 => Contents::Output(DType::F32, vec![100]),
            bytes => Contents::Output(DType::U8, vec![bytes as usize]),
        };
        let [x, z] = [x, dbg.add_buffer("z", output, BufferOptions::default())]
            .map(|buffer| Data::Address(buffer.unwrap().address.0));
        let [n, fixed] = [100, fixed.into()].map(|number| Data::Number(Number::Integer(number)));
        dbg.launch(&self.name, &[x, z, n, fixed], None).unwrap();
        dbg
    }

    fn run(&self, elf: &str, seed: u64, fixed: bool) -> (Stop, Vec<Finding>) {
        let mut dbg = self.launch(elf, seed, fixed, Options { checks: Kinds::ALL, ..Options::default() });
        (dbg.go(Motion::Resume).unwrap(), dbg.findings().unwrap())
    }
}

/// Runs each kernel of a source on each seed, unoptimised and optimised, and compares the findings with its marks.
fn check(source: &str, fixed: bool) {
    let mut wrong = Vec::new();
    for kernel in kernels(source) {
        assert_eq!(kernel.kind.is_some(), source == "bugs", "{}", kernel.name);
        let elves = [source.to_owned(), format!("{source}_optimised")];
        for elf in elves.iter().filter(|elf| kernel.options.get("only").is_none_or(|only| elf.ends_with(only))) {
            wrong.extend((0..SEEDS).find_map(|seed| {
                let (stop, findings) = kernel.run(elf, seed, fixed);
                kernel.judge(fixed, &stop, &findings).map(|wrong| format!("{elf}, seed {seed}: {wrong}"))
            }));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_broken_kernel_gives_its_finding_on_every_seed() {
    check("bugs", false);
}

#[test]
fn each_fixed_kernel_gives_none() {
    check("bugs", true);
}

#[test]
fn correct_code_stays_quiet() {
    check("quiet", true);
}

#[test]
fn findings_read_like_compiler_errors() {
    let text = |kernel: &Kernel| {
        let elf = if kernel.options.contains_key("only") { "bugs_optimised" } else { "bugs" };
        kernel.run(elf, 0, false).1.iter().map(|finding| finding.text() + "\n\n").collect::<String>()
    };
    insta::assert_snapshot!(kernels("bugs").iter().map(text).collect::<String>());
}

#[test]
fn a_stop_is_at_the_findings_place_and_a_restart_finds_the_same() {
    for kernel in kernels("bugs").iter().filter(|kernel| !kernel.options.contains_key("only")) {
        let mut dbg = kernel.launch(
            "bugs",
            1,
            false,
            Options { checks: Kinds::ALL, stop_on_finding: true, ..Options::default() },
        );
        let (_, expected) = kernel.run("bugs", 1, false);
        for _ in 0..2 {
            let mut stop = dbg.go(Motion::Resume).unwrap();
            let finding = stop.finding.clone().unwrap_or_else(|| panic!("{}: {}", kernel.name, stop.message));
            let spots = std::iter::once(&finding.place).chain(finding.other.iter().map(|(_, spot)| spot));
            let lines: Vec<_> = spots.map(|spot| spot.frame().line).collect();
            assert!(stop.place.as_ref().is_none_or(|place| lines.contains(&place.line())), "{}", kernel.name);
            while stop.reason.name() == "finding" {
                stop = dbg.go(Motion::Resume).unwrap();
            }
            let texts = |findings: &[Finding]| findings.iter().map(Finding::text).collect::<Vec<_>>();
            assert_eq!(texts(&dbg.findings().unwrap()), texts(&expected), "{}", kernel.name);
            dbg.restart().unwrap();
            assert!(dbg.findings().unwrap().is_empty(), "{}", kernel.name);
        }
    }
}
