//! Keeps a value for each core, so that the running core's is one pointer away. It must not know what the value is.

use kscript_machine::CoreId;

/// A `T` for every core, of which one core's is selected. A core that has not been given one has a blank one.
pub struct PerCore<T> {
    selected: Box<T>,
    selected_core: CoreId,
    /// Whether the selected value need not be kept once another is selected.
    is_selected_removed: bool,
    /// The values of the other cores, by their numbers.
    others: Vec<Option<Box<T>>>,
    blank: Box<T>,
}

impl<T: Clone> PerCore<T> {
    /// Gives every core a copy of `blank`, and selects core 0.
    pub fn new(blank: T) -> Self {
        let blank = Box::new(blank);
        Self {
            selected: blank.clone(),
            selected_core: CoreId(0),
            is_selected_removed: false,
            others: Vec::new(),
            blank,
        }
    }

    #[inline(always)]
    pub fn selected(&self) -> &T {
        &self.selected
    }

    #[inline(always)]
    pub fn selected_mut(&mut self) -> &mut T {
        &mut self.selected
    }

    /// Selects a core, and returns its value.
    pub fn select(&mut self, core: CoreId) -> &mut T {
        if core != self.selected_core {
            let next = self.entry(core).take().unwrap_or_else(|| self.blank.clone());
            let previous = std::mem::replace(&mut self.selected, next);
            *self.entry(self.selected_core) = (!std::mem::take(&mut self.is_selected_removed)).then_some(previous);
            self.selected_core = core;
        }
        &mut self.selected
    }

    /// Gives a core a blank value without selecting it, and returns that value.
    pub fn reset(&mut self, core: CoreId) -> &mut T {
        let blank = self.blank.clone();
        if core == self.selected_core {
            self.selected = blank;
            self.is_selected_removed = false;
            &mut self.selected
        } else {
            self.entry(core).insert(blank)
        }
    }

    /// Returns a core's value, unless it is blank and unselected.
    pub fn get(&self, core: CoreId) -> Option<&T> {
        if core == self.selected_core { Some(&self.selected) } else { self.others.get(core.index())?.as_deref() }
    }

    /// Makes a core's value blank, and frees its memory.
    pub fn remove(&mut self, core: CoreId) {
        if core == self.selected_core {
            self.selected = self.blank.clone();
            self.is_selected_removed = true;
        } else {
            *self.entry(core) = None;
        }
    }

    /// Drops the values of the unselected cores that are not to be kept, which makes them blank.
    pub fn retain(&mut self, is_kept: impl Fn(CoreId) -> bool) {
        for (core, value) in (0..).map(CoreId).zip(&mut self.others) {
            value.take_if(|_| !is_kept(core));
        }
    }

    fn entry(&mut self, core: CoreId) -> &mut Option<Box<T>> {
        if self.others.len() <= core.index() {
            self.others.resize_with(core.index() + 1, || None);
        }
        &mut self.others[core.index()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_core_keeps_its_value_until_it_is_dropped() {
        let mut values = PerCore::new('-');
        *values.selected_mut() = 'a';
        *values.reset(CoreId(3)) = 'd';
        *values.select(CoreId(1)) = 'b';
        assert_eq!([0, 1, 2, 3].map(|core| *values.select(CoreId(core))), ['a', 'b', '-', 'd']);
        values.retain(|core| core == CoreId(1));
        assert_eq!([0, 1].map(|core| *values.select(CoreId(core))), ['-', 'b']);
    }
}
