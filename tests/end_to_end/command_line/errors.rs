//! A mistake or a guest's fault gets a message that names its cause, and the right exit code.

use std::fs;

use crate::common::{Ran, kscript, root, run};

/// Runs kscript in a new folder that has the kernels and `files`, and returns a transcript.
///
/// It must exit with `code`, and its message must contain `cause`.
fn fail(files: &[(&str, &str)], arguments: &str, code: i32, cause: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (group, name) in [("failing", "faults.c"), ("failing", "faults.elf"), ("source", "calls.elf")] {
        fs::copy(root().join("tests/fixtures/kernels").join(group).join(name), folder.path().join(name)).unwrap();
    }
    let mut elf = fs::read(folder.path().join("faults.elf")).unwrap();
    fs::write(folder.path().join("cut.elf"), &elf[..100]).unwrap();
    // This sets the header's `e_machine` to that of x86-64.
    elf[18] = 62;
    fs::write(folder.path().join("x86.elf"), elf).unwrap();
    fs::write(folder.path().join("text.elf"), "This is no program.\n").unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }

    let Ran { code: got, stdout, stderr } = run(kscript().current_dir(&folder).args(arguments.split(' ')));
    assert!(
        got == code && stderr.contains(cause),
        "`{arguments}` exited with {got}, and should say `{cause}`:\n{stderr}"
    );
    // The addresses in a backtrace are masked, since it does not matter where the runtime's functions lie.
    let words: Vec<_> = stderr.split(' ').collect();
    let is_pc = |at: usize| words[at].starts_with("0x") && words.get(at + 1) == Some(&"in");
    let words: Vec<_> = (0..words.len()).map(|at| if is_pc(at) { "[pc]" } else { words[at] }).collect();
    format!("$ kscript {arguments}\n{stdout}{}\n", words.join(" "))
}

