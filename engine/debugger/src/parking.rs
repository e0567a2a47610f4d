//! Tells where a launched function parks its spare cores on purpose.
//!
//! A jump to itself is also what an optimiser makes of a wait on a plain variable. The difference is what leads there:
//! a spare core is sent by its id, and a waiting one by a value in memory.

use kscript_machine::{Address, CoreId};

use crate::Debugger;
use crate::code_flow::Function;

/// `c.j` and `jal zero`, each with an offset of 0.
const JUMPS_TO_ITSELF: [&[u8]; 2] = [&[0x01, 0xa0], &[0x6f, 0, 0, 0]];
/// A larger function is not searched.
const MAX_SIZE: u64 = 1 << 20;

impl Debugger {
    /// The jumps to themselves, in the function at `entry`, that neither memory nor an argument can send a core to.
    pub(crate) fn parking_places(&mut self, entry: Address) -> Vec<u64> {
        let size = self.symbols.symbol_at(entry.0).map_or(0, |symbol| symbol.size).min(MAX_SIZE);
        let mut code = vec![0; size as usize];
        let has_any = self.target.read(CoreId(0), entry, &mut code).is_ok()
            && (0..code.len()).step_by(2).any(|at| JUMPS_TO_ITSELF.iter().any(|jump| code[at..].starts_with(jump)));
        if !has_any {
            return Vec::new();
        }
        Function::read(&mut *self.target, entry.0..entry.0 + size).spins_that_no_data_decides()
    }
}
