//! Tests of `kscript dap`, with Microsoft's test client and with broken editors, and of the VS Code extension.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::common::server::Server;
use crate::common::{kscript, output, root, run};

fn node_modules() -> PathBuf {
    std::env::var_os("NODE_PATH").expect("source .ci/tools for NODE_PATH").into()
}

/// Feeds bytes to `kscript dap`, and returns its exit code, its messages and its standard error.
fn exchange(input: &[u8]) -> (i32, Vec<Value>, String) {
    let mut child =
        kscript().arg("dap").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let input = input.to_vec();
    std::thread::spawn(move || stdin.write_all(&input));
    let ended = child.wait_with_output().unwrap();
    let mut rest = str::from_utf8(&ended.stdout).unwrap();
    let mut messages = Vec::new();
    while !rest.is_empty() {
        let (length, after) =
            rest.strip_prefix("Content-Length: ").and_then(|rest| rest.split_once("\r\n\r\n")).unwrap();
        let (body, after) = after.split_at(length.parse().unwrap());
        messages.push(serde_json::from_str(body).unwrap());
        rest = after;
    }
    (ended.status.code().unwrap(), messages, String::from_utf8(ended.stderr).unwrap())
}

/// Sends all the requests to one `kscript dap`, and returns the response to each.
fn answers(requests: &[(&str, Value)]) -> Vec<Value> {
    let framed = |(seq, (command, arguments)): (usize, &(&str, Value))| {
        let body = json!({ "seq": seq, "type": "request", "command": command, "arguments": arguments }).to_string();
        format!("Content-Length: {}\r\n\r\n{body}", body.len())
    };
    let (code, mut messages, stderr) = exchange(requests.iter().enumerate().map(framed).collect::<String>().as_bytes());
    messages.retain(|message| message["type"] == "response");
    messages.sort_by_key(|message| message["request_seq"].as_u64());
    assert_eq!((code, &*stderr, messages.len()), (0, "", requests.len()));
    messages
}

#[test]
#[ignore = "needs Node.js and @vscode/debugadapter-testsupport"]
fn microsofts_client_drives_whole_runs() {
    let server = Server::kscript(&["tests/fixtures/kernels/boards/crew.elf", "--cores", "4"]);
    let mut node = Command::new("node");
    node.current_dir(root())
        .env("NODE_PATH", node_modules())
        .env("KSCRIPT", env!("CARGO_BIN_EXE_kscript"))
        .env("TARGET", &server.address);
    let ran = run(node.arg("tests/fixtures/tools/editor.js"));
    assert!(ran.code == 0 && ran.stdout.contains("# pass 6"), "{}{}", ran.stdout, ran.stderr);
}

#[test]
#[ignore = "needs Node.js and @vscode/vsce"]
fn the_extension_packs() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kscript.vsix");
    let mut vsce = Command::new(node_modules().join(".bin/vsce"));
    vsce.current_dir(root().join("bindings/dap/vscode"))
        .args("package --allow-missing-repository --skip-license --no-dependencies -o".split(' '));
    let ran = run(vsce.arg(&file));
    assert_eq!(ran.code, 0, "{ran:?}");
    let listing = output(Command::new("python3").args(["-m", "zipfile", "-l"]).arg(file));
    assert!(listing.contains("extension/extension.js") && listing.contains("extension/package.json"), "{listing}");
}

#[test]
fn a_damaged_message_ends_the_server_with_its_cause() {
    let nested = format!("Content-Length: 100000\r\n\r\n{}", "[".repeat(100_000));
    for (input, cause) in [
        ("Content-Length: 50\r\n\r\n{", "a message is cut off"),
        ("Content-Len", "header is cut off"),
        (&"x".repeat(10_000), "longer than 4096 bytes"),
        ("Content-Length: 99999999999\r\n\r\n", "past the limit of 16 MiB"),
        ("Content-Length: -1\r\n\r\n", "no `Content-Length`"),
        ("Content-Length: 3\r\n\r\n{]}", "not JSON"),
        (&nested, "not JSON"),
        ("Content-Length: 2\r\n\r\n[]", "no `seq`"),
    ] {
        let (code, messages, stderr) = exchange(input.as_bytes());
        assert!(code == 2 && messages.is_empty() && stderr.contains(cause), "{cause}: {stderr}");
    }
}

#[test]
fn a_failed_launch_names_its_cause_and_another_may_follow() {
    let launches = [
        (json!({}), "needs a `program`"),
        (json!({ "program": "missing.elf" }), "cannot read `missing.elf`"),
        (json!({ "program": "tests/fixtures/kernels/source/lanes.elf" }), "no entry point"),
        (json!({ "program": "tests/fixtures/kernels/boards/crew.elf", "vlen": "wide" }), "`vlen`"),
        (json!({ "program": 3 }), "`program` must be a string"),
        (json!({ "script": "x.lua", "cwd": "missing" }), "cannot enter the `cwd`"),
        (json!({ "script": "tests/fixtures/tools/lanes.lua" }), ""),
    ];
    let requests: Vec<_> = launches.iter().map(|(configuration, _)| ("launch", configuration.clone())).collect();
    for (answer, (_, cause)) in answers(&requests).iter().zip(launches) {
        assert!(
            answer["success"] == cause.is_empty() && answer["message"].as_str().unwrap_or("").contains(cause),
            "{answer}"
        );
    }
}

#[test]
fn what_configures_a_failed_launch_is_refused_before_and_after_it() {
    let all =
        answers(&[("setFunctionBreakpoints", json!({})), ("launch", json!({})), ("configurationDone", json!({}))]);
    assert!(all.iter().all(|answer| answer["success"] == false));
}

#[test]
fn every_request_is_answered_whatever_its_arguments() {
    let commands = "threads stackTrace scopes variables evaluate setVariable setExpression source readMemory writeMemory disassemble completions \
        setBreakpoints setFunctionBreakpoints setInstructionBreakpoints setDataBreakpoints dataBreakpointInfo setExceptionBreakpoints \
        exceptionInfo next stepIn stepOut stepBack reverseContinue continue pause unheard";
    let names = "threadId frameId variablesReference sourceReference expression name value text column memoryReference instructionReference \
        offset count start startFrame levels instructionOffset instructionCount data dataId line path hitCondition filters";
    let mut requests = vec![("launch", json!({ "script": "tests/fixtures/tools/lanes.lua" }))];
    for value in [
        json!(null),
        json!(0),
        json!(1),
        json!(-1),
        json!(u64::MAX),
        json!(i64::MIN),
        json!("0xffffffffffffffff"),
        json!("é{"),
        json!([[]]),
    ] {
        let mut arguments: Value = names.split_whitespace().map(|name| (name, value.clone())).collect();
        let plain = arguments.clone();
        arguments["breakpoints"] = json!([plain, value]);
        arguments["source"] = plain;
        let mut with_address = arguments.clone();
        with_address["memoryReference"] = "0xfffffffffffffffe".into();
        requests.extend(
            commands
                .split_whitespace()
                .flat_map(|command| [&arguments, &with_address, &value].map(|given| (command, given.clone()))),
        );
    }
    assert!(answers(&requests).iter().all(|answer| answer["success"] == true || answer["message"].is_string()));
}
