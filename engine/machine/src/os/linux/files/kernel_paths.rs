//! Follows a path through the kernel's tree, and supplies the part of it that describes each process. It never asks the
//! host: a path that leads out of the tree is handed back.

use std::sync::Arc;

use super::Files;
use super::kernel_tree::{Device, Entry, Node, PROC_NAMES, Report, ReportKind, number, proc_entry, sys_entry};
use super::state::{FileKind, Key, Stream};
use crate::os::context::Context;
use crate::os::host::errno::{ELOOP, ENOENT, ENOTDIR};
use crate::os::host::file::{FileType, FolderEntry, KERNEL_PATHS};
use crate::os::linux::result::Errno;

/// Linux follows at most this many links for one path.
pub(super) const MAX_LINKS: usize = 40;
const OWN_NAMES: [&str; 7] = ["cgroup", "cwd", "exe", "fd", "mountinfo", "mounts", "root"];
/// Every Linux has these, so a program may not expect them to be missing.
const MISSING_FOR_PROCESS: [&str; 10] =
    ["fdinfo", "io", "map_files", "mem", "net", "ns", "oom_score_adj", "pagemap", "smaps", "smaps_rollup"];
const MISSING_FOR_SYSTEM: [&str; 8] =
    ["cmdline", "devices", "diskstats", "interrupts", "locks", "net", "partitions", "vmstat"];
const MOUNTS: &str =
    "rootfs / tmpfs rw 0 0\nproc /proc proc rw 0 0\nsysfs /sys sysfs ro 0 0\ntmpfs /dev/shm tmpfs rw 0 0\n";
const MOUNT_INFO: &str = "1 1 0:1 / / rw - tmpfs rootfs rw\n2 1 0:255 / /proc rw - proc proc rw\n\
    3 1 0:255 / /sys ro - sysfs sysfs ro\n4 1 0:1 / /dev/shm rw - tmpfs tmpfs rw\n";

/// Where a path has led.
pub(super) enum Walked {
    /// To this node, which has this path.
    Node(Vec<u8>, Node),
    /// To a file that a process has open.
    Open(Key),
    /// Out of the tree, from where it goes on as this path.
    Out(Vec<u8>),
}

/// Says whether an absolute path starts with one that the machine serves.
pub(super) fn is_in_kernel(path: &[u8]) -> bool {
    KERNEL_PATHS.iter().any(|(top, _)| matches!(path.strip_prefix(top.as_bytes()), Some([] | [b'/', ..])))
}

/// Yields the names of a path with the last first, so that a stack of them has the next one on top.
fn steps(path: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    path.rsplit(|&byte| byte == b'/').filter(|name| !matches!(name, [] | [b'.'])).map(<[u8]>::to_vec)
}

fn join<'a>(names: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<u8> {
    let path: Vec<_> = names.into_iter().flat_map(|name| [b"/", &name[..]].concat()).collect();
    if path.is_empty() { b"/".into() } else { path }
}

/// Follows a path that [`is_in_kernel`]. With `follows`, a link at its end stands for what it leads to.
pub(super) fn walk(files: &Files, cx: &mut Context, path: &[u8], follows: bool) -> Result<Walked, Errno> {
    let must_be_folder = path.ends_with(b"/") || path.ends_with(b"/.");
    let mut pending: Vec<_> = steps(path).collect();
    let mut here = Vec::new();
    let mut links_followed = 0;
    while let Some(name) = pending.pop() {
        if name == b".." {
            here.pop();
            continue;
        }
        here.push(name);
        let at = join(&here);
        if at == b"/dev" {
            continue;
        }
        if !is_in_kernel(&at) {
            break;
        }
        let node = find(files, cx, &at)?.node();
        let is_last = pending.is_empty() && !must_be_folder;
        let target = match node {
            Node::Folder => continue,
            Node::Link(target) if follows || !is_last => target,
            Node::OpenFile(_, key) if follows || !is_last => match files.open[Key(key)].folder_path() {
                Some(folder) => folder.clone(),
                None if is_last => return Ok(Walked::Open(Key(key))),
                None => return Err(Errno(ENOTDIR)),
            },
            node if is_last => return Ok(Walked::Node(at, node)),
            _ => return Err(Errno(ENOTDIR)),
        };
        links_followed += 1;
        if links_followed > MAX_LINKS {
            return Err(Errno(ELOOP));
        }
        here.truncate(if target.starts_with(b"/") { 0 } else { here.len() - 1 });
        pending.extend(steps(&target));
    }
    let mut path = join(here.iter().chain(pending.iter().rev()));
    if is_in_kernel(&path) {
        return Ok(Walked::Node(path, Node::Folder));
    }
    path.extend(must_be_folder.then_some(b'/'));
    Ok(Walked::Out(path))
}

/// Finds the entry at a path that has no links. One that Linux always has and the machine lacks gives a warning.
pub(super) fn find(files: &Files, cx: &mut Context, path: &[u8]) -> Result<Entry, Errno> {
    let names: Vec<_> = str::from_utf8(path).map_err(|_| Errno(ENOENT))?.split('/').skip(1).collect();
    let found = entry(files, cx, &names);
    match names[..] {
        _ if found.is_some() => {}
        ["proc", name] if MISSING_FOR_SYSTEM.contains(&name) => cx.unsupported(format!("`/proc/{name}`")),
        ["proc", _, .., name] if MISSING_FOR_PROCESS.contains(&name) => cx.unsupported(format!("`/proc/PID/{name}`")),
        _ => {}
    }
    found.ok_or(Errno(ENOENT))
}

