//! Looks for a NaN or an infinity among the floats that a C library's `printf` is given.

use std::collections::BTreeMap;

use kscript_machine::observe::{Format, View};

use crate::calls::SP;
use crate::registers::A0;
use crate::routine_names::QUAD;
use crate::routines::top_word;
use crate::shade::NON_FINITE;
use crate::shadow::span;
use crate::{Checker, Kind, Origin, Use};

/// No more of a format is read than this.
const MAX_FORMAT: usize = 1 << 16;
/// No more arguments are looked at than this.
const MAX_ARGUMENTS: usize = 4096;
/// The register after the last argument register.
const END: u8 = A0 + 8;

/// Where a word of a variable argument is.
#[derive(Clone, Copy)]
enum Word {
    Register(u8),
    Memory(u64),
}

/// The variable arguments that are left: first in registers, and then in memory.
struct Words {
    register: u8,
    address: u64,
    word_bytes: u64,
}

impl Words {
    /// Passes over an argument of one word or two, and gives its highest. Two words are an aligned pair.
    fn take(&mut self, size: u64) -> Word {
        let count = size.div_ceil(self.word_bytes);
        self.register = self.register.next_multiple_of(count as u8);
        if self.register < END {
            self.register += count as u8;
            return Word::Register(self.register - 1);
        }
        let size = count * self.word_bytes;
        self.address = (self.address.wrapping_add(size - 1) & !(size - 1)).wrapping_add(size);
        Word::Memory(self.address.wrapping_sub(self.word_bytes))
    }
}

/// An argument that is no plain word.
#[derive(Clone, Copy)]
enum Wide {
    LongLong,
    Float(Format),
}

/// The wide arguments that a format takes, by their positions from 1.
fn wide_arguments(mut text: impl Iterator<Item = u8>) -> BTreeMap<usize, Wide> {
    let (mut all, mut taken) = (BTreeMap::new(), 0);
    while text.any(|byte| byte == b'%') {
        let (mut number, mut position, mut longs, mut float) = (0usize, None, 0, Format::DOUBLE);
        let letter = text.find(|&byte| {
            match byte {
                b'0'..=b'9' => number = number.saturating_mul(10).saturating_add(usize::from(byte - b'0')),
                b'$' => position = position.or(Some(number)),
                b'*' => taken += 1,
                b'l' => longs += 1,
                b'j' => longs = 2,
                b'L' => (longs, float) = (2, QUAD),
                _ => return !b".-+ #'hzt".contains(&byte),
            }
            false
        });
        let wide = match letter.map(|letter| letter.to_ascii_lowercase()) {
            Some(b'%' | b'm') | None => continue,
            Some(b'a' | b'e' | b'f' | b'g') => Some(Wide::Float(float)),
            Some(_) => (longs >= 2).then_some(Wide::LongLong),
        };
        taken += 1;
        all.extend(wide.map(|wide| (position.unwrap_or(taken), wide)));
    }
    all
}

impl Checker {
    /// The format is in the register `format`. With `has_list`, the next one holds a `va_list`.
    pub(crate) fn check_printed(&mut self, view: &View, format: u8, has_list: bool) {
        if !self.reports.wanted.has(Kind::Numeric) {
            return;
        }
        let (pointer, word_bytes) = (|register| view.xlen().unsigned(view.x(register)), view.xlen().bytes());
        let (register, address) = if has_list { (END, pointer(format + 1)) } else { (format + 1, pointer(SP)) };
        let mut words = Words { register, address, word_bytes: word_bytes as u64 };
        let bytes = (pointer(format)..=u64::MAX).map_while(|at| view.peek(at, 1).filter(|&byte| byte != 0));
        let wide = wide_arguments(bytes.take(MAX_FORMAT).map(|byte| byte as u8));
        let last = wide.last_key_value().map_or(0, |(&position, _)| position);
        for position in 1..=last.min(MAX_ARGUMENTS) {
            match wide.get(&position) {
                None => _ = words.take(4),
                Some(Wide::LongLong) => _ = words.take(8),
                // RV32 passes a `long double` by its address.
                Some(&Wide::Float(float)) if float.bytes() > 2 * word_bytes => {
                    let address = self.variable_word(view, words.take(4)).0;
                    let top = view.xlen().unsigned(address).wrapping_add((float.bytes() - word_bytes) as u64);
                    self.check_printed_float(view, Word::Memory(top), float);
                }
                Some(&Wide::Float(float)) => self.check_printed_float(view, words.take(float.bytes() as u64), float),
            }
        }
    }

    fn check_printed_float(&mut self, view: &View, highest: Word, format: Format) {
        if let (bits, Some(origin)) = self.variable_word(view, highest)
            && !top_word(format, view.xlen().bytes()).is_finite(bits)
        {
            self.report_use(NON_FINITE, Use::Printed, origin);
        }
    }

    /// Its value, and where that was born if it is followed as a NaN or an infinity.
    fn variable_word(&mut self, view: &View, word: Word) -> (u64, Option<Origin>) {
        match word {
            Word::Register(register) => {
                let shade = &self.thread.scalars[usize::from(register)];
                (view.x(register), (shade.bits[NON_FINITE] != 0).then_some(shade.origins[NON_FINITE]))
            }
            Word::Memory(address) => {
                let size = view.xlen().bytes();
                (view.peek(address, size).unwrap_or(0), self.load_strip(span(address, size as u64)).origins[NON_FINITE])
            }
        }
    }
}
