//! The host's side of a program's files. `cap-std` keeps every path, links included, inside its mount.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{Dir, File, OpenOptions};
use kscript_machine::{Answer, FileRequest, Time, errno, open};
use rustc_hash::FxHashMap;

use crate::{Error, Result};

/// How many of the files that the program has closed are still open.
const KEPT_OPEN: usize = 32;
/// C libraries look for settings here and manage without, so those get no warning.
const SYSTEM_FOLDERS: [&str; 5] = ["/proc", "/sys", "/etc", "/usr", "/dev"];

#[derive(Clone)]
pub enum Stdin {
    Bytes(Vec<u8>),
    /// kscript's own, read as the program asks for it.
    Inherited,
}

impl Default for Stdin {
    fn default() -> Self {
        Self::Bytes(Vec::new())
    }
}

pub(crate) struct Host {
    working_directory: PathBuf,
    /// Each with its absolute path in the guest.
    mounts: Vec<(PathBuf, Dir)>,
    /// Each with its number among `identities` and the time that it was opened at. `None` for a folder.
    files: FxHashMap<u64, (Option<File>, u64, Time)>,
    opened: u64,
    /// The handles up to this one are older than the launch.
    older: u64,
    /// Closing is put off, since a change in the past needs the files again. Each has the time that it was closed at.
    closed: Vec<(Time, u64)>,
    now: Time,
    /// Files are numbered as they are first seen, so that the host's own numbers never show.
    identities: FxHashMap<PathBuf, u64>,
    /// All that has been read, so that a restart reads the same.
    input: Vec<u8>,
    has_more_input: bool,
    /// The first file that the program wanted outside its mounts.
    pub refused: Option<PathBuf>,
}

fn number(error: &io::Error) -> i64 {
    match error.kind() {
        ErrorKind::NotFound => errno::ENOENT,
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => errno::EACCES,
        ErrorKind::AlreadyExists => errno::EEXIST,
        ErrorKind::NotADirectory => errno::ENOTDIR,
        ErrorKind::IsADirectory => errno::EISDIR,
        ErrorKind::InvalidInput => errno::EINVAL,
        ErrorKind::StorageFull => errno::ENOSPC,
        ErrorKind::DirectoryNotEmpty => errno::ENOTEMPTY,
        _ => errno::EIO,
    }
}

fn described(size: Option<u64>, identity: u64) -> (u64, Vec<u8>) {
    (size.unwrap_or(0), [&[size.is_none().into()], &identity.to_le_bytes()[..]].concat())
}

impl Host {
    /// Each mount is a path in the guest and the host's folder that appears there.
    pub fn new(mounts: &[(PathBuf, PathBuf)], stdin: Stdin) -> Result<Self> {
        let (input, has_more_input) = if let Stdin::Bytes(bytes) = stdin { (bytes, false) } else { (Vec::new(), true) };
        let working_directory = std::env::current_dir().unwrap_or_else(|_| "/".into());
        let mut host = Self {
            working_directory,
            mounts: Vec::new(),
            files: FxHashMap::default(),
            opened: 0,
            older: 0,
            closed: Vec::new(),
            now: Time(0),
            identities: FxHashMap::default(),
            input,
            has_more_input,
            refused: None,
        };
        for (inside, folder) in mounts {
            let opened = Dir::open_ambient_dir(folder, cap_std::ambient_authority());
            host.mounts
                .push((host.absolute(inside), opened.map_err(|cause| Error::Mount { path: folder.clone(), cause })?));
        }
        host.mounts.sort_by_key(|(inside, _)| std::cmp::Reverse(inside.components().count()));
        Ok(host)
    }

    /// A launch is about to run its first instruction.
    pub fn begin_launch(&mut self) {
        self.close_oldest(0);
        self.older = self.opened;
    }

    /// The run from this time on is dropped.
    pub fn go_back(&mut self, time: Time) {
        self.closed.retain(|&(closed, _)| closed < time);
        self.files.retain(|_, (.., opened)| *opened <= time);
    }

    /// Those up to `spared` stay open, for a restart.
    fn close_oldest(&mut self, spared: u64) {
        while self.closed.len() > KEPT_OPEN
            && let Some(index) =
                self.closed[..self.closed.len() - KEPT_OPEN].iter().position(|&(_, handle)| handle > spared)
        {
            self.files.remove(&self.closed.remove(index).1);
        }
    }

    fn identity(&mut self, path: &str) -> io::Result<u64> {
        let (folder, within) = self.locate(path)?;
        let mount = self
            .absolute(path)
            .ancestors()
            .nth(within.components().count() - 1)
            .map(Path::to_owned)
            .unwrap_or_default();
        let (real, next) = (self.absolute(mount.join(folder.canonicalize(within)?)), self.identities.len() as u64 + 2);
        Ok(*self.identities.entry(real).or_insert(next))
    }

    fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        self.working_directory.join(path).components().fold(PathBuf::new(), |mut whole, part| {
            if part == Component::ParentDir {
                _ = whole.pop()
            } else {
                whole.push(part)
            }
            whole
        })
    }

    /// The innermost mount that holds the path, and the path within it.
    fn locate(&self, path: &str) -> io::Result<(&Dir, PathBuf)> {
        let path = self.absolute(path);
        let found = self
            .mounts
            .iter()
            .find_map(|(inside, folder)| Some((folder, Path::new(".").join(path.strip_prefix(inside).ok()?))));
        found.ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn file(&mut self, handle: u64) -> io::Result<&mut File> {
        self.files.get_mut(&handle).ok_or(ErrorKind::Other)?.0.as_mut().ok_or_else(|| ErrorKind::IsADirectory.into())
    }

    pub fn answer(&mut self, request: &FileRequest, now: Time) -> Answer {
        self.now = now;
        let (value, bytes) = self
            .serve(request)
            .map_or_else(|error| (-number(&error), Vec::new()), |(value, bytes)| (value as i64, bytes));
        Answer { value: Some(value), bytes: bytes.into(), effects: Vec::new() }
    }

    fn serve(&mut self, request: &FileRequest) -> io::Result<(u64, Vec<u8>)> {
        let mut bytes = Vec::new();
        match *request {
            FileRequest::Input { offset, size } => {
                if self.has_more_input && offset >= self.input.len() as u64 && size > 0 {
                    let mut more = [0; 1 << 16];
                    let count = io::stdin().read(&mut more)?;
                    self.input.extend(&more[..count]);
                }
                bytes.extend(self.input.iter().skip(offset as usize).take(size as usize));
            }
            FileRequest::Open { ref path, flags } => return self.open(path, flags).map(|handle| (handle, bytes)),
            FileRequest::Close(handle) => {
                self.closed.push((self.now, handle));
                self.close_oldest(self.older);
            }
            FileRequest::Read { handle, offset, size } => {
                let file = self.file(handle)?;
                file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(size).read_to_end(&mut bytes))?;
            }
            FileRequest::Write { handle, offset, bytes: ref written } => {
                let file = self.file(handle)?;
                let start = file.seek(offset.map_or(SeekFrom::End(0), SeekFrom::Start))?;
                return file.write_all(written).map(|()| (start + written.len() as u64, bytes));
            }
            FileRequest::Truncate { handle, size } => self.file(handle)?.set_len(size)?,
            FileRequest::Describe(handle) => {
                let (file, identity, _) = self.files.get(&handle).ok_or(ErrorKind::Other)?;
                return Ok(described(
                    file.as_ref().map(File::metadata).transpose()?.map(|found| found.len()),
                    *identity,
                ));
            }
            FileRequest::DescribePath(ref path) => {
                let found = self.locate(path).and_then(|(folder, path)| folder.metadata(path))?;
                return Ok(described((!found.is_dir()).then(|| found.len()), self.identity(path)?));
            }
            FileRequest::List(ref path) => {
                let mut entries = vec![(".".into(), true), ("..".into(), true)];
                for entry in self.locate(path).and_then(|(folder, path)| folder.read_dir(path))? {
                    entries.push(entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?.is_dir())))?);
                }
                entries.sort();
                entries.iter().for_each(|(name, is_folder)| {
                    bytes.extend([&[u8::from(*is_folder)], name.as_encoded_bytes(), &[0]].concat())
                });
            }
            FileRequest::Resolve(ref path) => bytes.extend(self.absolute(path).as_os_str().as_encoded_bytes()),
            FileRequest::MakeFolder(ref path) => {
                self.locate(path).and_then(|(folder, path)| folder.create_dir(path))?
            }
            FileRequest::Remove { ref path, is_folder } => {
                self.locate(path).and_then(|(folder, path)| {
                    if is_folder { folder.remove_dir(path) } else { folder.remove_file(path) }
                })?;
            }
            FileRequest::Rename { ref from, ref to } => {
                let ((source, from), (target, to)) = (self.locate(from)?, self.locate(to)?);
                source.rename(from, target, to)?;
            }
        }
        Ok((0, bytes))
    }

    fn open(&mut self, path: &str, flags: u32) -> io::Result<u64> {
        let absolute = self.absolute(path);
        if self.locate(path).is_err() && !SYSTEM_FOLDERS.iter().any(|folder| absolute.starts_with(folder)) {
            self.refused.get_or_insert(path.into());
        }
        let (name, (folder, path)) = (path, self.locate(path)?);
        let (access, has) = (flags & open::ACCESS, |flag| flags & flag != 0);
        let file = match folder.metadata(&path).map(|found| (found.is_dir(), found.is_file())) {
            Ok((true, _)) if access == open::READ_ONLY => None,
            Ok((true, _)) => return Err(ErrorKind::IsADirectory.into()),
            // A pipe or a device could block for ever.
            Ok((_, false)) => return Err(ErrorKind::PermissionDenied.into()),
            found if has(open::DIRECTORY) || name.ends_with('/') => {
                return Err(found.err().unwrap_or(ErrorKind::NotADirectory.into()));
            }
            _ => {
                let mut options = OpenOptions::new();
                options
                    .read(access != open::WRITE_ONLY)
                    .write(access != open::READ_ONLY || has(open::CREATE | open::TRUNCATE))
                    .truncate(has(open::TRUNCATE));
                Some(folder.open_with(
                    path,
                    options.create(has(open::CREATE)).create_new(has(open::CREATE) && has(open::EXCLUSIVE)),
                )?)
            }
        };
        self.opened += 1;
        let identity = self.identity(name)?;
        self.files.insert(self.opened, (file, identity, self.now));
        Ok(self.opened)
    }
}
