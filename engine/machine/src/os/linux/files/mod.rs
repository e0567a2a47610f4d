//! The files of every process. [`Files`] holds the state, and the system calls are functions in `calls`.
//!
//! A call is served again from its start after each answer from the host, and after it has blocked. So each one asks
//! before it changes anything that a second attempt would read. Closing a file never waits for the host.
//!
//! | Part | Job |
//! |---|---|
//! | `state` | Descriptor tables, open files, pipes, locks and times. None of it asks the host anything. |
//! | `kernel_tree` | What lies under `/proc`, `/sys` and `/dev` |
//! | `kernel_paths`, `resolve` | Follow a path through that tree, and between it and the host's |
//! | `readiness` | Says which files are ready, and how to wait for the others |
//! | `calls` | The system calls |

pub(in crate::os) mod calls;
mod host;
mod kernel_paths;
mod kernel_tree;
mod readiness;
mod resolve;
mod state;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(in crate::os) use calls::programs::Mappable;
pub(in crate::os) use calls::transfer::Buffer;
pub(in crate::os) use host::{ask_host, close_on_host};
pub(super) use kernel_tree::{Report, ReportKind};
pub(in crate::os) use resolve::{AT_FDCWD, PathAt};
pub(in crate::os) use state::{FileKind, Stream};

use super::result::{Errno, SysResult, fail};
use super::system_info::SystemInfo;
use crate::base::{CoreId, Inheritance, ProcessId, Random};
use crate::os::Channel;
use crate::os::context::Context;
use crate::os::host::errno::{EBADF, EMFILE};
use crate::os::host::file::FileType;
use crate::os::host::{FileRequest, Happening, Message, open};
use crate::os::limits::RLIMIT_NOFILE;
use host::notify;
use state::{Descriptor, Descriptors, Holder, HostFile, Key, Locks, OpenFiles, Times};

/// Every descriptor is less than this, whatever a process sets its own limit to.
pub(super) const MAX_OPEN: u64 = 4096;

/// What each process has of its own.
#[derive(Clone, Default, PartialEq)]
struct ProcessFiles {
    descriptors: Descriptors,
    /// The absolute path of the working directory, with no links.
    directory: Arc<[u8]>,
    umask: u32,
    /// The absolute path of the executable.
    program: Arc<[u8]>,
    /// The process's id, once it has locked a range of a file.
    locking_pid: Option<u32>,
}

/// The open files of the whole system, and each process's descriptors and working directory.
#[derive(Clone, PartialEq)]
pub(in crate::os) struct Files {
    processes: BTreeMap<ProcessId, Arc<ProcessFiles>>,
    open: OpenFiles,
    locks: Locks,
    times: Times,
    /// The seals of each file that `memfd_create` has made, by its id.
    seals: Arc<BTreeMap<u64, u32>>,
    /// The deadline of each core's last call that had a timeout. Its wait may end earlier, to look at the host again.
    deadlines: BTreeMap<CoreId, u64>,
    /// How many bytes of the machine's own standard input have been read, through any descriptor.
    input_read: u64,
    /// The random bytes are the same for every seed, so that a sweep of seeds changes nothing but the schedule.
    random: Random,
    system: Arc<SystemInfo>,
    inheritance: Arc<Inheritance>,
}

/// These methods follow the lives of the processes.
impl Files {
    /// Starts with the first process, which has what it inherits.
    pub fn starting(system: Arc<SystemInfo>, inheritance: &Inheritance) -> Self {
        let mut files = Self {
            processes: BTreeMap::new(),
            open: OpenFiles::default(),
            locks: Locks::default(),
            times: Times::new(inheritance.has_real_times),
            seals: Arc::default(),
            deadlines: BTreeMap::new(),
            input_read: 0,
            random: Random::default(),
            system,
            inheritance: inheritance.clone().into(),
        };
        let inherited = inheritance.descriptors.as_ref().map(|all| {
            let open = all.iter().filter(|file| u64::from(file.fd) < MAX_OPEN).map(|file| {
                let (handle, id, path) = (file.handle, file.id, file.path[..].into());
                let plain = HostFile::new(handle, id, FileType::of_mode(file.mode), path, true);
                (
                    file.fd,
                    FileKind::Host(HostFile { is_inherited: true, is_output: matches!(file.fd, 1 | 2), ..plain }),
                    file.flags,
                )
            });
            open.collect()
        });
        files.start_first_process(inherited);
        files
    }

