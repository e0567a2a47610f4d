//! A copy-on-write view of some mounts. The program sees its own changes, and the host's folders are only read. With no
//! folder beneath it, it is a file system of the program's own.
//!
//! Nothing is copied. A file of the host's becomes a node when the program first names it, and a change refers to
//! nodes. So renaming a large folder, or writing one byte of a large file, is one small change. This module is given
//! places within the mounts, and knows nothing of the guest's paths.

mod changes;
mod contents;
mod nodes;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kscript_machine::Position;
use kscript_machine::errno::{
    EACCES, EBUSY, EEXIST, EFBIG, EINVAL, EIO, EISDIR, ENAMETOOLONG, ENOENT, ENOSPC, ENOTDIR, ENOTEMPTY, EPERM,
};
use kscript_machine::file::permission::{EXECUTE, READ, WRITE};
use kscript_machine::file::{Attribute, FileType, FolderEntry, NewNode, NewTime, Renaming, Status, Timestamp};
use rustc_hash::FxHashMap;

use super::file_system::{Creation, FileSystem, Location, OpenMode, Subject};
use super::folders::Folders;
use crate::host::errno::{Errno, Outcome};
use changes::{Change, Changes};
pub(in crate::host) use contents::MAX_SPOOL;
use contents::Spool;
use nodes::{NodeId, Nodes};

/// Linux allows a file this many bytes.
const MAX_SIZE: u64 = i64::MAX as u64;
/// Linux allows one name this many bytes.
const MAX_NAME: usize = 255;
/// The files that a program makes are on these devices, over the host's folders and on their own. Linux gives out
/// neither number.
const DEVICES: [u64; 2] = [u64::MAX, u64::MAX - 1];

/// A name in a folder, with the node that it stands for now, if any.
struct Slot {
    folder: NodeId,
    name: OsString,
    node: Option<NodeId>,
}

/// The user and the group that own what the program makes.
#[derive(Clone, Copy)]
pub(in crate::host) struct Owner {
    pub user: u32,
    pub group: u32,
}

pub(in crate::host) struct Overlay {
    host: Folders,
    /// The top folder of a file system that has nothing beneath it.
    root: Option<NodeId>,
    owner: Owner,
    nodes: Nodes,
    changes: Changes,
    spool: Spool,
    open_files: FxHashMap<u64, NodeId>,
    /// Each change is dated with this position, once the run has begun.
    now: Option<Position>,
}

impl Overlay {
    pub fn new(host: Folders, owner: Owner) -> Self {
        Self {
            host,
            root: None,
            owner,
            nodes: Nodes::new(DEVICES[0]),
            changes: Changes::default(),
            spool: Spool::default(),
            open_files: FxHashMap::default(),
            now: None,
        }
    }

    /// Makes a file system with one mount, which is an empty folder that the program cannot change.
    pub fn empty(owner: Owner) -> Self {
        let mut nodes = Nodes::new(DEVICES[1]);
        let root = nodes.add_new(Status::plain(FileType::Folder.mode(0o555), 0), Vec::new());
        Self { root: Some(root), nodes, ..Self::new(Folders::new([].into()), owner) }
    }

    /// Puts something with this mode at a path in an [`Self::empty`] file system, unless something is there. The
    /// folders on the way are made too, and the program can change none of them. This must come before the run.
    pub fn furnish(&mut self, path: &Path, mode: u32) {
        let Some(mut folder) = self.root else { return };
        let count = path.iter().count();
        for (index, name) in path.iter().enumerate() {
            folder = self.changes.name(folder, name).flatten().unwrap_or_else(|| {
                let mode = if index + 1 == count { mode } else { FileType::Folder.mode(0o555) };
                let node = self.nodes.add_new(Status::plain(mode, 0), Vec::new());
                self.set_name(Slot { folder, name: name.to_owned(), node: None }, Some(node));
                node
            });
        }
    }

    /// Opens a regular file that is in no folder.
    pub fn open_unnamed(&mut self, handle: u64, permissions: u32) -> Outcome<()> {
        self.check_room()?;
        let file = self.add_node(FileType::File.mode(permissions), Vec::new());
        self.open_files.insert(handle, file);
        Ok(())
    }

