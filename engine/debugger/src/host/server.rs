//! Carries out the machine's requests on files, by handing each to the namespace or to the tree that holds the file. It
//! knows nothing of the log, or of how the user is told anything.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kscript_machine::errno::{EACCES, EINVAL, EISDIR, ELOOP, ENOTTY, EROFS, ESPIPE};
use kscript_machine::file::{FileType, FolderEntry, Opening, Source, Status, Target, events, permission};
use kscript_machine::{FileContents, FileRequest, InheritedFile, Position, open};
use rustc_hash::FxHashMap;

use super::errno::{Errno, Outcome};
use super::open::handles::{Handles, OpenFile, Released, TEMPORARY};
use super::open::identities::Identities;
use super::open::inherited::Inherited;
use super::open::locks::Locks;
use super::open::mapped::MappedFiles;
use super::open::stdin::Input;
use super::open::{streams, terminal};
use super::paths::{Failure, GuestPath, Lookup, Namespace, OpenFlags, Refusal};
use super::reply::Reply;
use super::trees::{Creation, Location, MAX_SPOOL, OpenMode, Owner, Subject, Tree, name_of};
use crate::target::Interrupt;

/// A script may read a file of this many bytes at once.
const MAX_WHOLE_FILE: u64 = 2 << 30;
/// The device that all files seem to be on, unless the program has the whole host.
const PLAIN_DEVICE: u64 = 1;
const TMPFS_MAGIC: u64 = 0x0102_1994;

/// The file that a request names.
struct Named {
    tree: Tree,
    at: Option<Location>,
    handle: Option<u64>,
    path: PathBuf,
}

impl Named {
    fn subject(&self) -> Subject<'_> {
        match (self.handle, &self.at) {
            (None, Some(at)) => Subject::At(at),
            (handle, _) => Subject::Handle(handle.unwrap_or(TEMPORARY)),
        }
    }
}

pub(super) struct Server {
    namespace: Namespace,
    input: Input,
    handles: Handles,
    identities: Identities,
    mapped: MappedFiles,
    locks: Locks,
    /// The descriptors that kscript inherited, by the handles that stand for them.
    inherited: FxHashMap<u64, Inherited>,
    /// Whether the program has kscript's own descriptors. It then stands in for QEMU, among programs that wait for it.
    has_real_streams: bool,
    /// Every file seems to belong to this owner, and to have nothing else of the host's but its size and permissions.
    /// With no owner here, files are described as they are.
    disguise: Option<Owner>,
    /// The position of the request that is being served. Before the run there is none.
    now: Option<Position>,
}

impl Server {
    pub fn new(namespace: Namespace, input: Input, disguise: Option<Owner>) -> Self {
        Self {
            namespace,
            input,
            handles: Handles::default(),
            identities: Identities::default(),
            mapped: MappedFiles::default(),
            locks: Locks::default(),
            inherited: FxHashMap::default(),
            has_real_streams: false,
            disguise,
            now: None,
        }
    }

    /// Hands the program the descriptors that kscript inherited.
    pub fn inherit_descriptors(&mut self) -> Vec<InheritedFile> {
        self.has_real_streams = true;
        Inherited::all().into_iter().filter_map(|(inherited, file)| self.inherit(inherited, file).ok()).collect()
    }

    fn inherit(&mut self, inherited: Inherited, file: File) -> Outcome<InheritedFile> {
        use rustix::fs::OFlags;
        let own = rustix::fs::fcntl_getfl(&file)?;
        let others = [(OFlags::APPEND, open::APPEND), (OFlags::NONBLOCK, open::NON_BLOCKING)];
        let flags = others.iter().filter(|(flag, _)| own.contains(*flag)).map(|(_, bit)| bit).sum::<u32>();
        let flags = flags | own.bits() & open::ACCESS;
        let path = name_of(&file).unwrap_or_default();
        let handle = self.handles.next_handle();
        self.namespace.trees().inherit(handle, file);
        let mode = OpenFlags { bits: flags, permissions: 0 }.mode();
        let status = self.register(Tree::Inherited, None, GuestPath::new(&path).as_path(), mode)?;
        let fd = inherited.number();
        self.inherited.insert(handle, inherited);
        Ok(InheritedFile { fd, handle, id: status.id, flags, mode: status.mode, path })
    }

