//! One program under an editor, and which request is whose business.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use kscript_debugger::{CoreId, Frame, Motion, Stride};
use kscript_script::{Console, Session};
use serde_json::Value;

use crate::breakpoints::Group;
use crate::launch::Client;
use crate::request::{Answer, Fields, Request, Result};
use crate::variables::Node;
use crate::wire::Outbox;

pub(crate) struct Adapter {
    pub console: Console,
    pub session: Session,
    pub outbox: Rc<Outbox>,
    pub client: Client,
    /// What is run whenever no request waits.
    pub moving: Option<Motion>,
    pub stops_at_entry: bool,
    /// "Run Without Debugging".
    pub only_runs: bool,
    /// The breakpoint that stands for the entry, until the next stop.
    pub entry: Option<kscript_debugger::BreakpointId>,
    pub groups: HashMap<String, Group>,
    /// Where the editor has the files that it has named.
    pub paths: HashMap<String, PathBuf>,
    /// The editor's numbers for these count from 1. Those of frames and nodes last until the program moves.
    pub sources: Vec<String>,
    pub frames: Vec<Frame>,
    pub nodes: Vec<Node>,
}

pub(crate) fn numbered<T>(items: &[T], number: u64) -> Option<&T> {
    items.get(usize::try_from(number).ok()?.checked_sub(1)?)
}

/// Threads count from 1.
pub(crate) fn thread(core: CoreId) -> u64 {
    u64::from(core.0) + 1
}

impl Adapter {
    pub fn core(&self, arguments: &Value) -> Result<CoreId> {
        let id = arguments.count("threadId")?;
        self.session.debugger().core((id as i64).wrapping_sub(1)).map_err(|_| format!("there is no thread {id}").into())
    }

    /// Makes the debugger's own calls use this frame.
    pub fn look_at(&self, frame: &Frame) -> Result<()> {
        let mut debugger = self.session.debugger();
        debugger.set_focus(frame.core);
        Ok(debugger.select_frame(frame.index)?)
    }

    /// The one that is named, or else the focused one, if there is any.
    pub fn frame(&self, arguments: &Value) -> Result<Option<Frame>> {
        let Some(id) = arguments["frameId"].as_u64() else { return Ok(self.session.debugger().focused_frame()?) };
        let frame = numbered(&self.frames, id).ok_or("this frame is from an earlier stop")?;
        self.look_at(frame).map(|()| Some(frame.clone()))
    }

    pub fn answer(&mut self, request: &Request) -> Answer {
        let arguments = &request.arguments;
        let stride = |by_line| if arguments["granularity"] == "instruction" { Stride::Instruction } else { by_line };
        let step = |by_line| Motion::Step { stride: stride(by_line), alone: arguments["singleThread"] == true };
        match &*request.command {
            "configurationDone" => self.start(),
            "terminate" => self.terminate(),
            "continue" => self.begin(Motion::Resume, arguments),
            "next" => self.begin(step(Stride::Over), arguments),
            "stepIn" => self.begin(step(Stride::Into), arguments),
            "stepOut" => {
                self.begin(Motion::Step { stride: Stride::Out, alone: arguments["singleThread"] == true }, arguments)
            }
            "stepBack" => self.begin(Motion::Reverse(Some(stride(Stride::Over))), arguments),
            "reverseContinue" => self.begin(Motion::Reverse(None), arguments),
            "pause" => self.pause(),
            "exceptionInfo" => self.exception(),
            "setBreakpoints" => self.set_line_breakpoints(arguments),
            "setFunctionBreakpoints" => self.set_function_breakpoints(arguments),
            "setInstructionBreakpoints" => self.set_instruction_breakpoints(arguments),
            "setDataBreakpoints" => self.set_data_breakpoints(arguments),
            "dataBreakpointInfo" => self.data_breakpoint(arguments),
            "setExceptionBreakpoints" => self.set_exceptions(arguments),
            "threads" => self.threads(),
            "stackTrace" => self.stack(arguments),
            "source" => self.source_text(arguments),
            "scopes" => self.scopes(arguments),
            "variables" => self.variables(arguments),
            "setVariable" => self.set_variable(arguments),
            "setExpression" => self.set_expression(arguments),
            "evaluate" if arguments["context"] == "repl" => self.execute(arguments),
            "evaluate" => self.evaluate(arguments),
            "completions" => self.complete(arguments),
            "readMemory" => self.read_memory(arguments),
            "writeMemory" => self.write_memory(arguments),
            "disassemble" => self.disassemble(arguments),
            other => Err(format!("the request `{}` is not supported", other.escape_debug()).into()),
        }
    }
}
