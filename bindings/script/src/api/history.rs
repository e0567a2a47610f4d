//! The past: going there, and asking how a value came about.

use kscript_debugger::{Address, Divergence, Motion, Number, Step, Stride, Tensor, Time};

use super::buffers::check_owner;
use super::running::{StopRecord, go, place};
use super::tensors::Index;
use crate::Session;
use crate::convert::conversion;
use crate::error::{Result, usage};
use crate::object::{BufferRef, Object, StepRef, ValueRef};
use crate::unread::{Notice, Noticed, Telling};
use crate::value::Value;

pub(super) enum Subject {
    Expression(String),
    Value(ValueRef),
    Buffer(BufferRef),
}

conversion!(Subject = "string, value or buffer", from "an expression, a value or a buffer" {
    Value::Text(text) => Subject::Expression(text),
    Value::Object(Object::Value(value)) => Subject::Value(value),
    Value::Object(Object::Buffer(buffer)) => Subject::Buffer(buffer),
});

options! {
    /// What two runs are compared by.
    struct DifferenceOptions = "difference options" {
        /// Whether global and `KS_LOCAL` variables count, as well as buffers. The default is `true`.
        variables: bool,
    }
}

record! {
    /// The first value that two runs do not both store.
    struct DifferenceRecord = "difference" {
        /// Its origin in this run, from the store on. It is empty if this run makes no such store.
        ours: Vec<StepRef>,
        /// The same in the other run.
        theirs: Vec<StepRef>,
    }
}

fn own(dbg: &Session, steps: Vec<Step>) -> Vec<StepRef> {
    dbg.pass_warnings();
    steps.into_iter().map(|step| dbg.own(step)).collect()
}

fn back(dbg: &Session, stride: Option<Stride>) -> Result<Noticed<StopRecord>> {
    go(dbg, Motion::Reverse(stride))
}

functions! { DEBUGGER, (host, dbg: Session);
    /// The number of instructions that all cores together have run.
    fn time() -> u64 {
        Ok(dbg.debugger().machine("the time")?.time().0)
    }

    /// The latest time that the run has reached. Before it, the device is in its [past](history.md).
    fn frontier() -> u64 {
        Ok(dbg.debugger().machine("the time")?.frontier().time.0)
    }

    /// Moves the whole device to a time, past every breakpoint, and the focus to the core that runs next. Beyond the
    /// frontier it runs on, so it may stop sooner. The reason is otherwise `step`, or `start` at the start of a launch.
    fn seek(time: u64) -> Noticed<StopRecord> {
        go(&dbg, Motion::Seek(Time(time)))
    }

    /// Goes back to the last hit of a breakpoint, a watchpoint or `swbrk()`, or else to the start of the launch.
    fn reverse_resume() -> Noticed<StopRecord> {
        back(&dbg, None)
    }

    /// Goes back to the start of the focused core's line or, from there, of its last line, entering calls at their end.
    fn reverse_step() -> Noticed<StopRecord> {
        back(&dbg, Some(Stride::Into))
    }

    /// As `reverse_step`, but over calls.
    fn reverse_next() -> Noticed<StopRecord> {
        back(&dbg, Some(Stride::Over))
    }

    /// Goes back to the call of the frame's function.
    fn reverse_finish() -> Noticed<StopRecord> {
        back(&dbg, Some(Stride::Out))
    }

    /// Goes back to the focused core's last instruction.
    fn reverse_step_instruction() -> Noticed<StopRecord> {
        back(&dbg, Some(Stride::Instruction))
    }

    /// How a number got where it is now, newest step first, back to the step that computed it, brought it in or left it
    /// unwritten. A buffer needs the `index` of an element. The debugger stays where it is.
    fn origin(what: Subject, index: Option<Index>) -> Vec<StepRef> {
        let mut debugger = dbg.debugger();
        let steps = match (what, index) {
            (Subject::Buffer(buffer), Some(index)) => {
                check_owner(&dbg, &buffer)?;
                debugger.origin_of_element(&buffer.item, index.within(&buffer.item.shape)?)?
            }
            (Subject::Buffer(buffer), None) => return usage!("which element of `{}`? Give its index too", buffer.item.name),
            (_, Some(_)) => return usage!("only a buffer takes an `index`: put it in the expression, as in `tile[3]`"),
            (Subject::Value(value), None) if value.session.is(&dbg) => debugger.origin_of(&value.item)?,
            (Subject::Value(value), None) => return usage!("the value `{}` belongs to another debugger", value.item.name),
            (Subject::Expression(text), None) => debugger.origin_of_expression(&text)?,
        };
        drop(debugger);
        Ok(own(&dbg, steps))
    }

    /// Compares what this run and another have stored up to their present times. It gives nothing if they agree.
    fn first_difference(other: Session, options: Option<DifferenceOptions>) -> Option<DifferenceRecord> {
        if other.is(&dbg) {
            return usage!("a run cannot differ from itself: give another debugger");
        }
        let variables = options.unwrap_or_default().variables.unwrap_or(true);
        let found = dbg.debugger().divergence(&mut other.debugger(), variables)?;
        dbg.pass_warnings();
        Ok(found.map(|Divergence { ours, theirs }| DifferenceRecord { ours: own(&dbg, ours), theirs: own(&other, theirs) }))
    }
}

