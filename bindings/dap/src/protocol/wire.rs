//! The protocol's framing. A message is a `Content-Length` header, an empty line, and that many bytes of JSON.

use std::io::{self, BufRead, Read, Write};

use serde_json::Value;

use super::request::Request;

const MAX_MESSAGE: u64 = 16 << 20;
const MAX_HEADER: u64 = 4096;

/// Reads the next request, and skips any responses and events. It returns `None` at the end of the input.
///
/// After an error nothing more can be read, since the start of the next message is unknown.
pub(super) fn read_request(input: &mut impl BufRead) -> Result<Option<Request>, String> {
    while let Some(length) = read_header(input)? {
        let message = read_body(input, length)?;
        if message["type"] == "response" || message["type"] == "event" {
            continue;
        }
        let (Some(seq), Some(command)) = (message["seq"].as_i64(), message["command"].as_str()) else {
            return Err("a request has no `seq` or no `command`".to_owned());
        };
        return Ok(Some(Request { seq, command: command.to_owned(), arguments: message["arguments"].clone() }));
    }
    Ok(None)
}

/// Reads a header, and returns the length of the body. It returns `None` if the input ends before the header starts.
fn read_header(input: &mut impl BufRead) -> Result<Option<u64>, String> {
    let mut header = input.take(MAX_HEADER);
    let mut length = None;
    loop {
        let mut line = String::new();
        header.read_line(&mut line).map_err(unreadable)?;
        let has_read_nothing = header.limit() == MAX_HEADER;
        if has_read_nothing {
            return Ok(None);
        }
        if !line.ends_with('\n') {
            return Err(format!("a message's header is cut off, or longer than {MAX_HEADER} bytes"));
        }
        if line.trim().is_empty() {
            return Ok(Some(length.ok_or("a message has no `Content-Length`")?));
        }
        if let Some((name, value)) = line.trim().split_once(':')
            && name.eq_ignore_ascii_case("content-length")
        {
            length = value.trim().parse().ok();
        }
    }
}

fn read_body(input: &mut impl BufRead, length: u64) -> Result<Value, String> {
    if length > MAX_MESSAGE {
        return Err(format!("a message of {length} bytes is past the limit of {} MiB", MAX_MESSAGE >> 20));
    }
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body).map_err(unreadable)?;
    if body.len() as u64 != length {
        return Err("a message is cut off".to_owned());
    }
    serde_json::from_slice(&body).map_err(|cause| format!("a message is not JSON: {cause}"))
}

fn unreadable(cause: io::Error) -> String {
    format!("cannot read the editor's message: {cause}")
}

pub(super) fn write_message(output: &mut dyn Write, message: &Value) -> io::Result<()> {
    let body = message.to_string();
    write!(output, "Content-Length: {}\r\n\r\n{body}", body.len())?;
    output.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_headers_and_other_messages_are_skipped() {
        let input = "Content-Length: 16\r\n\r\n{\"type\":\"event\"}\
            content-length:27\r\nContent-Type: json\r\n\r\n{\"seq\":4,\"command\":\"pause\"}";
        let mut input = input.as_bytes();
        let request = read_request(&mut input).unwrap().unwrap();
        assert_eq!((request.seq, &*request.command), (4, "pause"));
        assert!(read_request(&mut input).unwrap().is_none());
    }

    #[test]
    fn the_length_counts_bytes_and_not_characters() {
        let mut output = Vec::new();
        write_message(&mut output, &"é".into()).unwrap();
        assert_eq!(output, "Content-Length: 4\r\n\r\n\"é\"".as_bytes());
    }
}
