//! What the host keeps for the files that the program has opened, and what it can do with them besides reading and
//! writing. Nothing here resolves a path.

pub(super) mod handles;
pub(super) mod identities;
pub(super) mod inherited;
pub(super) mod locks;
pub(super) mod mapped;
pub(super) mod stdin;
pub(super) mod streams;
pub(super) mod terminal;
