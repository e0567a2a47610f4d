//! `fcntl` and `ioctl`. A command that Linux has and the machine lacks fails with a warning.

use std::sync::Arc;

use super::extent::{self, SEEK_CUR};
use super::locking::{self, RangeCommand};
use super::opening::{self, SEAL_SEAL};
use super::transfer::{SEAL_GROW, SEAL_SHRINK, SEAL_WRITES, size_of};
use crate::base::Xlen;
use crate::os::Channel;
use crate::os::context::Context;
use crate::os::host::errno::{EBADF, EBUSY, EINVAL, ENOTTY, EOPNOTSUPP, EPERM};
use crate::os::host::file::{Control, FileType, events};
use crate::os::host::{FileRequest, open};
use crate::os::linux::files::Files;
use crate::os::linux::files::host::{Reply, ask_host};
use crate::os::linux::files::readiness::Survey;
use crate::os::linux::files::state::{Descriptor, FileKind, Key, Pipe, Socket, SocketKind, Stream};
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::linux::tasks::processes::FIRST_GROUP;

const F_DUPFD: u32 = 0;
const F_GETFD: u32 = 1;
const F_SETFD: u32 = 2;
const F_GETFL: u32 = 3;
const F_SETFL: u32 = 4;
const F_GETLK: u32 = 5;
const F_SETLKW: u32 = 7;
const F_GETOWN: u32 = 9;
/// RV32 has only these forms of the three commands on locks, which take 64-bit offsets.
const F_GETLK64: u32 = 12;
const F_SETLKW64: u32 = 14;
const F_OFD_GETLK: u32 = 36;
const F_OFD_SETLKW: u32 = 38;
const F_DUPFD_CLOEXEC: u32 = 1030;
const F_SETPIPE_SZ: u32 = 1031;
const F_GETPIPE_SZ: u32 = 1032;
const F_ADD_SEALS: u32 = 1033;
const F_GET_SEALS: u32 = 1034;
/// `F_SETFL` changes these flags, and ignores the rest.
const SETTABLE_FLAGS: u32 = open::APPEND | open::NON_BLOCKING | open::DIRECT | open::NO_ACCESS_TIME;

const TCGETS: u32 = 0x5401;
const TCSETS: u32 = 0x5402;
const TCSETSF: u32 = 0x5404;
const TCSBRK: u32 = 0x5409;
const TCFLSH: u32 = 0x540b;
const TIOCGPGRP: u32 = 0x540f;
const TIOCGWINSZ: u32 = 0x5413;
const TIOCSWINSZ: u32 = 0x5414;
const FIONREAD: u32 = 0x541b;
const FIONBIO: u32 = 0x5421;
const FIONCLEX: u32 = 0x5450;
const FIOCLEX: u32 = 0x5451;
const FIOASYNC: u32 = 0x5452;
const TCGETS2: u32 = 0x802c_542a;
const TCSETS2: u32 = 0x402c_542b;
const TCSETSF2: u32 = 0x402c_542d;
const FICLONE: u32 = 0x4004_9409;
const TERMIOS_SIZE: usize = 36;
const WINSIZE_SIZE: u64 = 8;

fn set_close_on_exec(files: &mut Files, cx: &Context, fd: u64, closes_on_exec: bool) -> SysResult<u64> {
    let key = files.named(cx, fd)?;
    files.process_mut(cx).descriptors.set(fd as u32, Descriptor { key, closes_on_exec });
    Ok(0)
}

