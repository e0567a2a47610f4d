//! The instructions of one function as a graph, and where a loaded value goes in it.

use std::collections::BTreeSet;
use std::ops::Range;

use kscript_machine::isa::{self, Decoded, Flow, Immediate, Link, Operand};
use kscript_machine::{Address, CoreId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::target::Target;

/// A larger function is not followed, so nothing is known of its loads.
const MAX_INSTRUCTIONS: usize = 1 << 16;
const A0: u8 = 10;
const ARGUMENTS: u32 = 0xff << A0;
/// `ra`, the arguments and the temporaries.
const CALLER_SAVED: u32 = 0xf003_fce2;
/// `sp` and the frame pointer.
const FRAME_BASES: [u8; 2] = [2, 8];

type Addresses = FxHashSet<u64>;

/// The instructions that can be reached from a function's entry. A call is taken to return.
pub(crate) struct Function {
    entry: u64,
    instructions: FxHashMap<u64, Decoded>,
    predecessors: FxHashMap<u64, Vec<u64>>,
    /// The instructions of each loop, with its head. A loop with two ways back to its head counts as two.
    loops: Vec<(u64, Addresses)>,
}

/// The integer registers and the slots of the frame that depend on a value.
#[derive(Clone, Default, PartialEq)]
struct Taint {
    registers: u32,
    slots: BTreeSet<(u8, i32)>,
}

/// What depends on a value before each instruction that comes after it.
pub(crate) struct Dependents<'a> {
    function: &'a Function,
    before: FxHashMap<u64, Taint>,
}

fn successors(pc: u64, instruction: &Decoded) -> impl Iterator<Item = u64> + use<> {
    let (next, target) =
        (pc.wrapping_add(instruction.length.into()), pc.wrapping_add_signed(instruction.immediate.into()));
    let both = match instruction.row.flow {
        Flow::Branch => [Some(next), Some(target)],
        Flow::Jump if instruction.linkage().calls.is_some() => [Some(next), None],
        Flow::Jump => [(instruction.row.form.immediate == Immediate::J).then_some(target), None],
        _ => [Some(next), None],
    };
    both.into_iter().flatten()
}

/// All that can be reached from `starts`, with them.
fn reach<I: IntoIterator<Item = u64>>(
    starts: impl IntoIterator<Item = u64>,
    mut next: impl FnMut(u64) -> I,
) -> Addresses {
    let (mut reached, mut due) = (Addresses::default(), Vec::from_iter(starts));
    while let Some(pc) = due.pop() {
        if reached.insert(pc) {
            due.extend(next(pc));
        }
    }
    reached
}

impl Function {
    pub fn read(target: &mut dyn Target, code: Range<u64>) -> Self {
        let (mut instructions, mut back_edges) = (FxHashMap::default(), Vec::new());
        let mut predecessors = FxHashMap::<u64, Vec<u64>>::default();
        // A walk in depth. An edge to an instruction that is still on its path closes a loop.
        let (mut path, mut on_path) = (vec![(None, vec![code.start])], Addresses::default());
        while let Some((from, due)) = path.last_mut() {
            let from = *from;
            let Some(pc) = due.pop() else {
                from.map(|from| on_path.remove(&from));
                path.pop();
                continue;
            };
            predecessors.entry(pc).or_default().extend(from);
            if on_path.contains(&pc) {
                back_edges.extend(from.map(|from| (from, pc)));
            } else if code.contains(&pc)
                && !instructions.contains_key(&pc)
                && instructions.len() < MAX_INSTRUCTIONS
                && let Some(instruction) =
                    isa::decode_from(target.xlen(), |bytes| target.read(CoreId(0), Address(pc), bytes))
            {
                instructions.insert(pc, instruction);
                on_path.insert(pc);
                path.push((Some(pc), successors(pc, &instruction).collect()));
            }
        }
        let body = |(tail, head): (u64, u64)| {
            let earlier = |pc| predecessors.get(&pc).filter(|_| pc != head).into_iter().flatten().copied();
            (head, reach([tail, head], earlier))
        };
        let loops = back_edges.into_iter().map(body).collect();
        Self { entry: code.start, instructions, predecessors, loops }
    }

