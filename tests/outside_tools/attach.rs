//! Tests of attaching to a GDB stub: QEMU's, kscript's own, and mock stubs that are awkward or broken.

use std::net::TcpListener;
use std::process::Command;
use std::thread::JoinHandle;

use crate::common::server::Server;
use crate::common::wire::{Wire, framed};
use crate::common::{Ran, kscript, output, run};

const SAME: &str = "tests/fixtures/tools/same.lua";
const CREW: &str = "tests/fixtures/kernels/boards/crew.elf";

/// Checks that a script prints the same when it is attached to this address as it does on the simulator.
fn check_same(address: &str) {
    assert_eq!(output(kscript().args([SAME, address])), output(kscript().arg(SAME)));
}

fn crew() -> Server {
    Server::kscript(&[CREW, "--cores", "4"])
}

fn board(elf: &str) -> Server {
    let words = "qemu-system-riscv64 -M virt -smp 4 -bios none -nographic -S -gdb tcp:127.0.0.1:{port} -kernel";
    Server::other(&words.split(' ').chain([elf]).collect::<Vec<_>>())
}

/// Runs Lua with the address and the ELF as its arguments.
fn script(text: &str, address: &str, elf: &str) -> Ran {
    let file = tempfile::Builder::new().suffix(".lua").tempfile().unwrap();
    std::fs::write(&file, format!("local address, elf = table.unpack(ks.args())\n{text}")).unwrap();
    run(kscript().arg(file.path()).args([address, elf]))
}

/// Starts a mock stub for one client, and returns its address and a thread that ends with all the requests it got.
///
/// `answer` gives the bytes to send for each request, or `None` to close the connection.
fn stub(mut answer: impl FnMut(&str) -> Option<String> + Send + 'static) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let serve = move || {
        let mut wire = Wire::new(listener.accept().unwrap().0);
        let mut requests = Vec::new();
        while let Some(bytes) = wire.read().and_then(|request| answer(requests.push_mut(request))) {
            wire.write(bytes);
        }
        requests
    };
    (address, std::thread::spawn(serve))
}

/// Run-length encodes a payload. A count is sent as 29 more than itself, and must not come out as `#` or `$`.
fn with_repeats(payload: &str) -> String {
    let runs = payload.as_bytes().chunk_by(|a, b| a == b).flat_map(|run| run.chunks(98));
    let encoded = |run: &[u8]| match run.len() - 1 {
        ..3 | 6 | 7 => run.to_vec(),
        more => vec![run[0], b'*', more as u8 + 29],
    };
    String::from_utf8(runs.flat_map(encoded).collect()).unwrap()
}

#[test]
fn a_script_prints_the_same_through_our_own_server() {
    insta::assert_snapshot!(output(kscript().arg(SAME)));
    check_same(&crew().address);
}

#[test]
#[ignore = "needs qemu-system-misc"]
fn a_script_prints_the_same_on_qemus_board() {
    check_same(&board(CREW).address);
}

/// This stub has small packets, short reads, run-length encoding, notifications and a noisy line. It lacks `vCont`,
/// `P` and `Z0`.
#[test]
fn a_script_prints_the_same_on_an_awkward_stub_and_leaves_no_breakpoint() {
    const SIZE: usize = 600;
    let server = crew();
    let mut behind = Wire::to(&server.address);
    let mut count = 0;
    let mut last = String::new();
    let (address, requests) = stub(move |request| {
        count += 1;
        let answer = match request {
            "-" => return Some(last.clone()),
            _ if count % 37 == 0 => return Some("-".to_owned()),
            _ if request.starts_with("qSupported") => format!("PacketSize={SIZE:x};qXfer:features:read+"),
            _ if ["vCont", "P", "Z0"].iter().any(|unknown| request.starts_with(unknown)) => String::new(),
            _ if request.starts_with('m') => behind.ask(request).chars().take(6).collect(),
            _ => behind.ask(request),
        };
        last = framed(&with_repeats(&answer));
        Some(if count % 41 == 0 { format!("+{}x{}", &last[..1], &last[1..]) } else { format!("+%Stop:T05#99{last}") })
    });
    check_same(&address);
    let requests = requests.join().unwrap();
    assert!(requests.iter().all(|request| request.len() + 4 <= SIZE));
    let mut left = std::collections::BTreeSet::new();
    for (verb, point) in requests.iter().filter_map(|request| request.split_at_checked(1)) {
        match verb {
            // The stub refuses `Z0`, so that one sets nothing.
            "Z" if !point.starts_with('0') => _ = left.insert(point),
            "z" => _ = left.remove(point),
            _ => {}
        }
    }
    assert!(left.is_empty() && requests.iter().any(|request| request.starts_with("Z1")), "{left:?}");
    assert_eq!(requests.iter().rfind(|request| *request != "-").unwrap(), "D");
}