/// Lists a folder of the tree, with `.` and `..`.
pub(super) fn list(files: &Files, cx: &mut Context, path: &[u8]) -> Result<Vec<FolderEntry>, Errno> {
    let Entry::Folder(names) = find(files, cx, path)? else { return Err(Errno(ENOTDIR)) };
    let parent = &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
    let dots = [(".", path), ("..", parent)];
    let mut entries: Vec<_> = dots
        .map(|(name, path)| FolderEntry { name: name.into(), file_type: FileType::Folder, inode: Node::inode(path) })
        .into();
    for name in names {
        let path = [path, name.as_bytes()].join(&b'/');
        let status = find(files, cx, &path)?.node().status(&path);
        entries.push(FolderEntry { name: name.into(), file_type: status.file_type(), inode: status.inode });
    }
    Ok(entries)
}

fn entry(files: &Files, cx: &Context, names: &[&str]) -> Option<Entry> {
    Some(match *names {
        ["dev", "fd"] => Entry::link("/proc/self/fd"),
        ["dev", "stdin"] => Entry::link("/proc/self/fd/0"),
        ["dev", "stdout"] => Entry::link("/proc/self/fd/1"),
        ["dev", "stderr"] => Entry::link("/proc/self/fd/2"),
        ["dev", name] => {
            let device =
                Device::ALL.into_iter().find(|device| device.path().strip_prefix(b"/dev/") == Some(name.as_bytes()));
            Entry::Leaf(Node::Device(device?))
        }
        ["sys", ref rest @ ..] => sys_entry(rest, files.system.processors() as u32)?,
        ["proc"] => {
            let pids: std::collections::BTreeSet<_> = live_threads(cx).map(|(pid, _)| pid).collect();
            let fixed = PROC_NAMES.into_iter().chain(["self", "thread-self"]).map(String::from);
            Entry::Folder(fixed.chain(pids.iter().map(u32::to_string)).collect())
        }
        ["proc", "self"] => Entry::link(cx.pid().to_string()),
        ["proc", "thread-self"] => Entry::link(format!("{}/task/{}", cx.pid(), cx.core().thread_id())),
        ["proc", pid, ref rest @ ..] if number(pid).is_some() => {
            let id = number(pid)?;
            // A thread's own id names it too, though it is not listed.
            let (pid, _) = live_threads(cx).find(|&(pid, tid)| pid == id || tid == id)?;
            let threads = || live_threads(cx).filter(move |thread| thread.0 == pid).map(|(_, tid)| tid);
            match *rest {
                ["task"] => Entry::Folder(threads().map(|tid| tid.to_string()).collect()),
                ["task", tid, ref rest @ ..] => {
                    process_entry(files, cx, pid, number(tid).filter(|&tid| threads().any(|live| live == tid))?, rest)?
                }
                _ => match process_entry(files, cx, pid, id, rest)? {
                    Entry::Folder(names) if rest.is_empty() => Entry::Folder([names, vec!["task".into()]].concat()),
                    other => other,
                },
            }
        }
        ["proc", ref rest @ ..] => proc_entry(rest, &files.system, cx.clock())?,
        _ => return None,
    })
}

/// Yields the process id and the thread id of each thread.
fn live_threads(cx: &Context) -> impl Iterator<Item = (u32, u32)> {
    cx.cores().live().map(|core| (core.owner.pid, core.thread_id()))
}

fn process_entry(files: &Files, cx: &Context, pid: u32, tid: u32, names: &[&str]) -> Option<Entry> {
    let core = cx.cores().live().find(|core| core.owner.pid == pid)?;
    let process = files.processes.get(&core.owner.process)?;
    Some(match *names {
        [] => Entry::folder(OWN_NAMES.into_iter().chain(ReportKind::NAMED.map(|(name, _)| name))),
        ["cgroup"] => Entry::line("0::/"),
        ["cwd"] => Entry::link(&process.directory),
        ["exe"] => Entry::link(&process.program),
        ["root"] => Entry::link("/"),
        ["mounts"] => Entry::text(MOUNTS),
        ["mountinfo"] => Entry::text(MOUNT_INFO),
        ["fd"] => Entry::Folder(process.descriptors.iter().map(|(fd, _)| fd.to_string()).collect()),
        ["fd", fd] => {
            let key = process.descriptors.get(number(fd)?)?.key;
            Entry::Leaf(Node::OpenFile(name_of(files, key), key.0))
        }
        [name] => {
            let (_, kind) = ReportKind::NAMED.into_iter().find(|(known, _)| *known == name)?;
            Entry::Leaf(Node::Report(Report { kind, pid, tid }))
        }
        _ => return None,
    })
}

/// Gives the text that an open file's link under `fd` reads as.
pub(super) fn name_of(files: &Files, key: Key) -> Arc<[u8]> {
    let text = match &files.open[key].kind {
        FileKind::Host(file) | FileKind::Pipe { fifo: Some(file), .. } => return file.path.clone(),
        FileKind::Kernel(file) => return file.path.clone(),
        FileKind::Device(device) => return device.path().into(),
        FileKind::Stream(Stream::Input) => "stream:[input]".into(),
        FileKind::Stream(Stream::Output) => "stream:[output]".into(),
        FileKind::Stream(Stream::Error) => "stream:[error]".into(),
        FileKind::Pipe { pipe, .. } => format!("pipe:[{pipe}]"),
        FileKind::Socket(_) => format!("socket:[{}]", key.0),
        FileKind::Fixed(_) => "anon_inode:[fixed]".into(),
        FileKind::Counter(_) => "anon_inode:[eventfd]".into(),
        FileKind::Timer(_) => "anon_inode:[timerfd]".into(),
        FileKind::Epoll(_) => "anon_inode:[eventpoll]".into(),
    };
    text.as_bytes().into()
}
