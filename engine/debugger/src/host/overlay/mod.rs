//! A copy-on-write view of the mounts. The program sees its own changes, and the host's folders are only read.
//!
//! Nothing is copied. A file of the host's becomes a node when the program first names it, and a change refers to
//! nodes. So renaming a large folder, or writing one byte of a large file, is one small change.

mod changes;
mod contents;

use std::ffi::{OsStr, OsString};

use kscript_machine::errno::{EBUSY, EEXIST, EFBIG, EINVAL, EIO, EISDIR, ENAMETOOLONG, ENOENT, ENOTDIR, ENOTEMPTY};
use kscript_machine::{FileType, Position, Renaming};
use rustc_hash::FxHashMap;

use super::file_system::{Entry, Errno, FileSystem, Location, Opening, Outcome};
use super::folders::Folders;
use changes::{Change, Changes};
use contents::Spool;

/// Linux's limits on a file's size and on one name.
const MAX_SIZE: u64 = i64::MAX as u64;
const MAX_NAME: usize = 255;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct NodeId(usize);

/// A file, a folder or a link, as it was before any change.
struct Node {
    entry: Entry,
    /// Where it is on the host. It is `None` if the program made it.
    origin: Option<Location>,
}

/// A name in a folder, which may stand for nothing.
struct Slot {
    folder: NodeId,
    name: OsString,
    node: Option<NodeId>,
}

pub(super) struct Overlay {
    host: Folders,
    nodes: Vec<Node>,
    /// The nodes of the host's files, by the first location of each and by their inodes. So hard links, and mounts
    /// that overlap, share their changes.
    by_origin: FxHashMap<(usize, OsString), NodeId>,
    by_inode: FxHashMap<(u64, u64), NodeId>,
    changes: Changes,
    spool: Spool,
    open: FxHashMap<u64, NodeId>,
    now: Position,
}

impl Overlay {
    pub fn new(host: Folders) -> Self {
        Self {
            host,
            nodes: Vec::new(),
            by_origin: FxHashMap::default(),
            by_inode: FxHashMap::default(),
            changes: Changes::default(),
            spool: Spool::default(),
            open: FxHashMap::default(),
            now: Position::default(),
        }
    }

    fn add(&mut self, entry: Entry, origin: Option<Location>) -> NodeId {
        self.nodes.push(Node { entry, origin });
        NodeId(self.nodes.len() - 1)
    }

    fn host_node(&mut self, origin: Location) -> Outcome<NodeId> {
        let key = (origin.mount, origin.path.clone().into_os_string());
        if let Some(&node) = self.by_origin.get(&key) {
            return Ok(node);
        }
        let (entry, inode) = (self.host.entry(&origin)?, self.host.inode(&origin));
        let known = inode.and_then(|inode| self.by_inode.get(&inode).copied());
        let node = known.unwrap_or_else(|| self.add(entry, Some(origin)));
        self.by_inode.extend(inode.map(|inode| (inode, node)));
        self.by_origin.insert(key, node);
        Ok(node)
    }

    fn is_folder(&self, node: NodeId) -> bool {
        self.nodes[node.0].entry == Entry::Folder
    }

    fn child(&mut self, folder: NodeId, name: &OsStr) -> Outcome<Option<NodeId>> {
        if !self.is_folder(folder) {
            return Err(Errno(ENOTDIR));
        }
        if name.len() > MAX_NAME {
            return Err(Errno(ENAMETOOLONG));
        }
        if let Some(changed) = self.changes.name(folder, name) {
            return Ok(changed);
        }
        let Some(Location { mount, path }) = &self.nodes[folder.0].origin else { return Ok(None) };
        match self.host_node(Location { mount: *mount, path: path.join(name) }) {
            Err(Errno(ENOENT)) => Ok(None),
            found => found.map(Some),
        }
    }

    fn node(&mut self, at: &Location) -> Outcome<NodeId> {
        let top = self.host_node(Location { mount: at.mount, path: Default::default() })?;
        at.path.iter().try_fold(top, |folder, name| self.child(folder, name)?.ok_or(Errno(ENOENT)))
    }

