//! Signals, timers and processes, beside QEMU. The cases and their expected values are in `process_calls.c`.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use kscript_debugger::{Config, Debugger, Kinds, Motion, Options, Reason, Stride, Trigger, Watched, Where};
use kscript_machine::{Snapshot, Time, Translate};
use proptest::prelude::*;
use proptest::sample::select;

use crate::common::project::Project;
use crate::common::{Ran, kscript, output, qemu10, run};

const SYSROOT: &str = "/usr/riscv64-linux-gnu";

/// A project with the cases as a `dynamic` program and a `static` one.
static PROGRAMS: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::with(&["process_calls.c"]);
    project.tool("clang-19 --target=riscv64-linux-gnu -march=rv64gcv -g -O1 -funwind-tables -c process_calls.c");
    project.tool("clang-19 --target=riscv64-linux-gnu -fuse-ld=lld process_calls.o -o dynamic -lm");
    project.tool("clang-19 --target=riscv64-linux-gnu -fuse-ld=lld process_calls.o -o static -lm -static");
    project
});

/// Runs `kscript exec` in an empty folder of its own. `@` stands for the programs' folder.
fn exec(arguments: &str) -> Ran {
    let arguments = arguments.replace('@', &format!("{}/", PROGRAMS.folder().display()));
    Project::with(&[]).kscript(&format!("exec {arguments}"))
}

#[test]
#[ignore = "needs clang-19, gcc-riscv64-linux-gnu and QEMU 10"]
fn the_calls_on_processes_and_signals_give_what_they_give_under_qemu() {
    let mut qemu = Command::new(qemu10("qemu-riscv64"));
    let expected = run(qemu.args(["-L", SYSROOT, "dynamic"]).current_dir(PROGRAMS.folder()).stdin(Stdio::null()));
    assert!(expected.code == 0 && expected.stdout.lines().count() > 100, "{expected:?}");
    // QEMU tells of each child that a signal kills, which Linux does not.
    assert_eq!(exec("@dynamic"), Ran { stderr: String::new(), ..expected });
}

#[test]
#[ignore = "needs clang-19 and gcc-riscv64-linux-gnu"]
fn the_cases_that_qemu_lacks_give_what_the_hosts_linux_gives() {
    let project = Project::with(&["process_calls.c"]);
    project.tool("cc -w process_calls.c -o native -lm");
    for case in ["new_programs", "robust_locks"] {
        let expected = output(Command::new(project.path("native")).arg(case).current_dir(project.folder()));
        assert_eq!(exec(&format!("@static {case}")), Ran { code: 0, stdout: expected, stderr: String::new() });
    }
}

#[test]
#[ignore = "needs clang-19 and gcc-riscv64-linux-gnu"]
fn every_case_holds_in_any_schedule() {
    for (seed, program) in (1..5).zip(["dynamic", "static"].repeat(2)) {
        let ran = exec(&format!("--seed {seed} --vlen {} @{program} all", 64 << seed));
        assert!(ran.code == 0 && ran.stderr.is_empty(), "seed {seed}: {}{}", ran.stdout, ran.stderr);
    }
}

#[test]
#[ignore = "needs clang-19 and gcc-riscv64-linux-gnu"]
fn endless_processes_and_signals_reach_a_stated_limit_and_thousands_of_deaths_do_not() {
    for (what, message) in [
        ("processes", "the limit of 1024 processes at one time is exceeded"),
        ("programs", "the limit of 1000 generations of `fork` and `execve` is exceeded"),
        ("handlers", "the limit of 100000 signal handlers in a row with no progress between them is exceeded"),
        ("stack", "the stack has no room for the handler of SIGUSR1"),
    ] {
        let ended =
            kscript().args(["exec", "static", "exhaust", what]).current_dir(PROGRAMS.folder()).output().unwrap();
        assert!(!ended.status.success() && String::from_utf8_lossy(&ended.stderr).contains(message), "{ended:?}");
    }
    assert_eq!(exec("@static exhaust queue").stdout, "1024 queued: Resource temporarily unavailable\n");
    assert_eq!(exec("@static deaths 3000"), Ran { code: 0, stdout: String::new(), stderr: String::new() });
}

