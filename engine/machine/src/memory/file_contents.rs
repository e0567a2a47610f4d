//! The bytes of a file that is mapped into memory.
//!
//! A large file costs only the parts that are touched: each chunk is read from the host on first use. It is then kept
//! for good, so a replay sees the same bytes whatever has become of the file.
//!
//! This module knows nothing of addresses, or of how the file was found.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::pages::{PAGE_SIZE, Page};

/// One read of the host fetches this many bytes. Linux reads as many around a page fault.
const CHUNK_SIZE: u64 = 64 << 10;
/// The table of chunks has two levels, so that its size too follows what is touched.
const GROUP_CHUNKS: u64 = 512;

/// A chunk that has been asked for, padded with zeros to whole pages. It is `None` if the host could not read it.
type Chunk = OnceLock<Option<Box<[u8]>>>;

struct Inner {
    size: u64,
    groups: Box<[OnceLock<Box<[Chunk]>>]>,
    /// The host's file, unless all the bytes were given at the start.
    source: Option<Mutex<File>>,
    host_path: Option<PathBuf>,
    whole: OnceLock<Arc<[u8]>>,
}

/// The contents of a file, which never change. Clones share them.
#[derive(Clone)]
pub struct FileContents(Arc<Inner>);

/// A reference to [`FileContents`] that does not keep them alive.
#[derive(Clone)]
pub struct WeakFileContents(Weak<Inner>);

impl WeakFileContents {
    pub fn upgrade(&self) -> Option<FileContents> {
        self.0.upgrade().map(FileContents)
    }
}

impl FileContents {
    /// The size of the largest file that can be mapped.
    pub const MAX_SIZE: u64 = 64 << 30;

    /// Takes a regular file of the host, of which nothing is read yet. The file's position is used for reading.
    pub fn lazy(file: File, host_path: Option<PathBuf>) -> std::io::Result<Self> {
        let size = file.metadata()?.len();
        if size > Self::MAX_SIZE {
            return Err(std::io::ErrorKind::FileTooLarge.into());
        }
        Ok(Self::new(size, Some(Mutex::new(file)), host_path, OnceLock::new()))
    }

    /// Takes bytes that have already been read, from a file of the host if there is a path.
    pub fn in_memory(bytes: Arc<[u8]>, host_path: Option<PathBuf>) -> Self {
        Self::new(bytes.len() as u64, None, host_path, bytes.into())
    }

    fn new(size: u64, source: Option<Mutex<File>>, host_path: Option<PathBuf>, whole: OnceLock<Arc<[u8]>>) -> Self {
        let groups = (0..size.div_ceil(CHUNK_SIZE * GROUP_CHUNKS)).map(|_| OnceLock::new()).collect();
        Self(Arc::new(Inner { size, groups, source, host_path, whole }))
    }

    pub fn downgrade(&self) -> WeakFileContents {
        WeakFileContents(Arc::downgrade(&self.0))
    }

    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// Gives the place of the file on the host, if it has one.
    pub fn host_path(&self) -> Option<&Path> {
        self.0.host_path.as_deref()
    }

    /// Gives the whole file, which is read now if it has not been. A part that cannot be read is zeros.
    pub fn bytes(&self) -> Arc<[u8]> {
        let read_all = || {
            let mut bytes: Arc<[u8]> = std::iter::repeat_n(0, self.size() as usize).collect();
            let chunks = Arc::get_mut(&mut bytes).expect("it is new").chunks_mut(CHUNK_SIZE as usize);
            for (part, index) in chunks.zip(0..) {
                match self.slot(index).get() {
                    Some(Some(chunk)) => part.copy_from_slice(&chunk[..part.len()]),
                    Some(None) => {}
                    None if self.fetch(index * CHUNK_SIZE, part).is_some() => {}
                    None => _ = self.slot(index).set(None),
                }
            }
            bytes
        };
        self.0.whole.get_or_init(read_all).clone()
    }

    /// Fills `bytes` from an offset. It gives `false` if they are not all in the file, or cannot be read.
    #[must_use]
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> bool {
        offset.checked_add(bytes.len() as u64).is_some_and(|end| end <= self.size())
            && super::pages::pieces(offset, bytes.len()).all(|piece| {
                let page = self.page(piece.page);
                page.map(|page| bytes[piece.in_access].copy_from_slice(&page[piece.in_page])).is_some()
            })
    }

    /// Reads a range now, because the host's file is about to change there.
    pub fn preserve(&self, bytes: Range<u64>) {
        for index in bytes.start / CHUNK_SIZE..bytes.end.min(self.size()).div_ceil(CHUNK_SIZE) {
            self.page(index * (CHUNK_SIZE / PAGE_SIZE as u64));
        }
    }

