//! Tests of `kscript check`, and of how `kscript test` reports findings.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::common::{Ran, kscript, root, run};

const SETUP: &str = r#"
local x = dbg:input("x", ks.tensor("f32", 100, function(i) return 1 / (i + 1) end))
dbg:launch(os.getenv("KERNEL"), { x, dbg:output("z", "f32", 100), 100, os.getenv("FIXED") and 1 or 0 })
"#;

const CASES: &str = r#"
local function launch(dbg, kernel)
  dbg:launch(kernel, { dbg:input("</script>\27[2J", ks.tensor("f32", 100, 1)), dbg:output("z", "f32", 100), 100, 0 })
  dbg:resume()
  return dbg
end
ks.test("found", { cores = { 1, 2 } }, function(case) launch(ks.load("bugs.elf", case), "counter_is_not_atomic") end)
ks.test("named", function() launch(ks.load("bugs.elf"), "store_lands_in_an_input") ks.assert(false, "and this") end)
ks.test("unchecked", function() launch(ks.load("bugs.elf", { checks = false }), "store_lands_in_an_input") end)
ks.test("allowed", function()
  launch(ks.load("bugs.elf"), "range_is_never_stopped"):allow("unpaired-trace", "bugs.c", "it is traced to the end")
end)
ks.test("deadlock", function() launch(ks.load("bugs.elf", { cores = 3 }), "one_core_skips_a_barrier") end)
"#;

fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in ["bugs.elf", "bugs.c"] {
        fs::copy(root().join("tests/fixtures/kernels/checks").join(name), folder.path().join(name)).unwrap();
    }
    fs::write(folder.path().join("setup.lua"), SETUP).unwrap();
    fs::write(folder.path().join("cases.lua"), CASES).unwrap();
    folder
}

fn command(folder: &TempDir, kernel: &str, words: &str) -> Command {
    let mut command = kscript();
    command.current_dir(folder).env("KERNEL", kernel).args(words.split(' ')).stdin(Stdio::null());
    command
}

fn json(folder: &TempDir, name: &str) -> Json {
    serde_json::from_slice(&fs::read(folder.path().join(name)).unwrap()).unwrap()
}

/// Runs the first command that `printed` offers for looking at a failure, and types `lines` into its console.
fn reopen(folder: &TempDir, kernel: &str, printed: &str, lines: &str) -> Ran {
    let offered = printed.lines().find_map(|line| line.trim().strip_prefix("to look at it: kscript ")).unwrap();
    fs::write(folder.path().join("typed"), lines).unwrap();
    run(command(folder, kernel, &offered.replace('\'', "")).stdin(fs::File::open(folder.path().join("typed")).unwrap()))
}

#[test]
fn a_sweep_says_which_runs_fail_and_how_to_reopen_one() {
    let folder = project();
    let kernel = "length_is_the_hardwares_maximum";
    let words = "check bugs.elf --setup setup.lua --vlen 128,256,512 --seeds=2 --json out.json";
    let [one, two] = [1, 2].map(|jobs| run(&mut command(&folder, kernel, &format!("{words} -j {jobs}"))));
    assert_eq!((&one, one.code), (&two, 1));
    let reopened = reopen(&folder, kernel, &two.stdout, "r\np vl\nfindings\n");
    insta::assert_snapshot!(format!("{}{}", one.stdout, reopened.stdout));
    let report = json(&folder, "out.json");
    assert_eq!((&report["version"], report["findings"].as_array().unwrap().len()), (&1.into(), 1));
    for field in ["kind", "message", "core", "func", "file", "line", "time", "stack", "count"] {
        assert!(!report["findings"][0][field].is_null(), "{field}");
    }
}

#[test]
fn a_changed_output_alone_is_no_failure() {
    let folder = project();
    let ran = run(command(
        &folder,
        "accumulator_loses_its_tail",
        "check bugs.elf --setup setup.lua --vlen 128,512 --cores 1 --vl largest",
    )
    .env("FIXED", "1"));
    assert_eq!(
        (ran.code, &*ran.stdout),
        (0, "the output changes: `z` in the run with vlen=512, compared with vlen=128\n2 runs, 0 failed, 0 findings\n")
    );
}

#[test]
fn a_wrong_call_is_refused() {
    let folder = project();
    for (words, expected) in [
        ("check bugs.elf", "no entry point"),
        ("check bugs.elf --vlen 100", "`vlen` is 100"),
        ("check none.elf", "cannot read `none.elf`"),
        ("check bugs.elf --checks=rase", "did you mean `race`"),
        ("check bugs.elf --seeds 1000000", "more than 100000 runs"),
        ("check bugs.elf --setup none.lua", "cannot read the script"),
        ("run bugs.elf --cores 1,2", "only `kscript check` takes a list"),
    ] {
        let ran = run(&mut command(&folder, "", words));
        assert!(ran.code == 2 && ran.stderr.contains(expected), "{words}: {ran:?}");
    }
}

#[test]
fn a_finding_fails_its_case_and_is_in_every_report() {
    let folder = project();
    let ran = run(&mut command(&folder, "", "test cases.lua --sarif out.sarif --html out.html --junit out.xml"));
    assert_eq!(ran.code, 1);
    let reopened = reopen(&folder, "", &ran.stdout, "bt\n");
    insta::assert_snapshot!(format!("{}{}", ran.stdout, reopened.stdout));
    let log: serde_sarif::sarif::Sarif = serde_json::from_value(json(&folder, "out.sarif")).unwrap();
    let results = log.runs[0].results.iter().flatten();
    let rules: Vec<_> = results
        .map(|result| (result.rule_id.as_deref().unwrap(), result.suppressions.iter().flatten().count()))
        .collect();
    assert_eq!(rules, [("race", 0), ("read-only", 0), ("deadlock", 0)]);
    for name in ["out.html", "out.xml"] {
        let text = fs::read_to_string(folder.path().join(name)).unwrap();
        assert!(text.contains("counter++") && !text.contains("</script>") && !text.contains('\x1b'), "{name}");
    }
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn source_is_checked_at_both_levels() {
    let folder = project();
    let ran = run(&mut command(&folder, "accumulator_loses_its_tail", "check bugs.c --setup setup.lua"));
    assert!(ran.code == 1 && ran.stdout.contains("4 runs, 4 failed") && ran.stderr.is_empty(), "{ran:?}");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn kernels_share_the_allocator_and_static_variables() {
    let folder = project();
    let source = "#include <kscript.h>\n#include <stdlib.h>\nKS_LOCAL float in[4], out[4];\n\
        __attribute__((noinline)) static float once(const float *x) { static float first = x[1]; return first; }\n\
        KS_KERNEL void shares(const float *x, float *z, int n, int) {\n\
          for (int i = ks_core_id(); i < n; i += ks_core_count()) {\n\
            volatile float *own = (float *)malloc(40 + 8 * i); *own = once(x); z[i] = *own; free((void *)own); } }";
    fs::write(folder.path().join("shares.cpp"), source).unwrap();
    let ran = run(&mut command(&folder, "shares", "check shares.cpp --setup setup.lua --cores 4 --seeds 6"));
    assert_eq!(
        ran.stdout,
        "libraries that are assumed to be correct: the C++ library, the C library\n12 runs, 0 failed, 0 findings\n"
    );
    assert_eq!(ran.stderr, "");
}
