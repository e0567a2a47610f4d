//! Declares the functions that add a board's own peripherals, CSRs and instructions, and the class `hook`.

use std::cell::RefCell;
use std::rc::Rc;

use kscript_debugger::{Address, Answer, Effect, HookAccess, HookCall, HookId};

use crate::declare::{functions, options};
use crate::error::Result;
use crate::session::{HookHandler, Session, WeakSession};
use crate::usage;
use crate::value::convert::{Bytes, IntoValue, conversion};
use crate::value::object::{ActiveHook, HookRef};
use crate::value::{Callback, FromValue, Value};

// An instruction's two source registers are named by the fields that start at these bits.
const RS1_LOW_BIT: u32 = 15;
const RS2_LOW_BIT: u32 = 20;

options! {
    /// Holds the functions that stand for a peripheral or a CSR. Each is called with a hook, before the instruction has
    /// any effect.
    struct PortOptions = "port options" {
        /// Is called for each read, and gives the integer that is read. Without it, reads give 0.
        read: Rc<dyn Callback>,
        /// Is called for each write. Without it, writes are ignored.
        write: Rc<dyn Callback>,
    }
}

/// Answers a hook's calls with the script's functions.
struct ScriptHook {
    session: WeakSession,
    /// This answers a read, or runs an instruction.
    read: Option<Rc<dyn Callback>>,
    write: Option<Rc<dyn Callback>>,
}

impl HookHandler for ScriptHook {
    fn answer(&self, call: HookCall) -> Result<Answer> {
        let is_write = matches!(call.access, HookAccess::Write { .. });
        let function = if is_write { &self.write } else { &self.read };
        let (Some(function), Some(session)) = (function, self.session.upgrade()) else { return Ok(Answer::default()) };

        let hook = session.own(ActiveHook { call, effects: RefCell::new(Some(Vec::new())) });
        let result = function.call(hook.clone().into_value());
        // The hook's call is over even if the function has failed.
        let effects = hook.item.effects.take().unwrap_or_default();
        let result = result?;
        let value = if is_write { Ok(None) } else { Option::from_value(result) };
        let value = value.map_err(|error| error.within(|| format!("the result of the hook at {}", call.pc)))?;
        Ok(Answer { value, effects, ..Answer::default() })
    }

    fn keep_alive(&self) {
        self.read.iter().chain(&self.write).for_each(|function| function.keep_alive());
    }
}

fn set_hook(dbg: &Session, id: HookId, PortOptions { read, write }: PortOptions) {
    dbg.set_hook_handler(id, Rc::new(ScriptHook { session: dbg.downgrade(), read, write }));
}

/// Adds an effect to those that take place when the hook's function has returned.
fn add_effect(hook: &HookRef, effect: Effect) -> Result<()> {
    let mut effects = hook.item.effects.borrow_mut();
    let Some(effects) = effects.as_mut() else {
        return usage!("a hook cannot be used after its function has returned");
    };
    if effects.last().is_some_and(Effect::is_final) {
        return usage!("nothing can follow a hook's `wait`, `barrier` or `exit`");
    }
    effects.push(effect);
    Ok(())
}

/// Holds what a hook adds to the program's standard output.
struct Output(Vec<u8>);

conversion! { Output = "string or integer", from "a string or a byte" {
    byte @ Value::Number(_) => Output(vec![i64::from_value(byte)? as u8]),
    text => Output(Bytes::from_value(text)?.0),
} }

