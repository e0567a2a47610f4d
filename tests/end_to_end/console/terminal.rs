//! Tests of the console in a real terminal, where tmux plays the person who types.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::common::{output, root};

/// A time limit that only a hang reaches.
const PATIENCE: Duration = Duration::from_secs(60);

/// A private tmux server. Its folder also holds the console's history and configuration.
struct Tmux(tempfile::TempDir);

impl Tmux {
    fn new() -> Self {
        let tmux = Self(tempfile::tempdir().unwrap());
        let state = format!("XDG_STATE_HOME={}", tmux.0.path().display());
        let folder = root().to_str().unwrap();
        let config = state.replace("STATE", "CONFIG");
        tmux.call(&["new-session", "-d", "-x", "120", "-y", "50", "-c", folder, "-e", &state, "-e", &config, "sh"]);
        tmux
    }

    fn call(&self, words: &[&str]) -> String {
        output(
            Command::new("tmux")
                .args(["-u", "-f", "/dev/null", "-S"])
                .arg(self.0.path().join("socket"))
                .args(words)
                .env_remove("NO_COLOR"),
        )
    }

    fn type_text(&self, text: &str) {
        self.call(&["send-keys", "-l", "--", text]);
    }

    fn press(&self, key: &str) {
        self.call(&["send-keys", key]);
    }

