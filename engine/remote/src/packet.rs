//! The protocol's framing, for both ends. It does no I/O, and does not know what a payload means.
//!
//! A packet is `$PAYLOAD#CC`, where `CC` is the sum of the payload's bytes modulo 256, in hexadecimal.

use crate::error::{Error, Result};

/// The most bytes in a packet, both before and after its run-length encoding is expanded.
pub const MAX_PACKET: usize = 1 << 20;
/// A client sends this byte, Ctrl-C, between packets to stop a running target.
pub const INTERRUPT: u8 = 3;
/// This byte says that the next one has been XORed with [`ESCAPE_MASK`].
const ESCAPE: u8 = b'}';
const ESCAPE_MASK: u8 = 0x20;
/// This byte says that the one before it is repeated. The next byte is the count of repeats plus [`REPEAT_BIAS`].
const REPEAT: u8 = b'*';
const REPEAT_BIAS: u8 = 29;

/// Something that the other end has sent.
#[derive(Debug, PartialEq)]
pub enum Received {
    /// The payload of a packet, with its escapes and run-length encoding still in it.
    Packet(Vec<u8>),
    /// A packet with a wrong checksum.
    Damaged,
    /// A negative acknowledgement, by which the other end asks for the last packet again.
    Nack,
    Interrupt,
}

/// Finds the packets in a stream of bytes. It skips acknowledgements, notifications and any noise between packets.
#[derive(Default)]
pub struct Decoder {
    /// The unfinished packet or notification, from its `$` or `%` on. It is empty between packets.
    pending: Vec<u8>,
}

impl Decoder {
    /// Takes the stream's next byte, and returns what that byte completes.
    pub fn feed(&mut self, byte: u8) -> Result<Option<Received>> {
        match (&self.pending[..], byte) {
            // A payload never holds a bare `$`, so one also abandons a packet that was cut short.
            (_, b'$') | ([], b'%') => self.pending = vec![byte],
            ([], b'-') => return Ok(Some(Received::Nack)),
            ([], INTERRUPT) => return Ok(Some(Received::Interrupt)),
            ([], _) => {}
            ([b'%', .., b'#', _], _) => self.pending.clear(),
            ([_, payload @ .., b'#', first_digit], second_digit) => {
                let is_intact = parse_hex([*first_digit, second_digit]) == Some(checksum(payload).into());
                let received = if is_intact { Received::Packet(payload.to_vec()) } else { Received::Damaged };
                self.pending.clear();
                return Ok(Some(received));
            }
            (pending, _) if pending.len() > MAX_PACKET + "$#".len() => return Err(too_long()),
            _ => self.pending.push(byte),
        }
        Ok(None)
    }
}

fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

fn too_long() -> Error {
    Error::Protocol(format!("a packet is longer than the limit of {MAX_PACKET} bytes"))
}

/// Makes a whole packet of a payload, with its special bytes escaped.
pub fn frame(payload: &[u8]) -> Vec<u8> {
    let mut packet = vec![b'$'];
    for &byte in payload {
        match byte {
            b'$' | b'#' | ESCAPE | REPEAT => packet.extend([ESCAPE, byte ^ ESCAPE_MASK]),
            _ => packet.push(byte),
        }
    }
    let sum = checksum(&packet[1..]);
    packet.extend(format!("#{sum:02x}").bytes());
    packet
}

/// Undoes a payload's escapes. An escape at its very end is dropped.
pub fn unescape(payload: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(payload.len());
    let mut bytes = payload.iter().copied();
    while let Some(byte) = bytes.next() {
        if byte != ESCAPE {
            plain.push(byte);
        } else if let Some(escaped) = bytes.next() {
            plain.push(escaped ^ ESCAPE_MASK);
        }
    }
    plain
}

/// Expands a payload's run-length encoding, which only a stub may use.
pub(crate) fn expand_runs(payload: &[u8]) -> Result<Vec<u8>> {
    let mut expanded = Vec::new();
    let mut bytes = payload.iter().copied();
    while let Some(byte) = bytes.next() {
        if byte != REPEAT {
            expanded.push(byte);
            continue;
        }
        let (Some(&repeated), Some(count @ REPEAT_BIAS..)) = (expanded.last(), bytes.next()) else {
            return Err(Error::Protocol("a packet has a repeat without its character or its count".into()));
        };
        expanded.resize(expanded.len() + usize::from(count - REPEAT_BIAS), repeated);
        if expanded.len() > MAX_PACKET {
            return Err(too_long());
        }
    }
    Ok(expanded)
}

/// Parses a number. All of the protocol's numbers are hexadecimal.
pub fn parse_hex(digits: impl AsRef<[u8]>) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits.as_ref()).ok()?, 16).ok()
}

/// Parses exactly `N` numbers with commas between them.
pub fn parse_hex_list<const N: usize>(text: &str) -> Option<[u64; N]> {
    let numbers: Vec<_> = text.split(',').map(parse_hex).collect::<Option<_>>()?;
    numbers.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(stream: &[u8]) -> Result<Vec<Received>> {
        let mut decoder = Decoder::default();
        stream.iter().filter_map(|&byte| decoder.feed(byte).transpose()).collect()
    }

    #[test]
    fn a_packet_ends_with_the_sum_of_its_escaped_bytes() {
        assert_eq!(frame(b"OK"), b"$OK#9a");
        assert_eq!(frame(b"#}"), b"$}\x03}]#5a");
        assert_eq!(unescape(b"a}\x03}]}"), b"a#}");
    }

    #[test]
    fn the_decoder_skips_what_lies_between_packets() {
        let received = decode(b"+noise%Stop:T05#99$cut$OK#9a-\x03$OK#00").unwrap();
        assert_eq!(received, [Received::Packet(b"OK".into()), Received::Nack, Received::Interrupt, Received::Damaged]);
    }

    #[test]
    fn a_packet_may_reach_the_limit_but_not_pass_it() {
        assert_eq!(decode(&frame(&vec![b'0'; MAX_PACKET])).unwrap().len(), 1);
        assert!(decode(&frame(&vec![b'0'; MAX_PACKET + 1])).is_err());
        assert!(expand_runs(&b"0*~".repeat(MAX_PACKET / 90)).is_err());
    }

    #[test]
    fn a_run_needs_its_character_and_its_count() {
        assert_eq!(expand_runs(b"10* 1").unwrap(), b"100001");
        for damaged in [&b"* "[..], b"0*", b"0*\x1c"] {
            assert!(expand_runs(damaged).is_err());
        }
    }

    #[test]
    fn a_list_has_exactly_its_length() {
        assert_eq!(parse_hex_list("ff,10"), Some([255, 16]));
        assert_eq!(parse_hex_list::<2>("1,2,3"), None);
        assert_eq!(parse_hex_list::<2>("1,"), None);
    }
}
