//! A verdict depends on the ELF and the run alone, and not on what anything is called or on the source being there.

use std::fs;

use proptest::prelude::*;
use proptest::sample::select;

use super::atomics::{CORRECT, RACES};
use super::{GCC, check};
use crate::common::project::Project;

/// The functions and variables of `sharing.c` and `several_bugs.c`.
const IDENTIFIERS: &str = "datum seen total ready level tally halves gate guard peek doubled fence_then_signal \
    fence_then_use second sink expect_near mean spread last fill add_up overrun_own_block";
/// New names that would mislead a check if it went by names.
const LURES: [&str; 10] =
    ["atomic_", "nonatomic_", "__sync_", "read_once_", "WRITE_ONCE_", "__", "gomp_", "acc_", "ks_", "x"];
const FOLDERS: [&str; 8] = ["libc", "musl", "zig-zag", "usr/include/c++", "libgcc", "atomic", "newlib/libc", "src"];
const BUG_SETS: [&str; 5] = ["kernels", "callers", "tests", "symptoms", "repeats"];

struct Disguise {
    lures: Vec<&'static str>,
    folder: &'static str,
    hides_source: bool,
}

/// Returns the kind, line and count of each finding, for each program and argument.
fn verdicts(compiler: &str, disguise: &Disguise) -> Vec<String> {
    let project = Project::with(&["sharing.c", "several_bugs.c"]);
    let mut verdicts = Vec::new();
    let names = IDENTIFIERS.split_whitespace().zip(&disguise.lures);
    let renames: String = names.map(|(name, lure)| format!(" -D{name}={lure}{name}")).collect();
    for (file, arguments) in [("sharing.c", [&CORRECT[..], &RACES].concat()), ("several_bugs.c", BUG_SETS.to_vec())] {
        // `main` lies elsewhere, so that the folder cannot be taken for the user's on its account.
        let source = format!("{}/{file}", disguise.folder);
        let text = fs::read_to_string(project.path(file)).unwrap();
        project.write(&source, text.replace("int main(", "int start("));
        project.write(
            "app/main.c",
            "int start(int, char **); int main(int count, char **words) { return start(count, words); }",
        );
        let flags = format!("-g -w{renames} app/main.c {source} -o a.elf");
        match compiler.strip_prefix("kscript ") {
            Some(command) => assert_eq!(project.kscript(&format!("{command} {flags}")).code, 0),
            None => _ = project.tool(&format!("{compiler} {flags}")),
        }
        if disguise.hides_source {
            fs::remove_file(project.path(&source)).unwrap();
        }
        fs::remove_file(project.path(file)).unwrap();
        for argument in arguments {
            let findings = check(&project, &format!("a.elf -- {argument}"));
            let facts: Vec<_> =
                findings.iter().map(|it| format!("{} {} {}", it["kind"], it["line"], it["count"])).collect();
            verdicts.push(format!("{argument}: {facts:?}"));
        }
    }
    verdicts
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6, max_shrink_iters: 8, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    #[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
    fn names_folders_and_the_source_change_no_verdict(
        compiler in select(vec![GCC, "kscript cc"]),
        level in select(vec!["-O0", "-O2"]),
        lures in prop::collection::vec(select(LURES.to_vec()), IDENTIFIERS.split_whitespace().count()),
        folder in select(FOLDERS.to_vec()),
        hides_source: bool,
    ) {
        let compiler = format!("{compiler} {level}");
        let plain = verdicts(&compiler, &Disguise { lures: Vec::new(), folder: "app", hides_source: false });
        prop_assert!(plain.iter().filter(|verdict| !verdict.ends_with("[]")).count() == RACES.len() + BUG_SETS.len(), "{:#?}", plain);
        prop_assert_eq!(verdicts(&compiler, &Disguise { lures, folder, hides_source }), plain);
    }
}
