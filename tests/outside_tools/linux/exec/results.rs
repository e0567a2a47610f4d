//! Tests what `exec --checks` says, what `--results` keeps of it, and what `kscript report` makes of that.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use signal_hook::consts::{SIGKILL, SIGTERM};

use super::{PROBE, link, marked, send, start_until_ready};
use crate::common::project::Project;
use crate::common::{files_under, kscript, run};

/// Makes the command that runs the probe in a project, with these flags in `KSCRIPT_FLAGS`.
fn exec(project: &Project, flags: &str, arguments: &str) -> Command {
    let mut command = kscript();
    command.current_dir(project.folder()).env("KSCRIPT_FLAGS", flags).env("KSCRIPT_CACHE", project.path("cache"));
    command.arg("exec").arg(&*PROBE).args(arguments.split(' '));
    command
}

#[test]
#[ignore = "needs the cross GCC"]
fn many_processes_share_a_folder_and_their_one_bug_is_reported_once_in_every_format() {
    let project = Project::with(&[]);
    let place = marked("probe.c", "@overrun");
    let runs = [("overrun 0", 1), ("overrun 0", 1), ("overrun 7", 7), ("vlen", 0), ("exit 77", 77)];
    let start =
        |it| exec(&project, "--checks --results 'my out'", it).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    for (child, (arguments, code)) in runs.map(|(it, _)| start(it).unwrap()).into_iter().zip(runs) {
        let ended = child.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr).matches(&place).count();
        assert_eq!((ended.status.code(), said), (Some(code), arguments.contains("overrun").into()), "{ended:?}");
    }
    let formats = "--html r.html --sarif r.sarif --junit r.xml --markdown r.md --json r.json";
    let report = run(kscript().current_dir(project.folder()).args(["report", "my out"]).args(formats.split(' ')));
    assert_eq!((report.code, report.stdout.matches("error[out-of-bounds]").count()), (1, 1), "{report:?}");
    assert!(
        report.stdout.ends_with("5 runs, 4 failed, 1 finding\n") && !report.stdout.contains("warning"),
        "{report:?}"
    );
    assert_eq!(project.json("r.json")["findings"][0]["cases"].as_array().unwrap().len(), 3);
    assert_eq!(project.json("r.sarif")["runs"][0]["results"].as_array().unwrap().len(), 1);
    for name in ["r.html", "r.xml", "r.md"] {
        let text = fs::read_to_string(project.path(name)).unwrap();
        assert!(text.contains(&place) && text.contains("kscript exec --debug"), "{name}: {text}");
    }
    assert_eq!(project.kscript("report r.json").code, 1);
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_finding_outlasts_the_kill_of_its_process() {
    for (signal, ending) in [(SIGTERM, "signal"), (SIGKILL, "unfinished")] {
        let project = Project::with(&[]);
        let (child, _stdout) = start_until_ready(&mut exec(&project, "--checks --results out", "overrun-and-spin"));
        send(&child, signal);
        let ended = child.wait_with_output().unwrap();
        assert_eq!(ended.status.signal(), Some(signal));
        assert_eq!(String::from_utf8_lossy(&ended.stderr).matches("error[out-of-bounds]").count(), 1, "{ended:?}");
        let report = project.kscript("report out --json all.json");
        assert!(report.code == 1 && report.stdout.contains("error[out-of-bounds]") && report.stdout.contains("FAIL"));
        assert_eq!(project.json("all.json")["cases"][0]["execution"]["end"], ending);
    }
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_thread_that_never_gets_its_lock_is_deadlocked_even_if_a_signal_ends_the_program() {
    for (number, code) in [("0", 1), ("1", 0)] {
        let project = Project::with(&[]);
        let mut command = exec(&project, "--checks --results out", "locked-out");
        let mut child = command.arg(number).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(said.next().unwrap().contains("only a signal can end this wait"));
        send(&child, SIGTERM);
        assert_eq!(said.filter(|line| line.starts_with("error[deadlock]")).count(), code as usize);
        assert_eq!((child.wait().unwrap().code(), project.kscript("report out").code), (Some(code), code));
    }
}

#[test]
#[ignore = "needs the cross GCC"]
fn each_findings_command_reopens_it_from_elsewhere_and_no_report_has_a_private_value() {
    let project = Project::with(&[]);
    project.write("marker", "");
    let mut command = exec(&project, "--checks --results out --env MODE --env API_TOKEN", "two-bugs");
    run(command.arg("it's $x").envs([("MODE", "a 'b'"), ("API_TOKEN", "hunter2-secret"), ("DEPLOY", "private-value")]));
    project.kscript("report out --html out/r.html --sarif out/r.sarif --junit out/r.xml --json out/r.json");
    for file in files_under(project.folder()) {
        let text = fs::read_to_string(&file).unwrap();
        assert!(!text.contains("hunter2-secret") && !text.contains("private-value"), "{file:?}");
    }

    let elsewhere = Project::with(&[]);
    link(elsewhere.folder(), "kscript");
    elsewhere.write("input", "continue\nbacktrace\n");
    let findings = project.json("out/r.json")["findings"].take();
    for (index, (mark, function)) in [("@overrun", "read_past_end"), ("@stale", "read_after_free")].iter().enumerate() {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", findings[index]["command"].as_str().unwrap()]).env_clear().env("PATH", elsewhere.folder());
        let opened = run(shell.current_dir("/").stdin(fs::File::open(elsewhere.path("input")).unwrap()));
        let innermost = opened.stdout.lines().find(|line| line.contains("#0")).unwrap_or_default();
        assert!(innermost.contains(function) && innermost.contains(&marked("probe.c", mark)), "{opened:?}");
    }
}

#[test]
#[ignore = "needs the cross GCC"]
fn a_set_up_script_accepts_known_findings_and_leaks_are_sought_only_by_name() {
    let project = Project::with(&[]);
    let known =
        r#"dbg:allow("out-of-bounds", "read_past_end", "known") dbg:allow("race", "of_another_program", "known")"#;
    project.write("known.lua", known);
    let accepted = run(&mut exec(&project, "--checks --results out --setup known.lua", "overrun 0"));
    assert_eq!((accepted.code, &*accepted.stderr), (0, ""));
    let report = project.kscript("report out");
    assert!(report.code == 0 && report.stdout.ends_with("1 run, 0 failed, 0 findings, 1 allowed\n"), "{report:?}");

    assert_eq!(run(&mut exec(&project, "--checks", "leak")).code, 0);
    let leaked = run(&mut exec(&project, "--checks=all,leak", "leak"));
    assert!(leaked.code == 1 && leaked.stderr.contains("error[leak]"), "{leaked:?}");
}

#[test]
#[ignore = "needs the cross GCC"]
fn vector_functions_that_never_ran_are_named() {
    const WARNING: &str = "has 1 vector function (`lanes_of_bytes`)";
    let project = Project::with(&[]);
    let alone = run(&mut exec(&project, "--checks -cpu rv64", "vlen"));
    assert!(alone.code == 0 && alone.stdout == "0\n" && alone.stderr.contains(WARNING), "{alone:?}");

    assert_eq!(run(&mut exec(&project, "--results out -cpu rv64", "vlen")).stderr, "");
    let report = project.kscript("report out --markdown r.md");
    assert!(report.code == 0 && report.stdout.contains(WARNING) && report.stdout.contains("the checks were off"));
    assert!(fs::read_to_string(project.path("r.md")).unwrap().contains("1 vector function"));
    run(&mut exec(&project, "--results out", "vlen"));
    assert!(!project.kscript("report out").stdout.contains(WARNING));
}

#[test]
fn a_report_refuses_a_folder_with_nothing_or_with_damage_and_fails_a_run_that_never_started() {
    let project = Project::with(&[]);
    project.write("out/notes.txt", "");
    assert_eq!(["report missing", "report out"].map(|line| project.kscript(line).code), [2, 2]);
    assert_eq!(project.kscript("exec --results out missing").code, 1);
    let report = project.kscript("report out");
    assert!(report.code == 1 && report.stdout.contains("cannot read `missing`"), "{report:?}");
    project.write("out/cut.json", r#"{"version": 1, "cases": [{"#);
    let refused = project.kscript("report out");
    assert!(refused.code == 2 && refused.stderr.contains("cut.json"), "{refused:?}");
}
