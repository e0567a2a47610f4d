//! From a program's path to a place in one of its mounts. No link leads out of its mount.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use kscript_machine::errno;

use super::file_system::{Entry, Errno, FileSystem, Location, Outcome};

/// Linux follows as many links for one path.
const MAX_LINKS: usize = 40;

pub(super) struct Mounts {
    working_directory: PathBuf,
    /// Each mount's absolute path in the guest.
    paths: Vec<PathBuf>,
}

/// A name that is still to be looked up.
struct Step {
    name: OsString,
    is_from_link: bool,
}

/// The steps of a path, the last first.
fn steps(path: &Path, is_from_link: bool) -> impl Iterator<Item = Step> {
    let names = path.components().rev().filter(|part| *part != Component::CurDir);
    names.map(move |name| Step { name: name.as_os_str().to_owned(), is_from_link })
}

/// A guest's path is any bytes.
pub(super) fn host_path(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

impl Mounts {
    pub fn new<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Self {
        let working_directory = std::env::current_dir().unwrap_or_else(|_| "/".into());
        let absolute = |path: &PathBuf| {
            let mut whole = PathBuf::new();
            for part in working_directory.join(path).components() {
                match part {
                    Component::ParentDir => _ = whole.pop(),
                    _ => whole.push(part),
                }
            }
            whole
        };
        Self { paths: paths.map(absolute).collect(), working_directory }
    }

    /// Finds a resolved path in the innermost mount that holds it.
    pub fn locate(&self, path: &Path) -> Outcome<Location> {
        let holders =
            self.paths.iter().enumerate().filter_map(|(mount, top)| Some((mount, path.strip_prefix(top).ok()?)));
        let (mount, within) = holders.min_by_key(|(_, within)| within.iter().count()).ok_or(Errno(errno::ENOENT))?;
        Ok(Location { mount, path: within.to_owned() })
    }

    /// Whether the steps that are left go from here into a mount, which hides whatever lies on the way.
    fn leads_to_mount(&self, here: &Path, left: &[Step]) -> bool {
        let comes_next =
            |rest: &Path| rest.iter().eq(left.iter().rev().take(rest.iter().count()).map(|step| &step.name));
        self.paths.iter().any(|top| top.strip_prefix(here).is_ok_and(comes_next))
    }

    /// The absolute path with no `..` and no links, but for its last name unless that is to be followed.
    /// The last name need not exist.
    pub fn resolve(&self, files: &mut dyn FileSystem, path: &[u8], follows: bool) -> Outcome<PathBuf> {
        let mut left: Vec<_> = steps(&self.working_directory.join(host_path(path)), false).collect();
        let (mut here, mut links) = (PathBuf::new(), 0);
        while let Some(step) = left.pop() {
            if step.name == ".." {
                if step.is_from_link && self.paths.contains(&here) {
                    return Err(Errno(errno::EACCES));
                }
                here.pop();
                continue;
            }
            here.push(step.name);
            if (left.is_empty() && !follows) || self.leads_to_mount(&here, &left) {
                continue;
            }
            let Ok(at) = self.locate(&here) else { continue };
            match files.entry(&at) {
                Ok(Entry::Link { target }) if target.has_root() => return Err(Errno(errno::EACCES)),
                Ok(Entry::Link { .. }) if links == MAX_LINKS => return Err(Errno(errno::ELOOP)),
                Ok(Entry::Link { target }) => {
                    links += 1;
                    here.pop();
                    left.extend(steps(&target, true));
                }
                Ok(Entry::Folder) => {}
                _ if left.is_empty() => {}
                Ok(_) => return Err(Errno(errno::ENOTDIR)),
                Err(error) => return Err(error),
            }
        }
        Ok(here)
    }
}