enum Case {
    /// A command line, and its exit code.
    Command(&'static str, i32),
    /// A statement in Lua and in Rhai, with `faults.elf` loaded as `dbg`.
    Script(&'static str, &'static str),
    /// A launch that ends badly, seen from both languages and by `kscript run`.
    Launch(&'static str, &'static str),
}
use Case::{Command, Launch, Script};

fn scripts(lua: &str, rhai: &str, cause: &str) -> String {
    let lua = format!("local dbg = ks.load(\"faults.elf\")\n{lua}\n");
    let rhai = format!("let dbg = ks::load(\"faults.elf\");\n{rhai}\n");
    [("a.lua", lua), ("a.rhai", rhai)].map(|(name, text)| fail(&[(name, &text)], name, 1, cause)).concat()
}

/// Runs the cases, each of which comes with words that its message must have, and compares all with a snapshot.
fn check(name: &str, cases: &[(Case, &str)]) {
    let mut transcript = String::new();
    for (case, cause) in cases {
        transcript += &match case {
            Command(arguments, code) => fail(&[], arguments, *code, cause),
            Script(lua, rhai) => scripts(lua, rhai, cause),
            Launch(function, arguments) => {
                let lua = format!("dbg:launch(\"{function}\", {{ {arguments} }})");
                let rhai = format!("dbg.launch(\"{function}\", [{}]);", arguments.replace(':', "."));
                let from_scripts = scripts(
                    &format!("{lua}\nerror(dbg:resume().message)"),
                    &format!("{rhai}\nthrow dbg.resume().message;"),
                    cause,
                );
                let from_run = fail(&[("s.lua", &lua)], "run faults.elf --setup s.lua", 1, cause);
                format!("{from_scripts}{from_run}")
            }
        };
    }
    insta::assert_snapshot!(name, transcript);
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    check(
        "files",
        &[
            (Command("none.lua", 2), "none.lua"),
            (Command("none.rhai", 2), "none.rhai"),
            (Command("run none.elf", 2), "none.elf"),
            (Command("run none.c", 2), "none.c"),
            (Command("run faults.elf --setup none.lua", 2), "none.lua"),
            (Command("run text.elf", 2), "ELF"),
            (Command("run x86.elf", 2), "RISC-V"),
            (Command("run cut.elf", 2), "cut.elf"),
            (Command("run .", 2), "folder"),
            (Command("run calls.elf", 2), "no entry point"),
            (Script(r#"ks.load("none.elf")"#, r#"ks::load("none.elf");"#), "none.elf"),
            (Script(r#"ks.load("x86.elf")"#, r#"ks::load("x86.elf");"#), "RISC-V"),
        ],
    );
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    check(
        "command_line",
        &[
            (Command("rum", 2), "`run`"),
            (Command("faults.elf", 2), "kscript run faults.elf"),
            (Command("run faults.elf --core 2", 2), "--cores"),
            (Command("run faults.elf --cores 0", 2), "cores"),
            (Command("run faults.elf --vlen 100", 2), "vlen"),
            (Command("cc faults.c", 2), "-o"),
        ],
    );
}

#[test]
fn a_name_that_the_program_lacks_is_refused() {
    check(
        "names",
        &[
            (Script(r#"dbg:breakpoint("faults.c:15")"#, r#"dbg.breakpoint("faults.c:15");"#), "no code at faults.c:15"),
            (Script(r#"dbg:breakpoint("fault.c:7")"#, r#"dbg.breakpoint("fault.c:7");"#), "`faults.c`"),
            (Script(r#"dbg:launch("wold")"#, r#"dbg.launch("wold");"#), "`wild`"),
            (Script(r#"dbg:evaluate("index")"#, r#"dbg.evaluate("index");"#), "no variable `index`"),
            (
                Script(
                    r#"dbg:breakpoint("wild", { condition = "indx" })"#,
                    r#"dbg.breakpoint("wild", #{ condition: "indx" });"#,
                ),
                "`index`",
            ),
        ],
    );
}

#[test]
fn a_wrong_call_says_what_is_wanted() {
    check(
        "calls",
        &[
            (Script(r#"dbg:launch("wild", { 0 })"#, r#"dbg.launch("wild", [0]);"#), "takes 2 arguments, but got 1"),
            (Script("dbg:evaluate()", "dbg.evaluate();"), "missing its argument `expr`"),
            (Script("dbg:resume(1)", "dbg.resume(1);"), "takes no arguments"),
            (Script("ks.here(1, 2, 3, 4, 5, 6, 7)", "ks::here(1, 2, 3, 4, 5, 6, 7);"), "at most 1 argument"),
            (Script("dbg:time(1, 2, 3, 4, 5, 6, 7)", "dbg.time(1, 2, 3, 4, 5, 6, 7);"), "takes no arguments"),
            (Script("dbg:evaluate(1)", "dbg.evaluate(1);"), "expected a string"),
            (Script(r#"ks.load("faults.elf", { core = 2 })"#, r#"ks::load("faults.elf", #{ core: 2 });"#), "`cores`"),
            (Script("dbg:resum()", "dbg.resum();"), "`resume`"),
            (Script("ks.lod()", "ks::lod();"), "`load`"),
            (Script(r#"print(ks.tensor("u8", 1).shap)"#, r#"print(ks::tensor("u8", 1).shap);"#), "`shape`"),
            (
                Script(r#"ks.tensor("u8", 1).count = 2"#, r#"let x = ks::tensor("u8", 1); x.count = 2;"#),
                "cannot be set",
            ),
            (Script(r#"ks.tensor("u8", 1)[0] = 2"#, r#"let x = ks::tensor("u8", 1); x[0] = 2;"#), "cannot be"),
        ],
    );
}

#[test]
fn a_guests_fault_is_put_in_its_own_terms() {
    check(
        "guest",
        &[
            (Launch("wild", "0, 4"), "null pointer"),
            (Launch("wild", r#"dbg:output("z", "i32", 4), 2004"#), "8000 bytes past the end of the buffer `z`"),
            (Launch("jump", "4660"), "0x1234"),
            (Launch("bottomless", "0"), "overflowed"),
            (Launch("unsupported", ""), "sfence.vma"),
            (Launch("undefined", ""), "`missing`"),
            (Launch("insist", "0"), "value > 0"),
            (Launch("stuck", ""), "flag 7"),
            (Command("run faults.elf --cores 2", 1), "null pointer"),
            (Command("run faults.elf --budget 5", 1), "budget"),
        ],
    );
}

#[test]
fn a_scripts_error_shows_its_file_line_and_source() {
    check(
        "scripts",
        &[
            (Script("local x = = 1", "let x = = 1;"), ":2:"),
            (Script("local function f(x)\n  return x.y.z\nend\nf({})", "fn f(x) {\n  x.y.z\n}\nf(#{});"), ":3:"),
            (Script(r#"ks.assert(1 > 2, "too small")"#, r#"ks::assert(1 > 2, "too small");"#), "too small"),
            (
                Script(
                    "dbg:breakpoint(\"main\", function(hit)\n  hit:evaluate(\"nothing\")\nend)\ndbg:resume()",
                    "dbg.breakpoint(\"main\", |hit| {\n  hit.evaluate(\"nothing\");\n});\ndbg.resume();",
                ),
                ":3:",
            ),
            (
                Script(
                    "ks.tensor(\"u8\", 1, function()\n  error(\"mine\")\nend)",
                    "ks::tensor(\"u8\", 1, || {\n  throw \"mine\";\n});",
                ),
                "error: mine",
            ),
        ],
    );
}

#[test]
fn an_exit_code_is_passed_on() {
    assert_eq!(fail(&[], "run faults.elf", 3, ""), "$ kscript run faults.elf\ngoing\n\n");
    let lua = ("s.lua", r#"dbg:breakpoint("main", function() pcall(ks.exit, 7) end)"#);
    let rhai = ("s.rhai", r#"dbg.breakpoint("main", || { try { ks::exit(7) } catch {} });"#);
    for script in [lua, rhai] {
        let arguments = format!("run faults.elf --setup {}", script.0);
        assert_eq!(fail(&[script], &arguments, 7, ""), format!("$ kscript {arguments}\n\n"));
    }
}
