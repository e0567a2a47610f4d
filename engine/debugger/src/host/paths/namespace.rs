//! The program's tree of files. It carries out the operations on paths, and fails each as Linux would.
//!
//! This module does not keep track of the handles that are open.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use kscript_machine::errno::{
    EACCES, EBUSY, EEXIST, EINVAL, EISDIR, ELOOP, ENOENT, ENOTDIR, ENOTEMPTY, EPERM, EROFS, EXDEV,
};
use kscript_machine::file::{Attribute, FileType, FolderEntry, NewNode, Renaming, Status, permission};
use kscript_machine::open;

use super::guest_path::GuestPath;
use super::mounts::{Failure, Found, Lookup, Mounts, private_place};
use crate::host::errno::{Errno, Outcome};
use crate::host::trees::{Creation, Location, OpenMode, Subject, Tree, Trees};

/// C libraries look for settings and libraries in these folders and manage without, so a refusal there is no news.
const SYSTEM_FOLDERS: [&str; 7] = ["/dev", "/etc", "/lib", "/lib32", "/lib64", "/run", "/usr"];
const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;

/// Something that a program tried, which Linux would have allowed and the command does not.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::host) enum Refusal {
    /// It tried to open or make a file outside its mounts.
    Outside(PathBuf),
    /// It tried to change the sysroot.
    ReadOnly(PathBuf),
    /// It tried to leave something in a mount that could harm the host, such as a link that leads out of it.
    Hazard(&'static str),
}

/// The flags of Linux's `open`, with the permissions of a file that it makes.
#[derive(Clone, Copy)]
pub(in crate::host) struct OpenFlags {
    pub bits: u32,
    pub permissions: u32,
}

impl OpenFlags {
    fn has(self, flag: u32) -> bool {
        self.bits & flag != 0
    }

    fn is_exclusive(self) -> bool {
        self.has(open::CREATE) && self.has(open::EXCLUSIVE)
    }

    /// Returns the mode for opening a file that exists.
    pub fn mode(self) -> OpenMode {
        let (access, is_named_only) = (self.bits & open::ACCESS, self.has(open::PATH));
        OpenMode {
            reads: access != open::WRITE_ONLY && !is_named_only,
            writes: access != open::READ_ONLY && !is_named_only,
            truncates: self.has(open::TRUNCATE),
            syncs: self.has(open::DATA_SYNC),
            creation: None,
        }
    }
}

pub(in crate::host) struct Namespace {
    mounts: Mounts,
    trees: Trees,
    is_whole_host: bool,
    refusal: Option<Refusal>,
}

impl Namespace {
    pub(super) fn new(mounts: Mounts, trees: Trees, is_whole_host: bool) -> Self {
        Self { mounts, trees, is_whole_host, refusal: None }
    }

    /// Returns the file systems, for the operations on open handles.
    pub fn trees(&mut self) -> &mut Trees {
        &mut self.trees
    }

    /// Returns what was last refused, and forgets it.
    pub fn take_refusal(&mut self) -> Option<Refusal> {
        self.refusal.take()
    }

    /// Gives the host's own path for a place, if it is one of the host's.
    pub fn host_path(&self, tree: Tree, at: &Location) -> Option<PathBuf> {
        self.mounts.host_path(tree, at)
    }

    /// Finds a file that exists, and describes it.
    pub fn look_up(&mut self, path: GuestPath, follows_last_link: bool) -> Lookup<(Found, Status)> {
        let found = self.mounts.resolve(&mut self.trees, path, follows_last_link || path.must_be_folder())?;
        let status = found.status?;
        if path.must_be_folder() && !found.is(FileType::Folder) {
            return Err(Errno(ENOTDIR).into());
        }
        Ok((found, status))
    }

