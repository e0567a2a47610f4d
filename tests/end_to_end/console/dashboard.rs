//! Tests of the console's dashboard, with input from a pipe.

use std::fs;

use super::converse;
use crate::common::kscript;

const ALL: &str =
    "source assembly stack variables registers vectors threads memory expressions breakpoints dma findings history";

/// Types `input` into a console that has this start-up file, and returns its exit code and what it printed.
fn console(start_up: &[u8], input: &str) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("kscript")).unwrap();
    fs::write(folder.path().join("kscript/startup"), start_up).unwrap();
    let (code, printed) = converse(
        kscript().env("XDG_CONFIG_HOME", folder.path()).args(["-i", "tests/fixtures/tools/lanes.lua", "1"]),
        input.as_bytes(),
    );
    (code, printed.replace(folder.path().to_str().unwrap(), "CONFIG"))
}

#[test]
fn every_module_fits_a_wide_and_a_narrow_terminal() {
    for width in [120, 40] {
        let input = format!(
            "dashboard -enabled off\ndashboard -layout {ALL}\ndashboard -style width {width}\ndashboard memory watch tile 8 f32\n\
             dashboard memory watch &finished 4\ndashboard expressions watch tile[1] + 1\ndashboard expressions watch missing\n\
             b scale core 1\nc 2\np factor\nn\nn\ndashboard -enabled on\nn\n"
        );
        let (code, printed) = console(b"", &input);
        let last = &printed[printed.rfind("── source").unwrap()..];
        assert!(code == 0 && last.lines().all(|line| line.chars().count() <= width), "{printed}");
        insta::assert_snapshot!(format!("width_{width}"), last);
    }
}

#[test]
fn it_is_drawn_once_for_each_move_and_not_for_a_look() {
    let drawings = |input: &str| console(b"dashboard -layout stack", input).1.matches("── stack").count();
    assert_eq!(drawings("p 1\nbt\n"), 1);
    assert_eq!(drawings("n 3\ndbg:next()\ncore 2\ncore 2\nrn\n"), 5);
    assert_eq!(drawings("dashboard -enabled off\nn\ndashboard source\nn\n"), 1);
}

#[test]
fn a_saved_configuration_starts_the_next_console() {
    let input = "dashboard -layout vectors !stack source\ndashboard source -style height 35\ndashboard vectors -style list v8 v9\n\
        dashboard expressions watch x[1] * 2\ndashboard -style colour off\ndashboard -enabled off\ndashboard -configuration\n";
    let printed = console(b"", input).1;
    let saved = &printed[printed.find("dashboard -style").unwrap()..];
    insta::assert_snapshot!(saved);
    let on_windows = format!("\u{feff}# mine\r\n{}", saved.replace('\n', "\r\n"));
    assert_eq!(console(on_windows.as_bytes(), "dashboard -configuration\n"), (0, saved.to_owned()));
}

#[test]
fn a_users_module_is_marked_and_tamed_and_a_mistake_names_its_line() {
    let start_up = "local board = require('kscript.dashboard')\nboard.module('mine', function(dbg, view)\n  \
        return { 'line ' .. dbg:frame().line, 'same', '\\27[2J\\xff' .. ('漢'):rep(40), { 'core ', view.mark('core', tostring(dbg:focus())) } }\nend)\n\
        board.module('broken', function() error('oops', 0) end)\ndashboard nothing\ndashboard -layout mine broken\ndashboard -style width 30\n";
    insta::assert_snapshot!(
        console(start_up.as_bytes(), "n\ndashboard source -style height tall\ndashboard -output missing/file\n").1
    );
}

#[test]
fn saving_keeps_the_rest_of_a_file_and_a_watch_may_not_assign() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "dashboard -layout dma\r\nmine = 1").unwrap();
    let watches = ["finished = 1", "finished++", "finished <<= 1", "finished <= '='"]
        .map(|text| format!("dashboard expressions watch {text}\n"));
    let printed = console(b"", &format!("{}dashboard -configuration {}\n", watches.concat(), file.path().display())).1;
    let saved = fs::read_to_string(file).unwrap();
    assert_eq!((printed.matches("assigns").count(), saved.matches("watch").count()), (3, 1));
    assert!(saved.starts_with("mine = 1\ndashboard -style") && saved.matches("-layout").count() == 1, "{saved}");
}

#[test]
fn the_stack_follows_the_frame() {
    let printed = console(b"dashboard -layout stack\ndashboard stack -style height 1", "b scale\nc\nup\n").1;
    assert!(printed.rsplit("── stack").next().unwrap().contains("-> #1 lanes("), "{printed}");
}

#[test]
fn the_books_module_works() {
    let (code, printed) = console(include_bytes!("../../../book/examples/console/startup"), "b scale core 1\nc\n");
    assert!(code == 0 && printed.contains("* core 0 waits for barrier"), "{printed}");
}

#[test]
fn a_module_goes_to_a_file_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("two words");
    let (code, printed) = console(
        format!("dashboard -layout source stack\ndashboard stack -output {}", file.display()).as_bytes(),
        "n\nn\n",
    );
    assert!(code == 0 && printed.contains("── source") && !printed.contains("── stack"), "{printed}");
    let drawn = fs::read_to_string(file).unwrap();
    assert!(
        drawn.matches("── stack").count() == 1 && drawn.contains("lanes.c:18") && !drawn.contains('\x1b'),
        "{drawn}"
    );
}
