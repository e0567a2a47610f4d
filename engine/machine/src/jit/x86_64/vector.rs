//! Vector instructions, each made for one `vtype`: the one that its block sets, or else the one that it last ran with.

use std::mem::offset_of;
use std::rc::Rc;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::lanes::{Chunk, Lanes, Length, SCALAR, Work};
use super::{Emitter, Inliner, RAX, RCX, RDI, formulas, reduce};
use crate::Agnostic;
use crate::hart::DISCARD;
use crate::interpreter::vector::{Group, Plan, VectorShape, Vtype, Written};
use crate::interpreter::{Flow, Op, Operand, Width};

const WHOLE: i32 = 8;

/// Emits an instruction's own work, given the label that leaves it to the interpreter.
type Body<'a> = Box<dyn FnOnce(&mut Emitter<'a>, DynamicLabel) + 'a>;

/// How the operands of a row that changes their width are extended: `vs2`, and the other.
fn signs(name: &str) -> [bool; 2] {
    match name {
        "vwmulsu" | "vwmaccus" => [true, false],
        "vwmaccsu" => [false, true],
        _ => [!name.ends_with('u') && name != "vzext"; 2],
    }
}

fn written(register: u8) -> i32 {
    field!(v.written) + i32::from(register) * size_of::<Written>() as i32
}

