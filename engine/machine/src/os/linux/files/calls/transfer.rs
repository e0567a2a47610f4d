//! The calls that read and write: between a file and guest memory, or from one file to another.

use std::sync::Arc;

use crate::base::Access;
use crate::os::context::{Context, Unserved};
use crate::os::host::errno::{
    EAGAIN, EBADF, ECONNREFUSED, EFBIG, EINVAL, EIO, EISDIR, EMSGSIZE, ENOSPC, ENOTCONN, EOPNOTSUPP, EPERM, EPIPE,
    ESPIPE,
};
use crate::os::host::file::{FileType, Target, events};
use crate::os::host::{FileRequest, Happening, open};
use crate::os::limits::{RLIM_INFINITY, RLIMIT_FSIZE};
use crate::os::linux::files::host::{ask_host, send};
use crate::os::linux::files::kernel_tree::{Device, Node, Report};
use crate::os::linux::files::readiness::{Survey, halt_for_input, wait_a_while};
use crate::os::linux::files::state::{FileKind, HostFile, KernelFile, Key, PIPE_BUF, Socket, SocketKind, Stream};
use crate::os::linux::files::{Files, announce, kernel_paths};
use crate::os::linux::result::{Errno, Failure, SysResult, fail};
use crate::os::linux::signals::{SIGPIPE, SIGXFSZ};
use crate::os::{Channel, Wait};

/// A longer read or write is a short one, as Linux allows.
const MAX_TRANSFER: u64 = 1 << 30;
/// One call gives at most this many random bytes, which is Linux's limit too.
const MAX_RANDOM: u64 = (1 << 25) - 1;
/// The most buffers that `readv` and `writev` take.
const IOV_MAX: u64 = 1024;
/// `eventfd` and `timerfd` transfer one number of this many bytes.
const COUNT_SIZE: usize = 8;

pub(super) const SEAL_SHRINK: u32 = 2;
pub(super) const SEAL_GROW: u32 = 4;
/// These are `F_SEAL_WRITE` and `F_SEAL_FUTURE_WRITE`.
pub(super) const SEAL_WRITES: u32 = 8 | 0x10;

/// A range of guest memory that a call reads from or fills.
#[derive(Clone, Copy)]
pub(in crate::os) struct Buffer {
    pub address: u64,
    pub size: u64,
}

impl Buffer {
    /// Reads an array of `struct iovec`.
    pub fn read_list(cx: &mut Context, array: u64, count: u64) -> SysResult<Vec<Self>> {
        if count > IOV_MAX {
            return fail(EINVAL);
        }
        let entry_size = 2 * cx.xlen().bytes() as u64;
        let mut buffers = Vec::new();
        for index in 0..count {
            let [address, size] = cx.read_words(array.wrapping_add(index * entry_size))?;
            if (cx.xlen().signed(size) as i64) < 0 {
                return fail(EINVAL);
            }
            buffers.push(Self { address, size });
        }
        Ok(buffers)
    }

    pub(super) fn total(buffers: &[Self]) -> u64 {
        buffers.iter().map(|buffer| buffer.size).fold(0, u64::saturating_add).min(MAX_TRANSFER)
    }

    /// Yields the pieces that hold `size` bytes of some buffers, after the first `skipped`.
    fn pieces(buffers: &[Self], mut skipped: u64, mut size: u64) -> impl Iterator<Item = Self> {
        let pieces = buffers.iter().map(move |buffer| {
            let start = skipped.min(buffer.size);
            let length = size.min(buffer.size - start);
            skipped -= start;
            size -= length;
            Self { address: buffer.address.wrapping_add(start), size: length }
        });
        pieces.filter(|piece| piece.size > 0)
    }
}

/// How one transfer differs from a plain `read` or `write`.
#[derive(Clone, Copy, Default)]
pub(in crate::os) struct Manner {
    /// The offset in the file, in place of its position.
    pub offset: Option<u64>,
    pub never_waits: bool,
    pub appends: bool,
    /// Whether a broken pipe raises no signal.
    pub is_quiet: bool,
    /// Whether what is read stays in its pipe.
    pub peeks: bool,
    /// Whether a read of a socket's stream waits until its buffers are full.
    pub fills: bool,
    /// Whether all cores stop while the host has nothing to read, as they do in semihosting.
    pub halts: bool,
}

