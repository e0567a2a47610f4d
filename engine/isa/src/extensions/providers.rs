//! Says which extensions provide each instruction, and so which one a device lacks if it cannot run it.
//!
//! The matches name every opcode, so a new instruction does not compile until it has an extension.

use super::Extension::{self, *};
use super::Extensions;
use crate::opcode::{
    Atomic, Crypto, Fence, Float, Integer, Load, Precision, Store, Vector, VectorConversion, VectorFloat, VectorInteger,
};
use crate::{Decoded, LaneKind, Opcode, Operand, Row, Width, Xlen};

/// These methods take the set as it is, so it should have been through [`Extensions::with_subsets`].
impl Extensions {
    /// Gives an extension that an instruction needs and that the set lacks. `bits` is the instruction as it is in
    /// memory, and `decoded` is what those bits decode to.
    pub fn missing_for(self, xlen: Xlen, bits: u32, decoded: &Decoded) -> Option<Extension> {
        let for_encoding = (decoded.length == 2).then(|| self.missing_for_compressed(xlen, bits, decoded.row.opcode));
        let for_csr = || matches!(decoded.row.opcode, Opcode::Csr(_)).then(|| self.missing(of_csr(bits >> 20)));
        for_encoding.flatten().or_else(|| self.missing_for_row(decoded.row)).or_else(|| for_csr()?)
    }

    /// Gives an extension that a vector instruction needs for elements of `sew` bits, beyond what it always needs.
    pub fn missing_at_width(self, row: &Row, sew: u32) -> Option<Extension> {
        use VectorInteger::{Vmulh, Vmulhsu, Vmulhu, Vsmul};
        let only_converts = matches!(
            row.opcode,
            Opcode::Vector(Vector::Float(VectorFloat::Convert(
                VectorConversion::VfwcvtFF | VectorConversion::VfncvtFF
            )))
        );
        let of_operand = |(operand, kind)| match (kind, element_bits(operand, sew)?) {
            (LaneKind::Float, 16) => self.missing(if only_converts { Zvfhmin } else { Zvfh }),
            (LaneKind::Float, 64) => self.missing(Zve64d),
            (_, 64) => self.missing(Zve64x),
            _ => None,
        };
        let (form, lanes) = (row.form, row.lanes);
        let for_opcode = match (row.opcode, sew) {
            // The subsets for embedded processors leave out the upper half of a product of 64 bits.
            (Opcode::Vector(Vector::Integer(Vmulh | Vmulhu | Vmulhsu | Vsmul)), 64) => self.missing(V),
            (Opcode::Vector(Vector::Crypto(Crypto::Vsha2ch | Crypto::Vsha2cl | Crypto::Vsha2ms)), 64) => {
                self.missing(Zvknhb)
            }
            _ => None,
        };
        let operands = [(form.rd, lanes.rd), (form.rs1, lanes.rs1), (form.rs2, lanes.rs2)];
        for_opcode.or_else(|| operands.into_iter().find_map(of_operand))
    }

    fn missing(self, extension: Extension) -> Option<Extension> {
        (!self.has(extension)).then_some(extension)
    }

    /// Gives the first of two extensions that both provide an instruction, if the set has neither.
    fn missing_both(self, first: Extension, second: Extension) -> Option<Extension> {
        self.missing(second).and(self.missing(first))
    }

    /// Looks at the 16-bit encoding alone. The instruction that it expands to may need more.
    fn missing_for_compressed(self, xlen: Xlen, bits: u32, expansion: Opcode) -> Option<Extension> {
        let is_of_zcb = bits & 0xe003 == 0x8000 || bits & 0xfc43 == 0x9c41;
        let is_of_zcmop = bits & 0xf8ff == 0x6081;
        match expansion {
            Opcode::Load(Load::Fld) | Opcode::Store(Store::Fsd) => self.missing(D).or(self.missing(Zcd)),
            Opcode::Load(Load::Flw) | Opcode::Store(Store::Fsw) if xlen == Xlen::Rv32 => {
                self.missing(F).or(self.missing(Zcf))
            }
            // Zbkb has `zext.h` as a case of `pack`, but not its compressed form.
            Opcode::Integer(Integer::ZextH) => self.missing(Zcb).or(self.missing(Zbb)),
            _ if is_of_zcb => self.missing(Zcb),
            _ if is_of_zcmop => self.missing(Zcmop),
            _ => self.missing(Zca).map(|_| C),
        }
    }

