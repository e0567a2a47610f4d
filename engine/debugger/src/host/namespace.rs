//! The program's tree of files. It carries out the operations on paths, and fails each as Linux would.
//!
//! This module does not keep track of the handles that are open.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use cap_std::fs::Dir;
use kscript_machine::errno::{EACCES, EBUSY, EEXIST, EINVAL, EISDIR, ELOOP, ENOTDIR, ENOTEMPTY};
use kscript_machine::{FileType, Renaming, open};
use rustc_hash::FxHashMap;

use super::file_system::{Entry, Errno, FileSystem, Location, OpenMode, Outcome};
use super::folders::Folders;
use super::guest_path::GuestPath;
use super::handles::OpenFile;
use super::mounts::Mounts;
use super::overlay::Overlay;

/// A script may read a file of this many bytes at once.
const MAX_WHOLE_FILE: u64 = 2 << 30;
/// Inode numbers start here, since programs may take 0 and 1 for no real file.
const FIRST_INODE: u64 = 2;

/// The flags of Linux's `open`.
#[derive(Clone, Copy)]
pub(super) struct OpenFlags(u32);

impl OpenFlags {
    pub fn new(bits: u32) -> Self {
        Self(bits)
    }

    fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    fn is_exclusive(self) -> bool {
        self.has(open::CREATE) && self.has(open::EXCLUSIVE)
    }

    /// Tells whether a link at the end of the path stands for its target.
    pub fn follows_last_link(self) -> bool {
        !self.has(open::NO_FOLLOW) && !self.is_exclusive()
    }

    /// Returns the mode for opening a regular file, which depends on whether it exists.
    fn mode(self, exists: bool) -> OpenMode {
        let access = self.0 & open::ACCESS;
        let creates = self.has(open::CREATE) && !exists;
        let truncates = self.has(open::TRUNCATE);
        let writes = access != open::READ_ONLY || creates || truncates;
        OpenMode { reads: access != open::WRITE_ONLY, writes, creates, is_exclusive: self.is_exclusive(), truncates }
    }
}

pub(super) struct Namespace {
    mounts: Mounts,
    files: Box<dyn FileSystem>,
    /// The mounted folders are kept here for as long as the program's changes reach them.
    written_through: Option<Rc<[Dir]>>,
    /// Files are numbered by resolved path as they are first seen, so that the host's own inode numbers never show.
    inodes: FxHashMap<PathBuf, u64>,
}

