//! Hands each instruction to its checks, and carries shades through scalar arithmetic.
//!
//! An instruction that is reported may be paused and shown again, so its checks come before any change to a register's shade.

use kscript_machine::Time;
use kscript_machine::isa::{Flow, Operand};
use kscript_machine::observe::{Instructions, Then, View};

use crate::calls::SP;
use crate::race::Fence;
use crate::registers::{A0, NONE, result_slot, slot, value};
use crate::shade::{NON_FINITE, PLANES, Shade, UNDEFINED};
use crate::{Checker, Use};

/// What an instruction may overwrite, but which is needed once it has run.
#[derive(Default)]
pub(crate) struct Stash {
    pub values: [u64; 3],
    pub inherited: Option<crate::Origin>,
    /// A vector result's old bytes, if it is made from them.
    pub result: Vec<u8>,
}

/// What an instruction's suspect bits are tried as. A bit of the result that is the same for all is taken to be
/// defined, so there is never a false alarm. The first two decide logic and shifts exactly, and with the next two a signed order.
pub(crate) const TRIALS: [u64; 7] = [
    0,
    u64::MAX,
    0x8000_0000_8000_0000,
    0x7fff_ffff_7fff_ffff,
    0x9e37_79b9_7f4a_7c15,
    0x61c8_8646_80b5_83eb,
    0xbf58_476d_1ce4_e5b9,
];

impl Instructions for Checker {
    #[inline(always)]
    fn before(&mut self, view: &View) -> Then {
        let row = view.op.row;
        match () {
            () if !self.skips_plain(view.time) => self.attend(view),
            () if row.is_vector() => self.clean_vector(view).unwrap_or_else(|| self.attend(view)),
            () if row.form.bytes != 0 && row.flow != Flow::Atomic && self.is_unmarked(view) => Then::Run,
            () => self.attend(view),
        }
    }

    #[inline(always)]
    fn skips_plain(&self, time: Time) -> bool {
        !self.reports.is_due & (time < self.spins.due) & self.thread.scalars.are_clean()
    }

    #[inline(always)]
    fn after(&mut self, view: &View) {
        match view.op.row.flow {
            _ if view.op.row.is_vector() => self.after_vector_float(view),
            Flow::Float => self.after_float(view),
            _ => self.moved_stack(view, self.stash.values[0]),
        }
    }
}

impl Checker {
    #[inline(never)]
    fn attend(&mut self, view: &View) -> Then {
        if self.reports.is_due {
            return self.pause();
        }
        let op = view.op;
        (self.now.time, self.pc) = (view.time, op.pc);
        if view.time >= self.spins.due {
            self.spins.look(view, self.now.core);
        }
        if op.row.is_vector() {
            return self.vector(view);
        }
        let (form, scalars) = (&op.row.form, &mut self.thread.scalars);
        let sources = [slot(form.rs1, op.rs1), slot(form.rs2, op.rs2)];
        let is_clean = scalars[sources[0]].is_clean() & scalars[sources[1]].is_clean();
        match op.row.flow {
            Flow::Load => self.load(view),
            Flow::Store => self.store(view, sources[1]),
            Flow::Branch => {
                if !is_clean && self.varying(view, sources, UNDEFINED) != 0 && !self.guards_square_root(view) {
                    self.need(sources, Use::Branch);
                }
                self.go_on()
            }
            Flow::Jump => {
                self.need([sources[0]], Use::Address);
                if self.reports.is_due {
                    return self.pause();
                }
                self.jump(view);
                self.thread.scalars.clear(result_slot(op));
                Then::Run
            }
            Flow::Float => self.float(view, sources),
            Flow::Atomic => self.atomic(view, sources[1]),
            Flow::Fence | Flow::System | Flow::Csr | Flow::Configure => self.control(view, sources),
            _ => {
                if is_clean {
                    scalars.clear(result_slot(op))
                } else {
                    self.compute(view, sources)
                }
                self.stash.values[0] = view.xlen().unsigned(view.x(SP));
                if op.rd == SP && form.rd == Operand::X { Then::Look } else { Then::Run }
            }
        }
    }

