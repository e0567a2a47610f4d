//! Decides what a program's file system consists of, from the user's options, and opens the host's folders for it. It
//! serves no request.

use std::io;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::Dir;
use kscript_machine::file::{FileType, KERNEL_PATHS};

use super::mounts::{Mount, Mounts};
use super::namespace::Namespace;
use crate::error::{Error, Result};
use crate::host::trees::{Location, Owner, Tree, Trees, open_folder};

/// A program that sees only its mounts has these folders to itself.
const PRIVATE_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// What a program is given.
pub(in crate::host) struct Layout<'a> {
    /// Each pair is a path in the guest, which may be relative, and the host's folder that appears there.
    pub mounts: &'a [(PathBuf, PathBuf)],
    pub sysroot: Option<&'a Path>,
    /// The program's file, by its absolute path with no links.
    pub program: Option<&'a Path>,
    pub working_directory: &'a Path,
    /// The folder that the program's `TMPDIR` names.
    pub temporary_folder: Option<&'a Path>,
    pub owner: Owner,
    /// This is the host's umask if the program has all the host's files.
    pub whole_host: Option<u32>,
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

/// Opens a folder of the host as the next of a tree's, and describes it as mounted at `point`.
fn mount(folders: &mut Vec<Dir>, tree: Tree, point: PathBuf, folder: &Path) -> io::Result<Mount> {
    let host_path = folder.canonicalize()?;
    folders.push(open_folder(&host_path)?);
    Ok(Mount { point, tree, top: Location { mount: folders.len() - 1, path: PathBuf::new() }, host_path })
}

impl Layout<'_> {
    pub fn build(&self) -> Result<Namespace> {
        let root = PathBuf::from("/");
        let whole_host = self.whole_host.map(|_| (root.clone(), root.clone()));
        let (mut writable, mut read_only) = (Vec::new(), Vec::new());
        let mut given = Vec::new();
        for (point, folder) in self.mounts.iter().chain(&whole_host) {
            let point = without_parent_steps(&self.working_directory.join(point));
            let mounted = mount(&mut writable, Tree::Mounted, point, folder);
            given.push(mounted.map_err(|cause| Error::Mount { path: folder.clone(), cause })?);
        }
        let mut points: Vec<_> = given.iter().map(|mount| (mount.point.clone(), FileType::Folder)).collect();

        // A sysroot that is missing is no error, since a static program does not need it. One at `/` adds nothing to
        // the whole host, and would make all of its files read-only.
        let sysroot = self.sysroot.and_then(|folder| mount(&mut read_only, Tree::ReadOnly, root.clone(), folder).ok());
        let sysroot = sysroot.filter(|sysroot| whole_host.is_none() || sysroot.host_path != root);
        // A program may also name the sysroot's files by their paths on the host, and may read its own file.
        let at_own_path = sysroot.as_ref().map(|Mount { tree, top, host_path, .. }| {
            (
                Mount { point: host_path.clone(), tree: *tree, top: top.clone(), host_path: host_path.clone() },
                FileType::Folder,
            )
        });
        let program = self.program.and_then(|file| {
            let beside = mount(&mut read_only, Tree::ReadOnly, file.to_owned(), file.parent()?).ok()?;
            let top = Location { path: file.file_name()?.into(), ..beside.top };
            Some((Mount { top, host_path: file.to_owned(), ..beside }, FileType::File))
        });
        let mut mounts = Mounts::new(given, sysroot);
        for (extra, file_type) in at_own_path.into_iter().chain(program) {
            if !mounts.covers(&extra.point) && extra.point != root {
                points.push((extra.point.clone(), file_type));
                mounts.add(extra);
            }
        }

        let mut trees = Trees::new(writable.into(), read_only.into(), self.owner, self.whole_host.unwrap_or(0));
        for (path, file_type) in KERNEL_PATHS {
            trees.furnish(Path::new(path), file_type.mode(0o555));
        }
        let named = self.temporary_folder.filter(|folder| folder.has_root()).map(without_parent_steps);
        for folder in PRIVATE_FOLDERS.iter().map(PathBuf::from).chain(named).filter(|folder| !mounts.covers(folder)) {
            trees.furnish(&folder, FileType::Folder.mode(0o1777));
        }
        if !mounts.covers(self.working_directory) {
            points.push((self.working_directory.to_owned(), FileType::Folder));
        }
        for (point, file_type) in points {
            trees.furnish(&point, file_type.mode(0o555));
        }
        Ok(Namespace::new(mounts, trees, self.whole_host.is_some()))
    }
}
