//! Tests of the profiler: its model against figures worked out on paper, and its files against the tools that read
//! them.

mod coverage;
mod model;
mod outputs;
mod programs;

use std::fs;
use std::path::PathBuf;

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::common::{Ran, kscript, run};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        fs::write(self.path(name), text).map(|()| self).unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Json {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Runs kscript in the project's root. A word that starts with `@` names a file of this folder.
    fn run(&self, words: &str) -> Ran {
        let word = |word: &str| word.strip_prefix('@').map_or(word.into(), |name| self.path(name));
        run(kscript().args(words.split(' ').map(word)))
    }

    fn pass(&self, words: &str) -> Ran {
        let ran = self.run(words);
        assert_eq!(ran.code, 0, "{ran:?}");
        ran
    }
}

/// Makes a script that launches kernels of `stream.elf`, each with its count of tiles.
fn stream(options: &str, launches: &[(&str, u64)]) -> String {
    let launch = |(kernel, tiles): &(&str, u64)| format!("dbg:launch('{kernel}', {{ x, z, {tiles} }}) dbg:resume()\n");
    format!(
        "local dbg = ks.load('scripts/kernels/stream.elf', {{ {options} }})\n\
         local x, z = dbg:input('x', ks.tensor('f32', 1 << 18, 2)), dbg:output('z', 'f32', 1 << 18)\n{}",
        launches.iter().map(launch).collect::<String>()
    )
}

/// Runs a script that defines `dbg`, checks that the parts of its profile add up, and returns the profile.
fn profile(script: &str) -> Json {
    let folder = Folder::new();
    folder.write("it.lua", &format!("{script}\nprint(ks.json({{ dbg:profile(), dbg:time() }}))"));
    let printed: Json = serde_json::from_str(folder.pass("@it.lua").stdout.lines().last().unwrap()).unwrap();
    assert_eq!(printed[0]["instructions"], printed[1]);
    check_sums(&printed[0]);
    printed[0].clone()
}

fn list(json: &Json) -> &[Json] {
    json.as_array().unwrap()
}

fn sum(items: &Json, field: &str) -> u64 {
    list(items).iter().map(|item| item[field].as_u64().unwrap()).sum()
}

fn check_sums(profile: &Json) {
    for field in ["instructions", "stalls", "loaded_bytes", "stored_bytes", "dma_in_bytes", "global_bytes", "flops"] {
        for part in ["cores", "functions", "code"] {
            assert_eq!(sum(&profile[part], field), profile[field], "{field} of {part}");
        }
    }
    for part in ["functions", "code", "stacks"] {
        assert_eq!(sum(&profile[part], "cycles"), sum(&profile["cores"], "cycles"), "{part}");
    }
    assert_eq!(sum(&profile["launches"], "cycles"), profile["cycles"]);
    for core in list(&profile["cores"]) {
        let waits: u64 = core["waits"].as_object().unwrap().values().map(|cycles| cycles.as_u64().unwrap()).sum();
        assert_eq!(core["pipes"]["scalar"].as_u64().unwrap() + waits, core["cycles"]);
    }
}

/// Checks some of a profile's values. The keys of `expected` are JSON pointers without their first slash.
fn check(profile: &Json, expected: Json) {
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(
            profile.pointer(&format!("/{pointer}")),
            Some(value),
            "{pointer} in\n{}",
            profile["text"].as_str().unwrap()
        );
    }
}

fn named<'a>(items: &'a Json, field: &str, name: impl Into<Json>) -> &'a Json {
    let name = name.into();
    list(items).iter().find(|item| item[field] == name).unwrap_or_else(|| panic!("no {name} in {items}"))
}
