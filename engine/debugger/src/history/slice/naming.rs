//! Names a slice's lines and addresses in a way that holds in another build of the program.

use std::hash::BuildHasher;
use std::ops::Range;

use kscript_analysis::slice::{Naming, SiteId};
use kscript_isa::Opcode;
use kscript_isa::opcode::Integer;
use kscript_machine::CoreId;
use rustc_hash::FxBuildHasher;

use super::sites::Site;
use crate::values::Values;

/// A value below this is taken for a number, even on a board that has memory there.
const LOWEST_ADDRESS: u64 = 0x1_0000;
/// Code makes an address from a part that is up to this many bytes off.
const UPPER_PART_SLACK: u64 = 0x1000;

/// The buffers and the variables outside the stacks, and all the memory that is mapped.
pub(super) struct Objects {
    /// The bytes of each with the hash of its name, sorted.
    named: Vec<(Range<u64>, u64)>,
    mapped: Vec<Range<u64>>,
}

impl Objects {
    pub fn of(values: &mut Values, core: CoreId) -> Self {
        let variables = values.symbols_of(core).data().filter(|symbol| symbol.size > 0);
        let mut named: Vec<_> = variables.map(|it| (it.range(), FxBuildHasher.hash_one(it.name()))).collect();
        named.extend(values.buffers().all().iter().map(|it| (it.bytes(), FxBuildHasher.hash_one(&*it.name))));
        named.sort_by_key(|(bytes, _)| bytes.start);
        let regions = values.target_ref().introspection().map(|it| it.regions(core)).unwrap_or_default();
        Self { named, mapped: regions.iter().map(|region| region.start.0..region.end().0).collect() }
    }

    fn last_before(&self, address: u64) -> Option<&(Range<u64>, u64)> {
        self.named[..self.named.partition_point(|(bytes, _)| bytes.start <= address)].last()
    }

    /// Gives the bytes of the buffer or the variable that holds an address.
    pub fn around(&self, address: u64) -> Option<Range<u64>> {
        Some(self.last_before(address)?.0.clone()).filter(|bytes| bytes.contains(&address))
    }

    /// Gives a number for an address in or just after a buffer or a variable, which is the same in another build.
    pub fn key(&self, address: u64) -> Option<u64> {
        let (bytes, name) = self.last_before(address).filter(|(bytes, _)| address <= bytes.end)?;
        Some(name.wrapping_add(address - bytes.start))
    }

    fn is_near_memory(&self, address: u64) -> bool {
        let next = self.mapped.partition_point(|bytes| bytes.end.saturating_add(UPPER_PART_SLACK) < address);
        self.mapped.get(next).is_some_and(|bytes| bytes.start.saturating_sub(UPPER_PART_SLACK) <= address)
    }
}

pub(super) struct Names<'a> {
    pub sites: &'a [Site],
    pub objects: &'a Objects,
    pub by_line: bool,
}

impl Naming for Names<'_> {
    fn line(&self, site: SiteId) -> Option<u64> {
        let site = &self.sites[site as usize];
        let line =
            site.line.filter(|_| site.decoded.is_none_or(|it| it.row.opcode != Opcode::Integer(Integer::Auipc)))?;
        Some(FxBuildHasher.hash_one((&site.function, self.by_line.then(|| site.source.as_ref().ok_or(line)))))
    }

    fn value(&self, value: u64) -> u64 {
        match self.objects.key(value) {
            _ if value < LOWEST_ADDRESS => value,
            Some(key) => key,
            // Stacks and the heap are laid out differently in each build, so all their addresses count as one.
            _ if self.objects.is_near_memory(value) => LOWEST_ADDRESS,
            _ => value,
        }
    }
}
