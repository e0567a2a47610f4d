//! Holds a value from a function's entry until that call returns. It must not know what the value is.

/// Work that is left to do when an open call returns.
#[derive(Clone)]
pub struct PendingCall<T>(Option<(usize, T)>);

impl<T> Default for PendingCall<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> PendingCall<T> {
    /// Remembers a value for the call that has just made the stack `depth` calls deep.
    pub fn begin(&mut self, depth: usize, value: T) {
        self.0 = Some((depth, value));
    }

    pub fn get(&self) -> Option<&T> {
        self.0.as_ref().map(|(_, value)| value)
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Gives the value back if its call has ended, now that a return has left the stack `depth` calls deep.
    #[inline(always)]
    pub fn take_if_returned(&mut self, depth: usize) -> Option<T> {
        match self.0 {
            Some((call_depth, _)) if call_depth > depth => self.0.take().map(|(_, value)| value),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_return_of_a_nested_call_does_not_end_it() {
        let mut pending = PendingCall::default();
        pending.begin(2, "malloc");
        assert_eq!(pending.take_if_returned(2), None);
        assert_eq!(pending.take_if_returned(1), Some("malloc"));
        assert!(!pending.is_open());
    }
}
