//! What the first process inherits from whatever started it. It is plain data, and is fixed when the machine is made.

/// The surroundings in which the first process starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inheritance {
    /// The absolute path of the program's file.
    pub program: Vec<u8>,
    /// The absolute path of the working directory.
    pub directory: Vec<u8>,
    pub umask: u32,
    pub user: u32,
    pub group: u32,
    /// Whether files have the host's times. Otherwise they have those of the simulated clock.
    pub has_real_times: bool,
    /// The host's own open descriptors. Without a list, there are just the machine's three standard streams.
    pub descriptors: Option<Vec<InheritedFile>>,
}

impl Default for Inheritance {
    fn default() -> Self {
        Self {
            program: b"/program".into(),
            directory: b"/".into(),
            umask: 0o022,
            user: 1000,
            group: 1000,
            has_real_times: false,
            descriptors: None,
        }
    }
}

/// A descriptor that was open when kscript started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InheritedFile {
    pub fd: u32,
    /// The host knows the file by this handle.
    pub handle: u64,
    /// This is the same number for every opening of one file.
    pub id: u64,
    /// The flags that `F_GETFL` gives.
    pub flags: u32,
    /// The type and the permissions, as in `st_mode`.
    pub mode: u32,
    /// The file's absolute path, or a name such as `pipe:[12]`.
    pub path: Vec<u8>,
}