functions! { BUFFER, (host, this: BufferRef);
    /// For each element, the core that last wrote it, by a store or a transfer, or -1 if none has.
    fn writers() -> Tensor {
        Ok(this.session.debugger().writers(&this.item)?)
    }
}

functions! { STEP, (host, this: StepRef);
    /// `dma`, `store`, `load` or `compute`; `input` for what came from the script, the ELF, a hook or a file; or `unwritten`.
    let kind() -> String { Ok(this.item.kind.name().to_owned()) }

    /// The core that took it.
    let core() -> u64 { Ok(this.item.core.0.into()) }

    /// Its function. Like the file and the line, it is missing for what no instruction did.
    let func() -> Option<String> { Ok(place(this.item.place.as_ref()).0) }

    /// Its source file.
    let file() -> Option<String> { Ok(place(this.item.place.as_ref()).1) }

    /// Its line.
    let line() -> Option<u64> { Ok(place(this.item.place.as_ref()).2) }

    /// Just before its instruction, so `dbg:seek` shows that line. For a transfer, that is the call that started it.
    let time() -> u64 { Ok(this.item.time.0) }

    /// For a transfer, when it read and wrote.
    let landed() -> Option<u64> { Ok(this.item.landed.map(|time| time.0)) }

    /// What it wrote or, for a load, read, such as `tile[3]` or `$fa0`. Memory that no variable holds goes by its address.
    let name() -> String { Ok(this.item.name.clone()) }

    /// The variable or buffer that holds that memory. A register and a spill have none.
    let variable() -> Option<String> { Ok(this.item.variable.clone()) }

    /// If that is an array or a buffer, the element's flat index.
    let index() -> Option<u64> { Ok(this.item.index) }

    /// That memory's address.
    let address() -> Option<Address> { Ok(this.item.address) }

    /// `global`, `local`, `stack` or `register`.
    let space() -> String { Ok(this.item.space.to_owned()) }

    /// The number that is being followed.
    let value() -> Number { Ok(this.item.value) }

    /// Its assembly.
    let instruction() -> Option<String> { Ok(this.item.instruction.clone()) }

    /// For a step that computes, the origin of each operand. Those of a vector instruction are the lanes that gave this one.
    fn operands() -> Vec<Vec<StepRef>> {
        let chains = this.session.debugger().operands(&this.item)?;
        Ok(chains.into_iter().map(|steps| own(&this.session, steps)).collect())
    }
}

functions! { FUNCTIONS, (host);
    /// Runs one of the built-in [hunts](hunts.md): `wrong_output`, `flaky`, `regression` or `bisect`. The result has `ok`,
    /// a report as `text`, and what was found as data. A result that is not `ok`
    /// [fails the script](testing.md#results-that-must-be-read) unless it is read.
    fn hunt(name: String, options: Value) -> Noticed<Value> {
        let notices_before = host.ledger.count();
        let result = crate::lua::hunt(host, &name, options)?;
        let Some(Value::Text(report)) = result.field("text").filter(|_| result.is_false()) else {
            return Ok(Noticed(result, None));
        };
        // The result speaks for the comparisons and the stops that led to it.
        host.ledger.settle_since(notices_before);
        let message = format!("the hunt `{name}` failed, and the script did not look at its result's `ok`:\n{report}");
        Ok(Noticed(result, Some(host.ledger.add(Notice::new(message, Telling::of_result(host)), None))))
    }
}
