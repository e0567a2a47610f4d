//! What each instruction does, as a type.
//!
//! The opcodes are grouped into families, so that a consumer can match one family exhaustively. A new instruction then
//! fails to compile until every such consumer has handled it. A variant with no comment is the specification's mnemonic
//! without its dots, and without any suffix that the row's [`Form`](crate::Form) already tells.

use crate::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Integer(Integer),
    Load(Load),
    Store(Store),
    Branch(Branch),
    Jal,
    Jalr,
    Atomic(Atomic),
    Fence(Fence),
    System(System),
    Csr(Csr),
    /// The precision is the one in the `fmt` field. For a conversion between floats, that is the result's.
    Float(Float, Precision),
    Configure(Configure),
    Vector(Vector),
}

/// The instructions that compute an integer register from integer registers and immediates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Integer {
    // I, M and Zicond.
    Add, Sub, Sll, Slt, Sltu, Xor, Srl, Sra, Or, And, Mul, Mulh, Mulhsu, Mulhu, Div, Divu, Rem, Remu, CzeroEqz,
    CzeroNez, Addi, Slti, Sltiu, Xori, Ori, Andi, Slli, Srli, Srai, Lui, Auipc,
    /// The may-be-operations of Zimop, which write zero unless another extension gives them a meaning.
    Mop,
    // Zba, Zbb, Zbc and Zbs.
    Sh1add, Sh2add, Sh3add, Xnor, Orn, Andn, Min, Minu, Max, Maxu, Rol, Ror, Clmul, Clmulr, Clmulh, Bclr, Bext, Binv,
    Bset, Rori, Bclri, Bexti, Binvi, Bseti, Clz, Ctz, Cpop, SextB, SextH, ZextH, OrcB, Rev8,
    // RV64 alone.
    Addw, Subw, Sllw, Srlw, Sraw, Mulw, Divw, Divuw, Remw, Remuw, AddUw, Sh1addUw, Sh2addUw, Sh3addUw, Rolw, Rorw,
    Addiw, Slliw, Srliw, Sraiw, Roriw, SlliUw, Clzw, Ctzw, Cpopw,
    // Zbkb and Zbkx, apart from what Zbb has too.
    Pack, Packh, Packw, Brev8, Zip, Unzip, Xperm4, Xperm8,
    // Zknd and Zkne.
    Aes32dsi, Aes32dsmi, Aes32esi, Aes32esmi, Aes64ds, Aes64dsm, Aes64es, Aes64esm, Aes64im, Aes64ks1i, Aes64ks2,
    // Zknh.
    Sha256sig0, Sha256sig1, Sha256sum0, Sha256sum1, Sha512sig0, Sha512sig1, Sha512sum0, Sha512sum1, Sha512sig0h,
    Sha512sig0l, Sha512sig1h, Sha512sig1l, Sha512sum0r, Sha512sum1r,
    // Zksed and Zksh.
    Sm4ed, Sm4ks, Sm3p0, Sm3p1,
}

/// The scalar loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Load {
    Lb, Lh, Lw, Ld, Lbu, Lhu, Lwu, Flh, Flw, Fld,
}

/// The scalar stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Store {
    Sb, Sh, Sw, Sd, Fsh, Fsw, Fsd,
    /// `cbo.zero` stores zeros to a whole cache block.
    CboZero,
}

/// The conditional branches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Branch {
    Beq, Bne, Blt, Bge, Bltu, Bgeu,
}

/// Load-reserved, store-conditional and the atomic memory operations, at any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Atomic {
    Lr, Sc, Amoadd, Amoswap, Amoxor, Amoor, Amoand, Amomin, Amomax, Amominu, Amomaxu,
    /// Compares memory with `rd`, and stores `rs2` if they are equal. At twice XLEN, each names a pair of registers.
    Amocas,
}

/// The instructions that change no register and no byte of memory: the fences, the management of cache blocks, and the
/// waits on a reservation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Fence {
    Fence, FenceI, CboClean, CboFlush, CboInval, WrsNto, WrsSto,
}

/// The instructions that the execution environment serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum System {
    Ecall, Ebreak, Mret, Wfi,
}

/// The instructions that read and write control and status registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Csr {
    Csrrw, Csrrs, Csrrc, Csrrwi, Csrrsi, Csrrci,
}

