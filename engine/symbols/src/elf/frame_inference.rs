//! Infers the layout of stack frames from code that has neither unwind rules nor symbols. It looks at no run.
//!
//! Most of a distribution's C library and loader is such code. Nothing says where its functions begin, or which calls
//! never return. So each start is a guess, which is followed through every branch and is dropped if the code does what
//! no function does: it returns with its frame still there, or calls with its return address unsaved. Code that no
//! branch reaches is tried as a new function, and then as a case of the function before it.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use kscript_isa::{Flow, Link, Opcode};
use rustc_hash::FxHashMap;

use super::code::decode;
use super::file::Elf;
use super::frame_state::{FrameLayout, FrameState};
use super::xlen::Xlen;

/// A long stretch of code is analysed in windows of this many bytes, each with as much again on either side.
const WINDOW: u64 = 64 << 10;
/// Dropped guesses are wasted work, so an analysis ends after this many steps for each byte of code.
const STEPS_PER_BYTE: usize = 8;

/// The layouts in one stretch of code. Each holds from its address up to the next.
type Layouts = Vec<(u64, Option<Rc<FrameLayout>>)>;

#[derive(Default)]
pub(crate) struct InferredFrames {
    analysed: RefCell<FxHashMap<Range<u64>, Layouts>>,
}

impl InferredFrames {
    /// Infers the layout at `pc`, which lies in `code`. That starts with a function, and may hold any number.
    pub fn at(&self, elf: &Elf, code: Range<u64>, pc: u64) -> Option<Rc<FrameLayout>> {
        let window = pc - pc % WINDOW;
        let code = code.start.max(window.saturating_sub(WINDOW))..code.end.min(window.saturating_add(2 * WINDOW));
        let bytes = elf.bytes_at(code.start)?.get(..code.end.checked_sub(code.start)? as usize)?;
        let mut analysed = self.analysed.borrow_mut();
        let layouts = analysed.entry(code.clone()).or_insert_with(|| infer(bytes, code.start, elf.xlen()));
        layouts[..layouts.partition_point(|(start, _)| *start <= pc)].last()?.1.clone()
    }
}

/// What is known of one instruction that has been reached.
#[derive(Clone)]
struct Reached {
    depth: Option<i64>,
    layout: Option<Rc<FrameLayout>>,
}

/// What a guess has led to.
#[derive(Default)]
struct Trial {
    /// These halfwords have been reached.
    reached: Vec<usize>,
    /// Each call has the offset that it may return to here, with the state there.
    returns: Vec<(usize, FrameState)>,
    /// These are the calls and the computed jumps, whose state is that of their function's body.
    anchors: Vec<(usize, FrameState)>,
}

/// The analysis of one stretch of code. Positions are offsets from its start.
struct Analysis<'a> {
    code: &'a [u8],
    xlen: Xlen,
    /// There is one item for each halfword.
    reached: Vec<Option<Reached>>,
    anchors: BTreeMap<usize, FrameState>,
    steps_left: usize,
}

fn infer(code: &[u8], start: u64, xlen: Xlen) -> Layouts {
    let reached = vec![None; code.len() / 2];
    let mut analysis =
        Analysis { code, xlen, reached, anchors: BTreeMap::new(), steps_left: STEPS_PER_BYTE * code.len() };
    let mut offset = 0;
    while let Some(reached) = analysis.reached.get(offset / 2) {
        let is_explained = reached.is_some() || analysis.guess(offset, FrameState::at_entry()) || {
            let body = analysis.anchors.range(..offset).next_back().map(|(_, state)| state.clone());
            body.is_some_and(|body| analysis.guess(offset, body))
        };
        offset = if is_explained { offset + 2 } else { analysis.end_of_block(offset) };
    }
    let layouts = analysis.reached.into_iter().map(|reached| reached?.layout);
    let mut layouts: Layouts = (0..).map(|half| start + 2 * half).zip(layouts).collect();
    layouts.dedup_by(|later, earlier| later.1 == earlier.1);
    layouts.shrink_to_fit();
    layouts
}