impl Manner {
    pub const HALTING: Self = Self {
        offset: None,
        never_waits: false,
        appends: false,
        is_quiet: false,
        peeks: false,
        fills: false,
        halts: true,
    };

    pub fn at(offset: u64) -> Self {
        Self { offset: Some(offset), ..Self::default() }
    }

    /// Reads the arguments of `preadv2` and `pwritev2`, whose offset of -1 stands for the file's position.
    pub fn of_flags(cx: &mut Context, offset: u64, flags: u32) -> SysResult<Self> {
        const RWF_HIPRI: u32 = 1;
        const RWF_NOWAIT: u32 = 8;
        const RWF_APPEND: u32 = 0x10;
        if flags & !(RWF_HIPRI | RWF_NOWAIT | RWF_APPEND) != 0 {
            cx.unsupported(format!("`preadv2` or `pwritev2` with the flags {flags:#x}"));
            return fail(EOPNOTSUPP);
        }
        let offset = Some(offset).filter(|&offset| offset != u64::MAX);
        Ok(Self { offset, never_waits: flags & RWF_NOWAIT != 0, appends: flags & RWF_APPEND != 0, ..Self::default() })
    }

    fn waits(self, files: &Files, key: Key) -> bool {
        !self.never_waits && !files.open[key].has(open::NON_BLOCKING)
    }

    /// Fails a transfer that cannot go on yet, or has it wait.
    fn block<T>(self, files: &Files, key: Key, wait: Wait) -> SysResult<T> {
        if self.waits(files, key) { Err(wait.into()) } else { fail(EAGAIN) }
    }

    /// Fails for an offset that is negative, or that is given for a file that has no position.
    fn check(self, files: &Files, key: Key) -> Result<(), Errno> {
        match (self.offset, &files.open[key].kind) {
            (None, _) => Ok(()),
            (Some(offset), _) if (offset as i64) < 0 => Err(Errno(EINVAL)),
            (_, FileKind::Host(_) | FileKind::Kernel(_) | FileKind::Device(_) | FileKind::Fixed(_)) => Ok(()),
            _ => Err(Errno(ESPIPE)),
        }
    }
}

/// Gives the report whose text a read of this descriptor needs anew, so that the caller can [`supply_report`] it.
pub(in crate::os) fn report_wanted(files: &Files, cx: &Context, fd: u64, offset: Option<u64>) -> Option<Report> {
    let file = &files.open[files.key(cx, fd).ok()?];
    let FileKind::Kernel(KernelFile { node: Node::Report(report), text, .. }) = &file.kind else { return None };
    (text.is_none() || offset.unwrap_or(file.position) == 0).then_some(*report)
}

/// Gives the report that a descriptor can write to. Only a thread's name can be opened for that.
pub(in crate::os) fn writable_report(files: &Files, cx: &Context, fd: u64) -> Option<Report> {
    let file = &files.open[files.key(cx, fd).ok()?];
    let FileKind::Kernel(KernelFile { node: Node::Report(report), .. }) = file.kind else { return None };
    file.is_writable().then_some(report)
}

pub(in crate::os) fn supply_report(files: &mut Files, cx: &Context, fd: u64, text: Vec<u8>) {
    if let Ok(key) = files.key(cx, fd)
        && let FileKind::Kernel(file) = &mut files.open[key].kind
    {
        file.text = Some(text.into());
    }
}

fn part_of(all: &[u8], start: u64, size: u64) -> Vec<u8> {
    let rest = all.get(start as usize..).unwrap_or_default();
    rest[..rest.len().min(size as usize)].to_vec()
}

