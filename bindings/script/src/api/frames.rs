//! Frames, and the code that they are in.

use std::path::PathBuf;

use kscript_debugger::{Address, At, Data, Instruction};

use super::breakpoints::place;
use super::looking::Locals;
use super::running::AccessRecord;
use crate::Session;
use crate::error::{Result, usage};
use crate::object::{FrameRef, ValueRef};

record! {
    /// One instruction.
    struct InstructionRecord = "instruction" {
        /// Where it starts.
        address: Address,
        /// Its bytes.
        size: u64,
        /// Its assembly.
        text: String,
        /// The function or label that it is in.
        func: Option<String>,
        /// Its distance from the start of that.
        offset: Option<u64>,
        /// Its source file.
        file: Option<String>,
        /// Its line.
        line: Option<u64>,
    }
}

impl From<Instruction> for InstructionRecord {
    fn from(Instruction { address, size, text, symbol, line }: Instruction) -> Self {
        let ((func, offset), (file, line)) = (symbol.unzip(), line.unzip());
        Self { address, size, text, func, offset, file, line: line.map(u64::from) }
    }
}

fn variables(frame: &FrameRef, parameters: bool) -> Result<Vec<ValueRef>> {
    let handles = frame.session.debugger().variables(&frame.item, parameters)?;
    Ok(handles.into_iter().map(|handle| frame.session.own(handle)).collect())
}

functions! { DEBUGGER, (host, dbg: Session);
    /// The focused core's frames, innermost first, inlined ones included.
    fn backtrace() -> Vec<FrameRef> {
        dbg.judge().note_inspection();
        Ok(dbg.debugger().backtrace()?.into_iter().map(|frame| dbg.own(frame)).collect())
    }

    /// The frame that `evaluate`, `watch`, `finish` and their like use, which is the place of the stop. An index chooses
    /// another, until the program or the focus moves. A core that is idle or done has none.
    fn frame(index: Option<u64>) -> Option<FrameRef> {
        dbg.judge().note_inspection();
        let mut debugger = dbg.debugger();
        index.map_or(Ok(()), |index| debugger.select_frame(index as usize))?;
        Ok(debugger.focused_frame()?.map(|frame| dbg.own(frame)))
    }

    /// `count` instructions from a place on, or else the whole function there. The place is written as a breakpoint's,
    /// and is by default the frame's.
    fn disassemble(r#where: Option<At>, count: Option<u64>) -> Vec<InstructionRecord> {
        Ok(dbg.debugger().disassemble(r#where.as_ref().map(place), count)?.into_iter().map(Into::into).collect())
    }

    /// The text of a source line. The file is sought through the `source_map`, where it was compiled, and then beside the ELF.
    fn source(file: String, line: u64) -> String {
        let mut lines = dbg.debugger().source(&file)?;
        match line as usize {
            line if (1..=lines.len()).contains(&line) => Ok(lines.swap_remove(line - 1)),
            _ => usage!("`{file}` has no line {line}: it has {}", lines.len()),
        }
    }

    /// All the lines of a source file.
    fn source_lines(file: String) -> Vec<String> {
        Ok(dbg.debugger().source(&file)?)
    }

    /// Adds to the `source_map`: what was compiled in the folder `from` is now in `to`.
    fn map_sources(from: String, to: String) -> () {
        dbg.debugger().map_sources(PathBuf::from(from), PathBuf::from(to));
        Ok(())
    }
}

functions! { FRAME, (host, this: FrameRef);
    /// The core that it is on.
    let core() -> u64 { Ok(this.item.core.0.into()) }

    /// Its place in the backtrace, from 0.
    let index() -> u64 { Ok(this.item.index as u64) }

    /// Whether it was inlined into the next frame.
    let inlined() -> bool { Ok(this.item.is_inlined()) }

    /// Whether it has already left by a tail call. Such a frame is known only from the debug information.
    let tail_call() -> bool { Ok(this.item.has_left) }

    /// Its function, with its namespaces, classes and template arguments.
    let func() -> Option<String> { Ok(this.item.function().map(str::to_owned)) }

    /// Its source file.
    let file() -> Option<String> { Ok(this.item.file().map(str::to_owned)) }

    /// Its line. In an outer frame, that of the call.
    let line() -> Option<u64> { Ok(this.item.line().map(u64::from)) }

    /// The column in that line, from 1.
    let column() -> Option<u64> { Ok(this.item.column().map(u64::from)) }

    /// Its next instruction.
    let pc() -> Address { Ok(this.item.pc) }

    /// In a watchpoint's callback, what it saw.
    let access() -> Option<AccessRecord> { Ok(this.item.touch.as_deref().cloned().map(Into::into)) }

    /// As the debugger's, in this frame. It is an error once the program has moved on.
    fn evaluate(expr: String) -> Data {
        this.session.change(|debugger| debugger.evaluate(Some(&this.item), &expr))
    }

    /// As the debugger's, in this frame.
    fn value(expr: String) -> ValueRef {
        let handle = this.session.change(|debugger| debugger.value(Some(&this.item), &expr))?;
        Ok(this.session.own(handle))
    }

    /// As the debugger's, in this frame.
    fn locals() -> Locals {
        Ok(this.session.debugger().locals(Some(&this.item))?)
    }

    /// Its parameters in order, with those that were optimised out.
    fn arguments() -> Vec<ValueRef> {
        variables(&this, true)
    }

    /// Its other variables in scope, likewise.
    fn variables() -> Vec<ValueRef> {
        variables(&this, false)
    }
}
