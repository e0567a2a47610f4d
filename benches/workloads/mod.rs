//! The benchmark's programs, each with the checksum that it prints, and how they are built.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const SCALAR: [(&str, &str); 3] =
    [("scalar_sort", "d1c37233fafa4d32"), ("scalar_calls", "8b4dd611a782ec54"), ("scalar_stencil", "ffd26cead17cbde1")];
pub const VECTOR: [(&str, &str); 4] = [
    ("vector_gemm", "74c6b40dd8571dec"),
    ("vector_filter", "bc3379d85e8ce601"),
    ("vector_softmax", "79a45a612b7f3239"),
    ("vector_dot8", "d7bdd3915e016310"),
];
/// Kinds of code that the mean of the vector workloads leaves out.
pub const FURTHER: [(&str, &str); 2] = [("vector_masks", "ea12698d7afbea41"), ("vector_half", "9e35ce98528f8e4e")];
pub const HOT_BREAKPOINT: (&str, &str) = ("hot_breakpoint", "964a9c051aed26f0");

/// kscript's default device.
pub const QEMU_CPU: &str = "rv64,v=true,Zfh=true,vlen=256,vext_spec=v1.0";

/// With plain clang, so that the ELF owes nothing to kscript. `scale` multiplies the work.
pub fn build(name: &str, scale: u32, folder: &Path) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("benches/workloads/{name}.c"));
    let elf = folder.join(format!("{name}_{scale}.elf"));
    let mut clang = Command::new("clang-19");
    clang.args([
        "--target=riscv64-unknown-elf",
        if name == "vector_half" { "-march=rv64gcv_zfh_zvfh" } else { "-march=rv64gcv" },
        "-mcmodel=medany",
        "-O2",
        "-g",
        "-fno-vectorize",
        "-fno-slp-vectorize",
    ]);
    clang
        .args(["-ffreestanding", "-nostdlib", "-static", "-fuse-ld=lld", &format!("-DSCALE={scale}")])
        .arg(source)
        .arg("-o")
        .arg(&elf);
    assert!(clang.status().expect("the workloads need clang-19 and lld-19").success());
    elf
}