functions! { DEBUGGER, (dbg: Session);
    /// Adds a memory-mapped register or device, for scalar loads and stores. It hides any memory at its addresses.
    fn peripheral(address: i64, size: u64, port: PortOptions) -> () {
        let id = dbg.debugger().add_peripheral(Address(address as u64), size)?;
        set_hook(&dbg, id, port);
        Ok(())
    }

    /// Adds a CSR. It hides any of the device's own that has the same number.
    fn csr(number: u64, port: PortOptions) -> () {
        let id = dbg.debugger().add_csr(number)?;
        set_hook(&dbg, id, port);
        Ok(())
    }

    /// Has a function run each instruction for which `word & mask == match`, even one that the device has. `run` is
    /// called with a hook, and an integer that it returns goes to the register `rd`.
    fn instruction(mask: u64, r#match: u64, run: Rc<dyn Callback>) -> () {
        let id = dbg.debugger().add_instruction(mask, r#match)?;
        set_hook(&dbg, id, PortOptions { read: Some(run), write: None });
        Ok(())
    }
}

functions! { HOOK, (this: HookRef);
    /// Gives the number of the core that called the hook. That core has the focus during the call.
    let core() -> u64 { Ok(this.item.call.core.0.into()) }

    /// Gives the address of the instruction that called the hook.
    let pc() -> Address { Ok(this.item.call.pc) }

    /// Gives the offset of a read or a write from the start of the peripheral.
    let offset() -> Option<u64> {
        Ok(match this.item.call.access {
            HookAccess::Read { offset, .. } | HookAccess::Write { offset, .. } => Some(offset),
            HookAccess::Execute { .. } => None,
        })
    }

    /// Counts the bytes of a read or a write.
    let size() -> Option<u64> {
        Ok(match this.item.call.access {
            HookAccess::Read { size, .. } | HookAccess::Write { size, .. } => Some(size),
            HookAccess::Execute { .. } => None,
        })
    }

    /// Gives the bits that a write stores.
    let value() -> Option<u64> {
        let HookAccess::Write { value, .. } = this.item.call.access else { return Ok(None) };
        Ok(Some(value))
    }

    /// Gives the bits of a hooked instruction.
    let word() -> Option<u64> {
        let HookAccess::Execute { word } = this.item.call.access else { return Ok(None) };
        Ok(Some(word.into()))
    }

    /// Gives the value of the integer register that a hooked instruction's `rs1` field names. On RV32 it is never
    /// negative.
    let rs1() -> Option<i64> { Ok(this.session.debugger().hook_operand(&this.item.call, RS1_LOW_BIT)?) }

    /// Gives the value of the integer register that a hooked instruction's `rs2` field names. On RV32 it is never
    /// negative.
    let rs2() -> Option<i64> { Ok(this.session.debugger().hook_operand(&this.item.call, RS2_LOW_BIT)?) }

    /// Starts a transfer, as `ks_dma` does. All of a hook's methods take effect in order, once its function has
    /// returned.
    fn dma(to: i64, from: i64, bytes: u64, tag: i64) -> () {
        let [to, from] = [to, from].map(i64::cast_unsigned);
        add_effect(&this, Effect::Dma { to, to_stride: 0, from, from_stride: 0, row_bytes: bytes, rows: 1, tag })
    }

    /// Starts a transfer of several rows, as `ks_dma_2d` does.
    fn dma_2d(to: i64, to_stride: i64, from: i64, from_stride: i64, row_bytes: u64, rows: u64, tag: i64) -> () {
        let [to, from] = [to, from].map(i64::cast_unsigned);
        add_effect(&this, Effect::Dma { to, to_stride, from, from_stride, row_bytes, rows, tag })
    }

    /// Waits for the core's transfers that have this tag, as `ks_dma_wait` does.
    fn dma_wait(tag: i64) -> () {
        add_effect(&this, Effect::DmaWait(tag))
    }

    /// Signals a flag, as `ks_signal` does.
    fn signal(flag: i64) -> () {
        add_effect(&this, Effect::Signal(flag))
    }

    /// Adds a string to the program's standard output. An integer adds its low byte.
    fn output(text: Output) -> () {
        add_effect(&this, Effect::Print(text.0))
    }

    /// Waits for a flag, as `ks_wait` does. No other method of the hook may follow it.
    fn wait(flag: i64) -> () {
        add_effect(&this, Effect::Wait(flag))
    }

    /// Waits for the launch's other cores, as `ks_barrier` does. No other method of the hook may follow it.
    fn barrier() -> () {
        add_effect(&this, Effect::Barrier)
    }

    /// Ends every core, with the low byte of `code` as the exit code. No other method of the hook may follow it.
    fn exit(code: Option<i64>) -> () {
        add_effect(&this, Effect::Exit(code.unwrap_or(0) as u8))
    }
}
