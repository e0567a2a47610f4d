//! The calls that describe the system and its limits. They tell nothing of the host, so that runs repeat.

use super::result::SysResult;
use crate::base::{Clock, Xlen};
use crate::memory::{MAX_RESIDENT_BYTES, PAGE_SIZE};
use crate::os::context::Context;

/// Each field of `struct utsname` takes this many bytes.
const NAME_SIZE: usize = 65;

/// Serves `uname`.
pub(super) fn names(cx: &mut Context, address: u64) -> SysResult<u64> {
    let machine = if cx.xlen() == Xlen::Rv32 { "riscv32" } else { "riscv64" };
    // These name the system, the node, the release, the version, the machine and the domain.
    let fields = ["Linux", "kscript", "6.6.0", "#1", machine, ""];
    let padded = fields.map(|name| format!("{name:\0<NAME_SIZE$}"));
    cx.write_bytes(address, padded.concat().as_bytes())?;
    Ok(0)
}

/// Serves `sysinfo`. All memory is said to be free.
pub(super) fn statistics(cx: &mut Context, address: u64) -> SysResult<u64> {
    let uptime = cx.clock().nanoseconds() / Clock::NANOSECONDS_PER_SECOND;
    let unit = PAGE_SIZE as u64;
    let pages = MAX_RESIDENT_BYTES / unit;
    let fields: [&[u64]; 7] = [
        &[uptime],
        &[0; 3],         // The load averages
        &[pages, pages], // The total and the free memory
        &[0; 4],         // The shared memory, the buffers, and the total and the free swap space
        &[1],            // The number of processes
        &[0; 2],         // The total and the free high memory
        &[unit],
    ];
    cx.write_words(address, &fields.concat())?;
    Ok(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    #[test]
    fn fields_lie_where_linuxs_headers_put_them() {
        let mut bench = Bench::new();
        let mut cx = bench.context();
        names(&mut cx, DATA).unwrap();
        assert_eq!(cx.read_name(DATA + 260).unwrap(), "riscv64");
        statistics(&mut cx, DATA).unwrap();
        let ([total], [unit]) = (cx.read_words(DATA + 32).unwrap(), cx.read_words(DATA + 104).unwrap());
        assert_eq!(total * unit, 8 << 30);
    }
}