    /// Looks a name up in a folder, first among the changes and then on the host.
    fn child(&mut self, folder: NodeId, name: &OsStr) -> Outcome<Option<NodeId>> {
        if !self.nodes.is_folder(folder) {
            return Err(Errno(ENOTDIR));
        }
        self.check_mode(folder, EXECUTE).unwrap_or(Ok(()))?;
        if name.len() > MAX_NAME {
            return Err(Errno(ENAMETOOLONG));
        }
        if let Some(changed) = self.changes.name(folder, name) {
            return Ok(changed);
        }
        let Some(origin) = self.nodes.origin(folder) else { return Ok(None) };
        let on_host = Location { mount: origin.mount, path: origin.path.join(name) };
        match self.nodes.of_host_file(&mut self.host, on_host) {
            Err(Errno(ENOENT)) => Ok(None),
            found => found.map(Some),
        }
    }

    fn node_at(&mut self, at: &Location) -> Outcome<NodeId> {
        let mut node = match self.root {
            Some(root) => root,
            None => self.nodes.of_host_file(&mut self.host, Location { mount: at.mount, path: PathBuf::new() })?,
        };
        for name in &at.path {
            node = self.child(node, name)?.ok_or(Errno(ENOENT))?;
        }
        Ok(node)
    }

    fn node_of(&mut self, subject: Subject) -> Outcome<NodeId> {
        match subject {
            Subject::At(at) => self.node_at(at),
            Subject::Handle(handle) => self.open_file(handle),
        }
    }

    /// Finds the last name of a location in its folder. A mount itself has no such name.
    fn slot_at(&mut self, at: &Location) -> Outcome<Slot> {
        let (folder, name) = at.path.parent().zip(at.path.file_name()).ok_or(Errno(EBUSY))?;
        let folder = self.node_at(&Location { mount: at.mount, path: folder.to_owned() })?;
        Ok(Slot { folder, name: name.to_owned(), node: self.child(folder, name)? })
    }

    /// Finds a name that nothing has yet, in a folder that the program may add to.
    fn free_slot_at(&mut self, at: &Location) -> Outcome<Slot> {
        if self.node_at(at).is_ok() {
            return Err(Errno(EEXIST));
        }
        let slot = self.slot_at(at)?;
        self.check_access(slot.folder, WRITE)?;
        self.check_room()?;
        Ok(slot)
    }

    fn names_in(&mut self, folder: NodeId) -> Outcome<Vec<(u64, FolderEntry)>> {
        if !self.nodes.is_folder(folder) {
            return Err(Errno(ENOTDIR));
        }
        let mut names = match self.nodes.origin(folder) {
            Some(origin) => self.host.list(origin)?,
            None => Vec::new(),
        };
        names.retain(|(_, entry)| self.changes.name(folder, OsStr::from_bytes(&entry.name)).is_none());
        names.extend(self.changes.new_names(folder).map(|(name, node)| {
            let status = self.nodes.status(node);
            (
                status.device,
                FolderEntry { name: name.as_bytes().into(), file_type: status.file_type(), inode: status.inode },
            )
        }));
        Ok(names)
    }

    fn open_file(&self, handle: u64) -> Outcome<NodeId> {
        self.open_files.get(&handle).copied().ok_or(Errno(EIO))
    }

    fn status_of(&self, node: NodeId) -> Status {
        let original = self.nodes.status(node);
        let mut status = *self.changes.attributes(node).unwrap_or(original);
        status.links = original.links.saturating_add_signed(self.changes.links_gained(node));
        status.size = self.changes.contents(node).map_or(original.size, |contents| contents.size());
        if status.size != original.size {
            status.sectors = status.size.div_ceil(512);
        }
        status
    }

    /// Judges an access by the owner's permissions, unless the node is the host's and they are as the host has them.
    fn check_mode(&self, node: NodeId, permissions: u32) -> Option<Outcome<()>> {
        let original = self.nodes.status(node).mode;
        let mode = self.changes.attributes(node).map_or(original, |status| status.mode);
        let is_allowed = mode >> 6 & permissions == permissions;
        (self.nodes.origin(node).is_none() || mode != original).then_some(if is_allowed {
            Ok(())
        } else {
            Err(Errno(EACCES))
        })
    }

    /// Fails for an access that the program would not have on the host, since the overlay must not allow more.
    fn check_access(&mut self, node: NodeId, permissions: u32) -> Outcome<()> {
        match (self.check_mode(node, permissions), self.nodes.origin(node)) {
            (None, Some(origin)) => self.host.access(Subject::At(origin), permissions),
            (judged, _) => judged.unwrap_or(Ok(())),
        }
    }

    fn check_room(&self) -> Outcome<()> {
        if self.changes.is_full() { Err(Errno(ENOSPC)) } else { Ok(()) }
    }

