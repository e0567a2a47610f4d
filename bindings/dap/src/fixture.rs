//! What this crate's tests share: a program to debug, and an editor that only listens.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use kscript_api::Session;
use kscript_debugger::{Config, Debugger, Motion, Options, Trigger, Where};
use serde_json::Value;

use crate::protocol::Outbox;

pub(crate) fn kernel_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/kernels/boards").join(name).canonicalize().unwrap()
}

/// Starts `crew.c` on four cores. Core 0 calls `square` for each of 0 to 15, and the others spin.
pub(crate) fn crew() -> Session {
    let options = Options { device: Config { groups: vec![4], ..Config::default() }, ..Options::default() };
    let mut debugger = Debugger::load(&[kernel_file("crew.elf")], options).unwrap();
    debugger.restart().unwrap();
    Session::new(debugger)
}

/// Runs `crew.c` to its first call of `square`.
pub(crate) fn crew_in_square() -> Session {
    let session = crew();
    session.debugger().add_breakpoint(Where::Named("square"), Trigger::default()).unwrap();
    session.debugger().go(Motion::Resume).unwrap();
    session
}

/// Keeps what an [`Outbox`] writes.
#[derive(Clone, Default)]
pub(crate) struct Listener(Rc<RefCell<Vec<u8>>>);

impl Listener {
    pub fn outbox(&self) -> Outbox {
        Outbox::new(self.clone())
    }

    /// Returns the messages that were sent since the last call.
    pub fn take_messages(&self) -> Vec<Value> {
        let text = String::from_utf8(self.0.take()).unwrap();
        let parse = |message: &str| {
            let (length, body) = message.split_once("\r\n\r\n").unwrap();
            assert_eq!(length, body.len().to_string());
            serde_json::from_str(body).unwrap()
        };
        text.split("Content-Length: ").skip(1).map(parse).collect()
    }
}

impl Write for Listener {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
