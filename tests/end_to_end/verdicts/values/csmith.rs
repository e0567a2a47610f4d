//! The checks are quiet on csmith's random programs, which have no undefined behaviour.

use super::marked::findings;
use crate::common::project::Project;

/// These seeds give programs that end quickly. At `-O0`, the last three copy an initialiser that starts within a word.
const SEEDS: [u32; 5] = [1, 2, 37, 90, 117];

#[test]
#[ignore = "needs csmith, clang-19 and gcc-riscv64-linux-gnu"]
fn random_correct_programs_have_no_findings() {
    let project = Project::with(&[]);
    for seed in SEEDS {
        project.tool(&format!("csmith --seed {seed} -o random.c"));
        for level in ["-O0", "-O2"] {
            project.tool(&format!(
                "riscv64-linux-gnu-gcc -w -g {level} -static -I/usr/include/csmith random.c -o gcc.elf"
            ));
            let by_clang = format!("random.c --flag={level} --flag=-w --flag=-I/usr/include/csmith");
            for program in ["gcc.elf", &by_clang] {
                let found = findings(&project, program);
                assert!(found.is_empty(), "seed {seed} at {level}, {program}: {found:#?}");
            }
        }
    }
}
