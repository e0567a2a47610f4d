//! The cryptographic instructions that work on element groups.
//!
//! A formula takes one element group of each of `vd`, `vs2` and `vs1`, and the immediate. It gives the new `vd`.

use bytemuck::{Pod, cast};
use kscript_isa::Operand;
use kscript_isa::opcode::Crypto;

use super::kernel::{Kernels, for_widths};
use crate::arithmetic::crypto::aes::Direction::{Decrypt, Encrypt};
use crate::arithmetic::crypto::polynomial::ghash_product;
use crate::arithmetic::crypto::sha2::{self, Word};
use crate::arithmetic::crypto::{aes, sm3, sm4};
use crate::hart::Core;
use crate::interpreter::{Op, Step};

pub(super) fn kernels(opcode: Crypto) -> Kernels {
    macro_rules! on {
        ($widths:tt, $group:ty, $formula:expr) => {
            for_widths!($widths, |core, _, op| each_group::<$group>(core, op, $formula))
        };
    }
    match opcode {
        Crypto::Vaesz => on!([32], u128, |state, key, _, _| state ^ key),
        Crypto::Vaesef => on!([32], u128, |state, key, _, _| Encrypt.shift_and_substitute(state) ^ key),
        Crypto::Vaesdf => on!([32], u128, |state, key, _, _| Decrypt.shift_and_substitute(state) ^ key),
        Crypto::Vaesem => {
            on!([32], u128, |state, key, _, _| Encrypt.mix_columns(Encrypt.shift_and_substitute(state)) ^ key)
        }
        Crypto::Vaesdm => {
            on!([32], u128, |state, key, _, _| Decrypt.mix_columns(Decrypt.shift_and_substitute(state) ^ key))
        }
        Crypto::Vaeskf1 => on!([32], [u32; 4], |_, key, _, round| aes_128_key(key, round)),
        Crypto::Vaeskf2 => on!([32], [u32; 4], |earlier, key, _, round| aes_256_key(earlier, key, round)),
        Crypto::Vghsh => on!([32], u128, |hash, key, block, _| ghash_product(hash ^ block, key)),
        Crypto::Vgmul => on!([32], u128, |hash, key, _, _| ghash_product(hash, key)),
        Crypto::Vsha2ms => on!([32 64], [U; 4], |oldest, middle, newest, _| sha2_schedule(oldest, middle, newest)),
        Crypto::Vsha2cl => on!([32 64], [U; 4], |hgdc, feba, words, _| sha2_rounds(hgdc, feba, [words[0], words[1]])),
        Crypto::Vsha2ch => on!([32 64], [U; 4], |hgdc, feba, words, _| sha2_rounds(hgdc, feba, [words[2], words[3]])),
        Crypto::Vsm3me => on!([32], [u32; 8], |_, newer, older, _| sm3_expansion(older, newer)),
        Crypto::Vsm3c => on!([32], [u32; 8], |state, words, _, pair| sm3_rounds(state, words, pair)),
        Crypto::Vsm4r => on!([32], [u32; 4], |state, keys, _, _| sm4::four_rounds(state, keys, sm4::diffuse)),
        Crypto::Vsm4k => on!([32], [u32; 4], |_, keys, _, group| {
            let constants = [0, 1, 2, 3].map(|round| sm4::key_constant(4 * (group % 8) + round));
            sm4::four_rounds(keys, constants, sm4::diffuse_key)
        }),
    }
}

/// Says whether `vl` and `vstart` both fall between two of the instruction's element groups, as they must.
#[inline]
pub(super) fn has_whole_groups(core: &Core, op: &Op) -> bool {
    (core.v.vl() | core.v.vstart) & usize::from(op.row.form.element_group - 1) == 0
}

