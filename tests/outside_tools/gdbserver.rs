//! Tests of `kscript gdbserver`, with GDB, with LLDB and with broken clients.

use std::process::Command;

use crate::common::server::Server;
use crate::common::wire::{Wire, framed};
use crate::common::{kscript, root, run};

const LANES: &str = "tests/fixtures/tools/lanes.lua";

/// Runs a debugger on `steps`, each of which is a command and a text that it must print. The texts must come in order.
fn check(program: &str, flags: &[&str], option: &str, steps: &[(&str, &str)]) {
    let mut command = Command::new(program);
    command.current_dir(root().join("tests/fixtures/kernels/source")).args(flags).arg("lanes.elf");
    let ran = run(command.args(steps.iter().flat_map(|(step, _)| [option, step])));
    // GDB prints some of what it is sent on standard error.
    let mut rests = [&*ran.stdout, &*ran.stderr];
    for (step, expected) in steps {
        let Some(rest) = rests.iter_mut().find(|rest| rest.contains(expected)) else {
            panic!("`{step}` should print `{expected}`:\n{}{}", ran.stdout, ran.stderr)
        };
        *rest = rest.split_once(expected).unwrap().1;
    }
}

fn gdb(server: &Server, steps: &[(&str, &str)]) {
    let connect = format!("target remote {}", server.address);
    check("gdb-multiarch", &["-batch", "-nx"], "-ex", &[&[(&*connect, "")], steps].concat());
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn gdb_breaks_steps_watches_and_goes_back() {
    let server = Server::kscript(&[LANES]);
    gdb(
        &server,
        &[
            ("break 21 if round == 1 && $_thread == 3", ""),
            ("continue", "Thread 3 \"core 2\" hit Breakpoint 1"),
            ("print range", "{first = 56, count = 8}"),
            ("print tile", "{56, 57, 58, 59, 60, 61, 62, 63}"),
            ("thread 1", "Switching to thread 1"),
            ("print tile[0]", "= 32"),
            ("thread 3", "Switching to thread 3"),
            ("step", "scale (factor=2)"),
            ("print $fa0", "float = 2"),
            ("next", "12\t"),
            ("next", "13\t"),
            ("print $v8.f32", "{112, 114, 116, 118, 120, 122, 124, 126}"),
            ("print $vl", "= 8"),
            ("reverse-next", "12\t"),
            ("print lanes", "{56, 57, 58, 59, 60, 61, 62, 63}"),
            ("finish", "22\t"),
            ("monitor why tile[1]", "vfmul"),
            ("watch -l z[57]", ""),
            ("continue", "New value = 114"),
            ("delete", ""),
            ("watch finished", ""),
            ("continue", "New value = 1"),
            ("continue", "SIGTRAP"),
            ("reverse-continue", "New value = 0"),
            ("info line *$pc", "Line 27 "),
            ("delete", ""),
            ("reverse-continue", "No more reverse-execution history"),
            ("break 25", ""),
            ("continue", "25\t"),
            ("call scale(3)", ""),
            ("print tile[0]", "= 96"),
        ],
    );
    gdb(&server, &[("info line *$pc", "Line 25 "), ("continue", "SIGTRAP"), ("continue", "exited normally")]);
    assert_eq!(server.exit_code(), 0);
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn gdb_starts_at_swbrk_and_asks_for_findings() {
    let server = Server::kscript(&[LANES, "--start", "swbrk", "--", "1"]);
    gdb(
        &server,
        &[
            ("print finished", "= 1"),
            ("thread", "Current thread is 3"),
            ("monitor findings", "error[dma-race]"),
            ("kill", ""),
        ],
    );
    assert_eq!(server.exit_code(), 0);
}

#[test]
#[ignore = "needs lldb-19"]
fn lldb_breaks_steps_and_switches_cores() {
    let server = Server::kscript(&[LANES]);
    check(
        "lldb-19",
        &["--batch", "--no-lldbinit"],
        "-o",
        &[
            (&format!("gdb-remote {}", server.address), ""),
            ("breakpoint set --file lanes.c --line 21 --thread-index 3", ""),
            ("continue", "thread #3, name = 'core 2', stop reason = breakpoint"),
            ("frame variable range", "(first = 48, count = 8)"),
            ("step", "scale(factor=2) at lanes.c:11"),
            ("next", "lanes.c:12"),
            ("bt", "lanes.c:21"),
            ("finish", "stop reason = step out"),
            ("thread backtrace 1", "lanes(x=0x0000001000000040"),
            ("target variable tile[1]", "= 98"),
            ("breakpoint set --file lanes.c --line 25 --thread-index 3 --one-shot true", ""),
            ("breakpoint disable 1", ""),
            ("continue", "lanes.c:25"),
            ("next", "lanes.c:26"),
            ("watchpoint set variable finished", ""),
            ("breakpoint delete 1", ""),
            ("continue", "new value: 1"),
            // This comes last, since LLDB prints it from another thread, which races with a resume.
            ("thread select 1", ""),
            ("register read mhartid", "mhartid = 0x0000000000000000"),
            ("thread select 2", ""),
            ("register read mhartid", "mhartid = 0x0000000000000001"),
        ],
    );
}

#[test]
fn a_client_that_drops_in_a_run_leaves_it_stopped_for_the_next() {
    let server = Server::kscript(&[LANES, "--", "2"]);
    let mut first = Wire::to(&server.address);
    assert_eq!(first.ask("vCont;c"), "T05thread:3;name:core 2;");
    first.write(framed("vCont;c") + "\x03");
    assert!(first.read().unwrap().starts_with("T02thread:"));
    assert_eq!(first.ask("P6=3412000000000000"), "OK");
    first.write(framed("c"));
    drop(first);
    let mut second = Wire::to(&server.address);
    let is_kept = |thread| second.ask(&format!("Hg{thread}")) == "OK" && second.ask("p6") == "3412000000000000";
    assert!((1..=4).any(is_kept));
}

#[test]
fn a_monitor_command_is_never_a_script() {
    let server = Server::kscript(&[LANES]);
    let folder = tempfile::tempdir().unwrap();
    let mut wire = Wire::to(&server.address);
    let text = format!("ks.write_file({:?}, '')", folder.path().join("made"));
    for command in [text.clone(), format!("why {text}"), format!("lua {text}")] {
        assert_eq!(wire.ask(&format!("qRcmd,{}", hex::encode(command))), "OK");
    }
    assert!(folder.path().read_dir().unwrap().next().is_none());
}

#[test]
fn a_bad_packet_gets_an_error_or_a_closed_connection() {
    let server = Server::kscript(&[LANES]);
    let mut wire = Wire::to(&server.address);
    let bad = "m m0,4 mffffffffffffffff,ffffffffffffffff m10000000000000000,1 M0,1:00 M11000,4:00 Mzz X0,ffff: G00 p1000 P1=00 P Hg99 Hx1 T0 \
        Z0,1,2 Z2,0,0 Z2,ffffffffffffffff,ffffffffffffffff Z0 vCont; vCont;x vCont;s:99 c100 qRcmd,z qXfer:features:read:other.xml:0,10";
    for request in bad.split_whitespace() {
        assert_eq!(wire.ask(request), "E01", "{request}");
    }
    for request in ["", "vMustReplyEmpty", "Z9,0,0", "\u{7f}"].iter() {
        assert_eq!(wire.ask(request), "");
    }
    wire.write("$g#00");
    assert_eq!(wire.read().unwrap(), "-");
    wire.write("$m100");
    assert_eq!(wire.ask("qC"), "QC1");
    wire.write(format!("${}", "0".repeat(2 << 20)));
    assert_eq!(wire.read(), None);
    assert_eq!(Wire::to(&server.address).ask("?"), "T05thread:1;name:core 0;");
}

#[test]
fn a_wrong_call_says_what_is_wrong() {
    for (arguments, cause) in [
        (&[LANES, "--listen", "nowhere"][..], "cannot listen on `nowhere`"),
        (&[LANES, "--listen", "0", "--cores", "2"], "a script chooses its own device"),
        (&["tests/fixtures/kernels/source/lanes.elf", "--listen", "0"], "no entry point"),
    ] {
        let ran = run(kscript().arg("gdbserver").args(arguments));
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{ran:?}");
    }
}