    #[cold]
    pub(crate) fn pause(&mut self) -> Then {
        self.reports.is_due = false;
        Then::Pause
    }

    #[inline(always)]
    pub(crate) fn go_on(&mut self) -> Then {
        if self.reports.is_due { self.pause() } else { Then::Run }
    }

    /// Reports these registers if they are undefined. They then count as defined, so that one mistake is one finding.
    #[inline(always)]
    pub(crate) fn need(&mut self, slots: impl IntoIterator<Item = usize>, usage: Use) {
        for slot in slots {
            if self.thread.scalars[slot].bits[UNDEFINED] != 0 {
                let origin = self.thread.scalars[slot].origins[UNDEFINED];
                self.thread.scalars.set_plane(slot, UNDEFINED, 0, origin);
                self.report_use(UNDEFINED, usage, origin);
            }
        }
    }

    /// The bits of the result that depend on the sources' suspect bits, by running the instruction on other values of those.
    #[inline(never)]
    fn varying(&mut self, view: &View, sources: [usize; 2], plane: usize) -> u64 {
        let ([a, b], [x, y]) =
            (sources.map(|slot| value(view, slot)), sources.map(|slot| self.thread.scalars[slot].bits[plane]));
        if x | y == 0 {
            return 0;
        }
        let actual = self.scratch.scalar(view, [a, b]);
        let mut attempt = |p: u64, q: u64| actual ^ self.scratch.scalar(view, [a & !x | p & x, b & !y | q & y]);
        let pairs = TRIALS.into_iter().map(|p| (p, !p)).chain([(0, 0), (u64::MAX, u64::MAX)]);
        match view.op.row.flow {
            Flow::Copy | Flow::Shift if y == 0 => attempt(0, 0) | attempt(u64::MAX, 0),
            Flow::Bitwise => {
                [(0, 0), (0, !0), (!0, 0), (!0, !0)].into_iter().fold(0, |all, (p, q)| all | attempt(p, q))
            }
            // Two values are equal only if each takes the other's bits.
            _ => {
                let other = if sources[1] == NONE { view.op.immediate() } else { b };
                pairs.chain([(other, b), (other, a), (other & !y, a & !x)]).fold(0, |all, (p, q)| all | attempt(p, q))
            }
        }
    }

    #[inline(never)]
    fn compute(&mut self, view: &View, sources: [usize; 2]) {
        let (mut result, row) = (Shade::default(), view.op.row);
        for plane in PLANES {
            let shades = sources.map(|slot| &self.thread.scalars[slot]);
            let Some(origin) = shades.iter().find(|shade| shade.bits[plane] != 0).map(|shade| shade.origins[plane])
            else {
                continue;
            };
            result.origins[plane] = origin;
            result.bits[plane] = match row.flow {
                Flow::Compare if plane == NON_FINITE => 0,
                Flow::Compare if row.floats.source.is_some() => {
                    0x3ff >> if row.form.rs2 == Operand::None { 0 } else { 9 }
                }
                _ => self.varying(view, sources, plane),
            };
        }
        self.thread.scalars.set(result_slot(view.op), result);
    }

    fn control(&mut self, view: &View, sources: [usize; 2]) -> Then {
        let op = view.op;
        match op.row.flow {
            _ if op.is_opaque() => self.thread.scalars.clear(op.word as usize >> 7 & 31),
            Flow::Fence if !self.thread.calls.top().is_muffled => {
                Fence::decode(op.word).into_iter().for_each(|fence| self.races.fence(fence))
            }
            Flow::Configure => self.need(sources, Use::Length),
            Flow::Csr => {
                self.access_csr(view, sources[0]);
                return self.go_on();
            }
            Flow::System => {
                self.check_arguments(view);
                if view.gives_result() {
                    self.thread.scalars.clear(A0.into());
                }
            }
            _ => {}
        }
        self.thread.scalars.clear(result_slot(op));
        self.go_on()
    }
}
