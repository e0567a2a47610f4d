//! Chooses how a frame is unwound, by the kind of code that it is in.

use std::rc::Rc;

use super::list::Objects;
use super::object::Object;
use crate::base::context::{Context, register};
use crate::base::error::Result;
use crate::dwarf::signal_frame;
use crate::dwarf::unwind::Caller;
use crate::elf::frame_state::FrameLayout;

/// Recovers the registers of a frame's caller, or gives `None` if nothing describes the code at the frame's pc.
pub(crate) fn caller(objects: &Objects, context: &mut dyn Context) -> Result<Option<Caller>> {
    let pc = context.pc();
    let object = objects.at(pc);
    if !object.elf().sections().is_code(pc) {
        return signal_frame::interrupted(context, objects.xlen());
    }
    let unwinder = object.file().unwinder();
    // A stub changes only temporary registers.
    if object.elf().is_plt(pc) {
        return unwinder.caller_by_layout(&FrameLayout { cfa: (register::SP, 0), saved: Vec::new() }, context);
    }
    match inferred_layout(object, pc) {
        Some(layout) => unwinder.caller_by_layout(&layout, context),
        None => unwinder.caller(context),
    }
}

/// Infers the frame's layout from the code, where an object that takes part in dynamic linking has no rules for it.
/// glibc's assembly, such as its lazy resolver, has rules that say nothing.
fn inferred_layout(object: &Object, pc: u64) -> Option<Rc<FrameLayout>> {
    let (elf, unwinder) = (object.elf(), object.file().unwinder());
    if (object.is_executable() && object.interpreter().is_none()) || unwinder.has_rules(pc) {
        return None;
    }
    let function = elf.symbol_at(pc).filter(|symbol| symbol.size > 0).map(|symbol| symbol.range());
    let code = match function.or_else(|| unwinder.function_range(pc)) {
        Some(function) => function,
        None => elf.symbols().gap_around(pc, elf.sections().containing(pc)?),
    };
    object.file().inferred_frames().at(elf, code, pc)
}