/// Gives up to `size` bytes of a file. Only what cannot be put back is taken, and [`consume`] takes the rest.
fn fetch(files: &mut Files, cx: &mut Context, key: Key, size: u64, manner: Manner) -> SysResult<Arc<Vec<u8>>> {
    let (start, now) = (manner.offset.unwrap_or(files.open[key].position), cx.clock().nanoseconds());
    let bytes = match files.open[key].kind.clone() {
        _ if files.open[key].folder_path().is_some() => return fail(EISDIR),
        FileKind::Counter(_) | FileKind::Timer(_) if size < COUNT_SIZE as u64 => return fail(EINVAL),
        FileKind::Epoll(_) => return fail(EINVAL),
        FileKind::Socket(Socket { maker: None, .. }) => return fail(ENOTCONN),
        _ if size == 0 => Vec::new(),
        FileKind::Stream(_) => {
            await_host(files, cx, key, manner)?;
            return Ok(ask_host(cx, FileRequest::Input { offset: files.input_read, size })??.bytes);
        }
        FileKind::Host(file) if file.is_stream() && manner.offset.is_none() => {
            await_host(files, cx, key, manner)?;
            return match ask_host(cx, FileRequest::Read { handle: file.handle, offset: None, size })? {
                // Another program has taken the bytes first.
                Err(Errno(EAGAIN)) => manner.block(files, key, wait_a_while(cx)),
                reply => Ok(reply?.bytes),
            };
        }
        FileKind::Host(HostFile { handle, id, .. }) => {
            let mut bytes = ask_host(cx, FileRequest::Read { handle, offset: Some(start), size })??.bytes;
            if cx.memory().is_shared_file(id) {
                cx.memory().overlay_shared_file(id, start, Arc::make_mut(&mut bytes).as_mut_slice());
            }
            return Ok(bytes);
        }
        FileKind::Kernel(mut file) => {
            if matches!(file.node, Node::Text(_))
                && (start == 0 || file.text.is_none())
                && let Node::Text(text) = kernel_paths::find(files, cx, &file.path)?.node()
            {
                file.text = Some(text);
                files.open[key].kind = FileKind::Kernel(file.clone());
            }
            part_of(&file.text.ok_or(Errno(EIO))?, start, size)
        }
        FileKind::Fixed(all) => part_of(all, start, size),
        FileKind::Device(Device::Null) => Vec::new(),
        FileKind::Device(Device::Zero | Device::Full) => vec![0; size as usize],
        FileKind::Device(Device::Random | Device::Urandom) => files.random.clone().bytes(size.min(MAX_RANDOM) as usize),
        ref kind @ (FileKind::Pipe { pipe: number, .. } | FileKind::Socket(Socket { incoming: number, .. })) => {
            let pipe = files.open.pipe(number);
            let is_ended = match kind {
                FileKind::Socket(Socket { kind: SocketKind::Datagrams, .. }) => pipe.is_broken(),
                // A FIFO that was opened without waiting for a writer is empty until one comes.
                _ => pipe.is_ended() || !pipe.has_writers() && !manner.waits(files, key),
            };
            if pipe.next_length().is_none() && !is_ended {
                return manner.block(files, key, Wait::on([Channel::File(number)]));
            }
            cx.tell(Happening::Received(number));
            pipe.peek(size as usize)
        }
        FileKind::Counter(counter) => {
            if counter.value == 0 {
                return manner.block(files, key, Wait::on([Channel::File(key.0)]));
            }
            cx.tell(Happening::Received(key.0));
            if counter.is_semaphore { 1 } else { counter.value }.to_le_bytes().into()
        }
        FileKind::Timer(timer) => match timer.expiries(now) {
            (0, due) => return manner.block(files, key, Wait::on([Channel::File(key.0)]).until(due)),
            (count, _) => count.to_le_bytes().into(),
        },
    };
    Ok(bytes.into())
}

/// Fails or blocks unless one of the host's streams has something to read.
fn await_host(files: &Files, cx: &mut Context, key: Key, manner: Manner) -> SysResult<()> {
    if manner.halts {
        return halt_for_input(files, cx, key);
    }
    let deadline = (!manner.waits(files, key)).then(|| cx.clock().nanoseconds());
    let survey = Survey::take(files, cx, &[(key, events::READABLE)], deadline)?;
    if survey.events(files, key, events::READABLE) == 0 { manner.block(files, key, survey.wait(None)) } else { Ok(()) }
}

