//! Reads the dynamic linker's list of shared libraries out of a program's memory, as the System V ABI lays it out.
//!
//! The auxiliary vector leads to the executable's program headers, those to its dynamic section, and that to the
//! linker's `r_debug`. This module reads no file, and trusts nothing that it finds.

/// A list is read up to this many entries, so a list that loops still ends.
pub const MAX_LIBRARIES: usize = 4096;
const MAX_PATH: usize = 4096;
const MAX_PROGRAM_HEADERS: u64 = 256;
const MAX_DYNAMIC_ENTRIES: u64 = 8192;
/// A name is read in aligned pieces of this size, which never reach into another page.
const NAME_PIECE: u64 = 128;

const AT_PHDR: u64 = 3;
const AT_PHNUM: u64 = 5;
pub const AT_BASE: u64 = 7;
pub const AT_ENTRY: u64 = 9;
const PT_DYNAMIC: u64 = 2;
const DT_DEBUG: u64 = 21;

/// One entry of the linker's list, which is a `struct link_map`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    /// The entry itself is at this address.
    pub link_map: u64,
    pub bias: u64,
    /// The executable, which comes first, has no name.
    pub name: Vec<u8>,
    /// The library's dynamic section is at this address.
    pub dynamic: u64,
}

/// What the linker's `r_debug` says.
#[derive(Debug, PartialEq, Eq)]
pub struct Rendezvous {
    /// The linker calls the function at this address before and after each change to the list.
    pub hook: u64,
    /// This is clear while the linker is changing the list.
    pub is_consistent: bool,
    pub libraries: Vec<Library>,
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Looks a key up in an auxiliary vector whose words have `word` bytes.
pub fn auxiliary_value(vector: &[u8], word: usize, key: u64) -> Option<u64> {
    vector.chunks_exact(2 * word).find(|pair| number(&pair[..word]) == key).map(|pair| number(&pair[word..]))
}

/// A program's memory.
pub struct Memory<'a> {
    /// A pointer has this many bytes.
    pub word: usize,
    /// This fills a buffer from an address, and says whether it could.
    pub read: &'a mut dyn FnMut(u64, &mut [u8]) -> bool,
}

impl Memory<'_> {
    fn words<const N: usize>(&mut self, address: u64) -> Option<[u64; N]> {
        let mut bytes = vec![0; N * self.word];
        (self.read)(address, &mut bytes)
            .then(|| std::array::from_fn(|at| number(&bytes[at * self.word..][..self.word])))
    }

    fn name(&mut self, mut address: u64) -> Option<Vec<u8>> {
        let mut name = Vec::new();
        while address != 0 && name.len() < MAX_PATH {
            let mut piece = vec![0; (NAME_PIECE - address % NAME_PIECE) as usize];
            (self.read)(address, &mut piece).then_some(())?;
            name.extend(piece.iter().take_while(|&&byte| byte != 0));
            address = if piece.contains(&0) { 0 } else { address.wrapping_add(piece.len() as u64) };
        }
        Some(name)
    }

    /// Finds the word of the executable's dynamic section in which the linker will put the address of its `r_debug`.
    pub fn debug_slot(&mut self, auxiliary_vector: &[u8], bias: u64) -> Option<u64> {
        let word = self.word as u64;
        let headers = auxiliary_value(auxiliary_vector, self.word, AT_PHDR)?;
        let count = auxiliary_value(auxiliary_vector, self.word, AT_PHNUM)?.min(MAX_PROGRAM_HEADERS);
        let size = if word == 8 { 56 } else { 32 };
        // In both classes a header's type is its first 32 bits, and its address is its third word.
        let mut headers = (0..count).map_while(|index| self.words(headers.wrapping_add(index * size)));
        let [_, _, dynamic] = headers.find(|[kind, _, _]| kind & 0xffff_ffff == PT_DYNAMIC)?;
        let addresses = (0..MAX_DYNAMIC_ENTRIES).map(|index| dynamic.wrapping_add(bias).wrapping_add(2 * word * index));
        let mut tags = addresses.map_while(|entry| Some((entry, self.words(entry).filter(|&[tag]| tag != 0)?)));
        tags.find(|(_, [tag])| *tag == DT_DEBUG).map(|(entry, _)| entry.wrapping_add(word))
    }

    /// Reads the `r_debug` that a slot leads to. The result is `None` until the linker has made one.
    pub fn rendezvous(&mut self, debug_slot: u64) -> Option<Rendezvous> {
        let [r_debug] = self.words(debug_slot).filter(|&[address]| address != 0)?;
        let [_version, mut link_map, hook, state] = self.words(r_debug)?;
        let mut libraries: Vec<Library> = Vec::new();
        while link_map != 0
            && libraries.len() < MAX_LIBRARIES
            && let Some([bias, name, dynamic, next, previous]) = self.words(link_map)
            && previous == libraries.last().map_or(0, |library| library.link_map)
        {
            libraries.push(Library { link_map, bias, name: self.name(name).unwrap_or_default(), dynamic });
            link_map = next;
        }
        Some(Rendezvous { hook, is_consistent: state & 0xffff_ffff == 0, libraries })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_is_found_from_the_auxiliary_vector_and_ends_where_it_loops() {
        let mut words = [0u32; 128];
        // At 0x20 is a `PT_DYNAMIC` header, at 0x40 the dynamic section, and at 0x60 the `r_debug`.
        words[8..11].copy_from_slice(&[2, 0, 0x30]);
        words[16..20].copy_from_slice(&[1, 1, 21, 0x60]);
        words[24..28].copy_from_slice(&[1, 0x80, 0x777, 0]);
        words[32..37].copy_from_slice(&[0x10, 0, 0x40, 0xa0, 0]);
        words[40..45].copy_from_slice(&[0x5000, 0x100, 0x5100, 0x80, 0x80]);
        words[64] = u32::from_le_bytes(*b"a.so");
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let mut read = |address: u64, buffer: &mut [u8]| {
            bytes.get(address as usize..address as usize + buffer.len()).map(|it| buffer.copy_from_slice(it)).is_some()
        };
        let mut memory = Memory { word: 4, read: &mut read };
        let vector = [3u32, 0x20, 5, 1].map(u32::to_le_bytes).concat();
        assert_eq!(memory.debug_slot(&vector, 0x10), Some(0x4c));
        let Rendezvous { hook: 0x777, is_consistent: true, libraries } = memory.rendezvous(0x4c).unwrap() else {
            panic!()
        };
        assert_eq!(libraries[1..], [Library { link_map: 0xa0, bias: 0x5000, name: b"a.so".into(), dynamic: 0x5100 }]);
    }
}
