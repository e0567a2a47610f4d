//! Resolves a program's path to a place in one of its mounts. No link leads out of its mount.
//!
//! This module only looks files up, and never opens or changes one.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use kscript_machine::errno::{EACCES, ELOOP, ENOENT, ENOTDIR};

use super::file_system::{Entry, Errno, FileSystem, Location, Outcome};

/// Linux follows at most this many links for one path.
const MAX_LINKS: usize = 40;

pub(super) struct Mounts {
    working_directory: PathBuf,
    /// Each mount has this absolute path in the guest.
    mount_points: Vec<PathBuf>,
    sysroot: Option<PathBuf>,
    is_whole_host: bool,
}

/// A name that is still to be looked up.
struct Step {
    name: OsString,
    is_from_link: bool,
}

/// Yields the steps of a path with the last first, so that a stack of them has the next one on top.
fn steps(path: &Path, is_from_link: bool) -> impl Iterator<Item = Step> {
    let names = path.components().rev().filter(|part| *part != Component::CurDir);
    names.map(move |name| Step { name: name.as_os_str().to_owned(), is_from_link })
}

/// Applies each `..` in a path to the name before it, without looking at any file.
fn without_parent_steps(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            result.pop();
        } else {
            result.push(part);
        }
    }
    result
}

impl Mounts {
    /// Takes the guest's path of each mount, which may be relative to the working directory.
    pub fn new<'a>(working_directory: PathBuf, mount_points: impl Iterator<Item = &'a Path>) -> Self {
        let mount_points = mount_points.map(|path| without_parent_steps(&working_directory.join(path))).collect();
        Self { working_directory, mount_points, sysroot: None, is_whole_host: false }
    }

    pub fn set_surroundings(&mut self, sysroot: Option<PathBuf>, is_whole_host: bool) {
        self.sysroot = sysroot.filter(|path| path != Path::new("/"));
        self.is_whole_host = is_whole_host;
    }

    pub fn is_in_sysroot(&self, resolved: &Path) -> bool {
        self.sysroot.as_ref().is_some_and(|sysroot| resolved.starts_with(sysroot))
    }

    /// Finds a resolved path in the innermost mount that holds it.
    pub fn locate(&self, resolved: &Path) -> Outcome<Location> {
        if resolved.starts_with("/proc") || resolved.starts_with("/sys") {
            return Err(Errno(ENOENT));
        }
        let holders = self
            .mount_points
            .iter()
            .enumerate()
            .filter_map(|(mount, top)| Some((mount, resolved.strip_prefix(top).ok()?)));
        let (mount, within) = holders.min_by_key(|(_, within)| within.iter().count()).ok_or(Errno(ENOENT))?;
        Ok(Location { mount, path: within.to_owned() })
    }

    /// Returns a path in absolute form, with no `..` and no links. Its last name need not exist, and stays a link
    /// unless `follows_last_link` is set.
    pub fn resolve(&self, files: &mut dyn FileSystem, path: &Path, follows_last_link: bool) -> Outcome<PathBuf> {
        if let (Some(sysroot), Ok(within)) = (&self.sysroot, without_parent_steps(path).strip_prefix("/"))
            && within != Path::new("")
            && let Ok(found) = self.walk(files, &sysroot.join(within), follows_last_link)
            && self.locate(&found).is_ok_and(|at| files.entry(&at).is_ok())
        {
            return Ok(found);
        }
        self.walk(files, path, follows_last_link)
    }

    fn walk(&self, files: &mut dyn FileSystem, path: &Path, follows_last_link: bool) -> Outcome<PathBuf> {
        let mut pending: Vec<_> = steps(&self.working_directory.join(path), false).collect();
        let mut here = PathBuf::new();
        let mut links_followed = 0;
        while let Some(step) = pending.pop() {
            if step.name == ".." {
                if step.is_from_link && self.mount_points.contains(&here) {
                    return Err(Errno(EACCES));
                }
                here.pop();
                continue;
            }
            here.push(step.name);
            let is_last = pending.is_empty();
            if (is_last && !follows_last_link) || self.leads_to_mount(&here, &pending) {
                continue;
            }
            // Outside the mounts nothing is looked at, so every name counts as a folder.
            let Ok(at) = self.locate(&here) else { continue };
            match files.entry(&at) {
                Ok(Entry::Link { target }) if target.has_root() && !self.is_whole_host => return Err(Errno(EACCES)),
                Ok(Entry::Link { .. }) if links_followed == MAX_LINKS => return Err(Errno(ELOOP)),
                Ok(Entry::Link { target }) => {
                    links_followed += 1;
                    here.pop();
                    if let (Some(sysroot), Ok(within)) = (&self.sysroot, target.strip_prefix("/"))
                        && here.starts_with(sysroot)
                    {
                        pending.extend(steps(&sysroot.join(within), false));
                    } else {
                        pending.extend(steps(&target, !self.is_whole_host));
                    }
                }
                Ok(Entry::Folder) => {}
                _ if is_last => {}
                Ok(_) => return Err(Errno(ENOTDIR)),
                Err(error) => return Err(error),
            }
        }
        Ok(here)
    }

    /// Tells whether the pending steps go from here into a mount, which hides whatever lies on the way to it.
    fn leads_to_mount(&self, here: &Path, pending: &[Step]) -> bool {
        let comes_next =
            |way: &Path| way.iter().eq(pending.iter().rev().take(way.iter().count()).map(|step| &step.name));
        self.mount_points.iter().any(|top| top.strip_prefix(here).is_ok_and(comes_next))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mounts(mount_points: &[&str]) -> Mounts {
        Mounts::new("/work".into(), mount_points.iter().map(Path::new))
    }

    #[test]
    fn the_innermost_mount_holds_a_path() {
        let mounts = mounts(&[".", "out/../out/logs"]);
        let locate = |path| mounts.locate(Path::new(path)).map(|at| (at.mount, at.path));
        assert_eq!(locate("/work/out/logs/a"), Ok((1, "a".into())));
        assert_eq!(locate("/work/out/a"), Ok((0, "out/a".into())));
        assert_eq!(locate("/workshop"), Err(Errno(ENOENT)));
    }

    #[test]
    #[cfg(unix)]
    fn a_link_is_followed_only_within_its_mount() {
        use super::super::folders::{self, Folders};

        let root = tempfile::tempdir().unwrap();
        for (name, target) in
            [("inside", "target"), ("upwards", "../work/target"), ("absolute", "/work/target"), ("loop", "loop")]
        {
            std::os::unix::fs::symlink(target, root.path().join(name)).unwrap();
        }
        let mut files = Folders::new([folders::open(root.path()).unwrap()].into());
        let mut resolve = |path, follows| mounts(&["."]).resolve(&mut files, Path::new(path), follows);
        assert_eq!(resolve("inside", true), Ok("/work/target".into()));
        assert_eq!(resolve("inside", false), Ok("/work/inside".into()));
        assert_eq!(resolve("upwards", true), Err(Errno(EACCES)));
        assert_eq!(resolve("absolute", true), Err(Errno(EACCES)));
        assert_eq!(resolve("loop", true), Err(Errno(ELOOP)));
    }
}
