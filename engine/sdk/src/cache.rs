//! Keeps each build's ELF until a file that went into it changes.
//!
//! An entry is one file, named by the hash of the command. It holds the ELF's hash and the state of each input, one to a
//! line, then the warnings, then the ELF, with a zero byte between the three.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::driver;
use crate::{Build, Built, Error};

/// Files above this size, which are libraries and compilers, are known by their size and times.
const MAX_HASHED: u64 = 1 << 20;
/// What clang reads from its environment for its flags, and to find headers, libraries and tools.
const VARIABLES: [&str; 7] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "CCC_OVERRIDE_OPTIONS",
    "SOURCE_DATE_EPOCH",
];

/// As [`crate::compile`]. A cache that cannot be read or written only costs time.
pub fn compile_cached(build: &Build) -> Result<Built, Error> {
    let (clang, build) = (driver::clang_for(build)?, &build.expanded()?);
    let folder =
        std::env::var_os("KSCRIPT_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("kscript")));
    let entry = folder.map(|folder| folder.join(key(&clang, build)));
    if let Some(built) = entry.as_deref().and_then(read) {
        return Ok(built);
    }
    let started = SystemTime::now();
    let (built, reads) = driver::compile_with(&clang, build)?;
    let inputs = reads.and_then(|reads| reads.dependencies(&build.flags));
    let edited = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|file| file.is_file() && file.modified().is_ok_and(|time| time >= started))
    };
    if let Some((entry, inputs)) = entry.zip(inputs).filter(|(_, inputs)| !inputs.iter().any(edited)) {
        _ = write(&entry, &inputs, &built);
    }
    Ok(built)
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

fn key(clang: &Path, build: &Build) -> String {
    let recipes = [
        include_str!("driver/mod.rs"),
        include_str!("driver/link.rs"),
        include_str!("layout.rs"),
        include_str!("atomics.rs"),
        include_str!("dependencies.rs"),
        include_str!("linked.rs"),
        include_str!("spread.rs"),
    ];
    let ours = (env!("CARGO_PKG_VERSION"), driver::FILES, recipes);
    let surroundings = (std::env::current_dir().ok(), VARIABLES.map(std::env::var_os), clang, state(clang));
    digest(format!("{:?}", (ours, surroundings, build)).as_bytes())
}

fn state(path: &Path) -> String {
    match fs::metadata(path) {
        Err(_) => "absent".to_owned(),
        Ok(file) if !file.is_file() => "present".to_owned(),
        Ok(file) if file.len() > MAX_HASHED => {
            digest(format!("{:?}", (file.len(), file.modified().ok(), last_change(&file))).as_bytes())
        }
        Ok(_) => fs::read(path).map_or_else(|_| "unreadable".to_owned(), |bytes| digest(&bytes)),
    }
}

/// A time that, unlike that of modification, no copy or unpacking can carry over from another file.
#[cfg(unix)]
fn last_change(file: &fs::Metadata) -> impl std::fmt::Debug {
    use std::os::unix::fs::MetadataExt;
    (file.ino(), file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
fn last_change(file: &fs::Metadata) -> impl std::fmt::Debug {
    file.created().ok()
}

fn read(entry: &Path) -> Option<Built> {
    let bytes = fs::read(entry).ok()?;
    let mut parts = bytes.splitn(3, |&byte| byte == 0);
    let (inputs, warnings, elf) =
        (str::from_utf8(parts.next()?).ok()?, str::from_utf8(parts.next()?).ok()?, parts.next()?);
    let (checksum, inputs) = inputs.split_once('\n')?;
    let unchanged = |line: &str| line.split_once(' ').is_some_and(|(was, path)| was == state(Path::new(path)));
    (checksum == digest(elf) && inputs.lines().all(unchanged))
        .then(|| Built { elf: elf.to_vec(), warnings: warnings.to_owned() })
}

fn write(entry: &Path, inputs: &BTreeSet<PathBuf>, built: &Built) -> Option<()> {
    let mut text = digest(&built.elf) + "\n";
    for input in inputs {
        // A name that is not text could not be found again, so such a build is not kept.
        _ = writeln!(text, "{} {}", state(input), input.to_str().filter(|name| !name.contains(['\n', '\u{fffd}']))?);
    }
    let folder = entry.parent()?;
    fs::create_dir_all(folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
    file.write_all(&[text.as_bytes(), built.warnings.replace('\0', "").as_bytes(), &built.elf].join(&0)).ok()?;
    file.persist(entry).ok().map(drop)
}
