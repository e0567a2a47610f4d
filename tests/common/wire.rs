//! The GDB remote protocol's packets, written from GDB's manual so that they share no mistake with kscript's own code.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;

use super::server::PATIENCE;

pub struct Wire(BufReader<TcpStream>);

/// Makes a whole packet of a payload, which is not escaped.
pub fn framed(payload: &str) -> String {
    format!("${payload}#{:02x}", payload.bytes().map(u32::from).sum::<u32>() % 256)
}

impl Wire {
    pub fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn to(address: &str) -> Self {
        Self::new(TcpStream::connect(address).unwrap())
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        _ = self.0.get_mut().write_all(bytes.as_ref());
    }

    fn byte(&mut self) -> Option<char> {
        let byte = self.0.by_ref().bytes().next()?;
        assert!(
            !byte.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock),
            "the other end hangs"
        );
        byte.ok().map(char::from)
    }

    /// Reads a packet's payload, a `-` or an interrupt. It returns `None` once the other end has closed.
    pub fn read(&mut self) -> Option<String> {
        let start = std::iter::from_fn(|| self.byte()).find(|&start| "$-\x03".contains(start))?;
        if start != '$' {
            return Some(start.into());
        }
        let payload: String = std::iter::from_fn(|| self.byte()).take_while(|&letter| letter != '#').collect();
        assert_eq!(format!("${payload}#{}{}", self.byte()?, self.byte()?), framed(&payload));
        Some(payload)
    }

    /// Sends a request and returns its answer. It skips the `O` packets, which only carry text to print.
    pub fn ask(&mut self, request: &str) -> String {
        self.write(framed(request));
        std::iter::from_fn(|| self.read())
            .find(|answer| !answer.starts_with('O') || answer == "OK")
            .expect("the server has closed")
    }
}
