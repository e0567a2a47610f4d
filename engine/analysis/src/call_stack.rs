//! The calls that a core has open. The profiler and the checks each keep their own record for every call.

use kscript_machine::isa::{Link, Linkage};

/// A call that has not returned.
#[derive(Clone)]
struct OpenCall<T> {
    /// The record of the function that made the call.
    caller: T,
    link: Link,
    return_address: u64,
    /// The stack pointer at the call.
    sp: u64,
}

/// Calls beyond `MAX_DEPTH` are not recorded, so that those which never return cannot take unbounded memory.
#[derive(Clone, Default)]
pub(crate) struct CallStack<T, const MAX_DEPTH: usize> {
    /// The record of the function that is running.
    pub top: T,
    open: Vec<OpenCall<T>>,
}

impl<T: Copy, const MAX_DEPTH: usize> CallStack<T, MAX_DEPTH> {
    pub fn new(top: T) -> Self {
        Self { top, open: Vec::new() }
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Saves the running function's record until the call returns, and says whether there was room for it.
    #[inline]
    pub fn call(&mut self, link: Link, return_address: u64, sp: u64) -> bool {
        let has_room = self.open.len() < MAX_DEPTH;
        if has_room {
            self.open.push(OpenCall { caller: self.top, link, return_address, sp });
        }
        has_room
    }

    /// Closes the calls that a jump to `target` ends, and says whether the jump is a return.
    ///
    /// Assembly also uses `t0` for jump tables and function pointers. So only a plain jump through `ra` counts as a
    /// return when it does not lead back to the latest call.
    #[inline]
    pub fn leave(&mut self, linkage: Linkage, target: u64, sp: u64) -> bool {
        let Some(link) = linkage.returns else { return false };
        let is_answered =
            |call: &mut OpenCall<T>| call.return_address == target && (call.sp <= sp || call.link == Link::Alternate);
        if let Some(call) = self.open.pop_if(is_answered) {
            self.top = call.caller;
            return true;
        }
        if link == Link::Alternate || linkage.calls.is_some() {
            return false;
        }
        // An exception or a `longjmp` returns from many calls at once.
        while let Some(call) = self.open.pop_if(|call| call.sp <= sp) {
            self.top = call.caller;
            if call.sp == sp && call.link == Link::Standard {
                break;
            }
        }
        true
    }
}
