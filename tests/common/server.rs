//! Processes that listen on loopback for as long as a test needs them.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::kscript;

/// A time limit that only a hang reaches.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Server {
    pub child: Child,
    pub address: String,
}

impl Server {
    /// Starts `kscript gdbserver` on a free port, and waits until it listens.
    pub fn kscript(arguments: &[&str]) -> Self {
        let mut command = kscript();
        command.args(["gdbserver", "--listen", "0"]).args(arguments).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let address =
            lines.find_map(|line| Some(line.strip_prefix("Listening on ")?.to_owned())).expect("the server has ended");
        Self { child, address }
    }

    /// Starts another program's server, and waits until it listens. `{port}` in its command stands for a free port.
    ///
    /// A trial connection would count as the server's one client, so this watches the host's table of sockets instead.
    pub fn other(words: &[&str]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new(words[0]);
        command
            .args(words[1..].iter().map(|word| word.replace("{port}", &port.to_string())))
            .current_dir(super::root());
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let server = Self { child, address: format!("127.0.0.1:{port}") };
        let start = Instant::now();
        while !std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&format!(":{port:04X} 00000000:0000 0A")) {
            assert!(start.elapsed() < PATIENCE, "{words:?} does not listen");
            std::thread::sleep(Duration::from_millis(10));
        }
        server
    }

    /// Waits for the server to end by itself, and returns its exit code.
    pub fn exit_code(mut self) -> i32 {
        let mut said = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        assert!(!said.contains("panicked"), "{said}");
        self.child.wait().unwrap().code().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
