//! Declares the functions that read and write the device's state: cores, variables, memory, registers and output.

use std::rc::Rc;

use kscript_debugger::{Address, At, Core, Data, Debugger, Dump, Frame, Status, Transfer};
use kscript_tensor::{DType, Number, Tensor};

use crate::declare::{functions, record};
use crate::error::Result;
use crate::functions::records::place::Place;
use crate::session::Session;
use crate::value::convert::{Bytes, Shape};
use crate::value::object::{TensorCell, TensorRef, ValueRef};

record! {
    /// Describes one core, and where it is.
    struct CoreRecord = "core" {
        /// Gives the core's number on the device.
        id: u64,
        /// Names the core's group. It is `default` if the load option `cores` was a count, and `thread` for a core that
        /// a program added. The first core of a child process, or of a program that `execve` started, has `process`.
        r#type: String,
        /// Gives the id of the core's process, in a Linux program.
        pid: Option<u64>,
        /// Says whether the core is `ready`, `waiting` or `done`, or else `idle`, which means that it is not in the
        /// launch.
        state: String,
        /// Says what a waiting core waits for: `barrier`, `time` or, for example, `flag 3` or `futex 0x1000`.
        waits_for: Option<String>,
        /// Names the innermost function that the core is in, outside `kscript.h` and its runtime.
        func: Option<String>,
        /// Names that function's source file.
        file: Option<String>,
        /// Gives the core's line in that file.
        line: Option<u64>,
    }
}

record! {
    /// Describes a transfer that has been started and has not landed.
    struct TransferRecord = "transfer" {
        /// Gives the number of the core that started the transfer.
        core: u64,
        /// Gives the tag that the core waits for the transfer by.
        tag: u64,
        /// Gives the address that the first row goes to.
        to: Address,
        /// Gives the address that the first row comes from.
        from: Address,
        /// Counts the bytes of one row.
        row_bytes: u64,
        /// Counts the rows.
        rows: u64,
        /// Gives the time just before the call that started the transfer.
        time: u64,
        /// Names the function that made that call.
        func: Option<String>,
        /// Names the source file of that call.
        file: Option<String>,
        /// Gives the line of that call.
        line: Option<u64>,
    }
}

impl TransferRecord {
    fn new(transfer: Transfer, started_in: Option<Frame>) -> Self {
        let Place { func, file, line } = Place::of_frame(started_in.as_ref());
        Self {
            core: transfer.core.0.into(),
            tag: transfer.tag.into(),
            to: Address(transfer.to),
            from: Address(transfer.from),
            row_bytes: transfer.row_bytes,
            rows: transfer.rows,
            time: transfer.started.0,
            func,
            file,
            line,
        }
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
            Status::Blocked => ("waiting", Some("file or process".to_owned())),
            Status::AwaitsSignal => ("waiting", Some("signal".to_owned())),
            Status::Stopped => ("waiting", Some("SIGCONT".to_owned())),
            Status::Done => ("done", None),
        };
        let Place { func, file, line } = Place::of_frame(core.place.as_ref());
        Self {
            id: core.id.0.into(),
            r#type: core.group.to_string(),
            pid: core.process.map(|process| process.pid.into()),
            state: state.to_owned(),
            waits_for,
            func,
            file,
            line,
        }
    }
}

/// Runs `work` with the selected frame, if there is one. It may write to the device, as an assignment does.
fn in_selected_frame<T>(
    dbg: &Session,
    work: impl FnOnce(&mut Debugger, Option<&Frame>) -> kscript_debugger::Result<T>,
) -> Result<T> {
    dbg.note_inspection();
    dbg.change(|debugger| {
        let frame = debugger.focused_frame()?;
        work(debugger, frame.as_ref())
    })
}

fn dumped_tensor(dump: &Dump) -> Result<TensorRef> {
    let tensor = Tensor::from_bytes(DType::named(dump.dtype)?, dump.bytes.clone());
    Ok(Rc::new(TensorCell { tensor: tensor.into(), dump: Some(dump.clone()) }))
}