    pub fn instructions(&self) -> impl Iterator<Item = (u64, &Decoded)> {
        self.instructions.iter().map(|(pc, instruction)| (*pc, instruction))
    }

    fn successors(&self, pc: u64) -> impl Iterator<Item = u64> + use<> {
        self.instructions.get(&pc).map(|instruction| successors(pc, instruction)).into_iter().flatten()
    }

    /// The call that returns to this address.
    pub fn call_before(&self, pc: u64) -> Option<u64> {
        let is_it = |call: &u64| {
            self.instructions
                .get(call)
                .is_some_and(|it| it.linkage().calls.is_some() && call + u64::from(it.length) == pc)
        };
        [2, 4].into_iter().filter_map(|length| pc.checked_sub(length)).find(is_it)
    }

    /// What is computed from the result of the load or the call at `source`.
    pub fn dependents(&self, source: u64) -> Dependents<'_> {
        self.spread(source, Taint::default(), |pc, _| pc == source)
    }

    /// Whether that result decides when a loop that holds `source` ends.
    pub fn ends_a_loop(&self, source: u64) -> bool {
        self.loops.iter().filter(|(_, body)| body.contains(&source)).any(|(head, body)| {
            // What runs on only one side of a branch on the value depends on it too, as the result of `a && b` does.
            let mut decided = Addresses::default();
            loop {
                let branches: Vec<_> = self
                    .spread(source, Taint::default(), |pc, _| pc == source || decided.contains(&pc))
                    .branches()
                    .filter(|pc| body.contains(pc))
                    .collect();
                if branches.iter().any(|&pc| self.successors(pc).any(|next| !body.contains(&next))) {
                    return true;
                }
                let known = decided.len();
                let within = |pc: u64| self.successors(pc).filter(|next| next != head && body.contains(next));
                for pc in branches {
                    let mut sides = self.successors(pc).map(|side| reach((side != *head).then_some(side), within));
                    let (first, second) = (sides.next().unwrap_or_default(), sides.next().unwrap_or_default());
                    decided.extend(first.symmetric_difference(&second));
                }
                if decided.len() == known {
                    return false;
                }
            }
        })
    }

    /// The slots of its frame that only its own stores can change. There are none if it takes the address of any.
    fn temporaries(&self) -> FxHashSet<(u8, i32)> {
        let [sp, fp] = FRAME_BASES;
        let all = || self.instructions.values();
        let has_frame_pointer = all().any(|it| it.row.name == "addi" && (it.rd, it.rs1) == (fp, sp));
        let is_base = |register: u8| register == sp || register == fp && has_frame_pointer;
        let takes_address = |it: &Decoded| {
            let reads_base = is_base(it.rs1) || it.row.form.rs2 == Operand::X && is_base(it.rs2);
            it.row.flow == Flow::Arithmetic && reads_base && !is_base(it.rd)
        };
        let stores = all().filter(|it| it.row.flow == Flow::Store && is_base(it.rs1)).map(|it| (it.rs1, it.immediate));
        if all().any(takes_address) { FxHashSet::default() } else { stores.collect() }
    }

    /// The instructions that jump to themselves, where branches decide whether control gets there, and none of those
    /// branches depends on an argument, a call or memory other than its temporaries.
    pub fn spins_that_no_data_decides(&self) -> Vec<u64> {
        let temporaries = self.temporaries();
        let is_data = |_, it: &Decoded| match it.row.flow {
            Flow::Load => !temporaries.contains(&(it.rs1, it.immediate)),
            flow => {
                flow == Flow::Atomic
                    || it.linkage().calls.is_some()
                    || it.row.is_vector()
                    || it.row.form.rs1 == Operand::F
            }
        };
        let arguments = Taint { registers: ARGUMENTS, ..Taint::default() };
        let on_data: Addresses = self.spread(self.entry, arguments, is_data).branches().collect();
        let is_deliberate = |&spin: &u64| {
            let before = reach([spin], |pc| self.predecessors.get(&pc).into_iter().flatten().copied());
            let mut deciding =
                before.iter().filter(|&&pc| self.successors(pc).any(|next| !before.contains(&next))).peekable();
            deciding.peek().is_some() && deciding.all(|pc| !on_data.contains(pc))
        };
        let spins = self.instructions().map(|(pc, _)| pc).filter(|&pc| self.successors(pc).eq([pc]));
        let mut spins: Vec<_> = spins.filter(is_deliberate).collect();
        spins.sort_unstable();
        spins
    }

    /// Follows what is tainted at `start` onwards. The result of an instruction that `is_source` is tainted too.
    fn spread(&self, start: u64, taint: Taint, is_source: impl Fn(u64, &Decoded) -> bool) -> Dependents<'_> {
        let (mut before, mut due) = (FxHashMap::from_iter([(start, taint)]), vec![start]);
        while let Some(pc) = due.pop() {
            let Some(instruction) = self.instructions.get(&pc) else { continue };
            let after = before[&pc].after(instruction, is_source(pc, instruction));
            for next in successors(pc, instruction) {
                let known = before.get(&next);
                let mut merged = known.cloned().unwrap_or_default();
                merged.registers |= after.registers;
                merged.slots.extend(&after.slots);
                if known != Some(&merged) {
                    before.insert(next, merged);
                    due.push(next);
                }
            }
        }
        Dependents { function: self, before }
    }
}

