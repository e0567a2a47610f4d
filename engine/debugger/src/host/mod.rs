//! The host's side of a program's files: it answers the machine's requests from the mounts and standard input.

mod file_system;
mod folders;
mod mounts;
mod overlay;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use cap_std::fs::Dir;
use kscript_machine::errno::{EACCES, EBUSY, EEXIST, EINVAL, EIO, EISDIR, ELOOP, ENOTDIR, ENOTEMPTY};
use kscript_machine::{Answer, FileRequest, FileType, Position, Renaming, open};
use rustc_hash::FxHashMap;

use crate::{Debugger, Error, Result};
use file_system::{Entry, Errno, FileSystem, Location, Opening, Outcome};
use folders::Folders;
use mounts::{Mounts, host_path};
use overlay::Overlay;

/// How many of the files that the program has closed are still open.
const KEPT_OPEN: usize = 32;
/// C libraries look for settings here and manage without, so those get no warning.
const SYSTEM_FOLDERS: [&str; 5] = ["/proc", "/sys", "/etc", "/usr", "/dev"];
/// The handle through which a script reads a file. The program's start at 1.
const SCRIPTS_HANDLE: u64 = 0;
const MAX_SCRIPTS_FILE: u64 = 2 << 30;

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

/// A file or a folder that the program has opened.
struct Opened {
    /// It is `None` for a folder.
    file: Option<(Location, Opening)>,
    /// Its number among the host's `identities`.
    identity: u64,
    since: Position,
}

pub(crate) struct Host {
    mounts: Mounts,
    files: Box<dyn FileSystem>,
    /// The mounted folders, for as long as the program's changes reach them.
    written_through: Option<Rc<[Dir]>>,
    handles: FxHashMap<u64, Opened>,
    last_handle: u64,
    /// The handles up to this one are older than the launch.
    older: u64,
    /// Closing is put off, since a change in the past needs the files again. Each has the position that it was closed at.
    closed: Vec<(Position, u64)>,
    now: Position,
    /// Files are numbered as they are first seen, so that the host's own numbers never show.
    identities: FxHashMap<PathBuf, u64>,
    /// All that has been read, so that a restart reads the same.
    input: Vec<u8>,
    has_more_input: bool,
    /// The first file that the program wanted outside its mounts.
    pub refused: Option<PathBuf>,
}

fn described(entry: &Entry, identity: u64) -> (u64, Vec<u8>) {
    (entry.size(), [&[entry.file_type() as u8], &identity.to_le_bytes()[..]].concat())
}

/// A path's last name, without the slashes that may follow it.
fn last_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty()).unwrap_or_default()
}

fn ends_in_dots(path: &[u8]) -> bool {
    matches!(last_name(path), b"." | b"..")
}

/// Whether a path can only be a folder's, as `a/` and `a/.` are.
fn names_folder(path: &[u8]) -> bool {
    path.ends_with(b"/") || ends_in_dots(path)
}

impl Debugger {
    /// From now on, the program's changes to its mounts are its own, and the host's folders are only read.
    pub fn copy_on_write(&mut self) {
        self.host.copy_on_write();
    }

    /// A whole file in the mounts, as the program has left it at the frontier.
    pub fn read_file(&mut self, path: &str) -> Result<Vec<u8>> {
        self.host.read_whole(path).map_err(|cause| Error::Read { path: path.into(), cause })
    }
}

impl Host {
    /// Each mount is a path in the guest and the host's folder that appears there.
    pub fn new(mounts: &[(PathBuf, PathBuf)], stdin: Stdin) -> Result<Self> {
        let (input, has_more_input) = if let Stdin::Bytes(bytes) = stdin { (bytes, false) } else { (Vec::new(), true) };
        let open = |(_, folder): &(_, PathBuf)| {
            Dir::open_ambient_dir(folder, cap_std::ambient_authority())
                .map_err(|cause| Error::Mount { path: folder.clone(), cause })
        };
        let folders: Rc<[Dir]> = mounts.iter().map(open).collect::<Result<_>>()?;
        Ok(Self {
            mounts: Mounts::new(mounts.iter().map(|(inside, _)| inside)),
            files: Box::new(Folders::new(folders.clone())),
            written_through: Some(folders),
            handles: FxHashMap::default(),
            last_handle: 0,
            older: 0,
            closed: Vec::new(),
            now: Position::default(),
            identities: FxHashMap::default(),
            input,
            has_more_input,
            refused: None,
        })
    }

    pub fn copy_on_write(&mut self) {
        let Some(folders) = self.written_through.take() else { return };
        self.files = Box::new(Overlay::new(Folders::new(folders)));
        for (&handle, opened) in &self.handles {
            if let Some((at, Opening { reads, writes, .. })) = opened.file.clone() {
                // The handle of a file that has lost its name gives `EIO` from here on.
                _ = self.files.open(handle, &at, Opening { reads, writes, ..Opening::default() });
            }
        }
    }

