//! A board's own parts, which someone outside plays: peripherals, CSRs and instructions.

use super::{After, Answer, HookAccess, Request, Served};
use crate::isa::{self, Encoding, Flow, Operand};
use crate::{Address, CoreId, Fault, Machine};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    /// Scalar loads and stores reach it. It hides any memory at its addresses.
    Peripheral { start: Address, size: u64 },
    /// It hides a CSR of the device's own.
    Csr(u16),
    /// It hides the device's own instructions that match.
    Instruction(Encoding),
}

impl Hook {
    /// The instructions that it takes over.
    pub(crate) fn encodings(self) -> Vec<Encoding> {
        match self {
            Self::Peripheral { .. } => Vec::new(),
            Self::Instruction(encoding) => vec![encoding],
            Self::Csr(number) => [1 << 12, 1 << 13]
                .map(|kind| Encoding { mask: 0xfff0_007f | kind, bits: u32::from(number) << 20 | kind | 0x73 })
                .into(),
        }
    }
}

impl Machine {
    /// `None` if no hook wants the instruction. The newest is asked first.
    pub(super) fn hooked(&mut self, id: CoreId, bits: u32) -> Option<Served<After>> {
        let index =
            self.state.hooks.iter().rposition(|hook| hook.encodings().iter().any(|encoding| encoding.matches(bits)))?;
        Some(match self.state.hooks[index] {
            Hook::Csr(_) => self.hooked_csr(id, index, bits),
            _ => self
                .ask(id, Request::Hook(index, HookAccess::Execute { word: bits }))
                .and_then(|answer| self.complete(id, bits, answer.value, &[answer])),
        })
    }

    /// Has the answers' effects, and writes `rd`.
    fn complete(&mut self, id: CoreId, bits: u32, result: Option<i64>, answers: &[Answer]) -> Served<After> {
        let mut after = After::Next;
        for effect in answers.iter().flat_map(|answer| &answer.effects) {
            if matches!(after, After::Next) {
                after = self.effect(id, effect)?;
            }
        }
        if let Some((rd, value)) = Some((bits >> 7 & 31) as u8).filter(|&rd| rd != 0).zip(result) {
            self.state.cores[id.index()].set_x(rd, value as u64);
        }
        Ok(after)
    }

    /// As the specification has it, `csrrw` into `x0` does not read, and the others do not write if their source is `x0`.
    fn hooked_csr(&mut self, id: CoreId, index: usize, bits: u32) -> Served<After> {
        let (kind, source, size) = (bits >> 12 & 3, (bits >> 15 & 31) as u8, self.xlen.bytes() as u64);
        let operand = if bits >> 14 & 1 == 1 { source.into() } else { self.state.cores[id.index()].x(source) };
        let mut answers = Vec::new();
        if kind != 1 || bits >> 7 & 31 != 0 {
            answers.push(self.ask(id, Request::Hook(index, HookAccess::Read { offset: 0, size }))?);
        }
        let old = answers.first().and_then(|answer| answer.value).unwrap_or(0);
        if kind == 1 || source != 0 {
            let value = self.xlen.unsigned([operand, old as u64 | operand, old as u64 & !operand][kind as usize - 1]);
            answers.push(self.ask(id, Request::Hook(index, HookAccess::Write { offset: 0, size, value }))?);
        }
        self.complete(id, bits, Some(old), &answers)
    }

    /// `None` unless the fault is that of an access to a peripheral.
    pub(super) fn peripheral(&mut self, id: CoreId, bits: u32, fault: &Fault) -> Option<Served<After>> {
        let &Fault::Unmapped { address, size, .. } = fault else { return None };
        let (index, offset) = self.state.hooks.iter().enumerate().rev().find_map(|(index, hook)| match *hook {
            Hook::Peripheral { start, size: span } => {
                Some((index, address.0.checked_sub(start.0).filter(|&offset| offset < span)?))
            }
            _ => None,
        })?;
        let access = isa::decode(self.xlen, bits)
            .filter(|decoded| matches!(decoded.row.flow, Flow::Load | Flow::Store) && decoded.row.form.bytes > 0);
        let Some(isa::Decoded { row, rd, rs2, word, .. }) = access else {
            return Some(Err(Fault::Peripheral(address).into()));
        };
        let (core, spare) = (&self.state.cores[id.index()], 64 - 8 * size);
        let access = match row.form.rs2 {
            Operand::X => HookAccess::Write { offset, size, value: core.x(rs2) << spare >> spare },
            Operand::F => HookAccess::Write { offset, size, value: core.f[usize::from(rs2)] << spare >> spare },
            _ => HookAccess::Read { offset, size },
        };
        Some(self.ask(id, Request::Hook(index, access)).and_then(|answer| {
            let top = (answer.value.unwrap_or(0) as u64) << spare;
            let loaded = if row.name.ends_with('u') { (top >> spare) as i64 } else { top as i64 >> spare };
            let after = self.complete(id, word, (row.form.rd == Operand::X).then_some(loaded), &[answer])?;
            if row.form.rd == Operand::F {
                self.state.cores[id.index()].f[usize::from(rd)] = top >> spare | crate::hart::boxing(8 * size as u32);
            }
            Ok(after)
        }))
    }
}
