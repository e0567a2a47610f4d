//! One value cannot take all the memory, and one case cannot take the others with it.

use std::process::Command;

use crate::common::{Ran, root, run};
use crate::project::Project;

/// Runs kscript with 1 GB of address space.
fn capped(project: &Project, arguments: &str) -> Ran {
    let line = format!("ulimit -v 1000000; exec \"$0\" {arguments}");
    run(Command::new("/bin/sh").current_dir(project.folder()).args(["-c", &line, env!("CARGO_BIN_EXE_kscript")]))
}

#[test]
fn shared_parts_cannot_expand_without_limit() {
    let project = Project::with(&["shared_tables.lua"]);
    project.write("k.elf", std::fs::read(root().join("tests/kernels/paper.elf")).unwrap());
    let check = |name: &str| {
        let ran = capped(&project, name);
        assert!(ran.code == 1 && ran.stderr.contains("the limit of 256 MiB"), "{ran:?}");
    };
    check("shared_tables.lua");
    let start = "local t = {} for _ = 1, 40 do t = { a = t, b = t } end\n\
        local function many(part) local list = {} for i = 1, 9999 do list[i] = part end return list end\n";
    for call in [
        "ks.render('{{ a }}', t)",
        "ks.assert(false, t)",
        "ks.snapshot('s', t)",
        "ks.load('k.elf'):launch('count_down', { t })",
        "ks.hunt('flaky', { setup = function() return t end })",
        "ks.json(many(('x'):rep(1 << 20)))",
        "ks.json(many(ks.tensor('u8', 1 << 20)))",
    ] {
        project.write("it.lua", format!("{start}{call}"));
        check("it.lua");
    }
    project.write(
        "it.rhai",
        "let s = \"x\"; for i in 0..20 { s += s; } let list = []; list.pad(9999, s); ks::json(list);",
    );
    check("it.rhai");
}

#[test]
fn a_part_may_be_shared_within_the_limit() {
    let project = Project::with(&[]);
    project.write("it.lua", "local row = { 1, 2 } print(ks.json({ row, { row, row } }))");
    assert_eq!(project.kscript("it.lua").stdout, "[[1,2],[[1,2],[1,2]]]\n");
}