    fn read_whole(&mut self, path: &str) -> io::Result<Vec<u8>> {
        let (_, at) = self.find(path.as_bytes(), true)?;
        match self.files.entry(&at)? {
            Entry::File { size: ..=MAX_SCRIPTS_FILE } => {}
            Entry::File { .. } => return Err(io::Error::other("it is larger than the limit of 2 GiB")),
            _ => return Err(io::Error::other("it is not a regular file")),
        }
        self.files.open(SCRIPTS_HANDLE, &at, Opening { reads: true, ..Opening::default() })?;
        let bytes = self.files.read(SCRIPTS_HANDLE, 0, MAX_SCRIPTS_FILE);
        self.files.close(SCRIPTS_HANDLE);
        Ok(bytes?)
    }

    /// A launch is about to run its first instruction.
    pub fn begin_launch(&mut self) {
        self.close_oldest(0);
        self.older = self.last_handle;
    }

    /// The run from this position on is dropped.
    pub fn go_back(&mut self, to: Position) {
        self.closed.retain(|&(closed, _)| closed < to);
        for (handle, _) in self.handles.extract_if(|_, opened| opened.since >= to) {
            self.files.close(handle);
        }
        self.files.go_back(to);
    }

    /// Those up to `spared` stay open, for a restart.
    fn close_oldest(&mut self, spared: u64) {
        while self.closed.len() > KEPT_OPEN
            && let Some(index) =
                self.closed[..self.closed.len() - KEPT_OPEN].iter().position(|&(_, handle)| handle > spared)
        {
            let (_, handle) = self.closed.remove(index);
            self.handles.remove(&handle);
            self.files.close(handle);
        }
    }

    fn identity(&mut self, resolved: PathBuf) -> u64 {
        let next = self.identities.len() as u64 + 2;
        *self.identities.entry(resolved).or_insert(next)
    }

    /// A path as it is resolved, and its place in a mount.
    fn find(&mut self, path: &[u8], follows: bool) -> Outcome<(PathBuf, Location)> {
        let resolved = self.mounts.resolve(&mut *self.files, path, follows)?;
        self.mounts.locate(&resolved).map(|at| (resolved, at))
    }

    /// What a path names, with the path as it is resolved.
    fn look_up(&mut self, path: &[u8], follows: bool) -> Outcome<(PathBuf, Entry)> {
        let (resolved, at) = self.find(path, follows || names_folder(path))?;
        match self.files.entry(&at)? {
            entry if names_folder(path) && entry != Entry::Folder => Err(Errno(ENOTDIR)),
            entry => Ok((resolved, entry)),
        }
    }

    /// The place of a name that is to be removed or replaced, which a mount itself cannot be.
    fn find_name(&mut self, path: &[u8]) -> Outcome<Location> {
        let (_, at) = self.find(path, false)?;
        if at.path == Path::new("") || ends_in_dots(path) { Err(Errno(EBUSY)) } else { Ok(at) }
    }

    fn require_folder(&mut self, at: &Location) -> Outcome<()> {
        if self.files.entry(at)? == Entry::Folder { Ok(()) } else { Err(Errno(ENOTDIR)) }
    }

    /// Fails for a folder's handle.
    fn file(&self, handle: u64) -> Outcome<u64> {
        self.handles.get(&handle).ok_or(Errno(EIO))?.file.as_ref().map(|_| handle).ok_or(Errno(EISDIR))
    }

    pub fn answer(&mut self, request: &FileRequest, now: Position) -> Answer {
        self.now = now;
        self.files.set_position(now);
        let (value, bytes) = self
            .serve(request)
            .map_or_else(|Errno(number)| (-number, Vec::new()), |(value, bytes)| (value as i64, bytes));
        Answer { value: Some(value), bytes: bytes.into(), effects: Vec::new() }
    }

