//! The life of a debug session: `initialize`, the launch, the main loop and `disconnect`.
//!
//! This module knows nothing of the program. It passes all requests about that to the [`Adapter`].

use kscript_console::Library;
use serde_json::{Value, json};

use crate::adapter::Adapter;
use crate::launch;
use crate::protocol::{Answer, Client, Event, Inbox, MAX_WAITING, Next, Outbox, Request, Work};

/// The optional parts of the protocol that the server has, each without its prefix `supports`.
const SUPPORTED: &str = "ConfigurationDoneRequest FunctionBreakpoints ConditionalBreakpoints HitConditionalBreakpoints \
    LogPoints DataBreakpoints InstructionBreakpoints EvaluateForHovers StepBack SteppingGranularity SetVariable \
    SetExpression TerminateRequest ExceptionInfoRequest CompletionsRequest ReadMemoryRequest WriteMemoryRequest \
    DisassembleRequest ValueFormattingOptions DelayedStackTraceLoading ModulesRequest";

pub(crate) struct Server {
    library: Library,
    inbox: Inbox,
    outbox: Outbox,
    client: Client,
    /// The program that is being debugged, once a launch has succeeded.
    adapter: Option<Adapter>,
    /// The configuration that came before the first launch, and waits for it. This is `None` after that launch.
    early_requests: Option<Vec<Request>>,
}

impl Server {
    pub fn new(library: Library, inbox: Inbox, outbox: Outbox) -> Self {
        Self { library, inbox, outbox, client: Client::default(), adapter: None, early_requests: Some(Vec::new()) }
    }

    /// Answers requests and runs the program, until the editor disconnects or sends a damaged message.
    pub fn run(mut self) -> Result<(), String> {
        loop {
            let work = self.adapter.as_ref().map_or(Work::None, Adapter::pending_work);
            match self.inbox.next(work)? {
                Next::Answer(request) if request.command == "disconnect" => {
                    // This detaches from a remote target, which must be done before the editor hears the answer.
                    self.adapter = None;
                    self.outbox.respond(&request, Ok(Value::Null));
                    return Ok(());
                }
                Next::Answer(request) => self.handle(request),
                Next::Work => {
                    if let Some(adapter) = &mut self.adapter {
                        adapter.advance();
                    }
                }
                Next::Quit => return Ok(()),
            }
        }
    }

    fn handle(&mut self, request: Request) {
        if request.is_configuration()
            && let Some(early_requests) = &mut self.early_requests
            && early_requests.len() < MAX_WAITING
        {
            early_requests.push(request);
        } else if request.command == "initialize" {
            self.client = Client::new(&request.arguments);
            self.outbox.send_after_response(Event::new("initialized", json!({})));
            self.outbox.respond(&request, Ok(capabilities()));
        } else if request.is_launch() {
            let answer = self.launch(&request);
            self.outbox.respond(&request, answer);
            for early in self.early_requests.take().unwrap_or_default() {
                self.pass_to_adapter(&early, "the launch has failed");
            }
        } else {
            self.pass_to_adapter(&request, "no program has been launched");
        }
    }

    fn launch(&mut self, request: &Request) -> Answer {
        if self.adapter.is_some() {
            return Err("a program is being debugged already".into());
        }
        let program = launch::open(request, self.library, &self.outbox, self.inbox.interrupt_flag())?;
        self.adapter = Some(Adapter::new(program, self.client, &self.outbox));
        Ok(Value::Null)
    }

    /// Has the adapter answer a request. If there is no adapter, the request fails with `refusal`.
    fn pass_to_adapter(&mut self, request: &Request, refusal: &str) {
        let answer = match &mut self.adapter {
            Some(adapter) => adapter.answer(request),
            None => Err(refusal.into()),
        };
        self.outbox.respond(request, answer);
    }
}

fn capabilities() -> Value {
    let mut capabilities: Value = SUPPORTED.split_whitespace().map(|name| (format!("supports{name}"), true)).collect();
    capabilities["exceptionBreakpointFilters"] = json!([{
        "filter": "findings",
        "label": "Findings",
        "description": "Stop at each new finding of the checks",
        "default": true,
    }]);
    capabilities
}
