//! What the checks know about one open call: whose code it runs, and on whose behalf.
//!
//! A callee starts with a copy of its caller's frame, so each fact holds for nested calls too until one changes it.
//! This module must not know how calls are found.

use kscript_machine::Time;

use crate::program::{Family, Role};

/// String functions call each other only a few deep, and a loop of tail calls must not take unbounded memory.
const MAX_STRING_DEPTH: u8 = 8;

/// How far a call has come on its way through a procedure linkage table (PLT). The frame is still the caller's
/// meanwhile, so that the callee sees who has really called it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Transit {
    #[default]
    Arrived,
    InStub,
    /// The function has not been bound yet, and its stub has led to the table's header.
    InHeader,
    /// The loader's resolver is running. It ends with a jump to the function.
    InResolver,
}

/// The facts about one open call.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    /// The hash of the calls in the user's code that led here.
    pub path: u64,
    /// When the innermost call of the user's code began.
    pub user_call_began: Time,
    /// The calling convention keeps nothing in the vector registers from before this time.
    pub vectors_live_since: Time,
    /// Whether the function takes or returns vectors in vector registers.
    pub passes_vectors: bool,
    pub is_user_code: bool,
    /// Whether the accesses count as the user's. Those of the user's code do, and those of a `memcpy` that it called.
    pub acts_for_user: bool,
    pub is_in_allocator: bool,
    /// Whether locks and atomics order nothing here, because they are private to a library.
    pub ignores_sync: bool,
    /// Whether the user's code called this to print, so that what its string functions read is the user's data.
    pub is_printing: bool,
    /// Whether this is the library's code that starts or ends a thread. What it calls by pointer is the thread's own
    /// function or one of its destructors.
    pub starts_thread: bool,
    /// The size of the variable if this is one of the library's atomic functions, and otherwise 0.
    pub atomic_size: u8,
    /// The number of calls of string functions that are under way.
    pub string_depth: u8,
    /// When the user's code left for a library by a tail call, which took its own frame off the stack.
    pub tail_called_at: Option<Time>,
    /// In a library, the stack address at which the user's frames begin, and otherwise 0.
    pub library_stack_top: u64,
    /// Whether the code is [`Owner::Nameless`](crate::program::Owner::Nameless).
    pub is_nameless: bool,
    /// Whether this call itself has run a vector instruction.
    pub uses_vectors: bool,
    /// The family of the `operator new` that is under way.
    pub family: Option<Family>,
    pub transit: Transit,
    /// This is set in a function that switches contexts, and says whether that saves the present one.
    pub saves_context: Option<bool>,
    /// Whether this is a new thread's first frame, whose first call is of the library's function that starts it.
    pub is_new_thread: bool,
}

impl Frame {
    /// Returns the frame of a core's first function.
    pub(super) fn first(is_user_code: bool, now: Time) -> Self {
        Self {
            user_call_began: now,
            vectors_live_since: now,
            is_user_code,
            acts_for_user: is_user_code,
            ..Self::default()
        }
    }

    /// Says whether the call is still on its way through a procedure linkage table.
    pub fn is_in_transit(&self) -> bool {
        self.transit != Transit::Arrived
    }

    /// Returns the *place* of an instruction in this call: a hash of its address and of the user's calls that led to
    /// it.
    ///
    /// Places differ where a user would tell them apart, so all of one call of a library is one place.
    #[inline(always)]
    pub fn place(&self, pc: u64) -> u64 {
        if self.is_user_code { self.path ^ pc } else { self.path }
    }

    /// Returns a bit for each fact that decides the style of an access in this call, unless its accesses are modelled.
    #[inline(always)]
    pub fn access_traits(&self) -> Option<u32> {
        let traits =
            u32::from(self.is_user_code) | u32::from(self.acts_for_user) << 1 | u32::from(self.ignores_sync) << 2;
        (self.string_depth | self.atomic_size == 0).then_some(traits)
    }

    /// Makes a copy of the caller's frame that of a call which has just been opened.
    #[inline(always)]
    pub(super) fn forget_callers_own(&mut self) {
        self.is_new_thread = false;
        self.uses_vectors = false;
        self.saves_context = None;
        self.transit = Transit::Arrived;
    }

    /// Forgets what the frame has inherited, since control has passed between the user's code and a library.
    pub(super) fn cross_library_boundary(&mut self, is_user_code: bool, sp: u64) {
        self.is_user_code = is_user_code;
        self.acts_for_user = is_user_code;
        self.ignores_sync = false;
        self.starts_thread = false;
        self.is_printing = false;
        self.atomic_size = 0;
        self.string_depth = 0;
        self.tail_called_at = None;
        self.library_stack_top = if is_user_code { 0 } else { sp };
        self.family = self.family.filter(|_| !is_user_code);
    }

    /// Takes on the role of the function that has just been entered from `caller`.
    pub(super) fn assume_role(&mut self, role: &Role, caller: &Self) {
        let is_library = !self.is_user_code;
        self.starts_thread = false;
        match *role {
            Role::Allocator { .. } => {
                self.is_in_allocator = true;
                self.ignores_sync = true;
                self.acts_for_user = false;
                self.is_printing = false;
            }
            Role::CallersMemory | Role::Fill { .. } => self.acts_for_user = caller.acts_for_user,
            Role::String(_) => {
                self.acts_for_user = caller.acts_for_user;
                self.string_depth = (self.string_depth + 1).min(MAX_STRING_DEPTH);
            }
            Role::Atomic { size } if caller.is_user_code => self.atomic_size = size,
            // The race check models a read-write lock as a whole, so the atomics inside it must order nothing.
            Role::Lock { .. } | Role::Unlock if !caller.ignores_sync => self.ignores_sync = true,
            Role::PrivateLocks { starts_thread } => {
                self.ignores_sync = is_library;
                self.starts_thread = starts_thread;
            }
            Role::Puts => {
                self.ignores_sync = is_library;
                self.is_printing |= caller.is_user_code;
            }
            Role::Printf { is_to_string, .. } => {
                self.ignores_sync = is_library;
                self.is_printing |= caller.is_user_code && is_library;
                self.acts_for_user |= is_to_string && caller.acts_for_user;
            }
            Role::Throw => {
                self.family = None;
                self.ignores_sync = true;
                self.acts_for_user = false;
            }
            Role::Atomic { .. } | Role::Lock { .. } | Role::Unlock | Role::Arithmetic(_) => {}
            Role::New(family) => self.family = caller.family.or(Some(family)),
            Role::SwitchContext { saves } => self.saves_context = Some(saves),
            Role::Delete(_) | Role::Resolver { .. } | Role::TestCase => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call_library(caller: Frame, name: &str) -> Frame {
        let mut frame = caller;
        if caller.is_user_code {
            frame.cross_library_boundary(false, 0x1000);
        }
        frame.assume_role(&Role::of(name).unwrap(), &caller);
        frame
    }

    #[test]
    fn memcpy_acts_for_whoever_its_caller_acts_for() {
        let user = Frame::first(true, Time(0));
        assert!(call_library(user, "memcpy").acts_for_user);
        assert!(call_library(call_library(user, "sprintf"), "memcpy").acts_for_user);
        assert!(!call_library(call_library(user, "printf"), "memcpy").acts_for_user);
    }

    #[test]
    fn all_of_a_library_call_is_one_place() {
        let user = Frame::first(true, Time(0));
        let library = call_library(user, "memset");
        assert_ne!(user.place(0x10), user.place(0x14));
        assert_eq!(library.place(0x10), library.place(0x14));
    }
}
