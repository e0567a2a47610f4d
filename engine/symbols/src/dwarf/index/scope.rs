//! A point of view in the program's code, from which names are looked up. It is the same for every stop there.

/// Identifies one frame's place in the code, which decides what each name in an expression means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    /// This address says where the variables are.
    pub pc: u64,
    /// This address says which variables there are. It differs from `pc` just after a watched access.
    pub source_pc: u64,
    /// This counts the inlined calls at the address that lie within the frame. It is 0 for the innermost frame.
    pub inlined: usize,
}

impl Scope {
    /// This scope lies outside every function, so it sees only globals.
    pub const GLOBAL: Self = Self::at(u64::MAX);

    /// Returns the scope of the innermost frame at `pc`.
    pub const fn at(pc: u64) -> Self {
        Self { pc, source_pc: pc, inlined: 0 }
    }
}