    fn missing_for_row(self, row: &Row) -> Option<Extension> {
        match row.opcode {
            Opcode::Integer(opcode) => self.missing_for_integer(opcode),
            Opcode::Load(opcode) => match opcode {
                Load::Lb | Load::Lh | Load::Lw | Load::Ld | Load::Lbu | Load::Lhu | Load::Lwu => None,
                Load::Flh => self.missing_both(Zfhmin, Zfbfmin),
                Load::Flw => self.missing(F),
                Load::Fld => self.missing(D),
            },
            Opcode::Store(opcode) => match opcode {
                Store::Sb | Store::Sh | Store::Sw | Store::Sd => None,
                Store::Fsh => self.missing_both(Zfhmin, Zfbfmin),
                Store::Fsw => self.missing(F),
                Store::Fsd => self.missing(D),
                Store::CboZero => self.missing(Zicboz),
            },
            Opcode::Branch(_) | Opcode::Jal | Opcode::Jalr | Opcode::System(_) => None,
            Opcode::Atomic(opcode) => self.missing_for_atomic(opcode, row.form.bytes),
            Opcode::Fence(opcode) => match opcode {
                Fence::Fence => None,
                Fence::FenceI => self.missing(Zifencei),
                Fence::CboClean | Fence::CboFlush | Fence::CboInval => self.missing(Zicbom),
                Fence::WrsNto | Fence::WrsSto => self.missing(Zawrs),
            },
            Opcode::Csr(_) => self.missing(Zicsr),
            Opcode::Float(opcode, precision) => self.missing_for_float(opcode, precision),
            Opcode::Configure(_) => self.missing_vector_unit(),
            Opcode::Vector(opcode) => {
                let for_floats = self.missing(Zve32f).filter(|_| row.effects.uses_float_unit);
                self.missing_vector_unit().or(self.missing_for_vector(opcode)).or(for_floats)
            }
        }
    }

    /// Any of the Zve subsets would do, but V is the name that users know.
    fn missing_vector_unit(self) -> Option<Extension> {
        self.missing(Zve32x).map(|_| V)
    }

    fn missing_for_integer(self, opcode: Integer) -> Option<Extension> {
        use Integer::*;
        match opcode {
            Add | Sub | Sll | Slt | Sltu | Xor | Srl | Sra | Or | And | Lui | Auipc => None,
            Addi | Slti | Sltiu | Xori | Ori | Andi | Slli | Srli | Srai => None,
            Addw | Subw | Sllw | Srlw | Sraw | Addiw | Slliw | Srliw | Sraiw => None,
            Mul | Mulh | Mulhsu | Mulhu | Mulw => self.missing_both(M, Zmmul),
            Div | Divu | Rem | Remu | Divw | Divuw | Remw | Remuw => self.missing(M),
            CzeroEqz | CzeroNez => self.missing(Zicond),
            Mop => self.missing(Zimop),
            Sh1add | Sh2add | Sh3add | AddUw | Sh1addUw | Sh2addUw | Sh3addUw | SlliUw => self.missing(Zba),
            Min | Minu | Max | Maxu | Clz | Ctz | Cpop | Clzw | Ctzw | Cpopw | SextB | SextH | OrcB => {
                self.missing(Zbb)
            }
            Xnor | Orn | Andn | Rol | Ror | Rori | Rolw | Rorw | Roriw | Rev8 | ZextH => self.missing_both(Zbb, Zbkb),
            Clmul | Clmulh => self.missing_both(Zbc, Zbkc),
            Clmulr => self.missing(Zbc),
            Bclr | Bext | Binv | Bset | Bclri | Bexti | Binvi | Bseti => self.missing(Zbs),
            Pack | Packh | Packw | Brev8 | Zip | Unzip => self.missing(Zbkb),
            Xperm4 | Xperm8 => self.missing(Zbkx),
            Aes32dsi | Aes32dsmi | Aes64ds | Aes64dsm | Aes64im => self.missing(Zknd),
            Aes32esi | Aes32esmi | Aes64es | Aes64esm => self.missing(Zkne),
            Aes64ks1i | Aes64ks2 => self.missing_both(Zkne, Zknd),
            Sha256sig0 | Sha256sig1 | Sha256sum0 | Sha256sum1 | Sha512sig0 | Sha512sig1 | Sha512sum0 | Sha512sum1
            | Sha512sig0h | Sha512sig0l | Sha512sig1h | Sha512sig1l | Sha512sum0r | Sha512sum1r => self.missing(Zknh),
            Sm4ed | Sm4ks => self.missing(Zksed),
            Sm3p0 | Sm3p1 => self.missing(Zksh),
        }
    }

