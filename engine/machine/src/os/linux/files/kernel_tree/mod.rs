//! The kinds of thing that lie under `/proc`, `/sys` and `/dev`, and the part of that tree which describes the system.
//! It tells nothing of the host, so that runs repeat. This module knows nothing of open files or processes.

mod hardware;
mod system;

use std::hash::BuildHasher;
use std::sync::Arc;

pub(super) use hardware::sys_entry;
pub(super) use system::{PROC_NAMES, proc_entry};

use crate::os::host::file::{FileType, Status};

/// A character device that the machine serves. The numbers are Linux's minor numbers, and the major one is 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os) enum Device {
    Null = 3,
    Zero = 5,
    Full = 7,
    Random = 8,
    Urandom = 9,
}

impl Device {
    pub(super) const ALL: [Self; 5] = [Self::Null, Self::Zero, Self::Full, Self::Random, Self::Urandom];

    pub(super) fn path(self) -> &'static [u8] {
        match self {
            Self::Null => b"/dev/null",
            Self::Zero => b"/dev/zero",
            Self::Full => b"/dev/full",
            Self::Random => b"/dev/random",
            Self::Urandom => b"/dev/urandom",
        }
    }
}

/// One of the files that describe a process. Its text comes from the other parts of the kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os) enum ReportKind {
    AuxiliaryVector,
    CommandLine,
    Environment,
    Limits,
    Maps,
    Memory,
    Name,
    Stat,
    Status,
}

impl ReportKind {
    pub(super) const NAMED: [(&str, Self); 9] = [
        ("auxv", Self::AuxiliaryVector),
        ("cmdline", Self::CommandLine),
        ("comm", Self::Name),
        ("environ", Self::Environment),
        ("limits", Self::Limits),
        ("maps", Self::Maps),
        ("stat", Self::Stat),
        ("statm", Self::Memory),
        ("status", Self::Status),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os) struct Report {
    pub kind: ReportKind,
    pub pid: u32,
    /// The thread that it is about, which is the first one unless the file lies under `task`.
    pub tid: u32,
}

/// What a path in the tree names.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::os) enum Node {
    Folder,
    Text(Arc<[u8]>),
    Report(Report),
    Link(Arc<[u8]>),
    /// A link under `fd`, which reads as this text but leads to the open file with this number.
    OpenFile(Arc<[u8]>, u64),
    Device(Device),
}

/// A node, or a folder with the names in it.
pub(super) enum Entry {
    Folder(Vec<String>),
    Leaf(Node),
}

impl Entry {
    pub fn folder<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Folder(names.into_iter().map(String::from).collect())
    }

    pub fn text(text: impl AsRef<str>) -> Self {
        Self::Leaf(Node::Text(text.as_ref().as_bytes().into()))
    }

    /// Makes a file of one line.
    pub fn line(value: impl std::fmt::Display) -> Self {
        Self::text(format!("{value}\n"))
    }

    pub fn link(target: impl AsRef<[u8]>) -> Self {
        Self::Leaf(Node::Link(target.as_ref().into()))
    }

    pub fn node(self) -> Node {
        match self {
            Self::Folder(_) => Node::Folder,
            Self::Leaf(node) => node,
        }
    }
}

/// Reads a number as Linux spells it in a name, with no sign and no leading zero.
pub(super) fn number(name: &str) -> Option<u32> {
    name.parse().ok().filter(|number: &u32| number.to_string() == name)
}

impl Node {
    /// The device that the tree is on. Linux gives such numbers to the file systems that have no disk.
    const DEVICE: u64 = 0xff;

    /// Gives the inode number of the node at a path.
    pub(super) fn inode(path: &[u8]) -> u64 {
        rustc_hash::FxBuildHasher.hash_one(path) >> 33 | 2
    }

    pub(super) fn link_target(&self) -> Option<&[u8]> {
        match self {
            Self::Link(target) | Self::OpenFile(target, _) => Some(target),
            Self::Folder | Self::Text(_) | Self::Report(_) | Self::Device(_) => None,
        }
    }

    /// Describes the node, which is at `path`. As in Linux, a file that is made up as it is read has no size.
    pub(super) fn status(&self, path: &[u8]) -> Status {
        let (mode, special_device) = match self {
            Self::Folder => (FileType::Folder.mode(0o555), 0),
            Self::Report(Report { kind: ReportKind::Name, .. }) => (FileType::File.mode(0o644), 0),
            Self::Text(_) | Self::Report(_) => (FileType::File.mode(0o444), 0),
            Self::Link(_) | Self::OpenFile(..) => (FileType::Link.mode(0o777), 0),
            Self::Device(device) => (FileType::Character.mode(0o666), 1 << 8 | *device as u64),
        };
        let size = self.link_target().map_or(0, |target| target.len() as u64);
        Status { device: Self::DEVICE, inode: Self::inode(path), special_device, ..Status::plain(mode, size) }
    }
}
