//! The connection to one client: its packets, acknowledgements and interrupts. It does not know what a packet means.
//!
//! A second thread reads the socket, so that a client can interrupt a run that keeps the main thread busy.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use kscript_remote::packet::{self, Decoder, Received};

/// A client is dropped when more than this many of its packets wait. A working client sends one request at a time.
const MAX_WAITING: usize = 256;
/// A client is dropped when it has read nothing that was sent to it for this long.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Connection {
    stream: TcpStream,
    inbox: Receiver<Received>,
    reader: Option<JoinHandle<()>>,
    interrupt: Arc<AtomicBool>,
    /// The last packet that was sent, in case the client asks for it again.
    last_sent: Vec<u8>,
    uses_acks: bool,
}

impl Connection {
    /// Starts to read from a client. `interrupt` is set when the client sends Ctrl-C or goes away.
    pub fn new(stream: TcpStream, interrupt: Arc<AtomicBool>) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(WRITE_TIMEOUT))?;
        let (sender, inbox) = crossbeam_channel::bounded(MAX_WAITING);
        let incoming = stream.try_clone()?;
        let flag = interrupt.clone();
        let reader = std::thread::Builder::new().spawn(move || read_packets(incoming, sender, &flag))?;
        Ok(Self { stream, inbox, reader: Some(reader), interrupt, last_sent: Vec::new(), uses_acks: true })
    }

    /// Stops acknowledging packets, as the client has asked.
    pub fn stop_acks(&mut self) {
        self.uses_acks = false;
    }

    /// Waits for the next intact packet, and returns its payload. It fails once the client has gone.
    pub fn receive(&mut self) -> io::Result<Vec<u8>> {
        loop {
            match self.inbox.recv().map_err(io::Error::other)? {
                Received::Packet(payload) => {
                    if self.uses_acks {
                        self.stream.write_all(b"+")?;
                    }
                    return Ok(packet::unescape(&payload));
                }
                Received::Damaged if self.uses_acks => self.stream.write_all(b"-")?,
                Received::Damaged => return Err(io::ErrorKind::InvalidData.into()),
                Received::Nack if self.uses_acks => self.stream.write_all(&self.last_sent)?,
                Received::Nack | Received::Interrupt => {}
            }
        }
    }

    pub fn send(&mut self, payload: impl AsRef<[u8]>) -> io::Result<()> {
        self.last_sent = packet::frame(payload.as_ref());
        self.stream.write_all(&self.last_sent)
    }

    /// Sends text for the client to show. It may be sent only while the client waits for a stop or a `monitor` command.
    pub fn print(&mut self, text: &str) -> io::Result<()> {
        for line in text.split_inclusive('\n') {
            self.send(format!("O{}", hex::encode(line)))?;
        }
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        _ = self.stream.shutdown(Shutdown::Both);
        if let Some(reader) = self.reader.take() {
            _ = reader.join();
        }
        self.interrupt.store(false, Ordering::Relaxed);
    }
}

/// Passes on what the client sends, until it goes away or breaks a limit.
fn read_packets(stream: TcpStream, inbox: Sender<Received>, interrupt: &AtomicBool) {
    let mut decoder = Decoder::default();
    for byte in BufReader::new(stream).bytes().map_while(Result::ok) {
        let received = match decoder.feed(byte) {
            Ok(Some(received)) => received,
            Ok(None) => continue,
            Err(_) => break,
        };
        match received {
            Received::Interrupt => interrupt.store(true, Ordering::Relaxed),
            // An interrupt that came too late for one run must not stop the next.
            Received::Packet(_) => interrupt.store(false, Ordering::Relaxed),
            Received::Damaged | Received::Nack => {}
        }
        if inbox.try_send(received).is_err() {
            break;
        }
    }
    // A run whose client has gone stops, and waits for the next client.
    interrupt.store(true, Ordering::Relaxed);
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    /// Connects a client that sends `input` and then closes its half of the connection.
    fn connect(input: &[u8], interrupt: &Arc<AtomicBool>) -> (Connection, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        client.write_all(input).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        (Connection::new(listener.accept().unwrap().0, interrupt.clone()).unwrap(), client)
    }

    #[test]
    fn damage_in_either_direction_is_mended_by_sending_again() {
        let (mut connection, client) = connect(b"$g#00$g#67-$?#3f", &Arc::default());
        assert_eq!(connection.receive().unwrap(), b"g");
        connection.send("OK").unwrap();
        assert_eq!(connection.receive().unwrap(), b"?");
        drop(connection);
        assert_eq!(io::read_to_string(client).unwrap(), "-+$OK#9a$OK#9a+");
    }

    #[test]
    fn a_client_that_leaves_interrupts_only_its_own_run() {
        let interrupt = Arc::default();
        let (mut connection, _client) = connect(b"", &interrupt);
        assert!(connection.receive().is_err());
        assert!(interrupt.load(Ordering::Relaxed));
        drop(connection);
        assert!(!interrupt.load(Ordering::Relaxed));
    }
}
