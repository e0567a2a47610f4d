//! `kscript init` copies the example project out of the binary.

use std::path::Path;

use kscript_debugger::printable;

use crate::embedded::{EXAMPLE_PROJECT, unpack};
use crate::failure::Failure;

/// Writes the project into a folder, with the stubs and the header that an editor needs.
pub fn init(folder: &Path) -> Result<(), Failure> {
    let stubs = kscript_lua::stubs();
    let generated =
        [(".kscript/kscript.lua", stubs.as_bytes()), (".kscript/kscript.h", kscript_sdk::HEADER_TEXT.as_bytes())];
    unpack(folder, &[EXAMPLE_PROJECT, &generated].concat())?;
    let name = printable(&folder.to_string_lossy());
    kscript_api::io::print(&format!(
        "The project is in `{name}`. There, run `kscript hunt.lua` and `kscript test .`.\n"
    ));
    Ok(())
}
