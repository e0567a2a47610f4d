//! Makes kscript or GDB walk through a program, and records what it saw at each stop.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::common::{kscript, output, root, run};

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// The function's name, without scopes or template arguments, which the two debuggers spell differently.
    pub function: String,
    pub line: u32,
    /// The kind of frame: `real`, `inlined` or `tail`.
    pub kind: String,
    /// The value of each variable that could be read.
    pub values: BTreeMap<String, String>,
    /// For each variable that kscript could not read, the reason that it gave.
    pub absent: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Stop {
    pub pc: u64,
    /// The part of its function that the stop is in: `entry`, `body` or `epilogue`. Only kscript's record says.
    pub part: String,
    pub frames: Vec<Frame>,
}

/// Strips a function's name of its scopes, template arguments and parameters.
fn own_name(function: &str) -> String {
    let mut depth = 0;
    let mut outside = String::new();
    for letter in function.replace("operator()", "operator call").chars() {
        match letter {
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            _ if depth == 0 => outside.push(letter),
            _ => {}
        }
    }
    outside.rsplit("::").next().unwrap().trim_end_matches(" const").to_owned()
}

fn parse(record: &str) -> Vec<Stop> {
    let mut stops: Vec<Stop> = Vec::new();
    for line in record.lines() {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["stop", pc, part] => {
                stops.push(Stop { pc: pc.parse().unwrap(), part: part.to_owned(), frames: Vec::new() })
            }
            ["frame", function, line, kind] => stops.last_mut().unwrap().frames.push(Frame {
                function: own_name(function),
                line: line.parse().unwrap_or(0),
                kind: kind.to_owned(),
                values: BTreeMap::new(),
                absent: BTreeMap::new(),
            }),
            [kind @ ("value" | "absent"), name, text] => {
                let frame = stops.last_mut().unwrap().frames.last_mut().unwrap();
                let table = if kind == "value" { &mut frame.values } else { &mut frame.absent };
                table.insert(name.to_owned(), text.to_owned());
            }
            _ => panic!("no record: {line}"),
        }
    }
    stops
}

/// Walks with kscript. The `commands` have GDB's names, and are repeated until the function `work` has returned.
pub fn by_kscript(elf: &Path, commands: &[&str]) -> Vec<Stop> {
    let calls = commands.iter().map(|&command| if command == "stepi" { "step_instruction" } else { command });
    parse(&output(kscript().arg("tests/fixtures/gdb/walk.lua").arg(elf).args(calls)))
}

pub fn by_gdb(elf: &Path, commands: &[&str]) -> Vec<Stop> {
    let socket = elf.with_extension("socket");
    let record = elf.with_extension("record");
    _ = std::fs::remove_file(&socket);
    let mut qemu = Command::new("qemu-riscv64").arg("-g").arg(&socket).arg(elf).stderr(Stdio::null()).spawn().unwrap();
    while !socket.exists() && qemu.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    let steps = [
        format!("target remote {}", socket.display()),
        format!("python commands, record = {commands:?}, {record:?}"),
        format!("source {}", root().join("tests/fixtures/gdb/walk.py").display()),
        "kill".to_owned(),
    ];
    let ran = run(Command::new("gdb-multiarch")
        .args(["-batch", "-nx"])
        .args(steps.iter().flat_map(|step| ["-ex", step]))
        .arg(elf));
    _ = qemu.kill();
    qemu.wait().unwrap();
    assert!(!ran.stderr.contains("Traceback"), "{}", ran.stderr);
    parse(&std::fs::read_to_string(record).unwrap())
}
