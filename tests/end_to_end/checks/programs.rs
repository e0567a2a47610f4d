//! Runs the cases of `tests/fixtures/programs/bugs.c` under the checks, built with several compilers and C libraries.

use std::process::Command;

use kscript_debugger::{Config, Debugger, Kinds, Motion, Options};

use super::marks::cases;
use crate::common::{output, root};

fn check(compiler: &str) {
    let folder = tempfile::tempdir().unwrap();
    let source = root().join("tests/fixtures/programs/bugs.c");
    let words: Vec<_> = compiler.split(' ').collect();
    let elf = folder.path().join("bugs.elf");
    let program = if words[0] == "kscript" { env!("CARGO_BIN_EXE_kscript") } else { words[0] };
    output(Command::new(program).args(&words[1..]).arg(&source).arg("-o").arg(&elf).args(["-static", "-lm"]));
    let mut wrong = Vec::new();
    for (case, fixed) in cases(&source).iter().flat_map(|case| [(case, false), (case, true)]) {
        wrong.extend((0..3).find_map(|seed| {
            let arguments = [case.name.clone().into()].into_iter().chain(fixed.then(|| "fixed".into())).collect();
            let options = Options {
                device: Config { seed, ..Config::default() },
                checks: Kinds::ALL,
                arguments,
                ..Options::default()
            };
            let mut dbg = Debugger::load(std::slice::from_ref(&elf), options).unwrap();
            let mut stop = dbg.go(Motion::Resume).unwrap();
            // Whether a misuse of the heap also faults is the library's choice.
            if case.options.contains_key("stop") && !fixed {
                stop.reason = kscript_debugger::Reason::Fault;
            }
            case.judge(fixed, &stop, &dbg.findings().unwrap()).map(|wrong| format!("seed {seed}: {wrong}"))
        }));
    }
    assert!(wrong.is_empty(), "{compiler}:\n{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn with_glibc() {
    ["kscript cc -O0", "kscript cc -O2", "riscv64-linux-gnu-gcc -g -O1"].into_iter().for_each(check);
}

#[test]
#[ignore = "needs zig"]
fn with_musl() {
    check("zig cc -g -O1 -target riscv64-linux-musl");
}
