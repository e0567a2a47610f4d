//! Writes to each kind of file. A write that blocks halfway goes on where it was when it is served again.

use super::{
    Buffer, COUNT_SIZE, MAX_TRANSFER, Manner, SEAL_GROW, SEAL_WRITES, exceed_size_limit, progress, seals_of, size_of,
    tell_piped, with_progress,
};
use crate::base::Access;
use crate::os::context::Context;
use crate::os::host::errno::{EBADF, ECONNREFUSED, EINVAL, EMSGSIZE, ENOSPC, ENOTCONN, EPERM, EPIPE};
use crate::os::host::{FileRequest, Happening, Message, open};
use crate::os::limits::{RLIM_INFINITY, RLIMIT_FSIZE};
use crate::os::linux::files::host::{ask_host, send};
use crate::os::linux::files::kernel_tree::Device;
use crate::os::linux::files::readiness::wait_a_while;
use crate::os::linux::files::state::{FileKind, HostFile, Key, PIPE_BUF, Socket, SocketKind, Stream};
use crate::os::linux::files::{Files, announce};
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::linux::signals::SIGPIPE;
use crate::os::{Channel, Wait};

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
pub(super) fn put(files: &mut Files, cx: &mut Context, key: Key, bytes: Vec<u8>, manner: Manner) -> SysResult<u64> {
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
                _ => {}
            }
            cx.tell(Happening::Sent(Message::in_pipe(number, pipe.taken() + pipe.held() as u64)));
            cx.wake(Channel::File(number));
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