impl Namespace {
    /// Mounts each of the host's folders at the corresponding path of the guest.
    pub fn new<'a>(guest_paths: impl Iterator<Item = &'a Path>, folders: Rc<[Dir]>) -> Self {
        let working_directory = std::env::current_dir().unwrap_or_else(|_| "/".into());
        Self {
            mounts: Mounts::new(working_directory, guest_paths),
            files: Box::new(Folders::new(folders.clone())),
            written_through: Some(folders),
            inodes: FxHashMap::default(),
        }
    }

    /// Names the sysroot, which must be one of the mounts, and says whether links may be absolute.
    pub fn set_surroundings(&mut self, sysroot: Option<PathBuf>, is_whole_host: bool) {
        self.mounts.set_surroundings(sysroot, is_whole_host);
    }

    /// Returns the file system, for the operations on open handles.
    pub fn files(&mut self) -> &mut dyn FileSystem {
        &mut *self.files
    }

    /// Puts an overlay over the host's folders, unless there is one, and opens the program's files again in it.
    pub fn copy_on_write<'a>(&mut self, open_files: impl Iterator<Item = (u64, &'a Location, OpenMode)>) {
        let Some(folders) = self.written_through.take() else { return };
        self.files = Box::new(Overlay::new(Folders::new(folders)));
        for (handle, at, OpenMode { reads, writes, .. }) in open_files {
            // The handle of a file that has lost its name gives `EIO` from here on.
            _ = self.files.open(handle, at, OpenMode { reads, writes, ..OpenMode::default() });
        }
    }

    /// Returns a path in absolute form, with no links. It need not lie in a mount, as the working directory may not.
    pub fn resolve(&mut self, path: GuestPath, follows_last_link: bool) -> Outcome<PathBuf> {
        self.mounts.resolve(&mut *self.files, &path.to_path_buf(), follows_last_link)
    }

    pub fn is_mounted(&self, resolved: &Path) -> bool {
        self.mounts.locate(resolved).is_ok()
    }

    /// Opens a file or a folder under a new handle. `resolved` is what [`Self::resolve`] gave for `path`.
    pub fn open(&mut self, handle: u64, path: GuestPath, resolved: PathBuf, flags: OpenFlags) -> Outcome<OpenFile> {
        let at = self.mounts.locate(&resolved)?;
        let found = self.files.entry(&at);
        let mode = flags.mode(found.is_ok());
        if mode.writes && self.mounts.is_in_sysroot(&resolved) {
            return Err(Errno(EACCES));
        }
        let wants_folder = flags.has(open::DIRECTORY) || path.must_be_folder();
        let regular = match found {
            _ if flags.has(open::CREATE) && path.ends_in_slash() => return Err(Errno(EISDIR)),
            Ok(_) if mode.is_exclusive => return Err(Errno(EEXIST)),
            Ok(Entry::Folder) if mode.writes || flags.has(open::CREATE) => return Err(Errno(EISDIR)),
            Ok(Entry::Folder) => None,
            Ok(_) if wants_folder => return Err(Errno(ENOTDIR)),
            Err(error) if wants_folder => return Err(error),
            Ok(Entry::Link { .. }) => return Err(Errno(ELOOP)),
            // A pipe or a device could block for ever.
            Ok(Entry::Special) => return Err(Errno(EACCES)),
            Ok(Entry::File { .. }) | Err(_) => {
                self.files.open(handle, &at, mode)?;
                Some((at, mode))
            }
        };
        Ok(OpenFile { regular, inode: self.inode(resolved) })
    }

    /// Reads all of a regular file, through a handle that is not otherwise in use.
    pub fn read_whole(&mut self, path: GuestPath, handle: u64) -> io::Result<Vec<u8>> {
        let at = self.locate(path, true)?;
        match self.files.entry(&at)? {
            Entry::File { size: ..=MAX_WHOLE_FILE } => {}
            Entry::File { .. } => return Err(io::Error::other("it is larger than the limit of 2 GiB")),
            _ => return Err(io::Error::other("it is not a regular file")),
        }
        self.files.open(handle, &at, OpenMode::READ_ONLY)?;
        let bytes = self.files.read(handle, 0, MAX_WHOLE_FILE);
        self.files.close(handle);
        Ok(bytes?)
    }

    /// Returns what a path names, with its inode number.
    pub fn describe(&mut self, path: GuestPath, follows_last_link: bool) -> Outcome<(Entry, u64)> {
        let (entry, resolved) = self.look_up(path, follows_last_link)?;
        Ok((entry, self.inode(resolved)))
    }

    pub fn read_link(&mut self, path: GuestPath) -> Outcome<PathBuf> {
        match self.look_up(path, false)? {
            (Entry::Link { target }, _) => Ok(target),
            _ => Err(Errno(EINVAL)),
        }
    }

    /// Lists a folder, in any order and without `.` and `..`.
    pub fn list(&mut self, path: GuestPath) -> Outcome<Vec<(OsString, FileType)>> {
        let at = self.locate(path, true)?;
        self.files.list(&at)
    }

    pub fn make_folder(&mut self, path: GuestPath) -> Outcome<()> {
        if path.ends_in_dots() {
            self.look_up(path, true)?;
            return Err(Errno(EEXIST));
        }
        let at = self.locate_for_change(path)?;
        self.files.make_folder(&at)
    }

    /// Removes an empty folder as `rmdir` does, or else anything but a folder as `unlink` does.
    pub fn remove(&mut self, path: GuestPath, is_folder: bool) -> Outcome<()> {
        if path.ends_in_dots() {
            self.look_up(path, true)?;
            return Err(Errno(match path.last_name() {
                _ if !is_folder => EISDIR,
                b"." => EINVAL,
                _ => ENOTEMPTY,
            }));
        }
        let at = self.locate_name(path)?;
        if path.must_be_folder() {
            self.check_is_folder(&at)?;
        }
        self.files.remove(&at, is_folder)
    }

    pub fn rename(&mut self, from: GuestPath, to: GuestPath, how: Renaming) -> Outcome<()> {
        let source = self.locate_name(from)?;
        let target = self.locate_name(to)?;
        if from.must_be_folder() {
            self.check_is_folder(&source)?;
        }
        if to.must_be_folder() {
            self.check_is_folder(if how == Renaming::Exchange { &target } else { &source })?;
        }
        self.files.rename(&source, &target, how)
    }

    fn inode(&mut self, resolved: PathBuf) -> u64 {
        let next = FIRST_INODE + self.inodes.len() as u64;
        *self.inodes.entry(resolved).or_insert(next)
    }

    /// Finds a path's place in a mount. Its last name need not exist.
    fn locate(&mut self, path: GuestPath, follows_last_link: bool) -> Outcome<Location> {
        let resolved = self.resolve(path, follows_last_link)?;
        self.mounts.locate(&resolved)
    }

    fn locate_for_change(&mut self, path: GuestPath) -> Outcome<Location> {
        let resolved = self.resolve(path, false)?;
        if self.mounts.is_in_sysroot(&resolved) { Err(Errno(EACCES)) } else { self.mounts.locate(&resolved) }
    }

    /// Finds the place of a name that is to be removed or replaced, which a mount itself cannot be.
    fn locate_name(&mut self, path: GuestPath) -> Outcome<Location> {
        let at = self.locate_for_change(path)?;
        if at.path == Path::new("") || path.ends_in_dots() { Err(Errno(EBUSY)) } else { Ok(at) }
    }

    /// Returns what a path names, and the path as it is resolved.
    fn look_up(&mut self, path: GuestPath, follows_last_link: bool) -> Outcome<(Entry, PathBuf)> {
        let resolved = self.resolve(path, follows_last_link || path.must_be_folder())?;
        let entry = self.files.entry(&self.mounts.locate(&resolved)?)?;
        if path.must_be_folder() && entry != Entry::Folder {
            return Err(Errno(ENOTDIR));
        }
        Ok((entry, resolved))
    }

    fn check_is_folder(&mut self, at: &Location) -> Outcome<()> {
        if self.files.entry(at)? == Entry::Folder { Ok(()) } else { Err(Errno(ENOTDIR)) }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::folders;
    use super::*;

    /// Mounts a folder that holds `file` and `folder` at `/data`.
    fn mounted() -> (Namespace, tempfile::TempDir) {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("file"), "").unwrap();
        fs::create_dir(root.path().join("folder")).unwrap();
        (Namespace::new([Path::new("/data")].into_iter(), [folders::open(root.path()).unwrap()].into()), root)
    }

    fn path(text: &str) -> GuestPath<'_> {
        GuestPath::new(text.as_bytes())
    }

    #[test]
    fn opening_fails_as_linux_documents() {
        let (mut namespace, _root) = mounted();
        for (text, flags, errno) in [
            ("/data/file/", open::READ_ONLY, ENOTDIR),
            ("/data/file", open::DIRECTORY, ENOTDIR),
            ("/data/file", open::CREATE | open::EXCLUSIVE, EEXIST),
            ("/data/folder", open::WRITE_ONLY, EISDIR),
            ("/data/new/", open::CREATE, EISDIR),
        ] {
            let resolved = namespace.resolve(path(text), true).unwrap();
            assert_eq!(
                namespace.open(1, path(text), resolved, OpenFlags::new(flags)).err(),
                Some(Errno(errno)),
                "{text}"
            );
        }
    }

    #[test]
    fn a_mount_and_the_dot_names_cannot_be_removed() {
        let (mut namespace, _root) = mounted();
        let errors = ["/data", "/data/folder/.", "/data/folder/.."].map(|text| namespace.remove(path(text), true));
        assert_eq!(errors, [EBUSY, EINVAL, ENOTEMPTY].map(|errno| Err(Errno(errno))));
    }

    #[test]
    fn inodes_are_numbered_as_files_are_first_seen() {
        let (mut namespace, _root) = mounted();
        let inodes = ["/data/folder", "/data/file", "/data/folder/../folder/"]
            .map(|text| namespace.describe(path(text), true).unwrap().1);
        assert_eq!(inodes, [2, 3, 2]);
    }
}