    fn missing_for_atomic(self, opcode: Atomic, bytes: u8) -> Option<Extension> {
        use Atomic::*;
        let for_size = self.missing(Zabha).filter(|_| bytes < 4);
        match opcode {
            Lr | Sc => self.missing_both(A, Zalrsc),
            Amoadd | Amoswap | Amoxor | Amoor | Amoand | Amomin | Amomax | Amominu | Amomaxu => {
                for_size.or(self.missing_both(A, Zaamo))
            }
            Amocas => self.missing(Zacas).or(for_size),
        }
    }

    fn missing_for_float(self, opcode: Float, precision: Precision) -> Option<Extension> {
        use Float::*;
        // Half precision can be moved and converted with less than it takes to compute in it.
        let with_half = |precision, half| match precision {
            Precision::Half => self.missing(half),
            Precision::Single => self.missing(F),
            Precision::Double => self.missing(D),
        };
        match opcode {
            Fmadd | Fmsub | Fnmsub | Fnmadd | Fadd | Fsub | Fmul | Fdiv | Fsqrt | Fmin | Fmax | Fsgnj | Fsgnjn
            | Fsgnjx | Fle | Flt | Feq | Fclass | FcvtToInteger(_) | FcvtFromInteger(_) => with_half(precision, Zfh),
            // Zvfh's instructions take half-precision scalars, so it has their constants too.
            Fli if precision == Precision::Half => self.missing(Zfa).or(self.missing_both(Zfh, Zvfh)),
            Fminm | Fmaxm | Fround | Froundnx | Fleq | Fltq | Fli | Fcvtmod | Fmvh | Fmvp => {
                self.missing(Zfa).or(with_half(precision, Zfh))
            }
            FmvToInteger | FmvFromInteger if precision == Precision::Half => self.missing_both(Zfhmin, Zfbfmin),
            FmvToInteger | FmvFromInteger => with_half(precision, Zfhmin),
            FcvtFromFloat(source) => with_half(precision, Zfhmin).or(with_half(source, Zfhmin)),
            FcvtToBf16 | FcvtFromBf16 => self.missing(Zfbfmin),
        }
    }

    /// Gives what a vector instruction needs besides a vector unit, and besides its floats.
    fn missing_for_vector(self, opcode: Vector) -> Option<Extension> {
        use Crypto::*;
        use VectorConversion::{Vfncvtbf16FF, Vfwcvtbf16FF};
        match opcode {
            Vector::Load(_) | Vector::Store(_) | Vector::Reduce(_) | Vector::Mask(_) | Vector::Permute(_) => None,
            Vector::Integer(opcode) => self.missing_for_vector_integer(opcode),
            Vector::Float(VectorFloat::Vfwmaccbf16) => self.missing(Zvfbfwma),
            Vector::Float(VectorFloat::Convert(Vfwcvtbf16FF | Vfncvtbf16FF)) => self.missing(Zvfbfmin),
            Vector::Float(_) => None,
            Vector::Crypto(Vaesdf | Vaesdm | Vaesef | Vaesem | Vaesz | Vaeskf1 | Vaeskf2) => self.missing(Zvkned),
            Vector::Crypto(Vghsh | Vgmul) => self.missing(Zvkg),
            Vector::Crypto(Vsha2ch | Vsha2cl | Vsha2ms) => self.missing_both(Zvknha, Zvknhb),
            Vector::Crypto(Vsm3c | Vsm3me) => self.missing(Zvksh),
            Vector::Crypto(Vsm4k | Vsm4r) => self.missing(Zvksed),
        }
    }