impl Taint {
    fn has(&self, register: u8) -> bool {
        self.registers >> register & 1 != 0
    }

    fn is_read_by(&self, instruction: &Decoded) -> bool {
        let form = instruction.row.form;
        form.rs1 == Operand::X && self.has(instruction.rs1) || form.rs2 == Operand::X && self.has(instruction.rs2)
    }

    fn after(&self, instruction: &Decoded, is_source: bool) -> Self {
        let (mut after, row) = (self.clone(), instruction.row);
        let slot = FRAME_BASES.contains(&instruction.rs1).then_some((instruction.rs1, instruction.immediate));
        let mut set = |register: u8, depends: bool| {
            after.registers = (after.registers & !(1 << register) | u32::from(depends) << register) & !1;
        };
        match (row.flow, slot) {
            (Flow::Store, Some(slot)) if is_source || self.is_read_by(instruction) => _ = after.slots.insert(slot),
            (Flow::Store, Some(slot)) => _ = after.slots.remove(&slot),
            (Flow::Jump, _) if instruction.linkage().calls == Some(Link::Standard) => {
                set(A0, is_source || self.registers & ARGUMENTS != 0);
                after.registers &= !CALLER_SAVED | 1 << A0;
            }
            (Flow::System, _) if row.name == "ecall" => set(A0, is_source),
            _ if row.form.rd == Operand::X => {
                // The address of a slot stands for its value, which a load through that address then takes on.
                let is_reloaded = (row.flow == Flow::Load || row.name == "addi")
                    && slot.is_some_and(|slot| self.slots.contains(&slot));
                set(instruction.rd, is_source || is_reloaded || self.is_read_by(instruction));
            }
            _ => {}
        }
        after
    }
}

impl Dependents<'_> {
    fn all(&self) -> impl Iterator<Item = (u64, &Decoded, &Taint)> {
        self.before.iter().filter_map(|(pc, taint)| Some((*pc, self.function.instructions.get(pc)?, taint)))
    }

    fn branches(&self) -> impl Iterator<Item = u64> {
        self.all().filter(|(_, it, taint)| it.row.flow == Flow::Branch && taint.is_read_by(it)).map(|(pc, ..)| pc)
    }

    pub fn is_returned(&self) -> bool {
        self.all().any(|(_, it, taint)| it.linkage().returns == Some(Link::Standard) && taint.has(A0))
    }

    /// Whether the access at `pc` takes its address from the value.
    pub fn gives_address_of(&self, pc: u64) -> bool {
        self.before.get(&pc).zip(self.function.instructions.get(&pc)).is_some_and(|(taint, it)| taint.has(it.rs1))
    }

    /// Whether a compare-and-swap checks the value against memory: a branch on it comes straight after an `lr`, or
    /// after the mask that picks a byte out of the word.
    pub fn is_compared_after_reservation(&self) -> bool {
        let is_reservation =
            |pc: u64| self.function.instructions.get(&pc).is_some_and(|it| it.row.name.starts_with("lr."));
        self.branches().any(|pc| [4, 6, 8].into_iter().any(|distance| is_reservation(pc.wrapping_sub(distance))))
    }
}