    pub fn take_refusal(&mut self) -> Option<Refusal> {
        self.namespace.take_refusal()
    }

    pub fn copy_on_write(&mut self) {
        self.abandon_locks();
        self.namespace.trees().copy_on_write(self.handles.mounted_files());
    }

    pub fn begin_launch(&mut self) {
        let released = self.handles.begin_launch();
        self.close_on_host(released);
    }

    pub fn go_back(&mut self, to: Position) {
        // The host's locks could otherwise keep the program waiting for one that it took in the dropped future.
        self.abandon_locks();
        let released = self.handles.go_back(to);
        self.close_on_host(released);
        self.namespace.trees().go_back(to);
        self.identities.go_back(to);
        self.mapped.go_back();
    }

    /// Reads the regular file at an absolute path, outside any request. It gets no id, since that would change the
    /// numbers that the program sees.
    pub fn read_whole(&mut self, path: &[u8]) -> io::Result<Vec<u8>> {
        let (found, status) = self.namespace.look_up(GuestPath::new(path), true).map_err(|failure| match failure {
            Failure::Errno(errno) => errno.into(),
            Failure::InKernel(_) => io::Error::other("it exists only within the simulated kernel"),
        })?;
        if status.file_type() != FileType::File {
            return Err(io::Error::other("it is not a regular file"));
        }
        if status.size > MAX_WHOLE_FILE {
            return Err(io::Error::other("it is larger than the limit of 2 GiB"));
        }
        let files = self.namespace.trees().get(found.tree);
        files.open(TEMPORARY, Subject::At(&found.at), OpenMode::READ_ONLY)?;
        let bytes = files.read(TEMPORARY, 0, MAX_WHOLE_FILE);
        files.close(TEMPORARY);
        Ok(bytes?)
    }

