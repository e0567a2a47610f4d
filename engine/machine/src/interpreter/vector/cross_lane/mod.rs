//! The instructions in which a lane of the result may depend on other lanes of the operands.

pub(super) mod mask;
pub(super) mod permute;
pub(super) mod reduce;