    /// Borrows a page by its number in the file. The last one ends in zeros. It gives `None` for a page past the end,
    /// or one that the host cannot read. A page never moves, but a later call may give another copy of it.
    pub(super) fn page(&self, page: u64) -> Option<&Page> {
        let offset = page.checked_mul(PAGE_SIZE as u64).filter(|&offset| offset < self.size())?;
        let (index, in_chunk) = (offset / CHUNK_SIZE, (offset % CHUNK_SIZE) as usize);
        let slot = self.slot(index);
        if slot.get().is_none()
            && let Some(page) = self.0.whole.get().and_then(|whole| whole[offset as usize..].first_chunk())
        {
            return Some(page);
        }
        slot.get_or_init(|| self.load_chunk(index * CHUNK_SIZE)).as_ref()?[in_chunk..].first_chunk()
    }

    fn slot(&self, index: u64) -> &Chunk {
        let group = &self.0.groups[(index / GROUP_CHUNKS) as usize];
        let count = self.size().div_ceil(CHUNK_SIZE).min(GROUP_CHUNKS);
        &group.get_or_init(|| (0..count).map(|_| Chunk::new()).collect())[(index % GROUP_CHUNKS) as usize]
    }

    fn load_chunk(&self, offset: u64) -> Option<Box<[u8]>> {
        let size = CHUNK_SIZE.min(self.size() - offset) as usize;
        let mut chunk = vec![0; size.next_multiple_of(PAGE_SIZE)];
        match self.0.whole.get() {
            Some(whole) => chunk[..size].copy_from_slice(&whole[offset as usize..][..size]),
            None => self.fetch(offset, &mut chunk[..size])?,
        }
        Some(chunk.into())
    }

    fn fetch(&self, offset: u64, bytes: &mut [u8]) -> Option<()> {
        let mut file = self.0.source.as_ref()?.lock().ok()?;
        file.seek(SeekFrom::Start(offset)).ok()?;
        file.read_exact(bytes).ok()
    }
}

impl From<Vec<u8>> for FileContents {
    fn from(bytes: Vec<u8>) -> Self {
        Self::in_memory(bytes.into(), None)
    }
}

/// Two files are equal if their bytes are. Files that differ mostly do so in size, and then nothing is read.
impl PartialEq for FileContents {
    fn eq(&self, other: &Self) -> bool {
        let mut pages = 0..self.size().div_ceil(PAGE_SIZE as u64);
        Arc::ptr_eq(&self.0, &other.0)
            || self.size() == other.size() && pages.all(|page| self.page(page) == other.page(page))
    }
}

impl Eq for FileContents {}

impl fmt::Debug for FileContents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FileContents({} bytes)", self.size())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const SIZE: usize = 3 * CHUNK_SIZE as usize + 10;

    /// A file of ones, with its contents.
    fn ones() -> (tempfile::NamedTempFile, FileContents) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&vec![1; SIZE]).unwrap();
        let contents = FileContents::lazy(file.reopen().unwrap(), None).unwrap();
        (file, contents)
    }

    #[test]
    fn the_last_page_ends_in_zeros_and_has_no_successor() {
        for contents in [ones().1, FileContents::from(vec![1; SIZE])] {
            assert_eq!(contents.page(48).unwrap()[9..11], [1, 0]);
            assert_eq!(contents.page(49), None);
            assert!(contents.read(SIZE as u64 - 12, &mut [0; 12]) && !contents.read(SIZE as u64 - 12, &mut [0; 13]));
        }
    }

    #[test]
    fn what_was_touched_or_preserved_outlasts_a_change_of_the_file() {
        let (file, contents) = ones();
        contents.page(0).unwrap();
        contents.preserve(CHUNK_SIZE..CHUNK_SIZE + 1);
        std::fs::write(file.path(), vec![2; 3 * CHUNK_SIZE as usize]).unwrap();
        let bytes = contents.bytes();
        assert_eq!([0, 1, 2].map(|chunk| bytes[chunk * CHUNK_SIZE as usize]), [1, 1, 2]);
        assert_eq!(
            [0, 16, 32, 48].map(|page| contents.page(page).map(|page| page[0])),
            [Some(1), Some(1), Some(2), None]
        );
    }

    #[test]
    fn files_are_equal_by_their_bytes() {
        assert_eq!(ones().1, FileContents::from(vec![1; SIZE]));
        assert_ne!(ones().1, FileContents::from([vec![1; SIZE - 1], vec![2]].concat()));
    }
}
