//! One client's packets. A thread reads them, so that a run can be interrupted.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use kscript_remote::packet::{self, Decoder, Received};

/// A client has one question open at a time, so one that has sent more than this is dropped.
const MAX_WAITING: usize = 256;
/// And so is one that reads nothing for this long.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Connection {
    stream: TcpStream,
    inbox: Receiver<Received>,
    reader: Option<JoinHandle<()>>,
    interrupt: Arc<AtomicBool>,
    sent: Vec<u8>,
    pub acknowledges: bool,
}

fn read(stream: TcpStream, inbox: Sender<Received>, interrupt: &AtomicBool) {
    let mut decoder = Decoder::default();
    let all = BufReader::new(stream).bytes().map_while(|byte| decoder.feed(byte.ok()?).ok()).flatten();
    for received in all {
        match received {
            Received::Interrupt => interrupt.store(true, Ordering::Relaxed),
            Received::Packet(_) => interrupt.store(false, Ordering::Relaxed),
            _ => {}
        }
        if inbox.try_send(received).is_err() {
            break;
        }
    }
    // A run whose client has gone waits for the next.
    interrupt.store(true, Ordering::Relaxed);
}

impl Connection {
    pub fn new(stream: TcpStream, interrupt: Arc<AtomicBool>) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let ((sender, inbox), incoming, flag) =
            (crossbeam_channel::bounded(MAX_WAITING), stream.try_clone()?, interrupt.clone());
        let reader = Some(std::thread::Builder::new().spawn(move || read(incoming, sender, &flag))?);
        Ok(Self { stream, inbox, reader, interrupt, sent: Vec::new(), acknowledges: true })
    }

    pub fn receive(&mut self) -> io::Result<Vec<u8>> {
        loop {
            match self.inbox.recv().map_err(io::Error::other)? {
                Received::Packet(packet) => {
                    self.acknowledges.then(|| self.stream.write_all(b"+")).transpose()?;
                    return Ok(packet::unescape(&packet));
                }
                Received::Damaged if self.acknowledges => self.stream.write_all(b"-")?,
                Received::Damaged => return Err(io::ErrorKind::InvalidData.into()),
                Received::Again if self.acknowledges => self.stream.write_all(&self.sent)?,
                Received::Again | Received::Interrupt => {}
            }
        }
    }

    pub fn send(&mut self, payload: &[u8]) -> io::Result<()> {
        self.sent = packet::frame(payload);
        self.stream.write_all(&self.sent)
    }

    /// For the client to show, while it waits for a stop or a command's end.
    pub fn print(&mut self, text: &str) -> io::Result<()> {
        text.split_inclusive('\n').try_for_each(|line| self.send(format!("O{}", hex::encode(line)).as_bytes()))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        _ = self.stream.shutdown(Shutdown::Both);
        _ = self.reader.take().map(JoinHandle::join);
        self.interrupt.store(false, Ordering::Relaxed);
    }
}
