//! Declares the functions that ask how a value came about, and the class `step` of their answers.

use kscript_debugger::{self as debugger, Address, Divergence, Step};
use kscript_tensor::{Number, Tensor};

use crate::declare::{functions, options, record};
use crate::error::Result;
use crate::functions::data::tensors::Index;
use crate::functions::records::place::Place;
use crate::functions::setup::buffers::check_owner;
use crate::session::Session;
use crate::usage;
use crate::value::convert::conversion;
use crate::value::object::{BufferRef, StepRef, ValueRef};
use crate::value::{Object, Value};

options! {
    /// Says what two runs are compared by.
    struct DifferenceOptions = "difference options" {
        /// Compares global and `KS_LOCAL` variables as well as buffers. The default is `true`.
        variables: bool,
    }
}

record! {
    /// Describes the first value that two runs do not both store.
    struct DifferenceRecord = "difference" {
        /// Lists the value's origin in this run, starting with the store. It is empty if this run makes no such store.
        ours: Vec<StepRef>,
        /// Lists the value's origin in the other run. It is empty if that run makes no such store.
        theirs: Vec<StepRef>,
    }
}

/// Says whose past is asked for.
pub(super) enum Subject {
    Expression(String),
    Value(ValueRef),
    Buffer(BufferRef),
}

conversion! { Subject = "string, value or buffer", from "an expression, a value or a buffer" {
    Value::Text(text) => Subject::Expression(text),
    Value::Object(Object::Value(value)) => Subject::Value(value),
    Value::Object(Object::Buffer(buffer)) => Subject::Buffer(buffer),
} }

impl Subject {
    /// Checks that the subject is one number of this debugger's.
    pub(super) fn with_index(&self, dbg: &Session, index: Option<Index>) -> Result<debugger::Subject<'_>> {
        match (self, index) {
            (Self::Buffer(buffer), Some(index)) => {
                check_owner(dbg, buffer)?;
                Ok(debugger::Subject::Element(&buffer.item, index.flatten(&buffer.item.shape)?))
            }
            (Self::Buffer(buffer), None) => usage!("which element of `{}`? Give its index too", buffer.item.name),
            (_, Some(_)) => usage!("only a buffer takes an `index`: put it in the expression, as in `tile[3]`"),
            (Self::Value(value), None) if value.session.is(dbg) => Ok(debugger::Subject::Value(&value.item)),
            (Self::Value(value), None) => usage!("the value `{}` belongs to another debugger", value.item.name),
            (Self::Expression(text), None) => Ok(debugger::Subject::Expression(text)),
        }
    }
}

/// Readies an origin for the script, and prints the warnings that tracing it gave.
fn own_steps(dbg: &Session, steps: Vec<Step>) -> Vec<StepRef> {
    dbg.pass_warnings();
    steps.into_iter().map(|step| dbg.own(step)).collect()
}

functions! { DEBUGGER, (dbg: Session);
    /// Lists the steps by which a number got where it is now, newest first. The list ends at the step that computed the
    /// number, brought it in or left it unwritten. A buffer needs the `index` of an element. The debugger stays where
    /// it is.
    fn origin(what: Subject, index: Option<Index>) -> Vec<StepRef> {
        let steps = dbg.debugger().origin(what.with_index(&dbg, index)?)?;
        Ok(own_steps(&dbg, steps))
    }

    /// Finds the first difference between what this run and another have stored, up to their present times. It gives
    /// nothing if they agree.
    fn first_difference(other: Session, options: Option<DifferenceOptions>) -> Option<DifferenceRecord> {
        if other.is(&dbg) {
            return usage!("a run cannot differ from itself: give another debugger");
        }
        let variables = options.and_then(|options| options.variables).unwrap_or(true);
        let found = dbg.debugger().divergence(&mut other.debugger(), variables)?;
        dbg.pass_warnings();
        let Some(Divergence { ours, theirs }) = found else { return Ok(None) };
        Ok(Some(DifferenceRecord { ours: own_steps(&dbg, ours), theirs: own_steps(&other, theirs) }))
    }
}

functions! { BUFFER, (this: BufferRef);
    /// Gives the core that last wrote each element, by a store or a transfer. It is -1 where no core has.
    fn writers() -> Tensor {
        Ok(this.session.debugger().writers(&this.item)?)
    }
}

functions! { STEP, (this: StepRef);
    /// Says what happened to the number: `dma`, `store`, `load`, `compute`, or `pipe` if it was read from one. It is
    /// `input` if the number came from the script, the ELF, a hook or a file, and `unwritten` if nothing wrote it.
    let kind() -> String { Ok(this.item.kind.name().to_owned()) }

    /// Gives the number of the core that took the step.
    let core() -> u64 { Ok(this.item.core.0.into()) }

    /// Names the function that took the step. If no instruction took it, `func`, `file` and `line` are missing.
    let func() -> Option<String> { Ok(Place::of_frame(this.item.place.as_ref()).func) }

    /// Names the step's source file.
    let file() -> Option<String> { Ok(Place::of_frame(this.item.place.as_ref()).file) }

    /// Gives the step's line.
    let line() -> Option<u64> { Ok(Place::of_frame(this.item.place.as_ref()).line) }

    /// Gives the time just before the step's instruction, so `dbg:seek` to it shows that line. For a transfer, the
    /// instruction is the call that started it.
    let time() -> u64 { Ok(this.item.time.0) }

    /// Gives the time at which a transfer read and wrote its bytes.
    let landed() -> Option<u64> { Ok(this.item.landed.map(|time| time.0)) }

    /// Names what the step wrote, or what a load read, such as `tile[3]` or `$fa0`. Memory that no variable holds is
    /// named by its address.
    let name() -> String { Ok(this.item.name.clone()) }

    /// Names the variable or buffer that holds the step's memory. A register and a spill slot have none.
    let variable() -> Option<String> { Ok(this.item.variable.clone()) }

    /// Gives the element's flat index, if `variable` is an array or a buffer.
    let index() -> Option<u64> { Ok(this.item.index) }

    /// Gives the address of the step's memory.
    let address() -> Option<Address> { Ok(this.item.address) }

    /// Says where the number is: `global`, `local`, `stack` or `register`.
    let space() -> String { Ok(this.item.space.to_owned()) }

    /// Gives the number that is being followed.
    let value() -> Number { Ok(this.item.value) }

    /// Holds the step's instruction as assembly.
    let instruction() -> Option<String> { Ok(this.item.instruction.clone()) }

    /// Lists the origin of each operand of a `compute` step. For a vector instruction, the operands are the lanes that
    /// this lane was computed from.
    fn operands() -> Vec<Vec<StepRef>> {
        let origins = this.session.debugger().operands(&this.item)?;
        Ok(origins.into_iter().map(|steps| own_steps(&this.session, steps)).collect())
    }
}
