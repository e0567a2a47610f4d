//! The integer arithmetic and cryptography, the branches and the jumps.
//!
//! A formula sees registers as sign-extended 64-bit values on both widths, and its result is cut back to XLEN bits.

use kscript_isa::Xlen;
use kscript_isa::opcode::{Branch, Integer};

use super::dispatch::threaded;
use super::op::Threaded;
use super::{Exit, Op, Step};
use crate::arithmetic::crypto::aes::Direction::{Decrypt, Encrypt};
use crate::arithmetic::crypto::sha2::Word;
use crate::arithmetic::crypto::{aes, polynomial, sm3, sm4};
use crate::hart::Core;
use crate::memory::Memory;

/// Turns the constant that the handlers are generic over into an [`Xlen`].
#[inline(always)]
pub(super) const fn xlen<const XLEN: u32>() -> Xlen {
    if XLEN == 32 { Xlen::Rv32 } else { Xlen::Rv64 }
}

/// Expands to a `match` on the opcode, in which each arm makes a handler that sets `rd` to a formula's value.
///
/// Each group of formulas starts with `let` statements, which read its operands from the core and the instruction.
macro_rules! formulas {
    ($opcode:ident, |$core:ident, $op:ident| $($operands:tt { $($variant:ident => $result:expr;)* })*) => {
        match $opcode {
            $($(Integer::$variant => formula!(|$core, $op| $operands $result),)*)*
        }
    };
}

macro_rules! formula {
    (|$core:ident, $op:ident| [$($operands:tt)*] $result:expr) => {
        threaded(|$core, _, $op| {
            $($operands)*
            $core.set_x_as(xlen::<XLEN>(), $op.rd, $result);
            Ok(())
        })
    };
}

