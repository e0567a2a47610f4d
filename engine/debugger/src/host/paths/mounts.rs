//! Resolves a program's path to a place in one of the trees. Links are followed here, one name at a time and within the
//! program's own view, so none can lead to a file that the program was not given.
//!
//! This module only looks files up, and never opens or changes one.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use kscript_machine::errno::{ELOOP, ENOTDIR};
use kscript_machine::file::{FileType, KERNEL_PATHS, Status};

use super::guest_path::GuestPath;
use crate::host::errno::{Errno, Outcome};
use crate::host::trees::{Location, Subject, Tree, Trees};

/// Linux follows at most this many links for one path.
const MAX_LINKS: usize = 40;

/// The reason that a request on a path has no result.
#[derive(Debug, PartialEq)]
pub(in crate::host) enum Failure {
    Errno(Errno),
    /// The path leads into one that the machine serves, and goes on as this one.
    InKernel(Vec<u8>),
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

pub(in crate::host) type Lookup<T> = Result<T, Failure>;

/// What a path leads to. Only its last name may be missing.
pub(in crate::host) struct Found {
    /// The path in absolute form, with no `..` and no links before its last name.
    pub path: PathBuf,
    pub tree: Tree,
    pub at: Location,
    pub status: Outcome<Status>,
}

impl Found {
    pub fn is(&self, file_type: FileType) -> bool {
        self.status.is_ok_and(|status| status.file_type() == file_type)
    }
}

/// A part of a tree that appears at a path of the guest's.
pub(super) struct Mount {
    pub point: PathBuf,
    pub tree: Tree,
    pub top: Location,
    /// The same place as the host names it.
    pub host_path: PathBuf,
}

/// The two views in which a path is looked for.
#[derive(Clone, Copy)]
enum View<'a> {
    Sysroot(&'a Mount),
    Own,
}

/// What lies outside every mount is in the private tree, at its own path.
pub(super) struct Mounts {
    mounts: Vec<Mount>,
    /// This lies over all the others, at `/`.
    sysroot: Option<Mount>,
}

/// Yields the names of a path with the last first, so that a stack of them has the next one on top.
fn steps(path: &Path) -> impl Iterator<Item = OsString> {
    path.components().rev().filter(|part| *part != Component::CurDir).map(|name| name.as_os_str().to_owned())
}

fn place_in(mount: &Mount, resolved: &Path) -> Option<(Tree, Location)> {
    let within = resolved.strip_prefix(&mount.point).ok()?;
    Some((mount.tree, Location { mount: mount.top.mount, path: mount.top.path.iter().chain(within).collect() }))
}

pub(super) fn private_place(resolved: &Path) -> (Tree, Location) {
    (Tree::Private, Location { mount: 0, path: resolved.iter().skip(1).collect() })
}

fn look_at(trees: &mut Trees, path: &Path, (tree, at): (Tree, Location)) -> Found {
    let status = trees.get(tree).status(Subject::At(&at));
    Found { path: path.to_owned(), tree, at, status }
}

impl Mounts {
    pub fn new(mounts: Vec<Mount>, sysroot: Option<Mount>) -> Self {
        Self { mounts, sysroot }
    }

    pub fn add(&mut self, mount: Mount) {
        self.mounts.push(mount);
    }

    /// Tells whether a resolved path lies in a mount, the sysroot aside.
    pub fn covers(&self, resolved: &Path) -> bool {
        self.mounts.iter().any(|mount| resolved.starts_with(&mount.point))
    }

    /// Tells whether a resolved path is a mount point, or a folder on the way to one.
    pub fn holds_mount(&self, resolved: &Path) -> bool {
        self.mounts.iter().any(|mount| mount.point.starts_with(resolved))
    }

    /// Gives the host's own path for a place, if it is one of the host's.
    pub fn host_path(&self, tree: Tree, at: &Location) -> Option<PathBuf> {
        let mut all = self.mounts.iter().chain(&self.sysroot);
        let mount = all.find(|mount| mount.tree == tree && mount.top.mount == at.mount)?;
        Some(mount.host_path.iter().chain(at.path.strip_prefix(&mount.top.path).ok()?).collect())
    }

