//! The devices that sit beside the cores.

pub(crate) mod dma;
