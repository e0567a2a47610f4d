//! Builds a CMake project with googletest, and runs its `ctest` under QEMU 10 and under kscript.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{SYSROOT, fixture, link, make_shared, marked};
use crate::common::project::Project;
use crate::common::{output, qemu10, run};

const GOOGLETEST: &str = "/usr/src/googletest/googletest";

/// Gives googletest with its `main`, as one object file. It is slow to build, so it is kept from one run to the next.
fn googletest() -> PathBuf {
    const NAME: &str = "exec-googletest.o";
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(NAME);
    let modified = |path: &Path| path.metadata().and_then(|about| about.modified()).ok();
    if modified(&kept) > modified(Path::new(GOOGLETEST)) {
        return kept;
    }
    make_shared(NAME, |path| {
        let mut gcc = Command::new("riscv64-linux-gnu-g++");
        gcc.current_dir(GOOGLETEST)
            .args("-O0 -c -I. -Iinclude -include src/gtest_main.cc src/gtest-all.cc -o".split(' '));
        output(gcc.arg(path));
    })
}

/// Configures the project with these settings, and builds it. That lists its tests, under the emulator.
fn build(project: &Project, settings: &[String]) {
    let cmake = |arguments: &[String]| {
        let ran = run(Command::new("cmake").args(arguments).current_dir(project.folder()));
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    };
    cmake(&[settings, &["-B.".to_owned(), format!("-S{}", fixture("project").display())]].concat());
    cmake(&["--build", ".", "--parallel", "2"].map(str::to_owned));
}

fn emulator(path: &Path) -> String {
    format!("-DCMAKE_CROSSCOMPILING_EMULATOR={};-L;{SYSROOT};-cpu;rv64,v=true,vlen=256,vext_spec=v1.0", path.display())
}

/// Runs `ctest`, and gives its verdict on each test, with all that it printed.
fn ctest(project: &Project, arguments: &str, kscript_flags: &str) -> (BTreeMap<String, String>, String) {
    let mut ctest = Command::new("ctest");
    ctest.args(arguments.split(' ')).current_dir(project.folder());
    let printed = run(ctest.env("KSCRIPT_FLAGS", kscript_flags).env("KSCRIPT_CACHE", project.path("cache"))).stdout;
    // A line is like ` 3/11 Test  #3: Sum.OfADataFile .......***Failed    0.05 sec`.
    let verdict = |line: &str| {
        let (name, rest) = line.split_once(" Test ")?.1.split_once(": ")?.1.split_once(' ')?;
        let words = rest.split(|letter: char| !letter.is_alphabetic()).filter(|word| !["", "sec"].contains(word));
        Some((name.to_owned(), words.collect::<Vec<_>>().join(" ")))
    };
    (printed.lines().filter(|line| line.ends_with(" sec")).filter_map(verdict).collect(), printed)
}

fn not_passed(verdicts: &BTreeMap<String, String>) -> Vec<&str> {
    verdicts.iter().filter(|(_, verdict)| *verdict != "Passed").map(|(name, _)| name.as_str()).collect()
}

#[test]
#[ignore = "needs CMake, googletest, QEMU 10, clang and the cross GCC"]
fn ctest_gives_what_it_does_under_qemu_and_with_the_checks_a_planted_bug_fails_only_its_case() {
    let project = Project::with(&[]);
    let settings = [
        format!("-DCMAKE_TOOLCHAIN_FILE={}", fixture("project/riscv64.cmake").display()),
        format!("-DGOOGLETEST_LIBRARY={}", googletest().display()),
        "-DCMAKE_BUILD_TYPE=Debug".to_owned(),
        emulator(&qemu10("qemu-riscv64")),
    ];
    build(&project, &settings);
    let (theirs, printed) = ctest(&project, "-j2", "");
    assert_eq!(theirs.len(), 11, "{printed}");
    assert_eq!(not_passed(&theirs), ["Unhappy.Aborts", "Unhappy.Fails", "Unhappy.IsSkipped"], "{printed}");

    // Without this list, the tests must be discovered anew.
    std::fs::remove_file(project.path("dsp_tests[1]_tests.cmake")).unwrap();
    build(&project, &[emulator(&link(project.folder(), "qemu-riscv64"))]);
    let (ours, printed) = ctest(&project, "-j2 --output-on-failure", "");
    assert_eq!(ours, theirs, "{printed}");

    build(&project, &["-DPLANT_BUG=ON".to_owned()]);
    let flags = format!("--checks --results '{}'", project.path("results").display());
    let (checked, printed) = ctest(&project, "-j2 --verbose -E Unhappy", &flags);
    assert_eq!((checked.len(), not_passed(&checked)), (8, vec!["Lengths/Scale.Triples/13"]), "{printed}");
    assert_eq!((printed.matches("error[").count(), printed.matches("warning").count()), (1, 0), "{printed}");

    let report = project.kscript("report results --json all.json");
    let line = marked("project/kernels_rvv.c", "@bug");
    assert!(report.code == 1 && report.stdout.contains(&line) && !report.stdout.contains("warning"), "{report:?}");
    let findings = project.json("all.json")["findings"].take();
    let [finding] = &findings.as_array().unwrap()[..] else { panic!("{report:?}") };
    assert_eq!([&finding["kind"], &finding["test"]], ["out-of-bounds", "Lengths/Scale.Triples/13"]);

    project.write("input", "continue\n");
    link(project.folder(), "kscript");
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", finding["command"].as_str().unwrap()]).env_clear().env("PATH", project.folder());
    let opened = run(shell.stdin(std::fs::File::open(project.path("input")).unwrap()));
    assert!(opened.stdout.contains(&line), "{opened:?}");
}
