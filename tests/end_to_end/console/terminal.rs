//! A person at a real terminal, played by tmux.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::common::{output, root};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// A server of its own, with a home of its own for the history.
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

    fn types(&self, text: &str) {
        self.call(&["send-keys", "-l", "--", text]);
    }

    fn presses(&self, key: &str) {
        self.call(&["send-keys", key]);
    }

    fn waits(&self, flags: &[&str], wanted: impl Fn(&str) -> bool) -> String {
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

    /// Until the screen ends so.
    fn sees(&self, end: &str) -> String {
        self.waits(&[], |screen| screen.ends_with(end))
    }

    /// Types a line, and waits for an answer that ends so and for the next prompt.
    fn asks(&self, line: &str, answer: &str) {
        self.types(line);
        self.presses("Enter");
        self.sees(&format!("{answer}\n(kscript)"));
    }

    fn starts(&self, before: &str, arguments: &str) {
        self.types(&format!("clear; {before} '{}' {arguments}; echo left with $?", env!("CARGO_BIN_EXE_kscript")));
        self.presses("Enter");
        self.sees("(kscript)");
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
    tmux.starts("", "-i scripts/add.lua");
    tmux.asks("dbg:breakpoint('CopyOut') and dbg:resume().func", "KernelAdd::CopyOut");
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
        tmux.types(typed);
        tmux.presses("Tab");
        tmux.sees(&format!("(kscript) {completed}"));
        tmux.presses("C-u");
        tmux.sees("(kscript)");
    }
}

#[test]
#[ignore = "needs tmux"]
fn ctrl_c_stops_a_kernel_or_a_script_and_loses_nothing() {
    let tmux = Tmux::new();
    tmux.starts("", "debug tests/kernels/classes.elf --cores 2");
    tmux.asks("dbg:launch('spin').reason", "start");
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
        tmux.presses("C-l");
        tmux.waits(&[], |screen| screen == "(kscript)");
        tmux.types(line);
        tmux.presses("Enter");
        tmux.sees(sign);
        tmux.presses("C-c");
        tmux.waits(&[], |screen| screen.contains(answer) && screen.ends_with("(kscript)"));
        tmux.asks("p count + outer::count", "(int) 3");
    }
    tmux.asks("delete", "Deleted 1");
    tmux.asks("dbg:step_instruction() and dbg:time() > before", "true");
    // At the prompt it only drops the line.
    tmux.types("p oops");
    tmux.sees("p oops");
    tmux.presses("C-c");
    tmux.sees("(kscript)");
    tmux.presses("C-d");
    tmux.waits(&[], |screen| screen.contains("left with 0"));
}

#[test]
#[ignore = "needs tmux"]
fn input_spans_lines_is_coloured_and_comes_back_next_time() {
    let tmux = Tmux::new();
    tmux.starts("", "-i scripts/add.lua");
    tmux.types("for i = 1, 2 do");
    tmux.presses("Enter");
    tmux.waits(&["-e"], |screen| screen.contains("\x1b[35mfor") && screen.contains("\x1b[36m1"));
    tmux.asks("print(i * 7) end", "7\n14");
    tmux.asks("n", "KernelAdd op(x, y, z, blockLength);");
    tmux.asks("", "op.Process();");
    tmux.types("q");
    tmux.presses("Enter");
    tmux.waits(&[], |screen| screen.contains("left with 0"));

    tmux.starts("NO_COLOR=1", "");
    ["Up"; 3].into_iter().for_each(|key| tmux.presses(key));
    tmux.sees("print(i * 7) end");
    assert!(!tmux.call(&["capture-pane", "-p", "-e"]).contains('\x1b'));
    tmux.asks("", "7\n14");
}

#[test]
#[ignore = "needs tmux"]
fn the_dashboard_follows_the_terminal_and_goes_to_another() {
    let (tmux, other) = (Tmux::new(), Tmux::new());
    let has_colour = |tmux: &Tmux| tmux.waits(&["-e"], |_| true).contains("\x1b[36m");
    let foot = |width: usize| format!("{:─<width$}", "── lanes is ready to run ");
    tmux.starts("", "-i tests/fixtures/tools/lanes.lua");
    tmux.asks("dashboard", &foot(120));
    assert!(has_colour(&tmux));
    tmux.call(&["resize-window", "-x", "44", "-y", "50"]);
    tmux.asks("dashboard dma", &foot(44));

    let path = other.call(&["display-message", "-p", "#{pane_tty}"]);
    for line in [&format!("dashboard -output {}", path.trim()), "n", "n"] {
        tmux.types(line);
        tmux.presses("Enter");
    }
    let screen = other.waits(&[], |screen| screen.contains("lanes.c:18: core 0: stepped"));
    assert!(screen.starts_with(&format!("{:─<120}", "── source ")) && screen.contains("* range = "), "{screen}");

    other.starts("NO_COLOR=1", "-i tests/fixtures/tools/lanes.lua");
    other.asks("dashboard", &foot(120));
    assert!(!other.waits(&["-e"], |_| true).contains('\x1b'));
}
