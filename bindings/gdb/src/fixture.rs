//! The program that this crate's tests debug.

use std::path::Path;

use kscript_api::Session;
use kscript_debugger::{Config, Debugger, Options};

/// Starts `crew.c` on four cores. Core 0 adds up `total`, and the others spin.
pub(crate) fn crew() -> Session {
    let elf = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/kernels/boards/crew.elf");
    let options = Options { device: Config { groups: vec![4], ..Config::default() }, ..Options::default() };
    let mut debugger = Debugger::load(&[elf], options).unwrap();
    debugger.restart().unwrap();
    Session::new(debugger)
}

/// Returns the address of one of the program's global variables.
pub(crate) fn address_of(session: &Session, variable: &str) -> u64 {
    session.debugger().value(None, variable).unwrap().address().unwrap().0
}
