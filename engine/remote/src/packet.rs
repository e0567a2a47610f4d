//! The protocol's framing, for both ends.

use crate::{Error, Result};

/// The most bytes in a packet, before and after its repeats are written out.
pub const MAX_PACKET: usize = 1 << 20;
pub const INTERRUPT: u8 = 3;
const ESCAPE: u8 = b'}';
const REPEAT: u8 = b'*';

#[derive(Debug, PartialEq)]
pub enum Received {
    /// With its escapes and repeats as they came.
    Packet(Vec<u8>),
    /// One with a wrong checksum.
    Damaged,
    /// The other end wants the last packet again.
    Again,
    Interrupt,
}

/// It passes over acknowledgements, notifications and whatever else lies between packets.
#[derive(Default)]
pub struct Decoder {
    /// From the packet's first character on.
    bytes: Vec<u8>,
}

fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

fn too_long() -> Error {
    Error::Protocol(format!("a packet is longer than the limit of {MAX_PACKET} bytes"))
}

impl Decoder {
    pub fn feed(&mut self, byte: u8) -> Result<Option<Received>> {
        match (&self.bytes[..], byte) {
            (_, b'$') | ([], b'%') => self.bytes = vec![byte],
            ([], b'-') => return Ok(Some(Received::Again)),
            ([], INTERRUPT) => return Ok(Some(Received::Interrupt)),
            ([], _) => {}
            ([start, payload @ .., b'#', high], low) => {
                let is_whole = number([*high, low]) == Some(checksum(payload).into());
                let received = (*start == b'$')
                    .then(|| if is_whole { Received::Packet(payload.to_vec()) } else { Received::Damaged });
                self.bytes.clear();
                return Ok(received);
            }
            (bytes, _) if bytes.len() > MAX_PACKET + 2 => return Err(too_long()),
            _ => self.bytes.push(byte),
        }
        Ok(None)
    }
}

pub fn frame(payload: &[u8]) -> Vec<u8> {
    let escaped = |&byte: &u8| match byte {
        b'$' | b'#' | ESCAPE | REPEAT => [Some(ESCAPE), Some(byte ^ 0x20)],
        _ => [Some(byte), None],
    };
    let body: Vec<_> = payload.iter().flat_map(escaped).flatten().collect();
    [b"$", &body[..], format!("#{:02x}", checksum(&body)).as_bytes()].concat()
}

pub fn unescape(packet: &[u8]) -> Vec<u8> {
    let mut bytes = packet.iter().copied();
    std::iter::from_fn(|| {
        bytes.next().and_then(|byte| if byte == ESCAPE { Some(bytes.next()? ^ 0x20) } else { Some(byte) })
    })
    .collect()
}

/// Writes out the repeats, which only a stub's packets have.
pub(crate) fn expand(packet: &[u8]) -> Result<Vec<u8>> {
    let (mut bytes, mut whole) = (packet.iter().copied(), Vec::new());
    while let Some(byte) = bytes.next() {
        if byte != REPEAT {
            whole.push(byte);
            continue;
        }
        let Some((&last, count @ 29..)) = whole.last().zip(bytes.next()) else {
            return Err(Error::Protocol("a packet has a repeat without its character or its count".into()));
        };
        whole.resize(whole.len() + usize::from(count - 29), last);
        if whole.len() > MAX_PACKET {
            return Err(too_long());
        }
    }
    Ok(whole)
}

/// In hexadecimal, as all the protocol's are.
pub fn number(digits: impl AsRef<[u8]>) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits.as_ref()).ok()?, 16).ok()
}
