//! The protocol's messages, and how they travel to and from the editor. Nothing here knows the debugger.

mod client;
mod inbox;
mod outbox;
mod references;
mod request;
mod wire;

pub(crate) use client::Client;
pub(crate) use inbox::{Inbox, MAX_WAITING, Next, Work};
pub(crate) use outbox::{Event, Outbox};
pub(crate) use references::References;
pub(crate) use request::{Answer, Fields, Refusal, Request, Result};
