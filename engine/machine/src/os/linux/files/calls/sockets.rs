//! The calls on sockets. The guest has no network and reaches no socket of the host's, so the only ones that work are
//! the pairs that `socketpair` makes.

use super::opening::{COMMON_FLAGS, add_pair, check_room_for_pair};
use super::transfer::{self, Buffer, Manner};
use crate::os::context::Context;
use crate::os::host::errno::{
    EAFNOSUPPORT, EINVAL, EISCONN, ENOENT, ENOPROTOOPT, ENOTCONN, ENOTSOCK, EOPNOTSUPP, EPROTONOSUPPORT,
    ESOCKTNOSUPPORT,
};
use crate::os::host::file::FileType;
use crate::os::host::open;
use crate::os::linux::files::state::{FileKind, Pipe, Socket, SocketKind};
use crate::os::linux::files::{Files, announce};
use crate::os::linux::result::{SysResult, fail};

const AF_UNIX: u32 = 1;
const SOL_SOCKET: u32 = 1;
const SO_TYPE: u32 = 3;
const SO_ERROR: u32 = 4;
const SO_SNDBUF: u32 = 7;
const SO_RCVBUF: u32 = 8;
const SO_PEERCRED: u32 = 17;
const SO_ACCEPTCONN: u32 = 30;
const SO_PROTOCOL: u32 = 38;
const SO_DOMAIN: u32 = 39;
const MSG_PEEK: u32 = 2;
const MSG_TRUNC: u32 = 0x20;
const MSG_DONTWAIT: u32 = 0x40;
const MSG_WAITALL: u32 = 0x100;
const MSG_NOSIGNAL: u32 = 0x4000;
/// `MSG_EOR`, `MSG_MORE` and `MSG_CMSG_CLOEXEC` change nothing on a pair of sockets that passes no descriptors.
const IDLE_FLAGS: u32 = 0x80 | 0x8000 | 0x4000_0000;
/// glibc looks for the daemon that caches users and groups here, and manages without.
const NAME_CACHE: &[u8] = b"/var/run/nscd/socket";

/// Reads the three arguments that `socket` and `socketpair` share, and gives the kind and the flags of the new files.
fn read_kind(cx: &mut Context, [family, kind, protocol]: [u32; 3]) -> SysResult<(SocketKind, u32)> {
    if family != AF_UNIX {
        cx.warn(format!("the program has no network, so it cannot make a socket of the address family {family}"));
        return fail(EAFNOSUPPORT);
    }
    let kinds = [SocketKind::Stream, SocketKind::Datagrams, SocketKind::Packets];
    match kinds.into_iter().find(|&known| known as u32 == kind & !COMMON_FLAGS) {
        _ if kind & !(COMMON_FLAGS | 0xf) != 0 => fail(EINVAL),
        _ if !matches!(protocol, 0 | AF_UNIX) => fail(EPROTONOSUPPORT),
        Some(known) => Ok((known, kind & COMMON_FLAGS | open::READ_WRITE)),
        None => fail(ESOCKTNOSUPPORT),
    }
}

/// Serves `socket`. The socket can never be connected, but C libraries make one to find that out.
pub(in crate::os) fn make(files: &mut Files, cx: &mut Context, arguments: [u32; 3]) -> SysResult<u64> {
    let (kind, flags) = read_kind(cx, arguments)?;
    files.free_descriptor(cx, 0)?;
    let pipe = files.open.add_pipe(Pipe::new(0, false));
    files.add(cx, FileKind::Socket(Socket { kind, incoming: pipe, outgoing: pipe, maker: None }), flags)
}

/// Serves `socketpair`.
pub(in crate::os) fn make_pair(
    files: &mut Files,
    cx: &mut Context,
    arguments: [u32; 3],
    address: u64,
) -> SysResult<u64> {
    let (kind, flags) = read_kind(cx, arguments)?;
    check_room_for_pair(files, cx, address, 2 * Pipe::SOCKET_CAPACITY)?;
    let [there, back] =
        [(); 2].map(|()| files.open.add_pipe(Pipe::new(Pipe::SOCKET_CAPACITY, kind != SocketKind::Stream)));
    let maker = Some(cx.pid());
    let end = |(incoming, outgoing)| (FileKind::Socket(Socket { kind, incoming, outgoing, maker }), flags);
    add_pair(files, cx, address, [(back, there), (there, back)].map(end))
}

