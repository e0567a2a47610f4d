//! Linux's flags for opening a file.

/// The bits that hold one of the next three values.
pub const ACCESS: u32 = 3;
pub const READ_ONLY: u32 = 0;
pub const WRITE_ONLY: u32 = 1;
pub const READ_WRITE: u32 = 2;
pub const CREATE: u32 = 0o100;
pub const EXCLUSIVE: u32 = 0o200;
pub const NO_CONTROLLING_TERMINAL: u32 = 0o400;
pub const TRUNCATE: u32 = 0o1000;
pub const APPEND: u32 = 0o2000;
pub const NON_BLOCKING: u32 = 0o4000;
pub const DATA_SYNC: u32 = 0o10000;
pub const ASYNC: u32 = 0o20000;
pub const DIRECT: u32 = 0o40000;
pub const LARGE_FILE: u32 = 0o100000;
pub const DIRECTORY: u32 = 0o200000;
pub const NO_FOLLOW: u32 = 0o400000;
pub const NO_ACCESS_TIME: u32 = 0o1000000;
pub const CLOSE_ON_EXEC: u32 = 0o2000000;
/// `O_SYNC` is this bit together with [`DATA_SYNC`].
pub const SYNC: u32 = 0o4000000;
pub const PATH: u32 = 0o10000000;
/// `O_TMPFILE` is this bit together with [`DIRECTORY`].
pub const UNNAMED: u32 = 0o20000000;
