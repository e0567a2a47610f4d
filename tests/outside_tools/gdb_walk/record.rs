//! What a debugger saw on its walk through a program, and how each of the two is made to walk.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::common::{kscript, output, root, run};

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// Without scopes or template arguments, which the two spell differently.
    pub function: String,
    pub line: u32,
    /// `real`, `inlined` or `tail`.
    pub kind: String,
    /// Those that could be read.
    pub values: BTreeMap<String, String>,
    /// Why kscript did not read the others.
    pub absent: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Stop {
    pub pc: u64,
    /// `entry`, `body` or `epilogue`. Only kscript's record tells them apart.
    pub part: String,
    pub frames: Vec<Frame>,
}

fn own_name(function: &str) -> String {
    let mut depth = 0;
    let outside = function.replace("operator()", "operator call").chars().fold(String::new(), |mut name, letter| {
        depth += i32::from("<(".contains(letter));
        name.extend((depth == 0).then_some(letter));
        depth -= i32::from(">)".contains(letter));
        name
    });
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
                if kind == "value" { &mut frame.values } else { &mut frame.absent }
                    .insert(name.to_owned(), text.to_owned());
            }
            _ => panic!("no record: {line}"),
        }
    }
    stops
}

/// `commands` are GDB's, and are repeated until `work` has returned.
pub fn by_kscript(elf: &Path, commands: &[&str]) -> Vec<Stop> {
    let calls = commands.iter().map(|&command| if command == "stepi" { "step_instruction" } else { command });
    parse(&output(kscript().arg("tests/fixtures/gdb/walk.lua").arg(elf).args(calls)))
}

pub fn by_gdb(elf: &Path, commands: &[&str]) -> Vec<Stop> {
    let (socket, record) = (elf.with_extension("socket"), elf.with_extension("record"));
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
