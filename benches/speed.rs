//! Times kscript beside its peers, as whole processes and in one run. See the book's page on performance.
//!
//! `cargo bench --bench speed -- [--PART]... [COMMAND]...`, where each command is another emulator, to which the ELF is
//! appended.

mod cliffs;
mod programs;
mod real;
mod timing;
mod workloads;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use timing::{KSCRIPT, close_ratio, command, medians, megabytes, processor_seconds, time, version};
use workloads::{FURTHER, HOT_BREAKPOINT, SCALAR, VECTOR, Workload};

/// The number of calls of `visit` in the workload `hot_breakpoint` at scale 1.
const HITS: u32 = 20_000;

/// Returns the seconds that a debugger takes to reach hit number `index` under QEMU's stub.
///
/// `debugger` makes the debugger's command from the stub's address.
fn time_on_stub(elf: &Path, index: u32, debugger: &dyn Fn(&str) -> Command) -> f64 {
    let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).unwrap().port();
    let mut qemu = command(&["qemu-riscv64", "-g", &port.to_string()]);
    let mut qemu = qemu.arg(elf).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // A trial connection would count as the stub's one client, so this watches the host's table of sockets instead.
    while !std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&format!(":{port:04X} 00000000:0000 0A")) {
        assert!(qemu.try_wait().unwrap().is_none(), "QEMU has ended");
    }
    let seconds = time(&mut debugger(&format!("127.0.0.1:{port}")), &format!("={index}"));
    _ = qemu.kill();
    _ = qemu.wait();
    seconds
}

/// Returns GDB's and kscript's hits a second on QEMU, over a tenth of the workload's hits and without their start-up.
fn stub_rates(elf: &Path) -> [f64; 2] {
    let gdb = |address: &str, index: u32| {
        let steps = [format!("target remote {address}"), format!("break visit if index == {index}"), "continue".into()];
        let mut gdb = command(&["gdb-multiarch", "-batch", "-nx", elf.to_str().unwrap()]);
        gdb.args(steps.iter().flat_map(|step| ["-ex", step]));
        gdb
    };
    let ours = |address: &str, index: u32| {
        command(&[KSCRIPT, "benches/scripts/attached.lua", address, elf.to_str().unwrap(), &index.to_string()])
    };
    let rate = |debugger: &dyn Fn(&str, u32) -> Command| {
        let to_hit = |index| time_on_stub(elf, index, &|address| debugger(address, index));
        f64::from(HITS / 10) / (to_hit(HITS / 10) - to_hit(0))
    };
    let runs = [(); 5].map(|()| [rate(&gdb), rate(&ours)]);
    [0, 1].map(|side| {
        let mut rates = runs.map(|run| run[side]);
        rates.sort_by(f64::total_cmp);
        rates[rates.len() / 2]
    })
}

fn breakpoints(folder: &Path) {
    const SCALE: u32 = 100;
    let elf = HOT_BREAKPOINT.build(SCALE, folder);
    let last = (HITS * SCALE - 1).to_string();
    let [gdb, attached] = stub_rates(&elf);
    println!(
        "\nBreakpoint hits a second, and as a multiple of {} on QEMU:\n{:16}{gdb:10.0}",
        version("gdb-multiarch"),
        "GDB, condition"
    );
    println!("{:16}{attached:10.0}{:8.1}", "attached", attached / gdb);
    let kinds = [
        ("condition", "benches/scripts/condition.lua"),
        ("Lua callback", "benches/scripts/callback.lua"),
        ("Rhai callback", "benches/scripts/callback.rhai"),
    ];
    let mut commands = kinds.map(|(_, script)| command(&[KSCRIPT, script, elf.to_str().unwrap(), &last]));
    for ((kind, _), seconds) in kinds.into_iter().zip(medians(&mut commands, &format!("stopped at {last}"))) {
        let rate = f64::from(HITS * SCALE) / seconds;
        println!("{kind:16}{rate:10.0}{:8.0}", rate / gdb);
    }
}

/// Measures the time and the memory that the checks cost on a kernel that touches three large buffers of one size.
fn checks_at_scale() {
    println!(
        "\nWith every check on: seconds, as a multiple of those with none, and peak memory as a multiple of the data:"
    );
    for (cores, elements) in
        ["1", "64"].into_iter().flat_map(|cores| [1 << 20, 10 << 20].map(|elements| (cores, elements)))
    {
        let count = elements.to_string();
        let words = ["true", "false"].map(|checks| [KSCRIPT, "benches/scripts/scale.lua", cores, &count, checks]);
        let times = medians(&mut words.map(|words| command(&words)), "done 0");
        let peak = megabytes(&words[0]);
        let data = f64::from(3 * 4 * elements) / 1e6;
        println!(
            "{cores:>3} cores, {data:4.0} MB{:8.2} s{:6.1}{peak:8.0} MB{:6.1}",
            times[0],
            times[0] / times[1],
            peak / data
        );
    }
    let times = medians(
        &mut ["1", "2"].map(|jobs| command(&[KSCRIPT, "test", "benches/scripts/sweep.lua", "--jobs", jobs])),
        " 0 failed",
    );
    println!(
        "A sweep takes {:.2} s on one worker and {:.2} s on two: {:.2} times as fast",
        times[0],
        times[1],
        times[0] / times[1]
    );
}

