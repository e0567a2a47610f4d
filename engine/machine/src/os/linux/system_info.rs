//! What the system says of itself, in `uname`, `sysinfo` and `riscv_hwprobe`. It tells nothing of the host, so that
//! runs repeat.

use kscript_isa::{Extension, Extensions};

use super::result::{SysResult, fail};
use crate::base::{Access, Clock, Config, Xlen};
use crate::memory::{MAX_RESIDENT_BYTES, PAGE_SIZE};
use crate::os::context::Context;
use crate::os::host::errno::EINVAL;

pub(super) const HOST_NAME: &str = "kscript";
pub(super) const VERSION: &str = "#1";
const DEFAULT_RELEASE: &str = "6.6.0";
/// Each field of `struct utsname` takes this many bytes, with its terminator.
const NAME_SIZE: usize = 65;

/// A `struct riscv_hwprobe` is a key and a value, of eight bytes each.
const PAIR_SIZE: u64 = 16;
const WHICH_CPUS: u32 = 1;
const UNKNOWN_KEY: u64 = u64::MAX;
/// The values of these keys are sets of bits.
const MASK_KEYS: [u64; 4] = [3, 4, 5, 11];
const MISALIGNED_FAST: u64 = 3;
const CACHE_BLOCK_SIZE: u64 = 64;

/// The facts about the system that never change.
#[derive(PartialEq)]
pub(in crate::os) struct SystemInfo {
    xlen: Xlen,
    processors: usize,
    extensions: Extensions,
    identity: [u64; 3],
    release: String,
}

impl SystemInfo {
    pub const MEMORY: u64 = MAX_RESIDENT_BYTES;

    pub fn new(config: &Config, xlen: Xlen, processors: usize) -> Self {
        let release = config.linux.release.as_deref().unwrap_or(DEFAULT_RELEASE);
        Self {
            xlen,
            processors,
            extensions: config.extensions,
            identity: [config.identity.mvendorid, config.identity.marchid, config.identity.mimpid],
            release: release[..release.floor_char_boundary(NAME_SIZE - 1)].into(),
        }
    }

    pub fn processors(&self) -> usize {
        self.processors
    }

    pub fn release(&self) -> &str {
        &self.release
    }

    pub fn isa(&self) -> String {
        self.extensions.isa_string(self.xlen)
    }

    /// Gives `mvendorid`, `marchid` and `mimpid`.
    pub fn identity(&self) -> [u64; 3] {
        self.identity
    }

