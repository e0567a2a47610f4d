//! What is remembered about the stacks at one stop: the focus, how a core is shown, and the calls unwound so far.
//!
//! It reads no target. Whoever moves or changes the program must tell it so.

use kscript_machine::{Address, CoreId};
use rustc_hash::FxHashMap;

use super::activation::Activation;

/// Identifies one halt of the program. What carries another generation than the present one is stale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Generation(u64);

#[derive(Default)]
pub(crate) struct StackState {
    generation: Generation,
    /// The highest generation so far. It is above the present one after an excursion.
    newest: Generation,
    focus: CoreId,
    /// The index of the frame of the focused core that the user chose.
    selected: Option<usize>,
    /// A core that has stopped just after an instruction, with the address of that instruction.
    shown_at: Option<(CoreId, Address)>,
    /// A core that was asked to stop where it is, with the number of inlined calls that it is shown before.
    requested: Option<(CoreId, usize)>,
    /// Each core's activations, innermost first, as far as they have been needed.
    unwound: FxHashMap<CoreId, Vec<Activation>>,
}

impl StackState {
    pub fn generation(&self) -> Generation {
        self.generation
    }

    pub fn focus(&self) -> CoreId {
        self.focus
    }

    /// Moves the focus, and drops the choice of a frame.
    pub fn set_focus(&mut self, core: CoreId) {
        self.focus = core;
        self.selected = None;
    }

    pub(super) fn selected(&self) -> Option<usize> {
        self.selected
    }

    /// Chooses a frame of the focused core by its index, until the program or the focus moves.
    pub fn select(&mut self, index: usize) {
        self.selected = Some(index);
    }

    /// Shows a core at the instruction that it has just run, such as the store that a watchpoint saw.
    pub fn show_at_last_instruction(&mut self, core: CoreId, pc: Address) {
        self.shown_at = Some((core, pc));
    }

    pub fn shows_a_last_instruction(&self) -> bool {
        self.shown_at.is_some()
    }

    pub(super) fn last_instruction(&self, core: CoreId) -> Option<Address> {
        self.shown_at.filter(|&(shown, _)| shown == core).map(|(_, pc)| pc)
    }

    /// Notes that a breakpoint or a step asked for a core to stop where it is.
    ///
    /// An inlined call has no instruction of its own to stop before. So, as in GDB, the innermost `skipped` frames at
    /// this address are hidden, and the core is shown as not having entered them yet.
    #[inline]
    pub fn note_requested_stop(&mut self, core: CoreId, skipped: usize) {
        self.requested = Some((core, skipped));
    }

    /// Returns how many inlined frames are hidden on a core, or `None` if it was not asked to stop where it is.
    pub fn skipped_frames(&self, core: CoreId) -> Option<usize> {
        self.requested.filter(|&(requested, _)| requested == core).map(|(_, skipped)| skipped)
    }

    pub(super) fn take_unwound(&mut self, core: CoreId) -> Option<Vec<Activation>> {
        self.unwound.remove(&core)
    }

    pub(super) fn keep_unwound(&mut self, core: CoreId, activations: Vec<Activation>) {
        self.unwound.insert(core, activations);
    }

    /// Forgets all but the focus, because the program is about to move. Every frame so far becomes stale.
    #[inline]
    pub fn invalidate(&mut self) {
        self.newest.0 += 1;
        self.generation = self.newest;
        self.selected = None;
        self.shown_at = None;
        self.requested = None;
        self.invalidate_unwinding();
    }

    /// Forgets the unwound calls, because memory or a register is about to be written.
    #[inline]
    pub fn invalidate_unwinding(&mut self) {
        if !self.unwound.is_empty() {
            self.unwound.clear();
        }
    }

    /// Begins an excursion, and returns the state of the present stop for [`Self::come_back`].
    pub fn leave(&mut self) -> Self {
        let present = std::mem::replace(self, Self { newest: self.newest, focus: self.focus, ..Self::default() });
        self.invalidate();
        present
    }

    /// Ends an excursion. The frames from before it are valid again, and those from within it never will be.
    pub fn come_back(&mut self, present: Self) {
        *self = Self { newest: self.newest, ..present };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excursion_restores_the_stop_and_its_generations_are_never_used_again() {
        let mut state = StackState::default();
        state.set_focus(CoreId(2));
        state.select(3);
        let before = state.generation();

        let present = state.leave();
        let during = state.generation();
        state.set_focus(CoreId(5));
        state.come_back(present);
        assert_ne!(during, before);
        assert_eq!((state.generation(), state.focus(), state.selected()), (before, CoreId(2), Some(3)));

        state.invalidate();
        assert!(![before, during].contains(&state.generation()));
        assert_eq!((state.focus(), state.selected()), (CoreId(2), None));
    }
}
