//! The steps of the ciphers and hashes that have instructions, each as its own standard defines it.
//!
//! They simulate a guest's instructions, and make no attempt to take constant time on the host.

pub(crate) mod aes;
pub(crate) mod polynomial;
pub(crate) mod sha2;
pub(crate) mod sm3;
pub(crate) mod sm4;
