//! Reads the editor's requests on a second thread, and interrupts the program's run when one needs attention.

use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::{Receiver, Sender};

use super::request::Request;
use super::wire::read_request;

/// An editor that has this many requests unanswered is made to wait before it sends more.
pub(crate) const MAX_WAITING: usize = 1024;

/// A request, the end of the input, or the way in which a message was damaged.
type Message = Result<Option<Request>, String>;

/// What the main thread has to do while no request waits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Work {
    None,
    /// The main thread continues the program. That can be taken up again where it stopped, so any request interrupts
    /// it.
    Continue,
    /// The main thread steps the program. An interrupted step would start afresh, so only an urgent request interrupts
    /// it.
    Step,
}

/// What the main thread should do next.
pub(crate) enum Next {
    Answer(Request),
    Work,
    /// The editor has closed its end.
    Quit,
}

/// The flags that the two threads share.
#[derive(Clone, Default)]
struct Flags {
    /// The debugger stops its run when this is set.
    interrupt: Arc<AtomicBool>,
    any_request_interrupts: Arc<AtomicBool>,
}

pub(crate) struct Inbox {
    messages: Receiver<Message>,
    flags: Flags,
}

impl Inbox {
    /// Starts the thread that reads `input`.
    pub fn start(input: impl BufRead + Send + 'static) -> Self {
        let (sender, messages) = crossbeam_channel::bounded(MAX_WAITING);
        let flags = Flags::default();
        let shared = flags.clone();
        std::thread::spawn(move || read_all(input, &sender, &shared));
        Self { messages, flags }
    }

    /// Returns the flag on which the program's runs must stop.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.flags.interrupt.clone()
    }

    /// Takes the next request. If none has come, this waits for one unless there is `work` to do.
    pub fn next(&self, work: Work) -> Result<Next, String> {
        // The flags are set before the queue is looked at, and the reader queues before it looks at the flags.
        // So a request is either seen here, or interrupts the work.
        self.flags.any_request_interrupts.store(work == Work::Continue, Ordering::SeqCst);
        self.flags.interrupt.store(false, Ordering::SeqCst);
        let message = match self.messages.try_recv() {
            Ok(message) => message,
            Err(_) if work != Work::None => return Ok(Next::Work),
            Err(_) => self.messages.recv().unwrap_or(Ok(None)),
        };
        self.flags.any_request_interrupts.store(false, Ordering::SeqCst);
        Ok(message?.map_or(Next::Quit, Next::Answer))
    }
}

fn read_all(mut input: impl BufRead, sender: &Sender<Message>, flags: &Flags) {
    loop {
        let message = read_request(&mut input);
        let (is_last, is_urgent) = match &message {
            Ok(Some(request)) => (false, request.is_urgent()),
            Ok(None) | Err(_) => (true, true),
        };
        let is_delivered = sender.send(message).is_ok();
        if is_urgent || flags.any_request_interrupts.load(Ordering::SeqCst) {
            flags.interrupt.store(true, Ordering::SeqCst);
        }
        if is_last || !is_delivered {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, pipe};
    use std::time::{Duration, Instant};

    use serde_json::json;

    use super::*;
    use crate::protocol::wire::write_message;

    #[test]
    fn a_continue_is_interrupted_by_any_request_and_a_step_by_an_urgent_one() {
        for (work, command) in [(Work::Continue, "threads"), (Work::Step, "pause")] {
            let (input, mut editor) = pipe().unwrap();
            let inbox = Inbox::start(BufReader::new(input));
            assert!(matches!(inbox.next(work), Ok(Next::Work)));
            write_message(&mut editor, &json!({ "seq": 1, "command": command })).unwrap();
            let sent = Instant::now();
            while !inbox.interrupt_flag().load(Ordering::SeqCst) {
                assert!(sent.elapsed() < Duration::from_secs(60), "`{command}` did not interrupt");
                std::thread::yield_now();
            }
            assert!(matches!(inbox.next(work), Ok(Next::Answer(request)) if request.command == command));
            drop(editor);
            assert!(matches!(inbox.next(Work::None), Ok(Next::Quit)));
        }
    }
}
