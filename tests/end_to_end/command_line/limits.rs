//! Tests of `book/src/reference/limits.md`: large work succeeds, and work past a limit is refused even when memory is
//! short.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;

use crate::common::{Ran, kscript, output, root, run};

/// Runs a script with 768 MB of address space and a minute of processor time. In Lua, `dbg` is a stopped debugger.
fn capped(name: &str, script: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::File::create(folder.path().join("vast.elf")).unwrap().set_len(3 << 30).unwrap();
    fs::copy(root().join("tests/fixtures/kernels/device/paper.elf"), folder.path().join("k.elf")).unwrap();
    let start = "local dbg = ks.load('k.elf') dbg:launch('count_down', { 1 })\n";
    fs::write(folder.path().join(name), format!("{}{script}", if name.ends_with(".lua") { start } else { "" }))
        .unwrap();
    let line = format!("ulimit -v 768000; ulimit -t 60; exec \"$0\" {name}");
    run(Command::new("/bin/sh").current_dir(&folder).args(["-c", &line, env!("CARGO_BIN_EXE_kscript")]))
}

#[test]
fn what_is_past_a_limit_is_refused_before_it_takes_memory() {
    for (script, cause) in [
        ("ks.load('k.elf', { cores = 1025 })", "1 to 1024 cores"),
        ("ks.load('k.elf', { cores = 1 << 62 })", "1 to 1024 cores"),
        ("ks.load('k.elf', { vlen = 32768 })", "128 to 16384"),
        ("ks.load('k.elf', { local_memory = 1 << 40 })", "limit is 268435456"),
        ("ks.load('vast.elf')", "limit of 2 GiB"),
        ("ks.tensor('f32', (1 << 30) + 1)", "4 GiB"),
        ("ks.tensor('u8', { 1 << 40, 1 << 40 })", "4 GiB"),
        ("dbg:output('z', 'u8', 1 << 40)", "4 GiB"),
        ("dbg:read('$sp', 'u8', 1 << 40)", "4 GiB"),
        ("dbg:evaluate(('('):rep(100) .. '1' .. (')'):rep(100))", "64 levels"),
        ("dbg:evaluate(('1+'):rep(1 << 20) .. '1')", "1000"),
        ("dbg:evaluate('*(char (*)[100000000000]) $sp')", "4194304"),
        ("local t = {} t[1] = t ks.json(t)", "64 deep"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        (
            "dbg:instruction(0, 0, function(hook) hook:dma(0, 0, 1 << 40, 0) end) error(dbg:resume().message)",
            "DMA read",
        ),
    ] {
        let ran = capped("it.lua", script);
        assert!(ran.code == 1 && ran.stderr.lines().next().unwrap().contains(cause), "{script}: {ran:?}");
    }
}

#[test]
fn rhai_cannot_overflow_the_stack() {
    for nesting in [0, 100] {
        let ran =
            capped("it.rhai", &format!("fn f(x) {{ {}f(x){} }} f(1)", "1 + (".repeat(nesting), ")".repeat(nesting)));
        assert!(ran.code == 1 && ran.stderr.to_lowercase().contains("stack overflow"), "{ran:?}");
    }
}

#[test]
fn memory_that_the_host_refuses_is_a_plain_error() {
    for script in
        ["ks.tensor('u8', 3 << 30)", "local all = {} while true do all[#all + 1] = ('x'):rep(1 << 24) .. #all end"]
    {
        let ran = capped("it.lua", script);
        assert!(ran.code == 2 && ran.stderr.starts_with("error: out of memory"), "{script}: {ran:?}");
    }
}

#[test]
fn a_thousand_cores_work_at_the_far_end_of_a_gibibyte() {
    let script = tempfile::Builder::new().suffix(".lua").tempfile().unwrap();
    let text = "local dbg = ks.load('scripts/kernels/stream.elf', { cores = 1024 })\n\
        local x, z = dbg:input('x', ks.tensor('f32', 1 << 28, 2)), dbg:output('z', 'f32', 1 << 20)\n\
        dbg:launch('one_buffer', { x.address + (1 << 30) - (1 << 22), z, 1 })\n\
        print(dbg:resume().reason, ks.compare(z, ks.tensor('f32', 1 << 20, 10)).ok, #dbg:profile().cores)";
    fs::write(&script, text).unwrap();
    assert_eq!(output(kscript().arg(script.path())), "done\ttrue\t1024\n");
}
