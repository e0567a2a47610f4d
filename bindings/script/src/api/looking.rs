//! Cores, frames, variables, memory, registers and output.

use std::rc::Rc;

use kscript_debugger::{Address, At, Core, DType, Data, Debugger, Frame, Number, Status, Tensor};

use super::running::{AccessRecord, place};
use crate::Session;
use crate::convert::{Bytes, Shape};
use crate::error::{Result, usage};
use crate::object::{FrameRef, TensorCell, TensorRef, ValueRef};

type Locals = Vec<(Rc<str>, Data)>;

record! {
    /// One core, and where it is.
    struct CoreRecord = "core" {
        /// Its number on the device.
        id: u64,
        /// Its group's type, which is `default` if `cores` was a count, and `thread` for a core that a program added.
        r#type: String,
        /// `idle` (not in the launch), `ready`, `waiting` or `done`.
        state: String,
        /// `barrier`, `time` or, for example, `flag 3` or `futex 0x1000`.
        waits_for: Option<String>,
        /// As a stop's.
        func: Option<String>,
        /// As a stop's.
        file: Option<String>,
        /// As a stop's.
        line: Option<u64>,
    }
}

impl From<Core> for CoreRecord {
    fn from(core: Core) -> Self {
        let (state, waits_for) = match core.status {
            Status::Idle => ("idle", None),
            Status::Ready => ("ready", None),
            Status::AtBarrier => ("waiting", Some("barrier".to_owned())),
            Status::AtFlag(flag) => ("waiting", Some(format!("flag {flag}"))),
            Status::AtFutex(address) => ("waiting", Some(format!("futex {address}"))),
            Status::Asleep => ("waiting", Some("time".to_owned())),
            Status::Done => ("done", None),
        };
        let (func, file, line) = place(core.place.as_ref());
        Self {
            id: core.id.0.into(),
            r#type: core.group.to_string(),
            state: state.to_owned(),
            waits_for,
            func,
            file,
            line,
        }
    }
}

fn in_focus<T>(
    dbg: &Session,
    work: impl FnOnce(&mut Debugger, Option<&Frame>) -> kscript_debugger::Result<T>,
) -> Result<T> {
    let mut debugger = dbg.debugger();
    let frame = debugger.focused_frame()?;
    Ok(work(&mut debugger, frame.as_ref())?)
}