/// Serves `fcntl`.
pub(in crate::os) fn control(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    command: u32,
    argument: u64,
) -> SysResult<u64> {
    let descriptor = files.descriptor(cx, fd)?;
    let (key, value, is_wide) = (descriptor.key, argument as u32, cx.xlen() == Xlen::Rv64);
    match command {
        F_DUPFD | F_DUPFD_CLOEXEC if value >= Files::descriptor_limit(cx) => fail(EINVAL),
        F_DUPFD | F_DUPFD_CLOEXEC => opening::duplicate(files, cx, fd, value, command == F_DUPFD_CLOEXEC),
        F_GETFD => Ok(descriptor.closes_on_exec.into()),
        F_SETFD => set_close_on_exec(files, cx, fd, value & 1 != 0),
        F_GETFL => Ok(files.open[key].flags.into()),
        _ if files.open[key].has(open::PATH) => fail(EBADF),
        F_SETFL if value & open::ASYNC != 0 => {
            cx.unsupported("`O_ASYNC`");
            fail(EINVAL)
        }
        F_SETFL if (value ^ files.open[key].flags) & open::APPEND != 0 && is_inherited_file(files, key) => {
            cx.unsupported("changing `O_APPEND` of an inherited file");
            fail(EINVAL)
        }
        F_SETFL => {
            let flags = &mut files.open[key].flags;
            *flags = *flags & !SETTABLE_FLAGS | value & SETTABLE_FLAGS;
            Ok(0)
        }
        F_GETLK..=F_SETLKW if is_wide => {
            locking::lock_range(files, cx, key, RangeCommand::new(command - F_GETLK, false), argument)
        }
        F_GETLK64..=F_SETLKW64 if !is_wide => {
            locking::lock_range(files, cx, key, RangeCommand::new(command - F_GETLK64, false), argument)
        }
        F_OFD_GETLK..=F_OFD_SETLKW => {
            locking::lock_range(files, cx, key, RangeCommand::new(command - F_OFD_GETLK, true), argument)
        }
        // No file can have an owner to send signals to.
        F_GETOWN => Ok(0),
        F_SETPIPE_SZ | F_GETPIPE_SZ => pipe_size(files, cx, key, (command == F_SETPIPE_SZ).then_some(value)),
        F_ADD_SEALS | F_GET_SEALS => seals(files, cx, key, (command == F_ADD_SEALS).then_some(value)),
        _ => {
            cx.unsupported(format!("`fcntl` with the command {command}"));
            fail(EINVAL)
        }
    }
}

fn is_inherited_file(files: &Files, key: Key) -> bool {
    files.open[key].kind.host().is_some_and(|file| file.is_inherited && file.file_type == FileType::File)
}

/// Gives a pipe's capacity, after setting it if a size is `wanted`.
fn pipe_size(files: &mut Files, cx: &mut Context, key: Key, wanted: Option<u32>) -> SysResult<u64> {
    match (&files.open[key].kind, wanted) {
        (&FileKind::Pipe { pipe, .. }, Some(wanted)) => {
            cx.wake(Channel::File(pipe));
            Ok(files.open.resize_pipe(pipe, wanted)?)
        }
        (&FileKind::Pipe { pipe, .. }, None) => Ok(files.open.pipe(pipe).capacity() as u64),
        (FileKind::Host(file), None) if file.file_type == FileType::Fifo => Ok(Pipe::DEFAULT_CAPACITY as u64),
        (FileKind::Host(file), Some(_)) if file.file_type == FileType::Fifo => {
            cx.unsupported("`F_SETPIPE_SZ` on one of the host's pipes");
            fail(EPERM)
        }
        _ => fail(EBADF),
    }
}

/// Gives the seals of a file that `memfd_create` has made, or adds some.
fn seals(files: &mut Files, cx: &Context, key: Key, added: Option<u32>) -> SysResult<u64> {
    const F_SEAL_WRITE: u32 = 8;
    let id = files.open.identity(key);
    let old = *files.seals.get(&id).ok_or(Errno(EINVAL))?;
    match added {
        None => Ok(old.into()),
        Some(added) if added & !(SEAL_SEAL | SEAL_SHRINK | SEAL_GROW | SEAL_WRITES) != 0 => fail(EINVAL),
        Some(_) if old & SEAL_SEAL != 0 || !files.open[key].is_writable() => fail(EPERM),
        Some(added) if added & !old & F_SEAL_WRITE != 0 && cx.memory().is_shared_file(id) => fail(EBUSY),
        Some(added) => {
            Arc::make_mut(&mut files.seals).insert(id, old | added);
            Ok(0)
        }
    }
}

/// Says whether a descriptor is open on one of the machine's own streams, or on one that kscript inherited.
pub(in crate::os) fn is_stream(files: &Files, cx: &Context, fd: u64) -> bool {
    let kind = files.key(cx, fd).map(|key| &files.open[key].kind);
    kind.is_ok_and(|kind| matches!(kind, FileKind::Stream(_)) || kind.host().is_some_and(|file| file.is_inherited))
}

