//! Chooses how a frame is unwound, by the kind of code that it is in.

use super::list::Objects;
use crate::context::{Context, register};
use crate::dwarf::signal_frame;
use crate::dwarf::unwind::Caller;
use crate::error::Result;

/// Recovers the registers of a frame's caller, or gives `None` if nothing describes the code at the frame's pc.
pub(crate) fn caller(objects: &Objects, context: &mut dyn Context) -> Result<Option<Caller>> {
    let pc = context.pc();
    let object = objects.at(pc);
    if !object.elf().sections().is_code(pc) {
        return signal_frame::interrupted(context, objects.xlen());
    }
    // A stub changes only temporary registers.
    if object.elf().is_plt(pc) {
        let caller = |cfa| Caller { cfa, registers: Vec::new(), return_register: register::RA };
        return Ok(context.register(register::SP)?.map(caller));
    }
    object.file().unwinder().caller(context)
}
