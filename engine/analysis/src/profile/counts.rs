//! What is counted for an instruction, and summed for everything larger.

macro_rules! counts {
    ($($(#[$doc:meta])* $field:ident,)*) => {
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
            pub(super) fn since(&self, earlier: &Self) -> Self {
                Self { $($field: self.$field - earlier.$field,)* }
            }
        }
    };
}

counts! {
    instructions,
    /// With the stalls.
    cycles,
    /// Cycles at waits, flags and barriers.
    stalls,
    vector_instructions,
    loaded,
    stored,
    dma_in,
    dma_out,
    /// The bytes, of all four kinds, that came from or went to global memory outside the stack.
    global,
    flops,
    /// In vector lanes.
    integer_ops,
    /// The active lanes of the instructions that heed `vl`, and their VLMAX.
    elements,
    room,
}

impl<'a> std::iter::Sum<&'a Self> for Counts {
    fn sum<I: Iterator<Item = &'a Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|counts| sum += counts);
        sum
    }
}