    /// Fails unless a node can be removed, by a caller that expects a folder or expects anything else.
    fn check_removable(&mut self, node: NodeId, expects_folder: bool) -> Outcome<()> {
        match (self.nodes.is_folder(node), expects_folder) {
            (true, false) => Err(Errno(EISDIR)),
            (false, true) => Err(Errno(ENOTDIR)),
            (true, true) if !self.names_in(node)?.is_empty() => Err(Errno(ENOTEMPTY)),
            _ => Ok(()),
        }
    }

    /// Makes a name stand for a node, or for nothing.
    fn set_name(&mut self, slot: Slot, new: Option<NodeId>) {
        self.changes.make(self.now, Change::Name { folder: slot.folder, name: slot.name, old: slot.node, new });
    }

    fn add_node(&mut self, mode: u32, link_target: Vec<u8>) -> NodeId {
        let (Owner { user, group }, now) = (self.owner, real_time());
        let plain = Status::plain(mode, link_target.len() as u64);
        let node = self
            .nodes
            .add_new(Status { user, group, accessed: now, modified: now, changed: now, ..plain }, link_target);
        // This entry counts the node against the journal's limit, even if it never gets a name.
        self.changes.make(self.now, Change::CopyUp { file: node, size: plain.size });
        node
    }

    fn change_contents(&mut self, file: NodeId, change: Change) {
        if self.changes.contents(file).is_none() {
            self.changes.make(self.now, Change::CopyUp { file, size: self.nodes.status(file).size });
        }
        self.changes.make(self.now, change);
    }
}

/// Gives the host's time. Only a program that has all the host's files ever sees it.
fn real_time() -> Timestamp {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Timestamp { seconds: elapsed.as_secs() as i64, nanoseconds: elapsed.subsec_nanos() }
}

/// Tells whether one location lies strictly within another.
fn is_beneath(inner: &Location, outer: &Location) -> bool {
    inner.mount == outer.mount && inner.path != outer.path && inner.path.starts_with(&outer.path)
}

/// Fails for an offset or a size that Linux would take for a negative one.
fn check_offset(offset: u64) -> Outcome<()> {
    if offset > MAX_SIZE { Err(Errno(EINVAL)) } else { Ok(()) }
}

impl FileSystem for Overlay {
    fn status(&mut self, of: Subject) -> Outcome<Status> {
        let node = self.node_of(of)?;
        Ok(self.status_of(node))
    }

    fn read_link(&mut self, of: Subject) -> Outcome<Vec<u8>> {
        let node = self.node_of(of)?;
        self.nodes.link_target(node).map(<[u8]>::to_vec).ok_or(Errno(EINVAL))
    }

    fn access(&mut self, of: Subject, permissions: u32) -> Outcome<()> {
        let node = self.node_of(of)?;
        self.check_access(node, permissions)
    }

    fn change(&mut self, of: Subject, attribute: Attribute) -> Outcome<()> {
        let node = self.node_of(of)?;
        self.check_room()?;
        let mut status = Status { changed: real_time(), ..self.status_of(node) };
        if self.root.is_some() && status.user != self.owner.user {
            return Err(Errno(EPERM));
        }
        match attribute {
            Attribute::Permissions(permissions) => status.mode = status.file_type().mode(permissions),
            Attribute::Owner { user, group } => {
                status.user = user.unwrap_or(status.user);
                status.group = group.unwrap_or(status.group);
            }
            Attribute::Times { accessed, modified } => {
                for (time, new) in [(&mut status.accessed, accessed), (&mut status.modified, modified)] {
                    match new {
                        NewTime::Unchanged => {}
                        NewTime::Now => *time = status.changed,
                        NewTime::At(given) => *time = given,
                    }
                }
            }
        }
        self.changes.make(self.now, Change::Attributes { node, status: status.into() });
        Ok(())
    }

    fn list(&mut self, at: &Location) -> Outcome<Vec<(u64, FolderEntry)>> {
        let folder = self.node_at(at)?;
        self.names_in(folder)
    }

    fn make(&mut self, at: &Location, node: &NewNode) -> Outcome<()> {
        let slot = self.free_slot_at(at)?;
        let node = match node {
            NewNode::Folder { permissions } => self.add_node(FileType::Folder.mode(*permissions), Vec::new()),
            NewNode::Fifo { permissions } => self.add_node(FileType::Fifo.mode(*permissions), Vec::new()),
            NewNode::Link { target } => self.add_node(FileType::Link.mode(0o777), target.clone()),
        };
        self.set_name(slot, Some(node));
        Ok(())
    }

    fn hard_link(&mut self, from: Subject, to: &Location) -> Outcome<()> {
        let node = self.node_of(from)?;
        let slot = self.free_slot_at(to)?;
        if self.nodes.is_folder(node) {
            return Err(Errno(EPERM));
        }
        self.set_name(slot, Some(node));
        Ok(())
    }

