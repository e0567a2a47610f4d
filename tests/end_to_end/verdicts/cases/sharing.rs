//! A script with many cases is run once for each worker, but only where no case can tell.

use crate::common::project::Project;

/// Declares enough cases for the set-up to be shared. Each fails if it sees what another has done.
const MANY: &str = "local runs = 0\n\
    for i = 1, 200 do ks.test(i .. ' passes', function() runs = runs + 1 assert(runs == 1) end) end\n";

#[test]
fn cases_that_share_a_set_up_share_nothing_else_and_fail_alone() {
    let project = Project::with(&[]);
    let hostile = "ks.test('killed fails: was killed, as happens', function() os.execute('kill -9 $PPID') end)\n\
        ks.test('a loop fails: time limit', function() while true do end end)\n\
        ks.test('an open file passes', function() io.open('left-open', 'w'):write('kept') end)\n\
        ks.test('an error fails: as it should', function() error('as it should') end)\n";
    project.write("a.lua", format!("{hostile}{MANY}"));
    super::check_named_verdicts(&project, "--timeout 2", 204);
    assert_eq!(std::fs::read_to_string(project.path("left-open")).unwrap(), "kept");
}

#[test]
fn a_set_up_that_uses_files_runs_again_for_every_case() {
    for reset in ["ks.write_file('state', 'fresh')", "local f = io.open('state', 'w') f:write('fresh') f:close()"] {
        let project = Project::with(&[]);
        let case = "assert(io.open('state'):read('a') == 'fresh') ks.write_file('state', 'used')";
        project.write("a.lua", format!("{reset}\nfor i = 1, 200 do ks.test('t' .. i, function() {case} end) end"));
        let ran = project.kscript("test -j1 a.lua");
        assert!(ran.stdout.ends_with("200 passed, 0 failed\n"), "{ran:?}");
    }
}
