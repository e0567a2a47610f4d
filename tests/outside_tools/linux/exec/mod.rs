//! Tests `kscript exec` beside QEMU 10, and `kscript report` on what it leaves.

mod cmake;
mod like_qemu;
mod results;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use crate::common::{output, root};

const SYSROOT: &str = "/usr/riscv64-linux-gnu";

fn fixture(name: &str) -> PathBuf {
    root().join("tests/fixtures/linux/exec").join(name)
}

/// Gives `FILE:LINE` for the line of a fixture that has a mark such as `@bug`.
fn marked(name: &str, mark: &str) -> String {
    let index = fs::read_to_string(fixture(name)).unwrap().lines().position(|line| line.ends_with(mark)).unwrap();
    format!("{}:{}", name.rsplit('/').next().unwrap(), index + 1)
}

/// Makes a file that the tests share, and gives its path. Another process sees either all of it or none.
fn make_shared(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    make(&scratch.path().join(name));
    fs::rename(scratch.path().join(name), &path).unwrap();
    path
}

/// This is `probe.c`, linked dynamically.
static PROBE: LazyLock<PathBuf> = LazyLock::new(|| {
    make_shared("exec-probe", |path| {
        let mut gcc = Command::new("riscv64-linux-gnu-gcc");
        output(gcc.args(["-g", "-w", "-march=rv64gcv", "-o"]).arg(path).arg(fixture("probe.c")));
    })
});

/// Makes a link to kscript in a folder.
fn link(folder: &Path, name: &str) -> PathBuf {
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kscript"), folder.join(name)).unwrap();
    folder.join(name)
}

/// Starts a command, and returns once its program has printed its first line.
fn start_until_ready(command: &mut Command) -> (Child, BufReader<ChildStdout>) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    assert!(stdout.read_line(&mut String::new()).unwrap() > 0, "{:?}", child.wait_with_output());
    (child, stdout)
}

fn send(child: &Child, signal: i32) {
    use rustix::process::{Pid, Signal, kill_process};
    kill_process(Pid::from_child(child), Signal::from_named_raw(signal).unwrap()).unwrap();
}