/// Applies a formula to each element group from `vstart` to `vl`. `G` is the type of a group.
#[inline(always)]
fn each_group<G: Pod>(core: &mut Core, op: &Op, formula: impl Fn(G, G, G, u32) -> G) -> Step {
    if !has_whole_groups(core, op) {
        return Err(op.illegal(core, "`vl` or `vstart` is not a multiple of the size of an element group"));
    }
    let (unit, form) = (&mut core.v, op.row.form);
    let elements = usize::from(form.element_group);
    for group in unit.vstart / elements..unit.vl() / elements {
        let bytes = |register: u8, group: usize| {
            let start = unit.offset(register) + group * size_of::<G>();
            start..start + size_of::<G>()
        };
        let read = |operand, register| match operand {
            Operand::Lanes(_) => bytemuck::pod_read_unaligned(&unit.bytes[bytes(register, group)]),
            Operand::First(_) => bytemuck::pod_read_unaligned(&unit.bytes[bytes(register, 0)]),
            _ => G::zeroed(),
        };
        let result = formula(read(form.rd, op.rd), read(form.rs2, op.rs2), read(form.rs1, op.rs1), op.immediate as u32);
        let place = bytes(op.rd, group);
        unit.bytes[place].copy_from_slice(bytemuck::bytes_of(&result));
    }
    Ok(())
}

/// Reads a round's number from an immediate. The specification brings one that is out of range into it by inverting
/// bit 3.
fn round_within(immediate: u32, rounds: std::ops::RangeInclusive<u32>) -> u32 {
    let round = immediate % 16;
    if rounds.contains(&round) { round } else { round ^ 8 }
}

fn aes_128_key(key: [u32; 4], immediate: u32) -> [u32; 4] {
    aes::next_round_key(key, aes::schedule_word(key[3], round_within(immediate, 1..=10) - 1))
}

fn aes_256_key(earlier: [u32; 4], key: [u32; 4], immediate: u32) -> [u32; 4] {
    let round = round_within(immediate, 2..=14);
    let word = if round % 2 == 1 { aes::substitute_word(key[3]) } else { aes::schedule_word(key[3], round / 2 - 1) };
    aes::next_round_key(earlier, word)
}

/// Makes words 16 to 19 of a message schedule, from the earlier words whose numbers the parameters have.
fn sha2_schedule<W: Word>([w0, w1, w2, w3]: [W; 4], [w4, w9, w10, w11]: [W; 4], [w12, _, w14, w15]: [W; 4]) -> [W; 4] {
    let (w16, w17) = (sha2::schedule(w0, w1, w9, w14), sha2::schedule(w1, w2, w10, w15));
    [w16, w17, sha2::schedule(w2, w3, w11, w16), sha2::schedule(w3, w4, w12, w17)]
}

/// Does two rounds, and gives the half of the state that is new. The other half is the old `a`, `b`, `e` and `f`.
fn sha2_rounds<W: Word>([h, g, d, c]: [W; 4], [f, e, b, a]: [W; 4], inputs: [W; 2]) -> [W; 4] {
    let [a, b, _, _, e, f, _, _] = inputs.into_iter().fold([a, b, c, d, e, f, g, h], sha2::round);
    [f, e, b, a]
}

/// Makes the next eight words of an expanded message. SM3's instructions hold every word in big-endian order.
fn sm3_expansion(older: [u32; 8], newer: [u32; 8]) -> [u32; 8] {
    let mut words = cast::<_, [u32; 24]>([older, newer, [0; 8]]).map(u32::swap_bytes);
    for next in 16..24 {
        words[next] = sm3::expand(&words[..next]);
    }
    std::array::from_fn(|index| words[16 + index].swap_bytes())
}

/// Does the two rounds that make up pair number `pair`.
fn sm3_rounds(state: [u32; 8], words: [u32; 8], pair: u32) -> [u32; 8] {
    let words = words.map(u32::swap_bytes);
    let round = |state, index: usize| sm3::round(state, 2 * pair + index as u32, words[index], words[index + 4]);
    (0..2).fold(state.map(u32::swap_bytes), round).map(u32::swap_bytes)
}
