//! The files under `/sys`, which describe the processors. Each is a core of its own, all are in one package and one
//! NUMA node, and no cache is modelled.

use std::ops::Range;

use super::{Entry, number};
use crate::os::linux::processors::{spell_list, spell_mask};

const LISTS: [&str; 6] = ["isolated", "kernel_max", "offline", "online", "possible", "present"];
/// Each of these sets of processors has a file with a mask, and one whose name ends in `_list`.
const OWN_CORE: [&str; 2] = ["core_cpus", "thread_siblings"];
const WHOLE_PACKAGE: [&str; 3] = ["cluster_cpus", "core_siblings", "package_cpus"];
const IDS: [&str; 3] = ["cluster_id", "core_id", "physical_package_id"];

fn list(processors: Range<u32>) -> String {
    spell_list(&processors.map(|index| index as usize).collect::<Vec<_>>())
}

fn mask(processors: Range<u32>, count: u32) -> String {
    spell_mask(&processors.map(|index| index as usize).collect::<Vec<_>>(), count as usize)
}

/// Finds what these names lead to within `/sys`, on a system with `count` processors.
pub(in crate::os::linux::files) fn sys_entry(names: &[&str], count: u32) -> Option<Entry> {
    let processor = |name: &str| number(name.strip_prefix("cpu")?).filter(|&index| index < count);
    let with_processors = |others: &[&str]| {
        Entry::Folder(
            (0..count).map(|index| format!("cpu{index}")).chain(others.iter().map(|&name| name.into())).collect(),
        )
    };
    Some(match names {
        [] => Entry::folder(["devices"]),
        ["devices"] => Entry::folder(["system"]),
        ["devices", "system"] => Entry::folder(["cpu", "node"]),
        ["devices", "system", "cpu"] => with_processors(&LISTS),
        ["devices", "system", "cpu", "online" | "possible" | "present"] => Entry::line(list(0..count)),
        ["devices", "system", "cpu", "offline" | "isolated"] => Entry::line(""),
        ["devices", "system", "cpu", "kernel_max"] => Entry::line(count.next_multiple_of(64) - 1),
        ["devices", "system", "cpu", name, rest @ ..] => processor_entry(rest, processor(name)?, count)?,
        ["devices", "system", "node"] => Entry::folder(["has_cpu", "has_memory", "node0", "online", "possible"]),
        ["devices", "system", "node", "has_cpu" | "has_memory" | "online" | "possible"] => Entry::line(0),
        ["devices", "system", "node", "node0"] => with_processors(&["cpulist", "cpumap", "distance"]),
        ["devices", "system", "node", "node0", "cpulist"] => Entry::line(list(0..count)),
        ["devices", "system", "node", "node0", "cpumap"] => Entry::line(mask(0..count, count)),
        ["devices", "system", "node", "node0", "distance"] => Entry::line(10),
        ["devices", "system", "node", "node0", name] => Entry::link(format!("../../cpu/cpu{}", processor(name)?)),
        _ => return None,
    })
}

fn processor_entry(names: &[&str], index: u32, count: u32) -> Option<Entry> {
    let set = |name: &str| match name {
        _ if OWN_CORE.contains(&name) => Some(index..index + 1),
        _ => WHOLE_PACKAGE.contains(&name).then_some(0..count),
    };
    Some(match names {
        [] => Entry::folder(["node0", "online", "topology"]),
        ["node0"] => Entry::link("../../node/node0"),
        ["online"] => Entry::line(1),
        ["topology"] => {
            let sets =
                OWN_CORE.iter().chain(&WHOLE_PACKAGE).flat_map(|name| [name.to_string(), format!("{name}_list")]);
            Entry::Folder(sets.chain(IDS.map(String::from)).collect())
        }
        ["topology", "core_id"] => Entry::line(index),
        ["topology", "cluster_id" | "physical_package_id"] => Entry::line(0),
        ["topology", name] => match name.strip_suffix("_list") {
            Some(name) => Entry::line(list(set(name)?)),
            None => Entry::line(mask(set(name)?, count)),
        },
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::super::Node;
    use super::*;

    fn read(path: &str, count: u32) -> Option<Node> {
        sys_entry(&format!("devices/system/cpu/{path}").split('/').collect::<Vec<_>>(), count).map(Entry::node)
    }

    #[test]
    fn processors_are_listed_and_masked_as_linux_does_it() {
        for (path, count, text) in [
            ("online", 1, "0\n"),
            ("online", 4, "0-3\n"),
            ("cpu2/topology/thread_siblings", 4, "4\n"),
            ("cpu2/topology/thread_siblings_list", 4, "2\n"),
            ("cpu33/topology/core_cpus", 40, "02,00000000\n"),
            ("cpu0/topology/package_cpus", 40, "ff,ffffffff\n"),
        ] {
            assert_eq!(read(path, count), Some(Node::Text(text.as_bytes().into())), "{path}");
        }
        assert_eq!([read("cpu4", 4), read("cpu01", 4)], [None, None]);
    }
}
