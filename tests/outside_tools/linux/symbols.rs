//! Values in shared libraries, and the front ends on dynamic programs: GDB, LLDB, attaching to QEMU, and editors.

use std::fs;
use std::process::Command;

use crate::common::project::Project;
use crate::common::server::Server;
use crate::common::{kscript, output, qemu10, root, run};

const GCC: &str = "riscv64-linux-gnu-gcc";
const SOURCES: &[&str] = &["tour_main.c", "tour_shared.c", "tour_plugin.c", "tour_reload.c"];
const SYSROOT: &str = "/usr/riscv64-linux-gnu";

/// Each stop of the tour has its mark in the source, and the values that the source gives to some expressions there.
const STOPS: [(&str, &str); 8] = [
    ("visit", "shared_count=43 interposed=100 level=2 shared_own=23 hidden_own=135 main_own=11 count=1"),
    ("each", "shared_count=43 interposed=100 level=1 shared_own=23 secret->key=7 secret->word[1]=117"),
    ("compare", "level=1"),
    ("closed", "errno=9"),
    ("step", "plugin_total=1001 plugin_own=1002"),
    ("step", "plugin_total=2002 plugin_own=2003"),
    ("fresh", "shared_own=22 plugin_own=absent main_own=11 'tour_plugin.c'::plugin_total=1001"),
    ("step", "plugin_total=2007 plugin_own=2006 shared_own=42"),
];

/// Builds the tour. `compiler` has any flags for all the objects, and `for_main` is for the executable alone.
fn build(compiler: &str, for_main: &str) -> Project {
    let project = Project::with(&[SOURCES, ["tour.lua", "tour_reload.lua", "every_pc.lua"].as_slice()].concat());
    project.tool(&format!("{compiler} -g -shared -fPIC tour_shared.c -o libtour.so"));
    for (name, start) in [("first", 1000), ("second", 2000)] {
        project.tool(&format!("{compiler} -g -shared -fPIC -DSTART={start} tour_plugin.c -o lib{name}.so"));
    }
    project.tool(&format!("{compiler} -g {for_main} tour_main.c -L. -ltour -Wl,-rpath,. -o tour"));
    let step = |(mark, values): &(&str, &str)| {
        let names: Vec<_> = values.split(' ').map(|value| value.split_once('=').unwrap().0).collect();
        format!("{} {}", place(&project, mark), names.join(" "))
    };
    project.write("steps.json", serde_json::to_vec(&STOPS.each_ref().map(step)).unwrap());
    project
}

/// Returns the `file:line` that has a mark.
fn place(project: &Project, mark: &str) -> String {
    let in_file = |file| {
        let text = fs::read_to_string(project.path(file)).unwrap();
        Some(format!("{file}:{}", text.lines().position(|line| line.ends_with(&format!("@{mark}")))? + 1))
    };
    SOURCES.iter().copied().find_map(in_file).unwrap()
}

/// Starts a server in the project's folder.
fn serve(project: &Project, words: &[&str]) -> Server {
    Server::other(&[&["env", "-C", project.folder().to_str().unwrap()], words].concat())
}

fn our_server(project: &Project, arguments: &[&str]) -> Server {
    let words = [env!("CARGO_BIN_EXE_kscript"), "gdbserver", "--listen", "{port}", "--mount", ".", "tour"];
    serve(project, &[&words, arguments].concat())
}

fn qemu(project: &Project) -> Server {
    serve(project, &[qemu10("qemu-riscv64").to_str().unwrap(), "-L", SYSROOT, "-g", "{port}", "./tour"])
}

/// Checks what `tour.lua` prints, and returns it.
fn check_tour(project: &Project, address: Option<&str>) -> String {
    let printed = output(kscript().current_dir(project.folder()).args(["tour.lua", "tour"]).args(address));
    let values: Vec<_> = printed.lines().filter(|line| line.contains('=')).collect();
    assert_eq!(values.join(" "), STOPS.map(|(_, values)| values).join(" "));
    let stacks: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("stack: ")).collect();
    assert!(stacks[1].starts_with("each visit main "), "{printed}");
    // The C library's sorting has neither unwind rules nor, for the most part, symbols.
    assert!(stacks[2].starts_with("compare qsort") && stacks[2].contains(" main __libc_start_main"), "{printed}");
    assert!(stacks[7].starts_with("plugin_step worker") && printed.ends_with("exit: 3\n"), "{printed}");
    printed
}

/// Runs a debugger's commands, each of which has a text that it must print. The texts must come in order.
fn check_client(project: &Project, client: &str, option: &str, steps: &[(&str, &str)]) {
    let mut command = Command::new("sh");
    command.current_dir(project.folder()).args(["-c", &format!("exec {client} \"$@\" 2>&1"), "sh"]);
    let printed = run(command.args(steps.iter().flat_map(|(step, _)| [option, step]))).stdout;
    let mut rest = &*printed;
    for (step, expected) in steps {
        rest = rest.split_once(expected).unwrap_or_else(|| panic!("`{step}` should print `{expected}`:\n{printed}")).1;
    }
}

fn gdb(project: &Project, server: &Server, steps: &[(&str, &str)]) {
    let connect = format!("target remote {}", server.address);
    let start = [("set breakpoint pending on", ""), (&*connect, "")];
    check_client(project, "gdb-multiarch -batch -nx", "-ex", &[&start, steps].concat());
}

#[test]
#[ignore = "needs the cross GCC and QEMU 10"]
fn values_are_the_same_on_the_simulator_and_attached_to_qemu() {
    // The second executable has a copy of the library's `shared_count`.
    for project in [build(GCC, "-pie"), build(GCC, "-fno-pic -no-pie")] {
        assert_eq!(check_tour(&project, None), check_tour(&project, Some(&qemu(&project).address)));
    }
}

