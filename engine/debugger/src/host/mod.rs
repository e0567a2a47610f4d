//! The host's side of a program's files. It answers the machine's requests from the mounts and from standard input.
//!
//! This module knows nothing of system calls or of the program's file descriptors, which are the machine's business.

mod file_system;
mod folders;
mod guest_path;
mod handles;
mod mounts;
mod namespace;
mod options;
mod overlay;
mod reply;
mod stdin;
mod sysroot;

use std::path::{Path, PathBuf};

use kscript_machine::errno::ENOENT;
use kscript_machine::{Answer, FileRequest, Position};
pub use options::HostOptions;
pub use stdin::Stdin;

use crate::error::{Error, Result, refuse};
use crate::text::printable;
use file_system::{Entry, Errno, Outcome};
use guest_path::GuestPath;
use handles::{Handles, OpenFile};
use namespace::{Namespace, OpenFlags};
use reply::Reply;
use stdin::Input;

/// C libraries look for settings in these folders and manage without, so a refusal there gets no warning.
const SYSTEM_FOLDERS: [&str; 7] = ["/proc", "/sys", "/etc", "/usr", "/dev", "/lib", "/lib64"];

/// Reads the dynamic loader that a program names, from where the program itself would find it.
pub(crate) fn read_loader(options: &HostOptions, mounts: &[(PathBuf, PathBuf)], path: &[u8]) -> Result<Vec<u8>> {
    let path = GuestPath::new(path);
    let read = Host::open_mounts(mounts, Stdin::default(), options)?.namespace.read_whole(path, handles::FOR_SCRIPTS);
    read.or_else(|cause| {
        let loader = printable(&path.to_path_buf().to_string_lossy()).to_string();
        refuse!("cannot read the program's loader `{loader}`: {cause} ({})", sysroot_text(options))
    })
}

/// Says which sysroot is in use, and how to name another.
pub(crate) fn sysroot_text(options: &HostOptions) -> String {
    let tried = match sysroot::choose(options) {
        Some(sysroot) => format!("the sysroot is `{}`", sysroot.display()),
        None => "no cross toolchain's sysroot was found".into(),
    };
    format!("{tried}: name another with `--sysroot` or `-L`")
}

/// What a program is started with, as far as its files depend on that.
#[derive(Default)]
pub(crate) struct Setting<'a> {
    /// The program's file on the host, unless it was built from source.
    pub program: Option<&'a Path>,
    /// Each pair is a path in the guest, and the host's folder that appears there.
    pub mounts: &'a [(PathBuf, PathBuf)],
    /// The program's variables, each as `NAME=value`.
    pub environment: &'a [std::ffi::OsString],
    pub stdin: Stdin,
    pub options: HostOptions,
}

pub(crate) struct Host {
    input: Input,
    namespace: Namespace,
    handles: Handles,
    refused: Option<PathBuf>,
}

impl Host {
    pub fn new(setting: Setting) -> Result<Self> {
        let Setting { program: _program, mounts, environment: _environment, stdin, options } = setting;
        Self::open_mounts(mounts, stdin, &options)
    }

    /// Returns what the program's first process starts with.
    pub fn inheritance(&self) -> kscript_machine::Inheritance {
        kscript_machine::Inheritance::default()
    }

    fn open_mounts(mounts: &[(PathBuf, PathBuf)], stdin: Stdin, options: &HostOptions) -> Result<Self> {
        let mut mounts = mounts.to_vec();
        if options.is_whole_host {
            mounts.push(("/".into(), "/".into()));
        }
        let sysroot = sysroot::choose(options).and_then(|path| path.canonicalize().ok());
        mounts.extend(sysroot.clone().map(|path| (path.clone(), path)));
        let open = |(_, folder): &(_, PathBuf)| {
            folders::open(folder).map_err(|cause| Error::Mount { path: folder.clone(), cause })
        };
        let folders = mounts.iter().map(open).collect::<Result<_>>()?;
        let mut namespace = Namespace::new(mounts.iter().map(|(guest_path, _)| guest_path.as_path()), folders);
        namespace.set_surroundings(sysroot, options.is_whole_host);
        Ok(Self { input: Input::new(stdin), namespace, handles: Handles::default(), refused: None })
    }

    /// Returns the first file that the program tried to open outside its mounts.
    pub fn refused(&self) -> Option<&Path> {
        self.refused.as_deref()
    }

    /// Keeps the program's further changes in an overlay, so that the host's folders are only read.
    pub fn copy_on_write(&mut self) {
        self.namespace.copy_on_write(self.handles.regular_files());
    }

    /// Reads a whole file in the mounts for a script.
    pub fn read_file(&mut self, path: &str) -> Result<Vec<u8>> {
        let read = self.namespace.read_whole(GuestPath::new(path.as_bytes()), handles::FOR_SCRIPTS);
        read.map_err(|cause| Error::Read { path: path.into(), cause })
    }

    /// Notes that a launch is about to run its first instruction.
    pub fn begin_launch(&mut self) {
        let released = self.handles.begin_launch();
        self.close_on_host(released);
    }

    /// Forgets what the program did to its files from this position on, as far as that can be undone.
    pub fn go_back(&mut self, to: Position) {
        let released = self.handles.go_back(to);
        self.close_on_host(released);
        self.namespace.files().go_back(to);
    }

    /// Answers a request that the program makes at position `now`.
    pub fn answer(&mut self, request: &FileRequest, now: Position) -> Answer {
        self.namespace.files().set_position(now);
        reply::to_answer(self.serve(request, now))
    }