pub(super) fn arithmetic<const XLEN: u32>(opcode: Integer) -> Threaded {
    formulas! { opcode, |core, op|
    [let a = core.x(op.rs1); let b = core.x(op.rs2);] {
        Add => a.wrapping_add(b);
        Sub => a.wrapping_sub(b);
        Sll => a << shift_amount::<XLEN>(b);
        Slt => ((a as i64) < b as i64).into();
        Sltu => (a < b).into();
        Xor => a ^ b;
        Srl => unsigned::<XLEN>(a) >> shift_amount::<XLEN>(b);
        Sra => (a as i64 >> shift_amount::<XLEN>(b)) as u64;
        Or => a | b;
        And => a & b;
        Mul => a.wrapping_mul(b);
        Mulh => ((i128::from(a as i64) * i128::from(b as i64)) >> XLEN) as u64;
        Mulhsu => ((i128::from(a as i64) * i128::from(unsigned::<XLEN>(b))) >> XLEN) as u64;
        Mulhu => ((u128::from(unsigned::<XLEN>(a)) * u128::from(unsigned::<XLEN>(b))) >> XLEN) as u64;
        Div => divide(a, b);
        Divu => unsigned::<XLEN>(a).checked_div(unsigned::<XLEN>(b)).unwrap_or(u64::MAX);
        Rem => remainder(a, b);
        Remu => unsigned::<XLEN>(a).checked_rem(unsigned::<XLEN>(b)).unwrap_or(a);
        CzeroEqz => if b == 0 { 0 } else { a };
        CzeroNez => if b == 0 { a } else { 0 };
        Sh1add => (a << 1).wrapping_add(b);
        Sh2add => (a << 2).wrapping_add(b);
        Sh3add => (a << 3).wrapping_add(b);
        Xnor => !(a ^ b);
        Orn => a | !b;
        Andn => a & !b;
        Min => (a as i64).min(b as i64) as u64;
        Minu => a.min(b);
        Max => (a as i64).max(b as i64) as u64;
        Maxu => a.max(b);
        Rol => rotate_right::<XLEN>(a, b.wrapping_neg());
        Ror => rotate_right::<XLEN>(a, b);
        Clmul => carryless_product::<XLEN>(a, b) as u64;
        Clmulr => (carryless_product::<XLEN>(a, b) >> (XLEN - 1)) as u64;
        Clmulh => (carryless_product::<XLEN>(a, b) >> XLEN) as u64;
        Bclr => a & !(1 << shift_amount::<XLEN>(b));
        Bext => a >> shift_amount::<XLEN>(b) & 1;
        Binv => a ^ 1 << shift_amount::<XLEN>(b);
        Bset => a | 1 << shift_amount::<XLEN>(b);
        Addw => sign_extend_word(a.wrapping_add(b));
        Subw => sign_extend_word(a.wrapping_sub(b));
        Sllw => sign_extend_word(a << (b % 32));
        Srlw => sign_extend_word(zero_extend_word(a) >> (b % 32));
        Sraw => (a as i32 >> (b % 32)) as u64;
        Mulw => sign_extend_word(a.wrapping_mul(b));
        Divw => sign_extend_word(divide(sign_extend_word(a), sign_extend_word(b)));
        Divuw => sign_extend_word(zero_extend_word(a).checked_div(zero_extend_word(b)).unwrap_or(u64::MAX));
        Remw => sign_extend_word(remainder(sign_extend_word(a), sign_extend_word(b)));
        Remuw => sign_extend_word(zero_extend_word(a).checked_rem(zero_extend_word(b)).unwrap_or(a));
        AddUw => zero_extend_word(a).wrapping_add(b);
        Sh1addUw => (zero_extend_word(a) << 1).wrapping_add(b);
        Sh2addUw => (zero_extend_word(a) << 2).wrapping_add(b);
        Sh3addUw => (zero_extend_word(a) << 3).wrapping_add(b);
        Rolw => sign_extend_word(rotate_right::<32>(a, b.wrapping_neg()));
        Rorw => sign_extend_word(rotate_right::<32>(a, b));
        Pack => a & ((1 << (XLEN / 2)) - 1) | b << (XLEN / 2);
        Packh => a & 0xff | (b & 0xff) << 8;
        Packw => sign_extend_word(a & 0xffff | b << 16);
        Xperm4 => crossbar::<XLEN>(a, b, 4);
        Xperm8 => crossbar::<XLEN>(a, b, 8);
        // A round on RV64 takes the whole state, and gives its first two columns.
        Aes64es => Encrypt.shift_and_substitute(join(a, b)) as u64;
        Aes64ds => Decrypt.shift_and_substitute(join(a, b)) as u64;
        Aes64esm => Encrypt.mix_columns(Encrypt.shift_and_substitute(join(a, b))) as u64;
        Aes64dsm => Decrypt.mix_columns(Decrypt.shift_and_substitute(join(a, b))) as u64;
        Aes64ks2 => join_words(a >> 32 ^ b, a >> 32 ^ b ^ b >> 32);
        // On RV32, `a` is the half of the operand that is in the same place as the half of the result.
        Sha512sig0l => join_words(a, b).sig0();
        Sha512sig1l => join_words(a, b).sig1();
        Sha512sig0h => join_words(b, a).sig0() >> 32;
        Sha512sig1h => join_words(b, a).sig1() >> 32;
        Sha512sum0r => join_words(a, b).sum0();
        Sha512sum1r => join_words(a, b).sum1();
    }
    [let (a, shift) = (core.x(op.rs1), 8 * op.immediate as u32); let byte = (core.x(op.rs2) >> shift) as u8;] {
        Aes32esi => add_rotated(a, Encrypt.substitute(byte).into(), shift);
        Aes32dsi => add_rotated(a, Decrypt.substitute(byte).into(), shift);
        Aes32esmi => add_rotated(a, Encrypt.mix_column(Encrypt.substitute(byte).into()), shift);
        Aes32dsmi => add_rotated(a, Decrypt.mix_column(Decrypt.substitute(byte).into()), shift);
        // These two take SM4's big-endian words as a little-endian load gives them.
        Sm4ed => add_rotated(a, sm4::diffuse(u32::from(sm4::substitute(byte)) << 24).swap_bytes(), shift);
        Sm4ks => add_rotated(a, sm4::diffuse_key(u32::from(sm4::substitute(byte)) << 24).swap_bytes(), shift);
    }
    [let a = core.x(op.rs1); let b = op.immediate();] {
        Addi => a.wrapping_add(b);
        Slti => ((a as i64) < b as i64).into();
        Sltiu => (a < b).into();
        Xori => a ^ b;
        Ori => a | b;
        Andi => a & b;
        Slli => a << shift_amount::<XLEN>(b);
        Srli => unsigned::<XLEN>(a) >> shift_amount::<XLEN>(b);
        Srai => (a as i64 >> shift_amount::<XLEN>(b)) as u64;
        Rori => rotate_right::<XLEN>(a, b);
        Bclri => a & !(1 << shift_amount::<XLEN>(b));
        Bexti => a >> shift_amount::<XLEN>(b) & 1;
        Binvi => a ^ 1 << shift_amount::<XLEN>(b);
        Bseti => a | 1 << shift_amount::<XLEN>(b);
        Addiw => sign_extend_word(a.wrapping_add(b));
        Slliw => sign_extend_word(a << (b % 32));
        Srliw => sign_extend_word(zero_extend_word(a) >> (b % 32));
        Sraiw => (a as i32 >> (b % 32)) as u64;
        Roriw => sign_extend_word(rotate_right::<32>(a, b));
        SlliUw => zero_extend_word(a) << (b % 64);
        Aes64ks1i => key_schedule_word((a >> 32) as u32, b as u32);
    }
    [let a = core.x(op.rs1);] {
        Clz => (unsigned::<XLEN>(a).leading_zeros() - (64 - XLEN)).into();
        Ctz => a.trailing_zeros().min(XLEN).into();
        Cpop => unsigned::<XLEN>(a).count_ones().into();
        SextB => a as i8 as u64;
        SextH => a as i16 as u64;
        ZextH => a & 0xffff;
        OrcB => u64::from_le_bytes(a.to_le_bytes().map(|byte| 0xff * u8::from(byte != 0)));
        Rev8 => a.swap_bytes() >> (64 - XLEN);
        Clzw => (a as u32).leading_zeros().into();
        Ctzw => (a as u32).trailing_zeros().into();
        Cpopw => (a as u32).count_ones().into();
        Brev8 => a.reverse_bits().swap_bytes();
        Zip => (0..32).map(|bit| (a >> bit & 1) << zipped(bit)).sum();
        Unzip => (0..32).map(|bit| (a >> zipped(bit) & 1) << bit).sum();
        Aes64im => Decrypt.mix_columns(a.into()) as u64;
        Sha512sig0 => a.sig0();
        Sha512sig1 => a.sig1();
        Sha512sum0 => a.sum0();
        Sha512sum1 => a.sum1();
    }
    [let word = core.x(op.rs1) as u32;] {
        Sha256sig0 => sign_extend_word(word.sig0().into());
        Sha256sig1 => sign_extend_word(word.sig1().into());
        Sha256sum0 => sign_extend_word(word.sum0().into());
        Sha256sum1 => sign_extend_word(word.sum1().into());
        Sm3p0 => sign_extend_word(sm3::p0(word).into());
        Sm3p1 => sign_extend_word(sm3::p1(word).into());
    }
    [let upper = op.immediate();] {
        Lui => upper;
        Auipc => op.pc.wrapping_add(upper);
    }
    [] {
        Mop => 0;
    }
    }
}

