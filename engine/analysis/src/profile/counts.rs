//! What is counted for an instruction, and summed for everything larger. It must not know how anything is counted.

/// Declares `Counts` with these fields, and its arithmetic over all of them.
macro_rules! counts {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// The figures of an instruction, or their sum for a line, a function, a range or a core.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Counts {
            $($(#[$doc])* pub $field: u64,)*
        }

        impl std::ops::AddAssign<&Self> for Counts {
            #[inline(always)]
            fn add_assign(&mut self, other: &Self) {
                $(self.$field += other.$field;)*
            }
        }

        impl Counts {
            /// Returns what has been added since the counts were `earlier`.
            pub(super) fn since(&self, earlier: &Self) -> Self {
                Self { $($field: self.$field - earlier.$field,)* }
            }
        }
    };
}

counts! {
    instructions,
    /// The estimated cycles, including the stalls.
    cycles,
    /// The cycles spent waiting for transfers, flags, barriers and threads.
    stalls,
    vector_instructions,
    /// The bytes that instructions have loaded.
    loaded,
    /// The bytes that instructions have stored.
    stored,
    /// The bytes that transfers have moved into local memory.
    dma_in,
    /// The bytes that transfers have moved to global memory.
    dma_out,
    /// The bytes, of all four kinds, that came from or went to global memory outside the stack.
    global,
    flops,
    /// The integer operations in vector lanes.
    integer_ops,
    /// The active lanes of the instructions that heed `vl`.
    elements,
    /// The sum of VLMAX over those instructions.
    room,
}

impl<'a> std::iter::Sum<&'a Self> for Counts {
    fn sum<I: Iterator<Item = &'a Self>>(all: I) -> Self {
        let mut sum = Self::default();
        for counts in all {
            sum += counts;
        }
        sum
    }
}