    /// Gives the first process these descriptors, or else the machine's own three streams.
    fn start_first_process(&mut self, open_files: Option<Vec<(u32, FileKind, u32)>>) {
        let streams =
            [(Stream::Input, open::READ_ONLY), (Stream::Output, open::WRITE_ONLY), (Stream::Error, open::WRITE_ONLY)];
        let standard =
            || (0..).zip(streams).map(|(fd, (stream, flags))| (fd, FileKind::Stream(stream), flags)).collect();
        let mut descriptors = Descriptors::default();
        for (fd, kind, flags) in open_files.unwrap_or_else(standard) {
            descriptors.set(fd, Descriptor { key: self.open.add(kind, flags), closes_on_exec: false });
        }
        let Inheritance { directory, umask, program, .. } = &*self.inheritance;
        let first = ProcessFiles {
            descriptors,
            directory: directory[..].into(),
            umask: *umask,
            program: program[..].into(),
            locking_pid: None,
        };
        self.processes.insert(ProcessId(0), first.into());
    }

    /// Gives a process a copy of its parent's descriptors, which share their open files with the parent's.
    pub fn fork(&mut self, parent: ProcessId, child: ProcessId) {
        let copy = ProcessFiles {
            locking_pid: None,
            ..self.processes.get(&parent).map(|parent| (**parent).clone()).unwrap_or_default()
        };
        for (_, descriptor) in copy.descriptors.iter() {
            self.open.retain(descriptor.key);
        }
        // Only the first process is ever replaced, and it then has nothing open but fresh standard streams.
        for (_, descriptor) in self.processes.insert(child, copy.into()).unwrap_or_default().descriptors.iter() {
            self.open.release(descriptor.key);
        }
    }

    /// Hands a process's files to the one that takes its place and runs the `program` at this absolute path.
    pub fn exec(&mut self, cx: &mut Context, old: ProcessId, new: ProcessId, program: &[u8]) {
        let mut process = Arc::unwrap_or_clone(self.take_process(old));
        for key in process.descriptors.remove_where(|_, descriptor| descriptor.closes_on_exec) {
            self.release_for(cx, process.locking_pid, key).into_iter().for_each(|file| close_on_host(cx, file.handle));
        }
        process.program = program.into();
        self.processes.insert(new, process.into());
    }

    /// Closes the files of a process that has ended.
    pub fn exit(&mut self, cx: &mut Context, process: ProcessId) {
        let ended = self.take_process(process);
        for (_, Descriptor { key, .. }) in ended.descriptors.iter() {
            // What kscript inherited stays open until it ends itself, since it may still have something to print.
            if let Some(file) = self.release_for(cx, ended.locking_pid, key).filter(|file| !file.is_inherited) {
                close_on_host(cx, file.handle);
            }
        }
    }

    /// Gives up the locks of a process that has ended, but whose files stay open for a later launch.
    pub fn unlock_all(&mut self, cx: &mut Context, process: ProcessId) {
        let ended = self.processes.get(&process).cloned().unwrap_or_default();
        for (_, Descriptor { key, .. }) in ended.descriptors.iter() {
            ended.locking_pid.into_iter().for_each(|pid| self.unlock_ranges(cx, key, Holder::Process(pid)));
            self.unlock_opening(cx, key);
        }
    }

    /// Takes a process out of the table. A later launch runs in the first one, which therefore starts afresh.
    fn take_process(&mut self, process: ProcessId) -> Arc<ProcessFiles> {
        let taken = self.processes.remove(&process).unwrap_or_default();
        if process == ProcessId(0) {
            self.start_first_process(None);
        }
        taken
    }
}

/// These methods find, add and remove the caller's descriptors.
impl Files {
    fn process(&self, cx: &Context) -> Option<&ProcessFiles> {
        self.processes.get(&cx.process()).map(Arc::as_ref)
    }

    fn process_mut(&mut self, cx: &Context) -> &mut ProcessFiles {
        Arc::make_mut(self.processes.entry(cx.process()).or_default())
    }

    /// Finds a descriptor. As in Linux, only the low 32 bits of its number count.
    fn descriptor(&self, cx: &Context, fd: u64) -> Result<Descriptor, Errno> {
        self.process(cx).and_then(|process| process.descriptors.get(fd as u32)).ok_or(Errno(EBADF))
    }

    /// Finds the open file of a descriptor, which may be one that `O_PATH` gave.
    fn named(&self, cx: &Context, fd: u64) -> Result<Key, Errno> {
        Ok(self.descriptor(cx, fd)?.key)
    }

    /// Finds the open file of a descriptor that does more than name one.
    fn key(&self, cx: &Context, fd: u64) -> Result<Key, Errno> {
        self.named(cx, fd).and_then(|key| if self.open[key].has(open::PATH) { Err(Errno(EBADF)) } else { Ok(key) })
    }

    /// Gives the number that the caller's descriptors must be less than.
    fn descriptor_limit(cx: &Context) -> u32 {
        cx.limit(RLIMIT_NOFILE).min(MAX_OPEN) as u32
    }

    /// Finds the lowest free descriptor from `least` up, for a file that can then be opened without fail.
    fn free_descriptor(&self, cx: &Context, least: u32) -> Result<u32, Errno> {
        self.open.check_room()?;
        let free = self.process(cx).map_or(least, |process| process.descriptors.lowest_free(least));
        if free < Self::descriptor_limit(cx) { Ok(free) } else { Err(Errno(EMFILE)) }
    }