    /// Finds an absolute path, in the sysroot first. A folder that both views have is the program's own, so that it can
    /// still write there. So is a file, if the sysroot is the host's `/` and would otherwise hide all of the mounts.
    pub fn resolve(&self, trees: &mut Trees, path: GuestPath, follows_last_link: bool) -> Lookup<Found> {
        let is_beneath = self.sysroot.as_ref().is_some_and(|sysroot| sysroot.host_path == Path::new("/"));
        let is_file = |found: &Found| found.is(FileType::File) || found.is(FileType::Link);
        let found = match self.resolve_in_sysroot(trees, path, follows_last_link) {
            Some(found) if is_file(&found) && !is_beneath => return Ok(found),
            Some(found) if is_file(&found) || found.is(FileType::Folder) || found.status.is_err() => found,
            _ => return self.walk(trees, View::Own, path, follows_last_link),
        };
        match self.walk(trees, View::Own, path, follows_last_link) {
            Ok(own) if found.status.is_err() || own.is(FileType::Folder) => Ok(own),
            Ok(own) if is_beneath && (own.status.is_ok() || own.tree == Tree::Mounted) => Ok(own),
            Ok(_) | Err(Failure::Errno(_)) => Ok(found),
            Err(in_kernel) => Err(in_kernel),
        }
    }

    pub fn resolve_in_sysroot(&self, trees: &mut Trees, path: GuestPath, follows_last_link: bool) -> Option<Found> {
        self.walk(trees, View::Sysroot(self.sysroot.as_ref()?), path, follows_last_link).ok()
    }

    fn walk(&self, trees: &mut Trees, view: View, path: GuestPath, follows_last_link: bool) -> Lookup<Found> {
        let mut pending: Vec<_> = steps(path.as_path()).collect();
        let mut here = PathBuf::from("/");
        let mut links_followed = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                here.pop();
                continue;
            }
            here.push(&name);
            if name == "/" {
                continue;
            }
            if KERNEL_PATHS.iter().any(|(kernels, _)| here == Path::new(kernels)) {
                here.extend(pending.iter().rev());
                if path.must_be_folder() {
                    here.push("");
                }
                return Err(Failure::InKernel(here.into_os_string().into_vec()));
            }
            let found = self.look(trees, view, &here, &pending);
            if found.is(FileType::Link) && (follows_last_link || !pending.is_empty()) {
                if links_followed == MAX_LINKS {
                    return Err(Errno(ELOOP).into());
                }
                links_followed += 1;
                let target = trees.get(found.tree).read_link(Subject::At(&found.at))?;
                here.pop();
                pending.extend(steps(GuestPath::new(&target).as_path()));
            } else if pending.is_empty() {
                return Ok(found);
            } else if found.status?.file_type() != FileType::Folder {
                return Err(Errno(ENOTDIR).into());
            }
        }
        Ok(self.look(trees, view, &here, &[]))
    }

    /// Looks at a resolved path in the innermost mount that holds it. The folders on the way to another mount exist,
    /// whatever lies there.
    fn look(&self, trees: &mut Trees, view: View, here: &Path, pending: &[OsString]) -> Found {
        let holder = match view {
            View::Sysroot(sysroot) => Some(sysroot),
            View::Own => {
                let holders = self.mounts.iter().filter(|mount| here.starts_with(&mount.point));
                holders.min_by_key(|mount| std::cmp::Reverse(mount.point.iter().count()))
            }
        };
        let found =
            look_at(trees, here, holder.and_then(|mount| place_in(mount, here)).unwrap_or_else(|| private_place(here)));
        if matches!(view, View::Sysroot(_)) || found.is(FileType::Folder) {
            return found;
        }
        let comes_next = |way: &Path| way.iter().eq(pending.iter().rev().take(way.iter().count()));
        let mut ways = self.mounts.iter().filter_map(|mount| mount.point.strip_prefix(here).ok());
        if ways.any(|way| way != Path::new("") && (found.status.is_err() || comes_next(way))) {
            return look_at(trees, here, private_place(here));
        }
        found
    }
}
