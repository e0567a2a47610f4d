//! Finds the folder that holds the dynamic loader and the shared libraries. It starts no program to do so, since that
//! would take longer than a small guest does, and it does not look at what the guest may see.

use std::path::{Path, PathBuf};

use crate::host::options::HostOptions;

/// The names that cross toolchains for RISC-V Linux go by, the likeliest first.
const TRIPLES: [&str; 8] = [
    "riscv64-linux-gnu",
    "riscv64-unknown-linux-gnu",
    "riscv64-buildroot-linux-gnu",
    "riscv64-conda-linux-gnu",
    "riscv64-linux-musl",
    "riscv64-unknown-linux-musl",
    "riscv32-unknown-linux-gnu",
    "riscv32-linux-gnu",
];

impl HostOptions {
    /// Returns the sysroot that the options name, or else the cross toolchain's, if one is installed.
    pub(crate) fn chosen_sysroot(&self) -> Option<PathBuf> {
        self.sysroot.clone().or_else(|| {
            let search_path = std::env::var_os("PATH").unwrap_or_default();
            of_toolchain(std::env::split_paths(&search_path).chain(["/usr/bin".into()]).collect())
        })
    }
}

/// Finds the sysroot of a toolchain whose programs are in one of these folders.
fn of_toolchain(program_folders: Vec<PathBuf>) -> Option<PathBuf> {
    TRIPLES.iter().find_map(|triple| {
        // Debian's C library can be installed without its compiler, as it is for clang and for Rust.
        let is_installed = |bin: &&PathBuf| *bin == Path::new("/usr/bin") || bin.join(format!("{triple}-gcc")).exists();
        program_folders.iter().filter(is_installed).filter_map(|bin| bin.parent()).find_map(|prefix| {
            let own = prefix.join(triple);
            let candidates = [prefix.join("sysroot"), own.join("sysroot"), own.join("sys-root"), own.join("libc"), own];
            candidates.into_iter().find(|candidate| has_loader(candidate))
        })
    })
}

fn has_loader(sysroot: &Path) -> bool {
    let is_loader = |name: &str| name.starts_with("ld-linux-riscv") || name.starts_with("ld-musl-riscv");
    let mut entries = std::fs::read_dir(sysroot.join("lib")).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_str().is_some_and(is_loader))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_toolchains_sysroot_is_the_folder_near_its_compiler_that_has_a_loader() {
        let prefix = tempfile::tempdir().unwrap();
        let bin = prefix.path().join("bin");
        for folder in ["bin", "riscv64-unknown-linux-gnu/lib", "sysroot/lib"] {
            fs::create_dir_all(prefix.path().join(folder)).unwrap();
        }
        fs::write(bin.join("riscv64-unknown-linux-gnu-gcc"), "").unwrap();
        assert_eq!(of_toolchain(vec![bin.clone()]), None);
        fs::write(prefix.path().join("sysroot/lib/ld-linux-riscv64-lp64d.so.1"), "").unwrap();
        assert_eq!(of_toolchain(vec![bin]), Some(prefix.path().join("sysroot")));
    }
}