#[test]
fn a_script_that_fails_in_a_callback_still_detaches() {
    let sources = [
        (
            "lua",
            "local dbg = ks.attach(ks.args()[1], ks.args()[2]) dbg:breakpoint('square', function() error(dbg) end) dbg:resume()",
        ),
        (
            "rhai",
            "let dbg = ks::attach(ks::args()[0], ks::args()[1]); dbg.breakpoint(\"square\", || { throw dbg.focus(); }); dbg.resume();",
        ),
    ];
    for (language, text) in sources {
        let server = crew();
        let file = tempfile::Builder::new().suffix(&format!(".{language}")).tempfile().unwrap();
        let mut behind = Wire::to(&server.address);
        let (address, requests) = stub(move |request| Some(framed(&behind.ask(request))));
        std::fs::write(&file, text).unwrap();
        assert_eq!(run(kscript().arg(file.path()).args([&address, CREW])).code, 1);
        let requests = requests.join().unwrap();
        let count = |start| requests.iter().filter(|request| request.starts_with(start)).count();
        assert!(count('Z') > 0 && count('Z') == count('z') && requests.last().unwrap() == "D", "{requests:?}");
    }
}

#[test]
fn a_broken_stub_is_an_error_that_names_the_cause() {
    let endless = format!("${}", "0".repeat(2 << 20));
    let cases = [
        ("qSupported", Some(String::new()), "did not answer `qSupported` within 3 s"),
        ("qSupported", Some("HTTP/1.1 400 Bad Request\r\n\r\n".into()), "did not answer"),
        ("g", None, "connection to the target is lost"),
        ("vCont;c", None, "connection to the target is lost"),
        ("g", Some("$0000".into()), "did not answer `g`"),
        ("g", Some(endless), "longer than the limit"),
        ("g", Some(framed(&"0*~".repeat(20_000))), "longer than the limit"),
        ("g", Some(framed("*~")), "a repeat without"),
        ("g", Some(framed(&"zz".repeat(264))), "does not keep to the GDB remote protocol"),
        ("g", Some(framed("E0e")), "refused to read its registers (E0e)"),
        ("?", Some(framed("T05thread:nonsense;")), "it answered `?` with `T05thread:nonsense;`"),
        ("?", Some(framed("W00")), "has ended"),
        ("vCont;c", Some(framed("\x1b[2J")), r"with `\x1b[2J`"),
        ("qXfer", Some(framed("m")), "does not keep"),
        ("qXfer", Some(framed("l<target><xi:include href='target.xml'/></target>")), "more than 64 files"),
        ("qXfer", Some(framed("l<reg name='pc' bitsize='4000000000'/>")), "a size of 1 to"),
        ("qXfer", Some(framed("l<reg name='rip' bitsize='64'/>")), "not RISC-V"),
        ("qXfer", Some(framed("l<target></other>")), "cannot be read"),
        ("qsThreadInfo", Some(framed("m1,2,3,4,5,6,7,8")), "does not keep"),
    ];
    let server = crew();
    for (when, answer, cause) in cases {
        let mut behind = Wire::to(&server.address);
        let (address, requests) =
            stub(
                move |request| {
                    if request.starts_with(when) { answer.clone() } else { Some(framed(&behind.ask(request))) }
                },
            );
        let ran = script("ks.attach(address, elf, { timeout = 3 }):resume()", &address, CREW);
        assert!(
            ran.code == 1 && ran.stderr.contains(cause) && !ran.stderr.contains('\x1b'),
            "{when}, {cause}: {ran:?}"
        );
        requests.join().unwrap();
    }
}

#[test]
fn the_console_attaches_and_warns_of_another_program() {
    let server = crew();
    let ran = run(kscript().args(["debug", "tests/fixtures/kernels/boards/bare.elf", "--attach", &server.address]));
    assert!(
        ran.code == 0 && ran.stderr.contains("differs from the code in `tests/fixtures/kernels/boards/bare.elf`"),
        "{ran:?}"
    );
    let ran = run(kscript().args(["debug", CREW, "--attach", &server.address, "--cores", "4"]));
    assert!(ran.code == 2 && ran.stderr.contains("no options for the simulated device"), "{ran:?}");
}

