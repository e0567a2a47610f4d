//! With `--check-from`, nothing before a function's first call is reported, and nothing from then makes a false finding.

use super::{GCC, assert_quiet, check, field, only};
use crate::common::project::Project;

/// The set-up has bugs, and leaves blocks, a lock and a thread for `work`. An argument adds one bug to `work`.
const PROGRAM: &str = r#"#include <pthread.h>
#include <stdlib.h>
#include <string.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static volatile int sink;
static int counter, racy, *table, *spare;
static void *helper(void *is_racy) {
  pthread_mutex_lock(&lock);
  counter++;
  pthread_mutex_unlock(&lock);
  if (is_racy) racy++;
  return 0;
}
__attribute__((noinline)) void set_up(const char *bug) {
  table = malloc(64), spare = malloc(12);
  ((volatile int *)spare)[3] = 1;
  if (((volatile int *)table)[5]) sink = 1;
  pthread_mutex_lock(&lock);
  pthread_create(&thread, 0, helper, strcmp(bug, "race") ? 0 : &racy);
}
__attribute__((noinline)) void work(const char *bug) {
  counter++;
  pthread_mutex_unlock(&lock);
  racy++;
  table = realloc(table, 4096);
  if (((volatile int *)table)[6]) sink = 2;
  free(spare);
  volatile int *fresh = malloc(40);
  if (!strcmp(bug, "out-of-bounds")) fresh[10] = 1;
  if (!strcmp(bug, "uninitialized") && fresh[7]) sink = 3;
  free((void *)fresh);
  if (!strcmp(bug, "use-after-free")) fresh[8] = 1;
  pthread_join(thread, 0);
}
__attribute__((noinline)) void unused(void) { sink = 4; }
int main(int argc, char **argv) {
  set_up(argc > 1 ? argv[1] : "");
  work(argc > 1 ? argv[1] : "");
  return counter != 2;
}"#;

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn only_the_bugs_after_the_call_are_found() {
    let project = Project::with(&[]);
    project.write("program.c", PROGRAM);
    for compiler in [GCC, "riscv64-linux-gnu-gcc"] {
        project.tool(&format!("{compiler} -g -O1 -w program.c -o program.elf"));
        assert_eq!(field(&check(&project, "program.elf"), "kind"), ["out-of-bounds", "uninitialized", "uninitialized"]);
        assert_quiet(&check(&project, "program.elf --check-from work --seeds 4"), compiler);
        for kind in ["out-of-bounds", "uninitialized", "use-after-free", "race"] {
            only(&check(&project, &format!("program.elf --check-from work -- {kind}")), kind);
        }
        let findings = check(&project, "program.elf --check-from unused");
        assert!(only(&findings, "unchecked").contains("start from `unused`"), "{findings:?}");
        let ran = project.kscript("exec --check-from wrok ./program.elf");
        assert!(ran.code != 0 && ran.stderr.contains("`wrok`"), "{ran:?}");
    }
}
