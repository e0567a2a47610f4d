//! Checks the instruction names in a user's timing model. It knows nothing of a run.

use kscript_analysis::profile::Timing;
use kscript_isa::{Table, Xlen, table};
use kscript_text::suggestion;

use crate::error::{Result, refuse};

/// Refuses a weight for a name that no instruction has.
pub fn check_weights(timing: &Timing) -> Result<()> {
    let rows = || [table(Xlen::Rv64), table(Xlen::Rv32)].into_iter().flat_map(Table::rows);
    let is_known = |name: &str| name == Timing::CUSTOM || rows().any(|row| row.is_named(name));
    let Some(unknown) = timing.weights.keys().find(|name| !is_known(name)) else { return Ok(()) };
    if *unknown == "li" || *unknown == "mv" {
        return refuse!("`{unknown}` is an alias, and a weight needs the instruction's own name: `addi` or `add`");
    }
    let names = rows().flat_map(|row| row.names().into_iter().rev()).chain([Timing::CUSTOM]);
    refuse!("no instruction is called `{unknown}`{}", suggestion(unknown, names))
}