functions! { DEBUGGER, (host, dbg: Session);
    /// Every core.
    fn cores() -> Vec<CoreRecord> {
        Ok(dbg.debugger().cores()?.into_iter().map(Into::into).collect())
    }

    /// Chooses the core that the other calls look at, and gives its number. A stop moves the focus to its core, and so
    /// does a callback while it runs.
    fn focus(core: Option<i64>) -> u64 {
        let mut debugger = dbg.debugger();
        let core = core.map_or(Ok(debugger.focus()), |core| debugger.core(core))?;
        debugger.set_focus(core);
        Ok(core.0.into())
    }

    /// The focused core's frames, innermost first, inlined ones included.
    fn backtrace() -> Vec<FrameRef> {
        Ok(dbg.debugger().backtrace()?.into_iter().map(|frame| dbg.own(frame)).collect())
    }

    /// A C expression as plain data: a number, a boolean, a list (arrays, vectors and masks), a table (structs) or an
    /// address (pointers). `$a0` is a register, and an assignment writes.
    fn evaluate(expr: String) -> Data {
        in_focus(&dbg, |debugger, frame| debugger.evaluate(frame, &expr))
    }

    /// The same, with its type and place, and read only when asked.
    fn value(expr: String) -> ValueRef {
        in_focus(&dbg, |debugger, frame| debugger.value(frame, &expr)).map(|handle| dbg.own(handle))
    }

    /// The parameters and variables in scope, by name. One that cannot be read here is left out.
    fn locals() -> Locals {
        in_focus(&dbg, Debugger::locals)
    }

    /// Reads `count` elements, or a shape of them. An expression gives a pointer's or an integer's value, and otherwise
    /// its own address. Local memory is the focused core's.
    fn read(address: At, dtype: DType, count: Shape) -> Tensor {
        Ok(dbg.debugger().read(&address, dtype, count.0)?)
    }

    /// Writes a tensor's bytes. No watchpoint sees it.
    fn write(address: At, tensor: Tensor) -> () {
        Ok(dbg.debugger().write(&address, &tensor)?)
    }

    /// An integer register, a CSR such as `vl`, or `pc`. A float register gives the float that it holds, at whichever width.
    fn register(name: String) -> Data {
        Ok(dbg.debugger().register(&name)?)
    }

    /// Writes one. A float register keeps the width of the float that it holds, unless `dtype` is given.
    fn set_register(name: String, value: Number, dtype: Option<DType>) -> () {
        Ok(dbg.debugger().set_register(&name, value, dtype)?)
    }

    /// The register group that starts at `name`, by default as it was last written. A load gives unsigned lanes, and a
    /// mask a 0 or a 1 for each lane.
    fn vector(name: String, dtype: Option<DType>) -> Tensor {
        Ok(dbg.debugger().vector(&name, dtype)?)
    }

    /// Writes a tensor's bytes from the start of a vector register on.
    fn set_vector(name: String, tensor: Tensor) -> () {
        Ok(dbg.debugger().set_vector(&name, &tensor)?)
    }

    /// What the program has printed.
    fn stdout() -> Bytes {
        Ok(Bytes(dbg.debugger().stdout()?.to_vec()))
    }

    /// What the program has written to standard error.
    fn stderr() -> Bytes {
        Ok(Bytes(dbg.debugger().stderr()?.to_vec()))
    }

    /// The tensors that the program has passed to `ks_dump_tensor`, oldest first, each with its `label`, `core` and `time`.
    fn dumps() -> Vec<TensorRef> {
        let dumps = dbg.debugger().dumps()?.to_vec().into_iter();
        dumps.map(|dump| {
            let tensor = Tensor::from_bytes(DType::named(dump.dtype)?, dump.bytes.clone()).into();
            Ok(Rc::new(TensorCell { tensor, dump: Some(dump) }))
        }).collect()
    }

    /// The text of a source line. The file is sought where it was compiled, and then beside the ELF.
    fn source(file: String, line: u64) -> String {
        let mut lines = dbg.debugger().source(&file)?;
        match line as usize {
            line if (1..=lines.len()).contains(&line) => Ok(lines.swap_remove(line - 1)),
            _ => usage!("`{file}` has no line {line}: it has {}", lines.len()),
        }
    }
}

functions! { FRAME, (host, this: FrameRef);
    /// The core that it is on.
    let core() -> u64 { Ok(this.item.core.0.into()) }

    /// Its function.
    let func() -> Option<String> { Ok(this.item.function().map(str::to_owned)) }

    /// Its source file.
    let file() -> Option<String> { Ok(this.item.file().map(str::to_owned)) }

    /// Its line. In an outer frame, that of the call.
    let line() -> Option<u64> { Ok(this.item.line().map(u64::from)) }

    /// Its next instruction.
    let pc() -> Address { Ok(this.item.pc) }

    /// In a watchpoint's callback, what it saw.
    let access() -> Option<AccessRecord> { Ok(this.item.touch.as_deref().cloned().map(Into::into)) }

    /// As the debugger's, in this frame. It is an error once the program has moved on.
    fn evaluate(expr: String) -> Data {
        Ok(this.session.debugger().evaluate(Some(&this.item), &expr)?)
    }

    /// As the debugger's, in this frame.
    fn value(expr: String) -> ValueRef {
        let handle = this.session.debugger().value(Some(&this.item), &expr)?;
        Ok(this.session.own(handle))
    }

    /// As the debugger's, in this frame.
    fn locals() -> Locals {
        Ok(this.session.debugger().locals(Some(&this.item))?)
    }
}

functions! { VALUE, (host, this: ValueRef);
    /// The expression, or for a child its member's name, `[index]` or `*`.
    let name() -> String { Ok(this.item.name.clone()) }

    /// The name of its type.
    let r#type() -> String { Ok(this.item.type_name().to_owned()) }

    /// Where it is, if it is in memory.
    let address() -> Option<Address> { Ok(this.item.address()) }

    /// `global`, `local`, `stack` or `register`. A computed result has none.
    let space() -> Option<String> { Ok(this.session.debugger().space(&this.item).map(str::to_owned)) }

    /// Reads it now, as `evaluate` would. One on a stack or in a register can be read only until the program moves on.
    fn get() -> Data {
        Ok(this.session.debugger().data(&this.item)?)
    }

    /// Its members, its elements, or what it points at.
    fn children() -> Vec<ValueRef> {
        let children = this.session.debugger().children(&this.item)?;
        Ok(children.into_iter().map(|child| this.session.own(child)).collect())
    }
}
