//! The table of instructions, and the search for the row that matches a word. Each submodule declares some rows.

mod atomic;
mod crypto;
mod float;
mod integer;
mod system;
mod vector;

use std::sync::LazyLock;

use crate::{Row, Xlen};

/// Every instruction that exists at one XLEN.
pub struct Table {
    rows: Vec<Row>,
    /// For each [`bucket`], the indices of the rows that a word in that bucket may match.
    candidates: Vec<Vec<u16>>,
}

pub fn table(xlen: Xlen) -> &'static Table {
    static RV32: LazyLock<Table> = LazyLock::new(|| Table::new(Xlen::Rv32));
    static RV64: LazyLock<Table> = LazyLock::new(|| Table::new(Xlen::Rv64));
    match xlen {
        Xlen::Rv32 => &RV32,
        Xlen::Rv64 => &RV64,
    }
}

/// Sorts a word into one of 256 buckets, by its major opcode and its `funct3` field.
fn bucket(word: u32) -> usize {
    let (major, funct3) = (word >> 2 & 31, word >> 12 & 7);
    (major | funct3 << 5) as usize
}

impl Table {
    fn new(xlen: Xlen) -> Self {
        let mut rows = Vec::new();
        integer::declare(&mut rows, xlen);
        // `zext.h` is a special case of `pack` or `packw`, and must be found first.
        crypto::declare(&mut rows, xlen);
        atomic::declare(&mut rows, xlen);
        system::declare(&mut rows);
        float::declare(&mut rows, xlen);
        vector::declare(&mut rows, xlen);

        let mut candidates = vec![Vec::new(); 256];
        for (index, row) in rows.iter().enumerate() {
            // A row that leaves `funct3` open belongs in eight buckets.
            for funct3 in 0..8 {
                let word = row.encoding.funct3(funct3).bits;
                if row.encoding.matches(word) {
                    candidates[bucket(word)].push(index as u16);
                }
            }
        }
        Self { rows, candidates }
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub(crate) fn find(&self, word: u32) -> Option<&Row> {
        let candidates = self.candidates[bucket(word)].iter();
        candidates.map(|&index| &self.rows[usize::from(index)]).find(|row| row.encoding.matches(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::opcode::Integer;
    use crate::{Flow, Opcode};

    #[test]
    fn no_word_but_that_of_zext_h_matches_two_rows() {
        for xlen in [Xlen::Rv32, Xlen::Rv64] {
            let rows = table(xlen).rows();
            for (index, a) in rows.iter().enumerate() {
                let is_pack = matches!(a.opcode, Opcode::Integer(Integer::Pack | Integer::Packw));
                for b in rows[..index].iter().filter(|b| !(is_pack && b.opcode == Opcode::Integer(Integer::ZextH))) {
                    let shared = a.encoding.mask & b.encoding.mask;
                    assert_ne!(a.encoding.bits & shared, b.encoding.bits & shared, "{a} and {b}");
                }
            }
        }
    }

    #[test]
    fn an_independent_disassembler_gives_every_row_the_same_name() {
        for (xlen, isa) in [(Xlen::Rv32, disc_v::Isa::Rv32), (Xlen::Rv64, disc_v::Isa::Rv64)] {
            for row in table(xlen).rows() {
                // The fields that the row leaves open get distinct, aligned registers and no mask.
                let registers = if row.flow == Flow::Fence { 0 } else { 16 << 20 | 24 << 15 | 8 << 7 };
                let unmasked = u32::from(row.is_vector()) << 25;
                let word = row.encoding.bits | (registers | unmasked) & !row.encoding.mask;
                let theirs = disc_v::decode(isa, 0, word.into()).without_aliases();
                assert_eq!(theirs.mnemonic(), row.to_string(), "{word:#010x}");
            }
        }
    }
}