    fn serve(&mut self, request: &FileRequest, now: Position) -> Outcome<Reply> {
        let namespace = &mut self.namespace;
        Ok(match *request {
            FileRequest::Input { offset, size } => Reply::bytes(self.input.read(offset, size)?),
            FileRequest::Open { ref path, flags } => {
                Reply::value(self.open(GuestPath::new(path), OpenFlags::new(flags), now)?)
            }
            FileRequest::Close(handle) => {
                let released = self.handles.close(handle, now);
                self.close_on_host(released);
                Reply::default()
            }
            FileRequest::Read { handle, offset, size } => {
                self.handles.check_regular_file(handle)?;
                Reply::bytes(namespace.files().read(handle, offset, size)?)
            }
            FileRequest::Write { handle, offset, ref bytes } => {
                self.handles.check_regular_file(handle)?;
                Reply::value(namespace.files().write(handle, offset, bytes)?)
            }
            FileRequest::Map(handle) => {
                self.handles.check_regular_file(handle)?;
                let size = namespace.files().size(handle)?;
                Reply::file(namespace.files().read(handle, 0, size.min(2 << 30))?.into())
            }
            FileRequest::Load(ref path) => {
                Reply::file(namespace.read_whole(GuestPath::new(path), handles::FOR_SCRIPTS)?.into())
            }
            FileRequest::Duplicate(handle) => {
                let OpenFile { regular, inode } = self.handles.get(handle)?;
                let (at, mode) = regular.clone().ok_or(Errno(ENOENT))?;
                let mode = file_system::OpenMode { reads: mode.reads, writes: mode.writes, ..Default::default() };
                namespace.files().open(self.handles.next_handle(), &at, mode)?;
                Reply::value(self.handles.add(OpenFile { regular: Some((at, mode)), inode: *inode }, now))
            }
            FileRequest::WriteBack { handle, ref pieces } => {
                for (offset, bytes) in pieces {
                    namespace.files().write(handle, Some(*offset), bytes)?;
                }
                Reply::default()
            }
            FileRequest::Truncate { handle, size } => {
                self.handles.check_regular_file(handle)?;
                namespace.files().resize(handle, size)?;
                Reply::default()
            }
            FileRequest::Describe(handle) => {
                let OpenFile { regular, inode } = self.handles.get(handle)?;
                let entry = if regular.is_some() {
                    Entry::File { size: namespace.files().size(handle)? }
                } else {
                    Entry::Folder
                };
                Reply::description(&entry, *inode)
            }
            FileRequest::DescribePath { ref path, follows } => {
                let (entry, inode) = namespace.describe(GuestPath::new(path), follows)?;
                Reply::description(&entry, inode)
            }
            FileRequest::ReadLink(ref path) => Reply::path(namespace.read_link(GuestPath::new(path))?),
            FileRequest::List(ref path) => Reply::listing(namespace.list(GuestPath::new(path))?),
            FileRequest::Resolve(ref path) => Reply::path(namespace.resolve(GuestPath::new(path), true)?),
            FileRequest::MakeFolder(ref path) => {
                namespace.make_folder(GuestPath::new(path))?;
                Reply::default()
            }
            FileRequest::Remove { ref path, is_folder } => {
                namespace.remove(GuestPath::new(path), is_folder)?;
                Reply::default()
            }
            FileRequest::Rename { ref from, ref to, how } => {
                namespace.rename(GuestPath::new(from), GuestPath::new(to), how)?;
                Reply::default()
            }
        })
    }

    /// Opens a file or a folder, and returns its new handle.
    fn open(&mut self, path: GuestPath, flags: OpenFlags, now: Position) -> Outcome<u64> {
        let resolved = self.namespace.resolve(path, flags.follows_last_link() || path.must_be_folder())?;
        if !self.namespace.is_mounted(&resolved) {
            if !SYSTEM_FOLDERS.iter().any(|folder| resolved.starts_with(folder)) {
                self.refused.get_or_insert(path.to_path_buf());
            }
            return Err(Errno(ENOENT));
        }
        let file = self.namespace.open(self.handles.next_handle(), path, resolved, flags)?;
        Ok(self.handles.add(file, now))
    }

    fn close_on_host(&mut self, handles: Vec<u64>) {
        for handle in handles {
            self.namespace.files().close(handle);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use kscript_machine::{Time, open};

    use super::*;

    /// Mounts a folder that holds `a.txt` at `/data`.
    fn mounted() -> (Host, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.txt"), "old").unwrap();
        (
            Host::open_mounts(&[("/data".into(), folder.path().into())], Stdin::default(), &HostOptions::default())
                .unwrap(),
            folder,
        )
    }

    fn at(time: u64) -> Position {
        let mut position = Position::default();
        position.time = Time(time);
        position
    }

    fn open(host: &mut Host, path: &str) -> i64 {
        host.answer(&FileRequest::Open { path: path.into(), flags: open::READ_WRITE }, at(1)).value.unwrap()
    }

    #[test]
    fn with_copy_on_write_a_change_spares_the_host_and_can_be_undone() {
        let (mut host, folder) = mounted();
        let handle = open(&mut host, "/data/a.txt") as u64;
        host.copy_on_write();
        host.answer(&FileRequest::Write { handle, offset: None, bytes: b"er".into() }, at(2));
        assert_eq!(host.read_file("/data/a.txt").unwrap(), b"older");
        assert_eq!(fs::read(folder.path().join("a.txt")).unwrap(), b"old");
        host.go_back(at(2));
        assert_eq!(host.read_file("/data/a.txt").unwrap(), b"old");
    }

    #[test]
    fn the_first_refusal_outside_the_system_folders_is_kept() {
        let (mut host, _folder) = mounted();
        for path in ["/data/absent", "/etc/localtime", "/data/../first", "/second"] {
            assert_eq!(open(&mut host, path), -ENOENT, "{path}");
        }
        assert_eq!(host.refused(), Some(Path::new("/data/../first")));
    }
}
