//! Supplies the program's standard input. It knows nothing of the program's other files.

use std::io::{self, Read};

/// kscript's own standard input is read in pieces of at most this many bytes.
const CHUNK_SIZE: usize = 1 << 16;

/// Says where the program's standard input comes from.
#[derive(Clone)]
pub enum Stdin {
    Bytes(Vec<u8>),
    /// The input is kscript's own, which is read as the program asks for it.
    Inherited,
}

impl Default for Stdin {
    fn default() -> Self {
        Self::Bytes(Vec::new())
    }
}

pub(in crate::host) struct Input {
    /// All that has arrived is kept, so that a restart reads the same.
    received: Vec<u8>,
    is_inherited: bool,
}

impl Input {
    pub fn new(stdin: Stdin) -> Self {
        match stdin {
            Stdin::Bytes(received) => Self { received, is_inherited: false },
            Stdin::Inherited => Self { received: Vec::new(), is_inherited: true },
        }
    }

    /// Tells whether reading at this offset takes more of kscript's own input, which may not have arrived.
    pub fn needs_more(&self, offset: u64) -> bool {
        self.is_inherited && offset >= self.received.len() as u64
    }

    /// Returns up to `size` bytes from `offset` on. It waits for more input only if it has none of them.
    pub fn read(&mut self, offset: u64, size: u64) -> io::Result<Vec<u8>> {
        if self.needs_more(offset) && size > 0 {
            let mut chunk = [0; CHUNK_SIZE];
            let count = io::stdin().read(&mut chunk)?;
            self.received.extend(&chunk[..count]);
        }
        let rest = self.received.get(offset as usize..).unwrap_or_default();
        Ok(rest[..rest.len().min(size as usize)].to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_can_be_read_again_and_ends_with_nothing() {
        let mut input = Input::new(Stdin::Bytes(b"abc".into()));
        let reads = [(1, 9), (0, 2), (3, 1)].map(|(offset, size)| input.read(offset, size).unwrap());
        assert_eq!(reads, [&b"bc"[..], b"ab", b""]);
    }
}
