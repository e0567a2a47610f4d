//! What a program finds on its stack when it starts: arguments, environment and the auxiliary vector.

use super::USER_ID;
use crate::image::Kind;
use crate::memory::PAGE_SIZE;
use crate::scheduler::Random;
use crate::{Image, Launch};

const AT_RANDOM: u64 = 25;

impl Image {
    /// A start at the entry point, or `None` if there is none. A Linux program has one thread at first; any other
    /// starts on all `cores`. `arguments` begins with the program's name, and each variable is `NAME=value`.
    pub fn program_launch(&self, cores: u32, arguments: &[String], environment: &[String]) -> Option<Launch> {
        let (entry, width) = (self.entry?, self.xlen.bytes());
        let extensions = "IMAFDCV".bytes().map(|letter| 1 << (letter - b'A')).sum();
        let [headers, header_size, header_count] = self.program_headers;
        let user = USER_ID as u64;
        let auxiliary = [
            (3, headers),
            (4, header_size),
            (5, header_count),
            (6, PAGE_SIZE as u64),
            (9, entry.0),
            (11, user),
            (12, user),
            (13, user),
            (14, user),
            (16, extensions),
            (17, 100),
            (23, 0),
        ];

        // Each word, and whether it is an offset into the strings that follow the words.
        let (mut words, mut strings) = (vec![(arguments.len() as u64, false)], Random::default().bytes(16));
        for list in [arguments, environment] {
            for text in list {
                words.push((strings.len() as u64, true));
                strings.extend(text.bytes().chain([0]));
            }
            words.push((0, false));
        }
        words.extend(auxiliary.into_iter().flat_map(|(key, value)| [(key, false), (value, false)]));
        words.extend([(AT_RANDOM, false), (0, true), (0, false), (0, false)]);

        let mut launch =
            Launch { cores: 0..if self.kind == Kind::Linux { 1 } else { cores }, entry, ..Launch::default() };
        for &(value, is_offset) in &words {
            launch.pointer_words.extend(is_offset.then_some(launch.stack.len()));
            launch
                .stack
                .extend(&(value + if is_offset { (words.len() * width) as u64 } else { 0 }).to_le_bytes()[..width]);
        }
        launch.stack.extend(strings);
        launch.command_line = Some(arguments.get(1..).unwrap_or_default().join(" "));
        Some(launch)
    }
}