/// The scalar floating-point instructions, other than loads and stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Float {
    Fmadd, Fmsub, Fnmsub, Fnmadd, Fadd, Fsub, Fmul, Fdiv, Fsqrt, Fmin, Fmax, Fminm, Fmaxm, Fsgnj, Fsgnjn, Fsgnjx,
    Fround, Froundnx, Fle, Flt, Feq, Fleq, Fltq, Fclass, Fli, Fcvtmod, Fmvh, Fmvp,
    /// `fmv.x.w` and its like copy a float's bits to an integer register.
    FmvToInteger,
    /// `fmv.w.x` and its like copy an integer register's bits to a float.
    FmvFromInteger,
    /// `fcvt.d.s` and its like convert a float that has this precision.
    FcvtFromFloat(Precision),
    FcvtToInteger(IntegerType),
    FcvtFromInteger(IntegerType),
    FcvtToBf16,
    FcvtFromBf16,
}

/// The IEEE 754 formats that scalar instructions compute in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Precision {
    Half, Single, Double,
}

impl Precision {
    pub const fn format(self) -> Format {
        match self {
            Self::Half => Format::HALF,
            Self::Single => Format::SINGLE,
            Self::Double => Format::DOUBLE,
        }
    }
}

/// The integer side of a conversion. Mnemonics spell these `w`, `wu`, `l` and `lu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum IntegerType {
    I32, U32, I64, U64,
}

/// The instructions that set `vl` and `vtype`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Configure {
    Vsetvli, Vsetivli, Vsetvl,
}

/// The instructions that work on vector registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vector {
    Load(Addressing),
    Store(Addressing),
    Integer(VectorInteger),
    Float(VectorFloat),
    Reduce(Reduce),
    Mask(Mask),
    Permute(Permute),
    Crypto(Crypto),
}

/// How a vector load or store finds its elements. The first five kinds also have segment forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Addressing {
    UnitStride,
    /// A unit-stride load that shortens `vl` instead of faulting, at any element but the first.
    FaultOnlyFirst,
    Strided,
    IndexedUnordered,
    IndexedOrdered,
    /// The access moves whole registers, whatever `vl` and `vtype` are.
    WholeRegisters,
    /// The access moves the bytes that hold `vl` mask bits.
    Mask,
}

/// The lane-wise integer and fixed-point instructions. A final `W` marks the `.wv` and `.wx` forms of a widening
/// instruction, whose first operand is already wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum VectorInteger {
    Vadd, Vsub, Vrsub, Vminu, Vmin, Vmaxu, Vmax, Vandn, Vand, Vor, Vxor, Vadc, Vmadc, Vsbc, Vmsbc, Vror, Vrol, Vmerge,
    Vmv, Vmseq, Vmsne, Vmsltu, Vmslt, Vmsleu, Vmsle, Vmsgtu, Vmsgt, Vsaddu, Vsadd, Vssubu, Vssub, Vsll, Vsmul, Vsrl,
    Vsra, Vssrl, Vssra, Vaaddu, Vaadd, Vasubu, Vasub, Vbrev8, Vrev8, Vbrev, Vclz, Vctz, Vcpop, Vdivu, Vdiv, Vremu, Vrem,
    Vmulhu, Vmul, Vmulhsu, Vmulh, Vmadd, Vnmsub, Vmacc, Vnmsac, Vnsrl, Vnsra, Vnclipu, Vnclip, Vwsll, Vwaddu, Vwadd,
    Vwsubu, Vwsub, VwadduW, VwaddW, VwsubuW, VwsubW, Vwmulu, Vwmulsu, Vwmul, Vwmaccu, Vwmacc, Vwmaccus, Vwmaccsu,
    VzextVf2, VsextVf2, VzextVf4, VsextVf4, VzextVf8, VsextVf8, Vclmul, Vclmulh,
}

/// The lane-wise floating-point instructions. A final `W` marks the `.wv` and `.wf` forms of a widening instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum VectorFloat {
    Vfadd, Vfsub, Vfmin, Vfmax, Vfsqrt, Vmfeq, Vmfle, Vmflt, Vmfne, Vmfgt, Vmfge, Vfdiv, Vfrdiv, Vfmul, Vfrsub, Vfmadd,
    Vfnmadd, Vfmsub, Vfnmsub, Vfmacc, Vfnmacc, Vfmsac, Vfnmsac, Vfsgnj, Vfsgnjn, Vfsgnjx, Vfmerge, Vfmv, Vfrsqrt7,
    Vfrec7, Vfclass, Vfwadd, Vfwsub, VfwaddW, VfwsubW, Vfwmul, Vfwmacc, Vfwnmacc, Vfwmsac, Vfwnmsac, Vfwmaccbf16,
    Convert(VectorConversion),
}

