//! Asks the host about its files, and turns a negative answer into an error number. It knows nothing of descriptors.

use std::sync::Arc;

use crate::memory::FileContents;
use crate::os::context::{Context, Served};
use crate::os::host::errno::EIO;
use crate::os::host::file::Status;
use crate::os::host::{Answer, Event, FileRequest, Request};
use crate::os::linux::result::Errno;

/// The answer to a request that has succeeded. Each [`FileRequest`] says what the parts mean.
pub(in crate::os) struct Reply {
    pub value: u64,
    pub bytes: Arc<Vec<u8>>,
    pub file: Option<FileContents>,
}

impl Reply {
    pub(super) fn of(answer: Answer) -> Result<Self, Errno> {
        match answer.value.unwrap_or(0) {
            error @ ..0 => Err(Errno(error.wrapping_neg())),
            value => Ok(Self { value: value as u64, bytes: answer.bytes, file: answer.file }),
        }
    }

    /// Reads a reply that describes a file, and gives the description and the file's absolute path.
    pub(super) fn description(&self) -> Result<(Status, &[u8]), Errno> {
        Status::decode(&self.bytes).ok_or(Errno(EIO))
    }
}

/// Makes a request of the host. The outer result pauses the run until there is an answer, and the inner one holds the
/// host's error. So `??` passes both on, and `?` lets the caller go on after an error.
pub(in crate::os) fn ask_host(cx: &mut Context, request: FileRequest) -> Served<Result<Reply, Errno>> {
    Ok(Reply::of(cx.ask(Request::File(request))?))
}

/// Writes to one of the host's streams, and gives the number of bytes that it took. A write that succeeds in full has
/// no answer in the log, so this must be the last request of its call.
pub(super) fn send(cx: &mut Context, handle: u64, bytes: &[u8], waits: bool) -> Served<Result<u64, Errno>> {
    match ask_host(cx, FileRequest::Send { handle, bytes: bytes.to_vec(), waits }) {
        Ok(reply) => Ok(reply.map(|reply| reply.value)),
        Err(_) if cx.output_mut().claim_sent() => Ok(Ok(bytes.len() as u64)),
        Err(unanswered) => Err(unanswered),
    }
}

/// Gives the host a notice, which needs no answer.
pub(super) fn notify(cx: &mut Context, notice: FileRequest) {
    cx.report(Event::Request(cx.caller(), Request::File(notice)));
}

pub(in crate::os) fn close_on_host(cx: &mut Context, handle: u64) {
    notify(cx, FileRequest::Close(handle));
}
