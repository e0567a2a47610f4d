//! The benchmark's programs, each with the checksum that it prints, and how they are built.

use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, PartialEq)]
pub struct Workload {
    pub name: &'static str,
    pub checksum: &'static str,
    pub level: &'static str,
    pub vlen: u32,
}

const fn workload(name: &'static str, checksum: &'static str) -> Workload {
    Workload { name, checksum, level: "-O2", vlen: 256 }
}

pub const SCALAR: [Workload; 3] = [
    workload("scalar_sort", "d1c37233fafa4d32"),
    workload("scalar_calls", "8b4dd611a782ec54"),
    workload("scalar_stencil", "ffd26cead17cbde1"),
];
pub const VECTOR: [Workload; 4] = [
    workload("vector_gemm", "74c6b40dd8571dec"),
    workload("vector_filter", "bc3379d85e8ce601"),
    workload("vector_softmax", "79a45a612b7f3239"),
    workload("vector_dot8", "d7bdd3915e016310"),
];
/// Further kinds of code, which are timed but are no part of the vector workloads' mean.
pub const FURTHER: [Workload; 9] = [
    workload("vector_masks", "ea12698d7afbea41"),
    workload("vector_half", "9e35ce98528f8e4e"),
    workload("vector_strides", "41256d87fed9d698"),
    Workload { vlen: 128, ..VECTOR[2] },
    Workload { vlen: 1024, ..VECTOR[2] },
    Workload { level: "-O0", ..VECTOR[2] },
    Workload { level: "-O0", ..SCALAR[0] },
    workload("scalar_flat", "f5dd05ad47719c0b"),
    workload("scalar_tables", "3002b2eafcdd07c4"),
];
pub const HOT_BREAKPOINT: Workload = workload("hot_breakpoint", "964a9c051aed26f0");

impl Workload {
    /// Describes kscript's default device in the form that QEMU 7.2's `-cpu` takes.
    pub fn qemu_cpu(&self) -> String {
        format!("rv64,v=true,Zfh=true,vlen={},vext_spec=v1.0", self.vlen)
    }

    /// Builds the workload with plain clang, so that the ELF owes nothing to kscript. `scale` multiplies the work.
    pub fn build(&self, scale: u32, folder: &Path) -> PathBuf {
        let Self { name, level, .. } = *self;
        let file = name.replace("scalar_", "scalar/").replace("vector_", "vector/");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("benches/workloads/{file}.c"));
        let elf = folder.join(format!("{name}{level}_{scale}.elf"));
        let mut clang = Command::new("clang-19");
        clang.args([
            "--target=riscv64-unknown-elf",
            if name == "vector_half" { "-march=rv64gcv_zfh_zvfh" } else { "-march=rv64gcv" },
            "-mcmodel=medany",
            level,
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
}
