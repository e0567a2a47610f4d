//! Follows undefined values into the sticky flags, `fflags` and `vxsat`, and through the CSR instructions.

use kscript_machine::isa::Operand;
use kscript_machine::observe::View;

use crate::registers::{result_slot, value};
use crate::shade::UNDEFINED;
use crate::{Checker, Origin};

/// A set of flags that instructions raise and never lower. Its value is the number of its CSR.
#[derive(Clone, Copy)]
pub(crate) enum Sticky {
    FloatExceptions = 0x001,
    Saturation = 0x009,
}

impl Sticky {
    /// The set that lies in the low bits of a CSR. `fcsr` and `vcsr` hold one each, below a rounding mode.
    fn in_csr(number: u32) -> Option<Self> {
        match number {
            0x001 | 0x003 => Some(Self::FloatExceptions),
            0x009 | 0x00f => Some(Self::Saturation),
            _ => None,
        }
    }

    fn mask(self) -> u64 {
        match self {
            Self::FloatExceptions => 0x1f,
            Self::Saturation => 1,
        }
    }
}

/// The undefined flags of one core: for each set, their bits and where they came from.
#[derive(Clone, Default)]
pub(crate) struct UndefinedFlags([(u64, Origin); 2]);

impl UndefinedFlags {
    fn of(&mut self, set: Sticky) -> &mut (u64, Origin) {
        &mut self.0[usize::from(matches!(set, Sticky::Saturation))]
    }

    /// An undefined value decides whether the instruction raises the flags. Those that are raised already stay so.
    pub fn spoil(&mut self, view: &View, set: Sticky, origin: Origin) {
        let (bits, first) = self.of(set);
        if *bits == 0 {
            *first = origin;
        }
        *bits |= set.mask() & !view.csr(set as u16).unwrap_or(0);
    }

    /// The instruction raises the flags whatever its undefined operands hold.
    pub fn raise(&mut self, set: Sticky) {
        self.of(set).0 = 0;
    }
}

impl Checker {
    /// For a CSR instruction whose operand is in the slot `source`, unless it is an immediate.
    pub(crate) fn access_csr(&mut self, view: &View, source: usize) {
        let (op, scalars) = (view.op, &mut self.thread.scalars);
        let shade = scalars[source];
        scalars.clear(result_slot(op));
        let Some(set) = Sticky::in_csr(op.word >> 20) else { return };
        let flags = self.thread.flags.of(set);
        let (old_bits, old_origin) = *flags;
        scalars.set_plane(result_slot(op), UNDEFINED, old_bits, old_origin);
        let operand = if op.row.form.rs1 == Operand::None { op.immediate() } else { value(view, source) };
        // `csrrw` replaces every bit. `csrrs` and `csrrc` decide only those that their operand has.
        let replaces = op.word >> 12 & 3 == 1;
        let kept = if replaces { 0 } else { old_bits & !operand };
        let given = shade.bits[UNDEFINED] & set.mask();
        *flags = (kept | given, if given == 0 { old_origin } else { shade.origins[UNDEFINED] });
    }
}