    fn remove(&mut self, at: &Location, is_folder: bool) -> Outcome<()> {
        let slot = self.slot_at(at)?;
        let node = slot.node.ok_or(Errno(ENOENT))?;
        self.check_access(slot.folder, WRITE)?;
        self.check_removable(node, is_folder)?;
        self.set_name(slot, None);
        Ok(())
    }

    fn rename(&mut self, from: &Location, to: &Location, how: Renaming) -> Outcome<()> {
        let source = self.slot_at(from)?;
        let target = self.slot_at(to)?;
        let moved = source.node.ok_or(Errno(ENOENT))?;
        match (how, target.node) {
            (Renaming::NoReplace, Some(_)) => return Err(Errno(EEXIST)),
            (Renaming::Exchange, None) => return Err(Errno(ENOENT)),
            _ if is_beneath(to, from) => return Err(Errno(EINVAL)),
            (Renaming::Exchange, _) if is_beneath(from, to) => return Err(Errno(EINVAL)),
            _ if is_beneath(from, to) => return Err(Errno(ENOTEMPTY)),
            (_, Some(same)) if same == moved => return Ok(()),
            (Renaming::Replace, Some(replaced)) => self.check_removable(replaced, self.nodes.is_folder(moved))?,
            _ => {}
        }
        self.check_access(source.folder, WRITE)?;
        self.check_access(target.folder, WRITE)?;
        self.check_room()?;
        self.set_name(source, if how == Renaming::Exchange { target.node } else { None });
        self.set_name(target, Some(moved));
        Ok(())
    }

    fn open(&mut self, handle: u64, of: Subject, mode: OpenMode) -> Outcome<()> {
        let file = match (mode.creation, self.node_of(of), of) {
            (Some(Creation::Unnamed { permissions, .. }), folder, _) => {
                self.check_access(folder?, WRITE)?;
                return self.open_unnamed(handle, permissions);
            }
            (Some(Creation::Named { is_exclusive: true, .. }), Ok(_), _) => return Err(Errno(EEXIST)),
            (Some(Creation::Named { permissions, .. }), Err(Errno(ENOENT)), Subject::At(at)) => {
                let slot = self.free_slot_at(at)?;
                let file = self.add_node(FileType::File.mode(permissions), Vec::new());
                self.set_name(slot, Some(file));
                self.open_files.insert(handle, file);
                return Ok(());
            }
            (_, found, _) => found?,
        };
        let wanted = if mode.reads { READ } else { 0 } | if mode.writes || mode.truncates { WRITE } else { 0 };
        if wanted != 0 {
            self.check_access(file, wanted)?;
        }
        let is_regular = self.nodes.status(file).file_type() == FileType::File;
        if let Some(origin) = self.nodes.origin(file).filter(|_| mode.reads && is_regular) {
            self.host.open(handle, Subject::At(origin), OpenMode::READ_ONLY)?;
        }
        self.open_files.insert(handle, file);
        if mode.truncates && is_regular {
            self.resize(handle, 0).inspect_err(|_| self.close(handle))?;
        }
        Ok(())
    }

    fn duplicate(&mut self, handle: u64, old: u64) -> Outcome<()> {
        let file = self.open_file(old)?;
        if self.host.host_file(old).is_some() {
            self.host.duplicate(handle, old)?;
        }
        self.open_files.insert(handle, file);
        Ok(())
    }

    fn close(&mut self, handle: u64) {
        self.open_files.remove(&handle);
        self.host.close(handle);
    }

    fn resize(&mut self, handle: u64, size: u64) -> Outcome<()> {
        let file = self.open_file(handle)?;
        check_offset(size)?;
        self.check_room()?;
        self.change_contents(file, Change::Resize { file, size });
        Ok(())
    }

    fn read(&mut self, handle: u64, offset: u64, size: u64) -> Outcome<Vec<u8>> {
        let file = self.open_file(handle)?;
        check_offset(offset)?;
        let is_on_host = self.nodes.origin(file).is_some();
        let mut read_host = |size| if is_on_host { self.host.read(handle, offset, size) } else { Ok(Vec::new()) };
        let Some(contents) = self.changes.contents(file) else { return read_host(size) };
        let size_up_to = |end: u64| size.min(end.saturating_sub(offset));
        let mut bytes = read_host(size_up_to(contents.inherited()))?;
        bytes.resize(size_up_to(contents.size()) as usize, 0);
        contents.patch(&mut self.spool, offset, &mut bytes)?;
        Ok(bytes)
    }

