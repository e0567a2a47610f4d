//! Integer arithmetic. RV32's registers are sign-extended, so its instructions are RV64's on words.

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::{Emitter, RAX, RCX, RDX};
use crate::interpreter::{Flow, Op, Operand};

/// Makes an instruction's result, in the register that it is offered if it can, and says where. Only a division or a
/// high product uses a register other than that, `rax` and `rcx`.
pub(super) type Compute<'a> = fn(&mut Emitter<'a>, &'a Op, u8) -> u8;

pub(super) fn is_cheap(op: &Op) -> bool {
    let name = op.row.name.as_str();
    op.row.flow != Flow::Csr && !op.is_opaque() && !["div", "rem", "mulh"].iter().any(|dear| name.starts_with(dear))
}

/// Rows of the form `to = to OP second`, with the instruction for each width and each kind of second operand.
macro_rules! in_place {
    ($name:ident) => {
        |e, op, to| {
            let (to, second, is_word) = e.two_operands(op, to);
            match (second, is_word) {
                (Some(second), true) => emit!(e; $name Rd(to), Rd(second)),
                (Some(second), false) => emit!(e; $name Rq(to), Rq(second)),
                (None, true) => emit!(e; $name Rd(to), op.immediate),
                (None, false) => emit!(e; $name Rq(to), op.immediate),
            }
            e.extend(to, is_word)
        }
    };
}

/// The host masks the amount just as RISC-V does.
macro_rules! shift {
    ($by_constant:ident, $by_register:ident) => {
        |e, op, to| {
            let (to, second, is_word) = e.two_operands(op, to);
            match (second, is_word) {
                (Some(by), true) => emit!(e; $by_register Rd(to), Rd(to), Rd(by)),
                (Some(by), false) => emit!(e; $by_register Rq(to), Rq(to), Rq(by)),
                (None, true) => emit!(e; $by_constant Rd(to), op.immediate as i8 & 31),
                (None, false) => emit!(e; $by_constant Rq(to), op.immediate as i8 & 63),
            }
            e.extend(to, is_word)
        }
    };
}

/// With the first operand in `rax`, which takes the result, and the second in `rcx`.
macro_rules! in_scratch {
    ($e:ident, $op:ident => $($code:tt)*) => {
        |$e, $op, _| {
            match $op.row.form.rs2 {
                Operand::X => $e.load_x(RCX, $op.rs2),
                _ => $e.load_constant(RCX, $op.immediate()),
            }
            $e.load_x(RAX, $op.rs1);
            emit!($e; $($code)*);
            $e.extend(RAX, $e.is_rv32)
        }
    };
}

impl<'a> Emitter<'a> {
    fn is_word(&self, op: &Op) -> bool {
        self.is_rv32 && op.row.flow != Flow::Bitwise || matches!(op.word & 0x7f, 0x1b | 0x3b)
    }

    /// Copies the first operand to where the result will be. Also gives the second, unless that is a constant.
    fn two_operands(&mut self, op: &Op, to: u8) -> (u8, Option<u8>, bool) {
        let second = (op.row.form.rs2 == Operand::X).then(|| self.read_x(op.rs2, RCX));
        let to = if second == Some(to) && op.rs1 != op.rs2 { RAX } else { to };
        self.load_x(to, op.rs1);
        (to, second, self.is_word(op))
    }

    fn extend(&mut self, result: u8, is_word: bool) -> u8 {
        if is_word {
            emit!(self; movsxd Rq(result), Rd(result));
        }
        result
    }

    fn add(&mut self, op: &'a Op, to: u8) -> u8 {
        let (has_second, is_word) = (op.row.form.rs2 == Operand::X, self.is_word(op));
        match (op.rs1, has_second) {
            (0, false) => self.load_constant(to, op.immediate()),
            (0, true) => self.load_x(to, op.rs2),
            _ => {
                let (first, second) = (self.read_x(op.rs1, RAX), has_second.then(|| self.read_x(op.rs2, RCX)));
                match second {
                    Some(second) => emit!(self; lea Rq(to), [Rq(first) + Rq(second)]),
                    None if op.immediate == 0 && is_word => return (emit!(self; movsxd Rq(to), Rd(first)), to).1,
                    None if op.immediate == 0 => emit!(self; mov Rq(to), Rq(first)),
                    None => emit!(self; lea Rq(to), [Rq(first) + op.immediate]),
                }
            }
        }
        self.extend(to, is_word)
    }

