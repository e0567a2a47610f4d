//! Serves an editor, by the Debug Adapter Protocol. One thread reads its messages, and this one answers them and runs the program.

mod adapter;
mod breakpoints;
mod code;
mod console;
mod launch;
mod motion;
mod request;
mod stack;
mod variables;
mod wire;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kscript_script::{Library, Stream};
use serde_json::{Value, json};

use adapter::Adapter;
use launch::Client;
use request::Request;
use wire::Outbox;

/// An editor that has sent more than this without an answer is made to wait.
const MAX_WAITING: usize = 1024;

/// How the reader gets a running program's attention.
#[derive(Clone, Default)]
struct Signals {
    interrupt: Arc<AtomicBool>,
    /// Whether the run can be taken up again, and so is interrupted by any request.
    is_resumable: Arc<AtomicBool>,
}

fn capabilities() -> Value {
    let all = "ConfigurationDoneRequest FunctionBreakpoints ConditionalBreakpoints HitConditionalBreakpoints LogPoints \
        DataBreakpoints InstructionBreakpoints EvaluateForHovers StepBack SteppingGranularity SetVariable SetExpression \
        TerminateRequest ExceptionInfoRequest CompletionsRequest ReadMemoryRequest WriteMemoryRequest \
        DisassembleRequest ValueFormattingOptions DelayedStackTraceLoading";
    let mut capabilities: Value = all.split_whitespace().map(|name| (format!("supports{name}"), true)).collect();
    capabilities["exceptionBreakpointFilters"] = json!([{ "filter": "findings", "label": "Findings", "description": "Stop at each new finding of the checks", "default": true }]);
    capabilities
}

struct Server {
    library: Library,
    outbox: Rc<Outbox>,
    signals: Signals,
    client: Client,
    adapter: Option<Adapter>,
    /// Those that configure a program which has not been launched yet.
    early: Vec<Request>,
    has_tried: bool,
}

impl Server {
    /// `false` once the editor has left.
    fn answer(&mut self, request: Request) -> bool {
        let command = request.command.as_str();
        let result = match (command, &mut self.adapter) {
            ("initialize", _) => {
                self.client = Client::new(&request);
                self.outbox.after_response("initialized", json!({}));
                Ok(capabilities())
            }
            ("disconnect", _) => Ok(self.adapter.take()).map(|_| Value::Null),
            ("launch" | "attach", Some(_)) => Err("a program is being debugged already".into()),
            ("launch" | "attach", None) => {
                let opened = Adapter::open(
                    &request,
                    self.library,
                    self.client,
                    self.outbox.clone(),
                    self.signals.interrupt.clone(),
                );
                opened.map(|adapter| self.adapter = Some(adapter)).map(|()| Value::Null)
            }
            (_, Some(adapter)) => adapter.answer(&request),
            _ if request.configures() && !self.has_tried && self.early.len() < MAX_WAITING => {
                return (self.early.push(request), true).1;
            }
            _ => Err("no program has been launched".into()),
        };
        self.outbox.respond(&request, result);
        if let "launch" | "attach" = command {
            self.has_tried = true;
            for early in std::mem::take(&mut self.early) {
                let result =
                    self.adapter.as_mut().map_or(Err("the launch has failed".into()), |adapter| adapter.answer(&early));
                self.outbox.respond(&early, result);
            }
        }
        command != "disconnect"
    }
}

/// Until the editor disconnects. The error says how its messages were damaged.
pub fn serve(library: Library) -> Result<(), String> {
    let (outbox, signals, (sender, inbox)) =
        (Rc::<Outbox>::default(), Signals::default(), crossbeam_channel::bounded(MAX_WAITING));
    let (printer, shared) = (outbox.clone(), signals.clone());
    kscript_script::divert(move |stream, bytes| {
        printer.print(if stream == Stream::Output { "stdout" } else { "stderr" }, &String::from_utf8_lossy(bytes))
    });
    std::thread::spawn(move || {
        loop {
            let message = wire::read(&mut std::io::stdin().lock());
            let is_urgent = !matches!(&message, Ok(Some(request)) if !request.is_urgent());
            let is_last = !matches!(message, Ok(Some(_)));
            let is_heard = sender.send(message).is_ok();
            if is_urgent || shared.is_resumable.load(Ordering::SeqCst) {
                shared.interrupt.store(true, Ordering::SeqCst);
            }
            if is_last || !is_heard {
                return;
            }
        }
    });
    let mut server = Server {
        library,
        outbox,
        signals: signals.clone(),
        client: Client::default(),
        adapter: None,
        early: Vec::new(),
        has_tried: false,
    };
    loop {
        let moving = server.adapter.as_mut().filter(|adapter| adapter.moving.is_some());
        signals.is_resumable.store(moving.as_ref().is_some_and(|adapter| adapter.is_resumable()), Ordering::SeqCst);
        signals.interrupt.store(false, Ordering::SeqCst);
        let message = match (inbox.try_recv().ok(), moving) {
            (Some(message), _) => message,
            (None, Some(adapter)) => {
                adapter.go_on();
                continue;
            }
            (None, None) => inbox.recv().unwrap_or(Ok(None)),
        };
        signals.is_resumable.store(false, Ordering::SeqCst);
        if !message?.is_some_and(|request| server.answer(request)) {
            return Ok(());
        }
    }
}