#[test]
#[ignore = "needs clang-19 and gcc-riscv64-linux-gnu"]
fn a_host_program_is_never_started_and_orphans_run_on_for_a_while() {
    let project = Project::with(&[]);
    project.write("script", "#!/bin/sh\necho started\n");
    std::fs::set_permissions(project.path("script"), PermissionsExt::from_mode(0o755)).unwrap();
    for program in ["/bin/sh".into(), project.path("script")] {
        let ran = exec(&format!("@dynamic run {}", program.display()));
        assert!(ran.stdout == "Exec format error\n" && ran.stderr.contains("not for RISC-V"), "{ran:?}");
    }
    let ran = exec("@dynamic leave");
    assert!(ran.code == 3 && ran.stdout == "orphan\n" && ran.stderr.contains("by 10 simulated seconds"), "{ran:?}");
}

#[test]
#[ignore = "needs clang-19 and gcc-riscv64-linux-gnu"]
fn strace_shows_calls_failures_and_signals() {
    let trace = exec("-strace @static handlers").stderr;
    for line in [
        "1001 kill(1001,SIGUSR1) = 0",
        "1001 --- SIGUSR1 ---",
        "1001 kill(1001,0x41) = -1 errno=22 (Invalid argument)",
        "1000 exit_group(0)",
    ] {
        assert!(trace.lines().any(|traced| traced == line), "{line} is not in\n{trace}");
    }
}

fn load(program: &str, case: &str, device: Config, checks: Kinds) -> Debugger {
    let folder = PROGRAMS.folder().to_owned();
    let mounts = vec![(folder.clone(), folder)];
    let options =
        Options { arguments: vec![case.into()], mounts, copy_on_write: true, device, checks, ..Options::default() };
    Debugger::load(&[PROGRAMS.path(program)], options).unwrap()
}

fn snapshot(dbg: &mut Debugger) -> Snapshot {
    dbg.machine_mut("the test").unwrap().snapshot()
}

/// Runs to the end, and gives the time and the output.
fn finish(dbg: &mut Debugger) -> (Time, Vec<u8>) {
    loop {
        let stop = dbg.go(Motion::Resume).unwrap();
        match stop.reason {
            Reason::Done if stop.exit_code == Some(0) => return (stop.time, dbg.stdout().unwrap().to_vec()),
            Reason::Breakpoint | Reason::Watchpoint => {}
            _ => panic!("{}\n{}", stop.message, String::from_utf8_lossy(dbg.stdout().unwrap())),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, failure_persistence: None, ..ProptestConfig::default() })]

    /// Each moment is a share of the run, in thousandths.
    #[test]
    #[ignore = "needs clang-19 and gcc-riscv64-linux-gnu"]
    fn looking_never_changes_processes_and_a_seek_finds_them_as_they_were(
        program in select(vec!["dynamic", "static"]),
        case in select(vec!["masks_and_queues", "unwinding", "interruptions", "threads", "children", "new_programs"]),
        seed in 0..8u64,
        translate in select(vec![Translate::Hot, Translate::Always]),
        checks in select(vec![Kinds::default(), Kinds::ALL]),
        mut moments in prop::collection::vec(1..1000u64, 8),
    ) {
        let plain = Config { seed, translate: Translate::Never, ..Config::default() };
        let expected @ (end, _) = &finish(&mut load(program, case, plain, Kinds::default()));
        let mut dbg = load(program, case, Config { seed, translate, checkpoint_interval: Some(20_011), ..Config::default() }, checks);
        for function in ["note", "expect", "status_of"] {
            dbg.add_breakpoint(Where::Named(function), Trigger::default()).unwrap();
        }
        moments.sort_unstable();
        let mut seen = Vec::new();
        for moment in moments {
            dbg.go(Motion::Seek(Time(end.0 * moment / 1000).max(dbg.time()))).unwrap();
            _ = dbg.add_watchpoint(Watched::Expression("failures"), true, true, Trigger::default());
            for _ in 0..moment % 20 {
                _ = dbg.go(Motion::Step { stride: Stride::Instruction, alone: false });
                _ = dbg.backtrace();
            }
            seen.push((dbg.machine("the test").unwrap().position(), snapshot(&mut dbg)));
        }
        prop_assert_eq!(&finish(&mut dbg), expected);
        for (position, state) in seen.into_iter().rev() {
            dbg.machine_mut("the test").unwrap().seek(position);
            prop_assert!(snapshot(&mut dbg) == state, "at {:?}", position);
        }
    }
}
