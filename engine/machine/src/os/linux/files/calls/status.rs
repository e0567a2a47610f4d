//! The calls that describe a file, and those that change its permissions, its owner or its times.

use crate::base::{Clock, Xlen};
use crate::os::context::Context;
use crate::os::host::FileRequest;
use crate::os::host::errno::{EACCES, EFAULT, EINVAL, EOPNOTSUPP, EPERM};
use crate::os::host::file::{Attribute, FileType, NewTime, Status, Timestamp};
use crate::os::linux::files::Files;
use crate::os::linux::files::kernel_tree::Node;
use crate::os::linux::files::resolve::{self, AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, Named, PathAt, Reached};
use crate::os::linux::files::state::{FileKind, Key, Stream, Times};
use crate::os::linux::result::{SysResult, fail};

/// The machine's standard output has the device number of a pseudo-terminal. glibc then writes each line as it ends, so
/// a stop shows all that was printed.
const TERMINAL: u64 = 136 << 8;
/// The device that pipes, sockets and their like are on.
const ANONYMOUS_DEVICE: u64 = 0xfe;
/// These flags of `statx` and `fstatat` concern only remote and automatic mounts.
const MOUNT_FLAGS: u64 = 0x800 | 0x6000;
const AT_EACCESS: u64 = 0x200;

/// How a call names its file.
#[derive(Clone, Copy)]
pub(in crate::os) enum Subject {
    Descriptor(u64),
    /// The flags are those of the calls whose names end in `at`.
    Path(PathAt, u64),
}

/// Reads the name of a call's file. `O_PATH` is enough for a descriptor if the call `only_looks`.
fn read_subject(files: &Files, cx: &mut Context, subject: Subject, only_looks: bool) -> SysResult<Named> {
    match subject {
        Subject::Descriptor(fd) if only_looks => Ok(Named::Open(files.named(cx, fd)?)),
        Subject::Descriptor(fd) => Ok(Named::Open(files.key(cx, fd)?)),
        Subject::Path(at, flags) => resolve::read_name(files, cx, at, flags),
    }
}

/// Describes a node of the kernel's tree. What concerns a process is its user's, and the rest is root's.
fn describe_node(files: &Files, path: &[u8], node: &Node) -> Status {
    let status = Times::of_machine(node.status(path));
    let is_users = path.strip_prefix(b"/proc/").is_some_and(|rest| rest.first().is_some_and(u8::is_ascii_digit));
    if is_users { Status { user: files.inheritance.user, group: files.inheritance.group, ..status } } else { status }
}

/// Describes an open file that the host does not know.
fn describe_open(files: &Files, key: Key) -> Status {
    let (mode, size, inode) = match &files.open[key].kind {
        FileKind::Kernel(file) => return describe_node(files, &file.path, &file.node),
        FileKind::Device(device) => return describe_node(files, device.path(), &Node::Device(*device)),
        FileKind::Stream(stream) => (FileType::Character.mode(0o666), 0, 1 << 31 | *stream as u64),
        FileKind::Fixed(bytes) => (FileType::File.mode(0o444), bytes.len() as u64, key.0),
        FileKind::Pipe { pipe, .. } => (FileType::Fifo.mode(0o600), 0, *pipe),
        FileKind::Socket(_) => (FileType::Socket.mode(0o777), 0, key.0),
        FileKind::Host(_) | FileKind::Counter(_) | FileKind::Timer(_) | FileKind::Epoll(_) => (0o600, 0, key.0),
    };
    let special_device = if files.open[key].kind == FileKind::Stream(Stream::Output) { TERMINAL } else { 0 };
    let (user, group) = (files.inheritance.user, files.inheritance.group);
    Times::of_machine(Status {
        device: ANONYMOUS_DEVICE,
        inode,
        special_device,
        user,
        group,
        ..Status::plain(mode, size)
    })
}

pub(in crate::os) fn describe(files: &Files, cx: &mut Context, subject: Subject) -> SysResult<Status> {
    let subject = match subject {
        // Since Linux 6.11, a null path is as good as an empty one.
        Subject::Path(PathAt { dir, path: 0 }, flags) if flags & AT_EMPTY_PATH != 0 && dir as i32 >= 0 => {
            Subject::Descriptor(dir)
        }
        Subject::Path(at, flags) => Subject::Path(at, flags & !MOUNT_FLAGS),
        descriptor => descriptor,
    };
    let named = read_subject(files, cx, subject, true)?;
    Ok(match resolve::ask_about(files, cx, named, FileRequest::Describe)? {
        Reached::Host(reply, _) => files.times.fill(reply.description()?.0),
        Reached::Node(path, node) => describe_node(files, &path, &node),
        Reached::Open(key) => describe_open(files, key),
    })
}