#[test]
#[ignore = "needs the cross GCC"]
fn the_stack_is_whole_at_every_instruction_of_a_lazily_bound_call() {
    let project = build(GCC, "-pie -Wl,-z,lazy");
    let ran = project.kscript(&format!("every_pc.lua tour {} {}", place(&project, "sort"), place(&project, "sorted")));
    assert!(ran.code == 0 && ran.stdout.starts_with("main\nqsort@plt\nqsort\n"), "{ran:?}");
    assert!(ran.stdout.contains("\ncompare\n"), "{ran:?}");
}

#[test]
#[ignore = "needs the cross GCC and QEMU 10"]
fn a_plugin_that_takes_a_closed_ones_place_has_its_own_breakpoints_and_values() {
    let project = build(GCC, "-pie");
    project.tool(&format!("{GCC} -g tour_reload.c -o tour"));
    let command = format!("tour_reload.lua {} {}", place(&project, "opened"), place(&project, "step"));
    let expected = "1000,absent\n1001,1002\n2000,absent\n2002,2003\n1000,absent\n1003,1004\n";
    let server = qemu(&project);
    for address in ["", &server.address] {
        let ran = project.kscript(&format!("{command} {address}"));
        assert_eq!((&*ran.stdout, &*ran.stderr), (expected, ""), "{address}");
    }
}

#[test]
#[ignore = "needs clang-19 and the cross GCC"]
fn clangs_libraries_have_the_same_values() {
    check_tour(&build("clang-19 --target=riscv64-linux-gnu", "-pie"), None);
}

#[test]
#[ignore = "needs the cross GCC and gdb-multiarch"]
fn gdb_sees_libraries_signals_and_processes() {
    let project = build(GCC, "-pie");
    let at = |mark| format!("break {}", place(&project, mark));
    let server = our_server(&project, &[]);
    gdb(
        &project,
        &server,
        &[
            (&at("visit"), "pending"),
            (&at("step"), "pending"),
            ("continue", "Breakpoint 1, visit"),
            ("print shared_own", "= 23"),
            ("print main_own", "= 11"),
            ("print (int) errno", "= 0"),
            ("backtrace", " in main "),
            ("continue", "plugin_step (amount=1)"),
            ("info sharedlibrary", "libfirst.so"),
            ("print plugin_own", "= 1002"),
            ("continue", "plugin_step (amount=2)"),
            ("continue", "plugin_step (amount=5)"),
            ("print shared_own", "= 42"),
            ("reverse-continue", "plugin_step (amount=2)"),
            ("delete", ""),
            ("continue", "exited with code 03"),
        ],
    );
    assert_eq!(server.exit_code(), 3);

    let server = our_server(&project, &["--", "signals"]);
    gdb(
        &project,
        &server,
        &[
            (&at("each"), ""),
            (&at("handler"), ""),
            (&at("waited"), ""),
            ("continue", "received signal SIGUSR1"),
            ("signal 0", "received signal SIGUSR1"),
            ("continue", "on_signal (number=10)"),
            ("backtrace 2", "<signal handler called>"),
            // The child passes the first breakpoint, and exits with 1 more than the signal's number.
            ("continue", "Breakpoint 3, signals"),
            ("print level", "= 11"),
            ("continue", "is executing new program"),
            ("print argv[1]", "\"crash\""),
            ("continue", "terminated with signal SIGSEGV"),
        ],
    );
    assert_eq!(server.exit_code(), 128 + 11);

    // GDB passes on the signal that stands for a spent budget, and the program must not die of that.
    let server = our_server(&project, &["--budget", "2000"]);
    gdb(&project, &server, &[("continue", "received signal SIGXCPU"), ("continue", "received signal SIGXCPU")]);
}

#[test]
#[ignore = "needs the cross GCC and lldb-19"]
fn lldb_stops_in_a_plugin_and_at_a_signal() {
    let project = build(GCC, "-pie");
    let lldb = |arguments, steps: &[(&str, &str)]| {
        let server = our_server(&project, arguments);
        let connect = format!("gdb-remote {}", server.address);
        let start = [("target create tour", ""), (&*connect, "")];
        check_client(&project, "lldb-19 --batch --no-lldbinit", "-o", &[&start, steps].concat());
    };
    lldb(
        &[],
        &[
            ("breakpoint set --name plugin_step", "pending"),
            ("continue", "plugin_step(amount=1)"),
            ("target variable plugin_total", "= 1000"),
            ("bt", "tour`main"),
        ],
    );
    lldb(&["--", "signals"], &[("continue", "signal SIGUSR1")]);

    // A static program starts at the entry point, where LLDB has a breakpoint of its own.
    project.write("still.c", "int main(void) { return 0; }");
    project.tool(&format!("{GCC} -g -static still.c -o tour"));
    lldb(&[], &[("breakpoint set --name main", "still.c"), ("continue", "stop reason = breakpoint")]);
}

#[test]
#[ignore = "needs the cross GCC, Node.js and @vscode/debugadapter-testsupport"]
fn an_editors_pending_breakpoint_becomes_verified() {
    let project = build(GCC, "-pie");
    let mut node = Command::new("node");
    node.current_dir(project.folder()).env("KSCRIPT", env!("CARGO_BIN_EXE_kscript"));
    let ran = run(node.arg(root().join("tests/fixtures/linux/symbols/tour_editor.js")).arg(place(&project, "step")));
    assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
}
