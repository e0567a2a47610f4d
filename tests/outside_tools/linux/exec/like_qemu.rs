//! Runs the same command lines under QEMU 10 and under a link to kscript that has QEMU's name.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output};

use signal_hook::consts::{SIGINT, SIGPIPE, SIGSEGV, SIGTERM, SIGUSR1};

use super::{PROBE, SYSROOT, link, marked, send, start_until_ready};
use crate::common::project::Project;
use crate::common::{kscript, output, qemu10};

/// Makes a project that has the probe, and links by QEMU's names.
fn project() -> Project {
    let project = Project::with(&["probe.c"]);
    std::fs::copy(&*PROBE, project.path("probe")).unwrap();
    for name in ["qemu-riscv64", "qemu-riscv64-static", "qemu-riscv32"] {
        link(project.folder(), name);
    }
    project
}

/// Makes an emulator's command. The words of `line` that come before its first `:` set variables.
fn command(project: &Project, emulator: &Path, line: &str) -> Command {
    let (variables, words) = line.split_once(':').unwrap_or(("", line));
    let mut command = Command::new(emulator);
    command.env_clear().env("QEMU_LD_PREFIX", SYSROOT).current_dir(project.folder());
    command.envs(variables.split_whitespace().filter_map(|it| it.split_once('='))).args(words.split_whitespace());
    command
}

/// Gives what a test runner sees of a run. Only the program's own output counts, and not an emulator's help.
fn seen(output: &Output) -> (Option<i32>, Option<i32>, String) {
    let stdout = if output.status.code() == Some(1) { &[][..] } else { &output.stdout };
    (output.status.code(), output.status.signal(), stdout.escape_ascii().to_string())
}

/// Checks that each line gives the same exit status and standard output under both emulators.
fn check(name: &str, lines: &[&str]) {
    let project = project();
    for line in lines {
        let emulators = [qemu10(name.trim_end_matches("-static")), project.path(name)];
        let [theirs, ours] = emulators.map(|emulator| command(&project, &emulator, line).output().unwrap());
        assert_eq!(seen(&ours), seen(&theirs), "{line}\n{}", String::from_utf8_lossy(&ours.stderr));
        assert_eq!(ours.stderr.is_empty(), ours.status.success() || line.contains("exit"), "{line}: {ours:?}");
    }
}

#[test]
#[ignore = "needs QEMU 10 and the cross GCC"]
fn flags_and_variables_mean_what_they_do_to_qemu() {
    check(
        "qemu-riscv64",
        &[
            "A=1 B=2: -E C=3,D=4 -U B --0 name -- probe echo -L --help --",
            "QEMU_SET_ENV=C=3,D=4 QEMU_UNSET_ENV=QEMU_LD_PREFIX QEMU_ARGV0=other: -U C probe echo",
            "QEMU_UNAME=5.1.2: probe release",
            "QEMU_UNAME=5.1.2: -r 6.99.1 -one-insn-per-tb -tb-size 64 -d unimp,guest_errors -seed 7 probe release",
            "probe vlen",
            "-cpu rv64 probe vlen",
            "QEMU_CPU=rv64,v=true,vlen=512,vext_spec=v1.0: probe vlen",
            "QEMU_CPU=rv64: --cpu max,vlen=1024 probe vlen",
            "-s 32M probe stack 12000",
            "QEMU_STACK_SIZE=256k: probe stack 1000",
        ],
    );
}

#[test]
#[ignore = "needs QEMU 10 and the cross GCC"]
fn a_program_ends_as_under_qemu() {
    let ends = ["probe exit 77", "probe null", "probe raise 6", "probe raise 15", "probe raise 9", "probe raise 17"];
    check("qemu-riscv64-static", &[&ends[..], &["-cpu rv64 probe vector"]].concat());
    let crashed = kscript().arg("exec").arg(&*PROBE).arg("null").output().unwrap();
    assert_eq!(crashed.status.signal(), Some(SIGSEGV));
    assert!(String::from_utf8_lossy(&crashed.stderr).lines().next().unwrap().contains(&marked("probe.c", "@null")));
}