/// Joins two 32-bit fields that share eight bytes.
fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) | u64::from(second) << 32
}

fn timespecs<const N: usize>(times: [Timestamp; N]) -> impl Iterator<Item = u64> {
    times.into_iter().flat_map(|time| [time.seconds as u64, time.nanoseconds.into()])
}

/// Writes a `struct stat` to guest memory, and gives the call's result.
pub(in crate::os) fn write_stat(cx: &mut Context, status: Status, address: u64) -> SysResult<u64> {
    let mut words = vec![
        status.device,
        status.inode,
        pair(status.mode, status.links),
        pair(status.user, status.group),
        status.special_device,
        0, // Padding
        status.size,
        status.block_size,
        status.sectors,
    ];
    words.extend(timespecs([status.accessed, status.modified, status.changed]).chain([0]));
    cx.write_fields(address, 8, &words)?;
    Ok(0)
}

/// Writes a `struct statx` to guest memory, and gives the call's result. It has the fields of `stat`, and no others.
pub(in crate::os) fn write_statx(cx: &mut Context, status: Status, address: u64) -> SysResult<u64> {
    const STATX_BASIC_STATS: u32 = 0x7ff;
    const STATX_WORDS: usize = 32;
    let major_and_minor = |device: u64| {
        pair((device >> 8 & 0xfff | device >> 32 & !0xfff) as u32, (device & 0xff | device >> 12 & 0xffff_ff00) as u32)
    };
    let mut words = vec![
        pair(STATX_BASIC_STATS, status.block_size as u32),
        0, // The attributes
        pair(status.links, status.user),
        pair(status.group, status.mode),
        status.inode,
        status.size,
        status.sectors,
        0, // The attributes that are supported
    ];
    words.extend(timespecs([status.accessed, Timestamp::default(), status.changed, status.modified]));
    words.extend([status.special_device, status.device].map(major_and_minor));
    words.resize(STATX_WORDS, 0);
    cx.write_fields(address, 8, &words)?;
    Ok(0)
}

/// Serves `statfs` and `fstatfs`, or on RV32 `statfs64` and `fstatfs64`.
pub(in crate::os) fn describe_file_system(
    files: &Files,
    cx: &mut Context,
    subject: Subject,
    address: u64,
) -> SysResult<u64> {
    /// This flag says that the other flags are known.
    const ST_VALID: u64 = 0x20;
    let magic_of = |path: &[u8]| match path {
        [b'/', b'p', ..] => 0x9fa0,
        [b'/', b's', ..] => 0x6265_6572,
        _ => 0x0102_1994,
    };
    let empty = |magic| vec![magic, 4096, 0, 0, 0, 0, 0, 0, 255, 4096, 0];
    let named = read_subject(files, cx, subject, true)?;
    let mut fields = match resolve::ask_about(files, cx, named, FileRequest::DescribeFileSystem)? {
        Reached::Host(reply, _) => reply.bytes.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect(),
        Reached::Node(path, _) => empty(magic_of(&path)),
        Reached::Open(key) => empty(match &files.open[key].kind {
            FileKind::Kernel(file) => magic_of(&file.path),
            FileKind::Pipe { .. } => 0x5049_5045,
            FileKind::Socket(_) => 0x534f_434b,
            _ => magic_of(b"/dev"),
        }),
    };
    fields.resize(15, 0);
    fields[10] |= ST_VALID;
    // The five counts and the id take eight bytes each, and the other fields are as wide as a register.
    let size = |index| if cx.xlen() == Xlen::Rv64 || (2..8).contains(&index) { 8 } else { 4 };
    let bytes: Vec<_> = fields
        .iter()
        .enumerate()
        .flat_map(|(index, field)| field.to_le_bytes().into_iter().take(size(index)))
        .collect();
    cx.write_bytes(address, &bytes)?;
    Ok(0)
}

