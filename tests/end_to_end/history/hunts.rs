//! The hunts find what the comments in `wrong.c` say is there.

use serde_json::Value;

use crate::common::{kscript, output, root};

/// The loop variables that clang's debug information gets wrong at -O2: each one's kernel, name and reported value.
const OPTIMISED: [(&str, &str, &str); 2] = [
    // This variable's register is advanced just before the store.
    ("missing_wait", "done", "8"),
    // The vectorised loop keeps this variable nowhere.
    ("between_cores", "i", "null"),
];

fn hunt(name: &str, build: &str, kernel: &str) -> Value {
    serde_json::from_str(&output(kscript().args(["tests/fixtures/history/wrong.lua", name, build, kernel]))).unwrap()
}

/// Lists each kernel of `wrong.c`, with the number of its marked line and the words of the mark.
///
/// The words are the core, the kind of pattern or `-`, and then `NAME=VALUE` for each loop variable.
fn marks() -> Vec<(String, usize, Vec<String>)> {
    let source = std::fs::read_to_string(root().join("tests/fixtures/kernels/history/wrong.c")).unwrap();
    let kernels = source.lines().filter_map(|line| Some(line.strip_prefix("KERNEL(")?.split_once(')')?.0.to_owned()));
    let marks = source.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once("  //! ")?.1)));
    kernels
        .zip(marks)
        .map(|(kernel, (line, mark))| (kernel, line, mark.split(' ').map(str::to_owned).collect()))
        .collect()
}

#[test]
fn a_wrong_output_is_traced_to_its_line_core_and_loop_variables() {
    let mut reports = String::new();
    assert_eq!(marks().len(), 10);
    for ((kernel, line, words), build) in marks().iter().flat_map(|mark| [(mark, "wrong"), (mark, "wrong_optimised")]) {
        let found = hunt("wrong_output", build, kernel);
        let at = &found["at"];
        let text = found["text"].as_str().unwrap();
        reports += &format!("{kernel} in {build}\n{text}\n\n");
        assert_eq!((&at["line"], at["core"].to_string()), (&Value::from(*line), words[0].clone()), "{text}");
        let kinds: Vec<_> = found["patterns"].as_array().unwrap().iter().map(|pattern| &pattern["kind"]).collect();
        assert!(if words[1] == "-" { kinds.is_empty() } else { kinds.iter().any(|&kind| *kind == words[1]) }, "{text}");
        for (name, value) in words[2..].iter().filter_map(|word| word.split_once('=')) {
            let known = OPTIMISED.iter().find(|known| (known.0, known.1, build) == (kernel, name, "wrong_optimised"));
            assert_eq!(
                at["locals"][name].to_string(),
                known.map_or(value, |known| known.2),
                "{name} in {build}: {text}"
            );
        }
    }
    insta::assert_snapshot!(reports);
}

#[test]
fn no_hunt_finds_fault_with_a_fixed_kernel() {
    for (kernel, ..) in marks() {
        for name in ["wrong_output", "regression", "flaky"] {
            let found = hunt(name, "wrong_fixed", &kernel);
            assert_eq!(found["ok"], true, "{name} in {kernel}: {}", found["text"]);
        }
    }
}

#[test]
fn a_regression_is_found_at_its_first_store_whatever_the_optimisation() {
    for (kernel, line, _) in
        marks().into_iter().filter(|(kernel, ..)| !["never_written", "short_loop"].contains(&&**kernel))
    {
        let found = hunt("regression", "wrong", &kernel);
        assert_eq!(found["at"]["line"], line, "{kernel}: {}", found["text"].as_str().unwrap());
    }
    insta::assert_snapshot!(hunt("regression", "wrong", "never_written")["text"].as_str().unwrap());
}

#[test]
fn a_flaky_kernel_is_caught_at_the_write_that_parts_from_a_good_run() {
    for kernel in ["lost_update", "missing_wait"] {
        insta::assert_snapshot!(kernel, hunt("flaky", "wrong", kernel)["text"].as_str().unwrap());
    }
    assert_eq!(hunt("flaky", "wrong_fixed", "lost_update")["ok"], true);
}

#[test]
fn optimisers_queues_earlier_launches_and_failed_runs_mislead_no_hunt() {
    insta::assert_snapshot!(output(kscript().arg("tests/fixtures/history/reports.lua")));
}