fn unsigned<const XLEN: u32>(value: u64) -> u64 {
    xlen::<XLEN>().unsigned(value)
}

fn shift_amount<const XLEN: u32>(value: u64) -> u32 {
    value as u32 % XLEN
}

fn sign_extend_word(value: u64) -> u64 {
    value as i32 as u64
}

fn zero_extend_word(value: u64) -> u64 {
    value as u32 as u64
}

/// Divides signed values. RISC-V does not trap on a divisor of zero, but gives all ones.
fn divide(a: u64, b: u64) -> u64 {
    if b == 0 { u64::MAX } else { (a as i64).wrapping_div(b as i64) as u64 }
}

/// Gives the signed remainder, which is the dividend if the divisor is zero.
fn remainder(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { (a as i64).wrapping_rem(b as i64) as u64 }
}

fn rotate_right<const XLEN: u32>(a: u64, by: u64) -> u64 {
    if XLEN == 32 { (a as u32).rotate_right(by as u32).into() } else { a.rotate_right(by as u32) }
}

fn carryless_product<const XLEN: u32>(a: u64, b: u64) -> u128 {
    polynomial::carryless_product(unsigned::<XLEN>(a), unsigned::<XLEN>(b))
}

/// Replaces each element of `indices` with that element of `table`, or with 0 if there is none. `bits` is their width.
fn crossbar<const XLEN: u32>(table: u64, indices: u64, bits: u32) -> u64 {
    let element = |value: u64, index: u32| unsigned::<XLEN>(value).unbounded_shr(index * bits) & ((1 << bits) - 1);
    (0..XLEN / bits).map(|place| element(table, element(indices, place) as u32) << (place * bits)).sum()
}

