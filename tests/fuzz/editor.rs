//! Fuzzes `kscript dap`. Each request must get its answer, and damaged bytes must get an error message.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use fastrand::Rng;
use serde_json::{Value, json};

use super::common::kscript;
use super::expressions::expression;
use super::{damage, fuzz, number, pick, word};

const COMMANDS: &str = "initialize configurationDone threads stackTrace stackTrace scopes scopes variables variables variables evaluate evaluate \
    setVariable setExpression source readMemory writeMemory disassemble completions setBreakpoints setFunctionBreakpoints \
    setInstructionBreakpoints setDataBreakpoints dataBreakpointInfo setExceptionBreakpoints exceptionInfo next stepIn stepOut stepBack \
    reverseContinue continue pause unheard";
const IDS: &str = "threadId frameId variablesReference sourceReference";
const NUMBERS: &str = "column offset count start startFrame levels instructionOffset instructionCount line bytes";
const WORDS: [(&str, &str); 9] = [
    ("context", "hover watch clipboard variables"),
    ("granularity", "line instruction statement"),
    ("filter", "indexed named"),
    ("accessType", "read write readWrite"),
    ("hitCondition", "5 ==0 %0 %3 >-1 <2 x 99999999999999999999"),
    ("logMessage", "{ {n} {{n}} }{ {} é{é"),
    ("data", "AAAA AQIDBA== = A é"),
    ("path", "tests/fixtures/kernels/source/lanes.c lanes.c file:///%zz file://é ."),
    ("name", "main n [0] [99] a0 v1 0 *"),
];

/// Makes arguments that have most of the fields of every request, a few of them with the wrong type.
fn arguments(random: &mut Rng, seen: &[Value], depth: u32) -> Value {
    let mut all = json!({ "format": { "hex": random.bool() }, "singleThread": random.bool(), "filters": ["findings"] });
    for name in IDS.split(' ') {
        all[name] = random.u64(..if name == "threadId" { 3 } else { 8 }).into();
    }
    for name in NUMBERS.split(' ') {
        all[name] = (number(random) as i64).into();
    }
    for (name, words) in WORDS {
        all[name] = word(random, words).into();
    }
    let names: Vec<_> = seen.iter().filter_map(|value| Some(value.as_str()?.to_owned())).collect();
    for name in "expression value text condition".split(' ') {
        all[name] = expression(random, &names, 1).into();
    }
    for name in ["memoryReference", "instructionReference", "dataId"] {
        all[name] = if random.bool() { pick(random, seen).clone() } else { format!("{:#x}", number(random)).into() };
    }
    if depth > 0 {
        all["source"] = arguments(random, seen, 0);
        all["breakpoints"] = (0..random.u8(..3)).map(|_| arguments(random, seen, 0)).collect();
    }
    all.as_object_mut().unwrap().retain(|_, value| {
        if random.u8(..30) == 0 {
            *value =
                pick(random, &[json!(null), json!(u64::MAX), json!(-1.5), json!("é{"), json!([[]]), json!({})]).clone();
        }
        random.u8(..5) > 0
    });
    all
}

/// Collects the names and references in an answer, so that later requests can use real ones.
fn harvest(value: &Value, seen: &mut Vec<Value>) {
    for (name, field) in value.as_object().into_iter().flatten() {
        let is_wanted = ["evaluateName", "memoryReference", "instructionPointerReference", "dataId"].contains(&&**name);
        if is_wanted && seen.len() < 200 {
            seen.push(field.clone());
        }
        for inner in field.as_array().into_iter().flatten().take(8).chain([field]) {
            harvest(inner, seen);
        }
    }
}

/// Reads the server's next message. It returns `None` if the server has ended.
fn read_message(output: &mut impl BufRead) -> Option<Value> {
    // The header is one line, and an empty line follows it.
    let mut header = String::new();
    output.read_line(&mut header).unwrap();
    output.read_line(&mut header).unwrap();
    let mut body = vec![0; header.trim().strip_prefix("Content-Length: ")?.parse().unwrap()];
    output.read_exact(&mut body).ok()?;
    Some(serde_json::from_slice(&body).unwrap())
}

fn framed(seq: u64, command: &str, arguments: Value) -> Vec<u8> {
    let body = json!({ "seq": seq, "type": "request", "command": command, "arguments": arguments }).to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

#[test]
fn editor() {
    fuzz("editor", 30, |random| {
        let mut child =
            kscript().arg("dap").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let launch = json!({ "program": "tests/fixtures/kernels/source/lanes.elf", "script": "tests/fixtures/fuzz/setup.lua", "cores": 2, "budget": 20000, "stopAtEntry": true });
        let mut seen = vec![json!("main")];
        let mut first = vec![("configurationDone", json!({})), ("launch", launch)];
        for seq in 0..150 {
            let (command, arguments) =
                first.pop().unwrap_or_else(|| (word(random, COMMANDS), arguments(random, &seen, 1)));
            input.write_all(&framed(seq, command, arguments.clone())).unwrap();
            let answer = std::iter::from_fn(|| read_message(&mut output)).find(|message| message["request_seq"] == seq);
            let Some(answer) = answer else {
                panic!("{command} {arguments}: {}", String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr))
            };
            assert!(answer["success"] == true || answer["message"].is_string() && seq > 1, "{answer}");
            harvest(&answer, &mut seen);
        }
        let mut last = framed(150, "threads", json!({}));
        for _ in 0..3 {
            damage(random, &mut last);
        }
        _ = input.write_all(&last);
        drop(input);
        output.read_to_end(&mut Vec::new()).unwrap();
        let ended = child.wait_with_output().unwrap();
        assert!(
            matches!((ended.status.code(), ended.stderr.starts_with(b"error: ")), (Some(0), false) | (Some(2), true)),
            "{ended:?}"
        );
    });
}
