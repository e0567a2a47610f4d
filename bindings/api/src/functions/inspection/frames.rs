//! Declares the functions that show frames and the code that they are in, and the class `frame`.

use std::rc::Rc;

use kscript_debugger::{Address, At, Data, Instruction};

use crate::declare::{functions, record};
use crate::error::Result;
use crate::functions::control::breakpoints::code_place;
use crate::functions::records::stop::AccessRecord;
use crate::session::Session;
use crate::usage;
use crate::value::object::{FrameRef, ValueRef};

record! {
    /// Describes one instruction.
    struct InstructionRecord = "instruction" {
        /// Gives the address of the instruction.
        address: Address,
        /// Counts the instruction's bytes.
        size: u64,
        /// Holds the instruction as assembly.
        text: String,
        /// Names the function or label that the instruction is in.
        func: Option<String>,
        /// Counts the bytes from the start of that function or label.
        offset: Option<u64>,
        /// Names the instruction's source file.
        file: Option<String>,
        /// Gives the instruction's line.
        line: Option<u64>,
    }
}

impl From<Instruction> for InstructionRecord {
    fn from(Instruction { address, size, text, symbol, line }: Instruction) -> Self {
        let (func, offset) = symbol.unzip();
        let (file, line) = line.unzip();
        Self { address, size, text, func, offset, file, line: line.map(u64::from) }
    }
}

/// Lists either a frame's parameters or its other variables.
fn variables(frame: &FrameRef, parameters: bool) -> Result<Vec<ValueRef>> {
    let handles = frame.session.debugger().variables(&frame.item, parameters)?;
    Ok(handles.into_iter().map(|handle| frame.session.own(handle)).collect())
}

functions! { DEBUGGER, (dbg: Session);
    /// Lists the focused core's frames, innermost first. Inlined functions have frames too.
    fn backtrace() -> Vec<FrameRef> {
        dbg.note_inspection();
        Ok(dbg.debugger().backtrace()?.into_iter().map(|frame| dbg.own(frame)).collect())
    }

    /// Gives the selected frame, which `evaluate`, `watch`, `finish` and their like use. At first that is the place of
    /// the stop. An `index` selects another, until the program or the focus moves. A core that is idle or done has no
    /// frame.
    fn frame(index: Option<u64>) -> Option<FrameRef> {
        dbg.note_inspection();
        let mut debugger = dbg.debugger();
        if let Some(index) = index {
            debugger.select_frame(index as usize)?;
        }
        Ok(debugger.focused_frame()?.map(|frame| dbg.own(frame)))
    }

    /// Lists `count` instructions from a place on, or else the whole function there. The place is written as for a
    /// breakpoint, and is by default the selected frame's.
    fn disassemble(r#where: Option<At>, count: Option<u64>) -> Vec<InstructionRecord> {
        let instructions = dbg.debugger().disassemble(r#where.as_ref().map(code_place), count)?;
        Ok(instructions.into_iter().map(Into::into).collect())
    }

    /// Gives the text of a source line. The file is sought through the `source_map`, then where it was compiled, and
    /// then beside the ELF.
    fn source(file: String, line: u64) -> String {
        let mut lines = dbg.debugger().source(&file)?;
        if !(1..=lines.len() as u64).contains(&line) {
            return usage!("`{file}` has no line {line}: it has {}", lines.len());
        }
        Ok(lines.swap_remove(line as usize - 1))
    }

    /// Lists all the lines of a source file.
    fn source_lines(file: String) -> Vec<String> {
        Ok(dbg.debugger().source(&file)?)
    }

    /// Adds to the `source_map`: what was compiled in the folder `from` is now in `to`.
    fn map_sources(from: String, to: String) -> () {
        dbg.debugger().map_sources(from.into(), to.into());
        Ok(())
    }
}

functions! { FRAME, (this: FrameRef);
    /// Gives the number of the core that the frame is on.
    let core() -> u64 { Ok(this.item.core.0.into()) }

    /// Gives the frame's index in the backtrace, from 0.
    let index() -> u64 { Ok(this.item.index as u64) }

    /// Says whether the frame's function was inlined into that of the next frame.
    let inlined() -> bool { Ok(this.item.is_inlined()) }

    /// Says whether the function has already left by a tail call. Such a frame is known only from the debug
    /// information.
    let tail_call() -> bool { Ok(this.item.has_left) }

    /// Says whether this is no function, but stands between a signal's handler and the code that it interrupted.
    let signal_frame() -> bool { Ok(this.item.is_signal) }

    /// Gives the file name of the shared library that has the frame's code. It is missing in the executable.
    let library() -> Option<String> { Ok(this.item.library.as_deref().map(str::to_owned)) }

    /// Names the frame's function, with its namespaces, classes and template arguments.
    let func() -> Option<String> { Ok(this.item.function().map(str::to_owned)) }

    /// Names the frame's source file.
    let file() -> Option<String> { Ok(this.item.file().map(str::to_owned)) }

    /// Gives the frame's line. In an outer frame, that is the line of the call.
    let line() -> Option<u64> { Ok(this.item.line().map(u64::from)) }

    /// Gives the column in the frame's line, from 1.
    let column() -> Option<u64> { Ok(this.item.column().map(u64::from)) }

    /// Gives the address of the frame's next instruction.
    let pc() -> Address { Ok(this.item.pc) }

    /// Describes the access that a watchpoint saw, in the frame that is given to its `on_hit`.
    let access() -> Option<AccessRecord> { Ok(this.item.touch.as_deref().cloned().map(Into::into)) }

    /// Evaluates an expression in this frame, as `dbg:evaluate` does. It is an error once the program has moved on.
    fn evaluate(expr: String) -> Data {
        this.session.change(|debugger| debugger.evaluate(Some(&this.item), &expr))
    }

    /// Gives an expression in this frame as a value, as `dbg:value` does.
    fn value(expr: String) -> ValueRef {
        let handle = this.session.change(|debugger| debugger.value(Some(&this.item), &expr))?;
        Ok(this.session.own(handle))
    }

    /// Gives the frame's parameters and variables by name, as `dbg:locals` does.
    fn locals() -> Vec<(Rc<str>, Data)> {
        Ok(this.session.debugger().locals(Some(&this.item))?)
    }

    /// Lists the frame's parameters in order, including those that were optimised out.
    fn arguments() -> Vec<ValueRef> {
        variables(&this, true)
    }

    /// Lists the variables in scope other than the parameters, including those that were optimised out.
    fn variables() -> Vec<ValueRef> {
        variables(&this, false)
    }
}
