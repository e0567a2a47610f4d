//! Unpacks the real programs from their packages, and builds them for RISC-V and for the host.
//!
//! The builds take several minutes, so they are kept in Cargo's folder for temporary files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::timing::command;

/// The folders that hold the programs, and the file that the compressors work on.
pub struct Built {
    pub guest: PathBuf,
    pub host: PathBuf,
    pub corpus: PathBuf,
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&said));
}

pub fn build() -> Built {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("real");
    let packages = root.join("packages");
    if !packages.exists() {
        unpack(&root, &packages);
    }
    let toolchain = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/real/riscv64.cmake");
    let [guest, host] = [("guest", Some(toolchain)), ("host", None)].map(|(name, toolchain)| {
        let folder = root.join(name);
        let mut cmake = command(&["cmake", "-S", "benches/real", "-DCMAKE_BUILD_TYPE=None", "-B"]);
        cmake.arg(&folder).arg(format!("-DPACKAGES={}", packages.display()));
        cmake.args(toolchain.iter().flat_map(|file| ["--toolchain".as_ref(), file.as_os_str()]));
        run(cmake.env("CC", "clang-19").env("CXX", "clang++-19"));
        run(command(&["cmake", "--build"]).arg(&folder).args(["--parallel", "2"]));
        folder
    });
    let corpus = root.join("corpus");
    fs::write(&corpus, source_text(&packages.join("lua-src"))).unwrap();
    Built { guest, host, corpus }
}

fn unpack(root: &Path, packages: &Path) {
    let (manifest, unpacked) = (root.join("Cargo.toml"), root.join("unpacked"));
    fs::create_dir_all(root).unwrap();
    fs::write(&manifest, include_str!("packages.toml")).unwrap();
    fs::write(root.join("empty.rs"), "").unwrap();
    run(command(&["cargo", "vendor", "--manifest-path"]).arg(manifest).arg(&unpacked));

    // ggml's inline `vsetivli` names no policies, which clang 19 insists on. `tu, mu` is what leaving them out means.
    let quants = unpacked.join("llama-cpp-sys-2/llama.cpp/ggml/src/ggml-cpu/arch/riscv/quants.c");
    run(command(&["sed", "-i", "-E", r#"/th\./!s/(vseti?vli [^"\\]*, mf?[1248])(\\n|")/\1, tu, mu\2/"#]).arg(quants));
    fs::rename(unpacked, packages).unwrap();
}

/// Joins the files of every version of Lua's source.
fn source_text(package: &Path) -> Vec<u8> {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let versions = entries(package).filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("lua-5"));
    let mut files: Vec<_> = versions.flat_map(|version| entries(&version)).collect();
    files.sort();
    files.iter().flat_map(|file| fs::read(file).unwrap()).collect()
}