#[test]
#[ignore = "needs qemu-user, clang and lld"]
fn a_linux_program_that_is_halted_on_swbrk_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let [source, elf] = ["halt.c", "halt"].map(|name| folder.path().join(name).display().to_string());
    let text = "#include <kscript.h>\nint twice(int n) { return 2 * n; }\nint main(void) {\n  int sum = 0;\n  swbrk();\n  \
        for (int i = 0; i < 5; i++) sum += twice(i);\n  return sum;\n}\n";
    std::fs::write(&source, text).unwrap();
    output(kscript().args(["cc", &source, "-o", &elf, "-march=rv64gc"]));
    let server = Server::other(&["qemu-riscv64", "-g", "{port}", &elf]);
    let mut behind = Wire::to(&server.address);
    assert!(behind.ask("c").starts_with("T05"));
    behind.write("+");
    let (address, _) = stub(move |request| {
        let answer = behind.ask(request);
        behind.write("+");
        Some(framed(&answer))
    });
    let text = "local dbg = ks.attach(address, elf) print(dbg:last_stop().reason, dbg:last_stop().line)
        print(select(2, pcall(dbg.watch, dbg, 'sum')):match('cannot set a watchpoint') or '', #dbg:breakpoints())
        dbg:breakpoint('twice', { condition = 'n == 3' }) print(dbg:resume().line, dbg:backtrace()[2]:evaluate('sum'))
        print(dbg:finish().result, dbg:resume().exit_code)";
    let ran = script(text, &address, &elf);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("swbrk\t5\ncannot set a watchpoint\t0\n2\t6\n6\t20\n", ""));
}

/// This runs on QEMU's board, where the cores really run at the same time.
#[test]
#[ignore = "needs qemu-system-misc, clang and lld"]
fn no_hit_is_lost_or_made_up_among_watchpoints_and_steps() {
    let folder = tempfile::tempdir().unwrap();
    let [source, elf] = ["race.c", "race"].map(|name| folder.path().join(name).display().to_string());
    let text = "#include <kscript.h>\nint count, done; char bytes[4];\n\
        __attribute__((naked)) void _start(void) { __asm__(\"csrr a0, mhartid; la sp, _end; addi t0, a0, 1; slli t0, t0, 14; add sp, sp, t0; andi sp, sp, -16; tail start\"); }\n\
        void hit(void) { count++; }\nvoid start(int id) {\n  for (int i = 0; i < 50; i++)\n    hit();\n  \
        if (__atomic_add_fetch(&done, 1, __ATOMIC_SEQ_CST) == 4) bytes[1] = 1, swbrk();\n  for (;;) {}\n}\n";
    std::fs::write(&source, text).unwrap();
    output(kscript().args(["cc", &source, "-o", &elf]).args(
        "-Wl,-T,tests/fixtures/kernels/boards/bare.ld -nostdlib -mno-relax -march=rv64gc -mcmodel=medany".split(' '),
    ));
    for middle in [
        "local writes = dbg:watch('count', function() end)",
        "local writes = dbg:watch('count', function() end)
        dbg:breakpoint('race.c:7', { once = true }) dbg:resume() for _ = 1, 20 do dbg:next() end",
    ] {
        let text = format!(
            "local dbg, points = ks.attach(address, elf, {{ run_limit = 60 }}), {{}}
            for index = 0, 2 do points[index] = dbg:watch(('bytes[%d]'):format(index), function() end) end
            local point = dbg:breakpoint('hit', function() end) {middle}
            print(dbg:resume().reason, point.hits, points[0].hits, points[1].hits, points[2].hits, writes.hits)"
        );
        let ran = script(&text, &board(&elf).address, &elf);
        assert_eq!((&*ran.stdout, &*ran.stderr), ("swbrk\t200\t0\t1\t0\t200\n", ""), "{middle}");
    }
}

#[test]
fn a_signal_ends_a_script_only_once_the_target_is_clean() {
    let folder = tempfile::tempdir().unwrap();
    let (sender, pids) = std::sync::mpsc::channel::<u32>();
    let server = crew();
    let file = folder.path().join("waits.lua");
    let mut behind = Wire::to(&server.address);
    let (address, requests) = stub(move |request| match request {
        "vCont;c" => Some(output(Command::new("sh").args(["-c", &format!("kill -TERM {}", pids.recv().unwrap())]))),
        "\x03" => Some(framed("T02thread:1;")),
        _ => Some(framed(&behind.ask(request))),
    });
    std::fs::write(
        &file,
        "local dbg = ks.attach(table.unpack(ks.args())) dbg:breakpoint('work') pcall(dbg.resume, dbg) error('went on')",
    )
    .unwrap();
    let mut child = kscript().arg(file).args([&address, CREW]).spawn().unwrap();
    sender.send(child.id()).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let requests = requests.join().unwrap();
    assert!(
        requests.iter().any(|request| request.starts_with("z0")) && requests.last().unwrap() == "D",
        "{requests:?}"
    );
}

#[test]
fn a_watchpoint_that_the_stub_will_not_remove_is_refused_and_never_hits() {
    let server = crew();
    let mut behind = Wire::to(&server.address);
    let (address, _) = stub(move |request| {
        let answer = behind.ask(request);
        Some(format!("+{}", framed(if request.starts_with("z2") { "E01" } else { &answer })))
    });
    let text = "local dbg = ks.attach(address, elf)\nprint((pcall(dbg.watch, dbg, 'total')), dbg:resume().reason ~= 'watchpoint')";
    assert_eq!(script(text, &address, CREW).stdout, "false\ttrue\n");
}