impl<'a> Emitter<'a> {
    pub(super) fn configuration(&self, op: &Op) -> Option<Inliner<'a>> {
        let vtype = match op.row.name.as_str() {
            "vsetvli" => Vtype::new((op.word >> 20).into()),
            "vsetivli" => Vtype::new((op.word >> 20 & 0x3ff).into()),
            _ => Vtype::ILLEGAL,
        };
        let needs_interpreter = self.core.v.smallest_vl || self.core.v.vl_choice.is_some();
        (vtype != Vtype::ILLEGAL && !needs_interpreter).then_some(Box::new(move |e, op| {
            let vlmax = vtype.vlmax(e.core.v.vlenb) as u64;
            e.load_constant(RAX, if op.row.name == "vsetivli" { op.immediate().min(vlmax) } else { vlmax });
            match (op.rs1, op.rd) {
                _ if op.row.name == "vsetivli" => {}
                (0, DISCARD) => emit!(e; cmp rax, [rbx + field!(v.vl)]; cmova rax, [rbx + field!(v.vl)]),
                (0, _) => {}
                _ => {
                    let request = e.read_x(op.rs1, RCX);
                    emit!(e; cmp rax, Rq(request); cmova rax, Rq(request));
                }
            }
            emit!(e; mov [rbx + field!(v.vl)], rax; mov WORD [rbx + field!(v.vtype)], vtype.code() as i16);
            if !std::mem::replace(&mut e.facts.starts_at_zero, true) {
                emit!(e; mov QWORD [rbx + field!(v.vstart)], 0);
            }
            let vl = match (op.rs1, op.rd) {
                _ if op.row.name == "vsetivli" => Some(op.immediate() as usize),
                (0, DISCARD) => e.facts.vl,
                (0, _) => Some(usize::MAX),
                _ => None,
            };
            (e.facts.vtype, e.facts.vl) = (Some(vtype), vl.map(|vl| vl.min(vlmax as usize)));
            e.write_x(op.rd, RAX);
        }))
    }

    pub(super) fn vector(&self, op: &'a Op) -> Option<Inliner<'a>> {
        self.core.host.0.filter(|_| self.core.v.agnostic == Agnostic::Keep)?;
        let vtype = self.facts.vtype.or(op.plan.get().vtype()).unwrap_or(self.core.v.vtype);
        let shape = Plan::new(op, vtype, self.core.v.vlenb).ok().filter(|_| vtype != Vtype::ILLEGAL)?.shape;
        let (form, name) = (&op.row.form, op.row.name.as_str());
        let inline: Body<'a> = match (op.row.flow, form.rd) {
            (Flow::Load | Flow::Store, _) => {
                let is_contiguous =
                    form.rs2 == Operand::None && form.fields == 1 && matches!(i32::from(op.rs2), 0 | WHOLE);
                let work = is_contiguous.then(|| self.moving(op, vtype))??;
                Box::new(move |e, _| e.move_memory(op, e.with_known_length(work)))
            }
            (Flow::Copy, Operand::Whole(..)) => {
                let work = self.moving(op, vtype)?;
                Box::new(move |e, _| e.move_registers(op, work))
            }
            (Flow::Copy, Operand::X | Operand::F | Operand::First(_)) => {
                let bytes = 1 << vtype.sew();
                (bytes >= 4 || !name.starts_with("vf"))
                    .then_some(Box::new(move |e: &mut Self, declined| e.move_first(op, bytes, declined)))?
            }
            (Flow::Reduce, _) if reduce::is_inlined(op, 1 << vtype.sew()) => Box::new(move |e, _| {
                let labels = e.by_handler(op, false);
                e.reduce(op, 1 << vtype.sew(), vtype.vlmax(e.core.v.vlenb), labels);
            }),
            _ => {
                let (work, sew) = (self.computing(op, vtype)?, 1 << vtype.sew());
                Box::new(move |e, declined| e.compute_lanes(op, e.with_known_length(work), sew, declined))
            }
        };
        Some(Box::new(move |e, op| {
            let declined = e.declined(op);
            let needs_vtype = !matches!(op.row.form.rd, Operand::Whole(_, Width::Fixed(_)));
            if needs_vtype && e.facts.vtype.replace(vtype).is_none() {
                emit!(e; cmp WORD [rbx + field!(v.vtype)], vtype.code() as i16; jne =>declined);
            }
            if !std::mem::replace(&mut e.facts.starts_at_zero, true) {
                emit!(e; cmp QWORD [rbx + field!(v.vstart)], 0; jne =>declined);
            }
            if op.row.name.starts_with("vf") || op.row.name.starts_with("vmf") {
                e.need_nearest(declined);
            }
            e.note_shape(op, shape);
            inline(e, declined);
            e.forget_places();
        }))
    }

    /// What the interpreter notes again if the instruction is declined after this.
    fn note_shape(&mut self, op: &Op, shape: VectorShape) {
        if shape != VectorShape::NONE {
            let (at, ahead) = (written(op.rd), self.later(op).len() as i32 + 1);
            emit!(self; mov rax, [rbp + context!(end)]; sub rax, r12; sub rax, ahead; mov [rbx + at + offset_of!(Written, time) as i32], rax
                      ; mov rax, QWORD shape.bits() as i64; mov [rbx + at + offset_of!(Written, shape) as i32], rax);
        }
    }

    fn lanes_of(&self, operand: Operand, register: u8, vtype: Vtype) -> Option<Lanes> {
        let Group { eew, .. } = Group::of(operand, register, 1, vtype)?;
        let offset = self.core.v.offset(register) as i32;
        Some(Lanes { base: RAX, offset, bytes: if eew < 0 { 0 } else { 1 << eew }, is_signed: false })
    }

    fn chunk(bytes: usize, lanes: usize) -> Chunk {
        Chunk { bytes, span: if bytes * lanes > 16 { 32 } else { 16 } }
    }

    /// For use once the handlers before it have been called, since they may change `vl`.
    fn with_known_length(&self, work: Work) -> Work {
        match (work.length, self.facts.vl) {
            (Length::UpTo(_), Some(vl)) => Work { length: Length::Known(vl as i32), ..work },
            _ => work,
        }
    }

    /// A load, a store or a move of whole registers.
    fn moving(&self, op: &Op, vtype: Vtype) -> Option<Work> {
        let data = self.lanes_of(op.row.form.rd, op.rd, vtype)?;
        let other = self.lanes_of(op.row.form.rs2, op.rs2, vtype).unwrap_or(Lanes { base: RDI, offset: 0, ..data });
        let (from, result) = if op.row.flow == Flow::Store { (data, other) } else { (other, data) };
        let (lanes, length): (_, fn(_) -> _) = match op.row.form.rd {
            Operand::Whole(registers, _) => (usize::from(registers) * self.core.v.vlenb / data.bytes, Length::Known),
            _ => (vtype.vlmax(self.core.v.vlenb), Length::UpTo),
        };
        Some(Work {
            chunk: Self::chunk(data.bytes, lanes),
            length: length(lanes as i32),
            sources: [Some(from), None, None],
            has_scalar: false,
            result,
            is_float: false,
            doubts_nans: false,
            formula: Rc::new(|_, _, _| ()),
        })
    }

    fn computing(&self, op: &Op, vtype: Vtype) -> Option<Work> {
        let (form, name) = (&op.row.form, op.row.name.rsplit_once('.')?.0);
        let result = self.lanes_of(form.rd, op.rd, vtype)?;
        let signed =
            |lanes: Option<Lanes>, index: usize| lanes.map(|lanes| Lanes { is_signed: signs(name)[index], ..lanes });
        let sources = [
            signed(self.lanes_of(form.rs2, op.rs2, vtype), 0),
            signed(self.lanes_of(form.rs1, op.rs1, vtype), 1),
            (op.row.flow == Flow::Accumulate).then_some(result),
        ];
        let bytes = sources.iter().flatten().map(|lanes| lanes.bytes).fold(result.bytes, usize::max);
        let (has_scalar, is_float) = (op.word >> 12 & 7 > 2, op.row.floats != Default::default());
        let (arithmetic, vlmax) = (formulas::arithmetic(name, bytes), vtype.vlmax(self.core.v.vlenb));
        let formula = match () {
            () if bytes == 0 || form.rs1 == Operand::F && bytes < 4 => None,
            () if is_float => arithmetic.clone().or_else(|| formulas::float(name, bytes)),
            () => formulas::integer(name, bytes, has_scalar),
        };
        Some(Work {
            chunk: Self::chunk(bytes, vlmax),
            length: Length::UpTo(vlmax as i32),
            sources,
            has_scalar,
            result,
            is_float,
            doubts_nans: arithmetic.is_some(),
            formula: formula?,
        })
    }

    /// A way to the instruction's handler, from its start or from the lane in `ecx`, and the label where that comes back.
    fn by_handler(&mut self, op: &'a Op, from_lane: bool) -> [DynamicLabel; 2] {
        let done = self.label();
        let start = self.detour(move |e| {
            if from_lane {
                emit!(e; mov [rbx + field!(v.vstart)], rcx);
            }
            e.call_handlers(std::slice::from_ref(op));
            emit!(e; jmp =>done);
        });
        [start, done]
    }

    /// Any byte of a cached page may be touched unseen, so the last chunk is read whole, and written back as it was.
    fn move_memory(&mut self, op: &'a Op, work: Work) {
        let ([missed, done], chunk) = (self.by_handler(op, false), work.chunk);
        self.load_x(RDI, op.rs1);
        if self.is_rv32 {
            emit!(self; mov edi, edi);
        }
        if let Some(count) = work.unrolled(op) {
            emit!(self; lea rdx, [rdi + count * chunk.bytes as i32 - 1]);
        } else {
            self.count_lanes(work.length);
            emit!(self; add edx, chunk.lanes() - 1; and edx, -chunk.lanes(); shl edx, chunk.bytes.ilog2() as i8; lea rdx, [rdi + rdx - 1]);
        }
        self.find_page(RDI, op.row.flow == Flow::Store, missed);
        emit!(self; add rdi, rdx);
        self.each_chunk(op, work, missed, done);
    }

    /// A copy is best shown as its original was.
    fn move_registers(&mut self, op: &'a Op, work: Work) {
        let (done, shape) = (self.label(), offset_of!(Written, shape) as i32);
        self.each_chunk(op, work, done, done);
        emit!(self; mov rax, [rbx + written(op.rs2) + shape]
                  ; cmp WORD [rbx + written(op.rs2) + shape + offset_of!(VectorShape, registers) as i32], 0x101 + i16::from(op.rs1)
                  ; jne >other; mov [rbx + written(op.rd) + shape], rax; other:);
    }

    /// Puts a scalar operand in the lowest lane of `SCALAR`, extended from so many bytes.
    fn scalar_operand(&mut self, op: &Op, bytes: usize, is_signed: bool, declined: DynamicLabel) {
        if op.row.form.rs1 == Operand::F {
            let from = self.read_float(op.rs1, SCALAR, bytes == 4, declined);
            return emit!(self; vmovaps Rx(SCALAR), Rx(from));
        }
        if op.row.form.rs1 == Operand::X {
            self.load_x(RAX, op.rs1)
        } else {
            self.load_constant(RAX, op.immediate())
        }
        match (bytes, is_signed) {
            (1, true) => emit!(self; movsx rax, al),
            (1, false) => emit!(self; movzx eax, al),
            (2, true) => emit!(self; movsx rax, ax),
            (2, false) => emit!(self; movzx eax, ax),
            (4, true) => emit!(self; movsxd rax, eax),
            (4, false) => emit!(self; mov eax, eax),
            _ => {}
        }
        emit!(self; vmovq Rx(SCALAR), rax);
    }

    fn compute_lanes(&mut self, op: &'a Op, work: Work, sew: usize, declined: DynamicLabel) {
        if work.has_scalar {
            self.scalar_operand(op, sew, signs(op.row.name.split('.').next().unwrap_or_default())[1], declined);
            self.spread(SCALAR, work.chunk.bytes);
        }
        let [doubt, done] = self.by_handler(op, true);
        self.each_chunk(op, work, doubt, done);
    }

    /// Between a scalar register and the first lane.
    fn move_first(&mut self, op: &'a Op, bytes: usize, declined: DynamicLabel) {
        if let Operand::First(_) = op.row.form.rd {
            let at = self.core.v.offset(op.rd) as i32;
            self.scalar_operand(op, bytes, false, declined);
            emit!(self; cmp DWORD [rbx + field!(v.vl)], 0; je >empty; vmovq rcx, Rx(SCALAR); mov rax, [rbp + context!(vectors)]);
            match bytes {
                1 => emit!(self; mov [rax + at], cl),
                2 => emit!(self; mov [rax + at], cx),
                4 => emit!(self; mov [rax + at], ecx),
                _ => emit!(self; mov [rax + at], rcx),
            }
            return emit!(self; empty:);
        }
        let at = self.core.v.offset(op.rs2) as i32;
        emit!(self; mov rax, [rbp + context!(vectors)]);
        match bytes {
            1 => emit!(self; movsx rax, BYTE [rax + at]),
            2 => emit!(self; movsx rax, WORD [rax + at]),
            8 if !self.is_rv32 || op.row.form.rd == Operand::F => emit!(self; mov rax, [rax + at]),
            _ => emit!(self; movsxd rax, DWORD [rax + at]),
        }
        if op.row.form.rd == Operand::X {
            return self.write_x(op.rd, RAX);
        }
        emit!(self; vmovq xmm0, rax);
        self.box_f(op.rd, 0, bytes);
    }
}
