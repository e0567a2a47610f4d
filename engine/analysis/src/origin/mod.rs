//! The tracer behind origins: finds the last instruction that writes some bits, and says where it takes them from.
//!
//! The debugger replays the run with one tracer for each step of an origin. The tracer must not know the checks, the
//! program's variables, or the steps before and after its own.

mod cell;
pub(crate) mod memory;
pub(crate) mod scalar;
pub(crate) mod vector;

use kscript_isa::abi::A0;
use kscript_isa::{Flow, Operand as Field};
use kscript_machine::observe::{Instructions, News, Observer, Paused, Scratch, Then, Turn, View};
use kscript_machine::{Agnostic, Event, Machine, System, Time};

pub use cell::{Cell, Home, Operand, Source};

use crate::guest::registers::hook_result_register;

/// A register group has at most this many registers.
const MAX_GROUP: usize = 8;

/// The observer that finds the last write to one cell.
pub struct Tracer {
    cell: Cell,
    /// The time at which the search ends. An instruction at this time is shown, but does not run.
    end: Time,
    scratch: Scratch,
    /// Which agnostic lanes the device writes ones to, as against leaving them alone.
    agnostic: Agnostic,
    /// The latest write to the cell so far, with its time.
    last: Option<(Time, Source)>,
}

impl Tracer {
    /// Makes a tracer for the writes to a cell before `end`. For a cell in memory, only its own core's stores count.
    pub fn new(machine: &Machine, cell: Cell, end: Time) -> Self {
        let system = machine.system();
        Self { cell, end, scratch: Scratch::new(system), agnostic: system.agnostic(), last: None }
    }

    /// Returns the time of the last write to the cell, and where that write took its bits from.
    pub fn into_last_write(self) -> Option<(Time, Source)> {
        self.last
    }

    /// Returns where an instruction takes the cell's bits from, if it writes any of them.
    #[inline]
    fn source(&mut self, view: &View) -> Option<Source> {
        let (op, row) = (view.op, view.op.row);
        match self.cell.home {
            Home::Memory(_) if matches!(row.flow, Flow::Store | Flow::Atomic) => {
                memory::source_of_store(view, &self.cell)
            }
            Home::Memory(_) => None,
            Home::Vectors => {
                let writes_vector =
                    row.is_vector() && row.flow != Flow::Store && !matches!(row.form.rd, Field::X | Field::F);
                let register = self.cell.bits.start / (8 * view.vectors().len() / 32);
                let may_write_cell =
                    writes_vector && (usize::from(op.rd)..usize::from(op.rd) + MAX_GROUP).contains(&register);
                if may_write_cell { vector::source_of_lanes(view, &self.cell, self.agnostic) } else { None }
            }
            Home::X(register) if op.is_opaque() => (hook_result_register(op) == register).then_some(Source::Served),
            Home::X(A0) if row.flow == Flow::System => view.gives_result().then_some(Source::Served),
            Home::X(register) if row.flow == Flow::Atomic && row.effects.reads_memory => {
                memory::source_of_atomic_result(view, &self.cell, register)
            }
            home if Home::of_scalar(row.form.rd, op.rd) != Some(home) => None,
            Home::X(_) | Home::F(_) if row.is_vector() => vector::source_of_scalar_result(view, &self.cell),
            Home::X(_) | Home::F(_) => Some(scalar::source_of_result(view, &self.cell, &mut self.scratch)),
        }
    }
}

impl Instructions for Tracer {
    #[inline]
    fn before(&mut self, view: &View) -> Then {
        if view.time < self.end
            && let Some(source) = self.source(view)
        {
            self.last = Some((view.time, source));
        }
        Then::Run
    }

    fn after(&mut self, _: &View) {}

    #[inline]
    fn skips_plain(&self, _: Time, _: u64) -> bool {
        !matches!(self.cell.home, Home::X(_) | Home::F(_))
    }
}