/// Serves `faccessat` and `faccessat2`. The real and the effective user are always the same.
pub(in crate::os) fn access(
    files: &Files,
    cx: &mut Context,
    at: PathAt,
    permissions: u32,
    flags: u64,
) -> SysResult<u64> {
    if permissions > 7 {
        return fail(EINVAL);
    }
    let named = resolve::read_name(files, cx, at, flags & !AT_EACCESS)?;
    // A link that is not followed allows everything, so it is enough that it exists.
    let is_link = flags & AT_SYMLINK_NOFOLLOW != 0
        && describe(files, cx, Subject::Path(at, flags & !AT_EACCESS))?.file_type() == FileType::Link;
    let permissions = if is_link { 0 } else { permissions };
    let status = match resolve::ask_about(files, cx, named, |target| FileRequest::Access { target, permissions })? {
        Reached::Host(..) => return Ok(0),
        Reached::Node(path, node) => node.status(&path),
        Reached::Open(key) => describe_open(files, key),
    };
    if status.mode >> 6 & permissions == permissions { Ok(0) } else { fail(EACCES) }
}

fn change(files: &mut Files, cx: &mut Context, subject: Subject, attribute: Attribute) -> SysResult<u64> {
    let named = read_subject(files, cx, subject, false)?;
    match resolve::ask_about(files, cx, named, |target| FileRequest::Change { target, attribute })? {
        Reached::Host(reply, _) => files.times.note_change(reply.description()?.0.id, cx.clock(), attribute),
        Reached::Node(..) => return fail(EPERM),
        Reached::Open(key) => {
            if !matches!(files.open[key].kind, FileKind::Kernel(_) | FileKind::Device(_)) {
                cx.unsupported("changing the mode, the owner or the times of a pipe, a socket or a standard stream");
            }
            return fail(EPERM);
        }
    }
    Ok(0)
}

/// Serves `fchmod`, `fchmodat` and `fchmodat2`.
pub(in crate::os) fn set_permissions(
    files: &mut Files,
    cx: &mut Context,
    subject: Subject,
    permissions: u32,
) -> SysResult<u64> {
    if matches!(subject, Subject::Path(_, flags) if flags != 0)
        && describe(files, cx, subject)?.file_type() == FileType::Link
    {
        return fail(EOPNOTSUPP);
    }
    change(files, cx, subject, Attribute::Permissions(permissions & 0o7777))
}

/// Serves `fchown` and `fchownat`. An id of -1 stays as it is.
pub(in crate::os) fn set_owner(
    files: &mut Files,
    cx: &mut Context,
    subject: Subject,
    user: u32,
    group: u32,
) -> SysResult<u64> {
    let [user, group] = [user, group].map(|id| Some(id).filter(|&id| id != u32::MAX));
    change(files, cx, subject, Attribute::Owner { user, group })
}

/// Serves `utimensat`. With a null path it concerns `dir` itself, and with null times it sets both to the present.
pub(in crate::os) fn set_times(
    files: &mut Files,
    cx: &mut Context,
    at: PathAt,
    times: u64,
    flags: u64,
) -> SysResult<u64> {
    const UTIME_NOW: u64 = (1 << 30) - 1;
    const UTIME_OMIT: u64 = (1 << 30) - 2;
    let mut new_times = [NewTime::Now; 2];
    for (new, address) in new_times.iter_mut().zip([times, times.wrapping_add(16)]).filter(|_| times != 0) {
        // The seconds may be undefined unless the nanoseconds are a time. RV32 pads those with whatever was there.
        *new = match cx.read_words(address.wrapping_add(8))? {
            [UTIME_NOW] => NewTime::Now,
            [UTIME_OMIT] => NewTime::Unchanged,
            [nanoseconds @ ..Clock::NANOSECONDS_PER_SECOND] => {
                let [seconds] = cx.read_fields(address, 8)?;
                NewTime::At(Timestamp { seconds: seconds as i64, nanoseconds: nanoseconds as u32 })
            }
            _ => return fail(EINVAL),
        };
    }
    let subject = match at.path {
        _ if new_times == [NewTime::Unchanged; 2] => return Ok(0),
        0 if at.dir as i32 == AT_FDCWD as i32 => return fail(EFAULT),
        0 if flags as u32 != 0 => return fail(EINVAL),
        0 => Subject::Descriptor(at.dir),
        _ => Subject::Path(at, flags),
    };
    change(files, cx, subject, Attribute::Times { accessed: new_times[0], modified: new_times[1] })
}
