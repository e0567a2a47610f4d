//! Encodes the result of a file request in the form that [`kscript_machine::FileRequest`] documents.

use std::ffi::OsString;
use std::path::PathBuf;

use kscript_machine::{Answer, FileContents, FileType};

use super::file_system::{Entry, Errno, Outcome};

/// The result of a request that has succeeded. By default it is a value of 0, with no bytes.
#[derive(Default)]
pub(super) struct Reply {
    value: u64,
    bytes: Vec<u8>,
    file: Option<FileContents>,
}

impl Reply {
    pub fn value(value: u64) -> Self {
        Self { value, ..Self::default() }
    }

    pub fn bytes(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }

    pub fn file(file: FileContents) -> Self {
        Self { file: Some(file), ..Self::default() }
    }

    pub fn path(path: PathBuf) -> Self {
        Self::bytes(path.into_os_string().into_encoded_bytes())
    }

    /// Describes a file. The value is its size, and the bytes are its type and its inode number.
    pub fn description(entry: &Entry, inode: u64) -> Self {
        let mut bytes = vec![entry.file_type() as u8];
        bytes.extend(inode.to_le_bytes());
        Self { value: entry.size(), bytes, file: None }
    }

    /// Lists a folder in order of name, with `.` and `..`. Each item is a type, a name and a zero.
    pub fn listing(mut names: Vec<(OsString, FileType)>) -> Self {
        names.extend([".", ".."].map(|name| (name.into(), FileType::Folder)));
        names.sort_by(|(a, _), (b, _)| a.cmp(b));
        let mut bytes = Vec::new();
        for (name, file_type) in names {
            bytes.push(file_type as u8);
            bytes.extend(name.as_encoded_bytes());
            bytes.push(0);
        }
        Self::bytes(bytes)
    }
}

/// Makes the machine's answer. As in Linux, a failure's value is its error number negated.
pub(super) fn to_answer(outcome: Outcome<Reply>) -> Answer {
    let (value, bytes, file) = match outcome {
        Ok(reply) => (reply.value as i64, reply.bytes, reply.file),
        Err(Errno(number)) => (-number, Vec::new(), None),
    };
    Answer { value: Some(value), bytes: bytes.into(), file, effects: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_does_not_depend_on_the_hosts_order() {
        // Linux's `d_type` is 4 for a folder, 8 for a file and 10 for a link.
        let reply = Reply::listing(vec![("b".into(), FileType::Link), ("a".into(), FileType::File)]);
        assert_eq!(reply.bytes, b"\x04.\0\x04..\0\x08a\0\x0ab\0");
    }
}