/// Takes from a file the bytes that [`fetch`] has given, or the first `count` of them.
fn consume(files: &mut Files, cx: &mut Context, key: Key, count: u64, manner: Manner) {
    let file = &mut files.open[key];
    file.changes += 1;
    match &mut file.kind {
        FileKind::Stream(_) => files.input_read += count,
        FileKind::Counter(counter) => {
            counter.value = if counter.is_semaphore { counter.value - 1 } else { 0 };
            cx.wake(Channel::File(key.0));
        }
        FileKind::Device(Device::Random | Device::Urandom) => _ = files.random.bytes(count as usize),
        FileKind::Timer(timer) => timer.due = timer.expiries(cx.clock().nanoseconds()).1,
        &mut (FileKind::Pipe { pipe, .. } | FileKind::Socket(Socket { incoming: pipe, .. })) => {
            files.open.pipe_mut(pipe).consume(count as usize);
            cx.wake(Channel::File(pipe));
        }
        FileKind::Host(_) | FileKind::Kernel(_) | FileKind::Fixed(_) if manner.offset.is_none() => {
            file.position = file.position.saturating_add(count);
        }
        FileKind::Host(_) | FileKind::Kernel(_) | FileKind::Fixed(_) | FileKind::Device(_) | FileKind::Epoll(_) => {}
    }
}

/// Tells the observer which guest memory some bytes of a pipe came from or went to, so that it can follow a value.
fn tell_piped(cx: &mut Context, pipe: u64, mut offset: u64, access: Access, pieces: impl Iterator<Item = Buffer>) {
    for Buffer { address, size } in pieces {
        cx.tell(Happening::Piped { pipe, offset, access, bytes: address..address + size });
        offset += size;
    }
}

/// Gives the number of bytes that the earlier attempts at this call have transferred.
fn progress(cx: &Context) -> u64 {
    cx.resumed().map_or(0, |wait| wait.progress)
}

/// Adds what the earlier attempts have transferred to the outcome of this one. An error is then left for the next call.
fn with_progress(done: u64, outcome: SysResult<u64>) -> SysResult<u64> {
    match outcome {
        Ok(count) => Ok(done + count),
        Err(Failure::Errno(_)) if done > 0 => Ok(done),
        Err(Failure::Unserved(Unserved::Blocked(wait))) => {
            let count = wait.progress;
            Err(wait.after(done + count).into())
        }
        Err(other) => Err(other),
    }
}

/// Fills buffers from a file, in order, and gives the number of bytes.
pub(in crate::os) fn read(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    buffers: &[Buffer],
    manner: Manner,
) -> SysResult<u64> {
    let key = files.key(cx, fd)?;
    manner.check(files, key)?;
    if !files.open[key].is_readable() {
        return fail(EBADF);
    }
    for buffer in buffers {
        cx.memory().check(Access::Write, buffer.address, buffer.size)?;
    }
    let done = progress(cx);
    let outcome = read_rest(files, cx, key, buffers, done, manner);
    with_progress(done, outcome)
}

fn read_rest(
    files: &mut Files,
    cx: &mut Context,
    key: Key,
    buffers: &[Buffer],
    done: u64,
    manner: Manner,
) -> SysResult<u64> {
    let size = Buffer::total(buffers).saturating_sub(done);
    let bytes = fetch(files, cx, key, size, manner)?;
    let count = bytes.len() as u64;
    let mut rest = &bytes[..];
    for piece in Buffer::pieces(buffers, done, count) {
        let (part, after) = rest.split_at(piece.size as usize);
        cx.write_bytes(piece.address, part)?;
        rest = after;
    }
    let [incoming, _] = files.open[key].kind.pipes();
    if let Some(pipe) = incoming {
        tell_piped(cx, pipe, files.open.pipe(pipe).taken(), Access::Write, Buffer::pieces(buffers, done, count));
    }
    if size > 0 && !manner.peeks {
        consume(files, cx, key, count, manner);
    }
    let is_unfilled = manner.fills && !manner.peeks && manner.waits(files, key) && (1..size).contains(&count);
    match incoming
        .filter(|&pipe| is_unfilled && !files.open.pipe(pipe).keeps_messages() && !files.open.pipe(pipe).is_ended())
    {
        Some(pipe) => Err(Wait::on([Channel::File(pipe)]).after(count).into()),
        None => Ok(count),
    }
}

