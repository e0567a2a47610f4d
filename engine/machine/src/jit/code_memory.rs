//! Executable memory for translations. No page of it is ever writable and executable at once.
//!
//! It knows nothing of what the code does. Code is never moved, and is freed only all together.

use dynasmrt::mmap::{ExecutableBuffer, MutableBuffer};

/// Translations are packed into chunks of this size. If each had its own pages, their starts would all compete for the
/// same few sets of the host's caches.
const CHUNK_BYTES: usize = 128 << 10;
/// Each translation starts on one of the host's cache lines, which also keeps its constants aligned.
const ALIGNMENT: usize = 64;

/// What a back end makes of a region. The code starts with its prologue, and can be placed at any address.
pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Where each block of the region can be entered.
    pub entries: Vec<EntryOffsets>,
}

/// The two entries of a block, as offsets in the code. `directory::Entry` explains them.
pub struct EntryOffsets {
    pub inner: usize,
    pub outer: usize,
}

/// The chunks of executable memory that hold all the translations.
#[derive(Default)]
pub struct CodeMemory {
    chunks: Vec<ExecutableBuffer>,
}

impl CodeMemory {
    /// The bytes of the host's memory that the code takes.
    pub fn size(&self) -> usize {
        self.chunks.len() * CHUNK_BYTES
    }

    /// Copies code in, and returns its address. If the host refuses, code that was placed earlier may be lost too.
    pub fn place(&mut self, bytes: &[u8]) -> std::io::Result<*const u8> {
        let end_of = |chunk: &ExecutableBuffer| chunk.len().next_multiple_of(ALIGNMENT);
        let (start, mut chunk) = match self.chunks.pop_if(|chunk| end_of(chunk) + bytes.len() <= CHUNK_BYTES) {
            Some(chunk) => (end_of(&chunk), chunk.make_mut()?),
            None => (0, MutableBuffer::new(bytes.len().max(CHUNK_BYTES))?),
        };
        chunk.set_len(start + bytes.len());
        chunk[start..].copy_from_slice(bytes);
        let chunk = self.chunks.push_mut(chunk.make_exec()?);
        Ok(chunk[start..].as_ptr())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn translations_share_a_chunk_until_it_is_full() {
        let mut memory = CodeMemory::default();
        let first = memory.place(&[1; 65]).unwrap();
        let second = memory.place(&[2; 10]).unwrap();
        assert_eq!(second.addr() - first.addr(), 128);
        assert_eq!((memory.size(), memory.chunks[0][64], memory.chunks[0][128]), (CHUNK_BYTES, 1, 2));

        memory.place(&vec![3; CHUNK_BYTES + 1]).unwrap();
        assert_eq!(memory.chunks.len(), 2);
        assert_eq!(memory.chunks[0].as_ptr(), first);
    }
}