fn scale() {
    println!("\nAn input and an output of one size: processor seconds and peak memory, and each for one GiB of input:");
    for (cores, size) in [(1, 64), (1, 1024), (1024, 64), (1024, 256), (1024, 1024)] {
        let words = [KSCRIPT, "benches/scripts/stream.lua", &cores.to_string(), &size.to_string()];
        let [own, host] = processor_seconds(&words, "done\ttrue");
        let peak = megabytes(&words);
        let share = f64::from(size) / 1024.0;
        println!(
            "{cores:>4} cores{size:6} MiB{own:8.2} s +{host:6.2} s in the host{peak:8.0} MB{:8.2} s{:8.0} MB",
            own / share,
            peak / share
        );
    }
}

fn history(folder: &Path) {
    println!("\nTime with history, as a multiple of that with no checkpoints:");
    for workload @ Workload { name, checksum, .. } in SCALAR.into_iter().chain(VECTOR).chain(FURTHER) {
        let elf = workload.build(1, folder).display().to_string();
        let commands =
            [&[][..], &["--history-memory", "0"]].map(|flags| command(&[&[KSCRIPT, "run", &elf], flags].concat()));
        println!("{name:16}{:8.2}", close_ratio(commands, checksum));
    }
    println!(
        "A billion instructions: the data, that multiple, the memory beyond that with no checkpoints, the run's time,"
    );
    println!("the slowest reverse step, and the slowest seek, an origin and an explanation as shares of the run:");
    for elements in [1 << 13, 1 << 19, 1 << 20, 1 << 21, 1 << 22] {
        let count = elements.to_string();
        let [with, without] = ["", "0"].map(|memory| [KSCRIPT, "benches/scripts/history.lua", &count, memory]);
        let ratio = close_ratio([command(&with), command(&without)], "ran 1000000000");
        let explore = [&with[..], &["explore"]].concat();
        let more = megabytes(&explore) - megabytes(&without);
        let printed = command(&explore).output().unwrap().stdout;
        let figures = String::from_utf8_lossy(&printed).lines().last().unwrap().to_owned();
        println!("{:6.2} MB{ratio:8.2}{more:8.0} MB{figures}", f64::from(4 * elements) / 1e6);
    }
}

fn profiles(folder: &Path) {
    programs::profiled(folder);
    println!(
        "A profile with its trace, of eight cores' DMA kernel: the instructions, the time, peak memory and the trace:"
    );
    let trace = folder.join("trace.json");
    for count in ["100000000", "1000000000", "3000000000"] {
        let launch = [
            "--setup",
            "benches/scripts/long_setup.lua",
            "--cores",
            "8",
            "--flag=-O2",
            "--history-memory",
            "0",
            "--budget",
            count,
        ];
        let words = [
            &[KSCRIPT, "profile", "benches/workloads/kernels/long.c", "--trace", trace.to_str().unwrap()],
            &launch[..],
        ]
        .concat();
        let start = std::time::Instant::now();
        let memory = megabytes(&words);
        let size = std::fs::metadata(&trace).unwrap().len() as f64 / 1e6;
        println!("{count:>12}{:8.1} s{memory:8.0} MB{size:8.0} MB", start.elapsed().as_secs_f64());
    }
}

fn start_up(folder: &Path) {
    let elf = HOT_BREAKPOINT.build(0, folder);
    let words = [
        vec!["qemu-riscv64", elf.to_str().unwrap()],
        vec![KSCRIPT, "benches/scripts/start.lua"],
        vec![KSCRIPT, "benches/scripts/start.rhai"],
    ];
    let mut commands: Vec<_> = words.iter().map(|words| command(words)).collect();
    println!("\nStart-up, with peak memory:");
    let names = ["QEMU, empty program", "Lua, 48 cores", "Rhai, 48 cores"];
    for ((name, words), seconds) in names.into_iter().zip(&words).zip(medians(&mut commands, "00")) {
        println!("{name:20}{:6.1} ms{:6.1} MB", seconds * 1e3, megabytes(words));
    }
    dynamic_start_up(folder);
}

