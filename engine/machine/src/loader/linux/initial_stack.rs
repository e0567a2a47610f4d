//! What a whole program finds on its stack when it starts, as Linux lays it out.
//!
//! From the stack pointer up come the count of arguments, the pointers to the arguments and to the environment, the
//! auxiliary vector, and then the strings. The stack's address is not known yet, so each pointer is made as an offset.

use std::ops::Range;
use std::sync::Arc;

use super::executable::Executable;
use crate::base::{CoreId, Random, Xlen};
use crate::loader::auxiliary::*;
use crate::loader::launch::Launch;
use crate::memory::{Memory, PAGE_SIZE};

/// `AT_RANDOM` points to this many random bytes, which come first among the strings.
const RANDOM_BYTES: usize = 16;

/// One word of the stack.
enum Word {
    Number(u64),
    /// A pointer to this offset among the strings.
    Pointer(usize),
}

/// Describes a start on one core, or gives `None` if there is no entry point. `arguments` begins with the program's
/// name, and each variable of the `environment` is `NAME=value`.
pub(in crate::loader) fn launch(
    executable: &Executable,
    arguments: &[Vec<u8>],
    environment: &[Vec<u8>],
) -> Option<Launch> {
    let entry = executable.first_pc()?;
    let mut strings = Random::default().bytes(RANDOM_BYTES);
    let mut add_string = |text: &[u8]| {
        strings.extend(text.iter().chain(&[0]));
        Word::Pointer(strings.len() - text.len() - 1)
    };
    let mut words = vec![Word::Number(arguments.len() as u64)];
    for list in [arguments, environment] {
        words.extend(list.iter().map(|text| add_string(text)));
        words.push(Word::Number(0));
    }
    let width = executable.program.headers.xlen.bytes();
    let vector_offset = words.len() * width;
    for (key, value) in auxiliary_vector(executable, add_string(&executable.name)) {
        words.extend([Word::Number(key), value]);
    }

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

    let command_line = arguments.get(1..).unwrap_or_default().join(&b' ');
    Some(Launch {
        cores: 0..1,
        entry,
        stack,
        pointer_words,
        auxiliary_vector: vector_offset..strings_offset,
        command_line: Some(String::from_utf8_lossy(&command_line).into_owned()),
        ..Launch::default()
    })
}

/// Lists the auxiliary vector. The values that [`SystemFacts`] has are left as 0.
fn auxiliary_vector(executable: &Executable, path: Word) -> Vec<(u64, Word)> {
    use Word::{Number, Pointer};
    let headers = &executable.program.headers;
    vec![
        (AT_PHDR, Number(headers.table.address.unwrap_or(0))),
        (AT_PHENT, Number(headers.table.entry_size)),
        (AT_PHNUM, Number(headers.table.count)),
        (AT_PAGESZ, Number(PAGE_SIZE as u64)),
        (AT_BASE, Number(executable.loader.as_ref().map_or(0, |loader| loader.bias))),
        (AT_FLAGS, Number(0)),
        (AT_ENTRY, Number(headers.entry)),
        (AT_UID, Number(0)),
        (AT_EUID, Number(0)),
        (AT_GID, Number(0)),
        (AT_EGID, Number(0)),
        (AT_HWCAP, Number(0)),
        (AT_CLKTCK, Number(CLOCK_TICKS_PER_SECOND)),
        (AT_SECURE, Number(0)),
        (AT_RANDOM, Pointer(0)),
        (AT_EXECFN, path),
        (AT_MINSIGSTKSZ, Number(0)),
        (AT_NULL, Number(0)),
    ]
}

/// What Linux remembers of a process's first stack, and shows under `/proc`.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct FirstStack {
    pub stack_pointer: u64,
    /// The addresses of the arguments' strings, with their terminators.
    pub arguments: Range<u64>,
    /// The addresses of the environment's strings, with their terminators.
    pub environment: Range<u64>,
    pub auxiliary_vector: Arc<[u8]>,
}

impl FirstStack {
    /// Describes the stack of a core that has just been prepared for a launch of a whole program.
    pub fn of(launch: &Launch, memory: &Memory, core: CoreId, xlen: Xlen, stack_pointer: u64) -> Self {
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let mut words = launch.stack[..launch.auxiliary_vector.start].chunks(xlen.bytes()).map(word).skip(1);
        let mut end = launch.auxiliary_vector.end + RANDOM_BYTES;
        let mut next_list = || {
            let start = end;
            if let Some(last) = words.by_ref().take_while(|&offset| offset != 0).last() {
                end = last as usize + launch.stack[last as usize..].iter().take_while(|&&byte| byte != 0).count() + 1;
            }
            stack_pointer + start as u64..stack_pointer + end as u64
        };
        let (arguments, environment) = (next_list(), next_list());
        let mut vector = vec![0; launch.auxiliary_vector.len()];
        _ = memory.peek(core, stack_pointer + launch.auxiliary_vector.start as u64, &mut vector);
        Self { stack_pointer, arguments, environment, auxiliary_vector: vector.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loader::testing::{NOP, image};
    use crate::memory::AddressSpace;

    fn launch() -> Launch {
        image(&[NOP]).program_launch(4, &["name".into(), "-v".into()], &["A=1".into()]).unwrap()
    }

    #[test]
    fn the_stack_starts_with_argc_argv_and_envp() {
        let launch = launch();
        let word = |index: usize| u64::from_le_bytes(launch.stack[8 * index..][..8].try_into().unwrap()) as usize;
        let string = |index| launch.stack[word(index)..].split(|&byte| byte == 0).next().unwrap();
        assert_eq!([word(0), word(3), word(5)], [2, 0, 0]);
        assert_eq!([string(1), string(2), string(4)], [&b"name"[..], b"-v", b"A=1"]);
        assert_eq!(launch.pointer_words[..3], [8, 16, 32]);
        assert_eq!((launch.cores, launch.command_line.as_deref()), (0..4, Some("-v")));
    }

    #[test]
    fn the_strings_of_each_list_lie_together() {
        let launch = launch();
        let first = FirstStack::of(&launch, &Memory::new(AddressSpace::new(1)), CoreId(0), Xlen::Rv64, 0);
        let bytes = |range: Range<u64>| &launch.stack[range.start as usize..range.end as usize];
        assert_eq!([bytes(first.arguments), bytes(first.environment)], [&b"name\0-v\0"[..], b"A=1\0"]);
    }
}