/// The lane-wise conversions to and from floats. As in the mnemonic, the result comes before the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum VectorConversion {
    VfcvtXuF, VfcvtXF, VfcvtFXu, VfcvtFX, VfcvtRtzXuF, VfcvtRtzXF, VfwcvtXuF, VfwcvtXF, VfwcvtFF, VfwcvtRtzXuF,
    VfwcvtRtzXF, VfncvtFXu, VfncvtFX, VfncvtFF, VfwcvtFXu, VfwcvtFX, VfncvtXuF, VfncvtXF, VfncvtRtzXuF, VfncvtRtzXF,
    VfncvtRodFF, Vfwcvtbf16FF, Vfncvtbf16FF,
}

/// The reductions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Reduce {
    Vredsum, Vredand, Vredor, Vredxor, Vredminu, Vredmin, Vredmaxu, Vredmax, Vwredsumu, Vwredsum,
    Vfredusum, Vfredosum, Vfredmin, Vfredmax, Vfwredusum, Vfwredosum,
}

impl Reduce {
    pub fn is_float(self) -> bool {
        use Reduce::*;
        match self {
            Vredsum | Vredand | Vredor | Vredxor | Vredminu | Vredmin | Vredmaxu | Vredmax => false,
            Vwredsumu | Vwredsum => false,
            Vfredusum | Vfredosum | Vfredmin | Vfredmax | Vfwredusum | Vfwredosum => true,
        }
    }
}

/// The instructions of the specification's chapter on masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Mask {
    Vmandn, Vmand, Vmor, Vmxor, Vmorn, Vmnand, Vmnor, Vmxnor, Vcpop, Vfirst, Vmsbf, Vmsof, Vmsif, Viota, Vid,
}

/// The instructions that move elements without changing them. A float form shares the opcode of its integer form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Permute {
    Vslideup, Vslidedown, Vslide1up, Vslide1down, Vrgather, Vrgatherei16, Vcompress,
    /// `vmv.x.s` and `vfmv.f.s` copy element 0 to a scalar register.
    VmvToScalar,
    /// `vmv.s.x` and `vfmv.s.f` copy a scalar register to element 0.
    VmvFromScalar,
    /// `vmv1r.v` and its like copy whole registers.
    VmvWhole,
}

/// The cryptographic instructions that work on element groups. A `.vs` form shares the opcode of its `.vv` form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Crypto {
    Vaesdf, Vaesdm, Vaesef, Vaesem, Vaesz, Vaeskf1, Vaeskf2, Vghsh, Vgmul, Vsha2ch, Vsha2cl, Vsha2ms, Vsm3c, Vsm3me,
    Vsm4k, Vsm4r,
}

/// Lets a row name its opcode by the innermost variant alone.
macro_rules! convert {
    ($outer:ident: $($variant:ident($inner:ident)),*) => {$(
        impl From<$inner> for $outer {
            fn from(inner: $inner) -> Self {
                Self::$variant(inner)
            }
        }
    )*};
}
convert!(Opcode: Integer(Integer), Load(Load), Store(Store), Branch(Branch), Atomic(Atomic), Fence(Fence));
convert!(Opcode: System(System), Csr(Csr), Configure(Configure), Vector(Vector));
convert!(Vector: Integer(VectorInteger), Float(VectorFloat), Permute(Permute));

impl Opcode {
    /// Says whether the instruction is an integer division or remainder, on scalars or on lanes.
    #[inline]
    pub fn divides_integers(self) -> bool {
        use Integer::{Div, Divu, Divuw, Divw, Rem, Remu, Remuw, Remw};
        use VectorInteger::{Vdiv, Vdivu, Vrem, Vremu};
        matches!(
            self,
            Self::Integer(Div | Divu | Divw | Divuw | Rem | Remu | Remw | Remuw)
                | Self::Vector(Vector::Integer(Vdiv | Vdivu | Vrem | Vremu))
        )
    }
}