    /// Serves a request that the program makes at position `now`. It gives `None` if a wait is interrupted.
    pub fn serve(&mut self, request: &FileRequest, now: Position, interrupt: &Interrupt) -> Lookup<Option<Reply>> {
        self.now = Some(now);
        self.namespace.trees().set_position(now);
        let mut reply = Reply::default();
        match request {
            FileRequest::Input { offset, size } => {
                reply.bytes = self.input.read(*offset, *size).map_err(Errno::from)?
            }
            FileRequest::Open { target, flags, permissions } => {
                reply = self.open(target, OpenFlags { bits: *flags, permissions: *permissions })?;
            }
            FileRequest::OpenPrivate => reply = self.open_private()?,
            FileRequest::Duplicate(old) => {
                let file = self.handles.get(*old)?.clone();
                self.namespace.trees().get(file.tree).duplicate(self.handles.next_handle(), *old)?;
                reply.value = self.handles.add(file, self.now);
            }
            FileRequest::Close(handle) => self.close(*handle, now),
            FileRequest::Read { handle, offset, size } => reply.bytes = self.read(*handle, *offset, *size)?,
            FileRequest::Write { handle, offset, bytes } => reply.value = self.write(*handle, *offset, bytes)?,
            FileRequest::WriteBack { handle, pieces } => {
                for (offset, bytes) in pieces {
                    // A page stays dirty while the run is stopped, and may be written back at many stops.
                    if self.read(*handle, Some(*offset), bytes.len() as u64)? != *bytes {
                        self.write(*handle, Some(*offset), bytes)?;
                    }
                }
            }
            FileRequest::Send { handle, bytes, waits } => {
                self.before_change(*handle, 0..u64::MAX)?;
                let file_type = self.handles.get(*handle)?.file_type;
                reply.value = streams::send(self.host_file(*handle, ESPIPE)?, file_type, bytes, *waits, interrupt)?;
            }
            FileRequest::Seek { handle, offset, whence } => {
                reply.value = streams::seek(self.host_file(*handle, ESPIPE)?, *offset, *whence)?;
            }
            FileRequest::Truncate { handle, size } => {
                let tree = self.before_change(*handle, *size..u64::MAX)?;
                self.namespace.trees().get(tree).resize(*handle, *size)?;
            }
            FileRequest::Sync(handle) => {
                self.shared_file(*handle)?.map_or(Ok(()), |(file, _)| file.sync_all()).map_err(Errno::from)?;
            }
            FileRequest::Poll { sources, timeout } => {
                return Ok(self.poll(sources, timeout.map(Duration::from_nanos), interrupt).map(Reply::bytes));
            }
            FileRequest::Control { handle, control } => {
                reply.bytes = terminal::control(self.host_file(*handle, ENOTTY)?, control)?;
            }
            FileRequest::LockFile { handle, kind } => {
                if let Some((file, locks)) = self.shared_file(*handle)? {
                    locks.lock_file(*handle, file, *kind)?;
                }
            }
            FileRequest::UnlockFile(handle) => self.unlock_file(*handle),
            FileRequest::LockRange { handle, kind, bytes, tests } => {
                let id = self.handles.get(*handle)?.id;
                match self.shared_file(*handle)? {
                    Some((file, locks)) if *tests => {
                        let found = locks.test_range(id, file, *kind, bytes)?;
                        reply.bytes = found.into_iter().flatten().flat_map(u64::to_le_bytes).collect();
                    }
                    Some((file, locks)) => locks.lock_range(id, file, *kind, bytes)?,
                    None => {}
                }
            }
            FileRequest::UnlockRange { id, bytes } => self.locks.unlock_range(*id, bytes),
            FileRequest::Describe(target) => {
                let named = self.find(target)?;
                reply = self.describe(&named)?;
            }
            FileRequest::DescribeFileSystem(target) => reply = self.describe_file_system(target)?,
            FileRequest::Access { target, permissions } => self.access(target, *permissions)?,
            FileRequest::Change { target, attribute } => {
                let named = self.find(target)?;
                self.namespace.change(named.tree, named.subject(), &named.path, *attribute)?;
                reply = self.describe(&named)?;
            }
            FileRequest::ReadLink(target) => {
                let named = self.find(target)?;
                reply.bytes = self.namespace.trees().get(named.tree).read_link(named.subject())?;
            }
            FileRequest::List(path) => reply.bytes = self.list(path)?,
            FileRequest::Make { path, node } => {
                let (found, status) = self.namespace.make(GuestPath::new(path), node)?;
                self.identities.of_new_file((status.device, status.inode), self.now);
                reply.bytes = self.present(found.tree, status).encode(found.path.as_os_str().as_bytes());
            }
            FileRequest::HardLink { from, to } => {
                let named = self.find(from)?;
                self.namespace.hard_link(named.tree, named.subject(), GuestPath::new(to))?;
            }
            FileRequest::Remove { path, is_folder } => self.namespace.remove(GuestPath::new(path), *is_folder)?,
            FileRequest::Rename { from, to, how } => {
                let paths = self.namespace.rename(GuestPath::new(from), GuestPath::new(to), *how)?;
                reply.bytes = paths.map(|path| path.into_os_string().into_vec()).join(&0);
            }
            FileRequest::Map(handle) => reply = self.load(&Target::Handle(*handle))?,
            FileRequest::Load(target) => reply = self.load(target)?,
        }
        Ok(Some(reply))
    }
}

/// These methods find and describe files.
impl Server {
    fn find(&mut self, target: &Target) -> Lookup<Named> {
        Ok(match *target {
            Target::Handle(handle) => {
                let OpenFile { tree, at, path, .. } = self.handles.get(handle)?.clone();
                Named { tree, at, handle: Some(handle), path }
            }
            Target::Path { ref path, follows } => {
                let (found, _) = self.namespace.look_up(GuestPath::new(path), follows)?;
                Named { tree: found.tree, at: Some(found.at), handle: None, path: found.path }
            }
        })
    }

