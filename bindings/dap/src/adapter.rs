//! Routes each request about a launched program to the part that answers it. It holds no logic of its own.

use kscript_api::Session;
use kscript_debugger::Stride;

use crate::breakpoints::Breakpoints;
use crate::console::DebugConsole;
use crate::execution::Execution;
use crate::launch::Program;
use crate::protocol::{Answer, Client, Outbox, Request, Work};
use crate::views::{Modules, Sources, Stack, Variables, disassembly, memory, threads};

/// The parts that together show one program to the editor.
pub(crate) struct Adapter {
    session: Session,
    client: Client,
    outbox: Outbox,
    console: DebugConsole,
    execution: Execution,
    breakpoints: Breakpoints,
    modules: Modules,
    sources: Sources,
    stack: Stack,
    variables: Variables,
}

impl Adapter {
    pub fn new(Program { session, console, mode }: Program, client: Client, outbox: &Outbox) -> Self {
        Self {
            console: DebugConsole::new(console, session.clone(), client, outbox.clone()),
            execution: Execution::new(session.clone(), outbox.clone(), mode),
            breakpoints: Breakpoints::new(session.clone(), client, outbox.clone(), mode),
            modules: Modules::new(session.clone()),
            outbox: outbox.clone(),
            sources: Sources::new(session.clone(), client),
            stack: Stack::new(session.clone(), client),
            variables: Variables::new(session.clone(), client, outbox.clone()),
            session,
            client,
        }
    }

    pub fn pending_work(&self) -> Work {
        self.execution.pending_work()
    }

    /// Runs the program until it stops, or until a request interrupts it.
    pub fn advance(&mut self) {
        let Self { outbox, console, execution, breakpoints, modules, sources, .. } = self;
        execution.advance(breakpoints, || {
            console.refresh();
            modules.take_events().into_iter().chain(breakpoints.take_verified(sources)).for_each(|it| outbox.send(it));
        });
    }

    /// Answers a request, and then tells the editor of the libraries that have come, with their breakpoints.
    pub fn answer(&mut self, request: &Request) -> Answer {
        let answer = self.route(request);
        for event in self.modules.take_events().into_iter().chain(self.breakpoints.take_verified(&mut self.sources)) {
            self.outbox.send_after_response(event);
        }
        answer
    }

    fn route(&mut self, request: &Request) -> Answer {
        let Self { session, client, console, execution, breakpoints, modules, sources, stack, variables, .. } = self;
        if execution.take_references_expired() {
            stack.forget_frames();
            variables.forget_references();
        }
        let arguments = &request.arguments;
        match &*request.command {
            "configurationDone" => execution.start(),
            "terminate" => execution.terminate(),
            "continue" => execution.resume(),
            "next" => execution.step(Stride::Over, arguments),
            "stepIn" => execution.step(Stride::Into, arguments),
            "stepOut" => execution.step(Stride::Out, arguments),
            "stepBack" => execution.step_back(arguments),
            "reverseContinue" => execution.reverse(),
            "pause" => execution.pause(),
            "exceptionInfo" => execution.exception_info(),
            "setBreakpoints" => breakpoints.set_on_lines(arguments, sources),
            "setFunctionBreakpoints" => breakpoints.set_on_functions(arguments, sources),
            "setInstructionBreakpoints" => breakpoints.set_on_instructions(arguments, sources),
            "setDataBreakpoints" => breakpoints.set_on_data(arguments, sources),
            "dataBreakpointInfo" => breakpoints.data_info(arguments, stack, variables),
            "setExceptionBreakpoints" => breakpoints.set_on_findings(arguments),
            "modules" => modules.list(arguments),
            "threads" => threads::list(&mut session.debugger()),
            "stackTrace" => stack.trace(arguments, sources),
            "source" => sources.text(arguments),
            "scopes" => variables.scopes(arguments, stack),
            "variables" => variables.list(arguments),
            "setVariable" => variables.set_variable(arguments),
            "setExpression" => variables.set_expression(arguments, stack),
            "evaluate" if arguments["context"] == "repl" => {
                console.execute(arguments, stack, variables, breakpoints, execution)
            }
            "evaluate" => variables.evaluate(arguments, stack),
            "completions" => console.complete(arguments, stack),
            "readMemory" => memory::read(session, arguments),
            "writeMemory" => memory::write(session, arguments, variables),
            "disassemble" => disassembly::list(session, *client, arguments, sources),
            other => Err(format!("the request `{}` is not supported", other.escape_debug()).into()),
        }
    }
}