    /// Decides whether and how a path can be opened, and opens nothing.
    pub fn plan_opening(&mut self, path: GuestPath, follows: bool, flags: OpenFlags) -> Lookup<(Found, OpenMode)> {
        let follows = follows && !flags.is_exclusive() || path.must_be_folder();
        let planned = self.mounts.resolve(&mut self.trees, path, follows).and_then(|found| {
            let mode = self.opening_mode(&found, path, flags)?;
            Ok((found, mode))
        });
        planned.inspect_err(|failure| self.note_outside(path, failure, flags.has(open::CREATE)))
    }

    fn opening_mode(&mut self, found: &Found, path: GuestPath, flags: OpenFlags) -> Outcome<OpenMode> {
        let mut mode = flags.mode();
        let (permissions, is_exclusive) = (flags.permissions, flags.has(open::EXCLUSIVE));
        let wants_folder = flags.has(open::DIRECTORY) || path.must_be_folder();
        let changes = mode.writes || mode.truncates;
        match found.status.map(|status| status.file_type()) {
            _ if flags.has(open::CREATE) && path.ends_in_slash() => return Err(Errno(EISDIR)),
            Ok(_) if flags.is_exclusive() => return Err(Errno(EEXIST)),
            Ok(FileType::Folder) if flags.has(open::UNNAMED) => {
                mode.creation = Some(Creation::Unnamed { permissions, is_exclusive });
            }
            Ok(FileType::Folder) if changes || flags.has(open::CREATE) => return Err(Errno(EISDIR)),
            Ok(FileType::Folder) => {}
            Ok(_) if wants_folder => return Err(Errno(ENOTDIR)),
            Err(Errno(ENOENT)) if flags.has(open::CREATE) && !wants_folder => {
                mode.creation = Some(Creation::Named { permissions, is_exclusive });
            }
            Err(error) => return Err(error),
            Ok(FileType::Link) if !flags.has(open::PATH) => return Err(Errno(ELOOP)),
            Ok(_) => {}
        }
        if let Ok(status) = found.status {
            self.check_opening(found.tree, &status, mode, &found.path)?;
        }
        if mode.creation.is_some() {
            self.check_writable(found.tree, &found.path)?;
            self.check_permissions(found.tree, permissions)?;
            if found.tree == Tree::Private && found.status.is_err() {
                self.check_private_folder(&found.at)?;
            }
        }
        Ok(mode)
    }

    /// Fails unless the program may open a file that exists in this way.
    pub fn check_opening(&mut self, tree: Tree, status: &Status, mode: OpenMode, path: &Path) -> Outcome<()> {
        let is_allowed = match status.file_type() {
            _ if !mode.reads && !mode.writes => true,
            FileType::File | FileType::Folder => true,
            // The machine serves a FIFO itself if it is not the host's.
            FileType::Fifo if !self.trees.is_written_through(tree) => tree != Tree::ReadOnly,
            _ => self.is_whole_host && self.trees.is_written_through(tree),
        };
        if !is_allowed {
            self.refusal = Some(Refusal::Hazard("open one of the host's devices, FIFOs or sockets"));
            return Err(Errno(EACCES));
        }
        if mode.writes || mode.truncates { self.check_writable(tree, path) } else { Ok(()) }
    }

    /// Fails unless a new name in the private tree would be in a folder that the program may add to.
    fn check_private_folder(&mut self, at: &Location) -> Outcome<()> {
        let folder = Location { mount: 0, path: at.path.parent().unwrap_or(&at.path).to_owned() };
        self.trees.get(Tree::Private).access(Subject::At(&folder), permission::WRITE)
    }

    /// Notes a failure that is due to the host's file not being mounted.
    pub fn note_outside(&mut self, path: GuestPath, failure: &Failure, creates: bool) {
        let path = path.as_path();
        if self.is_whole_host || !matches!(failure, Failure::Errno(Errno(ENOENT | EACCES))) {
            return;
        }
        let on_host = if creates { path.parent().unwrap_or(path) } else { path };
        let is_news = |resolved: &Path| !SYSTEM_FOLDERS.iter().any(|folder| resolved.starts_with(folder));
        if on_host
            .canonicalize()
            .is_ok_and(|resolved| !self.mounts.covers(&resolved) && is_news(&resolved) && is_news(path))
        {
            self.refusal.get_or_insert(Refusal::Outside(path.to_owned()));
        }
    }