    /// Gives a file its id, and hides what the program must not learn of the host.
    fn present(&mut self, tree: Tree, status: Status) -> Status {
        let id = self.identities.of((status.device, status.inode), self.now);
        let Some(Owner { user, group }) = self.disguise else { return Status { id, ..status } };
        let (size, links) = if status.file_type() == FileType::Folder { (0, 1) } else { (status.size, status.links) };
        let (user, group) = if tree == Tree::Private { (status.user, status.group) } else { (user, group) };
        Status { id, device: PLAIN_DEVICE, inode: id, links, user, group, ..Status::plain(status.mode, size) }
    }

    fn describe(&mut self, named: &Named) -> Outcome<Reply> {
        let status = self.namespace.trees().get(named.tree).status(named.subject())?;
        Ok(Reply::bytes(self.present(named.tree, status).encode(named.path.as_os_str().as_bytes())))
    }

    fn describe_file_system(&mut self, target: &Target) -> Lookup<Reply> {
        const BLOCK: u64 = 4096;
        const FILES: u64 = 1 << 24;
        const NAME_MAX: u64 = 255;
        let named = self.find(target)?;
        let (blocks, flags) = (MAX_SPOOL / BLOCK, u64::from(named.tree == Tree::ReadOnly));
        let mut fields = [TMPFS_MAGIC, BLOCK, blocks, blocks, blocks, FILES, FILES, 0, NAME_MAX, BLOCK, flags];
        if self.disguise.is_none() {
            let trees = self.namespace.trees();
            trees.get(named.tree).open(TEMPORARY, named.subject(), OpenMode::default())?;
            let real = trees
                .host_file(named.tree, TEMPORARY)
                .map(|file| (rustix::fs::fstatfs(file), rustix::fs::fstatvfs(file)));
            trees.get(named.tree).close(TEMPORARY);
            if let Some((Ok(system), Ok(real))) = real {
                let counts = [real.f_blocks, real.f_bfree, real.f_bavail, real.f_files, real.f_ffree];
                fields[..2].copy_from_slice(&[system.f_type as u64, real.f_bsize]);
                fields[2..7].copy_from_slice(&counts);
                fields[7..].copy_from_slice(&[real.f_fsid, real.f_namemax, real.f_frsize, real.f_flag.bits() | flags]);
            }
        }
        Ok(Reply::bytes(fields.map(u64::to_le_bytes).concat()))
    }

    fn access(&mut self, target: &Target, permissions: u32) -> Lookup<()> {
        let named = self.find(target)?;
        if named.tree == Tree::ReadOnly && permissions & permission::WRITE != 0 {
            return Err(Errno(EROFS).into());
        }
        if permissions != 0 {
            self.namespace.trees().get(named.tree).access(named.subject(), permissions)?;
        }
        Ok(())
    }

    fn list(&mut self, path: &[u8]) -> Lookup<Vec<u8>> {
        let listed =
            self.namespace.list(GuestPath::new(path))?.into_iter().map(|(device, entry)| match self.disguise {
                Some(_) => FolderEntry { inode: self.identities.of((device, entry.inode), self.now), ..entry },
                None => entry,
            });
        Ok(FolderEntry::encode(&listed.collect::<Vec<_>>()))
    }

    fn load(&mut self, target: &Target) -> Lookup<Reply> {
        let named = self.find(target).inspect_err(|failure| {
            if let Target::Path { path, .. } = target {
                self.namespace.note_outside(GuestPath::new(path), failure, false);
            }
        })?;
        let status = self.namespace.trees().get(named.tree).status(named.subject())?;
        if status.file_type() != FileType::File {
            return Err(Errno(if status.file_type() == FileType::Link { ELOOP } else { EACCES }).into());
        }
        let id = self.present(named.tree, status).id;
        let contents = self.contents(&named, &Status { id, ..status });
        Ok(Reply { file: Some(contents?), ..self.describe(&named)? })
    }

