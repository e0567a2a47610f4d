//! Finds the NaNs and infinities among the arguments of a C library's `printf`, by reading its format.
//!
//! The library turns such a float into letters by branching on it, so its taint never reaches the printed text. This
//! module must not know how the arguments are reported.

use std::collections::BTreeMap;

use kscript_isa::Format;
use kscript_isa::abi::{A0, SP};

use crate::context::Context;
use crate::events::Call;
use crate::guest::bytes::span;
use crate::guest::registers::{Slot, unsigned};
use crate::program::{QUAD, top_word};
use crate::shadow::{Origin, Plane};

/// No more bytes of a format are read than this.
const MAX_FORMAT: usize = 1 << 16;
/// No more arguments are examined than this.
const MAX_ARGUMENTS: usize = 4096;
/// The number of the register after the last argument register.
const END_OF_REGISTERS: u8 = A0 + 8;

/// Where one word of a variadic argument is.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Word {
    Register(u8),
    Memory(u64),
}

/// The variadic arguments that have not been taken yet. They are first in registers, and then in memory.
struct VariadicArguments {
    next_register: u8,
    next_address: u64,
    word_bytes: u64,
}

impl VariadicArguments {
    /// Takes an argument of one word or two, and returns its highest word. Two words are an aligned pair.
    fn take(&mut self, size: u64) -> Word {
        let words = size.div_ceil(self.word_bytes);
        self.next_register = self.next_register.next_multiple_of(words as u8);
        if self.next_register < END_OF_REGISTERS {
            self.next_register += words as u8;
            return Word::Register(self.next_register - 1);
        }
        let size = words * self.word_bytes;
        let start = self.next_address.wrapping_add(size - 1) & !(size - 1);
        self.next_address = start.wrapping_add(size);
        Word::Memory(self.next_address.wrapping_sub(self.word_bytes))
    }
}

/// The type of an argument that is a float, or that may take more than one word.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Wide {
    LongLong,
    Float(Format),
}

/// Returns the wide arguments that a format takes, by their positions from 1.
fn wide_arguments(mut format: impl Iterator<Item = u8>) -> BTreeMap<usize, Wide> {
    let mut arguments = BTreeMap::new();
    let mut taken = 0;
    while format.any(|byte| byte == b'%') {
        let mut number = 0_usize;
        let mut explicit_position = None;
        let mut longs = 0;
        let mut float = Format::DOUBLE;
        let conversion = loop {
            match format.next() {
                Some(digit @ b'0'..=b'9') => number = number.saturating_mul(10).saturating_add((digit - b'0').into()),
                Some(b'$') => explicit_position = explicit_position.or(Some(number)),
                Some(b'*') => taken += 1,
                Some(b'l') => longs += 1,
                Some(b'j') => longs = 2,
                Some(b'L') => {
                    longs = 2;
                    float = QUAD;
                }
                Some(flag) if b".-+ #'hzt".contains(&flag) => {}
                other => break other,
            }
        };
        let wide = match conversion.map(|letter| letter.to_ascii_lowercase()) {
            Some(b'%' | b'm') | None => continue,
            Some(b'a' | b'e' | b'f' | b'g') => Some(Wide::Float(float)),
            Some(_) => (longs >= 2).then_some(Wide::LongLong),
        };
        taken += 1;
        if let Some(wide) = wide {
            arguments.insert(explicit_position.unwrap_or(taken), wide);
        }
    }
    arguments
}

/// Returns the origins of the non-finite floats that a call is to print.
///
/// The format is in `format_register`. With `has_list`, the next register holds a `va_list`.
pub fn non_finite_arguments(call: &Call, format_register: u8, has_list: bool, context: &Context) -> Vec<Origin> {
    let view = call.view;
    let word_bytes = view.xlen().bytes();
    let mut arguments = VariadicArguments {
        next_register: if has_list { END_OF_REGISTERS } else { format_register + 1 },
        next_address: unsigned(view, if has_list { format_register + 1 } else { SP }),
        word_bytes: word_bytes as u64,
    };
    let format = (unsigned(view, format_register)..=u64::MAX)
        .map_while(|address| view.peek(address, 1).filter(|&byte| byte != 0))
        .map(|byte| byte as u8);
    let wide = wide_arguments(format.take(MAX_FORMAT));
    let last_position = wide.keys().next_back().map_or(0, |&position| position.min(MAX_ARGUMENTS));

    let mut origins = Vec::new();
    for position in 1..=last_position {
        let Some(&Wide::Float(float)) = wide.get(&position) else {
            arguments.take(if wide.contains_key(&position) { 8 } else { 4 });
            continue;
        };
        // RV32 passes a `long double` by its address.
        let highest_word = if float.bytes() > 2 * word_bytes {
            let (address, _) = read_word(arguments.take(4), call, context);
            Word::Memory(view.xlen().unsigned(address).wrapping_add((float.bytes() - word_bytes) as u64))
        } else {
            arguments.take(float.bytes() as u64)
        };
        let (bits, origin) = read_word(highest_word, call, context);
        if !top_word(float, word_bytes).is_finite(bits) {
            origins.extend(origin);
        }
    }
    origins
}

/// Returns a word's value, and its origin if it is tainted as part of a NaN or an infinity.
fn read_word(word: Word, call: &Call, context: &Context) -> (u64, Option<Origin>) {
    match word {
        Word::Register(register) => (call.view.x(register), call.taints[Slot::x(register)].origin(Plane::NonFinite)),
        Word::Memory(address) => {
            let size = call.view.xlen().bytes();
            let taint = context.read_taint(span(address, size as u64));
            (call.view.peek(address, size).unwrap_or(0), taint.origins[Plane::NonFinite])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOUBLE: Wide = Wide::Float(Format::DOUBLE);

    fn parse(format: &str) -> Vec<(usize, Wide)> {
        wide_arguments(format.bytes()).into_iter().collect()
    }

    #[test]
    fn stars_take_arguments_and_percent_signs_do_not() {
        assert_eq!(parse("%d%% %*.*f %lld %Lg"), [(4, DOUBLE), (5, Wide::LongLong), (6, Wide::Float(QUAD))]);
    }

    #[test]
    fn a_conversion_may_name_its_position() {
        assert_eq!(parse("%2$8.3e %1$s"), [(2, DOUBLE)]);
    }

    #[test]
    fn a_double_on_rv32_takes_an_aligned_pair() {
        let mut arguments = VariadicArguments { next_register: A0 + 5, next_address: 0x100, word_bytes: 4 };
        let words = [8, 4, 8].map(|size| arguments.take(size));
        assert_eq!(words, [Word::Register(A0 + 7), Word::Memory(0x100), Word::Memory(0x10c)]);
    }
}
