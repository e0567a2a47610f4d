//! Where a script's text goes. A test case's is kept, since several run at once.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::OnceLock;

/// What a case prints beyond this is dropped.
const MAX_KEPT: usize = 1 << 20;

type Sink = Box<dyn Fn(Stream, &[u8])>;

/// Why standard output has failed. It ends the scripts, and is reported once, at the end.
static LOST: OnceLock<io::Error> = OnceLock::new();

thread_local! {
    static KEPT: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
    static DIVERTED: RefCell<Option<Sink>> = const { RefCell::new(None) };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Output,
    Error,
}

pub(crate) fn write(stream: Stream, bytes: &[u8]) {
    KEPT.with_borrow_mut(|kept| match (kept, stream) {
        (Some(kept), _) => kept.extend(bytes.iter().take(MAX_KEPT - kept.len())),
        _ if DIVERTED.with_borrow(|sink| sink.as_ref().map(|sink| sink(stream, bytes))).is_some() => {}
        (None, Stream::Output) => io::stdout().write_all(bytes).unwrap_or_else(lose),
        (None, Stream::Error) => _ = io::stderr().write_all(bytes),
    });
}

/// For a command's results.
pub fn print(text: &str) {
    write(Stream::Output, text.as_bytes());
}

/// Standard output, for a guest's text. A failed write is noted as a script's is, so the command reports it in the same way.
pub struct GuestOutput;

impl Write for GuestOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).map_err(note_loss)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().map_err(note_loss)
    }
}

fn note_loss(cause: io::Error) -> io::Error {
    let kind = cause.kind();
    if kind != io::ErrorKind::Interrupted {
        lose(cause);
    }
    kind.into()
}

pub(crate) fn lose(cause: io::Error) {
    _ = LOST.set(cause);
}

#[inline]
pub(crate) fn is_lost() -> bool {
    LOST.get().is_some()
}

/// Why not all the output has been written, if so.
pub fn lost_output() -> Option<&'static io::Error> {
    io::stdout().flush().unwrap_or_else(lose);
    LOST.get()
}

pub(crate) fn is_kept() -> bool {
    KEPT.with_borrow(Option::is_some) || DIVERTED.with_borrow(Option::is_some)
}

/// From now on, this gets what the thread's scripts print, since standard output has another use.
pub fn divert(sink: impl Fn(Stream, &[u8]) + 'static) {
    DIVERTED.set(Some(Box::new(sink)));
}

/// Keeps what this thread's scripts print during `work`.
pub fn keep<T>(work: impl FnOnce() -> T) -> (T, String) {
    KEPT.set(Some(Vec::new()));
    let (result, kept) = (work(), KEPT.take().unwrap_or_default());
    let cut = if kept.len() == MAX_KEPT { "\n(the output is cut at 1 MiB)\n" } else { "" };
    (result, String::from_utf8_lossy(&kept).into_owned() + cut)
}
