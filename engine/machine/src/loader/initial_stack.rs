//! What a whole program finds on its stack when it starts, as Linux lays it out.
//!
//! From the stack pointer up come the count of arguments, the pointers to the arguments and to the environment, the
//! auxiliary vector, and then the strings. The stack's address is not known yet, so each pointer is made as an offset.

use super::image::{Image, ProgramKind};
use super::launch::Launch;
use crate::base::{Address, Random};
use crate::hart::extension_bits;
use crate::memory::PAGE_SIZE;

/// Every program runs with this id as its user and its group.
pub(crate) const USER_ID: u64 = 1000;
/// The `times` system call counts in ticks of this rate.
pub(crate) const CLOCK_TICKS_PER_SECOND: u64 = 100;

// These are the keys of the auxiliary vector.
const AT_NULL: u64 = 0;
const AT_PHDR: u64 = 3;
const AT_PHENT: u64 = 4;
const AT_PHNUM: u64 = 5;
const AT_PAGESZ: u64 = 6;
const AT_ENTRY: u64 = 9;
const AT_UID: u64 = 11;
const AT_EUID: u64 = 12;
const AT_GID: u64 = 13;
const AT_EGID: u64 = 14;
const AT_HWCAP: u64 = 16;
const AT_CLKTCK: u64 = 17;
const AT_SECURE: u64 = 23;
const AT_RANDOM: u64 = 25;

/// `AT_RANDOM` points to this many random bytes, which come first among the strings.
const RANDOM_BYTES: usize = 16;

/// One word of the stack.
enum Word {
    Number(u64),
    /// A pointer to this offset among the strings.
    Pointer(usize),
}

impl Image {
    /// Describes a start at the entry point, or gives `None` if there is none. A Linux program has one thread at first,
    /// and any other starts on all `cores`. `arguments` begins with the program's name, and each variable of the
    /// `environment` is `NAME=value`.
    pub fn program_launch(&self, cores: u32, arguments: &[Vec<u8>], environment: &[Vec<u8>]) -> Option<Launch> {
        let entry = self.entry?;
        let mut strings = Random::default().bytes(RANDOM_BYTES);
        let mut words = vec![Word::Number(arguments.len() as u64)];
        for list in [arguments, environment] {
            for text in list {
                words.push(Word::Pointer(strings.len()));
                strings.extend(text.iter().chain(&[0]));
            }
            words.push(Word::Number(0));
        }
        for (key, value) in auxiliary_vector(self, entry) {
            words.extend([Word::Number(key), value]);
        }

        let width = self.xlen.bytes();
        let strings_offset = words.len() * width;
        let mut stack = Vec::new();
        let mut pointer_words = Vec::new();
        for word in words {
            let value = match word {
                Word::Number(value) => value,
                Word::Pointer(offset) => {
                    pointer_words.push(stack.len());
                    (strings_offset + offset) as u64
                }
            };
            stack.extend(&value.to_le_bytes()[..width]);
        }
        stack.extend(strings);

        let cores = if self.kind == ProgramKind::Linux { 0..1 } else { 0..cores };
        let command_line =
            Some(String::from_utf8_lossy(&arguments.get(1..).unwrap_or_default().join(&b' ')).into_owned());
        Some(Launch { cores, entry, stack, pointer_words, command_line, ..Launch::default() })
    }
}

fn auxiliary_vector(image: &Image, entry: Address) -> Vec<(u64, Word)> {
    use Word::{Number, Pointer};
    vec![
        (AT_PHDR, Number(image.program_headers.address)),
        (AT_PHENT, Number(image.program_headers.entry_size)),
        (AT_PHNUM, Number(image.program_headers.count)),
        (AT_PAGESZ, Number(PAGE_SIZE as u64)),
        (AT_ENTRY, Number(entry.0)),
        (AT_UID, Number(USER_ID)),
        (AT_EUID, Number(USER_ID)),
        (AT_GID, Number(USER_ID)),
        (AT_EGID, Number(USER_ID)),
        (AT_HWCAP, Number(extension_bits("IMAFDCV"))),
        (AT_CLKTCK, Number(CLOCK_TICKS_PER_SECOND)),
        (AT_SECURE, Number(0)),
        (AT_RANDOM, Pointer(0)),
        (AT_NULL, Number(0)),
    ]
}

#[cfg(test)]
mod tests {
    use crate::loader::testing::{NOP, image};

    #[test]
    fn the_stack_starts_with_argc_argv_and_envp() {
        let launch = image(&[NOP]).program_launch(4, &["name".into(), "-v".into()], &["A=1".into()]).unwrap();
        let word = |index: usize| u64::from_le_bytes(launch.stack[8 * index..][..8].try_into().unwrap()) as usize;
        let string = |index| launch.stack[word(index)..].split(|&byte| byte == 0).next().unwrap();
        assert_eq!([word(0), word(3), word(5)], [2, 0, 0]);
        assert_eq!([string(1), string(2), string(4)], [&b"name"[..], b"-v", b"A=1"]);
        assert_eq!(launch.pointer_words[..3], [8, 16, 32]);
        assert_eq!((launch.cores, launch.command_line.as_deref()), (0..4, Some("-v")));
    }
}