/// Times an empty dynamic program under both of QEMU's versions, and under `kscript exec`.
fn dynamic_start_up(folder: &Path) {
    let elf = folder.join("empty").display().to_string();
    time(&mut command(&["riscv64-linux-gnu-gcc", "-O2", "-g", "benches/workloads/empty.c", "-o", &elf]), "");
    let qemu10 = timing::qemu10();
    let emulators = [
        ("QEMU 10", &[qemu10.as_str()][..]),
        ("QEMU 7.2", &["qemu-riscv64"]),
        ("kscript exec", &[KSCRIPT, "exec"]),
        ("with --checks", &[KSCRIPT, "exec", "--checks"]),
    ];
    let words = emulators.map(|(_, emulator)| [emulator, &["-L", "/usr/riscv64-linux-gnu", &elf]].concat());
    let mut commands = words.each_ref().map(|words| command(words));
    // The program prints nothing, so only its exit code shows that it has run.
    for command in &mut commands {
        assert!(command.status().unwrap().success(), "{command:?}");
    }
    let times = medians(&mut commands, "");
    println!("An empty dynamic program, with its time as a multiple of QEMU 10's:");
    for (((name, _), words), seconds) in emulators.into_iter().zip(&words).zip(&times) {
        println!("{name:20}{:6.1} ms{:6.1} MB{:6.2}", seconds * 1e3, megabytes(words), seconds / times[0]);
    }
}

/// Builds a C++ program with at least 50 MB of DWARF, and returns it with the size of its DWARF in bytes.
fn large_program(folder: &Path) -> (PathBuf, u64) {
    let unit = folder.join("unit.o");
    let elf = folder.join("large.elf");
    let compiler = || command(&["riscv64-linux-gnu-g++", "-g", "-static"]);
    time(compiler().args(["-c", "benches/workloads/large/unit.cpp", "-o"]).arg(&unit), "");
    let mut copies = 8;
    loop {
        time(compiler().args(vec![&unit; copies]).args(["benches/workloads/large/main.cpp", "-o"]).arg(&elf), "");
        let sections =
            String::from_utf8(command(&["riscv64-linux-gnu-size", "-A"]).arg(&elf).output().unwrap().stdout).unwrap();
        let sizes = sections.lines().filter(|line| line.starts_with(".debug_"));
        match sizes.map(|line| line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()).sum() {
            bytes @ 50_000_000.. => return (elf, bytes),
            bytes => copies = copies * 52_000_000 / bytes as usize + 1,
        }
    }
}

fn first_breakpoint(folder: &Path) {
    const PLACE: &str = "main.cpp:6";
    let (elf, bytes) = large_program(folder);
    let elf = elf.to_str().unwrap();
    let gdb_break = format!("break {PLACE}");
    let mut commands = [
        command(&["gdb-multiarch", "-batch", "-nx", "-ex", &gdb_break, elf]),
        command(&[KSCRIPT, "benches/scripts/first_breakpoint.lua", elf, PLACE]),
    ];
    let times = medians(&mut commands, "Breakpoint 1 at 0x");
    println!(
        "\nTo the first breakpoint by line, with {:.0} MB of DWARF, and as a multiple of GDB's speed:",
        bytes as f64 / 1e6
    );
    for (name, seconds) in ["GDB", "kscript"].into_iter().zip(&times) {
        println!("{name:20}{:6.0} ms{:6.1}", seconds * 1e3, times[0] / seconds);
    }
}

fn main() {
    let arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let (parts, further): (Vec<_>, Vec<_>) = arguments.partition(|argument| argument.starts_with("--"));
    let folder = tempfile::tempdir().unwrap();
    let all = [
        ("--programs", &(|folder: &Path| programs::programs(folder, &further)) as &dyn Fn(&Path)),
        ("--real", &|_: &Path| real::real_programs()),
        ("--cores", &|folder: &Path| programs::cores(folder, &further)),
        ("--short", &programs::short_programs),
        ("--checks", &|_: &Path| checks_at_scale()),
        ("--cliffs", &cliffs::cliffs),
        ("--scale", &|_: &Path| scale()),
        ("--history", &history),
        ("--profiles", &profiles),
        ("--breakpoints", &breakpoints),
        ("--start-up", &start_up),
        ("--large-program", &first_breakpoint),
    ];
    let names = all.map(|(name, _)| name);
    assert!(parts.iter().all(|part| names.contains(&&**part)), "the parts are {names:?}");
    for (_, run) in all.iter().filter(|(name, _)| parts.is_empty() || parts.contains(&name.to_string())) {
        run(folder.path());
    }
}
