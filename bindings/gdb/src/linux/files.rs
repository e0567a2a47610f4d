//! Serves the protocol's host I/O, by which a client fetches the executable and the shared libraries.
//!
//! A client can open only the ELF objects that the program has mapped, and gets the very bytes that the program did.
//! This module never touches the host's files.

use std::sync::Arc;

use crate::request::FileRequest;

const MAX_OPEN: usize = 4096;
/// These are the protocol's own numbers for errors.
const ENOENT: u8 = 2;
const EBADF: u8 = 9;
const EMFILE: u8 = 24;
const EROFS: u8 = 30;
/// This is the mode of a regular file that anyone may read and run.
const MODE: u32 = 0o100_555;

#[derive(Default)]
pub(crate) struct Files {
    /// A file's descriptor is its index.
    open: Vec<Option<Arc<[u8]>>>,
}

impl Files {
    /// Answers a request. `find` gives the bytes of the object that has a path, and a read gives at most `max_read`.
    pub fn answer(
        &mut self,
        request: FileRequest,
        max_read: usize,
        find: impl FnOnce(&[u8]) -> Option<Arc<[u8]>>,
    ) -> Vec<u8> {
        let with_data = |data: &[u8]| [format!("F{:x};", data.len()).as_bytes(), data].concat();
        let answer = match request {
            FileRequest::ChooseFileSystem => Ok(b"F0".to_vec()),
            FileRequest::Open { writes: true, .. } => Err(EROFS),
            FileRequest::Open { path, writes: false } => find(&path).ok_or(ENOENT).and_then(|bytes| self.add(bytes)),
            FileRequest::Read { file, count, offset } => self.get(file).map(|bytes| {
                let rest = bytes.get(offset as usize..).unwrap_or_default();
                with_data(&rest[..rest.len().min(count as usize).min(max_read)])
            }),
            FileRequest::Describe(file) => self.get(file).map(|bytes| with_data(&status(bytes.len() as u64))),
            FileRequest::Close(file) => {
                self.open.get_mut(file as usize).and_then(Option::take).map(|_| b"F0".to_vec()).ok_or(EBADF)
            }
        };
        answer.unwrap_or_else(|error| format!("F-1,{error:x}").into())
    }

    fn add(&mut self, bytes: Arc<[u8]>) -> Result<Vec<u8>, u8> {
        let file = self.open.iter().position(Option::is_none).unwrap_or(self.open.len());
        if file == MAX_OPEN {
            return Err(EMFILE);
        }
        self.open.resize(self.open.len().max(file + 1), None);
        self.open[file] = Some(bytes);
        Ok(format!("F{file:x}").into())
    }

    fn get(&self, file: u64) -> Result<&[u8], u8> {
        self.open.get(file as usize).and_then(Option::as_deref).ok_or(EBADF)
    }
}

/// Makes the protocol's `struct stat`, whose numbers are big-endian. Only the mode and the size are given.
fn status(size: u64) -> [u8; 64] {
    let mut status = [0; 64];
    status[8..12].copy_from_slice(&MODE.to_be_bytes());
    status[28..36].copy_from_slice(&size.to_be_bytes());
    status
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::{Request, parse};

    #[test]
    fn only_a_mapped_object_opens_and_only_for_reading() {
        let mut files = Files::default();
        for (packet, expected) in [
            ("vFile:open:2f62,0,0", "F-1,2"),
            ("vFile:open:2f61,1,0", "F-1,1e"),
            ("vFile:open:2f61,0,1c0", "F0"),
            ("vFile:pread:0,ffffffff,1", "F3;bcd"),
            ("vFile:pread:0,1,ffffffffffffffff", "F0;"),
            ("vFile:close:0", "F0"),
            ("vFile:pread:0,1,0", "F-1,9"),
        ] {
            let Some((Request::File(request), _)) = parse(packet.as_bytes()) else { panic!("{packet}") };
            let answer = files.answer(request, 3, |path| (path == b"/a").then(|| b"abcde"[..].into()));
            assert_eq!(String::from_utf8_lossy(&answer), expected, "{packet}");
        }
    }
}