    fn missing_for_vector_integer(self, opcode: VectorInteger) -> Option<Extension> {
        use VectorInteger::*;
        match opcode {
            Vandn | Vbrev8 | Vrev8 | Vrol | Vror => self.missing(Zvkb),
            Vbrev | Vclz | Vctz | Vcpop | Vwsll => self.missing(Zvbb),
            Vclmul | Vclmulh => self.missing(Zvbc),
            Vadd | Vsub | Vrsub | Vminu | Vmin | Vmaxu | Vmax | Vand | Vor | Vxor | Vadc | Vmadc | Vsbc | Vmsbc => None,
            Vmerge | Vmv | Vmseq | Vmsne | Vmsltu | Vmslt | Vmsleu | Vmsle | Vmsgtu | Vmsgt | Vsll | Vsrl | Vsra => {
                None
            }
            Vsaddu | Vsadd | Vssubu | Vssub | Vsmul | Vssrl | Vssra | Vaaddu | Vaadd | Vasubu | Vasub => None,
            Vdivu | Vdiv | Vremu | Vrem | Vmulhu | Vmul | Vmulhsu | Vmulh | Vmadd | Vnmsub | Vmacc | Vnmsac => None,
            Vnsrl | Vnsra | Vnclipu | Vnclip | Vwaddu | Vwadd | Vwsubu | Vwsub | VwadduW | VwaddW | VwsubuW => None,
            VwsubW | Vwmulu | Vwmulsu | Vwmul | Vwmaccu | Vwmacc | Vwmaccus | Vwmaccsu => None,
            VzextVf2 | VsextVf2 | VzextVf4 | VsextVf4 | VzextVf8 | VsextVf8 => None,
        }
    }
}

/// Gives the extension that a CSR belongs to. Those of machine mode need only the instructions that access them.
fn of_csr(number: u32) -> Extension {
    match number {
        0x001..=0x003 => F,
        0x008..=0x00a | 0x00f | 0xc20..=0xc22 => Zve32x,
        0x015 => Zkr,
        0xc00..=0xc02 | 0xc80..=0xc82 => Zicntr,
        0xc03..=0xc1f | 0xc83..=0xc9f => Zihpm,
        _ => Zicsr,
    }
}

/// Gives the bits in an element of a vector instruction's operand, unless that is a mask, an integer or absent.
fn element_bits(operand: Operand, sew: u32) -> Option<u32> {
    match operand {
        Operand::None | Operand::X | Operand::Mask => None,
        Operand::F => Some(sew),
        Operand::Lanes(width) | Operand::First(width) | Operand::Whole(_, width) => Some(match width {
            Width::Scaled(by) => (sew << 3) >> (3 - by),
            Width::Fixed(size) => 8 << size,
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Isa, decode};

    fn missing(march: &str, bits: u32, sew: u32) -> Option<Extension> {
        let Isa { xlen, extensions, .. } = march.parse().unwrap();
        let decoded = decode(xlen, bits).unwrap();
        let at_width = || extensions.missing_at_width(decoded.row, sew).filter(|_| decoded.row.is_vector());
        extensions.missing_for(xlen, bits, &decoded).or_else(at_width)
    }

    #[test]
    fn a_scalar_instruction_names_what_is_missing() {
        for (march, bits, expected, text) in [
            ("rv64i_zmmul", 0x02c5_8533, None, "mul a0, a1, a2"),
            ("rv64i_zmmul", 0x02c5_c533, Some(M), "div a0, a1, a2"),
            ("rv64g", 0x0505, Some(C), "c.addi a0, 1"),
            ("rv64gc", 0x9d4d, Some(Zcb), "c.mul a0, a1"),
            ("rv64ic_zcb", 0x9d4d, Some(M), "c.mul a0, a1"),
            ("rv64gc", 0x6081, Some(Zcmop), "c.mop.1"),
            ("rv64g_zfhmin", 0x04c5_f553, Some(Zfh), "fadd.h fa0, fa1, fa2"),
            ("rv64gc", 0xc220_2573, Some(Zve32x), "csrr a0, vlenb"),
        ] {
            assert_eq!(missing(march, bits, 8), expected, "{text} on {march}");
        }
    }

    #[test]
    fn a_vector_instruction_may_need_more_at_some_widths() {
        const VFADD: u32 = 0x0221_90d7;
        const VFWCVT_F_F: u32 = 0x4a46_1157;
        const VMULH: u32 = 0x9e21_a0d7;
        let by_width = |march, bits| [16, 32, 64].map(|sew| missing(march, bits, sew));
        assert_eq!(by_width("rv64gc", VFADD), [Some(V); 3]);
        assert_eq!(by_width("rv64gc_zve64x", VFADD), [Some(Zve32f); 3]);
        assert_eq!(by_width("rv64gc_zve64f_zvfhmin", VFADD), [Some(Zvfh), None, Some(Zve64d)]);
        assert_eq!(by_width("rv64gc_zve64f_zvfhmin", VFWCVT_F_F)[..2], [None, Some(Zve64d)]);
        assert_eq!(by_width("rv64gc_zve64d", VMULH), [None, None, Some(V)]);
    }
}
