//! Tells the race check what the taking of a signal comes after. Nothing here changes what the guest sees.

use crate::os::Context;
use crate::os::host::{Happening, Medium, Message};
use crate::os::linux::tasks::siginfo::Siginfo;

/// Notes that the caller has prepared for a signal of its process, by setting a handler or a timer.
pub fn note_prepared(cx: &mut Context, signal: u8) {
    cx.tell(Happening::Sent(Message::first(Medium::ProcessSignal(cx.pid(), signal))));
}

/// Notes that the caller takes a signal, and so comes after its sender and after those preparations.
pub fn note_taken(cx: &mut Context, info: &Siginfo) {
    let media = [Medium::ProcessSignal(cx.pid(), info.signal), Medium::ThreadSignal(cx.caller(), info.signal)];
    for message in media.map(Message::first).into_iter().chain(info.message) {
        cx.tell(Happening::Received(message));
    }
}
