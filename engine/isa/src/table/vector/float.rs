//! The lane-wise floating-point rows. [`super::family`] explains the columns.

use super::family::element::*;
use super::family::suffix::{self, VF, VFM, VV, WV};
use super::family::{Space, declare_families, declare_unary};
use crate::Flow::{Accumulate, Bitwise, Compare, Copy, Float, Merge};
use crate::Row;
use crate::opcode::VectorConversion::*;
use crate::opcode::VectorFloat::*;

#[rustfmt::skip]
pub(super) fn declare(rows: &mut Vec<Row>) {
    declare_families(rows, Space::Opf, &[
        (Vfadd, "vfadd", 0x00, &[VV, VF], Float, [F, F, F]),
        (Vfsub, "vfsub", 0x02, &[VV, VF], Float, [F, F, F]),
        (Vfmin, "vfmin", 0x04, &[VV, VF], Float, [F, F, F]),
        (Vfmax, "vfmax", 0x06, &[VV, VF], Float, [F, F, F]),
        (Vmfeq, "vmfeq", 0x18, &[VV, VF], Compare, [F, F, BIT]),
        (Vmfle, "vmfle", 0x19, &[VV, VF], Compare, [F, F, BIT]),
        (Vmflt, "vmflt", 0x1b, &[VV, VF], Compare, [F, F, BIT]),
        (Vmfne, "vmfne", 0x1c, &[VV, VF], Compare, [F, F, BIT]),
        (Vmfgt, "vmfgt", 0x1d, &[VF], Compare, [F, F, BIT]),
        (Vmfge, "vmfge", 0x1f, &[VF], Compare, [F, F, BIT]),
        (Vfdiv, "vfdiv", 0x20, &[VV, VF], Float, [F, F, F]),
        (Vfrdiv, "vfrdiv", 0x21, &[VF], Float, [F, F, F]),
        (Vfmul, "vfmul", 0x24, &[VV, VF], Float, [F, F, F]),
        (Vfrsub, "vfrsub", 0x27, &[VF], Float, [F, F, F]),
        (Vfmadd, "vfmadd", 0x28, &[VV, VF], Accumulate, [F, F, F]),
        (Vfnmadd, "vfnmadd", 0x29, &[VV, VF], Accumulate, [F, F, F]),
        (Vfmsub, "vfmsub", 0x2a, &[VV, VF], Accumulate, [F, F, F]),
        (Vfnmsub, "vfnmsub", 0x2b, &[VV, VF], Accumulate, [F, F, F]),
        (Vfmacc, "vfmacc", 0x2c, &[VV, VF], Accumulate, [F, F, F]),
        (Vfnmacc, "vfnmacc", 0x2d, &[VV, VF], Accumulate, [F, F, F]),
        (Vfmsac, "vfmsac", 0x2e, &[VV, VF], Accumulate, [F, F, F]),
        (Vfnmsac, "vfnmsac", 0x2f, &[VV, VF], Accumulate, [F, F, F]),
        (Vfsgnj, "vfsgnj", 0x08, &[VV, VF], Bitwise, [F, F, F]),
        (Vfsgnjn, "vfsgnjn", 0x09, &[VV, VF], Bitwise, [F, F, F]),
        (Vfsgnjx, "vfsgnjx", 0x0a, &[VV, VF], Bitwise, [F, F, F]),
        (Vfmerge, "vfmerge", 0x17, &[VFM], Merge, [F, F, F]),
        (Vfmv, "vfmv.v", 0x17, &[suffix::F], Copy, [NO, F, F]),
        (Vfwadd, "vfwadd", 0x30, &[VV, VF], Float, [F, F, WF]),
        (Vfwsub, "vfwsub", 0x32, &[VV, VF], Float, [F, F, WF]),
        (VfwaddW, "vfwadd", 0x34, &[WV, suffix::WF], Float, [WF, F, WF]),
        (VfwsubW, "vfwsub", 0x36, &[WV, suffix::WF], Float, [WF, F, WF]),
        (Vfwmul, "vfwmul", 0x38, &[VV, VF], Float, [F, F, WF]),
        (Vfwmacc, "vfwmacc", 0x3c, &[VV, VF], Accumulate, [F, F, WF]),
        (Vfwnmacc, "vfwnmacc", 0x3d, &[VV, VF], Accumulate, [F, F, WF]),
        (Vfwmsac, "vfwmsac", 0x3e, &[VV, VF], Accumulate, [F, F, WF]),
        (Vfwnmsac, "vfwnmsac", 0x3f, &[VV, VF], Accumulate, [F, F, WF]),
        (Vfwmaccbf16, "vfwmaccbf16", 0x3b, &[VV, VF], Accumulate, [B, B, WF]),
    ]);
    declare_unary(rows, Space::Opf, &[
        (Vfsqrt, "vfsqrt.v", 0x13, 0x00, Float, [F, F]),
        (Vfrsqrt7, "vfrsqrt7.v", 0x13, 0x04, Float, [F, F]),
        (Vfrec7, "vfrec7.v", 0x13, 0x05, Float, [F, F]),
        (Vfclass, "vfclass.v", 0x13, 0x10, Compare, [F, U]),
        (Convert(VfcvtXuF), "vfcvt.xu.f.v", 0x12, 0x00, Float, [F, U]),
        (Convert(VfcvtXF), "vfcvt.x.f.v", 0x12, 0x01, Float, [F, S]),
        (Convert(VfcvtFXu), "vfcvt.f.xu.v", 0x12, 0x02, Float, [U, F]),
        (Convert(VfcvtFX), "vfcvt.f.x.v", 0x12, 0x03, Float, [S, F]),
        (Convert(VfcvtRtzXuF), "vfcvt.rtz.xu.f.v", 0x12, 0x06, Float, [F, U]),
        (Convert(VfcvtRtzXF), "vfcvt.rtz.x.f.v", 0x12, 0x07, Float, [F, S]),
        (Convert(VfwcvtXuF), "vfwcvt.xu.f.v", 0x12, 0x08, Float, [F, WU]),
        (Convert(VfwcvtXF), "vfwcvt.x.f.v", 0x12, 0x09, Float, [F, WS]),
        (Convert(VfwcvtFF), "vfwcvt.f.f.v", 0x12, 0x0c, Float, [F, WF]),
        (Convert(VfwcvtRtzXuF), "vfwcvt.rtz.xu.f.v", 0x12, 0x0e, Float, [F, WU]),
        (Convert(VfwcvtRtzXF), "vfwcvt.rtz.x.f.v", 0x12, 0x0f, Float, [F, WS]),
        (Convert(VfncvtFXu), "vfncvt.f.xu.w", 0x12, 0x12, Float, [WU, F]),
        (Convert(VfncvtFX), "vfncvt.f.x.w", 0x12, 0x13, Float, [WS, F]),
        (Convert(VfncvtFF), "vfncvt.f.f.w", 0x12, 0x14, Float, [WF, F]),
        (Convert(VfwcvtFXu), "vfwcvt.f.xu.v", 0x12, 0x0a, Float, [U, WF]),
        (Convert(VfwcvtFX), "vfwcvt.f.x.v", 0x12, 0x0b, Float, [S, WF]),
        (Convert(VfncvtXuF), "vfncvt.xu.f.w", 0x12, 0x10, Float, [WF, U]),
        (Convert(VfncvtXF), "vfncvt.x.f.w", 0x12, 0x11, Float, [WF, S]),
        (Convert(VfncvtRtzXuF), "vfncvt.rtz.xu.f.w", 0x12, 0x16, Float, [WF, U]),
        (Convert(VfncvtRtzXF), "vfncvt.rtz.x.f.w", 0x12, 0x17, Float, [WF, S]),
        (Convert(VfncvtRodFF), "vfncvt.rod.f.f.w", 0x12, 0x15, Float, [WF, F]),
        (Convert(Vfwcvtbf16FF), "vfwcvtbf16.f.f.v", 0x12, 0x0d, Float, [B, WF]),
        (Convert(Vfncvtbf16FF), "vfncvtbf16.f.f.w", 0x12, 0x1d, Float, [WF, B]),
    ]);
}
