//! The checks on dynamic programs and on several processes, and those that Memcheck's users expect.
//!
//! Each program has modes that are correct, and that a second argument breaks. The correct form must be quiet, and the
//! broken one must be reported at the line that its source marks, and nowhere else.

use std::fs;

use serde_json::Value as Json;

use crate::common::project::Project;

const GCC: &str = "riscv64-linux-gnu-gcc -g";

/// A built program, in a folder with its sources.
struct Modes {
    project: Project,
    sources: &'static [&'static str],
}

impl Modes {
    /// Runs the commands, of which the last must make `program`.
    fn build(sources: &'static [&'static str], commands: &[&str]) -> Self {
        let project = Project::with(&[sources, &["checked.h"]].concat());
        for command in commands {
            project.tool(command);
        }
        Self { project, sources }
    }

    /// Runs the program with every check on, and returns its findings.
    fn findings(&self, arguments: &str) -> Vec<Json> {
        _ = fs::remove_dir_all(self.project.path("out"));
        let ran = self.project.kscript(&format!("exec --checks=all,leak --results out ./program {arguments}"));
        self.project.kscript("report out --json report.json");
        let findings = self.project.json("report.json")["findings"].as_array().unwrap().clone();
        assert_eq!(ran.code, i32::from(!findings.is_empty()), "{arguments}: {}", ran.stderr);
        findings
    }

    /// Lists the lines whose comments have `@` and a name, each as `file:line`.
    fn marked(&self, name: &str) -> Vec<String> {
        let mut places = Vec::new();
        for source in self.sources {
            let text = fs::read_to_string(self.project.path(source)).unwrap();
            let is_marked = |line: &str| line.split(' ').any(|word| word.strip_prefix('@') == Some(name));
            places.extend(
                (1..).zip(text.lines()).filter(|(_, line)| is_marked(line)).map(|(n, _)| format!("{source}:{n}")),
            );
        }
        places
    }

    /// Checks that a broken mode gives findings of one kind at the lines with a mark, the first with some words.
    fn expect_at(&self, mode: &str, mark: &str, kind: &str, words: &str) -> Json {
        let findings = self.findings(&format!("{mode} broken"));
        let place = |finding: &Json| format!("{}:{}", finding["file"].as_str().unwrap(), finding["line"]);
        assert_eq!(findings.iter().map(place).collect::<Vec<_>>(), self.marked(mark), "{mode}: {findings:#?}");
        assert!(findings.iter().all(|finding| finding["kind"] == kind), "{mode}: {findings:#?}");
        assert!(findings[0]["message"].as_str().unwrap().contains(words), "{mode}: {findings:#?}");
        findings[0].clone()
    }

    /// Checks that all the correct modes are quiet together, and then each broken one.
    fn expect(&self, broken: &[(&str, &str, &str)]) {
        assert_eq!(self.findings("all"), [] as [Json; 0]);
        for (mode, kind, words) in broken {
            self.expect_at(mode, mode, kind, words);
        }
    }
}

#[test]
#[ignore = "needs the cross GCC"]
fn the_checks_follow_libraries_processes_and_signals() {
    let modes = Modes::build(
        &["checked_dynamic.c", "checked_library.c"],
        &[
            &format!("{GCC} -O2 -shared -fPIC checked_library.c -o libchecked.so"),
            "cp libchecked.so plugin.so",
            &format!("{GCC} -O1 checked_dynamic.c -o program -L. -lchecked -lm -Wl,-rpath,."),
        ],
    );
    modes.expect(&[
        ("library", "out-of-bounds", "`to[4]`"),
        ("lazy", "uninitialized", "`number[0]`"),
        ("tail_call", "out-of-bounds", "`to[10]`"),
        ("plugin", "out-of-bounds", "`to[4]`"),
        ("threads", "race", "`counter`"),
        ("child", "use-after-free", "a write of 4 bytes"),
        ("shared", "race", "nothing orders"),
        ("early_read", "race", "`second_part`"),
        ("other_signal", "race", "`second_part`"),
        ("queued_signal", "race", "`second_part`"),
        ("piped", "uninitialized", "decides a branch"),
        ("faults", "out-of-bounds", "`EFAULT`"),
        ("saved", "uninitialized", "`number[0]`"),
        ("contexts", "out-of-bounds", "`text[4]`"),
        ("moved", "uninitialized", "`bytes[5001]`"),
    ]);
    let findings = ["strings", "spawned"].map(|mode| modes.expect_at(mode, "strings", "uninitialized", "`text[5]`"));
    assert!(findings[0]["keys"][0].is_string() && findings[0]["keys"] == findings[1]["keys"], "{findings:#?}");
}

#[test]
#[ignore = "needs the cross GCC"]
fn leaks_overruns_of_variables_the_convention_and_client_requests_are_checked() {
    let modes = Modes::build(
        &["checked_memory.c", "checked_convention.S"],
        &[&format!("{GCC} -O1 -march=rv64gcv checked_memory.c checked_convention.S -o program")],
    );
    modes.expect(&[
        ("leak", "leak", "nothing points at 72 bytes in 3 blocks"),
        ("global", "out-of-bounds", "a write of 20 bytes reaches `table[8]`"),
        ("stack", "out-of-bounds", "a write of 28 bytes reaches `tile[6]`"),
        ("copy", "out-of-bounds", "a write of 13 bytes reaches `name[12]`"),
        ("saved_register", "abi", "`s2` changed"),
        ("saved_float", "abi", "`fs1` changed"),
        ("saved_vector", "abi", "`v24` changed"),
        ("stack_pointer", "abi", "`sp` 16 bytes lower"),
        ("configuration", "abi", "`vl` and `vtype`"),
        ("vector_register", "abi", "free to change"),
        ("system_call", "abi", "free to change"),
        ("early_frame", "uninitialized", "nothing had written"),
        ("runaway", "out-of-bounds", "past the end"),
        ("secret", "uninitialized", "marked as undefined"),
        ("pool", "use-after-free", "a write of 1 byte"),
        ("block", "out-of-bounds", "which has 24 bytes"),
    ]);
    let unnamed = modes.project.kscript("exec --checks ./program leak broken");
    assert_eq!(unnamed.code, 0, "leaks are sought only when named: {}", unnamed.stderr);
    let unsupported = modes.project.kscript("exec --checks ./program unsupported");
    assert_eq!(
        unsupported.stderr.matches("client request 0x1101 is not supported").count(),
        1,
        "{}",
        unsupported.stderr
    );
    assert_eq!(modes.project.kscript("exec ./program native").code, 0, "without the checks a request does nothing");
}

#[test]
#[ignore = "needs the cross GCC"]
fn the_shared_runtimes_synchronise_and_a_finding_names_its_test() {
    let command = "riscv64-linux-gnu-g++ -g -O1 -fopenmp checked_runtimes.cpp -o program";
    let modes = Modes::build(&["checked_runtimes.cpp"], &[command]);
    modes.expect(&[
        ("openmp", "race", "`sum`"),
        ("family", "bad-free", "`delete[]`"),
        ("inheriting", "race", "nothing orders"),
    ]);
    for (mode, test) in [("named", "Sizes/SuiteWithALongName.Sums/3"), ("printed", "Suite.Printed")] {
        assert_eq!(modes.expect_at(mode, mode, "out-of-bounds", "`text[4]`")["test"], test);
    }
}
