//! Times whole programs under kscript and under its peers, which are other RISC-V simulators.

use std::path::Path;
use std::process::Command;

use crate::timing::{KSCRIPT, close_ratio, command, medians, prints, time, version};
use crate::workloads::{FURTHER, HOT_BREAKPOINT, SCALAR, VECTOR, Workload};

/// In a peer's command, this stands for the workload's VLEN. A peer without it runs only the workloads at 256.
const VLEN: &str = "{vlen}";
const QEMU: &str = "qemu-riscv64 -cpu {cpu}";

/// Makes the command by which a peer runs a workload. It returns `None` if the peer does not print the checksum.
fn peer_command(peer: &str, workload: Workload, elf: &Path) -> Option<Command> {
    let line = peer.replace("{cpu}", &workload.qemu_cpu()).replace(VLEN, &workload.vlen.to_string());
    let mut command = command(&line.split_whitespace().collect::<Vec<_>>());
    let has_the_vlen = line != peer || workload.vlen == 256;
    let can_run = has_the_vlen && prints(command.arg(elf), workload.checksum);
    can_run.then_some(command)
}

/// Times a workload. Returns the seconds for QEMU 7.2, for each of our `own` commands, and for each peer that runs it.
fn row(workload: Workload, elf: &Path, own: Vec<Command>, peers: &[String]) -> Vec<Option<f64>> {
    let unit = peer_command(QEMU, workload, elf).expect("QEMU runs every workload");
    let peers = peers.iter().map(|peer| peer_command(peer, workload, elf));
    let all: Vec<_> = [unit].into_iter().chain(own).map(Some).chain(peers).collect();
    let runs: Vec<_> = all.iter().map(Option::is_some).collect();
    let mut times = medians(&mut all.into_iter().flatten().collect::<Vec<_>>(), workload.checksum).into_iter();
    runs.into_iter().map(|has_run| if has_run { times.next() } else { None }).collect()
}

fn print_row(name: &str, times: &[Option<f64>]) {
    let cell = |time: &Option<f64>| match times[0].zip(*time) {
        Some((unit, time)) => format!("{:8.2} ({time:.3} s)", unit / time),
        None => format!("{:>8}{:10}", "-", ""),
    };
    println!("{name:26}{}", times.iter().map(cell).collect::<String>());
}

pub fn programs(folder: &Path, peers: &[String]) {
    println!("Speed as a multiple of the first column's, with seconds. The columns are:");
    println!("  {}\n  kscript\n  kscript with every check on", version("qemu-riscv64"));
    for peer in peers {
        println!("  {peer}");
    }
    let mut means = vec![Some(1.0); 3 + peers.len()];
    for workload in SCALAR.into_iter().chain(VECTOR).chain(FURTHER) {
        let elf = workload.build(1, folder);
        let vlen = workload.vlen.to_string();
        let own = [&[][..], &["--checks"]]
            .map(|flags| command(&[&[KSCRIPT, "run", elf.to_str().unwrap(), "--vlen", &vlen], flags].concat()));
        let times = row(workload, &elf, own.into(), peers);
        print_row(&format!("{} {} {vlen}", workload.name, workload.level), &times);
        for (mean, time) in means.iter_mut().zip(times).filter(|_| VECTOR.contains(&workload)) {
            *mean = mean.zip(time).map(|(mean, time)| mean * time.powf(1.0 / VECTOR.len() as f64));
        }
    }
    print_row("vector, geomean", &means);
}

pub fn profiled(folder: &Path) {
    println!("\nQEMU 7.2, and `kscript profile` with a trace:");
    let trace = folder.join("trace.json").display().to_string();
    let further = FURTHER.into_iter().filter(|workload| workload.name.starts_with("vector"));
    for workload in VECTOR.into_iter().chain(further).chain([SCALAR[1]]) {
        let elf = workload.build(1, folder);
        let vlen = workload.vlen.to_string();
        let own = command(&[KSCRIPT, "profile", elf.to_str().unwrap(), "--vlen", &vlen, "--trace", &trace]);
        print_row(&format!("{} {} {vlen}", workload.name, workload.level), &row(workload, &elf, vec![own], &[]));
    }
}

/// Times a DMA kernel on 64 cores. The peers run the kernel's CPU twin, on 64 threads.
pub fn cores(folder: &Path, peers: &[String]) {
    const SOURCE: &str = "benches/workloads/kernels/dma_tiles.c";
    let kernel = folder.join("tiles.elf");
    let twin = folder.join("twin.elf");
    time(command(&[KSCRIPT, "cc", SOURCE, "-O2", "-o"]).arg(&kernel), "");
    let flags = "--target=riscv64-linux-gnu -march=rv64gcv -O2 -static -pthread -fuse-ld=lld -DKS_PORTABLE -Iengine/sdk/include";
    time(command(&["clang-19", SOURCE, "-o"]).arg(&twin).args(flags.split(' ')), "");
    let on = |cores| {
        command(&[
            KSCRIPT,
            "run",
            kernel.to_str().unwrap(),
            "--setup",
            "benches/scripts/tiles_setup.lua",
            "--cores",
            cores,
        ])
    };
    // The checksum is 300 * (1 - 0.99^200).
    let workload = Workload { checksum: "259.806 259.806", ..VECTOR[0] };
    println!("\nA DMA kernel on 64 cores: QEMU 7.2, kscript and the peers");
    print_row("dma_tiles", &row(workload, &twin, vec![on("64")], peers));
    println!("It takes {:.2} times as long as on one core", close_ratio([on("64"), on("1")], workload.checksum));
}

pub fn short_programs(folder: &Path) {
    println!("\nShort programs' time, as a multiple of that with --interpret:");
    for (workload, scale) in [(HOT_BREAKPOINT, 0), (HOT_BREAKPOINT, 1), (SCALAR[2], 0), (VECTOR[2], 0)] {
        let elf = workload.build(scale, folder).display().to_string();
        let commands = [&[][..], &["--interpret"]].map(|flags| command(&[&[KSCRIPT, "run", &elf], flags].concat()));
        println!("{:16}at scale {scale}{:8.2}", workload.name, close_ratio(commands, "\n"));
    }
}
