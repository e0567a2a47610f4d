//! The table of open files, which POSIX calls open file descriptions, and of the pipes behind some of them. The
//! duplicates of a descriptor share one, in any process. This module does not know the descriptors.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::pipe::Pipe;
use crate::os::host::errno::{EBUSY, ENFILE, EPERM};
use crate::os::host::file::{FileType, FolderEntry};
use crate::os::host::open;
use crate::os::linux::files::kernel_tree::{Device, Node};
use crate::os::linux::result::Errno;

/// All processes together may have this many open files.
const MAX_OPEN_FILES: usize = 1 << 16;
/// All pipes and sockets together may have room for this many bytes.
const MAX_PIPE_BYTES: usize = 256 << 20;

/// Names an open file. Open files and pipes draw on one series of numbers, and none is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::os::linux::files) struct Key(pub u64);

/// One of the machine's own standard streams.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os) enum Stream {
    Input,
    Output,
    Error,
}

/// A file that the host knows by a handle.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::os) struct HostFile {
    pub handle: u64,
    pub id: u64,
    pub file_type: FileType,
    /// The absolute path at which it was opened, which follows a rename.
    pub path: Arc<[u8]>,
    /// Whether the host's other programs share the file.
    pub is_hosts: bool,
    pub is_inherited: bool,
    /// Whether it is kscript's own standard output or standard error, so that writing to it counts as printing.
    pub is_output: bool,
}

impl HostFile {
    pub fn new(handle: u64, id: u64, file_type: FileType, path: Arc<[u8]>, is_hosts: bool) -> Self {
        Self { handle, id, file_type, path, is_hosts, is_inherited: false, is_output: false }
    }

    /// Says whether reading or writing the file may have to wait.
    pub fn can_block(&self) -> bool {
        !matches!(self.file_type, FileType::File | FileType::Folder)
    }

    /// Says whether the host keeps the file's position, because it has none or shares it with other programs.
    pub fn is_stream(&self) -> bool {
        self.can_block() || self.is_inherited && self.file_type == FileType::File
    }
}

/// A file, a folder or a link under `/proc` or `/sys`.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::os) struct KernelFile {
    pub path: Arc<[u8]>,
    pub node: Node,
    /// The text as it was when the file was last read from its start.
    pub text: Option<Arc<[u8]>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os) enum SocketKind {
    Stream = 1,
    Datagrams = 2,
    Packets = 5,
}

/// One end of a pair of Unix sockets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os) struct Socket {
    pub kind: SocketKind,
    pub incoming: u64,
    pub outgoing: u64,
    /// The id of the process that made the pair. A socket that was made alone has none, and no peer.
    pub maker: Option<u32>,
}

/// What `eventfd` makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os) struct Counter {
    pub value: u64,
    pub is_semaphore: bool,
}

/// What `timerfd_create` makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os) struct Timer {
    pub clock: i32,
    /// The reading of the machine's clock at the first expiry that has not been read.
    pub due: Option<u64>,
    /// The nanoseconds between expiries, or 0 if there is only one.
    pub interval: u64,
}

impl Timer {
    /// Gives the number of expiries that have not been read, and the time of the next.
    pub fn expiries(&self, now: u64) -> (u64, Option<u64>) {
        match self.due {
            Some(due) if due <= now && self.interval == 0 => (1, None),
            Some(due) if due <= now => {
                let count = (now - due) / self.interval + 1;
                (count, Some(due.saturating_add(count.saturating_mul(self.interval))))
            }
            later => (0, later),
        }
    }
}

/// What an `epoll` instance watches a file for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os) struct Interest {
    /// The events, with the flags such as `EPOLLET` in the upper bits.
    pub events: u32,
    pub data: u64,
    /// The events that were last reported, with the file's count of changes at that time.
    pub reported: Option<(u16, u64)>,
    /// When it was added or last reported, so that each file gets its turn.
    pub turn: u64,
}

/// What lies behind an open file.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::os) enum FileKind {
    Stream(Stream),
    Host(HostFile),
    Kernel(KernelFile),
    Device(Device),
    /// A file that reads as these bytes.
    Fixed(&'static [u8]),
    /// The open file's flags say which ends of the pipe it is. A FIFO also has a name among the host's files.
    Pipe {
        pipe: u64,
        fifo: Option<HostFile>,
    },
    Socket(Socket),
    Counter(Counter),
    Timer(Timer),
    /// The interests are keyed by the number of an open file and by the descriptor that it was added under.
    Epoll(Arc<BTreeMap<(u64, u32), Interest>>),
}