    /// Gives the contents of a regular file, which is opened for the purpose unless it is open for reading.
    fn contents(&mut self, named: &Named, status: &Status) -> Outcome<FileContents> {
        let host_path = named.at.as_ref().and_then(|at| self.namespace.host_path(named.tree, at));
        let readable = named.handle.filter(|&handle| self.handles.get(handle).is_ok_and(|file| file.mode.reads));
        let files = self.namespace.trees().get(named.tree);
        if readable.is_none() {
            files.open(TEMPORARY, named.subject(), OpenMode::READ_ONLY)?;
        }
        let contents = self.mapped.contents(files, readable.unwrap_or(TEMPORARY), status, host_path);
        files.close(TEMPORARY);
        contents
    }
}

/// These methods open, use and close files.
impl Server {
    fn open(&mut self, target: &Target, flags: OpenFlags) -> Lookup<Reply> {
        let (named, mode, old) = match *target {
            Target::Path { ref path, follows } => {
                let (found, mode) = self.namespace.plan_opening(GuestPath::new(path), follows, flags)?;
                (
                    Named { tree: found.tree, at: Some(found.at), handle: None, path: found.path },
                    mode,
                    found.status.ok(),
                )
            }
            Target::Handle(_) => {
                let named = self.find(target)?;
                let status = self.namespace.trees().get(named.tree).status(named.subject())?;
                self.namespace.check_opening(named.tree, &status, flags.mode(), &named.path)?;
                (named, flags.mode(), Some(status))
            }
        };
        if let Some(old) = old.filter(|old| mode.truncates && old.file_type() == FileType::File) {
            let id = self.present(named.tree, old).id;
            self.mapped.before_change(id, 0..u64::MAX, self.namespace.trees().is_written_through(named.tree));
        }
        let handle = self.handles.next_handle();
        self.namespace.trees().get(named.tree).open(handle, named.subject(), mode)?;
        let at = named.at.filter(|_| !matches!(mode.creation, Some(Creation::Unnamed { .. })));
        let status = self.register(named.tree, at, &named.path, mode)?;
        Ok(self.opened(named.tree, status, &named.path, mode))
    }

    fn open_private(&mut self) -> Outcome<Reply> {
        let creation = Some(Creation::Unnamed { permissions: 0o777, is_exclusive: true });
        let mode = OpenMode { reads: true, writes: true, creation, ..OpenMode::default() };
        self.namespace.trees().open_private(self.handles.next_handle())?;
        let status = self.register(Tree::Private, None, Path::new(""), mode)?;
        Ok(self.opened(Tree::Private, status, Path::new(""), mode))
    }

    /// Makes the reply for the file that was registered last.
    fn opened(&mut self, tree: Tree, status: Status, path: &Path, mode: OpenMode) -> Reply {
        let is_hosts = self.namespace.trees().is_written_through(tree);
        let handle = self.handles.next_handle() - 1;
        let value = Opening { handle, is_new: mode.creation.is_some(), is_hosts }.encode();
        Reply { value, ..Reply::bytes(status.encode(path.as_os_str().as_bytes())) }
    }

    /// Enters the file that a tree has just opened under the next handle in the table, and describes it.
    fn register(&mut self, tree: Tree, at: Option<Location>, path: &Path, mode: OpenMode) -> Outcome<Status> {
        let status = self.namespace.trees().get(tree).status(Subject::Handle(self.handles.next_handle()))?;
        if mode.creation.is_some() {
            self.identities.of_new_file((status.device, status.inode), self.now);
        }
        let status = self.present(tree, status);
        let file = OpenFile { tree, at, path: path.to_owned(), mode, id: status.id, file_type: status.file_type() };
        self.handles.add(file, self.now);
        Ok(status)
    }

    fn close(&mut self, handle: u64, now: Position) {
        let Ok(file) = self.handles.get(handle) else { return };
        let is_awaited = self.has_real_streams || !matches!(file.file_type, FileType::File | FileType::Folder);
        let released = if is_awaited && self.namespace.trees().is_written_through(file.tree) {
            self.handles.close_now(handle)
        } else {
            self.handles.close(handle, now)
        };
        self.close_on_host(released);
    }