    /// Fails for a tree that the program may not change.
    pub fn check_writable(&mut self, tree: Tree, path: &Path) -> Outcome<()> {
        if tree == Tree::ReadOnly {
            self.refusal = Some(Refusal::ReadOnly(path.to_owned()));
            return Err(Errno(EROFS));
        }
        Ok(())
    }

    /// Fails if the program would `act` on a folder of the host that it was given only as a mount.
    fn check_harmless(&mut self, tree: Tree, act: &'static str) -> Outcome<()> {
        if !self.is_whole_host && self.trees.is_written_through(tree) {
            self.refusal = Some(Refusal::Hazard(act));
            return Err(Errno(EPERM));
        }
        Ok(())
    }

    fn check_permissions(&mut self, tree: Tree, permissions: u32) -> Outcome<()> {
        if permissions & (SET_USER_ID | SET_GROUP_ID) == 0 {
            return Ok(());
        }
        self.check_harmless(tree, "make a file of the host's set-user-ID or set-group-ID")
    }

    pub fn change(&mut self, tree: Tree, of: Subject, path: &Path, attribute: Attribute) -> Outcome<()> {
        self.check_writable(tree, path)?;
        match attribute {
            Attribute::Permissions(permissions) => {
                // A folder's bit only decides the group of new files, and is often inherited.
                if self.trees.get(tree).status(of)?.file_type() != FileType::Folder {
                    self.check_permissions(tree, permissions)?;
                }
            }
            // Every file is shown as the program's own, and it can give none away.
            Attribute::Owner { user, group } if !self.is_whole_host => {
                let owner = self.trees.owner();
                let is_own =
                    user.is_none_or(|user| user == owner.user) && group.is_none_or(|group| group == owner.group);
                return if is_own { Ok(()) } else { Err(Errno(EPERM)) };
            }
            Attribute::Owner { .. } | Attribute::Times { .. } => {}
        }
        self.trees.get(tree).change(of, attribute)
    }

    /// Lists a folder in order of name, with `.` and `..`. Each entry comes with the number of its device.
    pub fn list(&mut self, path: GuestPath) -> Lookup<Vec<(u64, FolderEntry)>> {
        let (found, status) = self.look_up(path, true)?;
        let own = self.trees.get(found.tree).list(&found.at)?;
        let in_sysroot =
            self.mounts.resolve_in_sysroot(&mut self.trees, path, true).map(|found| (found.tree, found.at));
        let [beneath, mount_points] = [in_sysroot, Some(private_place(&found.path))].map(|place| {
            let other = place.filter(|(tree, at)| (*tree, at) != (found.tree, &found.at));
            other.and_then(|(tree, at)| self.trees.get(tree).list(&at).ok()).unwrap_or_default()
        });
        let parent = found.path.parent().unwrap_or(&found.path).as_os_str().as_bytes();
        let parent = self.look_up(GuestPath::new(parent), true).map_or(status, |(_, parent)| parent);
        let dots = [(".", status), ("..", parent)].map(|(name, Status { device, inode, .. })| {
            (device, FolderEntry { name: name.into(), file_type: FileType::Folder, inode })
        });
        let all = beneath.into_iter().chain(own).chain(mount_points).chain(dots);
        let by_name: BTreeMap<_, _> = all.map(|(device, entry)| (entry.name.clone(), (device, entry))).collect();
        Ok(by_name.into_values().collect())
    }

