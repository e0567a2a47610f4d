//! A scripted stub on loopback, for this crate's tests.

use std::io::{BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;
use std::time::Duration;

use crate::packet::{Decoder, Received, frame};

/// A time limit that only a hang reaches.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct MockStub {
    address: String,
    thread: JoinHandle<()>,
}

impl MockStub {
    /// Starts a stub that expects these requests in order, and gives each its answer. The answer `-` is sent bare.
    pub fn start(script: &[(&'static str, &'static str)]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let script = script.to_vec();
        let thread = std::thread::spawn(move || {
            let (stream, _) = listener.accept().unwrap();
            let mut decoder = Decoder::default();
            let bytes = BufReader::new(&stream).bytes().map_while(Result::ok);
            let mut requests = bytes.filter_map(|byte| decoder.feed(byte).unwrap());
            for (request, answer) in script {
                let Some(Received::Packet(received)) = requests.next() else { panic!("`{request}` was not sent") };
                assert_eq!(String::from_utf8_lossy(&received), request);
                let bytes = if answer == "-" { answer.into() } else { frame(answer.as_bytes()) };
                (&stream).write_all(&bytes).unwrap();
            }
            // The connection stays open until the client closes it.
            requests.for_each(drop);
        });
        Self { address, thread }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Waits for the client to close, and fails unless it kept to the script.
    pub fn finish(self) {
        self.thread.join().unwrap();
    }
}
