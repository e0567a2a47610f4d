//! The lanes and flags that count as undefined are those that the vector specification leaves open.

use crate::common::project::Project;

const START: &str = "vsetvli t0,x0,e8,m8,ta,ma; vmv.v.i v0,5; vmv.v.i v8,1; vmv.v.i v16,2";
const LANE3: &str = "vsetivli x0,4,e32,m1,ta,ma; vslidedown.vi v2,v8,3; vmv.x.s a0,v2";

/// Makes a kernel that runs the code and prints `a0`.
fn kernel(number: usize, code: &str) -> String {
    let code = code.replace("LANE3", LANE3);
    format!(
        r#"KS_KERNEL void kernel{number}(void) {{
          register long a0 asm("a0");
          register char *a1 asm("a1") = text;
          register int *a2 asm("a2") = out;
          asm volatile("{START}; {code}" : "=r"(a0) : "r"(a1), "r"(a2) : "t0", "t1", "ft0", "memory");
          printf("%ld\n", a0);
        }}
        "#
    )
}

#[test]
#[ignore = "needs clang-19"]
fn each_rule_of_the_specification_holds() {
    let project = Project::with(&["vector_rules.txt"]);
    let table = std::fs::read_to_string(project.path("vector_rules.txt")).unwrap();
    let rows = table.lines().filter(|line| !line.starts_with('#'));
    let rows: Vec<Vec<_>> = rows.map(|line| line.split('|').map(str::trim).collect()).collect();
    let kernels: String = rows.iter().enumerate().map(|(index, row)| kernel(index + 1, row[2])).collect();
    project.write("rules.c", format!("#include <kscript.h>\nchar text[4096] = \"abc\";\nint out[64];\n{kernels}"));
    assert_eq!(project.kscript("cc -O1 rules.c -o rules.elf").code, 0);
    project.write(
        "rules.lua",
        format!(
            r#"for number = 1, {} do
              local dbg = ks.load("rules.elf", {{ checks = true, cores = 1 }})
              dbg:launch("kernel" .. number)
              assert(dbg:resume().reason == "done")
              local kinds = {{}}
              for _, finding in ipairs(dbg:findings()) do table.insert(kinds, finding.kind) end
              print("found:" .. table.concat(kinds, " "))
            end"#,
            rows.len()
        ),
    );
    let ran = project.kscript("rules.lua");
    let found: Vec<_> = ran.stdout.lines().filter_map(|line| line.strip_prefix("found:")).collect();
    assert_eq!(found.len(), rows.len(), "{ran:?}");
    let expected = |row: &[&str]| if row[0] == "bad" { "uninitialized" } else { "" };
    let wrong: Vec<_> = rows.iter().zip(found).filter(|(row, found)| expected(row) != *found).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
