//! A copy-on-write view of the mounts. The program sees its own changes, and the host's folders are only read.
//!
//! Nothing is copied. A file of the host's becomes a node when the program first names it, and a change refers to
//! nodes. So renaming a large folder, or writing one byte of a large file, is one small change. This module is given
//! places within the mounts, and knows nothing of the guest's paths.

mod changes;
mod contents;
mod nodes;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use kscript_machine::errno::{EBUSY, EEXIST, EFBIG, EINVAL, EIO, EISDIR, ENAMETOOLONG, ENOENT, ENOTDIR, ENOTEMPTY};
use kscript_machine::{FileType, Position, Renaming};
use rustc_hash::FxHashMap;

use super::file_system::{Entry, Errno, FileSystem, Location, OpenMode, Outcome};
use super::folders::Folders;
use changes::{Change, Changes};
use contents::Spool;
use nodes::{NodeId, Nodes};

/// Linux allows a file this many bytes.
const MAX_SIZE: u64 = i64::MAX as u64;
/// Linux allows one name this many bytes.
const MAX_NAME: usize = 255;

/// A name in a folder, with the node that it stands for now, if any.
struct Slot {
    folder: NodeId,
    name: OsString,
    node: Option<NodeId>,
}

pub(super) struct Overlay {
    host: Folders,
    nodes: Nodes,
    changes: Changes,
    spool: Spool,
    open_files: FxHashMap<u64, NodeId>,
    /// Each change is dated with this position.
    now: Position,
}

impl Overlay {
    pub fn new(host: Folders) -> Self {
        Self {
            host,
            nodes: Nodes::default(),
            changes: Changes::default(),
            spool: Spool::default(),
            open_files: FxHashMap::default(),
            now: Position::default(),
        }
    }

    /// Looks a name up in a folder, first among the changes and then on the host.
    fn child(&mut self, folder: NodeId, name: &OsStr) -> Outcome<Option<NodeId>> {
        if !self.nodes.is_folder(folder) {
            return Err(Errno(ENOTDIR));
        }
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
        let mut node = self.nodes.of_host_file(&mut self.host, Location { mount: at.mount, path: PathBuf::new() })?;
        for name in &at.path {
            node = self.child(node, name)?.ok_or(Errno(ENOENT))?;
        }
        Ok(node)
    }

    /// Finds the last name of a location in its folder. A mount itself has no such name.
    fn slot_at(&mut self, at: &Location) -> Outcome<Slot> {
        let (folder, name) = at.path.parent().zip(at.path.file_name()).ok_or(Errno(EBUSY))?;
        let folder = self.node_at(&Location { mount: at.mount, path: folder.to_owned() })?;
        Ok(Slot { folder, name: name.to_owned(), node: self.child(folder, name)? })
    }

    fn names_in(&mut self, folder: NodeId) -> Outcome<Vec<(OsString, FileType)>> {
        if !self.nodes.is_folder(folder) {
            return Err(Errno(ENOTDIR));
        }
        let mut names = match self.nodes.origin(folder) {
            Some(origin) => self.host.list(origin)?,
            None => Vec::new(),
        };
        names.retain(|(name, _)| self.changes.name(folder, name).is_none());
        names.extend(
            self.changes.new_names(folder).map(|(name, node)| (name.clone(), self.nodes.entry(node).file_type())),
        );
        Ok(names)
    }

    fn open_file(&self, handle: u64) -> Outcome<NodeId> {
        self.open_files.get(&handle).copied().ok_or(Errno(EIO))
    }

    fn size_of(&self, file: NodeId) -> u64 {
        self.changes.contents(file).map_or(self.nodes.entry(file).size(), |contents| contents.size())
    }