    fn slot(&mut self, at: &Location) -> Outcome<Slot> {
        let (folder, name) = at.path.parent().zip(at.path.file_name()).ok_or(Errno(EBUSY))?;
        let folder = self.node(&Location { mount: at.mount, path: folder.to_owned() })?;
        Ok(Slot { folder, name: name.to_owned(), node: self.child(folder, name)? })
    }

    /// A program may change only what it could change on the host.
    fn check_writable(&self, node: NodeId) -> Outcome<()> {
        self.nodes[node.0].origin.as_ref().map_or(Ok(()), |origin| self.host.check_writable(origin))
    }

    fn fill(&mut self, Slot { folder, name, .. }: Slot, node: Option<NodeId>) {
        self.changes.make(self.now, Change::Name { folder, name, node });
    }

    fn create(&mut self, slot: Slot, entry: Entry) -> Outcome<NodeId> {
        self.check_writable(slot.folder)?;
        let node = self.add(entry, None);
        self.fill(slot, Some(node));
        Ok(node)
    }

    fn names(&mut self, folder: NodeId) -> Outcome<Vec<(OsString, FileType)>> {
        if !self.is_folder(folder) {
            return Err(Errno(ENOTDIR));
        }
        let mut names = self.nodes[folder.0].origin.as_ref().map_or(Ok(Vec::new()), |origin| self.host.list(origin))?;
        names.retain(|(name, _)| self.changes.name(folder, name).is_none());
        for (name, node) in self.changes.names(folder) {
            names.extend(node.map(|node| (name.clone(), self.nodes[node.0].entry.file_type())));
        }
        Ok(names)
    }

    /// Fails unless the node can go, for a caller that expects a folder or expects anything else.
    fn check_removable(&mut self, node: NodeId, expects_folder: bool) -> Outcome<()> {
        match (self.is_folder(node), expects_folder) {
            (true, false) => Err(Errno(EISDIR)),
            (false, true) => Err(Errno(ENOTDIR)),
            (true, true) if !self.names(node)?.is_empty() => Err(Errno(ENOTEMPTY)),
            _ => Ok(()),
        }
    }

    fn opened(&self, handle: u64) -> Outcome<NodeId> {
        self.open.get(&handle).copied().ok_or(Errno(EIO))
    }

    fn size_of(&self, file: NodeId) -> u64 {
        self.changes.contents(file).map_or(self.nodes[file.0].entry.size(), |contents| contents.size())
    }

    fn change_file(&mut self, file: NodeId, change: Change) {
        if self.changes.contents(file).is_none() {
            self.changes.make(self.now, Change::Adopt { file, size: self.size_of(file) });
        }
        self.changes.make(self.now, change);
    }
}

/// Whether one location lies beneath another.
fn is_beneath(inner: &Location, outer: &Location) -> bool {
    inner.mount == outer.mount && inner.path != outer.path && inner.path.starts_with(&outer.path)
}

impl FileSystem for Overlay {
    fn entry(&mut self, at: &Location) -> Outcome<Entry> {
        let node = self.node(at)?;
        Ok(match &self.nodes[node.0].entry {
            Entry::File { .. } => Entry::File { size: self.size_of(node) },
            other => other.clone(),
        })
    }

    fn list(&mut self, at: &Location) -> Outcome<Vec<(OsString, FileType)>> {
        self.node(at).and_then(|folder| self.names(folder))
    }

    fn make_folder(&mut self, at: &Location) -> Outcome<()> {
        if self.node(at).is_ok() {
            return Err(Errno(EEXIST));
        }
        self.slot(at).and_then(|slot| self.create(slot, Entry::Folder)).map(drop)
    }

    fn remove(&mut self, at: &Location, is_folder: bool) -> Outcome<()> {
        let slot = self.slot(at)?;
        let node = slot.node.ok_or(Errno(ENOENT))?;
        self.check_writable(slot.folder)?;
        self.check_removable(node, is_folder)?;
        self.fill(slot, None);
        Ok(())
    }

