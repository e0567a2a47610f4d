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

use crate::driver::{self, Outcome};
use crate::{Build, Built, Error};

/// Files above this size, which are libraries and compilers, are known by their size and time.
const MAX_HASHED: u64 = 1 << 20;
/// What clang reads from its environment to find headers and libraries.
const VARIABLES: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];

/// As [`crate::compile`]. A cache that cannot be read or written only costs time.
pub fn compile_cached(build: &Build) -> Result<Built, Error> {
    let clang = driver::clang_for(build)?;
    let folder =
        std::env::var_os("KSCRIPT_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("kscript")));
    let entry = folder.map(|folder| folder.join(key(&clang, build)));
    if let Some(built) = entry.as_deref().and_then(read) {
        return Ok(built);
    }
    let started = SystemTime::now();
    let Outcome { built, inputs } = driver::compile_with(&clang, build)?;
    let edited = |path: &PathBuf| fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|time| time >= started);
    if let Some((entry, inputs)) = entry.zip(inputs).filter(|(_, inputs)| !inputs.iter().any(edited)) {
        _ = write(&entry, &with_shadows(build, inputs), &built);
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
    let recipes = [include_str!("driver.rs"), include_str!("layout.rs"), include_str!("atomics.rs")];
    let ours = (env!("CARGO_PKG_VERSION"), driver::FILES, recipes);
    let surroundings = (std::env::current_dir().ok(), VARIABLES.map(std::env::var_os), clang, state(clang));
    digest(format!("{:?}", (ours, surroundings, build)).as_bytes())
}

fn state(path: &Path) -> String {
    match fs::metadata(path) {
        Ok(file) if file.len() > MAX_HASHED => digest(format!("{:?}", (file.len(), file.modified().ok())).as_bytes()),
        _ => fs::read(path).map_or_else(|_| "absent".to_owned(), |bytes| digest(&bytes)),
    }
}

/// The inputs, and the places where a new file of the same name would be found before one of them.
fn with_shadows(build: &Build, inputs: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    let flags: Vec<_> = build.flags.iter().filter_map(|flag| flag.to_str()).collect();
    let joined = flags.iter().filter_map(|flag| flag.strip_prefix("-I"));
    let apart = flags.windows(2).filter(|pair| matches!(pair[0], "-I" | "-isystem" | "-iquote")).map(|pair| pair[1]);
    let folders = joined.chain(apart).map(Path::new).chain(build.sources.iter().filter_map(|source| source.parent()));
    let names: Vec<_> = inputs.iter().filter_map(|input| input.file_name()).collect();
    let shadows: Vec<_> = folders.flat_map(|folder| names.iter().map(|name| folder.join(name))).collect();
    inputs.into_iter().chain(shadows).collect()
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
