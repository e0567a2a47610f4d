//! Times real programs under QEMU 10 and under kscript, beside their host builds with and without Valgrind.

mod build;

use std::path::Path;
use std::process::Command;

use crate::timing::{KSCRIPT, command, medians_of, qemu10, time};
use build::Built;

const GUEST_FLAGS: [&str; 4] = ["-L", "/usr/riscv64-linux-gnu", "-cpu", "max,vlen=256"];
/// These programs take seconds, so they get fewer runs than the small ones. The slow profile gets only one.
const RUNS: usize = 3;
const COLUMNS: [&str; 5] = ["kscript", "checked", "profiled", "Valgrind", "native"];

/// One program, with its one argument.
struct Program {
    name: &'static str,
    file: &'static str,
    argument: String,
    /// The start of the line that has its result.
    result: &'static str,
}

fn all(corpus: &Path) -> [Program; 8] {
    let program = |name, file, argument: &str| Program { name, file, argument: argument.into(), result: "checksum" };
    let corpus = corpus.to_str().unwrap();
    [
        program("Lua", "lua", "benches/real/drivers/work.lua"),
        program("zlib-ng", "zlib_ng", corpus),
        program("zstd", "zstd", corpus),
        program("simdutf", "simdutf", ""),
        program("ggml, f32", "ggml_product", "f32"),
        program("ggml, q4_0", "ggml_product", "q4_0"),
        program("ggml, q4_K", "ggml_product", "q4_K"),
        Program { result: "[  PASSED  ]", ..program("googletest", "suite", "--gtest_brief=1") },
    ]
}

impl Program {
    fn command(&self, before: &[&str], folder: &Path) -> Command {
        let file = folder.join(self.file);
        command(&[before, &[file.to_str().unwrap(), &self.argument]].concat())
    }

    /// Returns the seconds under QEMU, and then those for each of the columns.
    fn times(&self, built: &Built) -> Vec<f64> {
        let guest = |words: &[&str]| self.command(&[words, &GUEST_FLAGS].concat(), &built.guest);
        let mut qemu = guest(&[&qemu10()]);
        let printed = String::from_utf8(qemu.output().unwrap().stdout).unwrap();
        let result = printed.lines().find(|line| line.starts_with(self.result)).expect("QEMU runs every program");

        let elf = built.guest.join(self.file);
        let mounts = ["--mount", ".", "--mount", built.corpus.parent().unwrap().to_str().unwrap()];
        let profile = [&[KSCRIPT, "profile", elf.to_str().unwrap()], &mounts[..], &["--", &self.argument]].concat();
        let emulated = [qemu, guest(&[KSCRIPT, "exec"]), guest(&[KSCRIPT, "exec", "--checks"])];
        let emulated = medians_of(RUNS, &mut { emulated }, result);
        let profiled = time(&mut command(&profile), result);
        // The host's own vector code rounds in another order, so its result may differ.
        let native = [&["valgrind", "-q"][..], &[]].map(|before| self.command(before, &built.host));
        [emulated, vec![profiled], medians_of(RUNS, &mut { native }, self.result)].concat()
    }
}

pub fn real_programs() {
    let built = build::build();
    println!("\nReal programs: QEMU 10's seconds, and each speed as a multiple of QEMU 10's:");
    println!("{:24}{}", "", COLUMNS.map(|name| format!("{name:>10}")).concat());
    let cells = |speeds: [f64; COLUMNS.len()]| speeds.map(|speed| format!("{speed:10.2}")).concat();
    let rows = all(&built.corpus).map(|program| {
        let times = program.times(&built);
        let speeds = std::array::from_fn(|column| times[0] / times[1 + column]);
        println!("{:16}{:6.2} s{}", program.name, times[0], cells(speeds));
        speeds
    });
    let column = |index: usize| rows.iter().map(move |speeds| speeds[index]);
    let means = std::array::from_fn(|index| column(index).product::<f64>().powf(1.0 / rows.len() as f64));
    println!("{:24}{}", "Geometric mean", cells(means));
    println!("{:24}{}", "Lowest", cells(std::array::from_fn(|index| column(index).fold(f64::MAX, f64::min))));
}