/// Finds a descriptor's socket. It gives `None` for one that kscript inherited, which can only be read and written.
fn find(files: &Files, cx: &Context, fd: u64) -> SysResult<Option<Socket>> {
    match &files.open[files.key(cx, fd)?].kind {
        FileKind::Socket(socket) => Ok(Some(*socket)),
        FileKind::Host(file) if file.file_type == FileType::Socket => Ok(None),
        _ => fail(ENOTSOCK),
    }
}

fn refuse<T>(cx: &mut Context, what: impl Into<String>, errno: i64) -> SysResult<T> {
    cx.unsupported(what);
    fail(errno)
}

fn find_own(files: &Files, cx: &mut Context, fd: u64) -> SysResult<Socket> {
    find(files, cx, fd)?
        .map_or_else(|| refuse(cx, "anything but reading and writing an inherited socket", EOPNOTSUPP), Ok)
}

/// Serves `connect`.
pub(in crate::os) fn connect(files: &Files, cx: &mut Context, fd: u64, address: u64) -> SysResult<u64> {
    if find_own(files, cx, fd)?.maker.is_some() {
        return fail(EISCONN);
    }
    if cx.read_string(address.wrapping_add(2), NAME_CACHE.len() + 1)? == NAME_CACHE {
        return fail(ENOENT);
    }
    refuse(cx, "a socket with a name", ENOENT)
}

/// Serves `bind`, `listen` and `accept`.
pub(in crate::os) fn refuse_name(files: &Files, cx: &mut Context, fd: u64) -> SysResult<u64> {
    find_own(files, cx, fd)?;
    refuse(cx, "a socket with a name", EOPNOTSUPP)
}

/// Writes a value that is cut to the length at `length_address`, and puts its whole length there.
fn give(cx: &mut Context, address: u64, length_address: u64, value: &[u8]) -> SysResult<u64> {
    let [room] = cx.read_fields(length_address, 4)?;
    if (room as i32) < 0 {
        return fail(EINVAL);
    }
    cx.write_bytes(address, &value[..value.len().min(room as usize)])?;
    cx.write_fields(length_address, 4, &[value.len() as u64])?;
    Ok(0)
}

/// Serves `getsockname`, or `getpeername` if it is `of_peer`. Neither end has a name, so there is only the family.
pub(in crate::os) fn name(
    files: &Files,
    cx: &mut Context,
    fd: u64,
    of_peer: bool,
    address: u64,
    length: u64,
) -> SysResult<u64> {
    if find_own(files, cx, fd)?.maker.is_none() && of_peer {
        return fail(ENOTCONN);
    }
    give(cx, address, length, &(AF_UNIX as u16).to_le_bytes())
}

/// Serves `getsockopt`.
pub(in crate::os) fn option(
    files: &Files,
    cx: &mut Context,
    fd: u64,
    [level, name]: [u32; 2],
    address: u64,
    length: u64,
) -> SysResult<u64> {
    let socket = find_own(files, cx, fd)?;
    let words = match (level, name) {
        (SOL_SOCKET, SO_TYPE) => vec![socket.kind as u32],
        (SOL_SOCKET, SO_ERROR | SO_ACCEPTCONN | SO_PROTOCOL) => vec![0],
        (SOL_SOCKET, SO_SNDBUF | SO_RCVBUF) => vec![Pipe::SOCKET_CAPACITY as u32],
        (SOL_SOCKET, SO_DOMAIN) => vec![AF_UNIX],
        (SOL_SOCKET, SO_PEERCRED) => vec![socket.maker.unwrap_or(0), files.inheritance.user, files.inheritance.group],
        _ => return refuse(cx, format!("the socket option {name} of level {level}"), ENOPROTOOPT),
    };
    give(cx, address, length, &words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())
}

/// Serves `setsockopt`. The size of a buffer is only a wish, which Linux too may not grant.
pub(in crate::os) fn set_option(files: &Files, cx: &mut Context, fd: u64, [level, name]: [u32; 2]) -> SysResult<u64> {
    find_own(files, cx, fd)?;
    match (level, name) {
        (SOL_SOCKET, SO_SNDBUF | SO_RCVBUF) => Ok(0),
        _ => refuse(cx, format!("the socket option {name} of level {level}"), ENOPROTOOPT),
    }
}

/// Serves `shutdown`, whose `how` is 0 for reading, 1 for writing and 2 for both.
pub(in crate::os) fn shut_down(files: &mut Files, cx: &mut Context, fd: u64, how: u32) -> SysResult<u64> {
    let Socket { incoming, outgoing, .. } = find_own(files, cx, fd)?;
    let pipes: &[u64] = match how {
        0 => &[incoming],
        1 => &[outgoing],
        2 => &[incoming, outgoing],
        _ => return fail(EINVAL),
    };
    for &pipe in pipes {
        files.open.pipe_mut(pipe).shut_down();
        announce(cx, pipe);
    }
    Ok(0)
}

