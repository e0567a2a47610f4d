//! What an instruction does besides naming its operands: its data flow, its use of memory and its ordering.

use crate::opcode::{Atomic, Crypto, Fence, Float, Integer, Load, Vector, VectorFloat};
use crate::{Form, Opcode, Operand};

/// How an instruction's result depends on its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The result is an operand or a constant, perhaps extended.
    Copy,
    /// Each bit of the result comes from the same bit of the operands.
    Bitwise,
    /// The result is the first operand's bits, moved as the second says.
    Shift,
    /// Any bit of the result may depend on any bit of the integer operands.
    Arithmetic,
    /// The instruction is a step of a cipher or a hash, or a product of polynomials. Each bit of the result may depend
    /// on any bit of the operands' elements or element groups, and no particular values show that.
    Mix,
    /// The instruction is arithmetic that also reads its destination, as a vector multiply-add does.
    Accumulate,
    /// The instruction is arithmetic in which `v0` holds carries, and not a mask.
    Carry,
    /// `v0` chooses between the operands in each lane.
    Merge,
    /// The result is a truth value or a class.
    Compare,
    /// The instruction is floating-point arithmetic or a conversion.
    Float,
    Load,
    Store,
    Atomic,
    Branch,
    Jump,
    Csr,
    Fence,
    /// The instruction hands control to the execution environment.
    System,
    /// The instruction sets `vl` and `vtype`.
    Configure,
    /// All the active lanes give one value.
    Reduce,
    /// Each lane depends on the mask bits of the lanes before it.
    Scan,
    SlideUp,
    SlideDown,
    /// One operand holds indices of the other's elements.
    Gather,
    Compress,
}

/// The facts about an instruction that follow from its opcode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub reads_memory: bool,
    /// A store-conditional and a compare-and-swap have this effect although they may fail.
    pub writes_memory: bool,
    /// Whether the old value of `rd` is an operand, as it is for a vector multiply-add.
    pub reads_destination: bool,
    /// Whether a scalar load fills the upper bits of an integer register with zeros, and not with the sign.
    pub zero_extends: bool,
    /// Whether the instruction computes on the low 32 bits and sign-extends its result, as `addw` does.
    pub on_words: bool,
    /// Whether the instruction belongs to the floating-point unit, so that a reserved `frm` can make it illegal.
    pub uses_float_unit: bool,
    /// The arithmetic operations for each lane, as a roofline model counts them. A multiply-add has two. A move, a
    /// conversion, a comparison, a change of sign and the logic of masks have none.
    pub operations: u8,
}

impl Effects {
    pub(crate) fn of(opcode: Opcode, form: Form, flow: Flow) -> Self {
        let (reads_memory, writes_memory) = match opcode {
            Opcode::Atomic(atomic) => (atomic != Atomic::Sc, atomic != Atomic::Lr),
            _ => (flow == Flow::Load, flow == Flow::Store),
        };
        let has_float_register = [form.rd, form.rs1].contains(&Operand::F);
        let uses_float_unit = match opcode {
            Opcode::Float(..) | Opcode::Vector(Vector::Float(_)) => true,
            Opcode::Vector(Vector::Reduce(reduction)) => reduction.is_float(),
            Opcode::Vector(Vector::Permute(_)) => has_float_register,
            _ => false,
        };
        let reads_destination = match opcode {
            Opcode::Vector(Vector::Crypto(crypto)) => {
                !matches!(crypto, Crypto::Vaeskf1 | Crypto::Vsm3me | Crypto::Vsm4k)
            }
            _ => flow == Flow::Accumulate || opcode == Opcode::Atomic(Atomic::Amocas),
        };
        Self {
            reads_memory,
            writes_memory,
            reads_destination,
            zero_extends: matches!(opcode, Opcode::Load(Load::Lbu | Load::Lhu | Load::Lwu)),
            on_words: matches!(opcode, Opcode::Integer(integer) if works_on_words(integer)),
            uses_float_unit,
            operations: operations(opcode, form, flow),
        }
    }
}

fn works_on_words(opcode: Integer) -> bool {
    use Integer::*;
    matches!(opcode, Addw | Addiw | Subw | Mulw | Divw | Divuw | Remw | Remuw | Clzw | Ctzw | Cpopw)
        || matches!(opcode, Sllw | Slliw | Srlw | Srliw | Sraw | Sraiw | Rolw | Rorw | Roriw | Packw)
        || matches!(opcode, Sha256sig0 | Sha256sig1 | Sha256sum0 | Sha256sum1 | Sm3p0 | Sm3p1 | Sm4ed | Sm4ks)
}