/// Serves `ioctl`.
pub(in crate::os) fn control_device(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    request: u32,
    argument: u64,
) -> SysResult<u64> {
    let key = files.key(cx, fd)?;
    let device =
        files.open[key].kind.host().filter(|file| file.file_type == FileType::Character).map(|file| file.handle);
    match (request, device) {
        (FIOCLEX | FIONCLEX, _) => set_close_on_exec(files, cx, fd, request == FIOCLEX),
        (FIONBIO, _) => {
            let wanted = if cx.read_fields(argument, 4)? == [0] { 0 } else { open::NON_BLOCKING };
            files.open[key].flags = files.open[key].flags & !open::NON_BLOCKING | wanted;
            Ok(0)
        }
        (FIONREAD, _) => {
            let count = count_input(files, cx, key)?;
            cx.write_fields(argument, 4, &[count])?;
            Ok(0)
        }
        // Few file systems can share a file's blocks, so programs go on to copy it.
        (FICLONE, _) => fail(EOPNOTSUPP),
        (_, Some(handle)) => control_terminal(cx, handle, request, argument),
        // Every request of this type is a terminal's, and Linux too refuses it for any other file.
        _ if request >> 8 & 0xff == u32::from(b'T') && request != FIOASYNC => fail(ENOTTY),
        _ => refuse_request(cx, request),
    }
}

fn refuse_request(cx: &mut Context, request: u32) -> SysResult<u64> {
    cx.unsupported(format!("`ioctl` with the request {request:#x}"));
    fail(ENOTTY)
}

fn ask_to_control(cx: &mut Context, handle: u64, control: Control) -> SysResult<Reply> {
    Ok(ask_host(cx, FileRequest::Control { handle, control })??)
}

/// Gives the number of bytes that can be read from a file without waiting.
fn count_input(files: &Files, cx: &mut Context, key: Key) -> SysResult<u64> {
    Ok(match &files.open[key].kind {
        FileKind::Socket(Socket { kind: SocketKind::Datagrams, incoming, .. }) => {
            files.open.pipe(*incoming).next_length().unwrap_or(0) as u64
        }
        FileKind::Pipe { pipe, .. } | FileKind::Socket(Socket { incoming: pipe, .. }) => {
            files.open.pipe(*pipe).held() as u64
        }
        FileKind::Host(file) if file.can_block() => {
            let reply = ask_to_control(cx, file.handle, Control::CountInput)?;
            reply.bytes.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes).into())
        }
        FileKind::Host(file) if file.file_type == FileType::File => {
            size_of(cx, file)?.saturating_sub(extent::origin(files, cx, key, SEEK_CUR)?).min(i32::MAX as u64)
        }
        FileKind::Stream(Stream::Input) => {
            let survey = Survey::take(files, cx, &[(key, events::READABLE)], Some(0))?;
            let size = if survey.events(files, key, events::READABLE) == 0 { 0 } else { Pipe::DEFAULT_CAPACITY as u64 };
            ask_host(cx, FileRequest::Input { offset: files.input_read, size })??.bytes.len() as u64
        }
        FileKind::Stream(_) | FileKind::Kernel(_) => 0,
        _ => return fail(ENOTTY),
    })
}

/// Passes a request on to one of the host's character devices, which refuses it unless it is a terminal.
fn control_terminal(cx: &mut Context, handle: u64, request: u32, argument: u64) -> SysResult<u64> {
    let control = match request {
        TCGETS | TCGETS2 | TIOCGPGRP => Control::Settings,
        TCSETS..=TCSETSF | TCSETS2..=TCSETSF2 => {
            let when = request - if request <= TCSETSF { TCSETS } else { TCSETS2 };
            Control::SetSettings { when, settings: cx.read_bytes(argument, TERMIOS_SIZE as u64)? }
        }
        TIOCGWINSZ => Control::WindowSize,
        TIOCSWINSZ => Control::SetWindowSize(cx.read_bytes(argument, WINSIZE_SIZE)?),
        TCSBRK if argument != 0 => Control::Drain,
        TCFLSH => Control::Flush(argument as u32),
        _ => return refuse_request(cx, request),
    };
    let reply = ask_to_control(cx, handle, control)?;
    match request {
        TCGETS => cx.write_bytes(argument, &reply.bytes[..reply.bytes.len().min(TERMIOS_SIZE)])?,
        TCGETS2 | TIOCGWINSZ => cx.write_bytes(argument, &reply.bytes)?,
        // The first process's group is always in the foreground.
        TIOCGPGRP => cx.write_fields(argument, 4, &[FIRST_GROUP.into()])?,
        _ => {}
    }
    Ok(0)
}
