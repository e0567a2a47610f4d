//! Times the things whose cost could jump, each beside its usual form, and those that could grow faster than their job.

use std::path::Path;
use std::process::Command;

use crate::timing::{KSCRIPT, command, medians_of, megabytes};
use crate::workloads::VECTOR;

const RUNS: usize = 3;
const SEEDS: [&str; 7] = ["0", "1", "2", "3", "4", "5", "6"];

/// Builds a static Linux program, and returns its path.
fn build(source: &Path, folder: &Path) -> String {
    let elf = folder.join(source.file_stem().unwrap());
    let mut clang = command(&["clang-19", "--target=riscv64-linux-gnu", "-march=rv64gcv", "-O2", "-g", "-static"]);
    assert!(clang.arg("-fuse-ld=lld").arg(source).arg("-o").arg(&elf).status().unwrap().success());
    elf.display().to_string()
}

fn kscript(words: &[&str]) -> Command {
    command(&[&[KSCRIPT], words].concat())
}

fn seeds(program: &str, folder: &Path) {
    println!("\nThe slowest of six other seeds, as a multiple of the time with seed 0:");
    let slowest = |name: &str, words: &[&str], expected| {
        let mut commands = SEEDS.map(|seed| kscript(&[&["run", "--seed", seed], words].concat()));
        let times = medians_of(RUNS, &mut commands, expected);
        println!("{name:24}{:6.2}", times[1..].iter().fold(0.0, |most: f64, time| most.max(*time)) / times[0]);
    };
    for workload in VECTOR {
        slowest(workload.name, &[workload.build(10, folder).to_str().unwrap()], "");
    }
    slowest("four vector threads", &[program, "--", "vectors", "30000"], "done");
}

fn stores(program: &str) {
    const COUNT: &str = "500000000";
    let mut commands = [
        kscript(&["run", program, "--", "store", COUNT]),
        kscript(&["run", "--setup", "benches/scripts/watch_setup.lua", program, "--", "store", COUNT]),
        kscript(&["run", program, "--", "store-beside-code", COUNT]),
    ];
    let times = medians_of(RUNS, &mut commands, "done");
    let [watch, code] = [times[1], times[2]].map(|time| time / times[0]);
    println!("A loop of stores takes {watch:.1} times as long beside a watchpoint, and {code:.1} times beside code.");
}

fn reading(program: &str, folder: &Path) {
    let file = folder.join("large");
    std::fs::File::create(&file).unwrap().set_len(800_000_000).unwrap();
    let peak = megabytes(&[KSCRIPT, "exec", program, "read", file.to_str().unwrap()]);
    println!("Reading a file of 800 MB takes {peak:.0} MB.");
}

/// Makes a program that reads past a block on each of `count` lines.
fn with_findings(count: u32, folder: &Path) -> String {
    let function = |index| format!("void f{index}(void) {{ volatile char *p = malloc(8); p[8]; free((char *)p); }}\n");
    let (functions, calls): (String, String) =
        (0..count).map(|index| (function(index), format!("f{index}();"))).unzip();
    let source = folder.join(format!("findings{count}.c"));
    std::fs::write(&source, format!("#include <stdlib.h>\n{functions}int main(void) {{ {calls} }}\n")).unwrap();
    build(&source, folder)
}

fn growth(program: &str, folder: &Path) {
    println!("Growth: the smaller size, its seconds, and the multiple of those that ten times the size takes:");
    let row = |name: &str, size: u32, expected, make: &dyn Fn(u32) -> Command| {
        let times = medians_of(RUNS, &mut [make(size), make(10 * size)], expected);
        println!("{name:24}{size:6}{:8.2} s{:6.1}", times[0], times[1] / times[0]);
    };
    for (mode, size) in [("realloc", 2000), ("mappings", 3000), ("threads", 100)] {
        let run = |flags: &[&str], size: u32| kscript(&[flags, &[program, "--", mode, &size.to_string()]].concat());
        row(mode, size, "done", &|size| run(&["run"], size));
        row(&format!("{mode}, checked"), size, "done", &|size| run(&["run", "--checks"], size));
    }
    let test = |name: &str, size: u32, text: &str| {
        let script = folder.join(format!("{name}{size}.lua"));
        std::fs::write(&script, format!("local count = {size}\n{text}")).unwrap();
        kscript(&["test", "--jobs", "1", script.to_str().unwrap()])
    };
    let tests = "for i = 1, count do ks.test('t' .. i, function() end) end";
    let matrix = "local n = {} for i = 1, count do n[i] = i end ks.test('t', { n = n }, function() end)";
    row("tests", 300, " 0 failed", &|size| test("tests", size, tests));
    row("a matrix's axis", 1000, " 0 failed", &|size| test("matrix", size, matrix));
    row("launches", 1000, "done", &|size| kscript(&["benches/scripts/launches.lua", &size.to_string()]));
    row("findings", 90, "", &|size| kscript(&["run", "--checks", &with_findings(size, folder)]));
}

pub fn cliffs(folder: &Path) {
    let program = build(Path::new("benches/workloads/cliffs.c"), folder);
    seeds(&program, folder);
    stores(&program);
    reading(&program, folder);
    growth(&program, folder);
}