fn operations(opcode: Opcode, form: Form, flow: Flow) -> u8 {
    if only_recasts(opcode) || form.rs2 == Operand::Mask {
        return 0;
    }
    match flow {
        Flow::Accumulate => 2,
        Flow::Float if form.rs3 != Operand::None => 2,
        Flow::Float | Flow::Arithmetic | Flow::Mix | Flow::Bitwise | Flow::Shift | Flow::Carry | Flow::Reduce => 1,
        Flow::Copy | Flow::Merge | Flow::Compare | Flow::Scan | Flow::Configure => 0,
        Flow::SlideUp | Flow::SlideDown | Flow::Gather | Flow::Compress => 0,
        Flow::Load | Flow::Store | Flow::Atomic | Flow::Fence => 0,
        Flow::Branch | Flow::Jump | Flow::Csr | Flow::System => 0,
    }
}

/// Whether the instruction only converts a float, rounds it to a whole number or changes its sign.
fn only_recasts(opcode: Opcode) -> bool {
    use Float::*;
    use VectorFloat::{Convert, Vfsgnj, Vfsgnjn, Vfsgnjx};
    match opcode {
        Opcode::Float(float, _) => {
            matches!(float, Fsgnj | Fsgnjn | Fsgnjx | Fround | Froundnx | Fcvtmod)
                || matches!(float, FcvtFromFloat(_) | FcvtToInteger(_) | FcvtFromInteger(_) | FcvtToBf16 | FcvtFromBf16)
        }
        Opcode::Vector(Vector::Float(float)) => matches!(float, Vfsgnj | Vfsgnjn | Vfsgnjx | Convert(_)),
        _ => false,
    }
}

/// How one instruction orders the memory accesses around it. This depends on the word's bits as well as on its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    /// The instruction is neither an atomic nor a memory fence.
    None,
    /// The `aq` and `rl` bits of an atomic.
    Atomic { acquire: bool, release: bool },
    /// A fence orders the accesses in `before` that precede it with the accesses in `after` that follow it.
    Fence { before: Accesses, after: Accesses },
}

/// The predecessor or successor set of a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accesses {
    pub device_inputs: bool,
    pub device_outputs: bool,
    pub reads: bool,
    pub writes: bool,
}

impl Accesses {
    /// Whether the set has no kind of access in it. The fence is then a hint, such as `pause`.
    pub fn is_empty(self) -> bool {
        !(self.device_inputs || self.device_outputs || self.reads || self.writes)
    }
}

impl Ordering {
    #[inline]
    pub fn of(opcode: Opcode, word: u32) -> Self {
        let bit = |index: u32| word >> index & 1 == 1;
        let set = |low: u32| Accesses {
            device_inputs: bit(low + 3),
            device_outputs: bit(low + 2),
            reads: bit(low + 1),
            writes: bit(low),
        };
        match opcode {
            Opcode::Atomic(_) => Self::Atomic { acquire: bit(26), release: bit(25) },
            Opcode::Fence(Fence::Fence) => Self::Fence { before: set(24), after: set(20) },
            _ => Self::None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Xlen, decode};

    fn effects(word: u32) -> Effects {
        decode(Xlen::Rv64, word).unwrap().row.effects
    }

    #[test]
    fn atomics_read_and_write_as_their_kind_says() {
        let accesses = |word| (effects(word).reads_memory, effects(word).writes_memory);
        assert_eq!(accesses(0x1005_a52f), (true, false), "lr.w a0, (a1)");
        assert_eq!(accesses(0x18c5_a52f), (false, true), "sc.w a0, a2, (a1)");
        assert_eq!(accesses(0x00c5_a52f), (true, true), "amoadd.w a0, a2, (a1)");
    }

    #[test]
    fn the_unsigned_word_forms_compute_on_the_whole_register() {
        assert!(effects(0x00c5_853b).on_words, "addw a0, a1, a2");
        assert!(!effects(0x08c5_853b).on_words, "add.uw a0, a1, a2");
    }

    #[test]
    fn a_multiply_add_is_two_operations_and_a_conversion_is_none() {
        assert_eq!(effects(0x68c5_f543).operations, 2, "fmadd.s fa0, fa1, fa2, fa3");
        assert_eq!(effects(0x00c5_f553).operations, 1, "fadd.s fa0, fa1, fa2");
        assert_eq!(effects(0xc005_f553).operations, 0, "fcvt.w.s a0, fa1");
    }

    #[test]
    fn ordering_comes_from_the_words_own_bits() {
        let ordering = |word| decode(Xlen::Rv64, word).unwrap().ordering();
        assert_eq!(ordering(0x1405_a52f), Ordering::Atomic { acquire: true, release: false }, "lr.w.aq");
        let Ordering::Fence { before, after } = ordering(0x0310_000f) else { panic!("`fence rw, w` is a fence") };
        assert_eq!((before.reads, before.writes, after.reads, after.writes), (true, true, false, true));
        assert_eq!(ordering(0x0000_100f), Ordering::None, "fence.i");
    }
}
