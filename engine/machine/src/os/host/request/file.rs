//! The values that requests to the host's files and their answers are made of. It knows nothing of descriptors.

/// The machine itself serves these paths and all beneath them, so the host's own never show through.
pub const KERNEL_PATHS: [(&str, FileType); 11] = [
    ("/proc", FileType::Folder),
    ("/sys", FileType::Folder),
    ("/dev/fd", FileType::Link),
    ("/dev/full", FileType::Character),
    ("/dev/null", FileType::Character),
    ("/dev/random", FileType::Character),
    ("/dev/stderr", FileType::Link),
    ("/dev/stdin", FileType::Link),
    ("/dev/stdout", FileType::Link),
    ("/dev/urandom", FileType::Character),
    ("/dev/zero", FileType::Character),
];

/// This stands in the place of an error number when a path leads into one of the [`KERNEL_PATHS`]. The answer's bytes
/// are then the path from there on. No number of Linux's is as large.
pub const IN_KERNEL: i64 = 4096;

/// The bits of `poll`'s events.
pub mod events {
    pub const IN: u16 = 0x1;
    pub const PRIORITY: u16 = 0x2;
    pub const OUT: u16 = 0x4;
    pub const ERROR: u16 = 0x8;
    pub const HANG_UP: u16 = 0x10;
    pub const INVALID: u16 = 0x20;
    /// Linux sets `POLLRDNORM` together with `POLLIN`.
    pub const READABLE: u16 = IN | 0x40;
    /// Linux sets `POLLWRNORM` together with `POLLOUT`.
    pub const WRITABLE: u16 = OUT | 0x100;
    pub const PEER_CLOSED: u16 = 0x2000;
}

/// The bits of `access`'s mode, which are also those of each class of user in a file's mode.
pub mod permission {
    pub const EXECUTE: u32 = 1;
    pub const WRITE: u32 = 2;
    pub const READ: u32 = 4;
}

/// The type of a file. The numbers are those of Linux's `d_type`, which are also the top four bits of a file's mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    /// An `eventfd` has no type, and neither has an entry whose type the host does not tell.
    Unknown = 0,
    Fifo = 1,
    Character = 2,
    Folder = 4,
    Block = 6,
    File = 8,
    Link = 10,
    Socket = 12,
}

impl FileType {
    pub fn of_mode(mode: u32) -> Self {
        let known = [Self::Fifo, Self::Character, Self::Folder, Self::Block, Self::File, Self::Link, Self::Socket];
        known.into_iter().find(|&file_type| file_type as u32 == mode >> 12 & 0xf).unwrap_or(Self::Unknown)
    }

    /// Gives the mode of a file of this type, which has these permissions.
    pub fn mode(self, permissions: u32) -> u32 {
        (self as u32) << 12 | permissions & 0o7777
    }
}

/// A moment, as Unix counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timestamp {
    pub seconds: i64,
    pub nanoseconds: u32,
}

/// What `stat` tells of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// This is the same number for every name and every opening of one file. The program never sees it.
    pub id: u64,
    pub device: u64,
    pub inode: u64,
    pub mode: u32,
    pub links: u32,
    pub user: u32,
    pub group: u32,
    /// The device that a special file stands for.
    pub special_device: u64,
    pub size: u64,
    /// The size in which a program is advised to read and write.
    pub block_size: u64,
    /// The file's use of the disk, in sectors of 512 bytes.
    pub sectors: u64,
    pub accessed: Timestamp,
    pub modified: Timestamp,
    pub changed: Timestamp,
}

impl Status {
    const WORDS: usize = 17;

    /// Describes a file that has one name, no times and no owner.
    pub fn plain(mode: u32, size: u64) -> Self {
        Self { mode, links: 1, size, block_size: 4096, sectors: size.div_ceil(512), ..Self::default() }
    }

    pub fn file_type(&self) -> FileType {
        FileType::of_mode(self.mode)
    }

    /// Gives the bytes of an answer that describes this file, whose absolute path is `path`.
    pub fn encode(&self, path: &[u8]) -> Vec<u8> {
        let mut words = vec![self.id, self.device, self.inode];
        words.extend([self.mode, self.links, self.user, self.group].map(u64::from));
        words.extend([self.special_device, self.size, self.block_size, self.sectors]);
        for time in [self.accessed, self.modified, self.changed] {
            words.extend([time.seconds as u64, time.nanoseconds.into()]);
        }
        words.into_iter().flat_map(u64::to_le_bytes).chain(path.iter().copied()).collect()
    }

