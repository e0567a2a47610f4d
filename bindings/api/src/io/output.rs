//! Routes the text that scripts and commands print.
//!
//! It goes to the process's own streams, unless the thread has asked for something else. A test case's text is
//! captured, since several cases run at once. Under an editor it is redirected, since standard output carries the
//! protocol.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::OnceLock;

/// A capture drops whatever is printed beyond this many bytes.
const MAX_CAPTURED: usize = 1 << 20;

type Sink = Box<dyn Fn(Stream, &[u8])>;

/// Holds the first error of a write to standard output. It ends the scripts, and is reported once, at the end.
static LOST: OnceLock<io::Error> = OnceLock::new();

thread_local! {
    static CAPTURED: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
    static REDIRECTED: RefCell<Option<Sink>> = const { RefCell::new(None) };
}

/// Names standard output or standard error.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Output,
    Error,
}

/// Prints to the thread's capture if there is one, or else to its redirection, or else to the process's own stream.
pub fn write(stream: Stream, bytes: &[u8]) {
    if write_to_capture(bytes) || write_to_sink(stream, bytes) {
        return;
    }
    match stream {
        Stream::Output => io::stdout().write_all(bytes).unwrap_or_else(note_lost_output),
        Stream::Error => _ = io::stderr().write_all(bytes),
    }
}

/// Returns `false` if the thread is not capturing.
fn write_to_capture(bytes: &[u8]) -> bool {
    CAPTURED.with_borrow_mut(|captured| {
        let Some(captured) = captured else { return false };
        captured.extend(bytes.iter().take(MAX_CAPTURED - captured.len()));
        true
    })
}

/// Returns `false` if the thread's output is not redirected.
fn write_to_sink(stream: Stream, bytes: &[u8]) -> bool {
    REDIRECTED.with_borrow(|sink| {
        let Some(sink) = sink else { return false };
        sink(stream, bytes);
        true
    })
}

/// Prints text to [`Stream::Output`].
pub fn print(text: &str) {
    write(Stream::Output, text.as_bytes());
}

/// Sends all that this thread prints from now on to `sink`.
pub fn redirect(sink: impl Fn(Stream, &[u8]) + 'static) {
    REDIRECTED.set(Some(Box::new(sink)));
}

/// Runs `work`, and gives its result with all that this thread printed meanwhile, on either stream.
pub fn capture<T>(work: impl FnOnce() -> T) -> (T, String) {
    CAPTURED.set(Some(Vec::new()));
    let result = work();
    let captured = CAPTURED.take().unwrap_or_default();
    let mut text = String::from_utf8_lossy(&captured).into_owned();
    if captured.len() == MAX_CAPTURED {
        text += "\n(the output is cut at 1 MiB)\n";
    }
    (result, text)
}

/// Says whether this thread's output is captured or redirected, so that a script must not print by its own means.
pub fn is_intercepted() -> bool {
    CAPTURED.with_borrow(Option::is_some) || REDIRECTED.with_borrow(Option::is_some)
}

/// Records that a write to standard output has failed, as it does on a closed pipe or a full disk.
pub fn note_lost_output(cause: io::Error) {
    _ = LOST.set(cause);
}

/// Says whether a write to standard output has failed.
#[inline]
pub fn is_output_lost() -> bool {
    LOST.get().is_some()
}

/// Flushes standard output, and gives the reason if some of the output could not be written.
pub fn lost_output() -> Option<&'static io::Error> {
    io::stdout().flush().unwrap_or_else(note_lost_output);
    LOST.get()
}

/// Writes a guest's text to standard output. A failed write is recorded as a script's is, so both are reported alike.
pub struct GuestOutput;

impl GuestOutput {
    fn note_failure(cause: io::Error) -> io::Error {
        let kind = cause.kind();
        if kind != io::ErrorKind::Interrupted {
            note_lost_output(cause);
        }
        kind.into()
    }
}

impl Write for GuestOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).map_err(Self::note_failure)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().map_err(Self::note_failure)
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn a_capture_comes_before_a_redirection() {
        let redirected = Rc::new(RefCell::new(Vec::<u8>::new()));
        let sink = redirected.clone();
        redirect(move |_, bytes| sink.borrow_mut().extend(bytes));
        let ((), captured) = capture(|| write(Stream::Error, b"inside"));
        print("after");
        assert_eq!(captured, "inside");
        assert_eq!(*redirected.borrow(), b"after");
    }

    #[test]
    fn a_long_capture_says_that_it_is_cut() {
        let ((), captured) = capture(|| print(&"x".repeat(3 << 20)));
        assert_eq!(captured, "x".repeat(1 << 20) + "\n(the output is cut at 1 MiB)\n");
    }
}