    fn serve(&mut self, request: &FileRequest) -> Outcome<(u64, Vec<u8>)> {
        let (mut value, mut bytes) = (0, Vec::new());
        match *request {
            FileRequest::Input { offset, size } => {
                if self.has_more_input && offset >= self.input.len() as u64 && size > 0 {
                    let mut more = [0; 1 << 16];
                    let count = io::stdin().read(&mut more)?;
                    self.input.extend(&more[..count]);
                }
                bytes.extend(self.input.iter().skip(offset as usize).take(size as usize));
            }
            FileRequest::Open { ref path, flags } => value = self.open(path, flags)?,
            FileRequest::Close(handle) => {
                self.closed.push((self.now, handle));
                self.close_oldest(self.older);
            }
            FileRequest::Read { handle, offset, size } => bytes = self.files.read(self.file(handle)?, offset, size)?,
            FileRequest::Write { handle, offset, ref bytes } => {
                value = self.files.write(self.file(handle)?, offset, bytes)?;
            }
            FileRequest::Truncate { handle, size } => self.files.resize(self.file(handle)?, size)?,
            FileRequest::Describe(handle) => {
                let opened = self.handles.get(&handle).ok_or(Errno(EIO))?;
                let entry =
                    if opened.file.is_some() { Entry::File { size: self.files.size(handle)? } } else { Entry::Folder };
                return Ok(described(&entry, opened.identity));
            }
            FileRequest::DescribePath { ref path, follows } => {
                let (resolved, entry) = self.look_up(path, follows)?;
                return Ok(described(&entry, self.identity(resolved)));
            }
            FileRequest::ReadLink(ref path) => match self.look_up(path, false)? {
                (_, Entry::Link { target }) => bytes = target.into_os_string().into_encoded_bytes(),
                _ => return Err(Errno(EINVAL)),
            },
            FileRequest::List(ref path) => {
                let mut names = self.find(path, true).and_then(|(_, at)| self.files.list(&at))?;
                names.extend([".", ".."].map(|name| (name.into(), FileType::Folder)));
                names.sort_by(|(a, _), (b, _)| a.cmp(b));
                for (name, file_type) in names {
                    bytes.extend([&[file_type as u8], name.as_encoded_bytes(), &[0]].concat());
                }
            }
            FileRequest::Resolve(ref path) => {
                // The working directory has a path even if no mount has it.
                let resolved = self.mounts.resolve(&mut *self.files, path, true)?;
                bytes = resolved.into_os_string().into_encoded_bytes();
            }
            FileRequest::MakeFolder(ref path) if ends_in_dots(path) => {
                return self.look_up(path, true).and(Err(Errno(EEXIST)));
            }
            FileRequest::MakeFolder(ref path) => {
                self.find(path, false).and_then(|(_, at)| self.files.make_folder(&at))?
            }
            FileRequest::Remove { ref path, is_folder } => self.remove(path, is_folder)?,
            FileRequest::Rename { ref from, ref to, how } => self.rename(from, to, how)?,
        }
        Ok((value, bytes))
    }

    fn remove(&mut self, path: &[u8], is_folder: bool) -> Outcome<()> {
        if ends_in_dots(path) {
            self.look_up(path, true)?;
            let for_folder = if last_name(path) == b"." { EINVAL } else { ENOTEMPTY };
            return Err(Errno(if is_folder { for_folder } else { EISDIR }));
        }
        let at = self.find_name(path)?;
        if names_folder(path) {
            self.require_folder(&at)?;
        }
        self.files.remove(&at, is_folder)
    }

    fn rename(&mut self, from: &[u8], to: &[u8], how: Renaming) -> Outcome<()> {
        let (source, target) = (self.find_name(from)?, self.find_name(to)?);
        if names_folder(from) {
            self.require_folder(&source)?;
        }
        if names_folder(to) {
            self.require_folder(if how == Renaming::Exchange { &target } else { &source })?;
        }
        self.files.rename(&source, &target, how)
    }

    fn open(&mut self, path: &[u8], flags: u32) -> Outcome<u64> {
        let (access, has) = (flags & open::ACCESS, |flag| flags & flag != 0);
        let is_exclusive = has(open::CREATE) && has(open::EXCLUSIVE);
        let follows = !(has(open::NO_FOLLOW) || is_exclusive) || names_folder(path);
        let resolved = self.mounts.resolve(&mut *self.files, path, follows)?;
        let at = self.mounts.locate(&resolved).inspect_err(|_| {
            if !SYSTEM_FOLDERS.iter().any(|folder| resolved.starts_with(folder)) {
                self.refused.get_or_insert(host_path(path));
            }
        })?;
        let (found, handle) = (self.files.entry(&at), self.last_handle + 1);
        let creates = has(open::CREATE) && found.is_err();
        let writes = access != open::READ_ONLY || creates || has(open::TRUNCATE);
        let file = match found {
            _ if has(open::CREATE) && path.ends_with(b"/") => return Err(Errno(EISDIR)),
            Ok(_) if is_exclusive => return Err(Errno(EEXIST)),
            Ok(Entry::Folder) if writes || has(open::CREATE) => return Err(Errno(EISDIR)),
            Ok(Entry::Folder) => None,
            found if has(open::DIRECTORY) || names_folder(path) => return found.and(Err(Errno(ENOTDIR))),
            Ok(Entry::Link { .. }) => return Err(Errno(ELOOP)),
            // A pipe or a device could block for ever.
            Ok(Entry::Special) => return Err(Errno(EACCES)),
            _ => {
                let reads = access != open::WRITE_ONLY;
                let how = Opening { reads, writes, creates, is_exclusive, truncates: has(open::TRUNCATE) };
                self.files.open(handle, &at, how)?;
                Some((at, how))
            }
        };
        let identity = self.identity(resolved);
        self.handles.insert(handle, Opened { file, identity, since: self.now });
        self.last_handle = handle;
        Ok(handle)
    }
}