    /// Opens a file on the lowest free descriptor, and gives that. `O_CLOEXEC` among the flags goes to the descriptor.
    pub fn add(&mut self, cx: &Context, kind: FileKind, flags: u32) -> SysResult<u64> {
        let fd = self.free_descriptor(cx, 0)?;
        let key = self.open.add(kind, flags & !open::CLOSE_ON_EXEC);
        self.process_mut(cx).descriptors.set(fd, Descriptor { key, closes_on_exec: flags & open::CLOSE_ON_EXEC != 0 });
        Ok(fd.into())
    }

    /// Makes a descriptor refer to an open file, in place of any that it had.
    fn assign(&mut self, cx: &mut Context, fd: u32, descriptor: Descriptor) -> u64 {
        self.open.retain(descriptor.key);
        if let Some(old) = self.process_mut(cx).descriptors.set(fd, descriptor) {
            self.release(cx, old.key);
        }
        fd.into()
    }

    /// Serves `close`.
    pub fn close(&mut self, cx: &mut Context, fd: u64) -> SysResult<u64> {
        let Some(closed) = self.process_mut(cx).descriptors.remove(fd as u32) else { return fail(EBADF) };
        self.release(cx, closed.key);
        Ok(0)
    }

    /// Notes that one of the caller's descriptors no longer refers to an open file, which goes with the last of them.
    fn release(&mut self, cx: &mut Context, key: Key) {
        let locking_pid = self.process(cx).and_then(|process| process.locking_pid);
        if let Some(file) = self.release_for(cx, locking_pid, key) {
            close_on_host(cx, file.handle);
        }
    }

    /// Does the same for any process, and gives the host's file if that is now to be closed.
    fn release_for(&mut self, cx: &mut Context, locking_pid: Option<u32>, key: Key) -> Option<HostFile> {
        // POSIX has a process lose its locks on a file when it closes any descriptor of that file.
        if let Some(pid) = locking_pid.filter(|_| !self.open[key].has(open::PATH)) {
            self.unlock_ranges(cx, key, Holder::Process(pid));
        }
        if self.open[key].is_last_reference() {
            self.unlock_opening(cx, key);
        }
        // Whoever sees the end of a pipe comes after everyone who has closed it.
        for pipe in self.open[key].kind.pipes().into_iter().flatten() {
            announce(cx, pipe);
        }
        let closed = self.open.release(key)?.kind;
        match closed {
            FileKind::Counter(_) | FileKind::Timer(_) | FileKind::Epoll(_) => cx.tell(Happening::Closed(key.0)),
            _ => {
                let pipes = closed.pipes().into_iter().flatten();
                pipes.filter(|&pipe| !self.open.has_pipe(pipe)).for_each(|pipe| cx.tell(Happening::Closed(pipe)));
            }
        }
        closed.host().cloned()
    }

    /// Gives up the locks that belong to an open file itself.
    fn unlock_opening(&mut self, cx: &mut Context, key: Key) {
        self.unlock_ranges(cx, key, Holder::Opening(key));
        let id = self.open.identity(key);
        if self.locks.set_whole(id, key, None) {
            announce(cx, Locks::channel(id));
            // Another program may still have an inherited file open, and the lock is then its to give up.
            if let Some(file) = self.open[key].kind.host().filter(|file| !file.is_inherited) {
                notify(cx, FileRequest::UnlockFile(file.handle));
            }
        }
    }

    fn unlock_ranges(&mut self, cx: &mut Context, key: Key, holder: Holder) {
        self.unlock_bytes(cx, self.open.identity(key), holder, Locks::ALL_BYTES);
    }

    /// Takes away a holder's locks on some bytes of the file with this id.
    fn unlock_bytes(&mut self, cx: &mut Context, id: u64, holder: Holder, bytes: std::ops::Range<u64>) {
        if self.locks.clear_range(id, holder, &bytes) {
            announce(cx, Locks::channel(id));
            for bytes in self.locks.unlocked_parts(id, bytes) {
                notify(cx, FileRequest::UnlockRange { id, bytes });
            }
        }
    }
}

/// Wakes whoever waits for a pipe, a counter or a lock, and orders the caller before them for the race check.
fn announce(cx: &mut Context, object: u64) {
    cx.tell(Happening::Sent(Message::of_file(object)));
    cx.wake(Channel::File(object));
}

#[cfg(test)]
impl Files {
    /// Starts on a system with this many processors, with the machine's own standard streams.
    pub fn new(processors: usize) -> Self {
        let config = crate::base::Config::default();
        Self::starting(SystemInfo::new(&config, crate::base::Xlen::Rv64, processors).into(), &config.linux.inheritance)
    }
}