    /// Reads what [`Self::encode`] gave.
    pub fn decode(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (fields, path) = bytes.split_at_checked(8 * Self::WORDS)?;
        let word = |index: usize| u64::from_le_bytes(fields.as_chunks().0[index]);
        let time = |index| Timestamp { seconds: word(index) as i64, nanoseconds: word(index + 1) as u32 };
        let status = Self {
            id: word(0),
            device: word(1),
            inode: word(2),
            mode: word(3) as u32,
            links: word(4) as u32,
            user: word(5) as u32,
            group: word(6) as u32,
            special_device: word(7),
            size: word(8),
            block_size: word(9),
            sectors: word(10),
            accessed: time(11),
            modified: time(13),
            changed: time(15),
        };
        Some((status, path))
    }
}

/// What the value of an answer tells of a file that has been opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening {
    pub handle: u64,
    /// Whether the request made the file.
    pub is_new: bool,
    /// Whether the host's other programs share the file. The machine itself serves a FIFO that they do not.
    pub is_hosts: bool,
}

impl Opening {
    pub fn encode(self) -> u64 {
        self.handle << 2 | u64::from(self.is_new) << 1 | u64::from(self.is_hosts)
    }

    pub fn decode(value: u64) -> Self {
        Self { handle: value >> 2, is_new: value & 2 != 0, is_hosts: value & 1 != 0 }
    }
}

/// One name in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FolderEntry {
    pub name: Vec<u8>,
    pub file_type: FileType,
    pub inode: u64,
}

impl FolderEntry {
    /// Gives the bytes of an answer that lists a folder. Each entry is its inode number, its type, its name and a zero.
    pub fn encode(entries: &[Self]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for entry in entries {
            bytes.extend(entry.inode.to_le_bytes());
            bytes.push(entry.file_type as u8);
            bytes.extend(&entry.name);
            bytes.push(0);
        }
        bytes
    }

    /// Reads what [`Self::encode`] gave.
    pub fn decode(mut bytes: &[u8]) -> Vec<Self> {
        let mut entries = Vec::new();
        while let Some((inode, [file_type, rest @ ..])) = bytes.split_first_chunk()
            && let Some(length) = rest.iter().position(|&byte| byte == 0)
        {
            let file_type = FileType::of_mode(u32::from(*file_type) << 12);
            entries.push(Self { name: rest[..length].to_vec(), file_type, inode: u64::from_le_bytes(*inode) });
            bytes = &rest[length + 1..];
        }
        entries
    }
}

/// The file that a request is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Handle(u64),
    /// With `follows`, a link at the end of the path stands for what it leads to.
    Path {
        path: Vec<u8>,
        follows: bool,
    },
}

/// A thing that can be given a name without being opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NewNode {
    Folder { permissions: u32 },
    Fifo { permissions: u32 },
    Link { target: Vec<u8> },
}

/// What becomes of one of a file's times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewTime {
    Unchanged,
    Now,
    At(Timestamp),
}

/// A change to what `stat` tells of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    Permissions(u32),
    /// Whichever of the two is `None` stays as it is.
    Owner {
        user: Option<u32>,
        group: Option<u32>,
    },
    Times {
        accessed: NewTime,
        modified: NewTime,
    },
}

/// What a rename does with a file that already has the new name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renaming {
    Replace,
    NoReplace,
    Exchange,
}

/// Something of the host's whose readiness a program can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The standard input that the machine's own stream reads, from this offset on.
    Input(u64),
    Handle(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    Shared,
    Exclusive,
}

/// What a program may ask of one of the host's terminals, pipes or sockets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Control {
    /// Asks for the number of bytes that can be read.
    CountInput,
    /// Asks for the kernel's `struct termios`.
    Settings,
    /// Sets a `struct termios`: at once if `when` is 0, once the output is sent if it is 1, and also dropping the input
    /// if it is 2.
    SetSettings {
        when: u32,
        settings: Vec<u8>,
    },
    /// Asks for a `struct winsize`.
    WindowSize,
    SetWindowSize(Vec<u8>),
    /// Waits until the output has been sent.
    Drain,
    /// Drops the input if this is 0, the output if it is 1, and both if it is 2.
    Flush(u32),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_and_a_listing_survive_their_encoding() {
        let modified = Timestamp { seconds: -3, nanoseconds: 4 };
        let status = Status { id: 1, inode: 2, user: 5, modified, ..Status::plain(0o100_644, 513) };
        assert_eq!(Status::decode(&status.encode(b"/a")), Some((status, &b"/a"[..])));
        assert_eq!((status.file_type(), status.sectors), (FileType::File, 2));

        let entries = [(&b"."[..], FileType::Folder), (b"\xff", FileType::Link)].map(|(name, file_type)| FolderEntry {
            name: name.into(),
            file_type,
            inode: 256,
        });
        assert_eq!(FolderEntry::decode(&FolderEntry::encode(&entries)), entries);
    }
}