/// Gives the place to which `zip` moves a bit. The lower half goes to the even places, and the upper half to the odd.
fn zipped(bit: u32) -> u32 {
    2 * (bit % 16) + bit / 16
}

fn join(low: u64, high: u64) -> u128 {
    u128::from(low) | u128::from(high) << 64
}

/// Joins the low words of two registers.
fn join_words(low: u64, high: u64) -> u64 {
    zero_extend_word(low) | high << 32
}

/// Adds what one byte contributes to a word of a round's result. `shift` is that byte's place.
fn add_rotated(sum: u64, contribution: u32, shift: u32) -> u64 {
    sign_extend_word(sum ^ u64::from(contribution.rotate_left(shift)))
}

/// Gives the result of `aes64ks1i`. Round 10 stands for the step in the middle of a key of 256 bits.
fn key_schedule_word(word: u32, round: u32) -> u64 {
    let word = u64::from(if round == 10 { aes::substitute_word(word) } else { aes::schedule_word(word, round) });
    join_words(word, word)
}

pub(super) fn branch<const XLEN: u32>(opcode: Branch) -> Threaded {
    match opcode {
        Branch::Beq => threaded(|core, _, op| branch_if::<XLEN>(core, op, |a, b| a == b)),
        Branch::Bne => threaded(|core, _, op| branch_if::<XLEN>(core, op, |a, b| a != b)),
        Branch::Blt => threaded(|core, _, op| branch_if::<XLEN>(core, op, |a, b| (a as i64) < b as i64)),
        Branch::Bge => threaded(|core, _, op| branch_if::<XLEN>(core, op, |a, b| a as i64 >= b as i64)),
        Branch::Bltu => threaded(|core, _, op| branch_if::<XLEN>(core, op, |a, b| a < b)),
        Branch::Bgeu => threaded(|core, _, op| branch_if::<XLEN>(core, op, |a, b| a >= b)),
    }
}

#[inline(always)]
fn branch_if<const XLEN: u32>(core: &Core, op: &Op, is_taken: impl FnOnce(u64, u64) -> bool) -> Step {
    if is_taken(core.x(op.rs1), core.x(op.rs2)) { jump::<XLEN>(op.pc.wrapping_add(op.immediate())) } else { Ok(()) }
}

#[inline(always)]
pub(super) fn jal<const XLEN: u32>(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    core.set_x_as(xlen::<XLEN>(), op.rd, op.next_pc());
    jump::<XLEN>(op.pc.wrapping_add(op.immediate()))
}

#[inline(always)]
pub(super) fn jalr<const XLEN: u32>(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    // The target is read first, because `rd` may be the same register.
    let target = core.x(op.rs1).wrapping_add(op.immediate()) & !1;
    core.set_x_as(xlen::<XLEN>(), op.rd, op.next_pc());
    jump::<XLEN>(target)
}

#[inline(always)]
fn jump<const XLEN: u32>(target: u64) -> Step {
    Err(Exit::Jump(unsigned::<XLEN>(target)))
}
