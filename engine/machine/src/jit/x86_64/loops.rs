//! A block that is a whole scalar loop gets a second copy, which repeats none of the first one's checks.
//!
//! Its accesses that move by a constant step need no look at the cache of pages either. The second copy runs only for as
//! long as all of them stay in the pages that they start in, which is until `r12` falls below `Context::floor`.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::access::Place;
use super::{Emitter, Facts};
use crate::interpreter::{Flow, Op, Operand};
use crate::jit::PLACES;
use crate::memory::PAGE_SIZE;

/// With longer steps, a page is left too soon to be worth it.
const MAX_STEP: u32 = 512;

/// Accesses that move together. The place is as it is at the top of the loop.
struct Stream {
    place: Place,
    step: i32,
    /// Their indices in the block.
    accesses: Vec<u8>,
}

impl<'a> Emitter<'a> {
    pub(super) fn is_plain_loop(&self) -> bool {
        let last = &self.ops[self.ops.len() - 1];
        let is_plain = |op: &'a Op| !op.row.is_vector() && self.inliner(op).is_some();
        last.row.flow == Flow::Branch && self.target(last) == self.ops[0].pc && self.ops.iter().all(is_plain)
    }

    fn streams(&self) -> Vec<Stream> {
        // Each register, as one at the top of the loop plus a constant.
        let mut values: [Option<(u8, i32)>; 33] = std::array::from_fn(|register| Some((register as u8, 0)));
        let (mut accesses, mut may_skip) = (Vec::new(), false);
        for op in self.ops {
            accesses.extend(
                Place::of(op).zip(values[usize::from(op.rs1)]).map(|(place, from)| (op.index, place.seen_from(from))),
            );
            if op.row.form.rd == Operand::X {
                values[usize::from(op.rd)] = match op.row.name.as_str() {
                    _ if may_skip => None,
                    "addi" => values[usize::from(op.rs1)].map(|(base, offset)| (base, offset + op.immediate)),
                    "add" if op.rs1 == 0 => values[usize::from(op.rs2)],
                    _ => None,
                };
            }
            may_skip = self.choice(op).is_some();
        }
        let mut streams = Vec::<Stream>::new();
        for (index, place) in accesses {
            let is_steady = |&(base, step): &(u8, i32)| base == place.base && step.unsigned_abs() <= MAX_STEP;
            let Some((_, step)) = values[usize::from(place.base)].filter(is_steady) else { continue };
            if let Some(at) = streams.iter_mut().position(|stream| self.shares_looks && stream.place.absorb(&place)) {
                streams[at].accesses.push(index);
            } else if streams.len() < PLACES {
                streams.push(Stream { place, step, accesses: vec![index] });
            }
        }
        streams
    }

    /// Finds each stream's page, and sets the floor.
    fn prepare(&mut self, streams: &[Stream], missed: DynamicLabel) {
        // A choice may skip an instruction.
        let shortest_round = self.ops.iter().filter(|op| self.choice(op).is_none()).count() as i32;
        let first_stretch = self.later(&self.ops[0]).len() as i32 + 1;
        emit!(self; mov QWORD [rbp + context!(floor)], 0);
        for (number, Stream { place, step, .. }) in streams.iter().enumerate() {
            let base = self.read_address(place.base);
            self.find_distance(base, place, missed);
            emit!(self; mov [rbp + context!(streams) + 8 * number as i32], rdx);
            match step.signum() {
                0 => continue,
                1 => emit!(self; lea ecx, [Rq(base) + place.offsets.end - 1]; not ecx),
                _ => emit!(self; lea ecx, [Rq(base) + place.offsets.start]),
            }
            emit!(self; and ecx, PAGE_SIZE as i32 - 1; shr ecx, step.unsigned_abs().next_power_of_two().ilog2() as i8
                      ; imul rcx, rcx, -shortest_round; lea rcx, [r12 + rcx - first_stretch]
                      ; cmp rcx, [rbp + context!(floor)]; cmovl rcx, [rbp + context!(floor)]; mov [rbp + context!(floor)], rcx);
        }
    }

    /// Both copies, the first of which starts at `start`.
    pub(super) fn plain_loop(&mut self, start: DynamicLabel) {
        let (streams, next, [second, again]) = (self.streams(), self.next.take(), [self.label(), self.label()]);
        self.begin_stretch(&self.ops[0]);
        self.again = Some(second);
        self.instructions();

        emit!(self; =>second);
        self.prepare(&streams, start);
        let numbered = streams
            .iter()
            .zip(0..)
            .flat_map(|(stream, number)| stream.accesses.iter().map(move |&index| (index, number)));
        let Facts { boxed, rounds_to_nearest, .. } = self.facts;
        self.facts = Facts { boxed, rounds_to_nearest, streams: numbered.collect(), ..Facts::default() };
        let length = self.later(&self.ops[0]).len() as i32 + 1;
        let ended = self.detour(move |e| emit!(e; add r12, length; jmp =>start));
        emit!(self; =>again; sub r12, length; cmp r12, [rbp + context!(floor)]; jl =>ended);
        (self.again, self.next) = (Some(again), next);
        self.instructions();
        self.again = None;
    }
}
