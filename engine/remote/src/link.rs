//! The connection to a stub: acknowledgements, retransmissions and time limits. It does not know what a request means.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};

use crate::error::{Error, Result};
use crate::packet::{self, Decoder, Received};

/// How long one wait for bytes lasts, and so how soon an interrupt is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// After this many damaged packets in one exchange, the connection counts as broken.
const MAX_FAILURES: u32 = 8;
/// How often TCP probes the other end. A running target sends nothing, so only a probe can tell that it has gone.
const KEEP_ALIVE: Duration = Duration::from_secs(2);
/// The most bytes of a packet that an error message quotes.
const MAX_QUOTED: usize = 60;

pub(crate) struct Link {
    stream: BufReader<TcpStream>,
    decoder: Decoder,
    /// The last packet that was sent, in case the stub asks for it again.
    last_sent: Vec<u8>,
    /// How many packets were damaged, in either direction, since the last request.
    failures: u32,
    uses_acks: bool,
    timeout: Duration,
    /// The error that closed the link. After it, an answer could belong to any request, so nothing more is sent.
    failure: Option<Error>,
}

impl Link {
    /// Connects to `HOST:PORT`. The `timeout` limits the wait for the connection, and later for each answer.
    pub fn connect(address: &str, timeout: Duration) -> Result<Self> {
        let stream = open(address, timeout).map_err(|cause| Error::Connect {
            address: address.to_owned(),
            cause: match cause.kind() {
                ErrorKind::InvalidInput => "write HOST:PORT".to_owned(),
                _ => cause.to_string(),
            },
        })?;
        Ok(Self {
            stream: BufReader::new(stream),
            decoder: Decoder::default(),
            last_sent: Vec::new(),
            failures: 0,
            uses_acks: true,
            timeout,
            failure: None,
        })
    }

    /// Stops acknowledging packets, once the stub has agreed to that.
    pub fn stop_acks(&mut self) {
        self.uses_acks = false;
    }

    /// Fails with the error that closed the link, if it is closed.
    pub fn check(&self) -> Result<()> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Closes the link, and returns the first error for which it was closed.
    pub fn close(&mut self, error: Error) -> Error {
        _ = self.stream.get_ref().shutdown(Shutdown::Both);
        self.failure.get_or_insert(error).clone()
    }

    /// Closes the link because the stub gave an answer that the request cannot have.
    pub fn reject(&mut self, request: &str, answer: &[u8]) -> Error {
        self.close(Error::Protocol(format!("it answered `{}` with `{}`", quote(request.as_bytes()), quote(answer))))
    }

    /// Closes the link and fails if the answer to `what`, which was sent at `sent`, is overdue.
    pub fn check_deadline(&mut self, sent: Instant, what: impl FnOnce() -> String) -> Result<()> {
        if sent.elapsed() < self.timeout {
            return Ok(());
        }
        Err(self.close(Error::Timeout { what: what(), seconds: self.timeout.as_secs_f64() }))
    }

