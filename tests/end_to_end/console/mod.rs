//! Tests of the console, through a pipe and in a terminal.
//!
//! A `.session` file is a transcript: a command line, then each input after its prompt, with what it prints.
//! `UPDATE=1 cargo test --test end_to_end console::` rewrites what is printed.

mod dashboard;
mod terminal;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

use crate::common::{kscript, root, stale};

const PROMPT: &str = "(kscript) ";

/// Feeds `input` to a command. Returns its exit code, and its two output streams merged as a person would see them.
fn converse(command: &mut Command, input: &[u8]) -> (i32, String) {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = command.stdin(Stdio::piped()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    command.stdout(Stdio::null()).stderr(Stdio::null());
    _ = child.stdin.take().unwrap().write_all(input);
    let mut printed = String::new();
    reader.read_to_string(&mut printed).unwrap();
    (child.wait().unwrap().code().unwrap(), printed)
}

/// Lists a transcript's inputs. An input that opens a function goes on to the line that starts with ` end`.
fn inputs(session: &str) -> Vec<String> {
    let input = |exchange: &str| {
        let is_cut_short =
            exchange.lines().next().is_some_and(|first| first.contains("function") && !first.contains("end"));
        let last = if is_cut_short { exchange.lines().position(|line| line.starts_with(" end")).unwrap() } else { 0 };
        exchange.lines().take(last + 1).collect::<Vec<_>>().join("\n")
    };
    session.split(PROMPT).skip(1).map(input).collect()
}

/// Replays a transcript's inputs, and compares what the console prints and its exit code.
fn check(path: &str, code: i32) {
    let session = fs::read_to_string(root().join(path)).unwrap();
    let start = session.lines().next().unwrap();
    let echoed = |input: &String| format!("print({:?})\n{input}\n", format!("{PROMPT}{input}"));
    let input: String = inputs(&session).iter().map(echoed).collect();
    let (exit, printed) = converse(kscript().args(start.split(' ').skip(2)), input.as_bytes());
    let fresh = format!("{start}\n{printed}");
    if stale(&root().join(path), fresh.as_bytes()).is_some() {
        for (stored, fresh) in session.lines().zip(fresh.lines()) {
            assert_eq!(stored, fresh, "{path}");
        }
        assert_eq!(session, fresh);
    }
    assert_eq!(exit, code);
}

#[test]
fn the_books_walk_through_is_what_happens() {
    check("book/examples/console/walk.session", 0);
    check("book/examples/console/dashboard.session", 0);
    check("book/examples/means/means.session", 0);
    check("book/examples/means/means_fixed.session", 0);
}

#[test]
fn commands_go_back_and_say_why() {
    check("tests/fixtures/console/history.session", 1);
}

#[test]
fn commands_show_and_move_the_program() {
    check("tests/fixtures/console/commands.session", 1);
}

#[test]
fn all_else_is_lua() {
    check("tests/fixtures/console/lua.session", 1);
}

#[test]
fn optimised_code_is_shown_honestly_after_a_rhai_script() {
    check("tests/fixtures/console/optimised.session", 0);
}

#[test]
fn input_may_be_saved_on_windows_or_end_anywhere() {
    assert_eq!(converse(&mut kscript(), b"\xef\xbb\xbfx = {\r\n2 }\r\n\r\n-- a note\r\nx[1]"), (0, "2\n".to_owned()));
    assert_eq!(converse(&mut kscript(), b"q\r\nprint(1)\n"), (0, String::new()));
    assert_eq!(converse(&mut kscript(), b"ks.exit(7)\nprint(1)\n"), (7, String::new()));
    let (code, printed) = converse(&mut kscript(), b"for i = 1, 2 do\n");
    assert!(code == 1 && printed.contains("'end' expected"), "{printed}");
}

#[test]
fn a_failed_script_leaves_its_debugger_to_look_at() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("failing.lua");
    fs::write(&script, "local own = ks.load('tests/fixtures/kernels/source/classes.elf')\nerror(ks.args()[1])")
        .unwrap();
    let (code, printed) = converse(kscript().arg("-i").arg(&script).arg("--too-soon"), b"p outer::alone\n");
    assert!(code == 1 && printed.starts_with("error: --too-soon\n") && printed.ends_with("(int) 3\n"), "{printed}");
    assert_eq!(converse(kscript().args(["-i", "missing.lua"]), b"1\n").0, 2);
}

#[test]
#[cfg(unix)]
fn an_interrupt_stops_a_hung_kernel_on_a_pipe_too() {
    let mut child = kscript().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let input = "ks.load('tests/fixtures/kernels/source/classes.elf'):launch('spin') and nil\ndbg:resume().reason\np sink >= 0\n";
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap).skip(1);
    assert_eq!(lines.next().unwrap(), r"spinning \u{1b}[2J");
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert_eq!(lines.collect::<Vec<_>>(), ["interrupt", "(bool) true"]);
    assert!(child.wait().unwrap().success());
}
