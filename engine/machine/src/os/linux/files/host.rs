//! Asks the host about its files, and turns a negative answer into an error number.

use std::sync::Arc;

use crate::memory::FileContents;
use crate::os::context::{Context, Served};
use crate::os::host::{FileRequest, Request};
use crate::os::linux::result::Errno;

/// The answer to a request that has succeeded. Each [`FileRequest`] says what the two parts mean.
pub(in crate::os) struct Reply {
    pub value: u64,
    pub bytes: Arc<Vec<u8>>,
    pub file: Option<FileContents>,
}

/// Makes a request of the host. The outer result pauses the run until there is an answer, and the inner one holds the
/// host's error. So `??` passes both on, and `?` lets the caller go on after an error.
pub(in crate::os) fn ask_host(cx: &mut Context, request: FileRequest) -> Served<Result<Reply, Errno>> {
    let answer = cx.ask(Request::File(request))?;
    Ok(match answer.value.unwrap_or(0) {
        error @ ..0 => Err(Errno(error.wrapping_neg())),
        value => Ok(Reply { value: value as u64, bytes: answer.bytes, file: answer.file }),
    })
}

/// Lets go of a handle that a shared mapping has kept open.
pub(in crate::os) fn close_on_host(_cx: &mut Context, _handle: u64) {}