#[test]
#[ignore = "needs QEMU 10 and the cross GCC"]
fn the_emulator_fails_as_qemu_does() {
    let mistakes =
        ["", "-nope probe", "-cpu", "-cpu rv64,nope=on probe", "-cpu nope probe", "-E A probe", "-s 0 probe"];
    let files = ["missing", "probe.c", "/bin/sh", "-L /nonexistent probe"];
    check("qemu-riscv64", &[&mistakes[..], &files].concat());
    check("qemu-riscv32", &["probe"]);
    let project = project();
    assert!(project.kscript("exec -cpu rv64,nope=on probe").stderr.contains("nope"));
    assert!(
        output(Command::new(project.path("qemu-riscv32")).arg("--version")).starts_with("qemu-riscv32 version 10.")
    );
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_program_gets_any_bytes_and_kscripts_flags_override_the_processor() {
    let project = project();
    let bytes = OsStr::from_bytes(b"caf\xe9");
    let mut echo = command(&project, &project.path("qemu-riscv64"), "-U QEMU_LD_PREFIX probe echo");
    assert_eq!(echo.arg(bytes).env("A", bytes).output().unwrap().stdout, b"[probe]\n[echo]\n[caf\xe9]\nA=caf\xe9\n");

    let vlen = |flags| {
        let mut command = command(&project, &project.path("qemu-riscv64"), "-cpu max,vlen=256 probe vlen");
        output(command.env("KSCRIPT_FLAGS", flags))
    };
    assert_eq!(["--vlen '512'", "--isa rv64gc", "--isa rv64gcv_zvl1024b"].map(vlen), ["512\n", "0\n", "1024\n"]);
}

#[test]
#[ignore = "needs the cross GCC"]
fn the_other_commands_take_an_isa_and_the_hosts_value_of_a_variable() {
    let project = project();
    let mut run = kscript();
    run.arg("run").arg(&*PROBE).args("--env MODE --env UNSET -- echo".split(' ')).env("MODE", "fast").env("OTHER", "1");
    assert!(output(&mut run).ends_with("[echo]\nMODE=fast\n"));
    assert_eq!(project.kscript("run probe --isa rv64gcv_zvl512b -- vlen").stdout, "512\n");
    project.write("isa.lua", r#"print(ks.load("probe", { isa = "rv64gc", args = { "vector" } }):resume().message)"#);
    assert!(project.kscript("isa.lua").stdout.contains("illegal instruction `vsetvli"));
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_signal_to_kscript_reaches_the_programs_handler_whatever_it_is_doing() {
    let modes = [
        ("catch-spinning", "", SIGINT),
        ("catch-spinning", "--checks", SIGTERM),
        ("catch-waiting", "--checks", SIGTERM),
        ("catch-reading", "--checks", SIGUSR1),
    ];
    for (mode, flags, signal) in modes {
        let mut command = kscript();
        let (mut child, mut stdout) = start_until_ready(
            command.env("KSCRIPT_FLAGS", flags).arg("exec").arg(&*PROBE).args([mode, &signal.to_string()]),
        );
        let _stdin = child.stdin.take();
        // The program must have got as far as its wait.
        std::thread::sleep(std::time::Duration::from_millis(300));
        send(&child, signal);
        let mut rest = String::new();
        stdout.read_to_string(&mut rest).unwrap();
        let ended = child.wait_with_output().unwrap();
        assert_eq!((rest, ended.status.code()), (format!("caught {signal}\n"), Some(0)), "{mode}: {ended:?}");
    }
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_closed_pipe_kills_quietly() {
    let (child, stdout) = start_until_ready(kscript().arg("exec").arg(&*PROBE).arg("flood"));
    drop(stdout);
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.signal(), &ended.stderr[..]), (Some(SIGPIPE), &[][..]));
}

#[test]
#[ignore = "needs the cross GCC"]
fn the_trace_of_calls_goes_to_standard_error_or_to_its_file() {
    let project = project();
    let traced = project.kscript("exec -strace probe exit 3");
    assert!(traced.stdout.is_empty() && traced.stderr.contains("exit_group(3"), "{traced:?}");
    assert_eq!(project.kscript("exec -d strace -D calls.log probe exit 3").stderr, "");
    assert!(std::fs::read_to_string(project.path("calls.log")).unwrap().contains("exit_group(3"));
}

#[test]
#[ignore = "needs gdb-multiarch and the cross GCC"]
fn a_program_runs_on_when_gdb_has_detached() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let mut exec = kscript();
    let mut child =
        exec.args(["exec", "-g", "0"]).arg(&*PROBE).args(["exit", "5"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut listening = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut listening).unwrap();
    let target = format!("target remote {}", listening.trim().strip_prefix("Listening on ").unwrap());
    let steps = [&format!("set sysroot {SYSROOT}"), &target, "break main", "continue", "print argc", "detach"];
    let mut gdb = Command::new("gdb-multiarch");
    let printed =
        gdb.args(["-batch", "-nx"]).arg(&*PROBE).args(steps.iter().flat_map(|it| ["-ex", it])).output().unwrap();
    assert!(String::from_utf8_lossy(&printed.stdout).contains("$1 = 3"), "{printed:?}");
    assert_eq!(child.wait().unwrap().code(), Some(5));
}