    /// Writes bytes as they are, outside any packet.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.check()?;
        self.stream.get_mut().write_all(bytes).map_err(|cause| self.close(Error::Lost(cause.to_string())))
    }

    /// Sends a packet, and does not wait for its answer.
    pub fn send(&mut self, payload: &str) -> Result<()> {
        let packet = packet::frame(payload.as_bytes());
        self.write(&packet)?;
        self.last_sent = packet;
        self.failures = 0;
        Ok(())
    }

    /// Returns the next packet's payload, if one is complete within [`POLL_INTERVAL`].
    pub fn poll(&mut self) -> Result<Option<Vec<u8>>> {
        self.check()?;
        self.receive().map_err(|error| self.close(error))
    }

    /// Sends a request, and returns the next packet.
    pub fn ask(&mut self, request: &str) -> Result<Vec<u8>> {
        self.ask_until(request, |_| true)
    }

    /// Sends a request, and returns the first packet for which `is_answer` holds.
    pub fn ask_until(&mut self, request: &str, is_answer: impl Fn(&[u8]) -> bool) -> Result<Vec<u8>> {
        self.send(request)?;
        let sent = Instant::now();
        let name = request.split(':').next().unwrap_or(request);
        loop {
            self.check_deadline(sent, || format!("`{name}`"))?;
            if let Some(packet) = self.poll()?
                && is_answer(&packet)
            {
                return Ok(packet);
            }
        }
    }

    /// Asks for something that the stub may refuse or not know. `action` completes "the stub cannot ..." in the error.
    pub fn require(&mut self, request: &str, action: impl Fn() -> String) -> Result<Vec<u8>> {
        let answer = self.ask(request)?;
        if answer.is_empty() {
            return Err(Error::Unsupported(action()));
        }
        check_refusal(&answer, action)?;
        Ok(answer)
    }

    /// Asks for something whose answer is `OK`, with the errors of [`Self::require`].
    pub fn require_ok(&mut self, request: &str, action: impl Fn() -> String) -> Result<()> {
        let answer = self.require(request, action)?;
        if answer == b"OK" { Ok(()) } else { Err(self.reject(request, &answer)) }
    }

    fn receive(&mut self) -> Result<Option<Vec<u8>>> {
        match self.decode_available()? {
            Some(Received::Packet(payload)) => {
                if self.uses_acks {
                    // This may fail harmlessly: a stub may close as soon as it has said that the program is over.
                    _ = self.stream.get_mut().write_all(b"+");
                }
                return Ok(Some(packet::unescape(&packet::expand_runs(&payload)?)));
            }
            Some(Received::Damaged) => self.retry(b"-")?,
            Some(Received::Nack) if self.uses_acks => self.retry(&self.last_sent.clone())?,
            Some(Received::Nack | Received::Interrupt) | None => {}
        }
        Ok(None)
    }

    /// Waits briefly for bytes, and decodes them up to the end of the first thing that they complete.
    fn decode_available(&mut self) -> Result<Option<Received>> {
        let bytes = match self.stream.fill_buf() {
            Ok([]) => return Err(Error::Lost("it was closed".into())),
            Ok(bytes) => bytes,
            Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return Ok(None),
            Err(cause) => return Err(Error::Lost(cause.to_string())),
        };
        let mut received = None;
        let mut used = 0;
        while received.is_none() && used < bytes.len() {
            received = self.decoder.feed(bytes[used])?;
            used += 1;
        }
        self.stream.consume(used);
        Ok(received)
    }

    /// Counts a damaged packet, and writes `remedy`: either our packet again, or a request for the stub's.
    fn retry(&mut self, remedy: &[u8]) -> Result<()> {
        self.failures += 1;
        if self.failures == MAX_FAILURES || !self.uses_acks {
            return Err(Error::Protocol("packets keep arriving with wrong checksums".into()));
        }
        self.write(remedy)
    }
}

/// Fails if the answer is an error reply, `ENN` or `E.TEXT`. `action` completes "the target refused to ...".
pub(crate) fn check_refusal(answer: &[u8], action: impl Fn() -> String) -> Result<()> {
    match answer {
        [b'E', _, _] | [b'E', b'.', ..] => Err(Error::Refused { what: action(), answer: quote(answer) }),
        _ => Ok(()),
    }
}

/// Makes the start of a packet safe to print.
fn quote(packet: &[u8]) -> String {
    packet[..packet.len().min(MAX_QUOTED)].escape_ascii().to_string()
}

fn open(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    let stream = connect_to_any(address, timeout)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(POLL_INTERVAL))?;
    stream.set_write_timeout(Some(timeout))?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEP_ALIVE).with_interval(KEEP_ALIVE))?;
    Ok(stream)
}

/// Tries each address that the host's name resolves to. As in GDB, `:1234` means a port of this machine.
fn connect_to_any(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    let address = if address.starts_with(':') { format!("localhost{address}") } else { address.to_owned() };
    let mut last_error = ErrorKind::AddrNotAvailable.into();
    for candidate in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&candidate, timeout) {
            Ok(stream) => return Ok(stream),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{MockStub, TIMEOUT};

    #[test]
    fn a_packet_is_sent_again_when_the_stub_asks() {
        let mock = MockStub::start(&[("g", "-"), ("g", "00")]);
        assert_eq!(Link::connect(mock.address(), TIMEOUT).unwrap().ask("g").unwrap(), b"00");
        mock.finish();
    }

    #[test]
    fn a_refusal_leaves_the_link_open_and_nonsense_closes_it() {
        let mock = MockStub::start(&[("a", ""), ("b", "E0e"), ("c", "what")]);
        let mut link = Link::connect(mock.address(), TIMEOUT).unwrap();
        let mut ask = |request| link.require_ok(request, || "fly".into()).unwrap_err();
        assert!(matches!(ask("a"), Error::Unsupported(_)));
        assert!(matches!(ask("b"), Error::Refused { answer, .. } if answer == "E0e"));
        assert!(matches!(ask("c"), Error::Protocol(_)));
        assert!(ask("d").to_string().contains("answered `c` with `what`"));
        mock.finish();
    }

    #[test]
    fn a_silent_stub_times_out() {
        let mock = MockStub::start(&[]);
        let error = Link::connect(mock.address(), Duration::from_millis(200)).unwrap().ask("qA:b").unwrap_err();
        assert!(matches!(error, Error::Timeout { what, .. } if what == "`qA`"));
    }
}