/// Reads one byte of a file, which is `None` at its end.
pub(in crate::os) fn read_byte(files: &mut Files, cx: &mut Context, fd: u64) -> SysResult<Option<u8>> {
    let key = files.key(cx, fd)?;
    if !files.open[key].is_readable() {
        return fail(EBADF);
    }
    let bytes = fetch(files, cx, key, 1, Manner::HALTING)?;
    consume(files, cx, key, bytes.len() as u64, Manner::HALTING);
    Ok(bytes.first().copied())
}

/// Serves `getrandom`, which draws from the same source as `/dev/urandom`.
pub(in crate::os) fn read_random(files: &mut Files, cx: &mut Context, buffer: Buffer, flags: u32) -> SysResult<u64> {
    const RANDOM_AND_INSECURE: u32 = 2 | 4;
    if flags > 7 || flags & RANDOM_AND_INSECURE == RANDOM_AND_INSECURE {
        return fail(EINVAL);
    }
    let size = buffer.size.min(MAX_RANDOM);
    cx.memory().check(Access::Write, buffer.address, size)?;
    cx.write_bytes(buffer.address, &files.random.bytes(size as usize))?;
    Ok(size)
}

/// Writes buffers to a file, in order, and gives the number of bytes.
pub(in crate::os) fn write(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    buffers: &[Buffer],
    manner: Manner,
) -> SysResult<u64> {
    let key = files.key(cx, fd)?;
    manner.check(files, key)?;
    if !files.open[key].is_writable() {
        return fail(EBADF);
    }
    let done = progress(cx);
    let outcome = write_rest(files, cx, key, buffers, done, manner);
    with_progress(done, outcome)
}

fn write_rest(
    files: &mut Files,
    cx: &mut Context,
    key: Key,
    buffers: &[Buffer],
    done: u64,
    manner: Manner,
) -> SysResult<u64> {
    let size = Buffer::total(buffers).saturating_sub(done);
    let [_, outgoing] = files.open[key].kind.pipes();
    // One byte more than a pipe holds shows that the rest does not fit, so a long write is not read anew each time.
    let limit = outgoing.map_or(size, |pipe| size.min(files.open.pipe(pipe).capacity() as u64 + 1));
    let mut bytes = Vec::new();
    for piece in Buffer::pieces(buffers, done, limit) {
        bytes.append(&mut cx.read_bytes(piece.address, piece.size)?);
    }
    let offset = outgoing.map(|pipe| files.open.pipe(pipe)).map_or(0, |pipe| pipe.taken() + pipe.held() as u64);
    let count = put(files, cx, key, bytes, manner)?;
    if let Some(pipe) = outgoing {
        tell_piped(cx, pipe, offset, Access::Read, Buffer::pieces(buffers, done, count));
    }
    match (outgoing, &files.open[key].kind) {
        _ if count == size || !manner.waits(files, key) => Ok(count),
        (Some(pipe), _) => Err(Wait::on([Channel::File(pipe)]).after(count).into()),
        (_, FileKind::Host(file)) if file.can_block() => Err(wait_a_while(cx).after(count).into()),
        _ => Ok(count),
    }
}

fn break_pipe<T>(cx: &mut Context, manner: Manner) -> SysResult<T> {
    if !manner.is_quiet {
        cx.raise(SIGPIPE);
    }
    fail(EPIPE)
}