impl Observer for Tracer {
    fn turn(&mut self, turn: Turn) -> Paused {
        if turn.core() == self.cell.core { turn.run(self) } else { turn.run_unobserved() }
    }

    fn notice(&mut self, _: &System, _: News) -> Option<Event> {
        None
    }
}

#[cfg(test)]
mod tests {
    use kscript_machine::CoreId;

    use super::*;
    use crate::guest::testing::{DATA, run};

    fn cell(home: Home, bits: std::ops::Range<usize>) -> Cell {
        Cell { core: CoreId(0), home, bits }
    }

    fn last_write(code: &[u32], cell: Cell) -> (u64, Source) {
        let (machine, _) = run(code, 1, |machine| Tracer::new(machine, cell, Time(100)));
        let (time, source) = machine.observer::<Tracer>().unwrap().last.clone().unwrap();
        (time.0, source)
    }

    #[test]
    fn each_scalar_step_of_an_origin_names_the_one_before() {
        let code = [
            0x0045_2583, // lw a1, 4(a0)
            0x02b5_863b, // mulw a2, a1, a1
            0x0006_0693, // mv a3, a2
            0x00d5_2423, // sw a3, 8(a0)
            0x0000_8067, // ret
        ];
        let x = |register| cell(Home::X(register), 0..32);
        assert_eq!(last_write(&code, cell(Home::Memory(DATA + 8), 0..32)), (3, Source::Copied(x(13))));
        assert_eq!(last_write(&code, x(13)), (2, Source::Copied(x(12))));
        assert_eq!(last_write(&code, x(12)), (1, Source::Computed(vec![Operand { cell: x(11), format: None }; 2])));
        assert_eq!(last_write(&code, x(11)), (0, Source::Loaded(cell(Home::Memory(DATA + 4), 0..32))));
    }

    #[test]
    fn a_compare_and_swap_moves_a_pair_of_registers_only_if_it_succeeds() {
        let code = [
            0x0070_0793, // li a5, 7
            0x28e5_462f, // amocas.q a2, a4, (a0)
            0x2905_462f, // amocas.q a2, a6, (a0)
            0x0000_8067, // ret
        ];
        let upper_half = cell(Home::Memory(DATA + 8), 0..64);
        assert_eq!(last_write(&code, upper_half.clone()), (1, Source::Copied(cell(Home::X(15), 0..64))));
        assert_eq!(last_write(&code, cell(Home::X(13), 0..64)), (2, Source::Loaded(upper_half)));
    }

    #[test]
    fn a_round_of_a_cipher_is_computed_from_whole_element_groups() {
        let code = [
            0xc104_7057, // vsetivli zero, 8, e32, m1, tu, mu
            0xa611_2177, // vaesem.vs v2, v1
            0x0000_8067, // ret
        ];
        let lane = |lane: usize| Operand { cell: cell(Home::Vectors, 32 * lane..32 * lane + 32), format: None };
        // A register has eight lanes, so these are the first group of `v1` and the second of `v2`.
        let operands = (8..12).chain(20..24).map(lane).collect();
        assert_eq!(last_write(&code, lane(21).cell), (1, Source::Computed(operands)));
    }

    #[test]
    fn a_slide_copies_from_another_lane() {
        let code = [
            0xc104_7057, // vsetivli zero, 8, e32, m1, tu, mu
            0x3e11_b157, // vslidedown.vi v2, v1, 3
            0x0000_8067, // ret
        ];
        // A register has 256 bits.
        let lane = |register: usize, lane: usize| {
            cell(Home::Vectors, 256 * register + 32 * lane..256 * register + 32 * lane + 32)
        };
        assert_eq!(last_write(&code, lane(2, 1)), (1, Source::Copied(lane(1, 4))));
        assert_eq!(last_write(&code, lane(2, 6)), (1, Source::Computed(Vec::new())));
    }
}
