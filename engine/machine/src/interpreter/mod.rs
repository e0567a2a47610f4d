//! The instruction set, declared once.
//!
//! Each [`Row`] of the [`table`] has an instruction's name, encoding, operands, kind of data flow and
//! meaning. The decoder, the legality rules, the debugger's view of calls and the differential test
//! all read it. A compressed instruction is expanded to the row that it stands for.

mod access;
mod atomic;
mod compressed;
mod decode;
mod float;
pub(crate) mod ieee;
mod integer;
pub(crate) mod lane;
mod linkage;
mod row;
pub(crate) mod simd;
mod system;
mod thread;
pub(crate) mod vector;

use std::sync::LazyLock;

pub use decode::{Decoded, Op, decode, decode_from, disassemble, length};
pub(crate) use decode::{Exit, Handler, Step, fetch};
pub use linkage::{Link, Linkage};
pub use row::{Encoding, Floats, Flow, Form, Immediate, Operand, Row, Width};

use crate::Xlen;
use crate::hart::Core;
use crate::memory::Memory;

pub struct Table {
    rows: Vec<Row>,
    /// The rows that a word may match, by its major opcode and `funct3`.
    candidates: Vec<Vec<u16>>,
}

pub fn table(xlen: Xlen) -> &'static Table {
    static RV32: LazyLock<Table> = LazyLock::new(Table::build::<32>);
    static RV64: LazyLock<Table> = LazyLock::new(Table::build::<64>);
    match xlen {
        Xlen::Rv32 => &RV32,
        Xlen::Rv64 => &RV64,
    }
}

const fn xlen_of(bits: u32) -> Xlen {
    if bits == 32 { Xlen::Rv32 } else { Xlen::Rv64 }
}

impl Table {
    fn build<const XLEN: u32>() -> Self {
        let mut table = Self { rows: Vec::new(), candidates: vec![Vec::new(); 256] };
        integer::declare::<XLEN>(&mut table);
        atomic::declare(&mut table, xlen_of(XLEN));
        system::declare(&mut table);
        float::declare(&mut table, xlen_of(XLEN));
        vector::declare(&mut table, xlen_of(XLEN));
        table
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    fn bucket(word: u32) -> usize {
        (word >> 2 & 31 | (word >> 12 & 7) << 5) as usize
    }

    fn push(&mut self, row: Row) {
        for funct3 in 0..8 {
            let word = row.encoding.bits & !0x7000 | funct3 << 12;
            if row.encoding.matches(word) {
                self.candidates[Self::bucket(word)].push(self.rows.len() as u16);
            }
        }
        self.rows.push(row);
    }

    fn scalar(
        &mut self,
        name: impl Into<String>,
        encoding: Encoding,
        form: Form,
        flow: Flow,
        handler: impl Fn(&mut Core, &mut Memory, &Op) -> Step + Copy + 'static,
    ) {
        self.push(Row {
            name: name.into(),
            encoding,
            form,
            flow,
            floats: float::formats(encoding, form, flow),
            meaning: row::Meaning::Scalar(thread::threaded(handler)),
        });
    }

    fn find(&self, word: u32) -> Option<&Row> {
        let candidates = self.candidates[Self::bucket(word)].iter();
        candidates.map(|&index| &self.rows[usize::from(index)]).find(|row| row.encoding.matches(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_word_matches_two_rows() {
        for xlen in [Xlen::Rv32, Xlen::Rv64] {
            let rows = table(xlen).rows();
            for (index, a) in rows.iter().enumerate() {
                for b in &rows[..index] {
                    let shared = a.encoding.mask & b.encoding.mask;
                    assert_ne!(a.encoding.bits & shared, b.encoding.bits & shared, "{} and {}", a.name, b.name);
                }
            }
        }
    }

    #[test]
    fn an_independent_disassembler_gives_every_row_the_same_name() {
        for (xlen, isa) in [(Xlen::Rv32, disc_v::Isa::Rv32), (Xlen::Rv64, disc_v::Isa::Rv64)] {
            for row in table(xlen).rows() {
                // Distinct, aligned registers and no mask, wherever the row leaves them open.
                let open = if row.name.starts_with('v') { 1 << 25 } else { 0 } | 16 << 20 | 24 << 15 | 8 << 7;
                let open = if row.flow == Flow::Fence { 0 } else { open };
                let word = row.encoding.bits | open & !row.encoding.mask;
                let theirs = disc_v::decode(isa, 0, word.into()).without_aliases();
                assert_eq!(theirs.mnemonic(), row.name, "{word:#010x}");
            }
        }
    }
}