    /// Fails for a node that the program could not change on the host, since the overlay must not allow more.
    fn check_writable(&self, node: NodeId) -> Outcome<()> {
        self.nodes.origin(node).map_or(Ok(()), |origin| self.host.check_writable(origin))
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
    fn set_name(&mut self, slot: Slot, node: Option<NodeId>) {
        self.changes.make(self.now, Change::Name { folder: slot.folder, name: slot.name, node });
    }

    fn create(&mut self, slot: Slot, entry: Entry) -> Outcome<NodeId> {
        self.check_writable(slot.folder)?;
        let node = self.nodes.add_new(entry);
        self.set_name(slot, Some(node));
        Ok(node)
    }

    fn change_contents(&mut self, file: NodeId, change: Change) {
        if self.changes.contents(file).is_none() {
            self.changes.make(self.now, Change::CopyUp { file, size: self.size_of(file) });
        }
        self.changes.make(self.now, change);
    }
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
    fn entry(&mut self, at: &Location) -> Outcome<Entry> {
        let node = self.node_at(at)?;
        Ok(match self.nodes.entry(node) {
            Entry::File { .. } => Entry::File { size: self.size_of(node) },
            other => other.clone(),
        })
    }

    fn list(&mut self, at: &Location) -> Outcome<Vec<(OsString, FileType)>> {
        let folder = self.node_at(at)?;
        self.names_in(folder)
    }

    fn make_folder(&mut self, at: &Location) -> Outcome<()> {
        if self.node_at(at).is_ok() {
            return Err(Errno(EEXIST));
        }
        let slot = self.slot_at(at)?;
        self.create(slot, Entry::Folder)?;
        Ok(())
    }

    fn remove(&mut self, at: &Location, is_folder: bool) -> Outcome<()> {
        let slot = self.slot_at(at)?;
        let node = slot.node.ok_or(Errno(ENOENT))?;
        self.check_writable(slot.folder)?;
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
        self.check_writable(source.folder)?;
        self.check_writable(target.folder)?;
        self.set_name(source, if how == Renaming::Exchange { target.node } else { None });
        self.set_name(target, Some(moved));
        Ok(())
    }

    fn open(&mut self, handle: u64, at: &Location, mode: OpenMode) -> Outcome<()> {
        let slot = self.slot_at(at)?;
        let file = match slot.node {
            None if mode.creates => self.create(slot, Entry::File { size: 0 })?,
            None => return Err(Errno(ENOENT)),
            Some(_) if mode.is_exclusive => return Err(Errno(EEXIST)),
            Some(file) => file,
        };
        if mode.writes {
            self.check_writable(file)?;
        }
        if mode.reads
            && let Some(origin) = self.nodes.origin(file)
        {
            self.host.open(handle, origin, OpenMode::READ_ONLY)?;
        }
        if mode.truncates {
            self.change_contents(file, Change::Resize { file, size: 0 });
        }
        self.open_files.insert(handle, file);
        Ok(())
    }

    fn close(&mut self, handle: u64) {
        self.open_files.remove(&handle);
        self.host.close(handle);
    }

    fn size(&mut self, handle: u64) -> Outcome<u64> {
        Ok(self.size_of(self.open_file(handle)?))
    }

    fn resize(&mut self, handle: u64, size: u64) -> Outcome<()> {
        let file = self.open_file(handle)?;
        check_offset(size)?;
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
        let start = offset.unwrap_or(self.size_of(file));
        check_offset(start)?;
        let end = start + bytes.len() as u64;
        if end > MAX_SIZE {
            return Err(Errno(EFBIG));
        }
        if !bytes.is_empty() {
            let spool_offset = self.spool.append(bytes)?;
            self.change_contents(file, Change::Write { file, range: start..end, spool_offset });
        }
        Ok(end)
    }

    fn set_position(&mut self, now: Position) {
        self.now = now;
    }

    fn go_back(&mut self, to: Position) {
        self.changes.go_back(to);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::folders;
    use super::*;

    /// Makes a folder that holds `old/a`, and opens it.
    fn host() -> (Folders, tempfile::TempDir) {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("old")).unwrap();
        fs::write(root.path().join("old/a"), "abcdef").unwrap();
        (Folders::new([folders::open(root.path()).unwrap()].into()), root)
    }

    fn at(path: &str) -> Location {
        Location { mount: 0, path: path.into() }
    }

    /// Makes some changes and some mistakes, and returns what each gave.
    fn exercise(files: &mut dyn FileSystem) -> Vec<String> {
        let read_write = OpenMode { reads: true, writes: true, ..OpenMode::default() };
        vec![
            format!("{:?}", files.rename(&at("old"), &at("new"), Renaming::Replace)),
            format!("{:?}", files.open(1, &at("old/a"), read_write)),
            format!("{:?}", files.open(1, &at("new/a"), read_write)),
            format!("{:?}", files.resize(1, 2)),
            format!("{:?}", files.write(1, Some(4), b"XY")),
            format!("{:?}", files.read(1, 1, 100)),
            format!("{:?}", files.make_folder(&at("new"))),
            format!("{:?}", files.remove(&at("new"), true)),
            format!("{:?}", files.rename(&at("new"), &at("new/b"), Renaming::Replace)),
            format!("{:?}", files.remove(&at("new/a"), false)),
            format!("{:?}", files.size(1)),
            format!("{:?}", files.list(&at(""))),
        ]
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_overlay_answers_as_linux_does_and_leaves_the_host_alone() {
        let (mut real, _real_root) = host();
        let (beneath, root) = host();
        assert_eq!(exercise(&mut Overlay::new(beneath)), exercise(&mut real));
        assert_eq!(fs::read(root.path().join("old/a")).unwrap(), b"abcdef");
    }
}
