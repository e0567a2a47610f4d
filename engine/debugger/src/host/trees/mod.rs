//! The file systems that a program's files lie in. This module knows neither where they are mounted nor which handles
//! are open.

mod file_system;
mod folders;
mod overlay;
mod platform;

use std::fs::File;
use std::path::Path;
use std::rc::Rc;

use cap_std::fs::Dir;
use kscript_machine::Position;

pub(super) use file_system::{Creation, FileSystem, Location, OpenMode, Subject};
pub(super) use folders::{name_of, open_folder, path_of};
pub(super) use overlay::{MAX_SPOOL, Owner};

use super::errno::Outcome;
use folders::Folders;
use overlay::Overlay;

/// Names one of the file systems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tree {
    /// The host's folders that the program was given.
    Mounted,
    /// The sysroot and the program's own file.
    ReadOnly,
    /// What is not the host's: the temporary folders, the folders that lead to the mounts, and files with no name.
    Private,
    /// The descriptors that were open when kscript started. It has no folders.
    Inherited,
}

pub(super) struct Trees {
    mounted: Box<dyn FileSystem>,
    /// The mounted folders are kept here for as long as the program's changes reach them.
    written_through: Option<Rc<[Dir]>>,
    read_only: Folders,
    private: Overlay,
    inherited: Folders,
    owner: Owner,
}

impl Trees {
    /// A new file in a mounted folder has the permissions in `overridden_umask` if the program asks for them.
    pub fn new(mounted: Rc<[Dir]>, read_only: Rc<[Dir]>, owner: Owner, overridden_umask: u32) -> Self {
        Self {
            mounted: Box::new(Folders::new(mounted.clone()).overriding(overridden_umask)),
            written_through: Some(mounted),
            read_only: Folders::new(read_only),
            private: Overlay::empty(owner),
            inherited: Folders::new([].into()),
            owner,
        }
    }

    pub fn get(&mut self, tree: Tree) -> &mut dyn FileSystem {
        match tree {
            Tree::Mounted => &mut *self.mounted,
            Tree::ReadOnly => &mut self.read_only,
            Tree::Private => &mut self.private,
            Tree::Inherited => &mut self.inherited,
        }
    }

    pub fn owner(&self) -> Owner {
        self.owner
    }

    /// Returns the host's file behind a handle, if that holds just what the program sees.
    pub fn host_file(&self, tree: Tree, handle: u64) -> Option<&File> {
        match tree {
            Tree::Mounted => self.mounted.host_file(handle),
            Tree::ReadOnly => self.read_only.host_file(handle),
            Tree::Private => None,
            Tree::Inherited => self.inherited.host_file(handle),
        }
    }

    /// Tells whether the program's changes to a tree are changes to the host's files.
    pub fn is_written_through(&self, tree: Tree) -> bool {
        tree == Tree::Inherited || tree == Tree::Mounted && self.written_through.is_some()
    }

    /// Puts something with this mode at an absolute path of the private tree, before the run.
    pub fn furnish(&mut self, path: &Path, mode: u32) {
        self.private.furnish(path.strip_prefix("/").unwrap_or(path), mode);
    }

    /// Opens a new file of the private tree that is in no folder.
    pub fn open_private(&mut self, handle: u64) -> Outcome<()> {
        self.private.open_unnamed(handle, 0o777)
    }

    pub fn inherit(&mut self, handle: u64, file: File) {
        self.inherited.adopt(handle, file);
    }

    /// Puts an overlay over the mounted folders, unless there is one, and opens the program's files again in it.
    pub fn copy_on_write<'a>(&mut self, open_files: impl Iterator<Item = (u64, &'a Location, OpenMode)>) {
        let Some(folders) = self.written_through.take() else { return };
        self.mounted = Box::new(Overlay::new(Folders::new(folders), self.owner));
        for (handle, at, OpenMode { reads, writes, .. }) in open_files {
            // The handle of a file that has lost its name gives `EIO` from here on.
            _ = self.mounted.open(handle, Subject::At(at), OpenMode { reads, writes, ..OpenMode::default() });
        }
    }

    /// Sets the position in the run at which the next changes are made.
    pub fn set_position(&mut self, now: Position) {
        self.mounted.set_position(now);
        self.private.set_position(now);
    }

    /// Undoes the changes that were made from this position on, where they can be undone.
    pub fn go_back(&mut self, to: Position) {
        self.mounted.go_back(to);
        self.private.go_back(to);
    }
}