functions! { DEBUGGER, (dbg: Session);
    /// Lists every core.
    fn cores() -> Vec<CoreRecord> {
        Ok(dbg.debugger().cores()?.into_iter().map(Into::into).collect())
    }

    /// Lists the transfers in flight, oldest first.
    fn transfers() -> Vec<TransferRecord> {
        let transfers = dbg.debugger().transfers()?;
        Ok(transfers.into_iter().map(|(transfer, frame)| TransferRecord::new(transfer, frame)).collect())
    }

    /// Gives the number of the focused core, which the other calls look at. With `core`, it first moves the focus
    /// there. A stop moves the focus to its own core, and so does a callback while it runs.
    fn focus(core: Option<i64>) -> u64 {
        let mut debugger = dbg.debugger();
        if let Some(number) = core {
            let core = debugger.core(number)?;
            debugger.set_focus(core);
        }
        Ok(debugger.focus().0.into())
    }

    /// Evaluates a C or C++ expression in the selected frame, and gives plain data. An array, a vector, a mask or a
    /// standard container is a list, a struct is a table, a `std::string` is a string, and a pointer is its address. A
    /// name such as `$a0` means a register, and an assignment writes to the program.
    fn evaluate(expr: String) -> Data {
        in_selected_frame(&dbg, |debugger, frame| debugger.evaluate(frame, &expr))
    }

    /// Gives an expression as a value, which knows its type and its place, and is read only when asked.
    fn value(expr: String) -> ValueRef {
        in_selected_frame(&dbg, |debugger, frame| debugger.value(frame, &expr)).map(|handle| dbg.own(handle))
    }

    /// Gives the parameters and variables in scope, by name. One that cannot be read here is left out.
    fn locals() -> Vec<(Rc<str>, Data)> {
        in_selected_frame(&dbg, Debugger::locals)
    }

    /// Gives the address that an expression stands for. For a pointer or an integer, that is its value. For a
    /// container, it is the address of the elements. For anything else, it is the object's own address.
    fn address(expr: String) -> Address {
        Ok(dbg.debugger().address(&At::Expression(expr))?)
    }

    /// Reads `count` elements from memory, or a shape of them. An expression stands for the address that `dbg:address`
    /// gives. Local memory is that of the focused core.
    fn read(address: At, dtype: DType, count: Shape) -> Tensor {
        Ok(dbg.debugger().read(&address, dtype, count.0)?)
    }

    /// Writes a tensor's bytes to memory. No watchpoint sees the write.
    fn write(address: At, tensor: Tensor) -> () {
        dbg.change(|debugger| debugger.write(&address, &tensor))
    }

    /// Reads an integer register, a float register, a CSR such as `vl`, or `pc`. A float register gives the float that
    /// it holds, at whichever width.
    fn register(name: String) -> Data {
        Ok(dbg.debugger().register(&name)?)
    }

    /// Writes a register. A float register keeps the width of the float that it holds, unless `dtype` is given.
    fn set_register(name: String, value: Number, dtype: Option<DType>) -> () {
        dbg.change(|debugger| debugger.set_register(&name, value, dtype))
    }

    /// Reads the group of vector registers that starts at `name`. Without `dtype`, the lanes have the type that they
    /// were last written with. After a load they are unsigned, and a mask has a 0 or a 1 for each lane.
    fn vector(name: String, dtype: Option<DType>) -> Tensor {
        Ok(dbg.debugger().vector(&name, dtype)?)
    }

    /// Writes a tensor's bytes to the vector registers, from the start of the register `name` on.
    fn set_vector(name: String, tensor: Tensor) -> () {
        dbg.change(|debugger| debugger.set_vector(&name, &tensor))
    }

    /// Gives what the program has written to standard output.
    fn stdout() -> Bytes {
        Ok(Bytes(dbg.debugger().stdout()?.to_vec()))
    }

    /// Gives what the program has written to standard error.
    fn stderr() -> Bytes {
        Ok(Bytes(dbg.debugger().stderr()?.to_vec()))
    }

    /// Reads a file in the mounts, by the program's own path for it. It gives the file as the run has left it at the
    /// frontier.
    fn read_file(path: String) -> Bytes {
        Ok(Bytes(dbg.debugger().read_file(&path)?))
    }

    /// Lists the tensors that the program has passed to `ks_dump_tensor`, oldest first. Each has a `label`, a `core`
    /// and a `time`.
    fn dumps() -> Vec<TensorRef> {
        dbg.debugger().dumps()?.iter().map(dumped_tensor).collect()
    }
}
