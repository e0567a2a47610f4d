//! Calls and returns through `t0` count as the ISA's hints say, in the profile, the checks and stepping.

use super::marked::{findings, marked_lines};
use crate::common::project::Project;

const SAVE_RESTORE: &str = "riscv64-linux-gnu-gcc -g -Os -msave-restore -static save_restore.c -o a.elf";

/// Returns the folded stacks from `main` inwards, each with its cycles.
fn stacks(project: &Project, program: &str) -> Vec<String> {
    let ran = project.kscript(&format!("profile {program} --folded stacks.txt"));
    assert_eq!(ran.code, 0, "{ran:?}");
    let folded = std::fs::read_to_string(project.path("stacks.txt")).unwrap();
    folded.lines().filter_map(|line| Some(line[line.find(";main")? + 1..].to_owned())).collect()
}

#[test]
#[ignore = "needs gcc-riscv64-linux-gnu"]
fn a_function_s_total_takes_in_the_millicode_that_it_calls() {
    let project = Project::with(&["save_restore.c"]);
    project.tool(SAVE_RESTORE);
    let stacks = stacks(&project, "a.elf");
    let cycles = |start: &str| -> u64 {
        let matching = stacks.iter().filter(|stack| stack.starts_with(start));
        matching.map(|stack| stack.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    };
    // For each of its 1,000 calls, `mid` has at least `ra` and one more register stored.
    assert!(cycles("main;mid;__riscv_save") >= 2000, "{stacks:#?}");
    assert!(cycles("main;__riscv_save") < 100, "{stacks:#?}");
    assert!(cycles("main;mid;leaf ") >= 4000, "{stacks:#?}");
}

#[test]
#[ignore = "needs clang-19"]
fn each_use_of_a_link_register_gives_the_right_stack() {
    let project = Project::with(&["links.S"]);
    // Each instruction takes one cycle, and `lla` is two instructions.
    let expected = [
        "main 12",
        "main;by_pointer 1",
        "main;jumps_through_t0 4",
        "main;keeps_link_in_t0 3",
        "main;keeps_link_in_t0;inner 1",
        "main;outlines 2",
        "main;outlines;outlined 2",
    ];
    assert_eq!(stacks(&project, "links.S --flag=-nostartfiles"), expected);
}

#[test]
#[ignore = "needs clang-19"]
fn a_finding_in_an_outlined_function_names_the_line_that_calls_it() {
    let project = Project::with(&["outlined_overrun.c"]);
    let line = |mark| marked_lines(&project, "outlined_overrun.c", mark)[0];
    let found = findings(&project, "outlined_overrun.c --flag=-O1");
    let callers: Vec<_> =
        found.iter().map(|finding| [1, 2].map(|level| finding["stack"][level]["line"].as_u64().unwrap())).collect();
    assert_eq!(callers, [[line("@bug"), line("@caller")]]);
}

#[test]
#[ignore = "needs gcc-riscv64-linux-gnu"]
fn stepping_passes_over_millicode() {
    let project = Project::with(&["save_restore.c"]);
    project.tool(SAVE_RESTORE);
    project.write(
        "step.lua",
        r#"local dbg = ks.load("a.elf")
        local first = dbg:breakpoint("main")
        dbg:resume()
        first:delete()
        for _, motion in ipairs({ dbg.step, dbg.reverse_step }) do
          local functions = {}
          for _ = 1, 20 do
            local stop = motion(dbg)
            if stop.func ~= functions[#functions] then table.insert(functions, stop.func) end
          end
          print(table.concat(functions, " ", 1, 7))
        end"#,
    );
    let ran = project.kscript("step.lua");
    assert_eq!(ran.stdout, "mid leaf mid leaf mid main mid\nleaf mid main mid leaf mid leaf\n", "{ran:?}");
}
