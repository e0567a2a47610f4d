//! The connection to a stub: acknowledgements, second tries and time limits.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};

use crate::packet::{self, Decoder, Received};
use crate::{Error, Result};

/// How long one wait for bytes lasts, and so how soon an interrupt is noticed.
const TICK: Duration = Duration::from_millis(20);
/// A packet is sent, or asked for, this often before the line counts as broken.
const TRIES: u32 = 8;
/// A running target says nothing, so only the network can tell that it has gone. It is asked this often.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

pub(crate) struct Link {
    stream: BufReader<TcpStream>,
    decoder: Decoder,
    sent: Vec<u8>,
    failures: u32,
    pub acknowledges: bool,
    pub timeout: Duration,
    /// After this, an answer could belong to any question, so nothing more is asked.
    broken: Option<Error>,
}

fn open(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    let mut stream = Err(ErrorKind::AddrNotAvailable.into());
    // `:1234` is this machine, as in GDB.
    for address in format!("{}{address}", if address.starts_with(':') { "localhost" } else { "" }).to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let stream = stream?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TICK))?;
    stream.set_write_timeout(Some(timeout))?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEP_ALIVE).with_interval(KEEP_ALIVE))?;
    Ok(stream)
}

impl Link {
    pub fn connect(address: &str, timeout: Duration) -> Result<Self> {
        let stream = open(address, timeout).map_err(|cause| Error::Connect {
            address: address.to_owned(),
            cause: if cause.kind() == ErrorKind::InvalidInput {
                "write HOST:PORT".to_owned()
            } else {
                cause.to_string()
            },
        })?;
        let (stream, decoder) = (BufReader::new(stream), Decoder::default());
        Ok(Self { stream, decoder, sent: Vec::new(), failures: 0, acknowledges: true, timeout, broken: None })
    }

    pub fn fail(&mut self, error: Error) -> Error {
        _ = self.stream.get_ref().shutdown(std::net::Shutdown::Both);
        self.broken.get_or_insert(error).clone()
    }

    pub fn check(&self) -> Result<()> {
        self.broken.clone().map_or(Ok(()), Err)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.check()?;
        self.stream.get_mut().write_all(bytes).map_err(|cause| self.fail(Error::Lost(cause.to_string())))
    }

    pub fn send(&mut self, payload: &str) -> Result<()> {
        let sent = packet::frame(payload.as_bytes());
        self.write(&sent).map(|()| (self.sent, self.failures) = (sent, 0))
    }

    fn try_again(&mut self, with: Vec<u8>) -> Result<()> {
        self.failures += 1;
        if self.failures == TRIES || !self.acknowledges {
            return Err(Error::Protocol("its packets, or ours, arrive with wrong checksums".into()));
        }
        self.write(&with)
    }

    fn read(&mut self) -> Result<Option<Vec<u8>>> {
        let bytes = match self.stream.fill_buf() {
            Ok([]) => return Err(Error::Lost("it was closed".into())),
            Ok(bytes) => bytes,
            Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return Ok(None),
            Err(cause) => return Err(Error::Lost(cause.to_string())),
        };
        let mut rest = bytes.iter();
        let received = rest.find_map(|&byte| self.decoder.feed(byte).transpose()).transpose()?;
        let used = bytes.len() - rest.len();
        self.stream.consume(used);
        match received {
            Some(Received::Packet(packet)) => {
                // A stub may close as soon as it has said that the program is over.
                self.acknowledges.then(|| self.stream.get_mut().write_all(b"+"));
                return Ok(Some(packet::unescape(&packet::expand(&packet)?)));
            }
            Some(Received::Damaged) => self.try_again(b"-".into())?,
            Some(Received::Again) if self.acknowledges => self.try_again(self.sent.clone())?,
            _ => {}
        }
        Ok(None)
    }

    /// The next packet, if one comes soon.
    pub fn poll(&mut self) -> Result<Option<Vec<u8>>> {
        self.check()?;
        self.read().map_err(|error| self.fail(error))
    }

    pub fn timed_out(&mut self, what: String) -> Error {
        self.fail(Error::Timeout { what, seconds: self.timeout.as_secs_f64() })
    }

    /// Gives the first packet that `is_answer`.
    pub fn ask_for(&mut self, request: &str, is_answer: impl Fn(&[u8]) -> bool) -> Result<Vec<u8>> {
        let start = self.send(request).map(|()| Instant::now())?;
        while start.elapsed() < self.timeout {
            if let Some(answer) = self.poll()?.filter(|packet| is_answer(packet)) {
                return Ok(answer);
            }
        }
        Err(self.timed_out(format!("`{}`", request.split(':').next().unwrap_or(request))))
    }
}