impl FileKind {
    pub(in crate::os::linux::files) fn host(&self) -> Option<&HostFile> {
        match self {
            Self::Host(file) => Some(file),
            Self::Pipe { fifo, .. } => fifo.as_ref(),
            _ => None,
        }
    }

    /// Gives the pipe that the file would read from, and the one that it would write to.
    pub(in crate::os::linux::files) fn pipes(&self) -> [Option<u64>; 2] {
        match *self {
            Self::Pipe { pipe, .. } => [Some(pipe); 2],
            Self::Socket(Socket { incoming, outgoing, .. }) => [Some(incoming), Some(outgoing)],
            _ => [None; 2],
        }
    }
}

#[derive(Clone, PartialEq)]
pub(in crate::os::linux::files) struct OpenFile {
    pub kind: FileKind,
    pub flags: u32,
    /// The place of the next read or write. It counts bytes or, in a folder, entries.
    pub position: u64,
    /// A folder's entries as they were when it was read from its start, so that removing one skips no other.
    pub listing: Option<Arc<[FolderEntry]>>,
    /// This counts the reads and writes of a file that is no pipe, for `epoll` to see an edge by.
    pub changes: u64,
    references: u32,
}

impl OpenFile {
    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    pub fn is_readable(&self) -> bool {
        matches!(self.flags & open::ACCESS, open::READ_ONLY | open::READ_WRITE) && !self.has(open::PATH)
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.flags & open::ACCESS, open::WRITE_ONLY | open::READ_WRITE)
    }

    pub fn is_last_reference(&self) -> bool {
        self.references == 1
    }

    /// Gives the absolute path of a folder.
    pub fn folder_path(&self) -> Option<&Arc<[u8]>> {
        match &self.kind {
            FileKind::Host(HostFile { file_type: FileType::Folder, path, .. })
            | FileKind::Kernel(KernelFile { node: Node::Folder, path, .. }) => Some(path),
            _ => None,
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(in crate::os::linux::files) struct OpenFiles {
    files: BTreeMap<Key, Arc<OpenFile>>,
    pipes: BTreeMap<u64, Arc<Pipe>>,
    /// The pipe of each FIFO that is open, by the FIFO's id.
    fifos: BTreeMap<u64, u64>,
    /// The sum of the pipes' capacities.
    pipe_bytes: usize,
    last_number: u64,
}

impl Index<Key> for OpenFiles {
    type Output = OpenFile;

    fn index(&self, key: Key) -> &OpenFile {
        &self.files[&key]
    }
}

impl IndexMut<Key> for OpenFiles {
    fn index_mut(&mut self, key: Key) -> &mut OpenFile {
        Arc::make_mut(self.files.get_mut(&key).expect("a descriptor keeps its file open"))
    }
}

impl OpenFiles {
    /// Gives a number that is larger than any before it.
    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub fn is_open(&self, key: Key) -> bool {
        self.files.contains_key(&key)
    }

    /// Fails unless two more files can be opened, as a pipe needs.
    pub fn check_room(&self) -> Result<(), Errno> {
        if self.files.len() + 2 <= MAX_OPEN_FILES { Ok(()) } else { Err(Errno(ENFILE)) }
    }

    /// Opens a file, for one descriptor to refer to.
    pub fn add(&mut self, kind: FileKind, flags: u32) -> Key {
        let key = Key(self.next_number());
        let file = OpenFile { kind, flags, position: 0, listing: None, changes: 0, references: 1 };
        self.count_ends(&file, 1);
        self.files.insert(key, file.into());
        key
    }

    pub fn retain(&mut self, key: Key) {
        self[key].references += 1;
    }

    /// Notes that one descriptor fewer refers to a file, and gives the file if that has closed it.
    pub fn release(&mut self, key: Key) -> Option<OpenFile> {
        if !self[key].is_last_reference() {
            self[key].references -= 1;
            return None;
        }
        let file = Arc::unwrap_or_clone(self.files.remove(&key)?);
        self.count_ends(&file, -1);
        for number in file.kind.pipes().into_iter().flatten() {
            if let Some(unused) = self.pipes.extract_if(number..=number, |_, pipe| pipe.is_unused()).next() {
                self.pipe_bytes -= unused.1.capacity();
                self.fifos.retain(|_, pipe| *pipe != number);
            }
        }
        Some(file)
    }

    pub fn has_pipe(&self, number: u64) -> bool {
        self.pipes.contains_key(&number)
    }

    fn count_ends(&mut self, file: &OpenFile, change: i32) {
        if let [Some(incoming), Some(outgoing)] = file.kind.pipes() {
            self.pipe_mut(incoming).count_end(change, file.is_readable(), false);
            self.pipe_mut(outgoing).count_end(change, false, file.is_writable());
        }
    }

    /// Gives a number that all openings of one file share.
    pub fn identity(&self, key: Key) -> u64 {
        /// The host's ids never reach these bits.
        const NOT_HOSTS: u64 = 1 << 61;
        const KERNELS: u64 = 1 << 60;
        match &self[key].kind {
            FileKind::Host(file) | FileKind::Pipe { fifo: Some(file), .. } => file.id,
            FileKind::Pipe { pipe, .. } => NOT_HOSTS | pipe,
            FileKind::Kernel(file) => KERNELS | Node::inode(&file.path),
            FileKind::Device(device) => KERNELS | Node::inode(device.path()),
            _ => NOT_HOSTS | key.0,
        }
    }

    /// Changes the paths of the host's files, after a rename. `moved` gives the new form of one that has changed.
    pub fn follow_rename(&mut self, moved: impl Fn(&[u8]) -> Option<Arc<[u8]>>) {
        for file in self.files.values_mut() {
            if let Some(new) = file.kind.host().and_then(|file| moved(&file.path))
                && let FileKind::Host(file) | FileKind::Pipe { fifo: Some(file), .. } = &mut Arc::make_mut(file).kind
            {
                file.path = new;
            }
        }
    }
}

/// These methods reach the pipes.
impl OpenFiles {
    /// Fails unless pipes with room for this many more bytes can be made.
    pub fn check_pipe_room(&self, bytes: usize) -> Result<(), Errno> {
        if self.pipe_bytes + bytes <= MAX_PIPE_BYTES { Ok(()) } else { Err(Errno(ENFILE)) }
    }

    /// Adds a pipe, of which the caller must open an end at once.
    pub fn add_pipe(&mut self, pipe: Pipe) -> u64 {
        let number = self.next_number();
        self.pipe_bytes += pipe.capacity();
        self.pipes.insert(number, pipe.into());
        number
    }

    /// Gives the pipe of the FIFO with this id, if any end of it is open.
    pub fn fifo(&self, id: u64) -> Option<u64> {
        self.fifos.get(&id).copied()
    }

    /// Adds the pipe of a FIFO, of which the caller must open an end at once.
    pub fn add_fifo(&mut self, id: u64) -> u64 {
        let pipe = self.add_pipe(Pipe::new(Pipe::DEFAULT_CAPACITY, false));
        self.fifos.insert(id, pipe);
        pipe
    }

    pub fn pipe(&self, number: u64) -> &Pipe {
        &self.pipes[&number]
    }

    pub fn pipe_mut(&mut self, number: u64) -> &mut Pipe {
        Arc::make_mut(self.pipes.get_mut(&number).expect("an open end keeps its pipe"))
    }

    /// Serves `F_SETPIPE_SZ`, which rounds up to a power of two and gives the new capacity.
    pub fn resize_pipe(&mut self, number: u64, wanted: u32) -> Result<u64, Errno> {
        let capacity = (wanted as usize).max(super::PIPE_BUF).next_power_of_two();
        let others = self.pipe_bytes - self.pipe(number).capacity();
        if capacity > Pipe::MAX_CAPACITY || others + capacity > MAX_PIPE_BYTES {
            return Err(Errno(EPERM));
        }
        if capacity < self.pipe(number).held() {
            return Err(Errno(EBUSY));
        }
        self.pipe_mut(number).set_capacity(capacity);
        self.pipe_bytes = others + capacity;
        Ok(capacity as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipe_ends_with_its_last_writer_and_its_room_comes_back_with_its_last_end() {
        let mut files = OpenFiles::default();
        let pipe = files.add_pipe(Pipe::new(MAX_PIPE_BYTES, false));
        let [reader, writer] =
            [open::READ_ONLY, open::WRITE_ONLY].map(|end| files.add(FileKind::Pipe { pipe, fifo: None }, end));
        let named = files.add(FileKind::Pipe { pipe, fifo: None }, open::PATH);
        files.retain(writer);
        assert!(files.release(writer).is_none() && !files.pipe(pipe).is_ended());
        assert!(files.release(writer).is_some() && files.pipe(pipe).is_ended());
        files.release(reader);
        assert_eq!(files.check_pipe_room(1), Err(Errno(ENFILE)));
        files.release(named);
        assert_eq!(files.check_pipe_room(MAX_PIPE_BYTES), Ok(()));
    }

    #[test]
    fn a_timer_counts_every_interval_that_has_passed() {
        let timer = Timer { clock: 1, due: Some(100), interval: 30 };
        assert_eq!([99, 100, 161].map(|now| timer.expiries(now)), [(0, Some(100)), (1, Some(130)), (3, Some(190))]);
        assert_eq!(Timer { interval: 0, ..timer }.expiries(500), (1, None));
    }
}
