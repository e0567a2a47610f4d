//! Spells the names of entries, and finds the entry that a name means. This module knows nothing of types or values.

pub(crate) mod lookup;
pub(crate) mod qualified;