    /// Names the kind of page table that covers the addresses which the machine hands out.
    pub fn paging_mode(&self) -> &'static str {
        if self.xlen == Xlen::Rv32 { "sv32" } else { "sv48" }
    }

    /// Serves `uname`.
    pub fn write_names(&self, cx: &mut Context, address: u64) -> SysResult<u64> {
        let machine = if self.xlen == Xlen::Rv32 { "riscv32" } else { "riscv64" };
        // These name the system, the node, the release, the version, the machine and the domain.
        let fields = ["Linux", HOST_NAME, &self.release, VERSION, machine, "(none)"];
        let padded = fields.into_iter().flat_map(|name| name.bytes().chain(std::iter::repeat(0)).take(NAME_SIZE));
        cx.write_bytes(address, &padded.collect::<Vec<_>>())?;
        Ok(0)
    }

    /// Serves `sysinfo`. All memory is said to be free.
    pub fn write_statistics(&self, cx: &mut Context, address: u64) -> SysResult<u64> {
        let uptime = cx.clock().nanoseconds() / Clock::NANOSECONDS_PER_SECOND;
        let unit = PAGE_SIZE as u64;
        let pages = Self::MEMORY / unit;
        let fields: [&[u64]; 7] = [
            &[uptime],
            &[0; 3],                             // The load averages
            &[pages, pages],                     // The total and the free memory
            &[0; 4], // The shared memory, the buffers, and the total and the free swap space
            &[cx.cores().live().count() as u64], // The number of threads
            &[0; 2], // The total and the free high memory
            &[unit],
        ];
        cx.write_words(address, &fields.concat())?;
        Ok(0)
    }

    /// Gives the value of one of `riscv_hwprobe`'s keys, which are numbered as in Linux's `asm/hwprobe.h`.
    fn probe(&self, key: u64) -> Option<u64> {
        let block_size = |extension| if self.extensions.has(extension) { CACHE_BLOCK_SIZE } else { 0 };
        Some(match key {
            0..=2 => self.identity[key as usize],
            3 => self.extensions.hwprobe_base(),
            4 => self.extensions.hwprobe(self.xlen),
            // These two give the speed of misaligned scalar accesses, in an old and a new form.
            5 | 9 => MISALIGNED_FAST,
            6 => block_size(Extension::Zicboz),
            7 if self.xlen == Xlen::Rv32 => u32::MAX.into(),
            7 => (1 << 47) - 1,
            8 => Clock::NANOSECONDS_PER_SECOND,
            // Nothing is promised of misaligned vector accesses, and the device has none of T-Head's extensions.
            10 | 11 => 0,
            12 => block_size(Extension::Zicbom),
            _ => return None,
        })
    }

    /// Serves `riscv_hwprobe`. All processors are alike, so any set of them gives the same answers.
    pub fn probe_hardware(
        &self,
        cx: &mut Context,
        [pairs, count, set_size, set]: [u64; 4],
        flags: u32,
    ) -> SysResult<u64> {
        let filters = flags == WHICH_CPUS;
        if flags > WHICH_CPUS || filters && (set_size == 0 || set == 0) {
            return fail(EINVAL);
        }
        let size = set_size.min(self.processors.next_multiple_of(64) as u64 / 8);
        let given = if size == 0 { Vec::new() } else { cx.read_bytes(set, size)? };
        let is_all = if filters { given.iter().all(|&byte| byte == 0) } else { set_size == 0 && set == 0 };
        let is_given = |index: usize| given.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 != 0);
        let mut chosen: Vec<_> = (0..self.processors).filter(|&index| is_all || is_given(index)).collect();
        if chosen.is_empty() && !filters {
            return fail(EINVAL);
        }
        cx.memory().check(Access::Write, pairs, count.saturating_mul(PAIR_SIZE))?;
        for pair in (0..count).map(|index| pairs + index * PAIR_SIZE) {
            let [key] = cx.read_fields(pair, 8)?;
            let is_met = match self.probe(key) {
                None => cx.write_fields(pair, 8, &[UNKNOWN_KEY, 0]).map(|()| false)?,
                Some(value) if filters => {
                    let [wanted] = cx.read_fields(pair + 8, 8)?;
                    wanted == if MASK_KEYS.contains(&key) { value & wanted } else { value }
                }
                Some(value) => cx.write_fields(pair + 8, 8, &[value]).map(|()| true)?,
            };
            chosen.retain(|_| is_met);
        }
        if filters {
            let mut mask = vec![0u8; size as usize];
            for index in chosen.into_iter().filter(|index| index / 8 < size as usize) {
                mask[index / 8] |= 1 << (index % 8);
            }
            cx.write_bytes(set, &mask)?;
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    fn system() -> SystemInfo {
        SystemInfo::new(&Config::default(), Xlen::Rv64, 4)
    }

    #[test]
    fn fields_lie_where_linuxs_headers_put_them() {
        let mut bench = Bench::new();
        let mut cx = bench.context();
        system().write_names(&mut cx, DATA).unwrap();
        assert_eq!(cx.read_name(DATA + 260).unwrap(), "riscv64");
        system().write_statistics(&mut cx, DATA).unwrap();
        let ([total], [unit]) = (cx.read_words(DATA + 32).unwrap(), cx.read_words(DATA + 104).unwrap());
        assert_eq!(total * unit, 8 << 30);
    }

    #[test]
    fn a_probe_marks_an_unknown_key_and_can_pick_the_processors_that_have_an_extension() {
        const V: u64 = 1 << 2;
        const SET: u64 = DATA + 64;
        let mut bench = Bench::new();
        let mut cx = bench.context();
        cx.write_words(DATA, &[3, 9, 99, 9]).unwrap();
        assert_eq!(system().probe_hardware(&mut cx, [DATA, 2, 0, 0], 0), Ok(0));
        assert_eq!(cx.read_words(DATA), Ok([3, 1, u64::MAX, 0]));
        assert_eq!(system().probe_hardware(&mut cx, [DATA, 1, 8, SET], 0), fail(EINVAL));
        for (pair, given, left) in [([4, V], 0, 0b1111), ([4, V], 0b110_0110, 0b110), ([6, 32], 0, 0)] {
            cx.write_words(DATA, &pair).unwrap();
            cx.write_words(SET, &[given]).unwrap();
            system().probe_hardware(&mut cx, [DATA, 1, 8, SET], WHICH_CPUS).unwrap();
            assert_eq!(cx.read_words(SET), Ok([left]));
        }
    }
}