    /// Waits until the screen is `wanted`, and returns it. With the flag `-e`, the screen includes its colour codes.
    fn wait_until(&self, flags: &[&str], wanted: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        loop {
            let screen = self.call(&[&["capture-pane", "-p"], flags].concat()).trim_end().to_owned();
            if wanted(&screen) {
                return screen;
            }
            assert!(start.elapsed() < PATIENCE, "the screen stays at:\n{screen}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Waits until the screen ends with `end`, and returns the screen.
    fn wait_for_end(&self, end: &str) -> String {
        self.wait_until(&[], |screen| screen.ends_with(end))
    }

    /// Types a line, and waits for output that ends with `answer` and then for the next prompt.
    fn ask(&self, line: &str, answer: &str) {
        self.type_text(line);
        self.press("Enter");
        self.wait_for_end(&format!("{answer}\n(kscript)"));
    }

    fn start_kscript(&self, before: &str, arguments: &str) {
        self.type_text(&format!("clear; {before} '{}' {arguments}; echo left with $?", env!("CARGO_BIN_EXE_kscript")));
        self.press("Enter");
        self.wait_for_end("(kscript)");
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        _ = Command::new("tmux").arg("-S").arg(self.0.path().join("socket")).arg("kill-server").output();
    }
}

#[test]
#[ignore = "needs tmux"]
fn tab_completes_commands_places_variables_the_api_and_paths() {
    let tmux = Tmux::new();
    tmux.start_kscript("", "-i scripts/add.lua");
    tmux.ask("dbg:breakpoint('CopyOut') and dbg:resume().func", "KernelAdd::CopyOut");
    for (typed, completed) in [
        ("disass", "disassemble"),
        ("b add_custom.c", "b add_custom.cpp:"),
        ("b KernelAdd::Pro", "b KernelAdd::Process"),
        ("b CopyIn if prog", "b CopyIn if progress"),
        ("p 1 + tileC", "p 1 + tileCount"),
        ("p this->zG", "p this->zGm"),
        ("p $vty", "p $vtype"),
        ("info reg", "info registers"),
        ("dbg:backt", "dbg:backtrace"),
        ("t = ks.tens", "t = ks.tensor"),
        ("dbg:evaluate(\"xTi", "dbg:evaluate(\"xTiles"),
        ("ks.load(\"scripts/kernels/add_custom.e", "ks.load(\"scripts/kernels/add_custom.elf"),
    ] {
        tmux.type_text(typed);
        tmux.press("Tab");
        tmux.wait_for_end(&format!("(kscript) {completed}"));
        tmux.press("C-u");
        tmux.wait_for_end("(kscript)");
    }
}

#[test]
#[ignore = "needs tmux"]
fn lines_that_are_typed_ahead_of_the_prompt_all_run() {
    let tmux = Tmux::new();
    tmux.start_kscript("", "-i tests/fixtures/tools/lanes.lua");
    tmux.call(&["send-keys", "11*11", "Enter", "22*22", "Enter", "33*33", "Enter"]);
    let screen = tmux.wait_for_end("1089\n(kscript)");
    assert!(screen.contains("\n121\n") && screen.contains("\n484\n"), "{screen}");
}

#[test]
#[ignore = "needs tmux"]
fn ctrl_c_stops_a_kernel_or_a_script_and_loses_nothing() {
    let tmux = Tmux::new();
    tmux.start_kscript("", "debug tests/fixtures/kernels/source/classes.elf --cores 2");
    tmux.ask("dbg:launch('spin').reason", "start");
    for (line, sign, answer) in [
        ("c", "spinning \\u{1b}[2J", "stopped: interrupted"),
        ("print('a' .. 1) while true do pcall(function() while true do end end) end", "a1", "error: interrupted"),
        ("print('b' .. 2) coroutine.wrap(function() while true do end end)()", "b2", "error: interrupted"),
        ("print('e' .. 5) while true do ks.tensor('f32', 4000000, 1) end", "e5", "error: interrupted"),
        ("print('c' .. 3) while true do dbg:resume() end", "c3", "error: interrupted"),
        (
            "before = dbg:time() print('d' .. 4) dbg:watch('sink', function() while true do end end) dbg:resume()",
            "d4",
            "error: interrupted",
        ),
    ] {
        tmux.press("C-l");
        tmux.wait_until(&[], |screen| screen == "(kscript)");
        tmux.type_text(line);
        tmux.press("Enter");
        tmux.wait_for_end(sign);
        tmux.press("C-c");
        tmux.wait_until(&[], |screen| screen.contains(answer) && screen.ends_with("(kscript)"));
        tmux.ask("p count + outer::count", "(int) 3");
    }
    tmux.ask("delete", "Deleted 1");
    tmux.ask("dbg:step_instruction() and dbg:time() > before", "true");
    // At the prompt it only drops the line.
    tmux.type_text("p oops");
    tmux.wait_for_end("p oops");
    tmux.press("C-c");
    tmux.wait_for_end("(kscript)");
    tmux.press("C-d");
    tmux.wait_until(&[], |screen| screen.contains("left with 0"));
}

#[test]
#[ignore = "needs tmux"]
fn input_spans_lines_is_coloured_and_comes_back_next_time() {
    let tmux = Tmux::new();
    tmux.start_kscript("", "-i scripts/add.lua");
    tmux.type_text("for i = 1, 2 do");
    tmux.press("Enter");
    tmux.wait_until(&["-e"], |screen| screen.contains("\x1b[35mfor") && screen.contains("\x1b[36m1"));
    tmux.ask("print(i * 7) end", "7\n14");
    tmux.ask("n", "KernelAdd op(x, y, z, blockLength);");
    tmux.ask("", "op.Process();");
    tmux.type_text("q");
    tmux.press("Enter");
    tmux.wait_until(&[], |screen| screen.contains("left with 0"));

    tmux.start_kscript("NO_COLOR=1", "");
    for key in ["Up"; 3] {
        tmux.press(key);
    }
    tmux.wait_for_end("print(i * 7) end");
    assert!(!tmux.call(&["capture-pane", "-p", "-e"]).contains('\x1b'));
    tmux.ask("", "7\n14");
}

#[test]
#[ignore = "needs tmux"]
fn the_dashboard_follows_the_terminal_and_goes_to_another() {
    let tmux = Tmux::new();
    let other = Tmux::new();
    let has_colour = |tmux: &Tmux| tmux.wait_until(&["-e"], |_| true).contains("\x1b[36m");
    let foot = |width: usize| format!("{:─<width$}", "── lanes is ready to run ");
    tmux.start_kscript("", "-i tests/fixtures/tools/lanes.lua");
    tmux.ask("dashboard", &foot(120));
    assert!(has_colour(&tmux));
    tmux.call(&["resize-window", "-x", "44", "-y", "50"]);
    tmux.ask("dashboard dma", &foot(44));

    let path = other.call(&["display-message", "-p", "#{pane_tty}"]);
    for line in [&format!("dashboard -output {}", path.trim()), "n", "n"] {
        tmux.type_text(line);
        tmux.press("Enter");
    }
    let screen = other.wait_until(&[], |screen| screen.contains("lanes.c:18: core 0: stepped"));
    assert!(screen.starts_with(&format!("{:─<120}", "── source ")) && screen.contains("* range = "), "{screen}");

    other.start_kscript("NO_COLOR=1", "-i tests/fixtures/tools/lanes.lua");
    other.ask("dashboard", &foot(120));
    assert!(!other.wait_until(&["-e"], |_| true).contains('\x1b'));
}