    fn rename(&mut self, from: &Location, to: &Location, how: Renaming) -> Outcome<()> {
        let (source, target) = (self.slot(from)?, self.slot(to)?);
        let moved = source.node.ok_or(Errno(ENOENT))?;
        match (how, target.node) {
            (Renaming::NoReplace, Some(_)) => return Err(Errno(EEXIST)),
            (Renaming::Exchange, None) => return Err(Errno(ENOENT)),
            _ if is_beneath(to, from) => return Err(Errno(EINVAL)),
            (Renaming::Exchange, _) if is_beneath(from, to) => return Err(Errno(EINVAL)),
            _ if is_beneath(from, to) => return Err(Errno(ENOTEMPTY)),
            (_, Some(same)) if same == moved => return Ok(()),
            (Renaming::Replace, Some(replaced)) => self.check_removable(replaced, self.is_folder(moved))?,
            _ => {}
        }
        self.check_writable(source.folder)?;
        self.check_writable(target.folder)?;
        self.fill(source, target.node.filter(|_| how == Renaming::Exchange));
        self.fill(target, Some(moved));
        Ok(())
    }

    fn open(&mut self, handle: u64, at: &Location, how: Opening) -> Outcome<()> {
        let slot = self.slot(at)?;
        let file = match slot.node {
            None if how.creates => self.create(slot, Entry::File { size: 0 })?,
            None => return Err(Errno(ENOENT)),
            Some(_) if how.is_exclusive => return Err(Errno(EEXIST)),
            Some(file) => file,
        };
        if how.writes {
            self.check_writable(file)?;
        }
        if let Some(origin) = self.nodes[file.0].origin.as_ref().filter(|_| how.reads) {
            self.host.open(handle, origin, Opening { reads: true, ..Opening::default() })?;
        }
        if how.truncates {
            self.change_file(file, Change::Resize { file, size: 0 });
        }
        self.open.insert(handle, file);
        Ok(())
    }

    fn close(&mut self, handle: u64) {
        self.open.remove(&handle);
        self.host.close(handle);
    }

    fn size(&mut self, handle: u64) -> Outcome<u64> {
        Ok(self.size_of(self.opened(handle)?))
    }

    fn resize(&mut self, handle: u64, size: u64) -> Outcome<()> {
        let file = self.opened(handle)?;
        if size > MAX_SIZE {
            return Err(Errno(EINVAL));
        }
        self.change_file(file, Change::Resize { file, size });
        Ok(())
    }

    fn read(&mut self, handle: u64, offset: u64, size: u64) -> Outcome<Vec<u8>> {
        let file = self.opened(handle)?;
        if offset > MAX_SIZE {
            return Err(Errno(EINVAL));
        }
        let is_on_host = self.nodes[file.0].origin.is_some();
        let mut from_host = |size| if is_on_host { self.host.read(handle, offset, size) } else { Ok(Vec::new()) };
        let Some(contents) = self.changes.contents(file) else { return from_host(size) };
        let mut bytes = from_host(size.min(contents.inherited().saturating_sub(offset)))?;
        bytes.resize(size.min(contents.size().saturating_sub(offset)) as usize, 0);
        contents.patch(&mut self.spool, offset, &mut bytes)?;
        Ok(bytes)
    }

    fn write(&mut self, handle: u64, offset: Option<u64>, bytes: &[u8]) -> Outcome<u64> {
        let file = self.opened(handle)?;
        let start = offset.unwrap_or(self.size_of(file));
        if start > MAX_SIZE {
            return Err(Errno(EINVAL));
        }
        let end = Some(start + bytes.len() as u64).filter(|&end| end <= MAX_SIZE).ok_or(Errno(EFBIG))?;
        if !bytes.is_empty() {
            let spooled = self.spool.append(bytes)?;
            self.change_file(file, Change::Write { file, range: start..end, spooled });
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