/// Writes as many bytes to a file as it takes now, and gives their number. It blocks only if that is none.
fn put(files: &mut Files, cx: &mut Context, key: Key, bytes: Vec<u8>, manner: Manner) -> SysResult<u64> {
    let size = bytes.len() as u64;
    let count = match files.open[key].kind.clone() {
        FileKind::Stream(Stream::Input) | FileKind::Fixed(_) => size,
        FileKind::Stream(stream) => cx.print(stream == Stream::Error, &bytes).map(|()| size)?,
        FileKind::Device(Device::Full) => return fail(ENOSPC),
        FileKind::Device(_) => size,
        FileKind::Kernel(_) | FileKind::Timer(_) | FileKind::Epoll(_) => return fail(EINVAL),
        FileKind::Host(_) | FileKind::Pipe { .. } if size == 0 => 0,
        FileKind::Host(file) if file.is_stream() && manner.offset.is_none() => {
            let count = match send(cx, file.handle, &bytes, manner.waits(files, key))? {
                Ok(0) => return manner.block(files, key, wait_a_while(cx)),
                Err(Errno(EPIPE)) => return break_pipe(cx, manner),
                sent => sent?,
            };
            if file.is_output {
                cx.tell(Happening::Printed);
            }
            count
        }
        FileKind::Host(file) => put_in_file(files, cx, key, &file, bytes, manner)?,
        FileKind::Socket(Socket { maker: None, .. }) => return fail(ENOTCONN),
        ref kind @ (FileKind::Pipe { pipe: number, .. } | FileKind::Socket(Socket { outgoing: number, .. })) => {
            let pipe = files.open.pipe(number);
            let is_whole = pipe.keeps_messages() || bytes.len() <= PIPE_BUF;
            match kind {
                _ if pipe.keeps_messages() && bytes.len() > pipe.capacity() => return fail(EMSGSIZE),
                FileKind::Socket(Socket { kind: SocketKind::Datagrams, .. }) if pipe.is_broken() => {
                    return fail(if pipe.is_ended() { EPIPE } else { ECONNREFUSED });
                }
                _ if pipe.is_broken() => return break_pipe(cx, manner),
                _ if !pipe.has_room(if is_whole { bytes.len() } else { 1 }) => {
                    return manner.block(files, key, Wait::on([Channel::File(number)]));
                }
                _ => announce(cx, number),
            }
            files.open.pipe_mut(number).put(&bytes) as u64
        }
        FileKind::Counter(mut counter) => {
            let added = bytes.first_chunk().map(|bytes| u64::from_le_bytes(*bytes)).filter(|&added| added != u64::MAX);
            match counter.value.checked_add(added.ok_or(Errno(EINVAL))?) {
                Some(value) if value != u64::MAX => counter.value = value,
                _ => return manner.block(files, key, Wait::on([Channel::File(key.0)])),
            }
            files.open[key].kind = FileKind::Counter(counter);
            announce(cx, key.0);
            COUNT_SIZE as u64
        }
    };
    files.open[key].changes += 1;
    Ok(count)
}

pub(super) fn size_of(cx: &mut Context, file: &HostFile) -> SysResult<u64> {
    Ok(ask_host(cx, FileRequest::Describe(Target::Handle(file.handle)))??.description()?.0.size)
}

pub(super) fn seals_of(files: &Files, file: &HostFile) -> u32 {
    files.seals.get(&file.id).copied().unwrap_or(0)
}

/// Fails a call that would make a file larger than the process may.
pub(super) fn exceed_size_limit<T>(cx: &mut Context) -> SysResult<T> {
    cx.raise(SIGXFSZ);
    fail(EFBIG)
}

fn put_in_file(
    files: &mut Files,
    cx: &mut Context,
    key: Key,
    file: &HostFile,
    mut bytes: Vec<u8>,
    manner: Manner,
) -> SysResult<u64> {
    // On Linux, even `pwrite` appends to a file that was opened for that.
    let appends = manner.appends || files.open[key].has(open::APPEND);
    let offset = (!appends).then(|| manner.offset.unwrap_or(files.open[key].position));
    let (limit, seals) = (cx.limit(RLIMIT_FSIZE), seals_of(files, file));
    if limit != RLIM_INFINITY || seals & (SEAL_GROW | SEAL_WRITES) != 0 {
        let size = size_of(cx, file)?;
        let start = offset.unwrap_or(size);
        if seals & SEAL_WRITES != 0 || seals & SEAL_GROW != 0 && start.saturating_add(bytes.len() as u64) > size {
            return fail(EPERM);
        }
        if start >= limit {
            return exceed_size_limit(cx);
        }
        bytes.truncate((limit - start).min(MAX_TRANSFER) as usize);
    }
    let (count, copy) = (bytes.len() as u64, cx.memory().is_shared_file(file.id).then(|| bytes.clone()));
    let end = ask_host(cx, FileRequest::Write { handle: file.handle, offset, bytes })??.value;
    if let Some(bytes) = copy {
        cx.memory_mut().shared_file_written(file.id, end.saturating_sub(count), &bytes)?;
    }
    if file.is_output {
        cx.tell(Happening::Printed);
    }
    if manner.offset.is_none() {
        files.open[key].position = end;
    }
    files.times.note_write(file.id, cx.clock());
    Ok(count)
}