    fn write(&mut self, handle: u64, offset: Option<u64>, bytes: &[u8]) -> Outcome<u64> {
        let file = self.open_file(handle)?;
        let start = offset.unwrap_or(self.status_of(file).size);
        check_offset(start)?;
        let end = start + bytes.len() as u64;
        if end > MAX_SIZE {
            return Err(Errno(EFBIG));
        }
        if !bytes.is_empty() {
            self.check_room()?;
            let spool_offset = self.spool.append(bytes)?;
            self.change_contents(file, Change::Write { file, range: start..end, spool_offset });
        }
        Ok(end)
    }

    fn host_file(&self, handle: u64) -> Option<&File> {
        let is_unchanged = self.changes.contents(self.open_file(handle).ok()?).is_none();
        self.host.host_file(handle).filter(|_| is_unchanged)
    }

    fn set_position(&mut self, now: Position) {
        self.now = Some(now);
    }

    fn go_back(&mut self, to: Position) {
        self.changes.go_back(to);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::folders::open_folder;
    use super::*;

    const OWNER: Owner = Owner { user: 1000, group: 1000 };

    /// Makes a folder that holds `old/a`, and opens it.
    fn host() -> (Folders, tempfile::TempDir) {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("old")).unwrap();
        fs::write(root.path().join("old/a"), "abcdef").unwrap();
        (Folders::new([open_folder(root.path()).unwrap()].into()), root)
    }

    fn at(path: &str) -> Location {
        Location { mount: 0, path: path.into() }
    }

    /// Makes some changes and some mistakes, and returns what each gave.
    fn exercise(files: &mut dyn FileSystem) -> Vec<String> {
        let read_write = OpenMode { reads: true, writes: true, ..OpenMode::default() };
        let brief = |status: Status| (status.mode, status.links, status.size);
        let names = |mut entries: Vec<(u64, FolderEntry)>| {
            entries.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
            entries.into_iter().map(|(_, entry)| (entry.name, entry.file_type)).collect::<Vec<_>>()
        };
        vec![
            format!("{:?}", files.rename(&at("old"), &at("new"), Renaming::Replace)),
            format!("{:?}", files.open(1, Subject::At(&at("old/a")), read_write)),
            format!("{:?}", files.open(1, Subject::At(&at("new/a")), read_write)),
            format!("{:?}", files.resize(1, 2)),
            format!("{:?}", files.write(1, Some(4), b"XY")),
            format!("{:?}", files.write(1, None, b"Z")),
            format!("{:?}", files.read(1, 1, 100)),
            format!("{:?}", files.make(&at("new"), &NewNode::Folder { permissions: 0o700 })),
            format!("{:?}", files.make(&at("link"), &NewNode::Link { target: b"new/a".into() })),
            format!("{:?}", files.read_link(Subject::At(&at("link")))),
            format!("{:?}", files.read_link(Subject::At(&at("new")))),
            format!("{:?}", files.hard_link(Subject::At(&at("new/a")), &at("twin"))),
            format!("{:?}", files.hard_link(Subject::At(&at("new")), &at("folder"))),
            format!("{:?}", files.change(Subject::At(&at("twin")), Attribute::Permissions(0o604))),
            format!("{:?}", files.status(Subject::Handle(1)).map(brief)),
            format!("{:?}", files.access(Subject::Handle(1), EXECUTE)),
            format!("{:?}", files.remove(&at("new"), true)),
            format!("{:?}", files.rename(&at("new"), &at("new/b"), Renaming::Replace)),
            format!("{:?}", files.remove(&at("new/a"), false)),
            format!("{:?}", files.status(Subject::Handle(1)).map(brief)),
            format!("{:?}", files.list(&at("")).map(names)),
        ]
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_overlay_answers_as_linux_does_and_leaves_the_host_alone() {
        let (mut real, _real_root) = host();
        let (beneath, root) = host();
        assert_eq!(exercise(&mut Overlay::new(beneath, OWNER)), exercise(&mut real));
        assert_eq!(fs::read(root.path().join("old/a")).unwrap(), b"abcdef");
    }

    #[test]
    fn going_back_to_the_start_keeps_what_was_furnished() {
        let mut files = Overlay::empty(OWNER);
        files.furnish(Path::new("var/tmp"), FileType::Folder.mode(0o1777));
        files.set_position(Position::default());
        let folder = NewNode::Folder { permissions: 0o755 };
        assert_eq!(files.make(&at("var/new"), &folder), Err(Errno(EACCES)));
        files.make(&at("var/tmp/new"), &folder).unwrap();
        files.go_back(Position::default());
        assert_eq!(files.list(&at("var/tmp")), Ok(Vec::new()));
    }
}
