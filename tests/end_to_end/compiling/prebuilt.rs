//! The committed ELFs are what their sources build. A source lists its own, each on a line `// build: ELF FLAG...`.
//!
//! Rebuild them with `UPDATE=1 cargo test --test end_to_end prebuilt:: -- --ignored`.

use std::fs;
use std::process::Command;

use crate::common::{files_under, kscript, output, root, run, stale};

const FOLDERS: [&str; 4] = ["scripts/demo", "scripts/kernels", "tests/fixtures/kernels", "book/examples"];

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn no_elf_is_stale() {
    let resources = output(Command::new("clang-19").arg("-print-resource-dir"));
    // These flags keep every path and library of the building machine out of the ELFs.
    let neutral = [
        "-ffile-compilation-dir=.",
        &format!("-ffile-prefix-map={}=clang", resources.trim()),
        "-nostdlibinc",
        "-nostdlib",
    ];
    let scratch = tempfile::tempdir().unwrap();
    let mut wrong = Vec::new();
    for folder in FOLDERS.map(|folder| root().join(folder)) {
        let files = files_under(&folder);
        let mut built = Vec::new();
        for source in files.iter().filter(|file| kscript_sdk::is_source(file)) {
            for recipe in fs::read_to_string(source).unwrap().lines().filter_map(|line| line.strip_prefix("// build: "))
            {
                let words: Vec<_> = recipe.split(' ').collect();
                let committed = source.with_file_name(words[0]);
                let fresh = scratch.path().join(words[0]);
                let mut cc = kscript();
                cc.current_dir(source.parent().unwrap())
                    .env("KSCRIPT_CLANG", "clang-19")
                    .arg("cc")
                    .arg(source.file_name().unwrap());
                let ran = run(cc.arg("-o").arg(&fresh).args(neutral).args(&words[1..]));
                assert_eq!(ran.code, 0, "{}", ran.stderr);
                wrong.extend(stale(&committed, &fs::read(fresh).unwrap()));
                built.push(committed);
            }
        }
        let orphans =
            files.iter().filter(|file| file.extension().is_some_and(|end| end == "elf") && !built.contains(file));
        wrong.extend(orphans.map(|file| format!("{} has no source", file.display())));
    }
    assert!(
        wrong.is_empty(),
        "stale: {wrong:#?}\nRebuild with `UPDATE=1 cargo test --test end_to_end prebuilt:: -- --ignored`."
    );
}