/// One side of a copy between files.
#[derive(Clone, Copy)]
pub(in crate::os) struct End {
    pub fd: u64,
    /// The address of the offset to use and to move on in place of the file's position, or 0.
    pub offset_address: u64,
}

/// The calls that copy between files differ in which files they take.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::os) enum Copying {
    /// `sendfile` reads any file that has a position.
    Send,
    /// `copy_file_range` takes two regular files.
    Range,
    /// `splice` has a pipe on one side.
    Splice { never_waits: bool },
}

/// Copies up to `size` bytes from one file to another, and gives their number.
///
/// A stream of the host's can be read only at a given offset, since what the other file did not take could not be put
/// back. Linux refuses some files too, so programs fall back on `read` and `write`.
pub(in crate::os) fn copy(
    files: &mut Files,
    cx: &mut Context,
    how: Copying,
    from: End,
    to: End,
    size: u64,
) -> SysResult<u64> {
    let never_waits = how == Copying::Splice { never_waits: true };
    let mut open_end = |end: End| -> SysResult<_> {
        let key = files.key(cx, end.fd)?;
        let mut manner = Manner { never_waits, ..Manner::default() };
        if end.offset_address != 0 {
            cx.memory().check(Access::Write, end.offset_address, 8)?;
            manner.offset = Some(cx.read_fields::<1>(end.offset_address, 8)?[0]);
        }
        manner.check(files, key)?;
        Ok((key, manner))
    };
    let ((source, reading), (target, writing)) = (open_end(from)?, open_end(to)?);
    let (input, output) = (&files.open[source], &files.open[target]);
    if !input.is_readable() || !output.is_writable() || how == Copying::Range && output.has(open::APPEND) {
        return fail(EBADF);
    }
    let has_type = |kind: &FileKind, file_type| kind.host().is_some_and(|file| file.file_type == file_type);
    let is_pipe = |kind: &FileKind| matches!(kind, FileKind::Pipe { .. }) || has_type(kind, FileType::Fifo);
    let starts = [(input, reading), (output, writing)].map(|(file, manner)| manner.offset.unwrap_or(file.position));
    let is_same = files.open.identity(source) == files.open.identity(target);
    let is_taken = match how {
        Copying::Send => input.kind.pipes() == [None; 2],
        Copying::Splice { .. } => (is_pipe(&input.kind) || is_pipe(&output.kind)) && !is_same,
        Copying::Range if has_type(&input.kind, FileType::Folder) => return fail(EISDIR),
        Copying::Range => {
            let overlaps = is_same && starts[0].abs_diff(starts[1]) < size;
            has_type(&input.kind, FileType::File) && has_type(&output.kind, FileType::File) && !overlaps
        }
    };
    let can_put_back = match &input.kind {
        FileKind::Host(file) => !file.is_stream() || reading.offset.is_some(),
        FileKind::Counter(_) | FileKind::Timer(_) | FileKind::Epoll(_) => false,
        _ => true,
    };
    if !is_taken || !can_put_back || output.has(open::APPEND) && !is_pipe(&output.kind) {
        return fail(EINVAL);
    }
    let room = output.kind.pipes()[1].map_or(MAX_TRANSFER, |pipe| files.open.pipe(pipe).capacity() as u64);
    let bytes = fetch(files, cx, source, size.min(room), reading)?;
    if bytes.is_empty() {
        return Ok(0);
    }
    let count = put(files, cx, target, bytes.to_vec(), writing)?;
    consume(files, cx, source, count, reading);
    for (end, manner) in [(from, reading), (to, writing)] {
        if let Some(offset) = manner.offset {
            cx.write_fields(end.offset_address, 8, &[offset.wrapping_add(count)])?;
        }
    }
    Ok(count)
}
