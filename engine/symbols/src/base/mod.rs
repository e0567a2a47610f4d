//! What every layer uses: the errors, the interface to a stopped frame, and the spelling of names. It reads no ELF.

pub(crate) mod context;
pub(crate) mod error;
pub(crate) mod spelling;