    fn close_on_host(&mut self, released: Released) {
        for (handle, tree) in released {
            self.namespace.trees().get(tree).close(handle);
            if let Some(inherited) = self.inherited.remove(&handle) {
                inherited.release();
            }
        }
    }

    /// Gives the host's own file behind a handle, or fails with `errno` if there is none.
    fn host_file(&mut self, handle: u64, errno: i64) -> Outcome<&File> {
        let tree = self.handles.get(handle)?.tree;
        self.namespace.trees().host_file(tree, handle).ok_or(Errno(errno))
    }

    /// Gives the host's file behind a handle if other programs see what this one does to it, with the locks on such.
    fn shared_file(&mut self, handle: u64) -> Outcome<Option<(&File, &mut Locks)>> {
        let tree = self.handles.get(handle)?.tree;
        let trees = &*self.namespace.trees();
        Ok(trees.host_file(tree, handle).filter(|_| trees.is_written_through(tree)).map(|file| (file, &mut self.locks)))
    }

    fn unlock_file(&mut self, handle: u64) {
        if let Ok(Some((file, locks))) = self.shared_file(handle) {
            locks.unlock_file(handle, file);
        }
    }

    fn abandon_locks(&mut self) {
        for handle in self.locks.abandon() {
            self.unlock_file(handle);
        }
    }

    fn read(&mut self, handle: u64, offset: Option<u64>, size: u64) -> Outcome<Vec<u8>> {
        let &OpenFile { tree, file_type, .. } = self.handles.get(handle)?;
        match offset {
            _ if file_type == FileType::Folder => Err(Errno(EISDIR)),
            Some(offset) => self.namespace.trees().get(tree).read(handle, offset, size),
            None => streams::read(self.host_file(handle, EINVAL)?, file_type, size),
        }
    }

    fn write(&mut self, handle: u64, offset: Option<u64>, bytes: &[u8]) -> Outcome<u64> {
        let start = offset.unwrap_or(u64::MAX);
        let tree = self.before_change(handle, start..start.saturating_add(bytes.len() as u64))?;
        self.namespace.trees().get(tree).write(handle, offset, bytes)
    }

    /// Prepares for a change to some bytes of an open file, and gives its tree.
    fn before_change(&mut self, handle: u64, bytes: std::ops::Range<u64>) -> Outcome<Tree> {
        let &OpenFile { tree, id, mode, .. } = self.handles.get(handle)?;
        if !mode.writes {
            return Err(Errno(EACCES));
        }
        self.mapped.before_change(id, bytes, self.namespace.trees().is_written_through(tree));
        Ok(tree)
    }

    /// Gives two bytes of events for each source, or `None` if the wait is interrupted.
    fn poll(&mut self, sources: &[(Source, u16)], timeout: Option<Duration>, interrupt: &Interrupt) -> Option<Vec<u8>> {
        let (stdin, trees) = (io::stdin(), &*self.namespace.trees());
        let descriptor = |source| match source {
            Source::Input(offset) => self.input.needs_more(offset).then(|| stdin.as_fd()).ok_or(events::READABLE),
            Source::Handle(handle) => {
                let file = self.handles.get(handle).ok().and_then(|file| trees.host_file(file.tree, handle));
                file.map(File::as_fd).ok_or(events::ERROR)
            }
        };
        let found: Vec<_> = sources.iter().map(|&(source, events)| descriptor(source).map(|fd| (fd, events))).collect();
        let asked: Vec<_> = found.iter().flatten().copied().collect();
        let timeout = if asked.len() < found.len() { Some(Duration::ZERO) } else { timeout };
        let mut polled = match streams::poll(&asked, timeout, interrupt) {
            Some(polled) => polled.into_iter(),
            // The interrupt is then a signal for the program, whose call must end so that it can take it.
            None if self.has_real_streams => Vec::new().into_iter(),
            None => return None,
        };
        let events = found.iter().map(|found| found.map_or_else(|known| known, |_| polled.next().unwrap_or(0)));
        Some(events.flat_map(u16::to_le_bytes).collect())
    }
}
