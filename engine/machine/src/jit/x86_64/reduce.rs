//! Unmasked reductions of floats. Sums go a lane at a time and in order. With a NaN, the handler starts again.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::Emitter;
use super::lanes::{A, Chunk, T};
use crate::interpreter::Op;

/// The instruction for lanes of so many bytes.
macro_rules! sized {
    ($e:ident, $bytes:ident, $single:ident / $double:ident $($operands:tt)*) => {
        if $bytes == 4 { emit!($e; $single $($operands)*) } else { emit!($e; $double $($operands)*) }
    };
}

pub(super) fn is_inlined(op: &Op, bytes: usize) -> bool {
    op.row.name.starts_with("vfred") && !op.masked && bytes >= 4
}

impl Emitter<'_> {
    /// The extreme of `A`'s first lane and of `edx` lanes from `rcx`, which fill whole chunks. It is then compared
    /// with zero, whose sign may be wrong.
    fn extreme_of_chunks(&mut self, is_max: bool, bytes: usize, doubt: DynamicLabel) {
        let chunk = Chunk { bytes, span: 32 };
        let combine = |e: &mut Self| match is_max {
            true => sized!(e, bytes, vmaxps / vmaxpd Ry(A), Ry(A), Ry(T)),
            false => sized!(e, bytes, vminps / vminpd Ry(A), Ry(A), Ry(T)),
        };
        self.spread(A, bytes);
        emit!(self; chunk:; vmovdqu Ry(T), YWORD [rcx]);
        self.doubt_nans(chunk, &[A, T], doubt);
        combine(self);
        emit!(self; add rcx, 32; sub edx, chunk.lanes(); jnz <chunk; vpermq Ry(T), Ry(A), 0x4e);
        combine(self);
        for order in [0x4e, 0xb1u8].into_iter().take(8 / bytes) {
            emit!(self; vpshufd Ry(T), Ry(A), order as i8);
            combine(self);
        }
        emit!(self; vpxor Rx(T), Rx(T), Rx(T));
        sized!(self, bytes, vucomiss / vucomisd Rx(A), Rx(T));
    }

    pub(super) fn reduce(&mut self, op: &Op, bytes: usize, vlmax: usize, [doubt, done]: [DynamicLabel; 2]) {
        let [result, start, lanes] = [op.rd, op.rs1, op.rs2].map(|register| self.core.v.offset(register) as i32);
        emit!(self; mov edx, [rbx + field!(v.vl)]; test edx, edx; jz =>done; mov rax, [rbp + context!(vectors)]; lea rcx, [rax + lanes]);
        sized!(self, bytes, vmovss / vmovsd xmm0, [rax + start]);
        let found = self.label();
        if !op.row.name.contains("sum") && vlmax * bytes >= 32 {
            emit!(self; test edx, (32 / bytes) as i32 - 1; jnz >again);
            self.extreme_of_chunks(op.row.name == "vfredmax.vs", bytes, doubt);
            emit!(self; jne =>found; mov edx, [rbx + field!(v.vl)]; lea rcx, [rax + lanes]);
            sized!(self, bytes, vmovss / vmovsd xmm0, [rax + start]);
        }
        emit!(self; again:);
        sized!(self, bytes, vmovss / vmovsd xmm1, [rcx]);
        match op.row.name.as_str() {
            "vfredosum.vs" | "vfredusum.vs" => sized!(self, bytes, vaddss / vaddsd xmm0, xmm0, xmm1),
            name => {
                // A new extreme is rare. Equal numbers differ at most in the sign of a zero.
                let (is_max, next) = (name == "vfredmax.vs", self.label());
                let other = self.detour(move |e| {
                    emit!(e; jp =>doubt; je >equal; vmovaps xmm0, xmm1; jmp =>next; equal:);
                    if is_max {
                        emit!(e; vandps xmm0, xmm0, xmm1)
                    } else {
                        emit!(e; vorps xmm0, xmm0, xmm1)
                    }
                    emit!(e; jmp =>next);
                });
                sized!(self, bytes, vucomiss / vucomisd Rx(u8::from(!is_max)), Rx(u8::from(is_max)));
                emit!(self; jbe =>other; =>next);
            }
        }
        emit!(self; add rcx, bytes as i32; dec edx; jnz <again);
        sized!(self, bytes, vucomiss / vucomisd xmm0, xmm0);
        emit!(self; jp =>doubt; =>found);
        sized!(self, bytes, vmovss / vmovsd[rax + result], xmm0);
        emit!(self; =>done);
    }
}