    /// A divisor of 0 or -1 is left to the interpreter.
    fn divide(&mut self, op: &'a Op, _: u8) -> u8 {
        let (name, is_word, declined) = (op.row.name.as_str(), self.is_word(op), self.declined(op));
        self.free_rdx(op);
        self.load_x(RCX, op.rs2);
        if is_word {
            emit!(self; lea eax, [rcx + 1])
        } else {
            emit!(self; lea rax, [rcx + 1])
        }
        emit!(self; cmp rax, 1; jbe =>declined);
        self.load_x(RAX, op.rs1);
        match (name.contains('u'), is_word) {
            (true, true) => emit!(self; xor edx, edx; div ecx),
            (true, false) => emit!(self; xor edx, edx; div rcx),
            (false, true) => emit!(self; cdq; idiv ecx),
            (false, false) => emit!(self; cqo; idiv rcx),
        }
        self.extend(if name.starts_with("div") { RAX } else { RDX }, is_word)
    }

    fn high_product(&mut self, op: &'a Op, _: u8) -> u8 {
        self.free_rdx(op);
        let second = self.read_x(op.rs2, RCX);
        self.load_x(RAX, op.rs1);
        match (op.row.name == "mulhu", self.is_rv32) {
            (true, true) => emit!(self; mul Rd(second)),
            (true, false) => emit!(self; mul Rq(second)),
            (false, true) => emit!(self; imul Rd(second)),
            (false, false) => emit!(self; imul Rq(second)),
        }
        self.extend(RDX, self.is_rv32)
    }

    pub(super) fn integer(&self, op: &Op) -> Option<Compute<'a>> {
        const READ_VLENB: u32 = 0xc220_2073;
        Some(match op.row.name.as_str() {
            "lui" | "auipc" => |e, op, to| {
                let value = op.immediate().wrapping_add(if op.row.name == "auipc" { op.pc } else { 0 });
                e.load_constant(to, e.core.xlen.signed(value));
                to
            },
            "csrrs" if op.word & !0xf80 == READ_VLENB => |e, _, to| (e.load_constant(to, e.core.v.vlenb as u64), to).1,
            "add" | "addi" | "addw" | "addiw" => Self::add,
            "sub" | "subw" => in_place!(sub),
            "and" | "andi" => in_place!(and),
            "or" | "ori" => in_place!(or),
            "xor" | "xori" => in_place!(xor),
            "sll" | "slli" | "sllw" | "slliw" => shift!(shl, shlx),
            "srl" | "srli" | "srlw" | "srliw" => shift!(shr, shrx),
            "sra" | "srai" | "sraw" | "sraiw" => shift!(sar, sarx),
            "mul" | "mulw" => |e, op, to| {
                let (to, second, is_word) = e.two_operands(op, to);
                emit!(e; imul Rq(to), Rq(second.unwrap_or(to)));
                e.extend(to, is_word)
            },
            "mulh" | "mulhu" => Self::high_product,
            "div" | "divu" | "divw" | "divuw" | "rem" | "remu" | "remw" | "remuw" => Self::divide,
            "slt" | "slti" => in_scratch!(e, op => cmp rax, rcx; setl al; movzx eax, al),
            "sltu" | "sltiu" => in_scratch!(e, op => cmp rax, rcx; setb al; movzx eax, al),
            "min" => in_scratch!(e, op => cmp rax, rcx; cmovg rax, rcx),
            "max" => in_scratch!(e, op => cmp rax, rcx; cmovl rax, rcx),
            "minu" => in_scratch!(e, op => cmp rax, rcx; cmova rax, rcx),
            "maxu" => in_scratch!(e, op => cmp rax, rcx; cmovb rax, rcx),
            "andn" => in_scratch!(e, op => not rcx; and rax, rcx),
            "czero.eqz" => in_scratch!(e, op => test rcx, rcx; cmovz rax, rcx),
            "czero.nez" => in_scratch!(e, op => test rcx, rcx; mov ecx, 0; cmovnz rax, rcx),
            "sext.b" => in_scratch!(e, op => movsx rax, al),
            "sext.h" => in_scratch!(e, op => movsx rax, ax),
            "zext.h" => in_scratch!(e, op => movzx eax, ax),
            "sh1add" | "sh2add" | "sh3add" => in_scratch!(e, op => shl rax, (op.word >> 13 & 3) as i8; add rax, rcx),
            "add.uw" | "sh1add.uw" | "sh2add.uw" | "sh3add.uw" => {
                in_scratch!(e, op => mov eax, eax; shl rax, (op.word >> 13 & 3) as i8; add rax, rcx)
            }
            "slli.uw" => in_scratch!(e, op => mov eax, eax; shl rax, cl),
            _ => return None,
        })
    }
}
