//! Tests that no name which users may rely on disappears. Their list, `tests/fixtures/public/public.txt`, only grows.
//!
//! `UPDATE=1 cargo test --test end_to_end public::` adds what is new, which is then promised too.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value as Json;

use crate::common::{kscript, output, root, run, stale};

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter)).filter(|word| !word.is_empty())
}

/// Adds the script API's names: functions, their parameters by position, and the fields of options and results.
fn script_api(all: &mut BTreeSet<String>) {
    let stubs = kscript_lua::stubs();
    let mut class = "";
    for line in stubs.lines() {
        if let Some(rest) = line.strip_prefix("---@class ") {
            class = rest.split(':').next().unwrap();
        } else if let Some(rest) = line.strip_prefix("---@field ") {
            all.insert(format!("field {class}.{}", words(rest).next().unwrap()));
        } else if let Some((name, parameters)) = line.strip_prefix("function ").and_then(|rest| rest.split_once('(')) {
            let parameters = words(parameters.strip_suffix(" end").unwrap()).zip(1..);
            all.extend(parameters.map(|(parameter, place)| format!("function {name} {place} {parameter}")));
            all.insert(format!("function {name}"));
        }
    }
    all.extend(kscript_debugger::Kind::NAMED.map(|(_, name)| format!("finding {name}")));
}

fn command_line(all: &mut BTreeSet<String>) {
    let help = output(kscript().arg("--help"));
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| words(line).next());
    for command in commands.filter(|&command| command != "help").map(Some).chain([None]) {
        let help = output(kscript().arg("help").args(command));
        let flags = help.lines().map(str::trim).filter(|line| line.starts_with('-') && !line.starts_with("- "));
        let flags = flags.flat_map(|line| words(line).take_while(|word| word.starts_with('-')));
        let command = command.map_or_else(|| "kscript".to_owned(), |command| format!("kscript {command}"));
        all.extend(flags.map(|flag| format!("{command} {flag}")).chain([command.clone()]));
    }
}

fn console(all: &mut BTreeSet<String>) {
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, "help\n").unwrap();
    let help = output(kscript().stdin(input.reopen().unwrap()));
    for line in help.lines().filter_map(|line| line.strip_prefix("  ")).filter(|line| !line.starts_with(' ')) {
        let count = 1 + line.split(' ').take_while(|word| word.ends_with(',')).count();
        all.extend(words(line).take(count).map(|name| format!("console {name}")));
    }
}

/// Adds the path of every field in a JSON document.
fn fields(path: &str, json: &Json, all: &mut BTreeSet<String>) {
    for item in json.as_array().into_iter().flatten() {
        fields(path, item, all);
    }
    // The keys of these objects are the user's own names, and are no promise.
    let is_users = [".parameters", ".sources", ".weights"].iter().any(|end| path.ends_with(end));
    for (name, field) in json.as_object().into_iter().flatten().filter(|_| !is_users) {
        all.insert(format!("{path}.{name}"));
        fields(&format!("{path}.{name}"), field, all);
    }
}

fn json_files(all: &mut BTreeSet<String>) {
    fields("hunt", &serde_json::from_str(&output(kscript().arg("tests/fixtures/public/hunts.lua"))).unwrap(), all);
    let extension: Json =
        serde_json::from_slice(&fs::read(root().join("bindings/dap/vscode/package.json")).unwrap()).unwrap();
    for (request, schema) in extension["contributes"]["debuggers"][0]["configurationAttributes"].as_object().unwrap() {
        all.extend(schema["properties"].as_object().unwrap().keys().map(|field| format!("editor {request} {field}")));
    }
    for command in [
        "test tests/fixtures/public/cases.lua",
        "check tests/fixtures/kernels/device/mix.elf --cores 2 --setup tests/fixtures/public/setup.lua",
        "profile tests/fixtures/kernels/device/paper.elf --setup tests/fixtures/public/marked_setup.lua",
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let ran = run(kscript().args(command.split(' ')).arg("--json").arg(file.path()));
        let json = serde_json::from_str(&fs::read_to_string(&file).unwrap()).unwrap_or_else(|_| panic!("{ran:?}"));
        fields(&format!("json {}", words(command).next().unwrap()), &json, all);
    }
}

#[test]
fn nothing_public_disappears() {
    let mut now = BTreeSet::new();
    for add in [script_api, command_line, console, json_files] {
        add(&mut now);
    }
    let is_public = |name: &&str| {
        ["ks_", "KS_", "TRACE_", "swbrk"].iter().any(|start| name.starts_with(start)) && !name.contains("__")
    };
    let header = kscript_sdk::HEADER_TEXT.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    now.extend(header.filter(is_public).map(|name| format!("header {name}")));

    let path = root().join("tests/fixtures/public/public.txt");
    let promised = fs::read_to_string(&path).unwrap();
    let gone: Vec<_> = promised.lines().filter(|name| !now.contains(*name)).collect();
    assert!(gone.is_empty(), "users rely on {gone:#?}");
    let listed: String = now.iter().flat_map(|name| [name, "\n"]).collect();
    assert!(stale(&path, listed.as_bytes()).is_none(), "there are new public names: see the top of this file");
}
