//! Names a build's entry in the cache, by a hash of all that decides its result apart from the files that it reads.

use std::path::Path;

use super::fingerprint;
use crate::request::Build;
use crate::runtime;

/// Clang reads these variables for its flags, and to find headers, libraries and tools.
const ENVIRONMENT: [&str; 7] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "CCC_OVERRIDE_OPTIONS",
    "SOURCE_DATE_EPOCH",
];

/// The driver's own source is hashed, so that a change to how kscript builds never meets an entry from before it.
const DRIVER_SOURCE: &[&str] = &[
    include_str!("../atomics/lists.rs"),
    include_str!("../atomics/mod.rs"),
    include_str!("../atomics/read.rs"),
    include_str!("../dependencies/mod.rs"),
    include_str!("../dependencies/reads.rs"),
    include_str!("../dependencies/scan.rs"),
    include_str!("../driver/clang.rs"),
    include_str!("../driver/compile.rs"),
    include_str!("../driver/link.rs"),
    include_str!("../driver/mod.rs"),
    include_str!("../driver/prebuilt.rs"),
    include_str!("../driver/toolchain.rs"),
    include_str!("../driver/trace.rs"),
    include_str!("../driver/transcript.rs"),
    include_str!("../layout/gaps.rs"),
    include_str!("../layout/mod.rs"),
    include_str!("../layout/objects.rs"),
    include_str!("../layout/script.rs"),
    include_str!("../layout/spread.rs"),
    include_str!("../flags.rs"),
];

pub(super) fn of(clang: &Path, build: &Build) -> String {
    let kscript = (env!("CARGO_PKG_VERSION"), runtime::FILES, DRIVER_SOURCE);
    let host = (std::env::current_dir().ok(), ENVIRONMENT.map(std::env::var_os), clang, fingerprint::of_path(clang));
    fingerprint::digest_of((kscript, host, build))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn every_file_of_the_driver_is_hashed() {
        for folder in ["atomics", "dependencies", "driver", "layout"] {
            for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(folder)).unwrap() {
                let path = file.unwrap().path();
                assert!(DRIVER_SOURCE.contains(&&*fs::read_to_string(&path).unwrap()), "{}", path.display());
            }
        }
    }

    #[test]
    fn the_order_of_flags_is_part_of_the_key() {
        let key = |flags: [&str; 2]| {
            of(Path::new("clang"), &Build { sources: vec!["a.c".into()], flags: flags.map(Into::into).into() })
        };
        assert_eq!(key(["-O0", "-O2"]), key(["-O0", "-O2"]));
        assert_ne!(key(["-O0", "-O2"]), key(["-O2", "-O0"]));
    }
}