    /// Makes something with a new name, and describes it.
    pub fn make(&mut self, path: GuestPath, node: &NewNode) -> Lookup<(Found, Status)> {
        let made = self.find_new_name(path, matches!(node, NewNode::Folder { .. })).and_then(|found| {
            match node {
                NewNode::Folder { .. } => {}
                NewNode::Fifo { .. } => self.check_harmless(found.tree, "make a FIFO in a folder of the host's")?,
                // Such a link could lead the host's own programs to any file, at once or after a rename.
                NewNode::Link { target } => {
                    let mut parts = GuestPath::new(target).as_path().components();
                    if parts.any(|part| matches!(part, Component::RootDir | Component::ParentDir)) {
                        self.check_harmless(
                            found.tree,
                            "make a link with `..` or an absolute path in a folder of the host's",
                        )?;
                    }
                }
            }
            let files = self.trees.get(found.tree);
            files.make(&found.at, node)?;
            let status = files.status(Subject::At(&found.at))?;
            Ok((found, status))
        });
        made.inspect_err(|failure| self.note_outside(path, failure, true))
    }

    /// Gives a file of some tree another name.
    pub fn hard_link(&mut self, tree: Tree, from: Subject, to: GuestPath) -> Lookup<()> {
        let target = self.find_new_name(to, false)?;
        if target.tree != tree {
            return Err(Errno(EXDEV).into());
        }
        Ok(self.trees.get(tree).hard_link(from, &target.at)?)
    }

    /// Removes an empty folder as `rmdir` does, or else anything but a folder as `unlink` does.
    pub fn remove(&mut self, path: GuestPath, is_folder: bool) -> Lookup<()> {
        if path.ends_in_dots() {
            self.look_up(path, true)?;
            let errno = match path.last_name() {
                _ if !is_folder => EISDIR,
                b"." => EINVAL,
                _ => ENOTEMPTY,
            };
            return Err(Errno(errno).into());
        }
        let found = self.find_name(path)?;
        if path.must_be_folder() {
            check_is_folder(&found)?;
        }
        Ok(self.trees.get(found.tree).remove(&found.at, is_folder)?)
    }

    /// Renames a file, and returns both paths as they are resolved.
    pub fn rename(&mut self, from: GuestPath, to: GuestPath, how: Renaming) -> Lookup<[PathBuf; 2]> {
        let source = self.find_name(from)?;
        let target = self.find_name(to)?;
        if source.tree != target.tree {
            return Err(Errno(EXDEV).into());
        }
        if from.must_be_folder() {
            check_is_folder(&source)?;
        }
        if to.must_be_folder() {
            check_is_folder(if how == Renaming::Exchange { &target } else { &source })?;
        }
        self.trees.get(source.tree).rename(&source.at, &target.at, how)?;
        Ok([source.path, target.path])
    }

    /// Finds the place of a name that is to be made.
    fn find_new_name(&mut self, path: GuestPath, is_folder: bool) -> Lookup<Found> {
        let found = self.mounts.resolve(&mut self.trees, path, path.ends_in_dots())?;
        match found.status {
            Ok(_) => return Err(Errno(EEXIST).into()),
            Err(Errno(ENOENT)) if !path.ends_in_dots() && (is_folder || !path.ends_in_slash()) => {}
            Err(error) => return Err(error.into()),
        }
        self.check_writable(found.tree, &found.path)?;
        Ok(found)
    }

    /// Finds the place of a name that is to be removed or replaced, which a mount and the way to it cannot be.
    fn find_name(&mut self, path: GuestPath) -> Lookup<Found> {
        let found = self.mounts.resolve(&mut self.trees, path, false)?;
        self.check_writable(found.tree, &found.path)?;
        if path.ends_in_dots() || self.mounts.holds_mount(&found.path) { Err(Errno(EBUSY).into()) } else { Ok(found) }
    }
}

fn check_is_folder(found: &Found) -> Outcome<()> {
    if found.status?.file_type() == FileType::Folder { Ok(()) } else { Err(Errno(ENOTDIR)) }
}
