//! Reads each kind of file. Looking at the bytes and taking them are two steps, so that a call which pauses between
//! them has changed nothing.

use std::sync::Arc;

use super::{Buffer, COUNT_SIZE, Manner, progress, tell_piped, with_progress};
use crate::base::Access;
use crate::os::context::Context;
use crate::os::host::errno::{EAGAIN, EBADF, EINVAL, EIO, EISDIR, ENOTCONN};
use crate::os::host::file::events;
use crate::os::host::{FileRequest, Happening, Message};
use crate::os::linux::files::host::ask_host;
use crate::os::linux::files::kernel_tree::{Device, Node, Report};
use crate::os::linux::files::readiness::{Survey, halt_for_input, wait_a_while};
use crate::os::linux::files::state::{FileKind, HostFile, KernelFile, Key, Socket, SocketKind};
use crate::os::linux::files::{Files, kernel_paths};
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::{Channel, Wait};

/// One call gives at most this many random bytes, which is Linux's limit too.
const MAX_RANDOM: u64 = (1 << 25) - 1;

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
pub(super) fn fetch(
    files: &mut Files,
    cx: &mut Context,
    key: Key,
    size: u64,
    manner: Manner,
) -> SysResult<Arc<Vec<u8>>> {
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
            let bytes = pipe.peek(size as usize);
            cx.tell(Happening::Received(match pipe.next_length() {
                Some(_) => Message::in_pipe(number, pipe.taken() + bytes.len().saturating_sub(1) as u64),
                None => Message::of_file(number),
            }));
            bytes
        }
        FileKind::Counter(counter) => {
            if counter.value == 0 {
                return manner.block(files, key, Wait::on([Channel::File(key.0)]));
            }
            cx.tell(Happening::Received(Message::of_file(key.0)));
            if counter.is_semaphore { 1 } else { counter.value }.to_le_bytes().into()
        }
        FileKind::Timer(timer) => match timer.expiries(now) {
            (0, due) => return manner.block(files, key, Wait::on([Channel::File(key.0)]).until(due)),
            (count, _) => {
                cx.tell(Happening::Received(Message::of_file(key.0)));
                count.to_le_bytes().into()
            }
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
pub(super) fn consume(files: &mut Files, cx: &mut Context, key: Key, count: u64, manner: Manner) {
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