fn manner(cx: &mut Context, flags: u32, understood: u32) -> SysResult<Manner> {
    if flags & !(understood | MSG_DONTWAIT | MSG_NOSIGNAL | IDLE_FLAGS) != 0 {
        return refuse(cx, format!("sending or receiving with the flags {flags:#x}"), EOPNOTSUPP);
    }
    let has = |flag| flags & flag != 0;
    let (never_waits, is_quiet) = (has(MSG_DONTWAIT), has(MSG_NOSIGNAL));
    Ok(Manner { never_waits, is_quiet, peeks: has(MSG_PEEK), fills: has(MSG_WAITALL), ..Manner::default() })
}

/// Serves `sendto`, which `is_addressed` if it names a receiver.
pub(in crate::os) fn send(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    buffers: &[Buffer],
    flags: u32,
    is_addressed: bool,
) -> SysResult<u64> {
    find(files, cx, fd)?;
    if is_addressed {
        return refuse(cx, "a socket with a name", EISCONN);
    }
    let manner = manner(cx, flags, 0)?;
    transfer::write(files, cx, fd, buffers, manner)
}

/// Receives into buffers, and gives the call's result and whether a message was cut.
fn receive_into(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    buffers: &[Buffer],
    flags: u32,
) -> SysResult<(u64, bool)> {
    let incoming = find(files, cx, fd)?.map(|socket| files.open.pipe(socket.incoming));
    let length = incoming.filter(|pipe| pipe.keeps_messages()).and_then(Pipe::next_length).unwrap_or(0) as u64;
    let manner = manner(cx, flags, if incoming.is_some() { MSG_PEEK | MSG_TRUNC | MSG_WAITALL } else { 0 })?;
    let count = transfer::read(files, cx, fd, buffers, manner)?;
    Ok((if flags & MSG_TRUNC == 0 { count } else { count.max(length) }, length > count))
}

/// Serves `recvfrom`. If the sender's name is asked for, its length is at `name_length`, and is set to 0.
pub(in crate::os) fn receive(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    buffer: Buffer,
    flags: u32,
    name_length: Option<u64>,
) -> SysResult<u64> {
    let (count, _) = receive_into(files, cx, fd, &[buffer], flags)?;
    if let Some(address) = name_length {
        cx.write_fields(address, 4, &[0])?;
    }
    Ok(count)
}

/// A `struct msghdr` has these fields, each of which starts a word.
#[derive(Clone, Copy)]
enum Field {
    Name,
    NameLength,
    Buffers,
    ControlLength = 5,
    Flags,
}

fn field(cx: &Context, header: u64, field: Field) -> u64 {
    header.wrapping_add(field as u64 * cx.xlen().bytes() as u64)
}

/// Reads whether a message has a name, and its buffers.
fn read_header(cx: &mut Context, header: u64) -> SysResult<(bool, Vec<Buffer>)> {
    let [name] = cx.read_words(field(cx, header, Field::Name))?;
    let [array, count] = cx.read_words(field(cx, header, Field::Buffers))?;
    Ok((name != 0, Buffer::read_list(cx, array, count)?))
}

/// Serves `sendmsg`.
pub(in crate::os) fn send_message(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    header: u64,
    flags: u32,
) -> SysResult<u64> {
    find(files, cx, fd)?;
    let (has_name, buffers) = read_header(cx, header)?;
    if cx.read_words(field(cx, header, Field::ControlLength))? != [0] {
        return refuse(cx, "passing descriptors or credentials through a socket", EOPNOTSUPP);
    }
    let is_addressed = has_name && cx.read_fields(field(cx, header, Field::NameLength), 4)? != [0];
    send(files, cx, fd, &buffers, flags, is_addressed)
}

/// Serves `recvmsg`.
pub(in crate::os) fn receive_message(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    header: u64,
    flags: u32,
) -> SysResult<u64> {
    find(files, cx, fd)?;
    let (has_name, buffers) = read_header(cx, header)?;
    let (count, is_cut) = receive_into(files, cx, fd, &buffers, flags)?;
    if has_name {
        cx.write_fields(field(cx, header, Field::NameLength), 4, &[0])?;
    }
    cx.write_words(field(cx, header, Field::ControlLength), &[0])?;
    cx.write_fields(field(cx, header, Field::Flags), 4, &[if is_cut { MSG_TRUNC.into() } else { 0 }])?;
    Ok(count)
}
