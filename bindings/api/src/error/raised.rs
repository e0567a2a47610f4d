//! Lets an error that a callback raised pass through the API and come back to the script unchanged.
//!
//! A script may raise any of its own values, such as a table. The API cannot hold those, so it carries only a
//! [`Failure`], and the interpreter that raised the value keeps it here until the error returns.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::failure::Failure;

/// Holds the values of one interpreter's errors that are passing through the API.
pub struct RaisedValues<T>(RefCell<Vec<(Weak<Failure>, T)>>);

impl<T> Default for RaisedValues<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> RaisedValues<T> {
    /// Keeps a raised value, and gives the failure that stands for it in the API.
    pub fn hold(&self, value: T, failure: Failure) -> Rc<Failure> {
        let failure = Rc::new(failure);
        let mut held = self.0.borrow_mut();
        held.retain(|(earlier, _)| earlier.strong_count() > 0);
        held.push((Rc::downgrade(&failure), value));
        failure
    }

    /// Gives back the value that a failure stands for. There is none if another interpreter raised it.
    pub fn take(&self, failure: &Rc<Failure>) -> Option<T> {
        let mut held = self.0.borrow_mut();
        let index = held.iter().position(|(known, _)| known.as_ptr() == Rc::as_ptr(failure))?;
        Some(held.swap_remove(index).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_returns_only_to_the_interpreter_that_raised_it() {
        let [ours, theirs] = [RaisedValues::default(), RaisedValues::default()];
        let outer = ours.hold("outer", Failure::default());
        let inner = ours.hold("inner", Failure::default());
        assert_eq!(theirs.take(&outer), None);
        assert_eq!(ours.take(&outer), Some("outer"));
        assert_eq!(ours.take(&inner), Some("inner"));
    }

    #[test]
    fn the_value_of_an_error_that_was_dropped_is_released() {
        let (raised, value) = (RaisedValues::default(), Rc::new(()));
        drop(raised.hold(value.clone(), Failure::default()));
        let _next = raised.hold(Rc::new(()), Failure::default());
        assert_eq!(Rc::strong_count(&value), 1);
    }
}
