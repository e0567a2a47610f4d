//! The first exchange with a stub, which finds out what it can do and which registers its target has.

use crate::error::Result;
use crate::link::Link;
use crate::packet::{MAX_PACKET, parse_hex};
use crate::protocol::description::{Register, read_registers};
use crate::protocol::halt::Halt;

/// The packet size of a stub that names none. GDB assumes about as much.
const DEFAULT_PACKET_SIZE: usize = 400;
/// The most bytes that a packet for memory has besides its data, including its frame.
const PACKET_OVERHEAD: usize = 32;
const MAX_DESCRIPTION_FILE: usize = 4 << 20;

/// What a stub has said about itself.
pub(crate) struct Handshake {
    /// The most bytes of memory that fit in one packet.
    pub max_transfer: usize,
    pub has_vcont: bool,
    pub has_auxiliary_vector: bool,
    /// The target's registers. The list is empty if the stub describes none.
    pub registers: Vec<Register>,
    /// Why the target is stopped.
    pub halt: Halt,
}

pub(crate) fn perform(link: &mut Link) -> Result<Handshake> {
    link.write(b"+")?;
    // A stub may first report that the connection has stopped its target.
    let is_answer = |packet: &[u8]| Halt::parse(packet).is_none();
    let features = link.ask_until("qSupported:swbreak+;hwbreak+;vContSupported+", is_answer)?;
    let max_transfer = max_transfer(&features);
    if lists(&features, "QStartNoAckMode+") && link.ask("QStartNoAckMode")? == b"OK" {
        link.stop_acks();
    }
    let has_description = lists(&features, "qXfer:features:read+");
    let registers = if has_description { described_registers(link, max_transfer)? } else { Vec::new() };
    let has_auxiliary_vector = lists(&features, "qXfer:auxv:read+");
    let actions = link.ask("vCont?")?;
    let has_vcont = lists(&actions, "c") && lists(&actions, "s");
    let answer = link.ask("?")?;
    let halt = Halt::parse(&answer).ok_or_else(|| link.reject("?", &answer))?;
    Ok(Handshake { max_transfer, has_vcont, has_auxiliary_vector, registers, halt })
}

fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b';')
}

fn lists(list: &[u8], wanted: &str) -> bool {
    items(list).any(|item| item == wanted.as_bytes())
}

fn max_transfer(features: &[u8]) -> usize {
    let named_size = items(features).find_map(|feature| parse_hex(feature.strip_prefix(b"PacketSize=")?));
    let packet_size = named_size.map_or(DEFAULT_PACKET_SIZE, |size| size.min(MAX_PACKET as u64) as usize);
    // Each byte takes two digits.
    (packet_size.saturating_sub(PACKET_OVERHEAD) / 2).max(1)
}

/// Reads the target description. A stub that offers one and then refuses `target.xml` counts as having none.
fn described_registers(link: &mut Link, max_transfer: usize) -> Result<Vec<Register>> {
    // A file is sent as text and not as digits, so twice as much of it fits in a packet.
    let mut fetch =
        |file: &str| fetch_object(link, &format!("features:read:{file}"), "describe its registers", 2 * max_transfer);
    match fetch("target.xml") {
        Ok(root) => read_registers(&root, fetch),
        Err(error) if error.is_fatal() => Err(error),
        Err(_) => Ok(Vec::new()),
    }
}

/// Reads all of an object with `qXfer`. `purpose` is for the message if the stub refuses.
pub(crate) fn fetch_object(link: &mut Link, object: &str, purpose: &str, chunk_size: usize) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    loop {
        let request = format!("qXfer:{object}:{:x},{chunk_size:x}", text.len());
        let answer = link.require(&request, || purpose.into())?;
        text.extend(&answer[1..]);
        // The first letter says whether this chunk is the last, or more follow.
        match answer[0] {
            b'l' => return Ok(text),
            b'm' if answer.len() > 1 && text.len() < MAX_DESCRIPTION_FILE => {}
            _ => return Err(link.reject(&request, &answer)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{MockStub, TIMEOUT};

    const HELLO: &str = "qSupported:swbreak+;hwbreak+;vContSupported+";

    fn shake_hands(script: &[(&'static str, &'static str)]) -> Handshake {
        let mock = MockStub::start(script);
        let handshake = perform(&mut Link::connect(mock.address(), TIMEOUT).unwrap());
        mock.finish();
        handshake.unwrap()
    }

    #[test]
    fn a_description_is_fetched_in_chunks_that_fit_a_packet() {
        let handshake = shake_hands(&[
            (HELLO, "PacketSize=40;qXfer:features:read+"),
            ("qXfer:features:read:target.xml:0,20", "m<reg name='pc' "),
            ("qXfer:features:read:target.xml:f,20", "lbitsize='32'/>"),
            ("vCont?", "vCont;c;C;s;S"),
            ("?", "W00"),
        ]);
        assert_eq!(handshake.registers, [Register { name: "pc".into(), number: 0, bytes: 4 }]);
        assert_eq!((handshake.max_transfer, handshake.has_vcont, handshake.halt), (16, true, Halt::Exited(0)));
    }

    #[test]
    fn a_refused_description_counts_as_none() {
        let handshake = shake_hands(&[
            (HELLO, "qXfer:features:read+"),
            ("qXfer:features:read:target.xml:0,170", "E00"),
            ("vCont?", "vCont;c;C"),
            ("?", "S05"),
        ]);
        assert!(handshake.registers.is_empty() && !handshake.has_vcont);
    }
}
