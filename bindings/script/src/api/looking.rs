//! Cores, variables, memory, registers and output.

use std::rc::Rc;

use kscript_debugger::{Address, At, Core, DType, Data, Debugger, Frame, Number, Status, Tensor, Transfer};

use super::running::place;
use crate::Session;
use crate::convert::{Bytes, Shape};
use crate::error::Result;
use crate::object::{TensorCell, TensorRef, ValueRef};

pub(super) type Locals = Vec<(Rc<str>, Data)>;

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

record! {
    /// A transfer that has been started and has not landed.
    struct TransferRecord = "transfer" {
        /// The core that started it.
        core: u64,
        /// Its tag.
        tag: u64,
        /// Where its first row goes.
        to: Address,
        /// Where that comes from.
        from: Address,
        /// The bytes of one row.
        row_bytes: u64,
        /// How many rows it has.
        rows: u64,
        /// Just before the call that started it.
        time: u64,
        /// That call's function.
        func: Option<String>,
        /// Its file.
        file: Option<String>,
        /// Its line.
        line: Option<u64>,
    }
}

impl From<(Transfer, Option<Frame>)> for TransferRecord {
    fn from(
        (Transfer { core, tag, to, from, row_bytes, rows, started, .. }, frame): (Transfer, Option<Frame>),
    ) -> Self {
        let ((func, file, line), [to, from]) = (place(frame.as_ref()), [to, from].map(Address));
        Self { core: core.0.into(), tag: tag.into(), to, from, row_bytes, rows, time: started.0, func, file, line }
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
    dbg.judge().note_inspection();
    dbg.change(|debugger| debugger.focused_frame().and_then(|frame| work(debugger, frame.as_ref())))
}

functions! { DEBUGGER, (host, dbg: Session);
    /// Every core.
    fn cores() -> Vec<CoreRecord> {
        Ok(dbg.debugger().cores()?.into_iter().map(Into::into).collect())
    }

    /// The transfers in flight, oldest first.
    fn transfers() -> Vec<TransferRecord> {
        Ok(dbg.debugger().transfers()?.into_iter().map(Into::into).collect())
    }

    /// Chooses the core that the other calls look at, and gives its number. A stop moves the focus to its core, and so
    /// does a callback while it runs.
    fn focus(core: Option<i64>) -> u64 {
        let mut debugger = dbg.debugger();
        if let Some(core) = core.map(|core| debugger.core(core)).transpose()? {
            debugger.set_focus(core);
        }
        Ok(debugger.focus().0.into())
    }

    /// A C or C++ expression as plain data: a number, a boolean, a list (arrays, vectors, masks and standard
    /// containers), a string (`std::string`), a table (structs) or an address (pointers). `$a0` is a register, and an assignment writes.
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

    /// The address that an expression names: a pointer's or an integer's value, that of a container's elements, and
    /// otherwise its own.
    fn address(expr: String) -> Address {
        Ok(dbg.debugger().address(&At::Expression(expr))?)
    }

    /// Reads `count` elements, or a shape of them. An expression means its `address`. Local memory is the focused core's.
    fn read(address: At, dtype: DType, count: Shape) -> Tensor {
        Ok(dbg.debugger().read(&address, dtype, count.0)?)
    }

    /// Writes a tensor's bytes. No watchpoint sees it.
    fn write(address: At, tensor: Tensor) -> () {
        dbg.change(|debugger| debugger.write(&address, &tensor))
    }

    /// An integer register, a CSR such as `vl`, or `pc`. A float register gives the float that it holds, at whichever width.
    fn register(name: String) -> Data {
        Ok(dbg.debugger().register(&name)?)
    }

    /// Writes one. A float register keeps the width of the float that it holds, unless `dtype` is given.
    fn set_register(name: String, value: Number, dtype: Option<DType>) -> () {
        dbg.change(|debugger| debugger.set_register(&name, value, dtype))
    }

    /// The register group that starts at `name`, by default as it was last written. A load gives unsigned lanes, and a
    /// mask a 0 or a 1 for each lane.
    fn vector(name: String, dtype: Option<DType>) -> Tensor {
        Ok(dbg.debugger().vector(&name, dtype)?)
    }

    /// Writes a tensor's bytes from the start of a vector register on.
    fn set_vector(name: String, tensor: Tensor) -> () {
        dbg.change(|debugger| debugger.set_vector(&name, &tensor))
    }

    /// What the program has printed.
    fn stdout() -> Bytes {
        Ok(Bytes(dbg.debugger().stdout()?.to_vec()))
    }

    /// What the program has written to standard error.
    fn stderr() -> Bytes {
        Ok(Bytes(dbg.debugger().stderr()?.to_vec()))
    }

    /// The bytes of a file in the mounts, by the program's path for it, as the run has left it at the frontier.
    fn read_file(path: String) -> Bytes {
        Ok(Bytes(dbg.debugger().read_file(&path)?))
    }

    /// The tensors that the program has passed to `ks_dump_tensor`, oldest first, each with its `label`, `core` and `time`.
    fn dumps() -> Vec<TensorRef> {
        let dumps = dbg.debugger().dumps()?.to_vec().into_iter();
        dumps.map(|dump| {
            let tensor = Tensor::from_bytes(DType::named(dump.dtype)?, dump.bytes.clone()).into();
            Ok(Rc::new(TensorCell { tensor, dump: Some(dump) }))
        }).collect()
    }
}
