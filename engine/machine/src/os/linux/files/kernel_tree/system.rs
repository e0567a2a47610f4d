//! The files under `/proc` that describe the whole system. This module knows nothing of any one process.

use std::fmt::Write;

use super::Entry;
use crate::base::Clock;
use crate::loader::CLOCK_TICKS_PER_SECOND;
use crate::os::linux::system_info::{HOST_NAME, SystemInfo, VERSION};

pub(in crate::os::linux::files) const PROC_NAMES: [&str; 8] =
    ["cpuinfo", "loadavg", "meminfo", "mounts", "stat", "sys", "uptime", "version"];

/// The settings under `/proc/sys` that never change.
const SETTINGS: [(&str, &str, &str); 12] = [
    ("abi", "riscv_v_default_allow", "1"),
    ("fs", "file-max", "65536"),
    ("fs", "pipe-max-size", "1048576"),
    ("kernel", "hostname", HOST_NAME),
    ("kernel", "ngroups_max", "65536"),
    ("kernel", "ostype", "Linux"),
    ("kernel", "pid_max", "4194304"),
    ("kernel", "randomize_va_space", "0"),
    ("kernel", "version", VERSION),
    ("vm", "max_map_count", "65530"),
    ("vm", "mmap_min_addr", "4096"),
    ("vm", "overcommit_memory", "1"),
];

/// Finds what these names lead to within `/proc`, unless they concern a process.
pub(in crate::os::linux::files) fn proc_entry(names: &[&str], system: &SystemInfo, clock: Clock) -> Option<Entry> {
    let ticks = clock.nanoseconds() / (Clock::NANOSECONDS_PER_SECOND / CLOCK_TICKS_PER_SECOND);
    Some(match *names {
        ["cpuinfo"] => Entry::text(processors(system)),
        ["loadavg"] => Entry::line("0.00 0.00 0.00 1/1 1000"),
        ["meminfo"] => Entry::text(memory()),
        ["mounts"] => Entry::link("self/mounts"),
        ["stat"] => Entry::text(statistics(system, clock)),
        ["uptime"] => Entry::line(format!("{}.{:02} 0.00", ticks / 100, ticks % 100)),
        ["version"] => Entry::line(format!("Linux version {} ({HOST_NAME}) {VERSION}", system.release())),
        ["sys"] => Entry::folder(["abi", "fs", "kernel", "vm"]),
        ["sys", "kernel", "osrelease"] => Entry::line(system.release()),
        ["sys", folder @ ("abi" | "fs" | "kernel" | "vm")] => {
            let fixed = SETTINGS.iter().filter(|setting| setting.0 == folder).map(|setting| setting.1);
            Entry::folder(fixed.chain((folder == "kernel").then_some("osrelease")))
        }
        ["sys", folder, name] => {
            Entry::line(SETTINGS.iter().find(|setting| (setting.0, setting.1) == (folder, name))?.2)
        }
        _ => return None,
    })
}

fn processors(system: &SystemInfo) -> String {
    let (isa, mmu) = (system.isa(), system.paging_mode());
    let [vendor, architecture, implementation] = system.identity();
    let describe = |index| {
        format!(
            "processor\t: {index}\nhart\t\t: {index}\nisa\t\t: {isa}\nmmu\t\t: {mmu}\nmvendorid\t: {vendor:#x}\n\
             marchid\t\t: {architecture:#x}\nmimpid\t\t: {implementation:#x}\nhart isa\t: {isa}\n\n"
        )
    };
    (0..system.processors()).map(describe).collect()
}

/// All memory is said to be free, as `sysinfo` says too.
fn memory() -> String {
    let all = SystemInfo::MEMORY / 1024;
    let empty = ["Buffers", "Cached", "SwapCached", "SwapTotal", "SwapFree", "Shmem"].map(|name| (name, 0));
    let rows = [("MemTotal", all), ("MemFree", all), ("MemAvailable", all)].into_iter().chain(empty);
    rows.map(|(name, size)| format!("{:<16}{size:>8} kB\n", format!("{name}:"))).collect()
}

/// All the time that has been run is counted as the first processor's.
fn statistics(system: &SystemInfo, clock: Clock) -> String {
    let busy = clock.time().0 / (Clock::NANOSECONDS_PER_SECOND / CLOCK_TICKS_PER_SECOND);
    let mut text = format!("cpu  {busy} 0 0 0 0 0 0 0 0 0\n");
    for index in 0..system.processors() {
        _ = writeln!(text, "cpu{index} {} 0 0 0 0 0 0 0 0 0", if index == 0 { busy } else { 0 });
    }
    text + &format!("intr 0\nctxt 0\nbtime {}\nprocs_running 1\nprocs_blocked 0\n", Clock::EPOCH)
}
