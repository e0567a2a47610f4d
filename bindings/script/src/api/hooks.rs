//! A board's own parts: peripherals, CSRs and instructions.

use std::rc::Rc;

use kscript_debugger::{Address, Effect, HookAccess};

use crate::Session;
use crate::convert::Bytes;
use crate::error::{Result, usage};
use crate::object::HookRef;
use crate::value::Callback;

options! {
    /// Each is called with a hook, before the instruction has any effect.
    struct PortOptions = "port options" {
        /// Gives the integer that is read. Without it, reads give 0.
        read: Rc<dyn Callback>,
        /// Without it, writes are ignored.
        write: Rc<dyn Callback>,
    }
}

fn add(hook: &HookRef, effect: Effect) -> Result<()> {
    match &mut *hook.item.effects.borrow_mut() {
        None => usage!("this hook's call is over"),
        Some(effects) if effects.last().is_some_and(Effect::is_final) => {
            usage!("nothing can follow a hook's `wait`, `barrier` or `exit`")
        }
        Some(effects) => {
            effects.push(effect);
            Ok(())
        }
    }
}

functions! { DEBUGGER, (host, dbg: Session);
    /// A memory-mapped register or device, for scalar loads and stores. It hides any memory at its addresses.
    fn peripheral(address: i64, size: u64, port: PortOptions) -> () {
        let id = dbg.debugger().add_peripheral(Address(address as u64), size)?;
        dbg.set_hook(id, port.read, port.write);
        Ok(())
    }

    /// A CSR. It hides one of the device's own.
    fn csr(number: u64, port: PortOptions) -> () {
        let id = dbg.debugger().add_csr(number)?;
        dbg.set_hook(id, port.read, port.write);
        Ok(())
    }

    /// The instructions for which `word & mask == match`, the device's own included. `run` is called with a hook, and an
    /// integer that it returns goes to `rd`.
    fn instruction(mask: u64, r#match: u64, run: Rc<dyn Callback>) -> () {
        let id = dbg.debugger().add_instruction(mask, r#match)?;
        dbg.set_hook(id, Some(run), None);
        Ok(())
    }
}

functions! { HOOK, (host, this: HookRef);
    /// The core, which has the focus during the call.
    let core() -> u64 { Ok(this.item.call.core.0.into()) }

    /// The instruction's address.
    let pc() -> Address { Ok(this.item.call.pc) }

    /// For an access, how far into the peripheral it is.
    let offset() -> Option<u64> {
        Ok(match this.item.call.access { HookAccess::Read { offset, .. } | HookAccess::Write { offset, .. } => Some(offset), _ => None })
    }

    /// For an access, its bytes.
    let size() -> Option<u64> {
        Ok(match this.item.call.access { HookAccess::Read { size, .. } | HookAccess::Write { size, .. } => Some(size), _ => None })
    }

    /// For a write, the bits that are written.
    let value() -> Option<u64> { Ok(match this.item.call.access { HookAccess::Write { value, .. } => Some(value), _ => None }) }

    /// For an instruction, its bits.
    let word() -> Option<u64> { Ok(match this.item.call.access { HookAccess::Execute { word } => Some(word.into()), _ => None }) }

    /// For an instruction, what the integer register in its `rs1` field holds. On RV32 it is never negative.
    let rs1() -> Option<i64> { Ok(this.session.debugger().hook_operand(&this.item.call, 15)?) }

    /// The same for `rs2`.
    let rs2() -> Option<i64> { Ok(this.session.debugger().hook_operand(&this.item.call, 20)?) }

    /// As `ks_dma`. This and the calls below take effect in order, once the hook has returned.
    fn dma(to: i64, from: i64, bytes: u64, tag: i64) -> () {
        add(&this, Effect::Dma { to: to as u64, to_stride: 0, from: from as u64, from_stride: 0, row_bytes: bytes, rows: 1, tag })
    }

    /// As `ks_dma_2d`.
    fn dma_2d(to: i64, to_stride: i64, from: i64, from_stride: i64, row_bytes: u64, rows: u64, tag: i64) -> () {
        add(&this, Effect::Dma { to: to as u64, to_stride, from: from as u64, from_stride, row_bytes, rows, tag })
    }

    /// As `ks_dma_wait`.
    fn dma_wait(tag: i64) -> () {
        add(&this, Effect::DmaWait(tag))
    }

    /// As `ks_signal`.
    fn signal(flag: i64) -> () {
        add(&this, Effect::Signal(flag))
    }

    /// Adds to the program's standard output: a string, or the one byte of an integer.
    fn output(text: Output) -> () {
        add(&this, Effect::Print(text.0))
    }

    /// As `ks_wait`. It comes last.
    fn wait(flag: i64) -> () {
        add(&this, Effect::Wait(flag))
    }

    /// As `ks_barrier`. It comes last.
    fn barrier() -> () {
        add(&this, Effect::Barrier)
    }

    /// Ends every core, with the low byte of `code` as the exit code. It comes last.
    fn exit(code: Option<i64>) -> () {
        add(&this, Effect::Exit(code.unwrap_or(0) as u8))
    }
}

pub(super) struct Output(Vec<u8>);

crate::convert::conversion!(Output = "string or integer", from "a string or a byte" {
    byte @ crate::value::Value::Number(_) => Output(vec![i64::from_value(byte)? as u8]),
    text => Output(Bytes::from_value(text)?.0),
});