impl Analysis<'_> {
    /// Returns the offset after the next jump, or after the next halfword that is no instruction.
    fn end_of_block(&self, mut offset: usize) -> usize {
        while let Some(instruction) = decode(&self.code[offset..], self.xlen) {
            offset += usize::from(instruction.length);
            if instruction.row.flow == Flow::Jump {
                return offset;
            }
        }
        offset + 2
    }

    /// Tries a state at an offset. If that holds up, it goes on after each call, where the guess is that it returns.
    fn guess(&mut self, offset: usize, state: FrameState) -> bool {
        let Some(returns) = self.try_from(offset, state) else { return false };
        let mut pending = VecDeque::from(returns);
        while let Some((offset, state)) = pending.pop_front() {
            pending.extend(self.try_from(offset, state).unwrap_or_default());
        }
        true
    }

    /// Follows the code up to its calls, and gives the places that those return to. A failure leaves no trace.
    fn try_from(&mut self, offset: usize, state: FrameState) -> Option<Vec<(usize, FrameState)>> {
        let mut trial = Trial::default();
        let mut pending = vec![(offset, state)];
        while let Some((offset, state)) = pending.pop() {
            if self.follow(offset, state, &mut trial, &mut pending).is_none() {
                trial.reached.into_iter().for_each(|half| self.reached[half] = None);
                return None;
            }
        }
        self.anchors.extend(trial.anchors);
        Some(trial.returns)
    }

    /// Follows one path, and adds the targets of its branches to `pending`. It gives `None` if the path makes no sense.
    fn follow(
        &mut self,
        mut offset: usize,
        mut state: FrameState,
        trial: &mut Trial,
        pending: &mut Vec<(usize, FrameState)>,
    ) -> Option<()> {
        let mut layout: Option<Rc<FrameLayout>> = None;
        loop {
            match self.reached.get(offset / 2) {
                None => return Some(()),
                Some(Some(known)) => return known.depth.zip(state.depth()).is_none_or(|(a, b)| a == b).then_some(()),
                Some(None) => self.steps_left = self.steps_left.checked_sub(1)?,
            }
            let instruction = decode(&self.code[offset..], self.xlen)?;
            let next = offset + usize::from(instruction.length);
            let now = state.layout();
            if now.as_ref() != layout.as_deref() {
                layout = now.map(Rc::new);
            }
            for half in offset / 2..next / 2 {
                self.reached[half] = Some(Reached { depth: state.depth(), layout: layout.clone() });
                trial.reached.push(half);
            }
            let target = offset.wrapping_add_signed(instruction.immediate as isize);
            let linkage = instruction.linkage();
            offset = if linkage.calls == Some(Link::Standard) {
                state.has_saved_return().then_some(())?;
                state.call();
                trial.anchors.push((offset, state.clone()));
                trial.returns.push((next, state));
                return Some(());
            } else if linkage.returns == Some(Link::Standard) {
                return state.can_return().then_some(());
            } else if linkage.calls.is_some() {
                // A routine that is called through `t0` may build the frame, which cannot be seen from here.
                return None;
            } else if instruction.row.opcode == Opcode::Jal {
                target
            } else if instruction.row.flow == Flow::Jump {
                trial.anchors.extend((!state.can_return()).then_some((offset, state)));
                return Some(());
            } else if instruction.row.flow == Flow::Branch {
                pending.push((target, state.clone()));
                next
            } else {
                state.apply(&instruction, self.xlen).then_some(next)?
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::context::register::{RA, SP};

    const GROW: u32 = 0xff01_0113; // addi sp, sp, -16
    const GROW_MORE: u32 = 0xfe01_0113; // addi sp, sp, -32
    const SHRINK_MORE: u32 = 0x0201_0113; // addi sp, sp, 32
    const SAVE: u32 = 0x0011_3423; // sd ra, 8(sp)
    const RESTORE: u32 = 0x0081_3083; // ld ra, 8(sp)
    const CALL: u32 = 0x0007_80e7; // jalr a5
    const SWITCH: u32 = 0x0007_8067; // jr a5
    const RETURN: u32 = 0x0000_8067; // ret

    /// Returns the frame's size at each instruction, with the offset of the saved return address.
    fn frames(code: &[u32]) -> Vec<(i64, Option<i64>)> {
        let layouts = infer(&code.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(), 0, Xlen::Rv64);
        let at = |index: usize| {
            let layout = layouts.iter().rfind(|(start, _)| *start <= 4 * index as u64).unwrap().1.clone().unwrap();
            assert_eq!(layout.cfa.0, SP);
            (layout.cfa.1, layout.saved.iter().find(|(register, _)| *register == RA).map(|(_, offset)| *offset))
        };
        (0..code.len()).map(at).collect()
    }

    #[test]
    fn a_call_that_never_returns_does_not_run_into_the_next_function() {
        let frames = frames(&[GROW, SAVE, CALL, GROW_MORE, SAVE, CALL, RESTORE, SHRINK_MORE, RETURN]);
        assert_eq!(frames[..4], [(0, None), (16, None), (16, Some(-8)), (0, None)]);
        assert_eq!(frames[5..], [(32, Some(-24)), (32, Some(-24)), (32, None), (0, None)]);
    }

    #[test]
    fn a_case_of_a_switch_is_in_the_frame_of_its_function_and_a_leaf_after_it_is_not() {
        let frames = frames(&[GROW_MORE, SAVE, SWITCH, CALL, RESTORE, SHRINK_MORE, RETURN, RETURN]);
        assert_eq!((frames[3], frames[7]), ((32, Some(-24)), (0, None)));
    }
}
